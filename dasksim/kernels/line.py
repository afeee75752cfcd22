"""Sets on a line, where shipping in sorted order is optimal and no cost matrix is needed."""

import numpy as np

from dasksim.block import Array
from dasksim.kernels.basis import Tree, ceiling_of, tree_in
from dasksim.kernels.jit import kernel, step
from dasksim.kernels.sets import TOTAL, Side
from dasksim.kernels.simd import Pointer, pointer
from dasksim.kernels.start import begin_basis, finish_basis, ship


@step
def ship_in_order(tree: Tree, x: Pointer, y: Pointer, degree: int) -> float:
    """Make a just-begun basis optimal for sorted points; return the ceiling of its ticks."""
    i = j = 0
    while i < tree.sources:
        gap = abs(x[i] - y[j])
        sink_closed = ship(tree, tree.first_source + i, j, gap * gap if degree == 2 else gap)
        i, j = i + 1 - sink_closed, j + sink_closed
    span = max(x[tree.sources - 1] - y[0], y[tree.sinks - 1] - x[0])
    ceiling = ceiling_of(span * span if degree == 2 else span)
    finish_basis(tree, ceiling)
    return ceiling


@kernel
def solve_line(
    buffer: Array, x: Array, supply: Array, y: Array, demand: Array, degree: int
) -> float:
    """`ship_in_order` on a new tree in ``buffer``."""
    tree = tree_in(pointer(buffer), len(supply), len(demand))
    begin_basis(tree, pointer(supply), pointer(demand))
    return ship_in_order(tree, pointer(x), pointer(y), degree)


@step
def _cost_from_the_left(a: Side, b: Side, scale: float, degree: int) -> float:
    """The weighted sum of costs over the pairs whose point of ``a`` is left of that of ``b``.

    It carries the moments of the points passed about the current one, so nothing cancels.
    """
    i, here = 0, np.inf
    weight = first = second = summed = 0.0
    for j in range(b.length):
        y = b.features[b.index[j]] * scale
        while True:
            x = a.features[a.index[i]] * scale if i < a.length else np.inf
            gap = max(min(x, y) - here, 0.0)
            second += gap * (2 * first + gap * weight)
            first += gap * weight
            here = min(x, y)
            if x >= y:
                break
            weight += a.weight[i]
            i += 1
        summed += b.weight[j] * (second if degree == 2 else first)
    return summed


@step
def naive_on_line(a: Side, b: Side, scale: float, degree: int) -> float:
    """d_NT of two sorted sides, in linear time."""
    summed = _cost_from_the_left(a, b, scale, degree) + _cost_from_the_left(b, a, scale, degree)
    naive: float = summed / (a.facts[TOTAL] * b.facts[TOTAL])
    return naive
