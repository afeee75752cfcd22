"""The source over the arrays that users bring: NumPy, Zarr or Dask."""

import uuid
from functools import cached_property
from typing import Any

import numpy as np
from dask.task_spec import Task

from dasksim.core.arrays import as_numbers, is_lazy, is_zarr
from dasksim.core.block import Array, Fields, offsets_of, take_fields, take_rows, title
from dasksim.core.integers import alike, converted
from dasksim.core.lazy import DaskChunks, Lazy
from dasksim.core.ranges import chunks_holding, overlaps, put_rows, rows_of
from dasksim.core.source import RaggedSource


class ArraySource(RaggedSource):
    """Flat arrays, cut into sets by ``counts``.

    A block of NumPy arrays goes into a graph once, whatever the number of tiles. If they are
    ``borrowed``, and so could still change, each task checks a copy of its own. From Zarr arrays
    each task reads its slices, and of Dask arrays it refers to the chunks that it needs.
    """

    def __init__(
        self, flat: Fields, counts: Array, names: Array, *, borrowed: bool = False
    ) -> None:
        self.flat, self.counts, self.names, self.borrowed = flat, counts, names, borrowed
        self.token = uuid.uuid4().hex  # we cannot see the arrays change, so no name is reused
        self.in_memory = not any(map(is_lazy, flat.values()))
        self.local = self.in_memory or all(map(is_zarr, flat.values()))
        if not self.local:
            import dask.array as da

            self.flat = {
                field: da.asarray(array).rechunk(dict.fromkeys(range(1, array.ndim), -1))
                for field, array in flat.items()
            }

    @cached_property
    def meta(self) -> Fields:
        empty = {key: np.empty((0, *each.shape[1:]), each.dtype) for key, each in self.flat.items()}
        return empty | _as_fields(empty, None)

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        if not self.local:
            reads = []
            for chunks, bounds in self._chunks:
                read = chunks.several(needed := chunks_holding(bounds, starts, stops))
                reads.append(read.then(_from_chunks, bounds[needed], starts, stops, names))
            return Lazy.all(reads).then(_named, self.meta)
        if not self.in_memory:
            return Lazy(Task(None, _read_zarr, self.flat, starts, stops, names), {})
        views = Lazy(Task(None, take_fields, self.flat, rows_of(starts, stops)), {})
        if self.borrowed:
            return Lazy.held(self.key("rows", starts, stops), views.node()).then(_copied)
        return views

    def settle(self, read: Lazy, which: Any) -> Lazy:
        if not self.in_memory:
            return super().settle(read, which)
        return read if self.borrowed else Lazy.held(self.key("sets", which), read.node())

    def fields(self, index: int) -> Fields:
        if self.in_memory:
            return take_fields(self.flat, slice(*self.offsets[index : index + 2]))
        return super().fields(index)

    @cached_property
    def _chunks(self) -> list[tuple[DaskChunks, Array]]:
        return [(DaskChunks(array), offsets_of(array.chunks[0])) for array in self.flat.values()]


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
