"""The pruned search of one rectangle: solving only the pairs that could be among the k nearest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from dasksim import solvers
from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.measures.base import Measure
from dasksim.measures.masses import Amounts
from dasksim.measures.similarity import Similarity
from dasksim.measures.transport import Distances, TransportMeasure
from dasksim.metrics.precise import resolves
from dasksim.metrics.raised import degree_of
from dasksim.neighbors.bounds import Bounds, norm_order
from dasksim.neighbors.kernels.heap import Heaps, offer_costs

# Each wave reaches this many times further down each set's ranking of its candidates.
_GROWTH = 3
# Dual ascent is tried on every so-manyth pair of a wave, or on about this many if that is fewer...
_TRIAL_STRIDE, _TRIAL_PAIRS = 12, 24
# ...and goes on to the rest if it rules out this share of them.
_WORTHWHILE = 0.35
# More than the solver's rounding, so that a tie with a cutoff is never given up.
_TIE = 1e-9


def can_prune(measure: Measure) -> bool:
    """Whether `Pruned` serves a measure."""
    return isinstance(measure, Similarity | TransportMeasure)


@dataclass(eq=False)
class Pruned(Measure):
    """A measure as one rectangle of a search sees it: infinite where a pair cannot be a neighbour.

    A set's *cutoff* is the k-th smallest distance found for it so far. A pair is dropped only when
    it is proven to lie beyond the cutoff of each set that it could serve.

    Attributes
    ----------
    measure : one that `can_prune`, with no variables but ``distance`` and its bounds
    heaps : each row's k smallest distances so far and, if they too are looking for neighbours,
        each column's. They are updated.
    """

    measure: Measure
    heaps: list[Heaps]
    zero_diagonal = True  # a set is not its own neighbour, so it is never solved against itself

    def __post_init__(self) -> None:
        self.variables, self.symmetric = self.measure.variables, self.measure.symmetric

    @property
    def attrs(self) -> dict[str, str | int | float]:
        return self.measure.attrs

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        return self.measure.seconds(n, m, dims)

    def deferred(self, n: Array, m: Array, dims: int) -> Array:
        return self.measure.deferred(n, m, dims)

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        return self.measure.pairs(a, b, rows, columns)

    def diagonal(self, a: Block, indices: Array) -> Array:
        return np.full((len(self.variables), len(indices)), np.inf)

    def grid(self, a: Block, b: Block, wanted: Array | None) -> Array:
        wanted = np.ones((len(a), len(b)), bool) if wanted is None else wanted
        values = np.full((len(self.variables), *wanted.shape), np.inf)
        if not wanted.any():
            return values
        cascade = _Cascade(self, a, b)
        for rows, columns, distances in cascade.search(wanted):
            values[:, rows, columns] = distances
        if getattr(self.measure, "reduced", False):
            # Hyperclustered pairs have intervals, which only those still in the running need.
            rows, columns = np.nonzero(np.isfinite(values[0]))
            if (close := values[0, rows, columns] <= cascade.cutoffs(rows, columns)).any():
                rows, columns = rows[close], columns[close]
                values[:, rows, columns] = self.pairs(a, b, rows, columns)
        return values


class _ForSimilarity:
    """The stages of a `_Cascade`, in terms of d_S."""

    def __init__(self, measure: Similarity, a: Block, b: Block, bounded: bool) -> None:
        self._pairs = solvers.prepare(a, b, measure.metric, measure.solver)
        self.bounds = Bounds(a, b, measure.metric, relative=True) if bounded else None

    def by_projections(self, shape: tuple[int, ...]) -> Array:
        return np.zeros(shape) if self.bounds is None else self.bounds.by_projections()

    def by_ascent(self, rows: Array, columns: Array, cutoffs: Array) -> Array:
        assert self.bounds is not None
        return self.bounds.by_ascent(rows, columns, cutoffs)

    def solve(self, rows: Array, columns: Array, cutoffs: Array) -> Array:
        distances: Array = self._pairs.solve(rows, columns, cutoffs + _TIE)[0]
        return distances


class _ForTransport:
    """The stages of a `_Cascade` for a measure that rises with the root of a mean cost."""

    def __init__(self, measure: TransportMeasure, a: Block, b: Block, bounded: bool) -> None:
        self._measure, self._distances = measure, Distances(measure, a, b)
        self.solve, self.bounds = self._distances.solve, None
        if bounded and measure.power * degree_of(measure.metric) >= 1:
            self.bounds = Bounds(a, b, measure.metric, relative=False, power=measure.power)

    def by_projections(self, shape: tuple[int, ...]) -> Array:
        """With no bounds, a difference of totals may still rule out a pair."""
        amounts, roots = self._distances.amounts(*np.ogrid[: shape[0], : shape[1]]), np.zeros(shape)
        if self.bounds is not None:
            staying = None if self._measure.rule.is_whole else _staying(amounts)
            roots = np.maximum(self.bounds.by_projections(staying), 0)
        return self._measure.distance_of(roots, amounts)

    def by_ascent(self, rows: Array, columns: Array, cutoffs: Array) -> Array:
        assert self.bounds is not None
        amounts = self._distances.amounts(rows, columns)
        limits = self._measure.root_of(cutoffs, amounts)
        roots = self.bounds.by_ascent(rows, columns, limits, np.maximum(*_staying(amounts)))
        return self._measure.distance_of(np.maximum(roots, 0), amounts)


def _staying(amounts: Amounts) -> tuple[Array, Array]:
    """For each side, the mass that stays over the mass that moves."""
    moved, ours, theirs = amounts
    with np.errstate(over="ignore"):
        return np.minimum(ours / moved, 1e200), np.minimum(theirs / moved, 1e200)


class _Cascade:
    """Projections, then dual ascent, then the solver with a cutoff: cheapest first."""

    def __init__(self, pruned: Pruned, a: Block, b: Block) -> None:
        measure = pruned.measure
        assert isinstance(measure, Similarity | TransportMeasure)
        self._heaps = pruned.heaps
        bounded = norm_order(measure.metric) is not None
        bounded = bounded and resolves(measure.metric, a) and resolves(measure.metric, b)
        self._stages: _ForSimilarity | _ForTransport
        if isinstance(measure, Similarity):
            self._stages = _ForSimilarity(measure, a, b, bounded)
        else:
            self._stages = _ForTransport(measure, a, b, bounded)
        self._bounds = self._stages.bounds

    def search(self, wanted: Array) -> Iterator[tuple[Array, Array, Array]]:
        """The rows, columns and distances of the pairs that reach the solver, a wave at a time."""
        floors = self._stages.by_projections(wanted.shape)
        for rows, columns in self._waves(floors, wanted):
            close = floors[rows, columns] <= self.cutoffs(rows, columns)
            rows, columns = self._sift(rows[close], columns[close])
            if len(rows):
                yield rows, columns, self._solve(rows, columns)

    def cutoffs(self, rows: Array, columns: Array) -> Array:
        """The distance beyond which each pair serves neither of its sets."""
        sides = zip(self._heaps, (rows, columns), strict=False)
        each = (heaps.costs[sets, 0] for heaps, sets in sides)
        cutoffs: Array = reduce(np.maximum, each)
        return cutoffs

    def _waves(self, floors: Array, wanted: Array) -> Iterator[tuple[Array, Array]]:
        """The open pairs in growing batches, each set's most promising first."""
        is_open = wanted & (floors <= self.cutoffs(*np.ogrid[: len(floors), : floors.shape[1]]))
        rows, columns = np.nonzero(is_open)
        keys = np.where(is_open, floors, np.inf)
        looking = [heaps.costs for heaps in self._heaps]
        sides = range(len(looking))
        ranks = reduce(np.minimum, (_ranks(keys, side)[rows, columns] for side in sides))
        reach = looking[0].shape[1]
        while len(rows):
            checkpoint()
            before, now = [best.copy() for best in looking], ranks < reach
            yield rows[now], columns[now]
            rows, columns, ranks = rows[~now], columns[~now], ranks[~now]
            # Once a wave finds nothing better, the rest are not worth ordering.
            settled = all(map(np.array_equal, before, looking))
            reach = max(floors.shape) if settled else reach * _GROWTH

    def _sift(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Drop pairs by dual ascent, unless a trial shows that it would not pay."""
        if self._bounds is None or not self._bounds.can_ascend:
            return rows, columns
        cutoffs = self.cutoffs(rows, columns)
        keep = np.ones(len(rows), bool)
        candidates = np.flatnonzero(np.isfinite(cutoffs))
        trial = np.s_[:: max(_TRIAL_STRIDE, len(candidates) // _TRIAL_PAIRS)]
        for batch in candidates[trial], np.delete(candidates, trial):
            if not len(batch):
                break
            for some in np.array_split(batch, -(-len(batch) // self._bounds.pairs_a_call)):
                checkpoint()
                floors = self._stages.by_ascent(rows[some], columns[some], cutoffs[some])
                keep[some] = floors <= cutoffs[some]
            if keep[batch].mean() > 1 - _WORTHWHILE:
                break
        return rows[keep], columns[keep]

    def _solve(self, rows: Array, columns: Array) -> Array:
        distances = np.array(self._stages.solve(rows, columns, self.cutoffs(rows, columns)))
        for heaps, sets in zip(self._heaps, (rows, columns), strict=False):
            offer_costs(heaps, sets, distances)
        return distances


def _ranks(keys: Array, side: int) -> Array:
    """Each cell's place in the order of its row (side 0) or its column (side 1)."""
    if side:
        return _ranks(keys.T, 0).T
    ranks = np.empty(keys.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(keys, axis=1), np.arange(keys.shape[1]), axis=1)
    return ranks
