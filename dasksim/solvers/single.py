"""One pair outside the compiled loop: a large one, a doubtful one, or one whose plan is wanted."""

import math
from functools import cached_property

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.metrics.kernels.costs import TABLE
from dasksim.solvers.basis import Basis, Flows, Optimum, Report
from dasksim.solvers.geometry import NO_TABLE, Geometry
from dasksim.solvers.kernels.pairs import Workspace
from dasksim.solvers.kernels.proof import error_bound, proven
from dasksim.solvers.kernels.sets import COUNT, START, TOTAL, Rule, Sets, balance_pair
from dasksim.solvers.multiscale import optimise
from dasksim.solvers.refine import solve_exactly


class Member:
    """Set ``k`` of a prepared block: the ``rows`` that remain of it, and their ``shares``."""

    def __init__(self, block: Block, sets: Sets, k: int) -> None:
        self.block, self.sets, self.k = block, sets, k
        facts = sets.facts[k]
        span = slice(int(facts[START]), int(facts[START] + facts[COUNT]))
        self.rows, self.shares = sets.rows[span], sets.weight[span] / facts[TOTAL]

    def as_given(self) -> tuple[Array, Array]:
        """All its rows, sorted by first feature, and their weights with nothing merged."""
        span, weights = self.block.span(self.k), self.block.weights
        rows = span.start + np.argsort(self.sets.features[span, 0], kind="stable")
        return rows, np.ones(len(rows)) if weights is None else weights[rows]


class Single:
    """Two sets and their masses. Points go by their rows in the blocks, and costs are scaled.

    Under TABLE, the second set's costs start at ``first_column`` of ``table``.
    """

    def __init__(
        self, rule: Rule, a: Member, b: Member, table: Array, first_column: int, report: Report
    ) -> None:
        self.rule, self.a, self.b, self.report = rule, a, b, report
        self.table, self.first_column = table, first_column
        room = max(len(a.rows), len(b.rows))
        picks, masses = np.empty((2, room), np.int32), np.empty((2, room), np.int64)
        balanced = balance_pair(rule, a.sets, a.k, b.sets, b.k, picks, masses)
        n, m, self.moving, self.misplaced, self.shift = balanced
        self.picks, self.masses = (picks[0, :n], picks[1, :m]), (masses[0, :n], masses[1, :m])

    def geometry(self, rows: Array | slice, columns: Array | slice) -> Geometry:
        x, y = self.a.sets.features[rows], self.b.sets.features[columns]
        if self.rule.formula == TABLE:
            return Geometry(self.rule, x * self.table.shape[1], y + self.first_column, self.table)
        return Geometry(self.rule, x * 2.0**self.shift, y * 2.0**self.shift, NO_TABLE)

    @cached_property
    def naive(self) -> float:
        self.report("naive cost")
        return self.geometry(self.a.rows, self.b.rows).naive(self.a.shares, self.b.shares)

    def adopt_naive(self, unscaled: float) -> None:
        """Take d_NT from the compiled loop, unless it was lost at the caller's scale."""
        if 1e-290 < unscaled < np.inf:
            self.naive = math.ldexp(unscaled, self.shift * self.rule.degree)

    def unscaled(self, costs: Array | float) -> Array:
        with np.errstate(over="ignore"):
            return np.ldexp(costs, -self.shift * self.rule.degree)

    def values(self, cost: float) -> tuple[float, float, float]:
        """d_S, d_KW and d_NT at the caller's scale."""
        cost = min(cost, self.naive)
        kantorovich, naive = self.unscaled(np.array([cost, self.naive])).tolist()
        return cost and cost / self.naive, kantorovich, naive

    def cost(self) -> float:
        """d_KW of a large pair."""
        if self.moving:
            return self.flows().cost
        return self.exact_flows().cost if self.misplaced else 0.0

    def flows(self) -> Flows:
        """An optimal plan for the mass that moves, by the matrix-free path."""
        optimum, solved = optimise(self.geometry(*self.picks), *self.masses, self.report)
        if tuple(map(len, self.picks)) == (len(self.a.rows), len(self.b.rows)):
            p, q = self.a.shares[optimum.rows], self.b.shares[optimum.columns]
            self.naive = solved.naive(q, p) if optimum.swapped else solved.naive(p, q)
        flows = optimum.flows(self.moving).renumbered(*self.picks)
        error = error_bound(optimum.basis.ceiling, optimum.slack * self.moving, 0, self.rule.degree)
        if self.misplaced:
            error += self.misplaced * self.geometry(self.a.rows, self.b.rows).largest()
        return flows if proven(flows.cost, self.naive, error) else self.exact_flows()

    def flows_in(self, space: Workspace) -> Flows:
        """The plan that the compiled loop has just left in its workspace."""
        n, m, swapped, ceiling = space.last
        basis = Basis(int(n), int(m), ceiling, space.tree)
        return Optimum(basis, *self.picks, swapped=bool(swapped)).flows(self.moving)

    def exact_flows(self) -> Flows:
        """An optimal plan for the weights exactly as given, with nothing merged or cancelled."""
        (rows, p), (columns, q) = self.a.as_given(), self.b.as_given()
        rows, columns = rows[p > 0], columns[q > 0]
        flows = solve_exactly(self.geometry(rows, columns), p[p > 0], q[q > 0], self.report)
        return flows.renumbered(rows, columns)

    def potentials(self, flows: Flows) -> tuple[Array, Array]:
        """Potentials for all points of two blocks of one set each, weightless points too."""
        u, v = (np.full(len(side.sets.features), np.nan) for side in (self.a, self.b))
        if self.rule.line:
            (rows, _), (columns, _) = self.a.as_given(), self.b.as_given()
            p, q = self.a.block.shares()[rows], self.b.block.shares()[columns]
            u[rows], v[columns] = _potentials_on_line(self.geometry(rows, columns), p, q)
            return u, v
        u[flows.priced[0]], v[flows.priced[1]] = flows.duals
        if (missing := np.isnan(u)).any():
            u[missing] = _replies(self.geometry(missing, flows.priced[1]), flows.duals[1])
        if (missing := np.isnan(v)).any():
            v[missing] = _replies(self.geometry(slice(None), missing).swapped(), u)
        return u, v


def _replies(geometry: Geometry, bids: Array) -> Array:
    """The highest potentials that the sources can have beside those of the sinks."""
    return np.concatenate([(costs - bids).min(axis=1) for _, costs in geometry.strips()])


def _potentials_on_line(geometry: Geometry, p: Array, q: Array) -> tuple[Array, Array]:
    """Walk the staircase of the sorted plan: each step's change in cost is one potential's."""
    down = np.argsort(np.r_[p.cumsum()[:-1], q.cumsum()[:-1]], kind="stable") < len(p) - 1
    rows, columns = np.r_[0, down.cumsum()], np.r_[0, (~down).cumsum()]
    costs = abs(geometry.x[rows, 0] - geometry.y[columns, 0]) ** geometry.rule.degree
    steps = np.diff(costs)
    return np.r_[0, steps[down]].cumsum(), np.r_[costs[0], steps[~down]].cumsum()
