"""The three normalisations of each coordinate: linear, mean-variance and rank.

Every point of positive weight counts once in the statistics; points of zero weight take no part.
"""

from collections.abc import Callable
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dasksim.collection.views import Transformed, View
from dasksim.core.block import Array, Block, Fields, offsets_of
from dasksim.core.lazy import Lazy
from dasksim.core.source import Source
from dasksim.errors import InputError

#: Over a collection, ranks are tabulated at this many values in all, but no fewer a coordinate.
_TABLE_SIZE, _LEAST_KNOTS = 2**20, 4096


class Scaling(NamedTuple):
    """Subtract ``centre`` and divide by ``scale``; a constant coordinate becomes 0.

    Both are (sets, d), with one row for each of a block's sets or one for all.
    """

    centre: Array
    scale: Array

    def __call__(self, points: Array, counts: Array | int = 1) -> Array:
        scaled: Array = points - self.centre.repeat(counts, axis=0)
        scaled /= np.where(self.scale > 0, self.scale, np.inf).repeat(counts, axis=0)
        return scaled


class Ranking(NamedTuple):
    """For each coordinate, sorted ``knots``, and the number of points below and at each."""

    knots: list[Array]
    tallies: list[Array]

    def __call__(self, points: Array) -> Array:
        ranks = np.empty(points.shape)
        for axis, (knots, tally) in enumerate(zip(self.knots, self.tallies, strict=True)):
            order = np.argsort(points[:, axis])  # values in order are looked up far quicker
            values, edges = points[:, axis].take(order), np.cumsum(tally)
            below, upto = edges[0::2], edges[1::2]
            right = np.searchsorted(knots, values).clip(max=len(knots) - 1)
            rank = (below[right] + upto[right]) / 2
            off = np.flatnonzero(values != knots[right])
            left = ((right := right[off]) - 1).clip(min=0)
            gap = knots[right] - knots[left]
            share = (values[off] - knots[left]) / np.where(gap > 0, gap, np.inf)
            rank[off] = upto[left] + share * (below[right] - upto[left])
            ranks[:, axis][order] = (rank - 0.5) / max(edges[-1] - 1, 1)
        return ranks


class Moments(NamedTuple):
    """What the linear and mean-variance scalings need to know, as a row for each run of points."""

    size: Array
    low: Array
    high: Array
    mean: Array
    deviation: Array

    @classmethod
    def of(cls, points: Array, counts: Array) -> "Moments":
        unit = np.array(points.T, np.float64, order="C")  # far quicker to reduce, when d is small
        starts = offsets_of(counts)[:-1]
        low, high = (extreme.reduceat(unit, starts, axis=1) for extreme in (np.minimum, np.maximum))
        width = np.where(high > low, high - low, 1)
        mean, variance = np.empty(low.shape), np.empty(low.shape)
        for axis, values in enumerate(unit):
            values -= low[axis].repeat(counts)
            values /= width[axis].repeat(counts)  # so that no square overflows or vanishes
            mean[axis] = np.add.reduceat(values, starts) / counts
            values -= mean[axis].repeat(counts)
            variance[axis] = np.add.reduceat(np.square(values, out=values), starts) / counts
        found = low, high, low + mean * width, np.sqrt(variance) * width
        return cls(counts[:, None], *(each.T for each in found))

    def merge(self, other: "Moments") -> "Moments":
        count, shift = self.size + other.size, other.mean - self.mean
        mine, theirs = self.size / count, other.size / count
        within = np.hypot(self.deviation * mine**0.5, other.deviation * theirs**0.5)
        return Moments(
            count,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.mean + shift * theirs,
            np.hypot(within, shift * (mine * theirs) ** 0.5),
        )


_SCALINGS: dict[str, Callable[[Moments], Scaling]] = {
    "linear": lambda moments: Scaling(moments.low, moments.high - moments.low),
    "mean-variance": lambda moments: Scaling(moments.mean, moments.deviation),
}
METHODS = (*_SCALINGS, "rank")


def normalized(source: Source, method: str, scope: str) -> Source:
    if method not in METHODS:
        raise InputError(f"unknown normalisation {method!r}; choose from {list(METHODS)}")
    if scope not in ("collection", "set"):
        raise InputError(f"scope must be 'collection' or 'set', not {scope!r}")
    together = Normalized(source, method)
    if scope == "collection":
        return together
    return Transformed(source, partial(_by_set, method=method), together.meta, method, whole=True)


