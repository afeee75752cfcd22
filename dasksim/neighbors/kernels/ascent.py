"""A lower bound on d_KW, for Euclidean costs or their squares, by dual ascent in float32.

Give each column a price g. Each row then pays f = min(cost - g), its way to the best column, and
each column h = min(cost - f). No f + h exceeds its cost, so the mean of f plus the mean of h is
at most d_KW, whatever the prices. At zero prices this is the nearest-point bound.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    absolute,
    advance,
    fma,
    least,
    load,
    maximum,
    minimum,
    pointer,
    select,
    splat,
    sqrt,
    store,
    total,
)
from dasksim.neighbors.kernels.bounds import ScaledPoints

ROWS, COLUMNS = 4, 32  # of the rectangle of costs that is kept in registers
COLUMN_STATE_ROWS = 4
_ZERO, _FAR = np.float32(0), np.float32(1e30)
# Steps aim past the goal, since aiming at it would only ever approach it.
_OVERSHOOT = 1.08
# No price falls more than this many times as fast as any can rise.
_STEEPEST_FALL = 1.5


class Panels(NamedTuple):
    """Sets in float32, in panels of a few points that are stored feature by feature.

    A set is padded to whole panels with weightless copies of its last point.
    """

    features: Array
    squares: Array
    shares: Array
    offsets: Array
    squared: bool  # whether the costs between them are


class _ColumnState(NamedTuple):
    """For each of ``width`` columns: its g and h, the mass that chose it, and its mean cost."""

    width: int
    prices: Pointer
    pays: Pointer
    loads: Pointer
    means: Pointer


@kernel
def fill_panels(points: ScaledPoints, width: int, shrink: float, panels: Panels) -> None:
    """Pack sets into panels of ``width`` points. Their squared lengths are times ``shrink``."""
    features, shares, offsets, scale, origin = points
    dims = len(origin)
    for index in range(len(offsets) - 1):
        first, count = panels.offsets[index], offsets[index + 1] - offsets[index]
        for j in range(panels.offsets[index + 1] - first):
            i, lane = offsets[index] + min(j, count - 1), j & (width - 1)
            slot = advance(pointer(panels.features), (first + j - lane) * dims + lane)
            square = 0.0
            for k in range(dims):
                value = features[i, k] * scale - origin[k]
                slot[k * width] = value
                square += value * value
            is_spare_column = j >= count and width == COLUMNS  # which no row should find near
            panels.squares[first + j] = _FAR if is_spare_column else square * shrink
            panels.shares[first + j] = shares[i] if j < count else 0


@step
def _store_costs(
    out: Pointer, low: Lanes, high: Lanes, square: float, squares: Pointer, squared: bool
) -> None:
    low = maximum(fma(low, -2.0, load(squares, 0) + square), _ZERO)
    high = maximum(fma(high, -2.0, load(squares, 16) + square), _ZERO)
    if not squared:
        low, high = sqrt(low), sqrt(high)
    store(out, 0, low)
    store(out, 16, high)


@step
def _fill_costs(
    rows: Pointer, row_squares: Pointer, b: Panels, first: int, width: int, dims: int, out: Pointer
) -> None:
    """Euclidean costs from four rows to one set, by dot products: half the work of differences."""
    for j in range(0, width, COLUMNS):
        panel = advance(pointer(b.features), (first + j) * dims)
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(_ZERO)
        for k in range(dims):
            low, high = load(panel, k * COLUMNS), load(panel, k * COLUMNS + 16)
            row = advance(rows, k * ROWS)
            a0, a1 = fma(low, row[0], a0), fma(high, row[0], a1)
            b0, b1 = fma(low, row[1], b0), fma(high, row[1], b1)
            c0, c1 = fma(low, row[2], c0), fma(high, row[2], c1)
            d0, d1 = fma(low, row[3], d0), fma(high, row[3], d1)
        squares = advance(pointer(b.squares), first + j)
        _store_costs(advance(out, j), a0, a1, row_squares[0], squares, b.squared)
        _store_costs(advance(out, j + width), b0, b1, row_squares[1], squares, b.squared)
        _store_costs(advance(out, j + 2 * width), c0, c1, row_squares[2], squares, b.squared)
        _store_costs(advance(out, j + 3 * width), d0, d1, row_squares[3], squares, b.squared)


@step
def _cut_off(costs: Pointer, count: int, ceiling: float) -> None:
    for j in range(0, count if ceiling < _FAR else 0, 16):
        store(costs, j, minimum(load(costs, j), ceiling))


@step
def _open(state: _ColumnState, is_first: bool) -> None:
    for j in range(0, state.width, 16):
        if is_first:
            store(state.prices, j, 0)
        store(state.pays, j, math.inf)
        store(state.loads, j, 0)
        store(state.means, j, 0)


@step
def _choose(costs: Pointer, shares: Pointer, state: _ColumnState) -> tuple[float, float]:
    """Let four rows choose their best columns. Returns their weighted sums of f and of abs(f)."""
    width = state.width
    a, b, c, d = costs, advance(costs, width), advance(costs, 2 * width), advance(costs, 3 * width)
    best_a = best_b = best_c = best_d = splat(_FAR)
    for j in range(0, width, 16):
        g = load(state.prices, j)
        best_a, best_b = minimum(best_a, load(a, j) - g), minimum(best_b, load(b, j) - g)
        best_c, best_d = minimum(best_c, load(c, j) - g), minimum(best_d, load(d, j) - g)
    pays = least(best_a), least(best_b), least(best_c), least(best_d)
    for j in range(0, width, 16):
        g, h = load(state.prices, j), load(state.pays, j)
        loads, means = load(state.loads, j), load(state.means, j)
        for r in range(ROWS):
            cost = load(costs, r * width + j)
            h, means = minimum(h, cost - pays[r]), fma(cost, shares[r], means)
            loads = select(cost - g == pays[r], loads + shares[r], loads)
        store(state.pays, j, h)
        store(state.loads, j, loads)
        store(state.means, j, means)
    paid = size = 0.0
    for r in range(ROWS):
        paid, size = paid + shares[r] * pays[r], size + shares[r] * abs(pays[r])
    return paid, size


@step
def _settle(state: _ColumnState, shares: Pointer) -> tuple[float, float, float]:
    """The columns' weighted sums of h, of abs(h), and of the mean cost, which is d_NT."""
    paid = size = naive = 0.0
    for j in range(0, state.width, 16):
        share, h = load(shares, j), load(state.pays, j)
        paid, size = paid + total(share * h), size + total(share * absolute(h))
        naive += total(share * load(state.means, j))
    return paid, size, naive


