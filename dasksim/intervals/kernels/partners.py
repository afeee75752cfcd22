"""Each point's best partners: the columns j with the least c(i, j) - g(j), in float32.

A row keeps one candidate in each of 16 lanes: the best so far of the columns whose number is that
lane's, modulo 16. That takes no branch. The very best is always among them, and so are most of the
next few.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    absolute,
    advance,
    bits,
    fma,
    lane_numbers,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    pointer,
    select,
    splat,
    sqrt,
    store,
)

LANES = 16
#: How the gaps of two rows make a cost.
ROOT_OF_SQUARES, SUM_OF_SQUARES, SUM_OF_SIZES, LARGEST_SIZE = range(4)
# The columns in use at once, and their features: with their costs, most of the level-1 cache.
_RUN, _CACHED_VALUES = 512, 5120
_LONG_SCAN = 3000


@step
def _add_square(so_far: Lanes, gap: Lanes) -> Lanes:
    return fma(gap, gap, so_far)


@step
def _add_size(so_far: Lanes, gap: Lanes) -> Lanes:
    return so_far + absolute(gap)


@step
def _keep_largest(so_far: Lanes, gap: Lanes) -> Lanes:
    return maximum(so_far, absolute(gap))


def _filling(fold: Callable[[Lanes, Lanes], Lanes]) -> Callable[..., None]:
    """A step that folds the gaps from four rows to a run of packed columns, in registers."""

    def fill_four(
        rows: Pointer, four: Any, dims: int, packed: Pointer, count: int, costs: Pointer
    ) -> None:
        x0, x1 = advance(rows, four[0] * dims), advance(rows, four[1] * dims)
        x2, x3 = advance(rows, four[2] * dims), advance(rows, four[3] * dims)
        one = 1 + (four[0] >> 62)  # a step that LLVM cannot see stops it unrolling, and spilling
        for j in range(0, count, LANES):
            panel, k = advance(packed, j * dims), 0
            a = b = c = d = splat(np.float32(0))
            while k < dims:
                y = load(panel, k * LANES)
                a, b = fold(a, y - x0[k]), fold(b, y - x1[k])
                c, d = fold(c, y - x2[k]), fold(d, y - x3[k])
                k += one
            store(costs, j, a)
            store(costs, j + _RUN, b)
            store(costs, j + 2 * _RUN, c)
            store(costs, j + 3 * _RUN, d)

    fill_four.__qualname__ += fold.__name__  # compiled symbols are told apart by name
    return step(fill_four)


_squares, _sizes, _largest = _filling(_add_square), _filling(_add_size), _filling(_keep_largest)


@step
def _pack(columns: Pointer, dims: int, count: int, packed: Pointer) -> None:
    """Panels of 16 columns, feature by feature."""
    for j in range(count):
        slot = advance(packed, (j & -LANES) * dims + (j & (LANES - 1)))
        for k in range(dims):
            slot[k * LANES] = columns[j * dims + k]


@step
def _offer(
    costs: Pointer,
    potentials: Pointer,
    first: int,
    count: int,
    held: Any,
    squared: bool,
    late: bool,
) -> None:
    """Offer some columns, numbered from ``first``, to one row. Its costs may come ``squared``."""
    best, whose = load(held[0], 0), load(held[1], 0)
    for j in range(0, count, LANES):
        cost, potential = load(costs, j), load(potentials, j)
        if squared:
            # Late in a long scan few columns win, so a branch is quicker than their roots.
            reach = maximum(best + potential, 0)
            if late and not bits(cost < reach * reach):
                continue
            cost = sqrt(cost)
        offered, columns = cost - potential, lane_numbers(np.int32) + (first + j)
        whose, best = select(offered < best, columns, whose), minimum(offered, best)
    store(held[0], 0, best)
    store(held[1], 0, whose)


@kernel
def scan_cells(
    formula: int,
    rows: Array,
    visitors: Array,
    visits: Array,
    columns: Array,
    starts: Array,
    potentials: Array,
    base: int,
    values: Array,
    partners: Array,
) -> None:
    """Offer each cell's columns to the rows ``visitors[visits[cell]:visits[cell + 1]]``.

    A cell is widened to whole lanes, so the potentials go on to a multiple of 16, as -inf.
    The columns are numbered from ``base``.
    """
    dims, x, g = rows.shape[1], pointer(rows), pointer(potentials)
    run = min(_RUN, max(4 * LANES, (_CACHED_VALUES // dims) & -LANES))
    buffer = np.zeros(4 * _RUN + run * dims + LANES, np.float32)
    costs = advance(pointer(buffer), (-buffer.ctypes.data & 63) // 4)
    packed, squared = advance(costs, 4 * _RUN), formula == ROOT_OF_SQUARES
    for cell in range(len(starts) - 1):
        last, stop = visits[cell + 1] - 1, min(round_up(starts[cell + 1], LANES), len(columns))
        for first in range(starts[cell] & -LANES, stop if last >= visits[cell] else 0, run):
            count, late = min(run, stop - first), first - starts[cell] > _LONG_SCAN
            _pack(advance(pointer(columns), first * dims), dims, count, packed)
            for at in range(visits[cell], last + 1, 4):
                four = (
                    visitors[at],
                    visitors[min(at + 1, last)],
                    visitors[min(at + 2, last)],
                    visitors[min(at + 3, last)],
                )
                if formula <= SUM_OF_SQUARES:
                    _squares(x, four, dims, packed, count, costs)
                elif formula == SUM_OF_SIZES:
                    _sizes(x, four, dims, packed, count, costs)
                else:
                    _largest(x, four, dims, packed, count, costs)
                for k in range(4):
                    lanes = four[k] * LANES
                    held = advance(pointer(values), lanes), advance(pointer(partners), lanes)
                    offered = advance(costs, k * _RUN), advance(g, first)
                    _offer(offered[0], offered[1], base + first, count, held, squared, late)
    buffer[0] = 0  # keeps the buffer alive while its pointer is in use


@kernel
def scan_costs(
    costs: Array, visitors: Array, first: int, potentials: Array, values: Array, partners: Array
) -> None:
    """Offer whole lanes of columns, numbered from ``first``, to some rows, given their costs."""
    for at, row in enumerate(visitors):
        held = pointer(values[row]), pointer(partners[row])
        _offer(pointer(costs[at]), pointer(potentials), first, costs.shape[1], held, False, False)


@kernel
def best_lanes(values: Array, partners: Array, count: int) -> tuple[Array, Array]:
    """The best ``count`` of each row's candidates, in order. If short, the last repeats."""
    kept = np.empty((len(values), count), np.float32)
    whose = np.empty((len(values), count), np.int32)
    for i in range(len(values)):
        lanes = load(pointer(values), i * LANES)
        for rank in range(count):
            kept[i, rank] = value = least(lanes)
            lane = lowest_bit(bits(lanes == value) | 1 << (LANES - 1))
            whose[i, rank] = partners[i, lane]
            if rank and value == np.inf:
                kept[i, rank], whose[i, rank] = kept[i, rank - 1], whose[i, rank - 1]
            lanes = select(lane_numbers(np.int32) == lane, np.float32(np.inf), lanes)
    return kept, whose


