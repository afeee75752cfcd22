"""Solving pairs whose features are rounded, without that rounding showing in the result.

A feature is good to 1e-16 of its size, which may not be enough where two sets are far closer than
they are large. Such a pair is solved again with features measured from its own middle and, if that
does not do either, with costs that are each made from the difference of two points.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.integers import EXACT, has_large
from dasksim.errors import SolverError
from dasksim.metrics import Metric, Minkowski
from dasksim.metrics.precise import BareFormula, PointByPoint, PreciseMetric
from dasksim.solvers.base import ONLY, Pairs, Plan
from dasksim.solvers.limits import MATRIX_LIMIT

Solver = Callable[[Block, Block, Metric], Pairs]
#: The share of d_KW, and of d_NT, that the features' rounding may come to.
_ALLOWED = 5e-10, 4e-11
#: Costs from differences round too. They gain little unless the sets are this close.
_CLOSE = 1e-2


class PrecisePairs:
    """`Pairs` for a metric that rounds its features, or for integers that float64 would round."""

    def __init__(self, solver: Solver, a: Block, b: Block, metric: PreciseMetric) -> None:
        self.solver, self.a, self.b, self.metric = solver, a, b, metric
        self.usual = None if has_large(a.points) or has_large(b.points) else solver(a, b, metric)

    def solve(self, rows: Array, columns: Array, cutoffs: Array | float | None = None) -> Array:
        """As `Pairs.solve`."""
        limits = np.full(len(rows), np.inf if cutoffs is None else cutoffs)
        values, doubtful = np.empty((3, len(rows))), np.ones(len(rows), bool)
        if self.usual is not None:
            for metric, picks in self.metric.localized(self.a, self.b, rows, columns):
                pairs = self.usual if metric is self.metric else self.solver(self.a, self.b, metric)
                values[:, picks] = found = pairs.solve(rows[picks], columns[picks], limits[picks])
                doubtful[picks] = self._doubtful(pairs, rows[picks], columns[picks], found)
        for k in doubtful.nonzero()[0]:
            solve = partial(_values, cutoff=limits[k])
            values[:, k] = self._again(rows[k : k + 1], columns[k : k + 1], solve)
        return values

    def plan(self) -> Plan:
        """As `Pairs.plan`."""
        plan: Plan = self._again(ONLY, ONLY, _plan)
        return plan

    def _doubtful(self, pairs: Pairs, rows: Array, columns: Array, values: Array) -> Any:
        """Which solved pairs need a second look. Mostly the worst case shows that none do."""
        size = 2 * float(max(abs(pairs.x).max(), abs(pairs.y).max()))
        _, cost, naive = np.minimum.reduce(values, axis=1, initial=np.inf).tolist()
        if not self._doubts(cost, naive, size, size):
            return False
        sizes = self.a.largest(pairs.x)[rows] + self.b.largest(pairs.y)[columns]
        return self._doubts(values[1], values[2], sizes, sizes)

    def _again(self, row: Array, column: Array, solve: Callable[[Pairs], Any]) -> Any:
        """One pair by ``solve``, which gives a result, its d_KW and its d_NT."""
        metric, a, b = self.metric, self.a.take(row), self.b.take(column)
        if slope := metric.slope():  # scaling the result instead rounds no point
            plain = PrecisePairs(self.solver, a, b, Minkowski(2))
            return _scaled(
                solve(plain.usual)[0] if plain.usual else plain._again(ONLY, ONLY, solve), slope
            )
        these, those = metric.positions(a), metric.positions(b)
        middle = these[np.argsort(these[:, 0, 0])[len(these) // 2]]
        x, y = metric.seen_from(middle, these), metric.seen_from(middle, those)
        pairs = self.solver(a.with_points(x), b.with_points(y), BareFormula(metric))
        result, cost, naive = solve(pairs)
        sizes, shares = np.abs(np.r_[x, y]).max(axis=1), np.r_[a.shares(), -b.shares()]
        if not metric.rounds and sizes.max() < EXACT and _are_whole(these) and _are_whole(those):
            return result
        moved = _moved(np.r_[these, those], shares, metric.true_metric)
        if not self._doubts(cost, naive, self._mean(moved, sizes), self._mean(abs(shares), sizes)):
            return result
        if len(x) * len(y) > MATRIX_LIMIT:
            raise SolverError(
                f"{a.title(0)} and {b.title(0)} are too close, beside their size, for {metric!r} "
                f"in float64, and {len(x):,} x {len(y):,} points is past the limit of "
                f"{MATRIX_LIMIT:.0e} for costs of higher precision; subsample them, or transform "
                "the points yourself and use the Euclidean distance"
            )
        a, b = (each.with_points(np.arange(len(each.points))[:, None]) for each in (a, b))
        return solve(self.solver(a, b, PointByPoint(metric, these, those)))[0]

    def _doubts(self, cost: Any, naive: Any, moved: Any, held: Any) -> Any:
        """Whether rounding could matter, given the size of the features that are moved and held.

        Under a squared distance, it is the roots of d_KW and d_NT that move by as much as points.
        """
        metric, degree = self.metric, max(self.metric.degree, 1)
        noise = degree * metric.noise(self.a.points.shape[1])
        unit = 1.0 if metric.degree else metric.parameter  # a sphere's radius
        near, far = (unit * min(noise / allowed, _CLOSE) for allowed in _ALLOWED)
        return (cost ** (1 / degree) < near * moved) | (naive ** (1 / degree) < far * held)

    def _mean(self, masses: Array, sizes: Array) -> float:
        if self.metric.degree != 2 or not (largest := sizes.max()):
            return float(masses @ sizes)
        return float(largest * np.sqrt(2 * masses @ (sizes / largest) ** 2))


def _values(pairs: Pairs, cutoff: float) -> tuple[Array, float, float]:
    values = pairs.solve(ONLY, ONLY, cutoff)[:, 0]
    return values, values[1], values[2]


def _plan(pairs: Pairs) -> tuple[Plan, float, float]:
    plan = pairs.plan()
    return plan, plan.cost, plan.naive


def _scaled(result: Any, factor: float) -> Any:
    """Values or a plan, for costs that are ``factor`` times as large."""
    if not isinstance(result, Plan):
        return result * [1, factor, factor]
    u, v = (factor * each for each in result.potentials)
    return result._replace(
        cost=factor * result.cost, naive=factor * result.naive, potentials=(u, v)
    )


def _are_whole(values: Array) -> bool:
    return bool((values == np.floor(values)).all())


def _moved(positions: Array, shares: Array, cancels: bool) -> Array:
    """At most how much of each point's share, negative in the second set, has to move."""
    rows = np.ascontiguousarray(positions + 0.0).reshape(len(positions), -1)  # without -0.0
    _, first, place = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], True, True)
    surplus = np.zeros(len(rows))
    surplus[first] = np.abs(np.bincount(place, shares))
    if surplus.sum() < 1e-14:  # the same set, but for the rounding of its shares
        return 0 * surplus
    return surplus if cancels else np.abs(shares)
