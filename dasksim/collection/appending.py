"""What must hold before sets are added to a store."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dasksim.collection.naming import distinct
from dasksim.collection.preprocessing import as_record, from_record
from dasksim.collection.stored import StoredSource
from dasksim.collection.views import Transformed, reordered
from dasksim.core.arrays import equal_weights
from dasksim.core.block import Array, Block, Fields
from dasksim.core.integers import changed
from dasksim.core.preprocessing import (
    SCALES,
    Panel,
    Preprocessing,
    Step,
    comparable_order,
    differently_treated,
)
from dasksim.core.source import Source
from dasksim.errors import InputError
from dasksim.io.stores.catalog import Catalog

if TYPE_CHECKING:
    from dasksim.collection.core import Collection


def catalog_of(sets: "Collection") -> Catalog:
    """What a new store records of ``sets``."""
    record = as_record(sets)
    return Catalog(distinct(sets.names), sets.labels, sets.columns, sets.reduction, record)


def fitted(sets: "Collection", base: StoredSource) -> tuple[Source, Catalog]:
    """Sets to append, in the form of those that are stored."""
    old, location = base.catalog, base.location
    stored = Panel(base.dims, old.columns, from_record(old.preprocessing))
    titles = "the appended collection", str(location)
    order = comparable_order(sets, stored, titles)
    _check_steps(sets.preprocessing, stored.preprocessing, titles)
    if sets.reduction != old.reduction:
        raise InputError(f"the appended sets were not hyperclustered as those in {location}")
    if set(sets.labels) != set(old.labels):
        raise InputError(
            f"the appended sets have the labels {list(sets.labels)} but those in "
            f"{location} have {list(old.labels)}"
        )
    names = sets.names if sets.named else sets.names + len(base)
    _check_kind(old.names, names, "names")
    distinct(np.concatenate([old.names, names]))
    for key, values in old.labels.items():
        _check_kind(values, sets.labels[key], f"{key!r} labels")
    source = sets.source if order is None else reordered(sets.source, order)
    meta = base.meta | ({"weights": np.empty(0)} if source.weighted else {})
    catalog = old._replace(names=names, labels={key: sets.labels[key] for key in old.labels})
    return Transformed(source, partial(_conformed, meta), meta), catalog


def _check_steps(new: Preprocessing, old: Preprocessing, titles: tuple[str, str]) -> None:
    """The store's record must hold for the new sets too, as far as can be told."""
    if not old.is_known:
        return

    def alike(*names: str) -> bool:
        mine, theirs = new.named(*names), old.named(*names)
        return len(mine) == len(theirs) and all(map(Step.same_as, mine, theirs))

    compared = new.is_complete and old.is_complete  # column by column, in `comparable_order`
    opaque = new.named("map") or old.named("map")  # a function may have done the same
    same_points = alike("where", "subsample") or not new.is_known
    if not (same_points and (compared or opaque or alike(*SCALES))):
        raise differently_treated(new, old, titles)


def _check_kind(old: Array, new: Array, what: str) -> None:
    if (old.dtype == object) != (new.dtype == object):
        raise InputError(
            f"the stored {what} are like {old[:1].tolist()[0]!r} but the appended ones are like "
            f"{new[:1].tolist()[0]!r}; numbers and text cannot be mixed"
        )


def _conformed(meta: Fields, block: Block) -> Block:
    """A block in the store's dtypes, which must hold its values exactly."""
    given = {"weights": equal_weights(block.points)} | block.fields
    fields = {}
    for field, like in meta.items():
        with np.errstate(invalid="ignore", over="ignore"):
            fields[field] = given[field].astype(like.dtype, copy=False)
        if fields[field] is not given[field] and (lost := changed(given[field], like.dtype)).any():
            where = tuple(np.argwhere(lost)[0])
            raise InputError(
                f"{block.locate(where[0])}: the store keeps its {field} as {like.dtype}, which "
                f"cannot hold {given[field][where]}; convert the new sets, or write a new store"
            )
    return Block.sized(fields, block.counts, block.names)
