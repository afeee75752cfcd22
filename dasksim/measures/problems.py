"""The transport problems of a measure, posed to an exact solver at a scale that suits them."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.errors import SolverError
from dasksim.measures import masses
from dasksim.measures.comparator import each_once, support
from dasksim.measures.masses import Amounts, MassRule
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels.costs import CITYBLOCK, FLOOR, MINKOWSKI
from dasksim.metrics.precise import BareFormula
from dasksim.metrics.raised import ByNumber, degree_of, raised
from dasksim.solvers import Pairs, Plan, Report, ignore
from dasksim.solvers.base import ONLY

#: A mean cost below this may owe more than 1e-12 of itself to costs that were raised to `FLOOR`.
TRUSTED = FLOOR * 2.0**50
_ALLOWED = 3e-10  # of a cost: what the rounding of masses may add to the solver's own error
_BATCH_VALUES = 2**16  # of the problems that are posed at once


class TransportPairs(Pairs):
    """The least mean of ``cost ** power`` over the mass that a rule moves, by another solver.

    `solve` gives the ``power``-th root of that mean, which is in the metric's own units, in place
    of both d_S and d_KW. Its cutoffs are on that root, and its d_NT is infinite.
    """

    def __init__(
        self,
        solver: type[Pairs],
        power: float,
        rule: MassRule,
        a: Block,
        b: Block,
        metric: Metric,
        report: Report = ignore,
        shortcuts: bool = True,
        shift: int | None = None,
    ) -> None:
        super().__init__(a, b, metric, report, shortcuts)
        self.solver, self.power, self.rule = solver, power, rule
        self.is_last_try = shift is not None
        x, y = self.x, self.y
        if isinstance(metric, FormulaMetric):
            self.bare: Metric = BareFormula(metric)
        else:
            self.bare = ByNumber(metric, x, y)
            x, y = (np.arange(len(each), dtype=float)[:, None] for each in (x, y))
        self.ours, self.theirs = each_once(
            lambda block: support(block.with_points(x if block is a else y)), a, b
        )
        if shift is None:
            shift = self._common_shift() if power != 1 and _has_formula(metric) else 0
        self.shift = shift
        self.plain, self.spared = (raised(self.bare, power, shift, flag) for flag in (False, True))

    def _solve(self, rows: Array, columns: Array, values: Array) -> Array:
        limits = self._raised(values[0]) if np.isfinite(values[0]).any() else values[0]
        costs = self._costs(rows, columns, limits)
        values[1], values[2] = self._roots(costs), np.inf
        for k, shift in self._out_of_range(rows, columns, costs) if self.power != 1 else ():
            problem = self.solver, self.power, self.rule
            sets = self.a.take(rows[k : k + 1]), self.b.take(columns[k : k + 1])
            again = TransportPairs(*problem, *sets, self.metric, self.report, True, shift)
            values[1, k] = again.solve(ONLY, ONLY)[1, 0]
        values[0] = values[1]
        return values

    def _plan(self) -> Plan:
        raise NotImplementedError

    def _costs(self, rows: Array, columns: Array, limits: Array) -> Array:
        if self.rule.is_whole:
            return self._whole.least_costs(rows, columns, limits)
        amounts, costs = self.rule.amounts(*self._totals, rows, columns), np.empty(len(rows))
        if (even := amounts.ours + amounts.theirs == 0).any():
            costs[even] = self._whole.least_costs(rows[even], columns[even], limits[even])
        uneven = np.flatnonzero(~even)
        points = self.ours.counts[rows[uneven]] + self.theirs.counts[columns[uneven]]
        batch = np.cumsum(points) * self.ours.points.shape[1] // _BATCH_VALUES
        for some in np.split(uneven, np.flatnonzero(np.diff(batch)) + 1) if len(uneven) else ():
            checkpoint()
            part = Amounts(*(each[some] for each in amounts))
            costs[some] = self._with_spares(rows[some], columns[some], part, limits[some])
        return costs

    def _with_spares(self, rows: Array, columns: Array, amounts: Amounts, limits: Array) -> Array:
        # A mark as large as the other features is lost in no rescaling, and changes none.
        marks = np.maximum(self._boxes[0][2][rows], self._boxes[1][2][columns])
        marks[marks == 0] = 1
        posed = masses.pose(*self._padded, rows, columns, amounts, marks)
        each, solver = np.arange(len(rows)), self.solver(posed.a, posed.b, self.spared, self.report)
        limits = (limits + posed.doubt * self._dearest(rows, columns)) / posed.factor
        costs = solver.least_costs(each, each, limits) * posed.factor
        error = posed.doubt * self._dearest(rows, columns)
        for k in np.flatnonzero((error > _ALLOWED * costs) & ~(posed.is_harder & (costs == 0))):
            sets = self.ours.take(rows[k : k + 1]), self.theirs.take(columns[k : k + 1])
            a, b, factor = masses.pose_exactly(self.rule, *sets, marks[k])
            exact = self.solver(a, b, self.spared, self.report, False)
            costs[k] = exact.solve(ONLY, ONLY)[1, 0] * factor
        return costs

    @cached_property
    def _whole(self) -> Pairs:
        return self.solver(self.ours, self.theirs, self.plain, self.report)

    @cached_property
    def _totals(self) -> tuple[masses.Totals, masses.Totals]:
        return each_once(self.rule.totals, self.ours, self.theirs)

    @cached_property
    def _padded(self) -> tuple[Block, Block]:
        def pad(block: Block) -> Block:
            return masses.with_spare_points(block, self.rule.weights(block))

        return each_once(pad, self.ours, self.theirs)

    @cached_property
    def _boxes(self) -> tuple[tuple[Array, Array, Array], ...]:
        return each_once(_boxes_of, self.ours, self.theirs)

    def _log_reach(self, gaps: Array) -> Array:
        """The base-2 logarithm of a bound on lengths, from rows of half the widest gaps."""
        assert isinstance(self.metric, FormulaMetric)
        formula, parameter, widest = self.metric.formula, self.metric.parameter, gaps.max(axis=1)
        norm = 1 if formula == CITYBLOCK else min(parameter, 2) if formula == MINKOWSKI else 2
        shares = gaps / np.maximum(widest, 5e-324)[:, None]
        # An arc is at most pi / 2 times its chord.
        unit = 2 if self.metric.degree else math.pi * parameter
        sums = np.maximum((shares**norm).sum(axis=1), 1)
        reach: Array = np.log2(widest + 5e-324) + np.log2(sums) / norm + math.log2(unit)
        return reach

    def _gaps(self, rows: Array, columns: Array) -> Array:
        (low, high, _), (other_low, other_high, _) = self._boxes
        gaps: Array = np.maximum(high[rows] - other_low[columns], other_high[columns] - low[rows])
        return gaps

    def _dearest(self, rows: Array, columns: Array) -> Array | float:
        """A bound on each pair's costs. With no formula, it is the largest made so far."""
        if not _has_formula(self.metric):
            return self.spared.largest
        with np.errstate(over="ignore"):
            reach = self._log_reach(self._gaps(rows, columns)) + self.shift
            dearest: Array = np.exp2(reach * self.plain.order)
        return dearest

    def _shifts(self, gaps: Array, sizes: Array) -> Array:
        """The powers of two that lift costs near the top of float64, and overflow no feature."""
        order = self.power * degree_of(self.metric)
        wanted = min(800 / order, 400) - self._log_reach(gaps)
        shifts: Array = np.floor(np.minimum(wanted, 990 - np.frexp(sizes)[1]))
        return shifts if getattr(self.metric, "degree", 0) else np.minimum(shifts, 600)

    def _common_shift(self) -> int:
        low, high, sizes = map(np.concatenate, zip(*self._boxes, strict=True))
        return int(self._shifts((high.max(axis=0) - low.min(axis=0))[None], sizes.max())[0])

    def _out_of_range(self, rows: Array, columns: Array, costs: Array) -> Iterator[tuple[int, int]]:
        """The pairs whose costs the common scale could not hold, each with a shift of its own."""
        overflows = max(self.plain.largest, self.spared.largest) > self.plain.ceiling
        lost = np.flatnonzero((costs < TRUSTED) | overflows)
        if _has_formula(self.metric) and len(lost):
            sizes = np.maximum(self._boxes[0][2][rows[lost]], self._boxes[1][2][columns[lost]])
            shifts = self._shifts(self._gaps(rows[lost], columns[lost]), sizes).tolist()
        else:
            lost = lost[(costs[lost] > 0) | overflows]
            shifts = [self._shift_by_costs(rows[k], columns[k]) for k in lost]
        for k, shift in zip(lost.tolist(), shifts, strict=True):
            if shift != self.shift and not self.is_last_try:
                yield k, int(shift)
            elif costs[k]:
                with self.naming(rows[k], columns[k]):
                    raise SolverError(
                        f"its distances to the power {self.power:g} span more than the range of "
                        "float64; choose a lower power, or leave out its farthest points"
                    )

    def _shift_by_costs(self, row: int, column: int) -> int:
        x, y = self.ours.points[self.ours.span(row)], self.theirs.points[self.theirs.span(column)]
        exponent = math.frexp(self.bare.costs(x, y).max())[1]
        return math.floor(min(self.plain.top / self.power, 1000)) - exponent

    def _raised(self, roots: Array) -> Array:
        """Cutoffs on roots as cutoffs on the solver's costs, a little too high."""
        with np.errstate(over="ignore"):
            lengths = np.ldexp(np.maximum(roots, 0) ** (1 / degree_of(self.metric)), self.shift)
            costs: Array = lengths**self.plain.order * (1 + 1e-8) + TRUSTED
        return costs

    def _roots(self, costs: Array) -> Array:
        if self.power == 1:
            return costs
        # The exponent is divided apart from the digits, since its size would cost them precision.
        digits, exponents = np.frexp(costs)
        whole, rest = np.divmod(exponents, self.power)
        places = whole.astype(np.int64) - self.shift * degree_of(self.metric)
        with np.errstate(over="ignore"):
            roots: Array = np.ldexp((digits * np.exp2(rest)) ** (1 / self.power), places)
        return roots


def _has_formula(metric: Metric) -> bool:
    return isinstance(metric, FormulaMetric)


def _boxes_of(block: Block) -> tuple[Array, Array, Array]:
    """Half of each set's least and greatest features, so that no gap overflows, and its size."""
    low, high = (end.reduceat(block.points, block.offsets[:-1]) for end in (np.minimum, np.maximum))
    return low / 2, high / 2, np.maximum(high, -low).max(axis=1)
