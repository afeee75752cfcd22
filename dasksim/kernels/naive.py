"""The naive cost d_NT: the mean cost between the two sets' points."""

from dasksim.kernels.costs import Ground, fill
from dasksim.kernels.jit import step
from dasksim.kernels.simd import Pointer, advance, fma, load, splat, total

_HEIGHT, _WIDTH = 16, 256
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
