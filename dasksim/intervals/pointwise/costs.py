"""Costs between the points of a pair, in float32, and what that rounding can do to a bound."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from dasksim.cells.space import EUCLIDEAN, Space
from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.intervals.bounds import Interval
from dasksim.intervals.kernels import partners as kernels
from dasksim.intervals.kernels.partners import LANES
from dasksim.intervals.naive import Reach
from dasksim.intervals.proof import Proof
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics import Metric, Minkowski
from dasksim.metrics.kernels import costs as formulas
from dasksim.metrics.minkowski import SquaredEuclidean

# The formulas that have a float32 kernel, and the metric that each is between features.
_FAST: dict[int, tuple[int, Metric]] = {
    formulas.EUCLIDEAN: (kernels.ROOT_OF_SQUARES, EUCLIDEAN),
    formulas.SQEUCLIDEAN: (kernels.SUM_OF_SQUARES, SquaredEuclidean()),
    formulas.CITYBLOCK: (kernels.SUM_OF_SIZES, Minkowski(1)),
    formulas.CHEBYSHEV: (kernels.LARGEST_SIZE, Minkowski(math.inf)),
}
# Points are scaled to lie within 2^50 of the pivot: squares fit, with the most room below them.
_TOP = 50
_OPERATIONS_AT_ONCE = 2**33  # in one call of a kernel, which nothing can interrupt
_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 2**14, 1024

Arrays = TypeVar("Arrays")


class Partners(NamedTuple):
    """Each row's best columns, and their ``values`` c - g: both (rows, k).

    During a search there is one in each lane, and `best` then puts them in order.
    """

    values: Array
    columns: Array

    @classmethod
    def none(cls, rows: int) -> "Partners":
        lanes = cls(aligned((rows, LANES), np.float32), aligned((rows, LANES), np.int32))
        lanes.values[:], lanes.columns[:] = np.inf, 0
        return lanes

    def best(self, count: int) -> "Partners":
        return Partners(*kernels.best_lanes(*self, count))


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Named tuples of arrays, end to end."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


class PointCosts(NamedTuple):
    """Costs between *stored* rows.

    Under a formula with a float32 kernel, those are features measured from the pivot. Under any
    other metric they are the pair's own rows, and the metric's float64 costs are rounded.

    Attributes
    ----------
    space : of the stored rows
    formula : the kernel's, or None
    pivot : (1, d), as a stored row
    exponent : a cost is this power of a true metric
    factor : from a cost in ``space`` to one of ours
    """

    space: Space
    formula: int | None
    pivot: Array
    exponent: float = 1.0
    factor: float = 1.0

    def between(self, x: Array, y: Array) -> Array:
        """The cost from each row of ``x`` to the same row of ``y``, or to its only row."""
        return self.factor * self.space.paired(x.astype(np.float64), y.astype(np.float64))

    def by_way_of_pivot(self, rows: Array, mass: Array) -> float:
        """One set's part of a bound on the cost of any plan between two of equal mass."""
        held = np.flatnonzero(mass)
        reach = self.between(rows[held], self.pivot) if len(held) else mass[:0]
        return 2 ** (self.exponent - 1) * float(mass[held] @ reach)

    def best_of_all(self, rows: Array, columns: Array, potentials: Array, count: int) -> Partners:
        """The best ``count`` partners of each row, of all the columns."""
        found, potentials = [], padded(potentials)
        for some in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
            self.scan_all(some, columns, potentials, 0, lanes := Partners.none(len(some)))
            found.append(lanes.best(count))
        return joined(found)

    def scan_all(
        self, rows: Array, columns: Array, potentials: Array, base: int, lanes: Partners
    ) -> None:
        """Offer every column to every row, as `scan` does."""
        step = max(_OPERATIONS_AT_ONCE // ((len(columns) + 1) * (rows.shape[1] + 8)), 256)
        for start in range(0, len(rows), step):
            visitors = np.arange(start, min(start + step, len(rows)))
            visits, starts = np.array([0, len(visitors)]), np.array([0, len(columns)])
            self.scan(rows, (visitors, visits), (columns, starts, potentials), base, lanes)

    def scan(
        self,
        rows: Array,
        visiting: tuple[Array, Array],
        cells: tuple[Array, Array, Array],
        base: int,
        lanes: Partners,
    ) -> None:
        """Offer each cell's columns to the rows that visit it; see `kernels.scan_cells`."""
        checkpoint()
        if self.formula is not None:
            kernels.scan_cells(self.formula, rows, *visiting, *cells, base, *lanes)
            return
        (visitors, visits), (columns, starts, potentials) = visiting, cells
        for (low, high), (start, stop) in zip(pairwise(visits), pairwise(starts), strict=True):
            here, stop = visitors[low:high], round_up(stop, LANES)
            for first in range(start & -LANES, stop if len(here) else 0, _COLUMNS_AT_ONCE):
                checkpoint()
                run = np.arange(first, min(first + _COLUMNS_AT_ONCE, stop))
                for some, costs in self.space.strips(rows[here], columns.take(run, 0, mode="clip")):
                    rounded = (costs * self.factor).astype(np.float32)
                    kernels.scan_costs(
                        rounded, here[some], base + first, potentials[first:], *lanes
                    )


#: For placing points in cells.
SQUARES = PointCosts(Space(SquaredEuclidean()), kernels.SUM_OF_SQUARES, np.zeros((1, 1)))


def padded(potentials: Array) -> Array:
    """Potentials in float32, with fillers that never win up to whole lanes."""
    whole = np.full(round_up(len(potentials), LANES), -np.inf, np.float32)
    whole[: len(potentials)] = potentials
    return whole


class Rounding(NamedTuple):
    """From a pair's rows to stored ones, and from bounds for those back to bounds for the pair.

    Attributes
    ----------
    costs
    space, pivot : of the pair
    scale : of stored features
    unit : a stored cost over the pair's
    reach : a bound on the cost of moving everything by way of the pivot
    moved : how far rounding may have moved the two sets, in the metric that is the costs' root
    """

    costs: PointCosts
    space: Space
    pivot: Array
    scale: float
    unit: float
    reach: float
    moved: float

    @classmethod
    def of(cls, proof: Proof, reach: Reach) -> "Rounding":
        space, pivot, exponent = proof.frame.space, proof.frame.pivot, proof.pair.exponent
        # The second term is for masses too small for float32.
        far = sum(reach.means) + reach.farthest * sum(proof.pair.counts) * 2.0**-105
        far *= 2 ** (exponent - 1)
        formula = getattr(space.metric, "formula", None)
        if formula not in _FAST:
            unit = 2.0 ** min(2 * _TOP - math.ceil(exponent) - math.frexp(reach.farthest)[1], 1000)
            return cls(
                PointCosts(space, None, pivot, exponent, unit), space, pivot, 1.0, unit, far, 0.0
            )
        kernel, metric = _FAST[formula]
        scale = 2.0 ** min(_TOP - math.frexp(reach.farthest ** (1 / exponent))[1], 500)
        origin = np.zeros(space.features(pivot).shape, np.float32)
        costs = PointCosts(Space(metric, solver=space.solver), kernel, origin, exponent)
        # A feature moves by 2^-24 of its gap from the pivot's. The last term is for underflow.
        moved = 2.0**-23 * scale * sum(mean ** (1 / exponent) for mean in reach.means) + 2.0**-50
        return cls(costs, space, pivot, scale, scale**exponent, far, moved)

    def stored(self, rows: Array) -> Array:
        if self.costs.formula is None:
            return rows
        gaps = self.space.features(rows) - self.space.features(self.pivot)
        gaps *= self.scale
        return gaps.astype(np.float32)

    def proven(self, low: float = 0.0, high: float = np.inf) -> Interval:
        """The interval for d_KW, from bounds that hold for the costs as they were computed.

        The q-th root of d_KW is a metric between sets, even where the cost is none between points.
        """
        q, error = self.costs.exponent, (self.costs.pivot.shape[1] + 16) * 2.0**-23
        low = max((max(float(low), 0) * (1 - error)) ** (1 / q) - self.moved, 0) ** q
        high = ((high * (1 + error) + 2.0**-120) ** (1 / q) + self.moved) ** q
        # A plan's marginals are the masses in float32, shared among shards.
        return Interval(low / self.unit, high / self.unit + 2.0**-15 * self.reach)
