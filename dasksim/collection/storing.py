"""What must hold before a collection is stored."""

from typing import TYPE_CHECKING

from dasksim.collection.appending import catalog_of, fitted
from dasksim.errors import InputError, StoreError
from dasksim.io.stores.location import Location
from dasksim.io.stores.locks import exclusive
from dasksim.io.stores.sets import StoredSource, open_sets, write_sets
from dasksim.io.stores.sets.manifest import KIND, is_finished

if TYPE_CHECKING:
    from dasksim.collection.core import Collection


def save(sets: "Collection", location: Location, *, overwrite: bool, append: bool) -> StoredSource:
    """The work of `Collection.to_zarr`."""
    if overwrite and append:
        raise InputError("overwrite and append exclude each other")
    if not len(sets):
        raise InputError("a collection needs at least one set to be stored")
    location.claim(KIND)  # not even a lock goes among other people's files
    with exclusive(location) as target:
        base = None
        if holds_sets(location, replacing=overwrite or append) and append:
            source, catalog = fitted(sets, base := open_sets(location))
        else:
            source = sets.source
            catalog = catalog_of(sets)
        write_sets(target, source, catalog, base)
        return open_sets(location)


def holds_sets(location: Location, *, replacing: bool) -> bool:
    """Whether a collection is stored here; an error if this place may not be written."""
    attributes = location.claim(KIND)
    found = attributes is not None and is_finished(attributes)
    if found and not replacing:
        raise StoreError(
            f"{location} already holds a collection; pass overwrite=True (--overwrite) to "
            "replace it, or append=True (--append) to add to it"
        )
    return found
