"""An order of points in which every aligned run of 4, 8, 16, ... is a compact cluster."""

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, advance, pointer

_SAMPLE = 64


@step
def _widest_axis(points: Pointer, dims: int, order: Pointer, count: int) -> int:
    """The coordinate of greatest variance, judged on a sample."""
    stride, axis, widest = 1 + count // _SAMPLE, 0, -1.0
    for k in range(dims):
        origin, first, second = points[order[0] * dims + k], 0.0, 0.0
        for slot in range(0, count, stride):
            gap = points[order[slot] * dims + k] - origin
            first += gap
            second += gap * gap
        spread = second - first * first / ((count + stride - 1) // stride)
        if spread > widest:
            axis, widest = k, spread
    return axis


@step
def _split(values: Pointer, dims: int, order: Pointer, count: int, rank: int) -> None:
    """Put the ``rank`` smallest values first, by Hoare's selection with scattered pivots."""
    low, high, draw = 0, count - 1, count
    while low < high:
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        middle, i, j = values[order[low + (draw >> 4) % (high - low + 1)] * dims], low, high
        while i <= j:
            while values[order[i] * dims] < middle:
                i += 1
            while values[order[j] * dims] > middle:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high


@kernel
def order_in_space(points: Array, order: Array) -> None:
    """Rearrange ``order`` as a k-d tree whose left halves are powers of two."""
    count, dims = points.shape
    half = 2
    while 2 * half < count:
        half *= 2
    while half >= 4:
        for start in range(0, count - half, 2 * half):
            run, length = advance(pointer(order), start), min(2 * half, count - start)
            axis = _widest_axis(pointer(points), dims, run, length)
            _split(advance(pointer(points), axis), dims, run, length, half)
        half //= 2
