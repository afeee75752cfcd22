"""Costs between a few points and very many, where reading the many is most of the work.

The few go in the lanes of one panel, and the many are read where they lie, with no packing. Each
cost is the same, to the last bit, as in a full matrix.
"""

import math

import numpy as np

from dasksim.block import Array
from dasksim.kernels.costs import (
    CHEBYSHEV,
    EUCLIDEAN,
    PANEL,
    SQEUCLIDEAN,
    Ground,
    fill,
    pack_panels,
)
from dasksim.kernels.jit import kernel
from dasksim.kernels.matrices import flat, largest_in, plain
from dasksim.kernels.memory import aligned
from dasksim.kernels.simd import advance, pointer

_STRIP = 16  # of the many, which are checked for size and used while they are in the cache
_FEWEST = 256  # of the many


def is_thin(formula: int, shape: tuple[int, ...], dims: int) -> bool:
    """Whether `write_thin` serves a matrix, and is the quicker way."""
    few, many = sorted(shape)
    return formula <= CHEBYSHEV and many >= _FEWEST and few <= min(max(dims // 2, 2), PANEL)


def write_thin(formula: int, x: Array, y: Array, out: Array) -> float:
    """Write the costs of a matrix that `is_thin`. Returns the largest feature."""
    cells, stride = flat(out)
    few, many, steps = (x, y, (stride, 1)) if len(x) < len(y) else (y, x, (1, stride))
    buffers = np.arange(PANEL, dtype=np.int32), aligned((PANEL * (x.shape[1] + _STRIP),))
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
    (count, dims), root = many.shape, formula == EUCLIDEAN
    formula = SQEUCLIDEAN if root else formula  # most lanes are idle, and roots are slow
    strip, panel = pointer(room), advance(pointer(room), PANEL * _STRIP)
    pack_panels(pointer(few), pointer(picks), len(few), dims, 1.0, panel)
    largest = largest_in(pointer(few), few.size)
    for start in range(0, count, _STRIP):
        top = min(start, count - _STRIP)  # the last strip overlaps the one before
        rows = advance(pointer(many), top * dims)
        fill(Ground(formula, 0.0, rows, rows, panel, dims), 0, _STRIP, 0, PANEL, strip, PANEL)
        largest = max(largest, largest_in(rows, _STRIP * dims))
        for i in range(len(few)):
            cells = advance(pointer(out), i * few_step + top * many_step)
            for j in range(_STRIP):
                cost = strip[j * PANEL + i]
                cells[j * many_step] = math.sqrt(cost) if root else cost
    return largest
