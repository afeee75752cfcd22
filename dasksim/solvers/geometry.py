"""The costs of one pair of sets, computed on demand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics.kernels.costs import (
    BARE,
    HAVERSINE,
    MINKOWSKI,
    PANEL,
    PERIODIC,
    ROWS,
    SPARE,
    TABLE,
)
from dasksim.solvers.kernels import rectangles
from dasksim.solvers.kernels.ordering import order_in_space
from dasksim.solvers.kernels.sets import Rule
from dasksim.solvers.threads import thread_count

NO_TABLE = np.zeros((1, 1))
_STRIP = 1 << 18  # costs held at once by `Geometry.strips`
_TABLE_ARCS = 1 << 24  # the most that are kept to spare a costly formula
_WORK_A_CALL = 5e8  # arcs of a cheap formula: under half a second
_WORK_A_THREAD = 1e7
_BANDS = 64  # so that threads get even shares


@dataclass(frozen=True, eq=False)
class Geometry:
    """The features of the sources and the sinks, and the rule between them.

    Under TABLE, a source's feature and a sink's add up to a flat index into ``table``.
    """

    rule: Rule
    x: Array
    y: Array
    table: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.x), len(self.y)

    @property
    def effort(self) -> float:
        """The time of one cost, in units of a cheap one."""
        return 1 + int(self.x.shape[1]) * (
            2 if self.rule.formula & BARE in (MINKOWSKI, HAVERSINE) else 0.04
        )

    @property
    def threads(self) -> int:
        """How many threads a pass over all arcs is worth."""
        worth = int(math.prod(self.shape) * self.effort / _WORK_A_THREAD)
        return min(worth, thread_count()) if worth > 1 else 1

    def take(self, rows: Array | slice, columns: Array | slice) -> "Geometry":
        return replace(self, x=self.x[rows], y=self.y[columns])

    def swapped(self) -> "Geometry":
        """Sinks as sources. Formulas are symmetric, and so is the sum that indexes a table."""
        return replace(self, x=self.y, y=self.x)

    def spatial_order(self, points: Array) -> Array:
        """An order of one side's points that keeps neighbours together."""
        order = np.arange(len(points))
        if self.rule.formula != TABLE:
            order_in_space(points, order)
        return order

    def centres(self, points: Array, masses: Array, starts: Array) -> Array:
        """One point to stand for each run of one side's points."""
        if self.rule.formula == TABLE:
            return points[starts]
        weights = masses.astype(float)[:, None]
        means = np.add.reduceat(points * weights, starts) / np.add.reduceat(weights, starts)
        # Rounding can carry a mean out of the points' box, and its costs past `largest`.
        centres: Array = means.clip(points.min(axis=0), points.max(axis=0))
        return centres

    def tabulated(self) -> "Geometry":
        """The same costs, looked up if the formula is slow and their table is small."""
        n, m = self.shape
        if self.effort < 3 or n * m > _TABLE_ARCS:
            return self
        table = aligned((round_up(n, ROWS), round_up(m, PANEL)))
        for top, stop in self.bands(ROWS):
            rectangles.fill_rows(self.packed, top, table[top : round_up(stop, ROWS)])
        x, y = np.arange(n, dtype=float) * table.shape[1], np.arange(m, dtype=float)
        return Geometry(self.rule._replace(formula=TABLE), x[:, None], y[:, None], table)

    @cached_property
    def packed(self) -> rectangles.GroundArrays:
        rows = self.x.take(np.arange(round_up(len(self.x), ROWS)), axis=0, mode="clip")
        formula = self.rule.formula, self.rule.parameter, self.table
        return rectangles.GroundArrays(*formula, rows, panels_of(self.y), self.rule.exponent)

    def costs_of(self, rows: Array, columns: Array) -> Array:
        """The cost of each arc from ``rows[k]`` to ``columns[k]``."""
        costs, tile = np.empty(len(rows)), aligned((ROWS, PANEL))
        rows, columns = rows.astype(np.int64), columns.astype(np.int64)
        step = 1 + int(_WORK_A_CALL / (tile.size * self.effort))
        for some in (slice(start, start + step) for start in range(0, len(rows), step)):
            checkpoint()
            rectangles.fill_arcs(self.packed, rows[some], columns[some], costs[some], tile)
        return costs

    def largest(self) -> float:
        """A bound on every cost: formulas grow with each gap, so the widest gaps give one."""
        if self.rule.formula == TABLE:
            return float(self.table.max())
        if self.rule.formula & BARE == HAVERSINE:
            return float((3.2 * self.rule.parameter) ** self.rule.exponent)
        x, y = self.x, self.y
        gaps = np.maximum(x.max(axis=0) - y.min(axis=0), y.max(axis=0) - x.min(axis=0))[None]
        if self.rule.formula & SPARE:
            gaps[:, -1] = 0
        if self.rule.formula & BARE == PERIODIC:  # no way across a seam
            gaps[:, 1::2] = gaps[:, :-1:2]
        _, cost = next(replace(self, x=gaps, y=np.zeros_like(gaps)).strips())
        return float(cost[0, 0]) * (1 + 1e-9)

    def bands(self, multiple: int, arcs: float = _WORK_A_CALL) -> Iterator[tuple[int, int]]:
        """Runs of rows that a kernel gets through in well under a second."""
        n, m = self.shape
        arcs = min(arcs, max(n * m * self.effort / _BANDS, _WORK_A_THREAD / 4))
        height = round_up(max(1, int(arcs / (round_up(m, PANEL) * self.effort))), multiple)
        for top in range(0, n, height):
            checkpoint()
            yield top, min(top + height, n)

    def strips(self) -> Iterator[tuple[slice, Array]]:
        """The cost matrix, a run of rows at a time."""
        for top, stop in self.bands(ROWS, _STRIP * self.effort):
            out = aligned((round_up(stop - top, ROWS), round_up(len(self.y), PANEL)))
            rectangles.fill_rows(self.packed, top, out)
            yield slice(top, stop), out[: stop - top, : len(self.y)]


def panels_of(points: Array) -> Array:
    """Points as `dasksim.metrics.kernels.costs.pack_panels` lays them out."""
    padded = points.take(np.arange(round_up(len(points), PANEL)), axis=0, mode="clip")
    panels = aligned((len(padded) // PANEL, points.shape[1], PANEL))
    panels[:] = padded.reshape(-1, PANEL, points.shape[1]).transpose(0, 2, 1)
    return panels