class Normalized(View):
    """One rule for all the sets, fitted in a pass over them when it is first needed.

    A ``rule`` that was fitted to other sets is taken as it is, and ``token`` names it.
    """

    def __init__(
        self, parent: Source, method: str, rule: Scaling | Ranking | None = None, token: str = ""
    ) -> None:
        super().__init__(parent, f"normalize-{method}-{token}")
        self.method = method
        if rule is not None:
            self.rule = rule

    @cached_property
    def meta(self) -> Fields:
        return {**self.parent.meta, "points": np.empty((0, self.parent.dims))}

    def load_sets(self, indices: Array) -> Lazy:
        return self._applied(self.parent.load_sets(indices), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        return self._applied(self.parent.load_rows(index, start, stop), (index, start, stop))

    def _applied(self, read: Lazy, which: Any) -> Lazy:
        applied = Lazy.all([read, self._rule]).then(_apply)
        return applied.shared(self.key("sets", which)) if read.graph else applied

    @cached_property
    def _rule(self) -> Lazy:
        return Lazy.held(self.key("normalization"), self.rule)

    @cached_property
    def rule(self) -> Scaling | Ranking:
        source = self.parent
        reads = [piece.read.then(_massive_block) for piece in source.pieces()]
        if self.method == "rank":
            return _fit_ranking(source, reads)
        found = source.compute_all("moments", [read.then(_moments) for read in reads])
        return _SCALINGS[self.method](reduce(Moments.merge, filter(None, found)))


def _fit_ranking(source: Source, reads: list[Lazy]) -> Ranking:
    """Choose knots in one pass, and count the points around them in a second."""
    share = max(_LEAST_KNOTS, _TABLE_SIZE // source.dims) / source.offsets[-1]
    found = source.compute_all("knots", [read.then(_knots, share) for read in reads])
    knots = [np.unique(np.concatenate(parts)) for parts in zip(*found, strict=True)]
    shared = Lazy.held(source.key("knots"), knots)
    level = [Lazy.all([read, shared]).then(_tallies) for read in reads]
    while len(level) > 1:  # a tree, as each tally is as large as the table
        keyed = [each.shared(source.key("tally", len(level), i)) for i, each in enumerate(level)]
        level = [Lazy.all(keyed[i : i + 4]).then(_total) for i in range(0, len(keyed), 4)]
    return Ranking(knots, source.compute_all("tally", level)[0])


def _massive(points: Array, weights: Array | None) -> Array:
    return points if weights is None else points[weights > 0]


def _massive_block(block: Block) -> Array:
    return _massive(block.floats(), block.weights)


def _moments(points: Array) -> Moments | None:
    return Moments.of(points, np.array([len(points)])) if len(points) else None


def _knots(points: Array, share: float) -> list[Array]:
    """Each coordinate's distinct values, or evenly spaced order statistics if they are many."""
    quota, knots = max(256, int(share * len(points))), []
    for values in points.T:
        distinct = _distinct(ordered := np.sort(values))
        if len(distinct) > quota:
            distinct = ordered[np.linspace(0, len(values) - 1, quota).astype(np.int64)]
        knots.append(distinct)
    return knots


def _distinct(ordered: Array) -> Array:
    distinct: Array = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    return distinct


def _tallies(parts: tuple[Array, list[Array]]) -> list[Array]:
    """Entry ``2k`` counts the values between knots ``k - 1`` and ``k``; ``2k + 1``, those on it."""
    points, tallies = parts[0], []
    for values, knots in zip(points.T, parts[1], strict=True):
        ordered = np.sort(values)
        edges = [np.searchsorted(ordered, knots, side) for side in ("left", "right")]
        tallies.append(np.diff(np.column_stack(edges).ravel(), prepend=0))
    return tallies


def _total(parts: list[list[Array]]) -> list[Array]:
    return [np.sum(each, axis=0) for each in zip(*parts, strict=True)]


def _apply(parts: tuple[Block, Callable[[Array], Array]]) -> Block:
    block, rule = parts
    return _with_points(block, rule(block.floats()))


def _with_points(block: Block, points: Array) -> Block:
    if not np.isfinite(points).all():
        where = block.locate(int(np.isfinite(points).all(axis=1).argmin()))
        raise InputError(f"{where}: the coordinates span more than float64 can hold; scale them")
    return block.with_points(points)


def _by_set(block: Block, method: str) -> Block:
    points, counts, weights = block.floats(), block.counts, block.weights
    massive = (
        counts
        if weights is None
        else np.add.reduceat(weights > 0, block.offsets[:-1], dtype=np.int64)
    )
    if method != "rank":
        scaling = _SCALINGS[method](Moments.of(_massive(points, weights), massive))
        return _with_points(block, scaling(points, counts))
    ranks = _ranks_by_set(points, block.offsets)
    for rows in map(block.span, np.flatnonzero(massive < counts).tolist()):
        # Points of zero weight have no rank of their own, and are placed among the others.
        counted = _massive(points[rows], None if weights is None else weights[rows])
        knots = _knots(counted, 1)
        ranks[rows] = Ranking(knots, _tallies((counted, knots)))(points[rows])
    return block.with_points(ranks)


def _ranks_by_set(points: Array, offsets: Array) -> Array:
    """Only the sorting takes a step a set; ties are found in all the sets at once."""
    columns, counts = np.ascontiguousarray(points.T), np.diff(offsets)
    orders = np.empty(columns.shape, np.int64)
    for start, stop in pairwise(offsets.tolist()):
        orders[:, start:stop] = columns[:, start:stop].argsort()
    first, last = offsets[:-1].repeat(counts), np.maximum(counts - 1, 1).repeat(counts)
    ranks, begins = np.empty(points.shape), np.ones(len(points) + 1, bool)
    for axis, order in enumerate(orders):
        order += first
        ordered = columns[axis].take(order)
        begins[1:-1] = ordered[1:] != ordered[:-1]
        begins[offsets] = True
        edges = np.flatnonzero(begins)  # of the runs of equal values
        middle = ((edges[:-1] + edges[1:] - 1) / 2).repeat(np.diff(edges))
        ranks[:, axis][order] = (middle - first) / last
    return ranks
