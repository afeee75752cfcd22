"""The simplex on a cost matrix that fits in cache: Sinkhorn, a shortlist, then every arc."""

from typing import NamedTuple

import numpy as np

from dasksim.jit.memory import round_up
from dasksim.jit.policy import step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    advance,
    bits,
    greatest,
    lane_numbers,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    reinterpret,
    splat,
    store,
    total,
)
from dasksim.metrics.kernels.costs import ROWS
from dasksim.solvers.kernels.simplex import ArcList, pivot, pivot_list
from dasksim.solvers.kernels.sinkhorn import Marginal, log2, sharpen
from dasksim.solvers.kernels.start import GRADES, OPEN, finish_basis, ship_list, ship_row
from dasksim.solvers.kernels.tree import NEVER, SpanningTree, ceiling_of, node_at

SLACK = 8  # ticks by which an arc may undercut the basis: rounding makes ties differ by a few
_COLUMNS = 1 << 11  # a column and one of four rows ride in the low bits of a reduced cost
_ARCS_A_NODE = 12
_SHARPER = 0.28  # the blur of one stage of Sinkhorn's scaling, over that of the last


class Dense(NamedTuple):
    """A padded cost matrix, and what Sinkhorn's scaling derives from it.

    ``reduced`` is each cost less its row's and then its column's floor, over the mean of that.
    Only this part of a cost shapes the plan, and for far-apart sets float32 would lose it.
    """

    costs: Pointer
    row_floor: Pointer
    column_floor: Pointer
    reduced: Pointer
    plan: Pointer
    rows: Marginal
    columns: Marginal
    arcs: ArcList
    ranking: Pointer


@step
def dense_room(n: int, m: int) -> int:
    """The float64 values that `dense_in` lays out."""
    height, width = round_up(n, 16), round_up(m, 16)
    return 2 * height * width + (3 + 3 * _ARCS_A_NODE) * (height + width) + GRADES


@step
def _side_in(buffer: Pointer, count: int, room: int) -> Marginal:
    return Marginal(
        count, buffer, advance(buffer, room), advance(buffer, 2 * room), advance(buffer, 3 * room)
    )


@step
def dense_in(buffer: Pointer, n: int, m: int) -> Dense:
    """Lay out the matrix of n rows and m columns first in a buffer, and the rest behind it."""
    height, width = round_up(n, 16), round_up(m, 16)
    area, border = height * width, height + width
    floors = advance(buffer, area)
    single = reinterpret(advance(floors, border), np.float32)
    rows = _side_in(advance(single, 2 * area), height, height)
    columns = _side_in(advance(single, 2 * area + 4 * height), width, width)
    listed, capacity = advance(buffer, 2 * area + 3 * border), _ARCS_A_NODE * border
    ends = reinterpret(advance(listed, capacity), np.int32)
    arcs, ranking = ArcList(listed, ends, advance(ends, capacity)), advance(ends, 2 * capacity)
    plan = reinterpret(advance(single, area), np.int32)
    return Dense(
        buffer, floors, advance(floors, height), single, plan, rows, columns, arcs, ranking
    )


@step
def _survey(dense: Dense, height: int) -> tuple[float, float]:
    """Find the floors and the reduced costs; return the largest cost and the unit of those."""
    width, floor = dense.columns.length, dense.column_floor
    largest = summed = splat(0.0)
    for j in range(0, width, 8):
        store(floor, j, np.inf)
    for i in range(height):
        row, lowest = advance(dense.costs, i * width), splat(np.inf)
        for j in range(0, width, 16):
            lowest = minimum(lowest, minimum(load(row, j), load(row, j + 8)))
            largest = maximum(largest, maximum(load(row, j), load(row, j + 8)))
        dense.row_floor[i] = base = least(lowest)
        for j in range(0, width, 16):
            low, high = load(row, j) - base, load(row, j + 8) - base
            store(floor, j, minimum(load(floor, j), low))
            store(floor, j + 8, minimum(load(floor, j + 8), high))
            summed += low + high
    for j in range(0, width, 8):
        summed -= load(floor, j) * height
    unit = max(total(summed) / (height * width), greatest(largest) * 1e-14, 1e-290)
    for i in range(height):
        row, base = advance(dense.costs, i * width), dense.row_floor[i]
        for j in range(0, width, 16):
            low = (load(row, j) - base - load(floor, j)) * (1 / unit)
            high = (load(row, j + 8) - base - load(floor, j + 8)) * (1 / unit)
            store(dense.reduced, i * width + j, minimum(narrow(low, high), 32.0))
    for k in range(height * width, dense.rows.length * width, 16):
        store(dense.reduced, k, 0.0)
    return greatest(largest), unit


