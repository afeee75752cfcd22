"""Bounds on d_KW and d_NT that need no cost matrix, for the pruned search.

Points are read as ``x * scale - origin``, which puts every coordinate within [-2, 2]. Nothing
here allows for rounding: `dasksim.neighbors.bounds` adds the margins.
"""

from typing import NamedTuple

import numpy as np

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
def fill_quantiles(points: ScaledPoints, axes: Array, profiles: Array) -> None:
    """Each set's mean position along each axis in each of `CELLS` equal runs of its mass.

    Transport along an axis matches such runs, so by Jensen's inequality its squared cost is at
    least the mean squared gap of their means. They are scaled so that this mean is a sum.
    """
    features, shares, offsets, scale, origin = points
    profiles[:] = 0
    for index in range(len(profiles)):
        first = offsets[index]
        positions = np.empty(offsets[index + 1] - first)
        for axis in range(len(axes)):
            positions[:] = 0
            for i in range(len(positions)):
                for k in range(len(origin)):
                    positions[i] += (features[first + i, k] * scale - origin[k]) * axes[axis, k]
            means, cell, room = profiles[index, axis], 0, 1.0
            for i in np.argsort(positions):
                mass, position = shares[first + i] * CELLS, positions[i] / CELLS**0.5
                while mass > room and cell < CELLS - 1:
                    means[cell] += room * position
                    mass, cell, room = mass - room, cell + 1, 1.0
                means[cell] += mass * position
                room -= mass


@kernel
def fill_least_costs(
    a: Array, b: Array, squared: bool, sum_share: float, root_share: float, out: Array
) -> None:
    """Bound d_KW from below by profiles: the norm of the costs along the axes of the best frame.

    ``a`` is (sets, frames, dims, cells) and ``b`` is (groups, frames, dims, cells, 8): its sets
    lie across the lanes. The norm is at least the largest cost, ``sum_share`` times their sum,
    and ``root_share`` times the root of the sum of their squares. The profiles are those of
    `fill_quantiles` if ``squared``, and a cost is then the root of a mean square.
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
                        gap = load(theirs, 8 * cell) - ours[cell]
                        cost = fma(gap, gap, cost) if squared else cost + absolute(gap)
                    at, cost = at + cells, sqrt(cost) if squared else cost
                    best, sums, squares = maximum(best, cost), sums + cost, fma(cost, cost, squares)
                best = maximum(best, maximum(sums * sum_share, sqrt(squares) * root_share))
            store(pointer(out[i]), 8 * group, best)
