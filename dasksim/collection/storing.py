"""Storing a collection: anew, in place of another, or after it."""

from typing import TYPE_CHECKING

from dasksim.collection.appending import catalog_of, fitted
from dasksim.collection.stored import StoredSource
from dasksim.collection.streaming import plan_fields, write_fields
from dasksim.errors import InputError, StoreError
from dasksim.io.stores.catalog import commit, reserve
from dasksim.io.stores.location import Location
from dasksim.io.stores.manifest import Manifest
from dasksim.io.stores.ownership import claim
from dasksim.io.stores.record import COLLECTION, Record
from dasksim.io.stores.writer import writing

if TYPE_CHECKING:
    from dasksim.collection.core import Collection


def save(sets: "Collection", location: Location, *, overwrite: bool, append: bool) -> StoredSource:
    """The work of `Collection.to_zarr`."""
    if overwrite and append:
        raise InputError("overwrite and append exclude each other")
    if not len(sets):
        raise InputError("a collection needs at least one set to be stored")
    with writing(location, COLLECTION) as writer:
        base = None
        if _is_finished(writer.record, location, replacing=overwrite or append) and append:
            base = StoredSource(location, Manifest.of(writer.record, location))
        source, catalog = (sets.source, catalog_of(sets)) if base is None else fitted(sets, base)
        fields = plan_fields(writer, source, base)
        labels = reserve(writer, fields, catalog)
        written = write_fields(writer.durable, source, fields, base)
        manifest = commit(writer, written, catalog, labels, base.manifest if base else None)
        return StoredSource(location, manifest)


def holds_sets(location: Location, *, replacing: bool) -> bool:
    """Whether a collection is stored here; an error if this place may not be written."""
    return _is_finished(claim(location, COLLECTION), location, replacing=replacing)


def _is_finished(record: Record | None, location: Location, *, replacing: bool) -> bool:
    found = record is not None and record.contents is not None
    if found and not replacing:
        raise StoreError(
            f"{location} already holds a collection; pass overwrite=True (--overwrite) to "
            "replace it, or append=True (--append) to add to it"
        )
    return found
