"""The native solver: prepares two blocks once, and sends each pair down the path that suits it."""

import math
import threading
from collections.abc import Iterator

import numpy as np

from dasksim.block import Array, Block, offsets_of
from dasksim.kernels import pairs as small
from dasksim.kernels.basis import TREE_ROWS, tree_room
from dasksim.kernels.costs import TABLE
from dasksim.kernels.memory import aligned
from dasksim.kernels.proof import error_bound, proven
from dasksim.kernels.sets import COUNT, FACTS, START, TOTAL, Rule, Sets, balance_pair, prepare_sets
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.solvers.base import Pairs, Plan
from dasksim.solvers.basis import Basis, Report, ignore
from dasksim.solvers.geometry import NO_TABLE, Geometry
from dasksim.solvers.multiscale import Optimum, optimise
from dasksim.solvers.refine import Flows, solve_exactly

_ARENA = 1 << 23  # float64 values; only the pages that a pair touches take memory
_STRIP = 1 << 17  # costs asked of a metric at once, where several pairs fit
_local = threading.local()


class NativePairs(Pairs):
    """Pairs of sets from two blocks, for the compiled simplex."""

    def __init__(
        self, a: Block, b: Block, metric: Metric, report: Report = ignore, shortcuts: bool = True
    ) -> None:
        super().__init__(a, b, metric, report, shortcuts)
        self.rule = _rule(metric, self.x.shape[1], shortcuts)
        self.sets = _prepare(a, self.x, self.rule, shortcuts)
        self.others = self.sets if b is a else _prepare(b, self.y, self.rule, shortcuts)

    def _solve(self, rows: Array, columns: Array, values: Array) -> Array:
        pairs = np.zeros((3, len(rows)), np.int64)
        pairs[0], pairs[1] = rows, columns
        if self.rule.formula != TABLE:
            return self._run(pairs, NO_TABLE, values)
        for chosen, table, firsts in self._tables(pairs[0], pairs[1]):
            pairs[2, chosen] = firsts
            table, shift = _in_range(table)
            solved = self._run(pairs.take(chosen, axis=1), table, values.take(chosen, axis=1))
            values[0, chosen], values[1:, chosen] = solved[0], np.ldexp(solved[1:], -shift)
        return values

    def _run(self, pairs: Array, table: Array, values: Array) -> Array:
        space, done, cutoffs = self._workspace(), 0, values[0].copy()
        while done < len(cutoffs):
            done = small.solve_small(
                self.rule, self.sets, self.others, pairs, table, values, done, space
            )
        for k in (values[0] < 0).nonzero()[0]:
            pair = _Pair(self, pairs[:, k], table)
            if values[0, k] == small.DOUBTFUL:
                values[:, k] = pair.values(pair.exact_flows(), pair.naive(values[2, k]))
            elif cutoffs[k] < 0:
                values[:, k] = np.inf, np.inf, pair.unscaled(pair.naive())
            else:
                naive = pair.naive()
                values[:, k] = pair.values(pair.flows(naive), naive)
        return values

    def _workspace(self) -> small.Workspace:
        if self.rule.line and max(len(self.x), len(self.y)) > small.SMALL_POINTS:
            longest = int(max(self.a.counts.max(), self.b.counts.max()))
            if longest > small.SMALL_POINTS:
                return _new_workspace(longest, 2 * longest + 64)
        if not hasattr(_local, "space"):
            _local.space = _new_workspace(small.SMALL_POINTS, _ARENA)
        space: small.Workspace = _local.space
        return space

    def _tables(self, rows: Array, columns: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Runs of pairs that share a row set, their costs side by side, and where each begins."""
        order, counts = np.argsort(rows, kind="stable"), self.b.counts
        for run in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if len(rows) else ():
            x = self.x[self.a.span(rows[run[0]])]
            strip = offsets_of(counts[columns[run]])[:-1] * len(x) // _STRIP
            for chosen in np.split(run, np.flatnonzero(np.diff(strip)) + 1):
                points, offsets = self.b.rows_of(columns[chosen])
                yield chosen, self.metric.costs(x, self.y[points]), offsets[:-1]

    def _plan(self) -> Plan:
        pairs, values = np.zeros((3, 1), np.int64), np.full((3, 1), np.inf)
        tabled = self.rule.formula == TABLE
        table, shift = _in_range(self.metric.costs(self.x, self.y)) if tabled else (NO_TABLE, 0)
        space = self._workspace()
        small.solve_small(self.rule, self.sets, self.others, pairs, table, values, 0, space)
        pair = _Pair(self, pairs[:, 0], table)
        naive = pair.naive(None if values[0, 0] == small.LARGE else values[2, 0])
        if values[0, 0] == small.LARGE:
            flows = pair.flows(naive)
        else:
            flows = pair.exact_flows() if values[0, 0] == small.DOUBTFUL else pair.last_flows(space)
        _, cost, naive = pair.values(flows, naive)
        u, v = (np.ldexp(pair.unscaled(duals), -shift) for duals in pair.potentials(flows))
        costs = math.ldexp(cost, -shift), math.ldexp(naive, -shift)
        return Plan(*costs, flows.rows, flows.columns, flows.mass, (u, v))


class _Pair:
    """One pair outside the compiled loop. Points are numbered by their rows in the two blocks."""

    def __init__(self, pairs: NativePairs, which: Array, table: Array) -> None:
        self.pairs, self.rule, self.table = pairs, pairs.rule, table
        self.i, self.j, self.first_column = map(int, which)
        self.sides = _side(pairs.sets, self.i), _side(pairs.others, self.j)
        room = max(len(index) for index, _ in self.sides)
        picks, masses = np.empty((2, room), np.int32), np.empty((2, room), np.int64)
        n, m, self.moving, self.misplaced, self.shift = balance_pair(
            self.rule, pairs.sets, self.i, pairs.others, self.j, picks, masses
        )
        self.picks, self.masses = (picks[0, :n], picks[1, :m]), (masses[0, :n], masses[1, :m])

    def geometry(self, rows: Array | slice, columns: Array | slice) -> Geometry:
        x, y = self.pairs.sets.features[rows], self.pairs.others.features[columns]
        if self.rule.formula == TABLE:
            return Geometry(self.rule, x * self.table.shape[1], y + self.first_column, self.table)
        return Geometry(self.rule, x * 2.0**self.shift, y * 2.0**self.shift, NO_TABLE)

    def unscaled(self, cost: Array | float) -> Array:
        with np.errstate(over="ignore"):
            return np.ldexp(cost, -self.shift * self.rule.degree)

    def naive(self, known: float | None = None) -> float:
        """d_NT at the pair's scale; ``known`` is its value at the caller's."""
        if known is not None and 1e-290 < known < np.inf:
            return math.ldexp(known, self.shift * self.rule.degree)
        (rows, p), (columns, q) = self.sides
        self.pairs.report("naive cost")
        return self.geometry(rows, columns).naive(p, q)

    def values(self, flows: Flows | None, naive: float) -> tuple[float, float, float]:
        cost = min(flows.cost, naive) if flows else 0.0
        return cost and cost / naive, float(self.unscaled(cost)), float(self.unscaled(naive))

    def flows(self, naive: float) -> Flows | None:
        """An optimal plan for the mass that moves, if any does, by the matrix-free path."""
        if not self.moving:
            return self.exact_flows() if self.misplaced else None
        optimum = optimise(self.geometry(*self.picks), *self.masses, self.pairs.report)
        flows = self._flows_of(optimum, *self.picks)
        error = error_bound(optimum.basis.ceiling, optimum.slack * self.moving, 0, self.rule.degree)
        if self.misplaced:
            error += self.misplaced * self.geometry(*(side[0] for side in self.sides)).largest()
        return flows if proven(flows.cost, naive, error) else self.exact_flows()

    def last_flows(self, space: small.Workspace) -> Flows:
        """The plan that the compiled loop has just left in its workspace."""
        n, m, swapped, ceiling = space.last
        basis = Basis(int(n), int(m), ceiling, space.tree)
        rows, columns = (np.arange(len(picks)) for picks in self.picks)
        return self._flows_of(Optimum(basis, None, rows, columns, bool(swapped), 0), *self.picks)

    def _flows_of(self, optimum: Optimum, rows: Array, columns: Array) -> Flows:
        arcs = optimum.arcs()
        used = arcs.flow > 0
        plan = rows[arcs.rows[used]], columns[arcs.columns[used]], arcs.flow[used] / arcs.flow.sum()
        return Flows(arcs.mean_cost * self.moving, *plan, rows[optimum.rows], optimum.row_duals())

    def exact_flows(self) -> Flows:
        """An optimal plan for the weights exactly as given, with nothing merged or cancelled."""
        pairs = self.pairs
        (rows, p), (columns, q) = (
            _given(pairs.a, self.i, pairs.sets),
            _given(pairs.b, self.j, pairs.others),
        )
        with pairs.naming(self.i, self.j):
            flows = solve_exactly(self.geometry(rows, columns), p, q, pairs.report)
        return flows._replace(
            rows=rows[flows.rows], columns=columns[flows.columns], priced=rows[flows.priced]
        )

    def potentials(self, flows: Flows) -> tuple[Array, Array]:
        """Feasible potentials for all points, weightless ones too: best replies to the plan's."""
        everything = slice(None)
        v = _replies(self.geometry(flows.priced, everything).swapped(), flows.duals)
        return _replies(self.geometry(everything, everything), v), v


def _replies(geometry: Geometry, bids: Array) -> Array:
    return np.concatenate([(costs - bids).min(axis=1) for _, costs in geometry.strips()])


def _rule(metric: Metric, dims: int, shortcuts: bool) -> Rule:
    if not isinstance(metric, FormulaMetric):
        return Rule(TABLE, 0.0, 0, False, False, False)
    line = dims == 1 and metric.degree > 0
    allowed = shortcuts and metric.true_metric, shortcuts and metric.zero_diagonal
    return Rule(metric.formula, float(metric.parameter), metric.degree, line, *allowed)


def _prepare(block: Block, features: Array, rule: Rule, shortcuts: bool) -> Sets:
    count, by_formula = len(features), rule.formula != TABLE
    if not by_formula:  # a point is then its number within its set
        features = (np.arange(count, dtype=float) - np.repeat(block.offsets[:-1], block.counts))[
            :, None
        ]
    weights = np.ones(count) if block.weights is None else _plain(block.weights, np.float64)
    sets = Sets(
        _plain(features, np.float64),
        np.empty(2 * count, np.int32),
        np.empty(count),
        np.empty((len(block), FACTS)),
    )
    prepare_sets(
        sets, weights, _plain(block.offsets, np.int64), by_formula, by_formula and shortcuts
    )
    return sets


def _plain(array: Array, dtype: type) -> Array:
    """Contiguous, writable and of one dtype, so that each kernel is compiled once."""
    return (
        array if array.flags.carray and array.dtype == dtype else np.array(array, dtype, order="C")
    )


def _side(sets: Sets, k: int) -> tuple[Array, Array]:
    """The rows of one prepared set, and their shares of its weight."""
    facts = sets.facts[k]
    span = slice(int(facts[START]), int(facts[START] + facts[COUNT]))
    return sets.index[span], sets.weight[span] / facts[TOTAL]


def _given(block: Block, k: int, sets: Sets) -> tuple[Array, Array]:
    """The rows of one set that have weight, sorted by first feature, and those weights."""
    span = block.span(k)
    rows = span.start + np.argsort(sets.features[span, 0], kind="stable")
    weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
    return rows[weights > 0], weights[weights > 0]


def _in_range(table: Array) -> tuple[Array, int]:
    """A table times a power of two that keeps it clear of the ends of float64, and that power."""
    largest = table.max()
    shift = 0 if 1e-100 < largest < 1e100 else -math.frexp(largest)[1]
    return _plain(np.ldexp(table, shift) if shift else table, np.float64), shift


def _new_workspace(points: int, arena: int) -> small.Workspace:
    return small.Workspace(
        np.empty((2, points), np.int32),
        np.empty((2, points), np.int64),
        aligned((TREE_ROWS * tree_room(points, points),), np.int64),
        aligned((arena,)),
        np.empty(4),
    )
