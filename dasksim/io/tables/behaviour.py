"""What a column does from row to row: whether it counts, keeps time, or spans a grid.

A measurement has no order, unless the table was sorted by it. Even then its values thin out
towards their extremes, while a clock or a counter fills its range evenly.
"""

import math
from functools import cached_property

import numpy as np

from dasksim.core.block import Array

#: Chance seldom sorts `SOME` rows, and seldom makes any pattern in `FEW`. `MANY` show a spread.
SOME, FEW, MANY = 6, 10, 30
#: Times since an epoch, dates as digits and serial numbers are above this.
REMOTE = 10**6


class Column:
    """The finite values in a table's first rows."""

    def __init__(self, values: Array) -> None:
        values = np.ma.compressed(values).astype(np.float64)
        self.values = values[np.isfinite(values)]
        self.size = len(self.values)
        self.steps = np.diff(self.values)
        self.rises, self.falls = int((self.steps > 0).sum()), int((self.steps < 0).sum())
        ends = self.values if self.size else np.zeros(1)
        self.low, self.high = float(ends.min()), float(ends.max())
        self.span = self.high - self.low

    @cached_property
    def levels(self) -> Array:
        return np.unique(self.values)

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.values == self.values.round()).all())

    @property
    def is_sorted(self) -> bool:
        return self.span > 0 and not (self.rises and self.falls)

    @property
    def counts_up(self) -> bool:
        """By one in every row."""
        return self.size > 1 and self.is_whole and self.low >= 0 and bool((self.steps == 1).all())

    @property
    def numbers_rows(self) -> bool:
        """Mostly steps of one, as if restarted or filtered; or too dense to be all different."""
        if self.size < SOME or not self.is_whole:
            return False
        ones = max((self.steps == 1).sum(), (self.steps == -1).sum())
        is_dense = self.span + 1 <= max(self.size, self.size**2 / 20)
        return bool(ones >= 0.7 * (self.size - 1) or (is_dense and self.is_distinct))

    @property
    def is_distinct(self) -> bool:
        return len(self.levels) == self.size

    @property
    def starts_at_zero(self) -> bool:
        """Within a few steps."""
        return 0 <= self.low <= self.span * min(4 / self.size, 0.25)

    @property
    def trends(self) -> bool:
        """Moves one way far more often than chance has it, though it may wrap or restart."""
        more, fewer = max(self.rises, self.falls), min(self.rises, self.falls)
        if not fewer:
            return more > 0 and self.size >= (SOME if self.is_distinct else FEW)
        return more >= 2 * fewer and more - fewer >= 3 * math.sqrt(more + fewer)

    @property
    def is_regular(self) -> bool:
        """Nearly all steps are about the same."""
        step = np.median(self.steps)
        return bool(step and (abs(self.steps - step) <= 0.2 * abs(step)).mean() >= 0.8)

    @property
    def is_even(self) -> bool:
        """Fills its range, apart from pauses: a uniform distribution fits better than a normal."""
        gaps = np.diff(np.sort(self.values)) / self.span
        if len(self.levels) >= MANY:
            gaps[gaps > 15 / len(self.levels)] = np.median(gaps)
        spread = np.r_[0, gaps.cumsum()]
        limit = math.sqrt(2 * math.pi * math.e) if self.size >= 80 else 3.85
        return bool(spread[-1] <= limit * spread.std())

    def resembles(self, other: "Column") -> bool:
        """Covers much the same range as ``other``, as measurements of one kind do."""
        shared = min(self.high, other.high) - max(self.low, other.low)
        return bool(shared >= (0.6 if self.size >= MANY else 0.3) * max(self.span, other.span) > 0)

    def wraps_with(self, high: "Column") -> bool:
        """Whether this is the low word of a clock: it rises for as long as ``high`` stands."""
        if self.size != high.size or not self.falls:
            return False
        within = self.steps[high.steps == 0]
        return bool((within > 0).sum() >= FEW and not (within < 0).any())


def patterned(rows: Array) -> Array:
    """Which of a (columns, rows) array are worth a `Column`; this is quick for many thousands."""
    rises = (rows[:, 1:] > rows[:, :-1]).sum(axis=1)
    falls = (rows[:, 1:] < rows[:, :-1]).sum(axis=1)
    high, low = np.fmax.reduce(rows, axis=1), np.fmin.reduce(rows, axis=1)
    one_way = (np.maximum(rises, falls) >= 2 * np.minimum(rises, falls)) & (rises + falls > 0)
    constant = (high == low) & (high != 0)
    found: Array = one_way | constant | (low >= REMOTE)
    found |= (rises + falls == rows.shape[1] - 1) & (rows == rows.round()).all(axis=1)
    return found


def rising(rows: Array | list[Array]) -> set[tuple[int, int, bool]]:
    """The columns that nearly always rise, each with how sure that is; quick for small files."""
    if (size := len(rows[0])) <= FEW:
        return set()
    first = rows[:, :100] if isinstance(rows, np.ndarray) else np.array([r[:100] for r in rows])
    steps, rises = first.shape[1] - 1, (first[:, 1:] > first[:, :-1]).sum(axis=1).tolist()
    return {(c, size.bit_length(), n == steps) for c, n in enumerate(rises) if n >= 0.8 * steps}


def grid_axes(columns: dict[int, Column]) -> set[int]:
    """The axes, if the rows are the nodes of a grid: all, with a value each or none; or some."""
    varying = {key: column for key, column in columns.items() if column.span}
    axes = {key: column for key, column in varying.items() if 2 * len(column.levels) <= column.size}
    sizes = {column.size for column in axes.values()}
    if not 2 <= len(axes) <= 4 or len(varying) > len(axes) + 1 or len(sizes) > 1:
        return set()
    (size,), counts = sizes, [len(column.levels) for column in axes.values()]
    nodes = np.unique(np.column_stack([column.values for column in axes.values()]), axis=0)
    is_full = math.prod(counts) - size < max(counts)  # the rows seen may end within a line
    return set(axes) if len(nodes) == size and (is_full or len(axes) == len(varying)) else set()
