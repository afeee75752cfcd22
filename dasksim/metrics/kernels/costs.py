"""Ground distances, a rectangle at a time: the only place where the solver meets a formula.

Row points are plain rows of features. Column points are packed into *panels* of 16 points,
feature by feature, so that one load brings the same feature of eight points.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from dasksim.jit.memory import round_up
from dasksim.jit.policy import step
from dasksim.jit.simd import (
    WIDE_REGISTERS,
    Lanes,
    Pointer,
    absolute,
    advance,
    fma,
    load,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
    store,
)
from dasksim.metrics.kernels.powers import arc, power, whole_power

EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, MINKOWSKI, TABLE, HAVERSINE, PERIODIC = range(8)
# Flags that may be added to a formula. A shortcut for the bare formula then no longer matches it.
RAISED = 16  # each cost is raised to an exponent
SPARE = 32  # a point whose last feature is positive costs nothing; that of all others is 0
BARE = RAISED - 1  # the mask that removes them
#: The least that a positive cost is raised to, so that underflow never makes one look like 0.
FLOOR = 2.0**-900
ROWS = 4  # rows are filled four at a time
PANEL = 16
# The columns whose sums for four rows fit in the registers.
_SWEEP = PANEL if WIDE_REGISTERS else PANEL // 2
_MOST_FACTORS = 16  # a whole power up to this is quicker by multiplying
_CACHED_FEATURES = 16384  # of the panels in use at once: a part of the level-2 cache


class Ground(NamedTuple):
    """The two sides of a cost matrix, and the formula between them.

    Under TABLE the one feature of a point is an index, and a cost is ``table[row + column]``.
    Under PERIODIC each coordinate is followed by its distance from the seam of its circle.
    """

    formula: int
    parameter: float
    table: Pointer
    rows: Pointer
    panels: Pointer
    dims: int
    exponent: float


@step
def pack_rows(
    source: Pointer, picks: Pointer, count: int, dims: int, scale: float, rows: Pointer
) -> None:
    """Copy the picked points, scaled, and repeat the last up to a multiple of `ROWS`."""
    for i in range(round_up(count, ROWS)):
        point = advance(source, picks[min(i, count - 1)] * dims)
        for k in range(dims):
            rows[i * dims + k] = point[k] * scale


@step
def pack_panels(
    source: Pointer, picks: Pointer, count: int, dims: int, scale: float, panels: Pointer
) -> None:
    """Copy the picked points, scaled, and repeat the last up to a multiple of `PANEL`."""
    for j in range(round_up(count, PANEL)):
        point = advance(source, picks[min(j, count - 1)] * dims)
        slot = advance(panels, (j & -PANEL) * dims + (j & (PANEL - 1)))
        for k in range(dims):
            slot[k * PANEL] = point[k] * scale


@step
def _add_square(so_far: Lanes, columns: Lanes, row: float) -> Lanes:
    # Squaring the gap, not expanding into dot products, is exact for near or far-off points.
    gap = columns - row
    return fma(gap, gap, so_far)


@step
def _add_size(so_far: Lanes, columns: Lanes, row: float) -> Lanes:
    return so_far + absolute(columns - row)


@step
def _keep_largest(so_far: Lanes, columns: Lanes, row: float) -> Lanes:
    return maximum(so_far, absolute(columns - row))


def folding(fold: Callable[[Lanes, Lanes, Any], Lanes]) -> Callable[..., None]:
    """A step that folds the features of four rows with those of a run of panels, in registers."""

    def fill_four(
        rows: Pointer, panels: Pointer, dims: int, width: int, out: Pointer, stride: int, root: bool
    ) -> None:
        for j in range(0, round_up(width, PANEL), _SWEEP):
            panel = advance(panels, (j & -PANEL) * dims + (j & 8))
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            for k in range(dims):
                low, high = load(panel, k * PANEL), load(panel, k * PANEL + 8)
                a, b, c, d = rows[k], rows[dims + k], rows[2 * dims + k], rows[3 * dims + k]
                a0, a1 = fold(a0, low, a), fold(a1, high, a)
                b0, b1 = fold(b0, low, b), fold(b1, high, b)
                c0, c1 = fold(c0, low, c), fold(c1, high, c)
                d0, d1 = fold(d0, low, d), fold(d1, high, d)
            _store_panel(advance(out, j), a0, a1, root)
            _store_panel(advance(out, j + stride), b0, b1, root)
            _store_panel(advance(out, j + 2 * stride), c0, c1, root)
            _store_panel(advance(out, j + 3 * stride), d0, d1, root)

    fill_four.__qualname__ += fold.__name__  # compiled symbols are told apart by name
    return step(fill_four)


@step
def _store_panel(out: Pointer, low: Lanes, high: Lanes, root: bool) -> None:
    if root:
        low, high = sqrt(low), sqrt(high)
    store(out, 0, low)
    if _SWEEP == PANEL:  # otherwise the compiler drops all the work on ``high``
        store(out, 8, high)


_squares, _sizes, _largest = folding(_add_square), folding(_add_size), folding(_keep_largest)


@step
def _raise_to_norm(
    row: Pointer, panels: Pointer, dims: int, width: int, p: float, out: Pointer
) -> None:
    """Turn one row of largest gaps into p-norms. Dividing by them lets no power overflow."""
    whole = int(p) if p <= _MOST_FACTORS and p == int(p) else 0
    for j in range(0, width, PANEL):  # both halves of a panel, so that one runs while one waits
        panel, largest0, largest1 = advance(panels, j * dims), load(out, j), load(out, j + 8)
        inverse0, inverse1 = 1.0 / maximum(largest0, 1e-300), 1.0 / maximum(largest1, 1e-300)
        sum0 = sum1 = splat(0.0)
        for k in range(dims):
            low = absolute(load(panel, k * PANEL) - row[k]) * inverse0
            high = absolute(load(panel, k * PANEL + 8) - row[k]) * inverse1
            if whole:
                sum0, sum1 = sum0 + whole_power(low, whole), sum1 + whole_power(high, whole)
            else:
                sum0, sum1 = sum0 + power(low, p), sum1 + power(high, p)
        store(out, j, largest0 * power(sum0, 1.0 / p))
        store(out, j + 8, largest1 * power(sum1, 1.0 / p))


@step
def _great_circles(
    row: Pointer, panels: Pointer, dims: int, width: int, radius: float, out: Pointer
) -> None:
    """One row of arcs between unit vectors, whose features are their offsets from (0, 0, 1)."""
    for j in range(0, width, 8):
        panel = advance(panels, (j & -PANEL) * dims + (j & 8))
        chord = antichord = splat(0.0)
        for k in range(3):
            columns = load(panel, k * PANEL)
            chord = _add_square(chord, columns, row[k])
            antichord = _add_square(antichord, columns + row[k], -2.0 if k == 2 else 0.0)
        store(out, j, radius * arc(chord, antichord))


@step
def _shorter_ways(row: Pointer, panels: Pointer, dims: int, width: int, out: Pointer) -> None:
    """One row of Euclidean costs whose gaps go directly or across the seam, as is shorter."""
    for j in range(0, width, 8):
        panel, squares = advance(panels, (j & -PANEL) * dims + (j & 8)), splat(0.0)
        for k in range(0, dims - 1, 2):
            direct = absolute(load(panel, k * PANEL) - row[k])
            gap = minimum(direct, load(panel, (k + 1) * PANEL) + row[k + 1])
            squares = fma(gap, gap, squares)
        store(out, j, sqrt(squares))


@step
def _raise(costs: Pointer, width: int, exponent: float) -> None:
    whole = int(exponent) if exponent <= _MOST_FACTORS and exponent == int(exponent) else 0
    for j in range(0, width, 8):
        cost = load(costs, j)
        if whole:
            raised = whole_power(cost, whole)
        else:
            raised = sqrt(cost) if exponent == 0.5 else power(cost, exponent)
        store(costs, j, select(cost > 0.0, maximum(raised, FLOOR), 0.0))


@step
def _apply_flags(ground: Ground, top: int, left: int, width: int, out: Pointer) -> None:
    """Finish one row of the costs of a formula that is `RAISED`, has `SPARE` points, or both."""
    if ground.formula & RAISED:
        _raise(out, width, ground.exponent)
    if ground.formula & SPARE:
        dims = ground.dims
        ours = ground.rows[(top + 1) * dims - 1]
        theirs = advance(ground.panels, left * dims + (dims - 1) * PANEL)
        for j in range(0, width, 8):
            is_spare = load(theirs, (j & -PANEL) * dims + (j & 8)) + ours > 0.0
            store(out, j, select(is_spare, 0.0, load(out, j)))


@step
def fill(
    ground: Ground, top: int, height: int, left: int, width: int, out: Pointer, stride: int
) -> None:
    """Write a rectangle of costs. Its sides round up to multiples of `ROWS` and `PANEL`."""
    _fill_bare(ground, top, height, left, width, out, stride)
    for i in range(round_up(height, ROWS) if ground.formula > BARE else 0):
        _apply_flags(ground, top + i, left, round_up(width, PANEL), advance(out, i * stride))


@step
def _fill_bare(
    ground: Ground, top: int, height: int, left: int, width: int, out: Pointer, stride: int
) -> None:
    formula, dims = ground.formula & BARE, ground.dims
    run = max(PANEL, (_CACHED_FEATURES // dims) & -PANEL)
    for j in range(0, width, run):
        panels, span = advance(ground.panels, (left + j) * dims), min(run, width - j)
        for i in range(0, height, ROWS):
            rows, corner = advance(ground.rows, (top + i) * dims), advance(out, i * stride + j)
            if formula <= SQEUCLIDEAN:
                _squares(rows, panels, dims, span, corner, stride, formula == EUCLIDEAN)
            elif formula == CITYBLOCK:
                _sizes(rows, panels, dims, span, corner, stride, False)
            elif formula == TABLE:
                for r in range(ROWS):
                    entries = advance(ground.table, int(rows[r]))
                    for c in range(round_up(span, PANEL)):
                        corner[r * stride + c] = entries[int(panels[c])]
            elif formula == HAVERSINE:
                for r in range(ROWS):
                    row, cells = advance(rows, r * dims), advance(corner, r * stride)
                    _great_circles(
                        row, panels, dims, round_up(span, PANEL), ground.parameter, cells
                    )
            elif formula == PERIODIC:
                for r in range(ROWS):
                    row, cells = advance(rows, r * dims), advance(corner, r * stride)
                    _shorter_ways(row, panels, dims, round_up(span, PANEL), cells)
            else:
                _largest(rows, panels, dims, span, corner, stride, False)
                for r in range(ROWS if formula == MINKOWSKI else 0):
                    row, cells = advance(rows, r * dims), advance(corner, r * stride)
                    _raise_to_norm(
                        row, panels, dims, round_up(span, PANEL), ground.parameter, cells
                    )
