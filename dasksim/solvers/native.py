"""The native solver: prepares two blocks once, and sends each pair down the path that suits it."""

import copy
import math
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dasksim.core.block import Array, Block, offsets_of
from dasksim.core.cancel import checkpoint
from dasksim.jit.memory import aligned
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels.costs import MINKOWSKI, TABLE
from dasksim.solvers.base import Pairs, Plan
from dasksim.solvers.basis import Report, ignore
from dasksim.solvers.geometry import NO_TABLE
from dasksim.solvers.kernels import pairs as small
from dasksim.solvers.kernels.plans import read_plan
from dasksim.solvers.kernels.sets import FACTS, Rule, Sets, prepare_sets
from dasksim.solvers.kernels.tree import TREE_ROWS, tree_room
from dasksim.solvers.single import Member, Single
from dasksim.solvers.vocabulary import LEAST_DIMS, Vocabulary

_ARENA = 12 << 20  # float64 values; only the pages that a pair touches take memory
_STRIP = 1 << 17  # costs asked of a metric at once, where several pairs fit
_MANY_PAIRS = 20  # from which a vocabulary is looked for
_LONG_LINE = 200  # points from which NumPy's vectorised sort beats the kernel's
_FLOAT, _INTEGER, _NO_WEIGHTS = np.dtype(np.float64), np.dtype(np.int64), np.empty(0)
_local = threading.local()


class NativePairs(Pairs):
    """Pairs of sets from two blocks, for the compiled simplex."""

    def __init__(
        self, a: Block, b: Block, metric: Metric, report: Report = ignore, shortcuts: bool = True
    ) -> None:
        super().__init__(a, b, metric, report, shortcuts)
        self.rule = _rule(metric, self.x.shape[1], shortcuts)
        self.sets = _prepare(a, self.x, self.rule)
        self.others = self.sets if b is a else _prepare(b, self.y, self.rule)

    def least_costs(self, rows: Array, columns: Array, cutoffs: Array) -> Array:
        if self.rule.formula == TABLE:
            return super().least_costs(rows, columns, cutoffs)
        pairs = copy.copy(self)
        pairs.rule = self.rule._replace(cost_only=True)
        costs: Array = pairs.solve(rows, columns, cutoffs)[1]
        return costs

    def _solve(self, rows: Array, columns: Array, values: Array) -> Array:
        pairs = np.zeros((3, len(rows)), np.int64)
        pairs[0], pairs[1] = rows, columns
        if self._costs_repeat(rows, columns):
            return self._run(pairs, self._vocabulary.table, values, self._by_word)
        if self.rule.formula != TABLE:
            return self._run(pairs, NO_TABLE, values)
        for chosen, table, firsts in self._tables(pairs[0], pairs[1]):
            pairs[2, chosen] = firsts
            table, shift = _in_range(table)
            solved = self._run(pairs.take(chosen, axis=1), table, values.take(chosen, axis=1))
            values[0, chosen], values[1:, chosen] = solved[0], np.ldexp(solved[1:], -shift)
        return values

    def _costs_repeat(self, rows: Array, columns: Array) -> bool:
        if len(rows) < _MANY_PAIRS or self.rule.formula > MINKOWSKI or self.x.shape[1] < LEAST_DIMS:
            return False
        return self._vocabulary.pays_for(float(self.a.counts[rows] @ self.b.counts[columns]))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.x, self.y, self.metric)

    @cached_property
    def _by_word(self) -> tuple[Rule, Sets, Sets]:
        """The same sets, with a point's word for its one feature. The parameter bounds a cost."""
        words, rule = self._vocabulary, self.rule
        sets = _prepare(self.a, words.x, rule)
        others = sets if self.b is self.a else _prepare(self.b, words.y, rule)
        return rule._replace(formula=TABLE, parameter=words.table.max(), degree=0), sets, others

    def _run(
        self,
        pairs: Array,
        table: Array,
        values: Array,
        problem: tuple[Rule, Sets, Sets] | None = None,
    ) -> Array:
        problem = problem or (self.rule, self.sets, self.others)
        space, done = self._workspace(), 0
        while done < values.shape[1]:
            checkpoint()
            done = small.solve_small(*problem, pairs, table, values, done, space)
            if values[0, done - 1] < 0:
                self._finish(pairs[:, done - 1], table, values[:, done - 1])
        return values

    def _finish(self, which: Array, table: Array, values: Array) -> None:
        """Solve a pair that the compiled loop has handed back."""
        pair = self._single(which, table)
        with self.naming(*which[:2]):
            if values[0] == small.DOUBTFUL:
                pair.adopt_naive(values[2])
                values[:] = pair.values(pair.exact_flows().cost)
            elif values[1] < 0:
                values[:] = np.inf, np.inf, pair.unscaled(pair.naive)
            else:
                values[:] = pair.values(pair.cost())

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

    def _single(self, which: Array, table: Array) -> Single:
        i, j, first_column = which.tolist()
        a, b = Member(self.a, self.sets, i), Member(self.b, self.others, j)
        return Single(self.rule, a, b, table, first_column, self.report)

    def _plan(self) -> Plan:
        tabled = self.rule.formula == TABLE
        table, shift = _in_range(self.metric.costs(self.x, self.y)) if tabled else (NO_TABLE, 0)
        pairs, values = np.zeros((3, 1), np.int64), np.full((3, 1), np.inf)
        space = self._workspace()
        small.solve_small(self.rule, self.sets, self.others, pairs, table, values, 0, space)
        if not shift and (plan := self._plan_in(space, *values[:, 0].tolist())):
            return plan
        pair = self._single(pairs[:, 0], table)
        with self.naming(0, 0):
            if values[0, 0] == small.LARGE:
                flows = pair.flows()
            else:
                pair.adopt_naive(values[2, 0])
                doubtful = values[0, 0] == small.DOUBTFUL
                flows = pair.exact_flows() if doubtful else pair.flows_in(space)
        cost, naive = (math.ldexp(value, -shift) for value in pair.values(flows.cost)[1:])
        u, v = (np.ldexp(pair.unscaled(duals), -shift) for duals in pair.potentials(flows))
        return Plan(cost, naive, flows.rows, flows.columns, flows.mass, (u, v))

    def _plan_in(
        self, space: small.Workspace, ratio: float, cost: float, naive: float
    ) -> Plan | None:
        """The plan that the compiled loop has just proven, if its tree says all there is to say."""
        n, m, swapped, ceiling, exponent = space.last.tolist()
        points = len(self.x) + len(self.y)
        if ratio < 0 or n + m < points or not 1e-250 < naive < 1e250:
            return None
        if self.rule.line and points > _LONG_LINE:  # ticks would add up along its potentials
            return None
        ends, out = np.empty((2, points), np.int32), np.empty((3, points))
        tree = space.tree, int(n), int(m), bool(swapped), math.ldexp(ceiling, int(exponent) - 52)
        count = read_plan(*tree, space.picks, ends, out)
        potentials = out[0, : len(self.x)], out[1, : len(self.y)]
        return Plan(cost, naive, ends[0, :count], ends[1, :count], out[2, :count], potentials)


