"""One pair outside the compiled loop: a large one, a doubtful one, or one whose plan is wanted."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.metrics.kernels.costs import TABLE
from dasksim.solvers.basis import Flows, Report, optimum_in
from dasksim.solvers.geometry import NO_TABLE, Geometry
from dasksim.solvers.kernels.pairs import Workspace
from dasksim.solvers.kernels.proof import error_bound, proven
from dasksim.solvers.kernels.sets import COUNT, START, TOTAL, Rule, Sets, balance_pair
from dasksim.solvers.large import optimise
from dasksim.solvers.lattice import cost_on_lattice
from dasksim.solvers.line import staircase
from dasksim.solvers.naive import naive_cost
from dasksim.solvers.threads import meanwhile
from dasksim.solvers.weights import solve_exactly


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

    def _naive(self, busy: int = 0) -> Callable[[], float]:
        """The work of d_NT, for any thread to do, on the cores that are not ``busy``."""
        geometry = self.geometry(self.a.rows, self.b.rows)
        threads = max(1, geometry.threads - busy)
        return partial(naive_cost, geometry, self.a.shares, self.b.shares, threads)

    @cached_property
    def naive(self) -> float:
        self.report("naive cost")
        return self._naive()()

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
        if not self.moving:
            return self.exact_flows().cost if self.misplaced else 0.0
        found = cost_on_lattice(self.geometry(*self.picks), *self.masses, self.report)
        return found[0] * self.moving if found and self._proven(*found) else self.flows().cost

    def flows(self) -> Flows:
        """An optimal plan for the mass that moves, by the matrix-free path."""
        geometry = self.geometry(*self.picks)
        with meanwhile(self._naive(busy=1), geometry.threads > 1) as naive:

            def precise(cost: float, error: float) -> bool:
                self.naive = naive()
                return proven(cost * self.moving, self.naive, 1.25 * error * self.moving)

            optimum = optimise(geometry, *self.masses, precise, self.report)
            self.naive = naive()
        if not self._proven(optimum.arcs.mean_cost, optimum.error):
            return self.exact_flows()
        return optimum.flows(self.moving).renumbered(*self.picks)

    def _proven(self, cost: float, error: float) -> bool:
        """Whether a mean cost of the mass that moves, known to within ``error``, is exact."""
        error = error * self.moving + error_bound(0.0, 0.0, 0.0, self.rule.degree)
        if self.misplaced:
            error += self.misplaced * self.geometry(self.a.rows, self.b.rows).largest()
        return proven(cost * self.moving, self.naive, error)

    def flows_in(self, space: Workspace) -> Flows:
        """The plan that the compiled loop has just left in its workspace."""
        n, m, swapped, ceiling, _ = space.last.tolist()
        optimum = optimum_in(space.tree, int(n), int(m), ceiling)
        return (
            (optimum.swapped() if swapped else optimum).flows(self.moving).renumbered(*self.picks)
        )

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
            _, u[rows], v[columns], _ = staircase(self.geometry(rows, columns), p, q)
            return u, v
        u[flows.priced[0]], v[flows.priced[1]] = flows.duals
        if (missing := np.isnan(u)).any():
            u[missing] = _c_transform(self.geometry(missing, flows.priced[1]), flows.duals[1])
        if (missing := np.isnan(v)).any():
            v[missing] = _c_transform(self.geometry(slice(None), missing).swapped(), u)
        return u, v


def _c_transform(geometry: Geometry, sinks: Array) -> Array:
    """The highest potentials that the sources can have beside those of the sinks."""
    return np.concatenate([(costs - sinks).min(axis=1) for _, costs in geometry.strips()])