@step
def _reprice(state: _ColumnState, shares: Pointer, shortfall: float) -> None:
    """Make neglected columns more attractive, by the step that would make up a shortfall (Polyak).

    ``shortfall`` is the aim less the mean of f.
    """
    slope = priced = splat(_ZERO)
    for j in range(0, state.width, 16):
        share = load(shares, j)
        unmet = share - load(state.loads, j)
        direction = maximum(unmet / (share + 1e-30), -_STEEPEST_FALL)
        slope, priced = fma(unmet, direction, slope), fma(share, load(state.prices, j), priced)
        store(state.loads, j, direction)
    length = (shortfall - total(priced)) / max(total(slope), 1e-3)
    for j in range(0, state.width, 16):
        store(state.prices, j, fma(load(state.loads, j), length, load(state.prices, j)))


@kernel
def ascend(
    a: Panels, b: Panels, pairs: Array, goals: Array, passes: int, work: Array, out: Array
) -> None:
    """For each of the (2, k) ``pairs``, a lower bound on d_KW and an estimate of d_NT: (2, k).

    A pair stops once its bound passes ``factor * min(cap, d_NT + extra)``, the first three rows
    of ``goals``. No cost counts for more than the fourth.
    ``work`` holds the state and at least four rows of costs; all of them, if they fit.
    """
    dims = a.features.shape[1]
    for pair in range(pairs.shape[1]):
        top, left = a.offsets[pairs[0, pair]], b.offsets[pairs[1, pair]]
        height, width = a.offsets[pairs[0, pair] + 1] - top, b.offsets[pairs[1, pair] + 1] - left
        start, shares = pointer(work), advance(pointer(b.shares), left)
        pays, loads = advance(start, width), advance(start, 2 * width)
        state = _ColumnState(width, start, pays, loads, advance(start, 3 * width))
        held = (COLUMN_STATE_ROWS + height) * width <= len(work)
        out[0, pair] = 0.0
        for done in range(passes):
            _open(state, not done)
            rows_paid = rows_size = 0.0
            for i in range(top, top + height, ROWS):
                costs = advance(start, (COLUMN_STATE_ROWS + held * (i - top)) * width)
                if not (done and held):
                    rows = advance(pointer(a.features), i * dims)
                    _fill_costs(rows, advance(pointer(a.squares), i), b, left, width, dims, costs)
                    _cut_off(costs, ROWS * width, goals[3, pair])
                paid, size = _choose(costs, advance(pointer(a.shares), i), state)
                rows_paid, rows_size = rows_paid + paid, rows_size + size
            paid, size, out[1, pair] = _settle(state, shares)
            bound = rows_paid + paid - (rows_size + size) * 2.0**-20  # less its own rounding
            out[0, pair] = bound if bound > out[0, pair] else out[0, pair]
            goal = goals[0, pair] * min(goals[1, pair], out[1, pair] + goals[2, pair])
            if not bound <= goal:
                break
            _reprice(state, shares, _OVERSHOOT * goal - rows_paid)
