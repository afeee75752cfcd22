"""Sources over the arrays that users bring: NumPy, Zarr and Dask."""

import uuid
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

from dasksim.core.arrays import as_numbers
from dasksim.core.block import Array, Block, offsets_of, title
from dasksim.core.integers import alike, converted
from dasksim.core.pointset import PointSet
from dasksim.core.source import (
    DaskChunks,
    Fields,
    Lazy,
    RaggedSource,
    Source,
    checked_block,
    chunks_holding,
    overlaps,
    pointset_of,
    put_rows,
    rows_of,
    take_fields,
    take_rows,
    token_of,
)


class ArraySource(RaggedSource):
    """Flat arrays, cut into sets by ``counts``."""

    def __init__(self, fields: Fields, counts: Array, names: Array) -> None:
        self.fields, self.counts, self.names = fields, counts, names
        self.token = uuid.uuid4().hex  # we cannot see the arrays change, so no name is reused

    @cached_property
    def meta(self) -> Fields:
        return {
            field: np.empty((0, *array.shape[1:]), array.dtype)
            for field, array in self.fields.items()
        }


class MemorySource(ArraySource):
    """NumPy arrays. Each block goes into a graph once, whatever the number of tiles."""

    in_memory = True

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        return Lazy(Task(None, take_fields, self.fields, rows_of(starts, stops)), {})

    def settle(self, read: Lazy, which: Any) -> Lazy:
        key = self.key("sets", which)
        return Lazy(TaskRef(key), {key: DataNode(key, read.node())})

    def block(self, indices: Sequence[int] | Array) -> Block:
        indices = np.asarray(indices, np.int64)
        rows = rows_of(self.offsets[indices], self.offsets[indices + 1])
        fields = take_fields(self.fields, rows)
        return checked_block(fields, self.counts[indices], self.names[indices])

    def pointset(self, index: int) -> PointSet:
        return pointset_of(take_fields(self.fields, slice(*self.offsets[index : index + 2])))


class BorrowedSource(MemorySource):
    """NumPy arrays that their owner could still change, so each task checks a copy of its own."""

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        views = super().settle(super().gather(starts, stops, names), token_of(starts, stops))
        return views.then(_copied)

    def settle(self, read: Lazy, which: Any) -> Lazy:
        return read

    def block(self, indices: Sequence[int] | Array) -> Block:
        return Source.block(self, indices)


class ZarrSource(ArraySource):
    """The user's own Zarr arrays, from which each task reads its slices."""

    @cached_property
    def meta(self) -> Fields:
        return _as_fields({field: array[:0] for field, array in self.fields.items()}, None)

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        return Lazy(Task(None, _read_zarr, self.fields, starts, stops, names), {})


class DaskSource(ArraySource):
    """Dask arrays chunked along their rows only. A block refers to the chunks that it needs."""

    local = False

    @cached_property
    def _chunks(self) -> list[tuple[DaskChunks, Array]]:
        return [(DaskChunks(array), offsets_of(array.chunks[0])) for array in self.fields.values()]

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        reads = []
        for chunks, bounds in self._chunks:
            needed = chunks_holding(bounds, starts, stops)
            read = chunks.several(needed)
            reads.append(read.then(_from_chunks, bounds[needed], starts, stops, names))
        return Lazy.all(reads).then(_named, self.meta)


def _as_fields(arrays: Fields, name: Any) -> Fields:
    """What the gate would have made of these slices."""
    points = as_numbers(arrays["points"], name, "coordinates")
    fields = {"points": points[:, None] if points.ndim == 1 else points}
    if "weights" in arrays:
        fields["weights"] = arrays["weights"].astype(np.float64, copy=False)
    return fields


def _read_zarr(arrays: Fields, starts: Array, stops: Array, names: Array) -> Fields:
    rows = rows_of(starts, stops)
    return _as_fields({field: array.oindex[rows] for field, array in arrays.items()}, names[0])


def _from_chunks(
    chunks: list[Any], firsts: Array, starts: Array, stops: Array, names: Array
) -> Array:
    arrays = alike([as_numbers(chunk, names[0], "values") for chunk in chunks], title(names[0]))
    out = np.empty(
        ((stops - starts).sum(), *arrays[0].shape[1:]), np.result_type(*{a.dtype for a in arrays})
    )
    for array, (target, origin) in zip(arrays, overlaps(firsts, starts, stops), strict=True):
        put_rows(out, target, take_rows(array, origin))
    return out


def _named(arrays: list[Array], meta: Fields) -> Fields:
    return {
        field: converted(array, like.dtype, "in a chunk of another dtype")
        for (field, like), array in zip(meta.items(), arrays, strict=True)
    }


def _copied(fields: Fields) -> Fields:
    return {field: array.copy() for field, array in fields.items()}