@step
def _weigh(side: Marginal, tree: SpanningTree, first: int, count: int, whole: float) -> None:
    for k in range(round_up(count, 16)):
        side.mass[k] = (node_at(tree.nodes, first + k).flow / whole if k < count else 0.0) + 1e-9
        side.potential[k], side.scaling[k] = 0, 1


@step
def _dual_bound(tree: SpanningTree, dense: Dense, unit: float, whole: float) -> float:
    """A lower bound: the dual value of the columns' potentials and their c-transform."""
    width, potential = dense.columns.length, dense.columns.potential
    for j in range(tree.sinks, width):
        potential[j] = potential[tree.sinks - 1]  # padding repeats the last column
    bound = 0.0
    for j in range(tree.sinks):
        share = node_at(tree.nodes, j).flow / whole
        bound += share * (dense.column_floor[j] + potential[j] * unit)
    for i in range(tree.sources):
        lowest = splat(np.float32(np.inf))
        for j in range(0, width, 16):
            lowest = minimum(lowest, load(dense.reduced, i * width + j) - load(potential, j))
        share = node_at(tree.nodes, width + i).flow / whole
        bound += share * (dense.row_floor[i] + least(lowest) * unit)
    return bound * (1 - 1e-11) - 1e-4 * unit  # well beyond all that float32 can round away


@step
def _list_arcs(tree: SpanningTree, dense: Dense, blur: float, share: float) -> int:
    """Shortlist the arcs on which the blurred plan moves 2 ** ``share`` of either end's mass."""
    rows, columns, arcs, width = dense.rows, dense.columns, dense.arcs, dense.columns.length
    for side in (rows, columns):
        for k in range(0, side.length, 16):
            store(side.sums, k, (log2(load(side.mass, k)) - share) * blur)
    for j in range(tree.sinks, width):
        columns.potential[j] = -1e30
    count, capacity = 0, _ARCS_A_NODE * (tree.sources + tree.sinks)
    for i in range(tree.sources):
        for left in range(0, width, 64):
            chosen = 0
            for j in range(left, min(left + 64, width), 16):
                gap = load(dense.reduced, i * width + j) - load(columns.potential, j)
                gap -= rows.potential[i]
                chosen |= bits(gap < maximum(load(columns.sums, j), rows.sums[i])) << (j - left)
            while chosen and count < capacity:
                j = left + lowest_bit(chosen)
                chosen &= chosen - 1
                arcs.tail[count], arcs.head[count] = width + i, j
                arcs.cost[count] = dense.costs[i * width + j]
                count += 1
    return count


@step
def _first_basis(
    tree: SpanningTree, dense: Dense, listed: int, unit: float, blur: float, ceiling: float
) -> None:
    """Turn the potentials into ticks, and ship on the shortlist and then row by row."""
    width, potential, per_cost = dense.columns.length, tree.potential, 2.0**52 / ceiling
    for j in range(tree.sinks):
        potential[j] = (dense.column_floor[j] + dense.columns.potential[j] * unit) * per_cost
    if listed:
        for i in range(tree.sources):
            potential[width + i] = (dense.row_floor[i] + dense.rows.potential[i] * unit) * -per_cost
        ship_list(tree, dense.arcs, listed, ceiling, blur * unit * per_cost, dense.ranking)
    for j in range(width):
        if j >= tree.sinks or tree.position[j] != OPEN:
            potential[j] = -NEVER
    for i in range(tree.sources):
        ship_row(tree, width + i, advance(dense.costs, i * width), ceiling)
    finish_basis(tree, ceiling)


