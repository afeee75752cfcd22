"""The levels of one set of a pair, from its parts: in one task, or a shard at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasksim.cells.kernels.cells import group_by
from dasksim.cells.survey import Call, SetPart, item, skippable
from dasksim.cells.tree import CellTree, TreeBuilder
from dasksim.core.block import Array
from dasksim.core.digests import hash_spans
from dasksim.intervals.pointwise.costs import Rounding, joined
from dasksim.intervals.pointwise.levels import (
    THINNING,
    CellOrder,
    Level,
    OrderCache,
    Shard,
    cell_orders,
    merged,
    shard_counts,
    shard_of,
)
from dasksim.intervals.pointwise.sinkhorn import Unplaced
from dasksim.intervals.policy import is_resident
from dasksim.intervals.proof import Proof, SetPair

_CELLS_A_SHARD, _SAMPLED_A_CELL = 16, 64
_VALUES_AT_ONCE = 2**17


def levels_of(
    call: Call, pair: SetPair, proof: Any, rounding: Any, parts: Sequence[Sequence[Any]], cache: Any
) -> tuple[list[Level], ...]:
    """The levels of the two sets, in their roles."""
    costs, sides = call(item, rounding, 0), []
    for side, count in enumerate(pair.counts):
        counts = shard_counts(count)
        if is_resident(count, pair.dims):
            whole = call(_index, proof, rounding, cache, side, list(parts[side]))
            levels = (call(item, whole, level) for level in range(len(counts)))
            pairs = zip(levels, counts, strict=True)
            sides.append([[call(item, level, k) for k in range(n)] for level, n in pairs])
        else:
            sides.append(_streamed(call, pair, proof, rounding, side, parts[side]))
    if pair.counts[0] == pair.counts[1]:  # only the points can tell which takes the first role
        both = [list(zip(*level, strict=True)) for level in zip(*sides, strict=True)]
        sides = [
            [[call(_in_role, proof, k, *two) for two in level] for level in both] for k in (0, 1)
        ]
    elif pair.counts[0] < pair.counts[1]:
        sides.reverse()
    return tuple([Level.of(call, costs, shards) for shards in side] for side in sides)


@skippable
def _in_role(proof: Proof, role: int, a: Shard, b: Shard) -> Shard:
    return proof.frame.in_roles(a, b)[role]


@skippable
def _index(
    proof: Proof, rounding: Rounding, cache: OrderCache, side: int, parts: list[SetPart]
) -> list[list[Shard]]:
    frame, count = proof.frame, proof.pair.counts[side]
    counts = shard_counts(count)

    def order() -> list[CellOrder]:
        # Unscaled, so that no other set has a say. Only a formula's features are coordinates.
        convert = np.asarray if rounding.costs.formula is None else frame.space.features
        rows, mass = _gathered(proof, side, parts, count, convert)
        return cell_orders(rows, mass, len(counts), proof.pair.policy.seed)

    orders = cache.get(tuple(hash_spans(part.read()) for part in parts), order)
    rows, _ = _gathered(proof, side, parts, count, lambda x: rounding.stored(frame.space.scaled(x)))
    return [Shard.cut(rows, *each) for each in zip(orders, counts, strict=True)]


def _gathered(
    proof: Proof, side: int, parts: list[SetPart], count: int, convert: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """A whole set's converted rows and their masses, made a few at a time."""
    frame = proof.frame
    like = convert(frame.pivot / frame.space.scale)
    rows, mass, end = np.empty((count, like.shape[1]), like.dtype), np.empty(count), 0
    for part in parts:
        _, some, shares = frame.totals[side].load(part, frame.space.metric)
        mass[end : end + len(shares)] = shares
        for start in range(0, len(some), step := _VALUES_AT_ONCE // some.shape[1] + 1):
            run = convert(some[start : start + step])
            rows[end : end + len(run)], end = run, end + len(run)
    return rows[:end], mass[:end]


def _streamed(
    call: Call, pair: SetPair, proof: Any, rounding: Any, side: int, parts: Sequence[Any]
) -> list[list[Any]]:
    """Deal the points to regions of space, each a shard. A coarser shard samples a few of those."""
    count, seed = pair.counts[side], pair.policy.seed
    first, *coarser = shard_counts(count)
    stride = max(count // (first * _CELLS_A_SHARD * _SAMPLED_A_CELL), 1)
    sample = [call(_every, proof, rounding, side, part, stride) for part in parts]
    regions = call(_regions, rounding, sample, first, seed)
    dealt = [call(_deal, proof, rounding, regions, side, part, first) for part in parts]
    pieces = ([call(item, each, k) for each in dealt] for k in range(first))
    levels = [[call(_shard, rounding, each, count, first, seed) for each in pieces]]
    for shards in coarser:
        step = len(levels[-1]) // shards
        runs = (levels[-1][k * step : (k + 1) * step] for k in range(shards))
        size = -(-count // (shards * THINNING ** len(levels)))
        levels.append([call(_shard, rounding, run, size, shards, seed) for run in runs])
    return levels


@skippable
def _every(proof: Proof, rounding: Rounding, side: int, part: SetPart, stride: int) -> Array:
    return rounding.stored(proof.frame.load(side, part)[0][::stride].copy())


@skippable
def _regions(
    rounding: Rounding, sample: list[Array], count: int, seed: int
) -> tuple[CellTree, Array]:
    """Cells, and the region of each: a run of cells with its share of the points."""
    rows = np.concatenate(sample)
    builder = TreeBuilder(rows, np.ones(len(rows)), count * _CELLS_A_SHARD, seed).grow()
    starts = builder.nodes.start[builder.leaves()]
    return builder.tree(), (starts * count // len(rows)).astype(np.int32)


@skippable
def _deal(
    proof: Proof,
    rounding: Rounding,
    regions: tuple[CellTree, Array],
    side: int,
    part: SetPart,
    count: int,
) -> list[Unplaced]:
    (rows, mass), (tree, region) = proof.frame.load(side, part), regions
    if not len(rows):
        return [Unplaced(rounding.costs.pivot[:0], mass)] * count
    rows = rounding.stored(rows)
    picks, mass = merged(rows, mass)
    order, cuts = group_by(region[tree.locate(rows.astype(np.float64))[picks]], count)
    return [
        Unplaced(rows.take(picks[run], axis=0), mass[run]) for run in np.split(order, cuts[1:-1])
    ]


@skippable
def _shard(rounding: Rounding, pieces: list[Any], size: int, shards: int, seed: int) -> Shard:
    """The shard of some pieces of a set, sampled if they have over ``size`` points."""
    rows, mass = joined([Unplaced(each.rows, each.mass) for each in pieces])
    return shard_of(rows, mass, size, shards, seed)
