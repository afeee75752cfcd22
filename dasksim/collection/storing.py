"""What must hold before a collection is stored, or added to a store."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dasksim.block import Array, Block
from dasksim.collection.naming import distinct
from dasksim.collection.views import Pointwise, reordered
from dasksim.errors import InputError, StoreError
from dasksim.pointset import column_order, equal_weights
from dasksim.source import Fields, block_of, fields_of
from dasksim.store.location import Location
from dasksim.store.sets import Catalog, StoredSource, open_sets, write_sets
from dasksim.store.sets.layout import KIND, is_finished

if TYPE_CHECKING:
    from dasksim.collection.core import Collection


def save(sets: "Collection", location: Location, *, overwrite: bool, append: bool) -> StoredSource:
    """The work of `Collection.to_zarr`."""
    if overwrite and append:
        raise InputError("overwrite and append exclude each other")
    if not len(sets):
        raise InputError("a collection needs at least one set to be stored")
    with location.exclusive():
        if holds_sets(location, replacing=overwrite or append) and append:
            _append(sets, open_sets(location))
        else:
            catalog = Catalog(distinct(sets.names), sets.labels, sets.columns, sets.reduction)
            write_sets(location, sets.source, catalog)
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


def _append(sets: "Collection", base: StoredSource) -> None:
    old, location = base.catalog, base.location
    order = column_order(sets, base, "the appended collection", str(location))
    if sets.reduction != old.reduction:
        raise InputError(f"the appended sets were not hyperclustered as those in {location}")
    if sets.source.weighted and not base.weighted:
        raise InputError(
            f"the appended sets have weights but those in {location} have none; "
            "write both to a new store"
        )
    if set(sets.labels) != set(old.labels):
        raise InputError(
            f"the appended sets have the labels {list(sets.labels)} but those in "
            f"{location} have {list(old.labels)}"
        )
    names = sets.names if sets.named else sets.names + len(base)
    catalog = Catalog(
        distinct(_extended(old.names, names, "names")),
        {
            key: _extended(old.labels[key], sets.labels[key], f"{key!r} labels")
            for key in old.labels
        },
        old.columns,
        old.reduction,
    )
    source = sets.source if order is None else reordered(sets.source, order)
    write_sets(
        location, Pointwise(source, partial(_conformed, base.meta), base.meta), catalog, base
    )


def _extended(old: Array, new: Array, what: str) -> Array:
    if (old.dtype == object) != (new.dtype == object):
        raise InputError(
            f"the stored {what} are like {old[:1].tolist()[0]!r} but the appended ones are like "
            f"{new[:1].tolist()[0]!r}; numbers and text cannot be mixed"
        )
    return np.concatenate([old, new])


def _conformed(meta: Fields, block: Block) -> Block:
    """A block in the store's dtypes, which must hold its values exactly."""
    given = {"weights": equal_weights(block.points)} | fields_of(block)
    fields = {}
    for field, like in meta.items():
        with np.errstate(invalid="ignore", over="ignore"):
            fields[field] = given[field].astype(like.dtype, copy=False)
        if fields[field] is not given[field] and (lost := fields[field] != given[field]).any():
            where = tuple(np.argwhere(lost)[0])
            raise InputError(
                f"{block.locate(where[0])}: the store keeps its {field} as {like.dtype}, which "
                f"cannot hold {given[field][where]}; convert the new sets, or write a new store"
            )
    return block_of(fields, block.counts, block.names)