@step
def _price(costs: Lanes, ceiling: float, source: int, sinks: Lanes, columns: Lanes) -> Lanes:
    """Reduced costs rounded down, which keeps their signs, with the column in the freed bits."""
    reduced = reinterpret(costs + ceiling, np.int64) + source - sinks
    return (reduced & -(ROWS * _COLUMNS)) | columns


@step
def _pivot_all(tree: SpanningTree, costs: Pointer, ceiling: float) -> None:
    """Price four rows at a time, and pivot on their best arc, until a whole round finds none."""
    width, height = tree.first_source, round_up(tree.sources, ROWS)
    sources, shift = advance(tree.potential, width), SLACK - reinterpret(ceiling, np.int64)
    i = clean = 0
    while clean < height:
        row, column = advance(costs, i * width), lane_numbers(np.int64)
        pa, pb = sources[i] + shift, sources[i + 1] + shift
        pc, pd = sources[i + 2] + shift, sources[i + 3] + shift
        a = b = c = d = splat(NEVER)
        for j in range(0, tree.sinks, 8):
            sinks = load(tree.potential, j)
            a = minimum(a, _price(load(row, j), ceiling, pa, sinks, column))
            b = minimum(b, _price(load(row, j + width), ceiling, pb, sinks, column))
            c = minimum(c, _price(load(row, j + 2 * width), ceiling, pc, sinks, column))
            d = minimum(d, _price(load(row, j + 3 * width), ceiling, pd, sinks, column))
            column += 8
        upper = minimum(a, b | _COLUMNS)
        best = least(minimum(upper, minimum(c | 2 * _COLUMNS, d | 3 * _COLUMNS)))
        clean += ROWS
        if best < 0:
            r, j = (best >> 11) & 3, best & (_COLUMNS - 1)
            pivot(tree, None, width + i + r, j, row[r * width + j], ceiling)
            clean = 0
        i = i + ROWS if i + ROWS < height else 0


@step
def _schedule(n: int, m: int) -> tuple[int, int, float, float]:
    """Sinkhorn's stages, sweeps a stage, first blur, and share to shortlist (0: no shortlist)."""
    arcs = n * m
    if n > 2000:  # pivots are dear in a large tree, and sweeps over few columns are cheap
        return 7, 8, 0.2, -7.0
    if arcs <= 40:
        return 0, 0, 0.1, 0.0
    if arcs <= 200:
        return 1, 4, 0.1, 0.0
    if arcs <= 1500:
        return 2, 4, 0.1, 0.0
    if arcs <= 15_000:
        return 4, 6, 0.1, -6.0
    if arcs <= 120_000:
        return 4, 8, 0.08, -8.0
    return 5, 9, 0.12, -7.0


@step
def solve_dense(tree: SpanningTree, dense: Dense, cutoff: float) -> float:
    """Make a just-begun basis optimal for ``dense.costs``, and return the ceiling of its ticks.

    Returns 0 instead, early, if the optimum is proven to be above ``cutoff``.
    """
    n, m = tree.sources, tree.sinks
    whole = 0.0
    for j in range(m):
        whole += node_at(tree.nodes, j).flow
    largest, unit = _survey(dense, n)
    ceiling = ceiling_of(largest)
    _weigh(dense.rows, tree, tree.first_source, n, whole)
    _weigh(dense.columns, tree, 0, m, whole)
    stages, sweeps, blur, share = _schedule(n, m)
    for stage in range(stages + 1):
        if cutoff < np.inf and _dual_bound(tree, dense, unit, whole) > cutoff:
            return 0.0
        if stage < stages:
            blur *= _SHARPER if stage else 1.0
            sharpen(dense.reduced, dense.plan, dense.rows, dense.columns, blur, sweeps)
    listed = _list_arcs(tree, dense, blur, share) if share else 0
    _first_basis(tree, dense, listed, unit, blur, ceiling)
    run = 8 + int(0.4 * np.sqrt(listed))
    pivot_list(tree, None, dense.arcs, listed, run, ceiling, SLACK, NEVER)
    _pivot_all(tree, dense.costs, ceiling)
    return ceiling
