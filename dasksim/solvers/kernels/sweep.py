"""Matrix-free passes over all arcs, which find each node's best few and prove that none is missed.

The arcs are cut into square patches of neighbouring points. A patch remembers a lower bound on
its reduced costs; as potentials settle, the bound shows most patches clean without a look.
"""

from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    advance,
    lane_numbers,
    least,
    load,
    minimum,
    pointer,
    reinterpret,
    select,
    splat,
    store,
)
from dasksim.metrics.kernels.costs import ROWS, Ground, fill
from dasksim.solvers.kernels.basis import NEVER, tree_in
from dasksim.solvers.kernels.naive import weighted_rows
from dasksim.solvers.kernels.shortlist import Shortlist, shortlist_in
from dasksim.solvers.kernels.start import ship_row

ROW_BEST, COLUMN_BEST = 8, ROWS
SEEN = 32


class Packed(NamedTuple):
    """`Ground`, as arrays."""

    formula: int
    parameter: float
    table: Array
    rows: Array
    panels: Array


class Best(NamedTuple):
    """The best arc of each row in each lane, and of each column in each fourth row.

    Neighbours are numbered together and so fall in different lanes: these are nearly each node's
    best arcs overall, for no branch. A key is a reduced cost rounded down to ``mask``, with the
    arc's other end in the low bits.
    """

    row_keys: Array
    row_costs: Array
    column_keys: Array
    column_costs: Array
    mask: int


@step
def _ground(packed: Packed) -> Ground:
    table, rows, panels = pointer(packed.table), pointer(packed.rows), pointer(packed.panels)
    return Ground(packed.formula, packed.parameter, table, rows, panels, packed.rows.shape[1])


@step
def _scan_row(
    costs: Pointer, i: int, left: int, width: int, potential: Pointer, ceiling: float, best: Best
) -> Lanes:
    """Record the best arcs in part of row i, and return its least keys."""
    columns = best.column_keys.shape[1]
    source = potential[columns + i] - reinterpret(ceiling, np.int64)
    column_keys = advance(pointer(best.column_keys), i % COLUMN_BEST * columns + left)
    column_costs = advance(pointer(best.column_costs), i % COLUMN_BEST * columns + left)
    keys, kept, column = splat(NEVER), splat(0.0), lane_numbers(np.int64) + left
    for j in range(0, width, 8):
        cost = load(costs, j)
        reduced = reinterpret(cost + ceiling, np.int64) + source - load(potential, left + j)
        by_row, by_column = (reduced & best.mask) | column, (reduced & best.mask) | i
        keys, kept = minimum(keys, by_row), select(by_row < keys, cost, kept)
        held = load(column_keys, j)
        store(column_keys, j, minimum(held, by_column))
        store(column_costs, j, select(by_column < held, cost, load(column_costs, j)))
        column += 8
    row_keys, row_costs = pointer(best.row_keys), pointer(best.row_costs)
    held = load(row_keys, i * ROW_BEST)
    store(row_keys, i * ROW_BEST, minimum(held, keys))
    store(row_costs, i * ROW_BEST, select(keys < held, kept, load(row_costs, i * ROW_BEST)))
    return keys


@kernel
def sweep_patches(
    packed: Packed,
    potential: Array,
    ceiling: float,
    bounds: Array,
    margin: int,
    start: int,
    stop: int,
    best: Best,
    patch: Array,
) -> None:
    """Price the patches in rows ``start:stop`` of ``bounds`` whose bound is below ``margin``."""
    ground, side = _ground(packed), len(patch)
    n, columns = len(best.row_keys), best.column_keys.shape[1]
    for band in range(start, stop):
        top = band * side
        height = min(side, n - top)
        for left in range(0, columns, side):
            if bounds[band, left // side] >= margin:
                continue
            width, lowest = min(side, columns - left), splat(NEVER)
            fill(ground, top, height, left, width, pointer(patch), side)
            for r in range(height):
                row = advance(pointer(patch), r * side)
                keys = _scan_row(row, top + r, left, width, pointer(potential), ceiling, best)
                lowest = minimum(lowest, keys)
            bounds[band, left // side] = least(lowest) & best.mask


@step
def _append(
    arcs: Shortlist, count: int, seen: Pointer, i: int, j: int, first: int, cost: float
) -> int:
    """List an arc, unless a small table of each row's recent sinks shows that it is listed."""
    slot = i * SEEN + j % SEEN
    arcs.source[count], arcs.sink[count], arcs.cost[count] = first + i, j, cost
    fresh: int = seen[slot] != j
    seen[slot] = j
    return count + fresh


@kernel
def harvest(best: Best, limit: int, buffer: Array, capacity: int, count: int, seen: Array) -> int:
    """Add to a shortlist the best arcs whose keys are below ``limit``; return its new length."""
    arcs, first = shortlist_in(pointer(buffer), capacity), best.column_keys.shape[1]
    for lane in range(ROW_BEST):  # lane by lane, so that consecutive arcs share no node
        for i in range(len(best.row_keys)):
            key, cost = best.row_keys[i, lane], best.row_costs[i, lane]
            if key < limit:
                count = _append(arcs, count, pointer(seen), i, key & ~best.mask, first, cost)
    for lane in range(COLUMN_BEST):
        for j in range(first):
            key, cost = best.column_keys[lane, j], best.column_costs[lane, j]
            if key < limit:
                count = _append(arcs, count, pointer(seen), key & ~best.mask, j, first, cost)
    return count


@kernel
def ship_rest(
    buffer: Array,
    n: int,
    m: int,
    packed: Packed,
    sources: Array,
    sinks: Array,
    bids: Array,
    ceiling: float,
    start: int,
    stop: int,
    strip: Array,
) -> None:
    """`ship_row` for ``sources[start:stop]``; ``packed`` holds just these sources and sinks."""
    tree, ground, width = tree_in(pointer(buffer), n, m), _ground(packed), len(bids)
    for i in range(start, stop):
        if i % ROWS == 0:
            fill(ground, i, ROWS, 0, width, pointer(strip), width)
        costs = advance(pointer(strip), i % ROWS * width)
        ship_row(tree, sources[i], costs, pointer(sinks), pointer(bids), width, ceiling)


@kernel
def fill_rows(packed: Packed, top: int, out: Array) -> None:
    """The whole rows of costs from ``top`` on, as many as the padded ``out`` has."""
    height, width = out.shape
    fill(_ground(packed), top, height, 0, width, pointer(out), width)


@kernel
def naive_rows(packed: Packed, p: Array, start: int, stop: int, q: Array, scratch: Array) -> float:
    """The part of d_NT that comes from rows ``start:stop``."""
    ground = _ground(packed)
    return weighted_rows(ground, pointer(p), start, stop, pointer(q), len(q), pointer(scratch))
