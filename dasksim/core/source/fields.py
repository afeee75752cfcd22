"""Fields: the per-point arrays of some sets, by name; and blocks made of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from dasksim.core.arrays import MaybeLazy, end_to_end
from dasksim.core.block import Array, Block, offsets_of
from dasksim.core.pointset import PointSet
from dasksim.core.source.rows import take_rows
from dasksim.errors import InputError

#: "points", perhaps "weights", and any extras.
Fields: TypeAlias = dict[str, MaybeLazy]

#: A span is the unit of storing and hashing.
SPAN_BYTES = 2**20


def row_bytes(array: MaybeLazy) -> int:
    return int(array.dtype.itemsize * math.prod(array.shape[1:]))


def span_rows(fields: Fields) -> int:
    """How many rows of the widest field fill a span."""
    return max(1, SPAN_BYTES // max(1, *map(row_bytes, fields.values())))


def fields_of(value: Block | PointSet) -> Fields:
    weights = value.weights if isinstance(value, Block) else value.raw_weights
    weighted = {} if weights is None else {"weights": weights}
    return {"points": value.points, **weighted, **value.extras}


def field_dims(field: str, array: MaybeLazy) -> tuple[str, ...]:
    """The names of a field's dimensions in xarray and Zarr."""
    if field == "points":
        return "point", "coordinate"
    return "point", *(f"{field}_{axis}" for axis in range(1, array.ndim))


def block_of(fields: Fields, counts: Any, names: Any) -> Block:
    extras = dict(fields)
    return Block(
        extras.pop("points"), extras.pop("weights", None), offsets_of(counts), names, extras
    )


def pointset_of(fields: Fields) -> PointSet:
    extras = dict(fields)
    return PointSet.trusted(extras.pop("points"), extras.pop("weights", None), None, extras)


def join_blocks(blocks: Sequence[Block]) -> Block:
    """Several blocks end to end."""
    if len(blocks) == 1:
        return blocks[0]
    return block_of(
        join_fields([fields_of(block) for block in blocks]),
        np.concatenate([block.counts for block in blocks]),
        np.concatenate([block.names for block in blocks]),
    )


def join_fields(parts: Sequence[Mapping[str, Array]]) -> Fields:
    if len(parts) == 1:
        return dict(parts[0])
    return {
        field: end_to_end([part[field] for part in parts], "among values of other dtypes")
        for field in parts[0]
    }


def take_fields(fields: Fields, rows: Array | slice) -> Fields:
    return {field: take_rows(values, rows) for field, values in fields.items()}


def checked_block(fields: Fields, counts: Array, names: Array) -> Block:
    return block_of(fields, counts, names).check()


def checked_part(fields: Fields, names: Array, start: int) -> Block:
    """Rows of one set from ``start`` on. They may all have zero weight."""
    block = block_of(fields, [len(fields["points"])], names)
    weights = block.weights if block.weights is not None and block.weights.any() else None
    try:
        Block(block.points, weights, block.offsets, names).check()
    except InputError as error:
        if not start:
            raise
        raise InputError(f"{error} (counting points from point {start} of the set)") from None
    return block
