"""The Euclidean d_NT of a large pair, whose time goes into square roots.

A processor's one unit for roots leaves its multipliers idle, so those take every second root.
"""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    advance,
    fma,
    load,
    pointer,
    reinterpret,
    splat,
    sqrt,
    total,
)
from dasksim.metrics.kernels.costs import fill
from dasksim.solvers.kernels.rectangles import GroundArrays, ground_of

_HEIGHT, _WIDTH = 8, 256


@step
def _multiplied_root(x: Lanes) -> Lanes:
    """The square root, to 2e-15.

    Halving the exponent gives its inverse to 4%, and two steps of a binomial series do the rest.
    """
    inverse = reinterpret(0x5FE6EB50 - (reinterpret(x, np.int32) >> 1), np.float64)
    miss = fma(x * inverse, inverse, -1.0)
    inverse = inverse * fma(fma(miss, 0.375, -0.5), miss, 1.0)
    root = x * inverse
    miss = fma(root, inverse, -1.0)
    return root * fma(fma(fma(miss, -0.3125, 0.375), miss, -0.5), miss, 1.0)


@kernel
def rooted_rows(
    packed: GroundArrays, p: Array, start: int, stop: int, q: Array, scratch: Array
) -> float:
    """`naive_rows` for the roots of the costs."""
    ground, squares, summed = ground_of(packed), pointer(scratch), 0.0
    for top in range(start, stop, _HEIGHT):
        height, strip = min(_HEIGHT, stop - top), splat(0.0)
        for left in range(0, len(q), _WIDTH):
            width, shares = min(_WIDTH, len(q) - left), advance(pointer(q), left)
            fill(ground, top, height, left, width, squares, _WIDTH)
            for i in range(height):
                row, low, high = advance(squares, i * _WIDTH), splat(0.0), splat(0.0)
                for j in range(0, width, 16):
                    low = fma(sqrt(load(row, j)), load(shares, j), low)
                    high = fma(_multiplied_root(load(row, j + 8)), load(shares, j + 8), high)
                strip = fma(low + high, p[top + i], strip)
        summed += total(strip)
    return summed
