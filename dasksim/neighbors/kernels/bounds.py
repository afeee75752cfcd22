"""Bounds on d_KW and d_NT that need no cost matrix, for the pruned search.

Points are read as ``x * scale - origin``, which puts every coordinate within [-2, 2]. Nothing
here allows for rounding: `dasksim.neighbors.bounds` adds the margins.
"""

from typing import NamedTuple

from dasksim.core.block import Array
from dasksim.jit.policy import kernel
from dasksim.jit.simd import (
    absolute,
    fma,
    load,
    maximum,
    minimum,
    pointer,
    splat,
    sqrt,
    store,
)

CELLS = 16  # that an axis is cut into


class ScaledPoints(NamedTuple):
    """The sets of a block. Each set's ``shares`` sum to 1."""

    features: Array
    shares: Array
    offsets: Array
    scale: float
    origin: Array


@kernel
def fill_moments(points: ScaledPoints, means: Array, variances: Array) -> None:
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
def fill_profiles(points: ScaledPoints, axes: Array, edges: Array, profiles: Array) -> None:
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
