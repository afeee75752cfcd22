"""Costs between a few points and very many, where reading the many is most of the work.

The many pass through one panel, which stays in the cache, and no lane or row is idle. Each cost is
the same, to the last bit, as in a full matrix.
"""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    absolute,
    advance,
    greatest,
    load,
    maximum,
    pointer,
    splat,
    sqrt,
    store,
    transpose,
)
from dasksim.metrics.kernels import costs
from dasksim.metrics.kernels.costs import CHEBYSHEV, CITYBLOCK, EUCLIDEAN, PANEL, pack_panels
from dasksim.metrics.kernels.matrices import flat, largest_in, plain

_MOST_FEW, _FEWEST_MANY = 8, 256


def is_thin(formula: int, shape: tuple[int, ...]) -> bool:
    """Whether `write_thin` serves a matrix, and is the quicker way."""
    return formula <= CHEBYSHEV and min(shape) <= _MOST_FEW and max(shape) >= _FEWEST_MANY


def write_thin(formula: int, x: Array, y: Array, out: Array) -> float:
    """Write the costs of a matrix that `is_thin`. Returns the largest feature."""
    cells, stride = flat(out)
    few, many, steps = (x, y, (stride, 1)) if len(x) < len(y) else (y, x, (1, stride))
    buffers = np.arange(PANEL, dtype=np.int32), aligned((1 + round_up(x.shape[1], 8), PANEL))
    return _fill_thin(formula, plain(few), plain(many), *buffers, cells, *steps)


@kernel
def _fill_thin(
    formula: int,
    few: Array,
    many: Array,
    picks: Array,
    room: Array,
    out: Array,
    few_step: int,
    many_step: int,
) -> float:
    (count, dims), line, panel, sizes = many.shape, pointer(room), pointer(room[1]), splat(0.0)
    for start in range(0, count, PANEL):
        top = min(start, count - PANEL)  # the last panel overlaps the one before
        rows = advance(pointer(many), top * dims)
        if top + PANEL + 8 > count:  # where a transposition could read past the array
            pack_panels(rows, pointer(picks), PANEL, dims, 1.0, panel)
        else:
            for k in range(0, dims, 8):
                transpose(advance(rows, k), dims, advance(panel, k * PANEL), PANEL)
                transpose(advance(rows, k + 8 * dims), dims, advance(panel, k * PANEL + 8), PANEL)
        for i in range(len(few)):
            point, low, high = advance(pointer(few), i * dims), splat(0.0), splat(0.0)
            for k in range(dims):
                left, right = load(panel, k * PANEL), load(panel, k * PANEL + 8)
                low, high = (
                    _fold(formula, low, left, point[k]),
                    _fold(formula, high, right, point[k]),
                )
                sizes = maximum(sizes, maximum(absolute(left), absolute(right)))
            if formula == EUCLIDEAN:
                low, high = sqrt(low), sqrt(high)
            _scatter(
                low, high, line, advance(pointer(out), i * few_step + top * many_step), many_step
            )
    return max(largest_in(pointer(few), few.size), float(greatest(sizes)))


@step
def _fold(formula: int, so_far: Lanes, columns: Lanes, row: float) -> Lanes:
    if formula == CITYBLOCK:
        return costs._add_size(so_far, columns, row)
    if formula == CHEBYSHEV:
        return costs._keep_largest(so_far, columns, row)
    return costs._add_square(so_far, columns, row)


@step
def _scatter(low: Lanes, high: Lanes, line: Pointer, cells: Pointer, stride: int) -> None:
    """Write a panel's costs ``stride`` apart; by way of ``line``, unless they adjoin."""
    target = cells if stride == 1 else line
    store(target, 0, low)
    store(target, 8, high)
    for j in range(0 if stride == 1 else PANEL):
        cells[j * stride] = line[j]
