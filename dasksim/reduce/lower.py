"""Lower bounds on d_KW, by duality.

If f(x) - g(y) <= c(x, y) for all points, d_KW is at least the mean of f over the first set less
that of g over the second. Nothing else about f and g has to be true, so they may be guessed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dasksim.block import Array
from dasksim.kernels.cones import bound_nodes, lowest_cones, lowest_of_few
from dasksim.kernels.memory import padded
from dasksim.reduce.bounds import centroid_gap
from dasksim.reduce.cloud import Cloud, coarsen
from dasksim.reduce.space import Space
from dasksim.reduce.tree import Sapling

# Of the sizes of the terms that a bound is the difference of: far more than their rounding.
_ROUNDING = 1e-12
_FAR = 1e3
_SLOPES = (0.3, 0.7, 0.9, 1.0)
_PROBES = 256
_TIPS_IN_LEAF = 12


class Mean(NamedTuple):
    """A weighted sum over some points, and how far rounding may have moved it."""

    value: float
    error: float

    @classmethod
    def of(cls, values: Array, mass: Array, heights: Array) -> "Mean":
        size = mass @ np.abs(values) + mass.sum() * np.abs(heights).max()
        return cls(float(mass @ values), _ROUNDING * float(size))


def difference(a: list[Mean], b: list[Mean]) -> float:
    """The least that the total of ``a`` can exceed that of ``b`` by."""
    return sum(each.value - each.error for each in a) - sum(each.value + each.error for each in b)


class Cones(NamedTuple):
    """sign * min over j of (c(x, tip_j) + height_j): 1-Lipschitz under any true metric."""

    tips: Array
    heights: Array
    sign: float

    def at(self, space: Space, rows: Array) -> Array:
        if space.metric.euclidean:
            whole = np.arange(padded(len(self.tips), 8)) % len(self.tips)
            tips, heights = self.tips[whole].T.copy(), self.heights[whole]
            return self.sign * lowest_of_few(np.ascontiguousarray(rows), tips, heights)
        values = np.empty(len(rows))
        for run, costs in space.strips(rows, self.tips):
            (costs + self.heights).min(axis=1, out=values[run])
        return self.sign * values

    def mean(self, space: Space, rows: Array, mass: Array) -> Mean:
        return Mean.of(self.at(space, rows), mass, self.heights)

    def thinned(self, space: Space, cloud: Cloud, count: int) -> "Cones":
        """Only the ``count`` cones that are lowest over most of a cloud: the rest add little."""
        if len(self.tips) <= count:
            return self
        strips = space.strips(cloud.rows, self.tips)
        winners = np.concatenate([(costs + self.heights).argmin(axis=1) for _, costs in strips])
        won = np.bincount(winners, cloud.mass, len(self.tips))
        kept = np.argsort(-won, kind="stable")[:count]
        return Cones(self.tips[kept], self.heights[kept], self.sign)


class Forecast(NamedTuple):
    """Lipschitz functions, the best first; the bound that it should give; an estimate of d_KW."""

    candidates: list[Cones]
    bound: float
    estimate: float


def forecast(space: Space, coarse: tuple[Cloud, Cloud], fine: tuple[Cloud, Cloud], tips: int) -> Forecast:
    """Functions of at most ``tips`` cones that coarse clouds suggest for finer ones."""
    candidates, estimate = _from_excess(space, *coarse)
    rows, mass, cell = (np.concatenate([side[k] for side in fine])[::3].copy() for k in range(3))
    candidates = [cones.thinned(space, Cloud(rows, mass, cell), tips) for cones in candidates]
    if space.metric.euclidean and (gap := centroid_gap(space, *coarse))[1] > 0:
        # One cone from far away is the linear function that is best for a shifted set.
        a, (direction, length) = coarse[0], gap
        reach = _FAR * (length + a.blur + a.mass @ space.paired(a.rows, a.rows[:1]))
        candidates.append(Cones(a.rows[:1] - direction * (reach / length), np.array([-reach]), 1.0))
    bounds = [
        difference(*([cones.mean(space, side.rows, side.mass)] for side in fine))
        for cones in candidates
    ]
    order = np.argsort(np.negative(bounds), kind="stable")
    return Forecast([candidates[k] for k in order], bounds[order[0]], estimate)


def _from_excess(space: Space, a: Cloud, b: Cloud) -> tuple[list[Cones], float]:
    """Cones on the potentials, and the cost, of moving only what one set has more of in a cell."""
    cells = np.concatenate([a.cell, b.cell])
    order = np.argsort(cells, kind="stable")
    mass, cells = np.concatenate([a.mass, -b.mass])[order], cells[order]
    starts, firsts = np.unique(cells, return_index=True)
    both = Cloud(np.concatenate([a.rows, b.rows])[order], np.abs(mass), cells)
    centres, excess = coarsen(space, both, starts).rows, np.add.reduceat(mass, firsts)
    more, less = excess > 1e-13, excess < -1e-13
    if not more.any() or not less.any():
        return [Cones(centres[:1], np.zeros(1), 0.0)], 0.0
    plan = space.plan(centres[more], excess[more], centres[less], -excess[less])
    u, v = plan.potentials
    level = np.median(v)
    cones = [Cones(centres[less], level - v, 1.0), Cones(centres[more], -level - u, -1.0)]
    return cones, plan.cost * float(excess[more].sum())


class Search(NamedTuple):
    """A cone on every point of the second set, in a tree, for the points of the first to find.

    With no heights, the bound is the mean distance to the nearest point of the other set, which
    sees sampling noise but no drift. Heights from a Lipschitz function at a reduced slope see both.
    """

    queries: Cloud
    tips: Array
    heights: Array
    tree: tuple[Array, Array, Array, Array]
    mean_height: Mean

    def at(self, rows: Array) -> Array:
        return lowest_cones(rows, self.tips, self.heights, *self.tree)

    def mean(self, share: int, shares: int) -> Mean:
        """The sum over one share of the queries."""
        count = len(self.queries.mass)
        run = slice(count * share // shares, count * (share + 1) // shares)
        return Mean.of(self.at(self.queries.rows[run]), self.queries.mass[run], self.heights)


def best_search(
    space: Space, a: Cloud, b: Cloud, candidates: list[Cones], seed: int
) -> tuple[Search, float]:
    """For two Euclidean sets of points: the most promising search, and about what it will prove."""
    sapling = Sapling(b.rows, b.mass, len(b.mass) // _TIPS_IN_LEAF + 1, seed).grow()
    nodes, splits = sapling.nodes, sapling.splits()
    spans = nodes.start[: len(splits)], nodes.stop[: len(splits)], splits
    probes, many = _evenly(a, _PROBES), _evenly(a, min(len(a.mass), 2**16))

    def searches() -> Iterator[tuple[Search, float]]:
        for cones in candidates:
            values, at_probes = cones.at(space, nodes.rows), cones.at(space, probes)
            drift = cones.at(space, many).mean() - nodes.weights @ values
            for slope in _SLOPES:
                heights = slope * values
                tree = (*spans, bound_nodes(nodes.rows, heights, *spans))
                mean = Mean.of(heights, nodes.weights, heights)
                search = Search(a, nodes.rows, heights, tree, mean)
                # What the search adds to the function varies far less than either does.
                yield search, float(slope * drift + np.mean(search.at(probes) - slope * at_probes))

    return max(searches(), key=lambda found: found[1])


def _evenly(cloud: Cloud, count: int) -> Array:
    """Rows at equal steps of mass."""
    marks = (np.arange(count) + 0.5) / count
    return cloud.rows[np.searchsorted(np.cumsum(cloud.mass)[:-1], marks)]
