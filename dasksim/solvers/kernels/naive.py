"""The costs of plans that take no solving: every point to all, or each to its nearest."""

import numpy as np

from dasksim.jit.policy import step
from dasksim.jit.simd import (
    Pointer,
    advance,
    bits,
    fma,
    least,
    load,
    lowest_bit,
    minimum,
    splat,
    total,
)
from dasksim.metrics.kernels.costs import Ground, fill
from dasksim.solvers.kernels.sets import TOTAL, PointMasses

_HEIGHT, _WIDTH = 16, 256
_ROUNDING = 2.0**-51  # of a weight that has been divided by its total
NAIVE_ROOM = _HEIGHT * _WIDTH  # float64 values of scratch


@step
def weighted_sum(costs: Pointer, stride: int, p: Pointer, n: int, q: Pointer, m: int) -> float:
    """The sum of ``p[i] * costs[i, j] * q[j]``; ``q`` is padded with zeros to a whole panel."""
    summed = splat(0.0)
    for i in range(n):
        low = high = splat(0.0)
        for j in range(0, m, 16):
            low = fma(load(costs, i * stride + j), load(q, j), low)
            high = fma(load(costs, i * stride + j + 8), load(q, j + 8), high)
        summed = fma(low + high, p[i], summed)
    result: float = total(summed)
    return result


@step
def weighted_rows(
    ground: Ground, p: Pointer, start: int, stop: int, q: Pointer, m: int, scratch: Pointer
) -> float:
    """`weighted_sum` over a run of rows, with no matrix held."""
    summed = 0.0
    for top in range(start, stop, _HEIGHT):
        height, strip = min(_HEIGHT, stop - top), 0.0
        for left in range(0, m, _WIDTH):
            width = min(_WIDTH, m - left)
            fill(ground, top, height, left, width, scratch, _WIDTH)
            strip += weighted_sum(scratch, _WIDTH, advance(p, top), height, advance(q, left), width)
        summed += strip
    return summed


@step
def nearest_cost(
    costs: Pointer, width: int, a: PointMasses, b: PointMasses, unmet: Pointer
) -> float:
    """The cost of sending each row to its nearest column, if that fills them all; else infinity.

    No plan is cheaper. Near-identical sets end here; others overfill a column within a few rows.
    """
    for j in range(b.length):
        unmet[j] = b.weight[j] / b.facts[TOTAL]
    cost = 0.0
    for i in range(a.length):
        row, lowest = advance(costs, i * width), splat(np.inf)
        for j in range(0, width, 8):
            lowest = minimum(lowest, load(row, j))
        nearest, j = least(lowest), 0
        while not bits(load(row, j) == nearest):
            j += 8
        j += lowest_bit(bits(load(row, j) == nearest))
        share = a.weight[i] / a.facts[TOTAL]
        unmet[j] -= share
        if unmet[j] < -_ROUNDING * share:
            return np.inf
        cost += share * nearest
    for j in range(b.length):
        if unmet[j] > _ROUNDING * b.weight[j] / b.facts[TOTAL]:
            return np.inf
    return cost
