"""Lower bounds on d_KW from cells, by duality.

If f(x) - g(y) <= c(x, y) for all points, d_KW is at least the mean of f over the first set less
that of g over the second. Nothing else about f and g has to be true, so they may be guessed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dasksim.cells.cloud import Cloud, coarsen, joined
from dasksim.cells.space import Space
from dasksim.core.block import Array
from dasksim.intervals.bounds import centroid_gap
from dasksim.intervals.kernels.cones import lowest_in_rows
from dasksim.jit.memory import round_up

# Of the sizes of the terms that a bound is the difference of: far more than their rounding.
_ROUNDING = 1e-12
_FAR = 1e3


class Mean(NamedTuple):
    """A weighted sum over some points, and how far rounding may have moved it."""

    value: float
    error: float

    @classmethod
    def of(cls, values: Array, mass: Array, heights: Array) -> "Mean":
        size = mass @ np.abs(values) + mass.sum() * np.abs(heights).max()
        return cls(float(mass @ values), _ROUNDING * float(size))


def difference(a: Sequence[Mean], b: Sequence[Mean]) -> float:
    """The least that the total of ``a`` can exceed that of ``b`` by."""
    return sum(each.value - each.error for each in a) - sum(each.value + each.error for each in b)


class Cones(NamedTuple):
    """sign * min over j of (c(x, tip_j) + height_j): 1-Lipschitz under any true metric."""

    tips: Array
    heights: Array
    sign: float

    def at(self, space: Space, rows: Array) -> Array:
        padded = np.arange(round_up(len(self.tips), 32)) % len(self.tips)
        lowest, heights = np.full(len(rows), np.inf), self.heights[padded]
        for run, costs in space.strips(rows, self.tips[padded]):
            lowest_in_rows(costs, heights, lowest[run])
        lowest *= self.sign
        return lowest

    def mean(self, space: Space, rows: Array, mass: Array) -> Mean:
        return Mean.of(self.at(space, rows), mass, self.heights)

    def thinned(self, space: Space, cloud: Cloud, count: int) -> "Cones":
        """Only the ``count`` cones that are lowest over most of a cloud: the rest add little."""
        if len(self.tips) <= count:
            return self
        strips = space.strips(cloud.rows, self.tips)
        winners = np.concatenate([(costs + self.heights).argmin(axis=1) for _, costs in strips])
        # Far out, a missing cone makes a large error, so a little mass counts for more.
        reach = space.paired(cloud.rows, cloud.rows[[cloud.mass.argmax()]])
        stake = cloud.mass * (reach + np.average(reach, weights=cloud.mass))
        won = np.bincount(winners, stake, len(self.tips))
        kept = np.argsort(-won, kind="stable")[:count]
        return Cones(self.tips[kept], self.heights[kept], self.sign)


class Forecast(NamedTuple):
    """What the cells of two sets suggest.

    Attributes
    ----------
    cones, bound : a Lipschitz function that is quick to average, and the bound that it should give
    estimate : of d_KW itself
    """

    cones: Cones
    bound: float
    estimate: float


def forecast(
    space: Space, coarse: tuple[Cloud, Cloud], fine: tuple[Cloud, Cloud], tips: int
) -> Forecast:
    """Functions of at most ``tips`` cones that coarse clouds suggest for finer ones."""
    (sinks, sources), estimate = _from_excess(space, *coarse)
    linear = _linear(space, *coarse)
    some = joined(fine)
    candidates = [sinks.thinned(space, some, tips), sources.thinned(space, some, tips), *linear]

    def drift(cones: Cones) -> float:
        return difference(*([cones.mean(space, side.rows, side.mass)] for side in fine))

    bounds = list(map(drift, candidates))
    best = int(np.argmax(bounds))
    return Forecast(candidates[best], bounds[best], estimate)


def _linear(space: Space, a: Cloud, b: Cloud) -> list[Cones]:
    """One cone from far away, which is nearly the linear function that suits a shifted set."""
    if not space.metric.euclidean:
        return []
    direction, length = centroid_gap(space, a, b)
    if not length > 0:
        return []
    reach = _FAR * (length + a.blur + a.mass @ space.paired(a.rows, a.rows[:1]))
    return [Cones(a.rows[:1] - direction * (reach / length), np.array([-reach]), 1.0)]


def _from_excess(space: Space, a: Cloud, b: Cloud) -> tuple[list[Cones], float]:
    """Move only what one set has more of in a cell: cones on sinks and sources, and the cost."""
    cells = np.concatenate([a.cell, b.cell])
    order = np.argsort(cells, kind="stable")
    mass, cells = np.concatenate([a.mass, -b.mass])[order], cells[order]
    starts, firsts = np.unique(cells, return_index=True)
    both = Cloud(np.concatenate([a.rows, b.rows])[order], np.abs(mass), cells)
    centres, excess = coarsen(space, both, starts).rows, np.add.reduceat(mass, firsts)
    more, less = excess > 1e-13, excess < -1e-13
    if not more.any() or not less.any():
        return [Cones(centres[:1], np.zeros(1), 0.0)] * 2, 0.0
    plan = space.plan(centres[more], excess[more], centres[less], -excess[less])
    u, v = plan.potentials
    level = np.median(v)
    cones = [Cones(centres[less], level - v, 1.0), Cones(centres[more], -level - u, -1.0)]
    return cones, plan.cost * float(excess[more].sum())
