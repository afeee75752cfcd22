"""Lazy transforms of whole sets: a user's function, and seeded subsampling."""

import uuid
from collections.abc import Callable
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from dasksim.collection.probing import column_origins
from dasksim.collection.views import View
from dasksim.core.arrays import as_points
from dasksim.core.block import (
    Array,
    Block,
    Fields,
    join_blocks,
    join_fields,
    offsets_of,
    take_fields,
    title,
)
from dasksim.core.lazy import Lazy, token_of
from dasksim.core.names import Columns
from dasksim.core.ranges import runs
from dasksim.core.source import Source
from dasksim.errors import InputError

_PRIORITY = "priority"


class Mapped(View):
    """Each set's points passed through the user's function."""

    def __init__(self, parent: Source, function: Callable[[Array], Any], dims: int | None) -> None:
        super().__init__(parent, uuid.uuid4().hex)  # a function can change without our seeing it
        self.function, self._dims = function, dims

    @cached_property
    def meta(self) -> Fields:
        dims = self._dims or self.parent.dims
        if self._dims is None and len(self):  # the smallest set shows what the function returns
            sample = self.parent.block([int(self.counts.argmin())])
            dims = _mapped(sample, self.function, None).points.shape[1]
        return {**self.parent.meta, "points": np.empty((0, dims))}

    def columns(self, given: Columns | Callable[[], Columns]) -> Columns:
        """The names that the parent's coordinates, called ``given``, pass on."""
        names = given() if callable(given) else given
        return tuple(names[k] for k in self._origins) if names and self._origins else None

    @cached_property
    def _origins(self) -> list[int] | None:
        origins = column_origins(self.function, self.parent.dims)
        return origins if origins and len(origins) == self.dims else None

    def load_sets(self, indices: Array) -> Lazy:
        read = self.parent.load_sets(indices).then(_mapped, self.function, self.dims)
        return self.settle(read, indices)


class Subsample(View):
    """At most ``size`` points of each set, in their order and with their weights.

    Row ``i`` of every set draws the same seeded priority, and the lowest are kept. So a sample
    does not depend on a set's position or chunks, and a large set can be thinned piece by piece.

    With ``by_name`` each set has priorities of its own. Statistics need that: where rows are
    sorted, sets of one count would otherwise give samples that are more alike than by chance.
    """

    def __init__(self, parent: Source, size: int, seed: int, *, by_name: bool = False) -> None:
        names = token_of(parent.names.tolist()) if by_name else ""
        super().__init__(parent, f"subsample-{size}-{seed}{names}")
        self.size, self.seed, self.by_name = size, seed, by_name
        self.counts = np.minimum(parent.counts, size)

    def load_sets(self, indices: Array) -> Lazy:
        parent = self.parent
        counts = parent.counts[indices]
        offsets = offsets_of(counts)
        parts = [
            self._thinned(indices[run.start : run.stop])
            for run in runs(offsets, parent.piece_rows, 0, len(indices))
        ]
        read = Lazy.all(parts).then(join_blocks)
        # A sample much smaller than its sets is kept, not drawn again by each tile.
        if counts.sum() > 4 * self.counts[indices].sum():
            return read.shared(self.key("sets", indices))
        return self.settle(read, indices)

    def _thinned(self, indices: Array) -> Lazy:
        parent = self.parent
        if parent.counts[indices[0]] <= parent.piece_rows:
            return parent.load_sets(indices).then(_sample_sets, self.size, self.seed, self.by_name)
        index, best = int(indices[0]), []
        seed = seed_for(self.seed, self.names[index]) if self.by_name else self.seed
        for piece in parent.pieces(index):
            start = piece.rows.start - int(parent.offsets[index])
            candidates = piece.read.then(_candidates, start, self.size, seed)
            best.append(candidates.shared(self.key("subsample", index, start)))
        return Lazy.all(best).then(_sample_parts, self.size, self.names[indices])


def seed_for(seed: int, name: Any) -> int:
    """The seed of one set's own random stream."""
    return int(token_of(seed, str(name)), 16)


def _mapped(block: Block, function: Callable[[Array], Any], dims: int | None) -> Block:
    parts, floats = [], block.floats()
    for name, (start, stop) in zip(block.names, pairwise(block.offsets.tolist()), strict=True):
        given = floats[start:stop].copy()  # which the function may change
        try:
            points = function(given)
        except Exception as error:
            error.add_note(f"raised by the function given to map, on {title(name)}")
            raise
        if (
            type(points) is not np.ndarray
            or points.ndim != 2
            or points.dtype != given.dtype
            or not points.size
        ):
            points = np.asarray(as_points(points, name)[0], np.float64)
        if points.shape != (len(given), dims or points.shape[1]):
            raise InputError(
                f"map turned {title(name)} from shape {given.shape} into {points.shape}; the "
                "function must keep each set's number of points and give all sets one dimension"
            )
        parts.append(points)
    try:
        return block.with_points(np.concatenate(parts)).check()
    except InputError as error:
        raise InputError(f"after map, {error}") from None


def _draws(seed: int, start: int, count: int) -> Array:
    return np.random.Generator(np.random.PCG64(seed).advance(start)).random(count)


def _lowest(priority: Array, size: int) -> Array:
    if len(priority) <= size:
        return np.arange(len(priority))
    return np.sort(np.argpartition(priority, size - 1)[:size])


def _priority(draws: Array, weights: Array | None) -> Array:
    """Points of zero weight come last, so that a sample always has some weight."""
    return draws if weights is None else draws + (weights == 0)


def _sample_sets(block: Block, size: int, seed: int, by_name: bool) -> Block:
    draws, kept = _draws(seed, 0, block.counts.max()), []
    unweighted = cache(lambda count: _lowest(draws[:count], size))
    for name, (start, stop) in zip(block.names, pairwise(block.offsets.tolist()), strict=True):
        count, weights = stop - start, None if block.weights is None else block.weights[start:stop]
        if weights is None and not by_name:
            kept.append(start + unweighted(count))
        else:
            own = _draws(seed_for(seed, name), 0, count) if by_name else draws[:count]
            kept.append(start + _lowest(_priority(own, weights), size))
    fields = take_fields(block.fields, np.concatenate(kept))
    return Block.sized(fields, np.minimum(block.counts, size), block.names)


def _candidates(part: Block, start: int, size: int, seed: int) -> Fields:
    priority = _priority(_draws(seed, start, len(part.points)), part.weights)
    return _keep_lowest({**part.fields, _PRIORITY: priority}, size)


def _sample_parts(parts: list[Fields], size: int, names: Array) -> Block:
    fields = _keep_lowest(join_fields(parts), size)
    count = len(fields.pop(_PRIORITY))
    return Block.sized(fields, [count], names).check()


def _keep_lowest(fields: Fields, size: int) -> Fields:
    return take_fields(fields, _lowest(fields[_PRIORITY], size))
