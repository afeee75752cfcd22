"""Matrix-free passes over all arcs, which find each node's best few and prove that none is missed.

The arcs are cut into square patches of neighbouring points, and those into tiles. A patch
remembers a lower bound on its reduced costs. Where that is too low, a tangent plane may clear the
patch or some of its tiles; only the remaining tiles have their costs computed.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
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
    pointer,
    reinterpret,
    select,
    splat,
    sqrt,
    store,
)
from dasksim.metrics.kernels.costs import EUCLIDEAN, SQEUCLIDEAN, Ground, fill
from dasksim.solvers.kernels.network import ArcArrays, arc_list
from dasksim.solvers.kernels.rectangles import GroundArrays, ground_of
from dasksim.solvers.kernels.tangents import ClusterArrays, clusters_of, tangent_bound
from dasksim.solvers.kernels.tree import NEVER

ROW_BEST, COLUMN_BEST = 8, 4
TILE = 32
SEEN = 32


class Prices(NamedTuple):
    """What a pass looks for: arcs whose reduced cost under ``potential`` is below ``margin``.

    They are ranked by a key: that cost plus the exclusive or of their two nodes' ``noise``. Where
    many arcs tie, the noise keeps all rows from choosing the same few columns.
    """

    potential: Array
    noise: Array
    ceiling: float
    margin: int


class BestArcs(NamedTuple):
    """The best arc of each row in each lane, and of each column in each fourth row.

    Neighbours are numbered together and so fall in different lanes: these are nearly each node's
    best arcs overall, for no sorting. An arc is held as its key and its other end.
    """

    row_keys: Array
    row_ends: Array
    column_keys: Array
    column_ends: Array


@step
def _in_ticks(bound: float, ceiling: float) -> int:
    share = bound / ceiling
    return int(min(share, 256.0) * 2.0**52) - 1 if share > -256.0 else -NEVER


@step
def _screen(
    tile: Pointer, height: int, width: int, sources: Pointer, sinks: Pointer, squared: bool
) -> tuple[int, float]:
    """A bit for each row in which a cost and its two terms sum to less than 0.

    If there is none, a lower bound on those sums too. ``squared`` costs are spared their roots.
    """
    rows, overall, largest = 0, splat(np.inf), splat(1e-300)
    for r in range(height):
        lowest = splat(np.inf)
        for j in range(0, width, 8):
            cost, terms = load(tile, r * TILE + j), load(sinks, j) + sources[r]
            if squared:
                terms, largest = minimum(terms, 0.0), maximum(largest, cost)
                lowest = minimum(lowest, cost - terms * terms)
            else:
                lowest = minimum(lowest, cost + terms)
        overall = minimum(overall, lowest)
        rows |= int(bits(lowest < 0.0) != 0) << r
    return rows, least(overall) / (2.001 * math.sqrt(greatest(largest)) if squared else 1.001)


@step
def _record(
    tile: Pointer, rows: int, top: int, left: int, squared: bool, at: Prices, best: BestArcs
) -> int:
    """Record the best arcs in some rows of a tile, and return their least reduced cost.

    A cost above the ceiling counts as the ceiling, which keeps every lower bound true.
    """
    first, potential, noise = best.column_keys.shape[1], pointer(at.potential), pointer(at.noise)
    lowest = splat(at.margin)
    while rows:
        i, rows = top + lowest_bit(rows), rows & (rows - 1)
        costs, lane = advance(tile, (i - top) * TILE - left), (i & (COLUMN_BEST - 1)) * first
        column_keys = advance(pointer(best.column_keys), lane)
        column_ends = advance(pointer(best.column_ends), lane)
        keys = load(pointer(best.row_keys), i * ROW_BEST)
        ends = load(pointer(best.row_ends), i * ROW_BEST)
        source = potential[first + i] - reinterpret(at.ceiling, np.int64)
        for j in range(left, min(left + TILE, first), 8):
            cost = minimum(sqrt(load(costs, j)) if squared else load(costs, j), at.ceiling)
            reduced = reinterpret(cost + at.ceiling, np.int64) + source - load(potential, j)
            if bits(reduced < at.margin):
                key = reduced + (load(noise, j) ^ noise[first + i])
                key, held = select(reduced < at.margin, key, NEVER), load(column_keys, j)
                ends = select(key < keys, lane_numbers(np.int64) + j, ends)
                keys, lowest = minimum(keys, key), minimum(lowest, reduced)
                store(column_keys, j, minimum(held, key))
                store(column_ends, j, select(key < held, i, load(column_ends, j)))
        store(pointer(best.row_keys), i * ROW_BEST, keys)
        store(pointer(best.row_ends), i * ROW_BEST, ends)
    return int(least(lowest))


@kernel
def price_patches(
    packed: GroundArrays,
    at: Prices,
    bounds: Array,
    bands: tuple[int, int],
    patches: tuple[ClusterArrays, ClusterArrays],
    tiles: tuple[ClusterArrays, ClusterArrays],
    best: BestArcs,
    scratch: Array,
) -> None:
    """Price the patches in some rows of ``bounds`` whose bound is below the margin.

    The sources' terms include the margin, so the bounds found here are of the excess over it.
    """
    ground, tile, side = ground_of(packed), pointer(scratch), patches[0].length
    formula, squared = packed.formula, packed.formula == EUCLIDEAN
    if squared:
        ground = Ground(
            SQEUCLIDEAN, 0.0, ground.table, ground.rows, ground.panels, ground.dims, 1.0
        )
    slope, n, first = advance(tile, TILE * TILE), len(best.row_keys), best.column_keys.shape[1]
    sources, sinks = clusters_of(tiles[0]), clusters_of(tiles[1])
    many_sources, many_sinks = clusters_of(patches[0]), clusters_of(patches[1])
    for i in range(*bands):
        for j in range(bounds.shape[1]):
            if bounds[i, j] < at.margin and side > TILE:
                excess = tangent_bound(formula, many_sources, i, many_sinks, j, slope)
                bounds[i, j] = at.margin + _in_ticks(excess, at.ceiling)
            if bounds[i, j] >= at.margin:
                continue
            lowest = NEVER
            for top in range(i * side, min((i + 1) * side, n), TILE):
                for left in range(j * side, min((j + 1) * side, first), TILE):
                    rows, height, width = 0, min(TILE, n - top), min(TILE, first - left)
                    excess = tangent_bound(
                        formula, sources, top // TILE, sinks, left // TILE, slope
                    )
                    if not excess >= 0:
                        fill(ground, top, height, left, width, tile, TILE)
                        terms = advance(sources.terms, top), advance(sinks.terms, left)
                        rows, excess = _screen(tile, height, width, *terms, squared)
                    if rows:
                        lowest = min(lowest, _record(tile, rows, top, left, squared, at, best))
                    else:
                        lowest = min(lowest, at.margin + max(0, _in_ticks(excess, at.ceiling)))
            bounds[i, j] = lowest


@step
def _append(
    arcs: ArcArrays, count: int, seen: Pointer, tail: int, head: int, key: int, at: Prices
) -> int:
    """List an arc, unless a small table of each tail's heads shows that it is listed."""
    listed, potential, noise = arc_list(arcs), pointer(at.potential), pointer(at.noise)
    ticks = key - (noise[tail] ^ noise[head]) - potential[tail] + potential[head]
    listed.tail[count], listed.head[count] = tail, head
    listed.cost[count] = ticks * 2.0**-52 * at.ceiling
    slot = tail * SEEN + head % SEEN
    fresh: int = seen[slot] != head
    seen[slot] = head
    return count + fresh


@kernel
def list_best(best: BestArcs, at: Prices, arcs: ArcArrays, seen: Array) -> int:
    """Add the best arcs to a list, and return its new length. ``seen`` arrives full of -1."""
    count, first, table = arcs.length, best.column_keys.shape[1], pointer(seen)
    for k in range(count):
        seen[arcs.tail[k], arcs.head[k] % SEEN] = arcs.head[k]
    for lane in range(ROW_BEST):  # lane by lane, so that consecutive arcs share no node
        for i in range(len(best.row_keys)):
            key, j = best.row_keys[i, lane], best.row_ends[i, lane]
            if key < NEVER:
                count = _append(arcs, count, table, first + i, j, key, at)
    for lane in range(COLUMN_BEST):
        for j in range(first):
            key, i = best.column_keys[lane, j], best.column_ends[lane, j]
            if key < NEVER:
                count = _append(arcs, count, table, first + i, j, key, at)
    return count