@kernel
def first_equals(words: Array) -> Array:
    """For each row of 32-bit words, the first row that equals it."""
    count, width = words.shape
    size = 1 << int(np.log2(count) + 2)
    table, firsts = np.full(size, -1, np.int32), np.arange(count).astype(np.int32)
    for i in range(count):
        code = 0
        for k in range(width):
            code = (code ^ (code >> 29) ^ words[i, k]) * 0x2545F4914F6CDD1D
        slot = (code >> 32) & (size - 1)
        while table[slot] >= 0 and firsts[i] == i:
            k = 0
            while k < width and words[table[slot], k] == words[i, k]:
                k += 1
            if k == width:
                firsts[i] = table[slot]
            slot = (slot + 1) & (size - 1)
        if firsts[i] == i:
            table[slot] = i
    return firsts


@kernel
def cell_means(rows: Array, order: Array, starts: Array) -> Array:
    """The plain mean of each run of the ordered rows, in their dtype."""
    means, sums = np.empty((len(starts) - 1, rows.shape[1]), rows.dtype), np.empty(rows.shape[1])
    for cell in range(len(means)):
        sums[:] = 0
        for i in order[starts[cell] : starts[cell + 1]]:
            for k in range(len(sums)):
                sums[k] += rows[i, k]
        for k in range(len(sums)):
            means[cell, k] = sums[k] / (starts[cell + 1] - starts[cell])
    return means
