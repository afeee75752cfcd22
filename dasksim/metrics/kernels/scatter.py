"""The weighted mean and covariance of points.

Unlike BLAS this starts no threads and fixes the order of every sum, so that a fit that is repeated
to resume a run has the same digits.
"""

import math

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Lanes, Pointer, advance, fma, load, pointer, splat, store
from dasksim.metrics.kernels.costs import PANEL, ROWS
from dasksim.metrics.kernels.matrices import plain

_RUN = 128  # points that are centred and summed together, in the cache


def scatter(points: Array, shares: Array, anchor: Array, *, full: bool) -> tuple[Array, Array]:
    """The mean's offset from ``anchor``, and the covariance: ``full``, or only its diagonal."""
    points, dims = plain(np.asarray(points, np.float64)), points.shape[1]
    shift, side = np.zeros(dims), round_up(dims, PANEL)
    _add_offsets(points, shares, anchor, shift)
    if not full:
        return shift, np.einsum("i,ij->j", shares, np.square(points - anchor - shift))
    slabs, sums = aligned((side // PANEL, _RUN + 1, PANEL)), aligned((side, side))
    slabs[...] = sums[...] = 0
    _add_products(points, shares, anchor, shift, slabs, sums)
    upper = sums[:dims, :dims]
    return shift, np.where(np.tri(dims, dtype=bool), upper.T, upper)


@kernel
def _add_offsets(points: Array, shares: Array, anchor: Array, shift: Array) -> None:
    sums, origin = pointer(shift), pointer(anchor)
    for i in range(len(points)):
        point, share = pointer(points[i]), shares[i]
        for k in range(len(anchor)):
            sums[k] += share * (point[k] - origin[k])


@kernel
def _add_products(
    points: Array, shares: Array, anchor: Array, shift: Array, slabs: Array, sums: Array
) -> None:
    """Add to the upper triangle of ``sums``. A slab is 16 coordinates of a run of points."""
    dims, side = len(anchor), len(sums)
    for first in range(0, len(points), _RUN):
        count = min(_RUN, len(points) - first)
        for i in range(count):
            point, root = pointer(points[first + i]), math.sqrt(shares[first + i])
            for left in range(0, dims, PANEL):
                slot = pointer(slabs[left // PANEL, i])
                for k in range(left, min(left + PANEL, dims)):
                    slot[k - left] = ((point[k] - anchor[k]) - shift[k]) * root
        for top in range(0, dims, ROWS):
            rows = advance(pointer(slabs[top // PANEL]), top % PANEL)
            for left in range(top & -PANEL, dims, PANEL):
                corner = advance(pointer(sums), top * side + left)
                _add_block(rows, pointer(slabs[left // PANEL]), count, corner, side)


@step
def _add_block(rows: Pointer, columns: Pointer, count: int, corner: Pointer, stride: int) -> None:
    """Four coordinates times sixteen, summed in registers."""
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
    for at in range(0, count * PANEL, PANEL):
        low, high = load(columns, at), load(columns, at + 8)
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        a0, a1, b0, b1 = fma(low, a, a0), fma(high, a, a1), fma(low, b, b0), fma(high, b, b1)
        c0, c1, d0, d1 = fma(low, c, c0), fma(high, c, c1), fma(low, d, d0), fma(high, d, d1)
    _add_row(corner, a0, a1)
    _add_row(advance(corner, stride), b0, b1)
    _add_row(advance(corner, 2 * stride), c0, c1)
    _add_row(advance(corner, 3 * stride), d0, d1)


@step
def _add_row(cells: Pointer, low: Lanes, high: Lanes) -> None:
    store(cells, 0, load(cells, 0) + low)
    store(cells, 8, load(cells, 8) + high)