def _rule(metric: Metric, dims: int, shortcuts: bool) -> Rule:
    if not isinstance(metric, FormulaMetric):
        return Rule(TABLE, 0.0, 0, False, False, False, not shortcuts)
    formula = metric.formula, float(metric.parameter), metric.degree
    line = metric.is_sorted_optimal(dims)
    cancel = shortcuts and metric.true_metric and not line  # there it costs more than it saves
    reflexive = shortcuts and metric.zero_diagonal
    return Rule(*formula, line, cancel, reflexive, not shortcuts, float(metric.exponent))


def _prepare(block: Block, features: Array, rule: Rule) -> Sets:
    count, sort = len(features), rule.formula != TABLE
    if not sort:  # a point is then its number within its set
        features = np.arange(count)[:, None] - np.repeat(block.offsets[:-1], block.counts)[:, None]
    weights = _NO_WEIGHTS if block.weights is None else _plain(block.weights, _FLOAT)
    index, facts = np.arange(2 * count, dtype=np.int32), np.empty((len(block.offsets) - 1, FACTS))
    if rule.line and count >= _LONG_LINE:
        for span in map(block.span, np.flatnonzero(block.counts >= _LONG_LINE).tolist()):
            index[span] = span.start + features[span, 0].argsort()
    sets = Sets(_plain(features, _FLOAT), index, np.empty(2 * count), facts)
    prepare_sets(*sets, weights, _plain(block.offsets, _INTEGER), sort, sort and not rule.plans)
    return sets


def _plain(array: Array, dtype: np.dtype[Any]) -> Array:
    """Contiguous, writable and of one dtype, so that each kernel is compiled once."""
    plain = array.dtype == dtype and array.flags.carray
    return array if plain else np.array(array, dtype, order="C")


def _in_range(table: Array) -> tuple[Array, int]:
    """A table times a power of two that keeps it clear of the ends of float64, and that power."""
    largest = table.max()
    shift = 0 if 1e-100 < largest < 1e100 else -math.frexp(largest)[1]
    return _plain(np.ldexp(table, shift) if shift else table, _FLOAT), shift


def _new_workspace(points: int, arena: int) -> small.Workspace:
    return small.Workspace(
        np.empty((2, points), np.int32),
        np.empty((2, points), np.int64),
        aligned((TREE_ROWS * tree_room(points, points),), np.int64),
        aligned((arena,)),
        np.empty(5),
    )
