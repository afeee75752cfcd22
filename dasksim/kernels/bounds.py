"""Cheap bounds on d_KW and d_NT between many sets, for the pruned search.

Points are read as ``x * scale - origin``, which puts every coordinate within [-2, 2]. Nothing
here allows for rounding except where it says so: `dasksim.measures.bounds` adds the margins.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.block import Array
from dasksim.kernels.jit import kernel, step
from dasksim.kernels.simd import (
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
    splat,
    sqrt,
    store,
)

CELLS = 16  # that an axis is cut into
ROWS, COLUMNS = 4, 32  # of the rectangle of float32 costs that is kept in registers
_ZERO, _FAR = np.float32(0), np.float32(1e30)


class Points(NamedTuple):
    """The sets of a block. Each set's ``shares`` sum to 1."""

    features: Array
    shares: Array
    offsets: Array
    scale: float
    origin: Array


class Panels(NamedTuple):
    """Sets in float32, in panels of a few points that are stored feature by feature.

    A set is padded to whole panels with weightless copies of its last point.
    """

    features: Array
    squares: Array
    shares: Array
    offsets: Array


@kernel
def fill_moments(points: Points, means: Array, variances: Array) -> None:
    """Add each set's mean and variance along each axis to (sets, dims) zeros."""
    features, shares, offsets, scale, origin = points
    for index in range(len(means)):
        mean, variance = means[index], variances[index]
        for i in range(offsets[index], offsets[index + 1]):
            point, share = features[i], shares[i]
            for k in range(len(mean)):
                mean[k] += share * (point[k] * scale - origin[k])
        for i in range(offsets[index], offsets[index + 1]):
            point, share = features[i], shares[i]
            for k in range(len(mean)):
                variance[k] += share * (point[k] * scale - origin[k] - mean[k]) ** 2


@kernel
def fill_profiles(points: Points, axes: Array, edges: Array, profiles: Array) -> None:
    """Each set's mean position along each axis, clamped to each cell: (sets, axes, CELLS).

    The clamped gaps between two positions sum to their whole gap. So the gaps between two sets'
    profiles sum to at most the cost of transport along that axis, with no sorting.
    """
    features, shares, offsets, scale, origin = points
    for index in range(len(profiles)):
        for axis in range(len(axes)):
            cuts = pointer(edges[axis])
            low = high = splat(0.0)
            for i in range(offsets[index], offsets[index + 1]):
                position = 0.0
                for k in range(len(origin)):
                    position += (features[i, k] * scale - origin[k]) * axes[axis, k]
                low = fma(minimum(maximum(load(cuts, 0), position), load(cuts, 1)), shares[i], low)
                high = fma(
                    minimum(maximum(load(cuts, 8), position), load(cuts, 9)), shares[i], high
                )
            store(pointer(profiles[index, axis]), 0, low)
            store(pointer(profiles[index, axis]), 8, high)


@kernel
def fill_least_costs(a: Array, b: Array, sum_share: float, root_share: float, out: Array) -> None:
    """Bound d_KW from below by profiles: the norm of the costs along the axes of the best frame.

    ``a`` is (sets, frames, dims, cells) and ``b`` is (groups, frames, dims, cells, 8): its sets
    lie across the lanes. The norm is at least the largest cost, ``sum_share`` times their sum,
    and ``root_share`` times the root of the sum of their squares.
    """
    count, frames, dims, cells = a.shape
    for group in range(len(b)):
        for i in range(count):
            ours, theirs, at = pointer(a[i]), pointer(b[group]), 0
            best = splat(0.0)
            for _frame in range(frames):
                sums = squares = splat(0.0)
                for _axis in range(dims):
                    cost = splat(0.0)
                    for cell in range(at, at + cells):
                        cost += absolute(load(theirs, 8 * cell) - ours[cell])
                    at += cells
                    best, sums, squares = maximum(best, cost), sums + cost, fma(cost, cost, squares)
                best = maximum(best, maximum(sums * sum_share, sqrt(squares) * root_share))
            store(pointer(out[i]), 8 * group, best)


@kernel
def fill_panels(points: Points, width: int, shrink: float, panels: Panels) -> None:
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
            panels.squares[first + j] = square * shrink
            panels.shares[first + j] = shares[i] if j < count else 0


@step
def _store_costs(out: Pointer, low: Lanes, high: Lanes, square: float, squares: Pointer) -> None:
    store(out, 0, sqrt(maximum(fma(low, -2.0, load(squares, 0) + square), _ZERO)))
    store(out, 16, sqrt(maximum(fma(high, -2.0, load(squares, 16) + square), _ZERO)))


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
        _store_costs(advance(out, j), a0, a1, row_squares[0], squares)
        _store_costs(advance(out, j + width), b0, b1, row_squares[1], squares)
        _store_costs(advance(out, j + 2 * width), c0, c1, row_squares[2], squares)
        _store_costs(advance(out, j + 3 * width), d0, d1, row_squares[3], squares)


@step
def _absorb_row(costs: Pointer, width: int, share: float, columns: Pointer) -> float:
    """Fold a row into each column's least cost, least surplus and mean cost; return its least."""
    nearest = splat(_FAR)
    for j in range(0, width, 16):
        nearest = minimum(nearest, load(costs, j))
    potential: float = least(nearest)
    surplus, mean = advance(columns, width), advance(columns, 2 * width)
    for j in range(0, width, 16):
        cost = load(costs, j)
        store(columns, j, minimum(load(columns, j), cost))
        store(surplus, j, minimum(load(surplus, j), cost - potential))
        store(mean, j, fma(cost, share, load(mean, j)))
    return potential


@kernel
def fill_nearest_points(
    a: Panels, b: Panels, rows: Array, columns: Array, work: Array, out: Array
) -> None:
    """For each pair, a lower bound on Euclidean d_KW and an estimate of d_NT: (2, pairs).

    Each point pays at least the way to its nearest point of the other set, and each column at
    least its smallest surplus over that. ``work`` holds seven rows of the widest set of ``b``.
    """
    dims = a.features.shape[1]
    for pair in range(len(rows)):
        first = b.offsets[columns[pair]]
        width = b.offsets[columns[pair] + 1] - first
        folded, costs = pointer(work), advance(pointer(work), 3 * width)
        for j in range(width):
            folded[j], folded[width + j], folded[2 * width + j] = math.inf, math.inf, 0
        from_rows = from_columns = naive = 0.0
        for i in range(a.offsets[rows[pair]], a.offsets[rows[pair] + 1], ROWS):
            panel, squares = advance(pointer(a.features), i * dims), advance(pointer(a.squares), i)
            _fill_costs(panel, squares, b, first, width, dims, costs)
            for r in range(ROWS):
                share = a.shares[i + r]
                from_rows += share * _absorb_row(advance(costs, r * width), width, share, folded)
        for j in range(width):
            share = b.shares[first + j]
            from_columns += share * folded[j]
            from_rows += share * folded[width + j]
            naive += share * folded[2 * width + j]
        out[0, pair], out[1, pair] = max(from_rows, from_columns), naive


@kernel
def keep_smallest(best: Array, owners: Array, distances: Array) -> None:
    """Insert each distance into its owner's row of ``best``, which stays sorted."""
    for pair in range(len(owners)):
        row, distance, place = best[owners[pair]], distances[pair], best.shape[1] - 1
        if distance < row[place]:
            while place and row[place - 1] > distance:
                row[place] = row[place - 1]
                place -= 1
            row[place] = distance
