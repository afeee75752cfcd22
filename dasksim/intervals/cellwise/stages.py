"""The stages that bound a pair from cells that its sets share. They need a true metric."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.cloud import Cloud, inside, tally
from dasksim.cells.kernels.cells import group_by
from dasksim.cells.survey import Call, SetPart, WeightedSample, fold, item, pool, skippable
from dasksim.cells.tree import CellTree, TreeBuilder
from dasksim.core.block import Array
from dasksim.intervals.bounds import centroid_gap, naive_bounds
from dasksim.intervals.cellwise import lower, upper
from dasksim.intervals.cellwise.levels import CellLevels
from dasksim.intervals.policy import is_resident
from dasksim.intervals.proof import Proof, SetPair

# The cells of the first plan, which is solved whole; and the most in the next, which it guides.
_COARSE, _FINER = 768, 48 * 768
_TIPS = 192  # the most cones in a Lipschitz function
_BLOCK = 200  # rows a side
# A pass is made for a gain of this share of the allowed width, or for closing the interval.
_WORTHWHILE = 0.15
# Fine cells are made if their radius would be at most this many times the allowed width of d_KW,
# or less in over three dimensions.
_USEFUL_RADIUS = 4.0
# Blocks are solved if the interval that they should give is at most this many times too wide.
_PROMISING = 1.25


class Partition(NamedTuple):
    """Cells that the two sets share.

    Attributes
    ----------
    proof, tree
    origins : a row in each cell
    dims : about how many the points fill; None if only coarse cells were worth making
    """

    proof: Proof
    tree: CellTree
    origins: Array
    dims: float | None


class CellGuide(NamedTuple):
    """What the cells leave for the blocks.

    Attributes
    ----------
    partition, plan
    finest : the sets as their finest cells, if they are too large to be solved as points
    """

    partition: Partition
    plan: upper.CellPlan
    finest: tuple[Cloud, Cloud] | None


class _Findings(NamedTuple):
    proof: Proof
    cones: lower.Cones | None = None
    guide: CellGuide | None = None


def finest_cells(pair: SetPair) -> int:
    count = max(pair.counts)
    if is_resident(count, pair.dims):
        return max(min(count // 32, 2**15), 64)
    return min(3 * 2**16, 2**21 // pair.dims)


def bound_by_cells(
    call: Call, proof: Any, samples: Any, a: Sequence[Any], b: Sequence[Any]
) -> tuple[Any, Any]:
    """The proof from the cells alone, and a `CellGuide` or None."""
    partition = call(_partition, proof, samples)
    sums = (
        fold(call, _total, [call(_tally, partition, side, part) for part in parts])
        for side, parts in enumerate((a, b))
    )
    findings = call(_examine, partition, *sums)
    proof, cones, guide = (call(item, findings, k) for k in range(3))
    means = (
        [call(_mean_height, proof, cones, side, part) for part in parts]
        for side, parts in enumerate((a, b))
    )
    return call(_lower_bound, proof, *means), guide


def bound_by_blocks(
    call: Call, proof: Any, guide: Any, a: Sequence[Any], b: Sequence[Any], shares: int
) -> Any:
    """The proof after small blocks of the finest rows are each solved exactly."""
    guide = call(_promising, proof, guide)
    clouds = [
        [call(_gather, guide, side, part) for part in parts] for side, parts in enumerate((a, b))
    ]
    costs = [call(_solve_blocks, guide, *clouds, share, shares) for share in range(shares)]
    return call(_upper_bound, proof, costs)


def bound_by_dealt_blocks(
    call: Call, proof: Any, guide: Any, a: Sequence[Any], b: Sequence[Any], shares: int
) -> Any:
    """`bound_by_blocks` on the points of sets too large for a task: each is dealt what it needs."""
    guide = call(_promising, proof, call(_for_points, guide))
    dealt = [
        [call(_deal_out, guide, side, part, shares) for part in parts]
        for side, parts in enumerate((a, b))
    ]
    costs = []
    for share in range(shares):
        clouds = ([call(item, each, share) for each in side] for side in dealt)
        costs.append(call(_solve_blocks, guide, *clouds, share, shares))
    return call(_upper_bound, proof, costs)


def _partition(proof: Proof, samples: tuple[WeightedSample, WeightedSample]) -> Partition:
    pair, frame = proof.pair, proof.frame
    _, rows, mass = pool(frame.in_roles(*samples), (1, 1))
    cells = finest_cells(pair)
    radius, dims, naive = _scaling(pair, rows, mass)
    useful = _USEFUL_RADIUS * proof.allowed_width * naive * min(3 / dims, 1) ** 2
    if not (is_fine := pair.policy.metric.euclidean and radius * cells ** (-1 / dims) <= useful):
        cells, stride = min(cells, _COARSE // 2), len(rows) // (8 * _COARSE) + 1
        rows, mass = rows[::stride].copy(), mass[::stride].copy()
    builder = TreeBuilder(rows, mass, cells, pair.policy.seed, copy=None).grow()
    nodes, leaves = builder.nodes, builder.leaves()
    affine = pair.policy.metric.affine
    origins = nodes.centre[leaves] if affine else nodes.rows[builder.central_rows(leaves)]
    return Partition(proof, builder.tree(), origins, dims if is_fine else None)


def _scaling(pair: SetPair, rows: Array, mass: Array) -> tuple[float, float, float]:
    """r and d such that k cells have a mean radius of about r k^(-1/d); and about d_NT."""
    stride = len(rows) // 4096 + 1
    rows, mass, radii = rows[::stride], mass[::stride], []
    counts = max(len(rows) // 256, 1), max(len(rows) // 16, 2)
    for cells in 1, *counts:
        builder = TreeBuilder(rows, mass, cells, pair.policy.seed).grow()
        leaves = builder.leaves()
        radii.append(float(builder.nodes.mass[leaves] @ builder.nodes.spread[leaves] / mass.sum()))
    if not 0 < radii[2] < radii[1]:
        return radii[2], pair.dims, radii[0]
    dims = min(math.log(counts[1] / counts[0]) / math.log(radii[1] / radii[2]), pair.dims)
    dims = max(dims, 1.0)
    return radii[2] * counts[1] ** (1 / dims), dims, 1.3 * radii[0]


def _tally(partition: Partition, side: int, part: SetPart) -> Array:
    frame = partition.proof.frame
    rows, mass = frame.load(side, part)
    return tally(frame.space, rows, mass, partition.tree.locate(rows), partition.origins)


def _total(sums: list[Array]) -> Array:
    return reduce(np.add, sums)


def _examine(partition: Partition, a: Array, b: Array) -> _Findings:
    """Prove all that follows from the cells, and say what else is worth a pass over the points."""
    proof, space = partition.proof, partition.proof.frame.space
    levels = CellLevels(space, partition.tree, partition.origins, *proof.frame.in_roles(a, b))
    plan = upper.coarse_plan(space, *levels[_COARSE])
    gap = centroid_gap(space, *levels[_COARSE])[1] if space.metric.norm else 0.0
    proof = proof.proving_naive(naive_bounds(space, *levels[_COARSE])).proving(gap, plan.cost)
    if proof.is_beyond or (proof.is_settled and proof.cost.low > 0):
        return _Findings(proof)

    if is_fine := partition.tree.size > _COARSE:
        plan = upper.finer_plan(space, plan, *levels[_FINER], 2 * _BLOCK)
    forecast = lower.forecast(space, levels[2 * _COARSE], levels[4 * _COARSE], _TIPS)
    proof = replace(proof.proving(high=plan.cost), estimate=forecast.estimate)
    if is_fine and proof.excess > 1 and proof.naive_doubt > _WORTHWHILE / 3:
        proof = proof.proving_naive(naive_bounds(space, *levels[4 * _COARSE]))

    raised, has_blocks = proof.proving(low=forecast.bound), partition.dims is not None
    closes = not raised.needs_cost and raised.excess < proof.excess and not proof.is_settled
    helps = closes or (has_blocks and raised.excess < proof.excess - _WORTHWHILE)
    finest = None if is_resident(max(proof.pair.counts), proof.pair.dims) else levels.finest
    guide = CellGuide(partition, plan, finest) if has_blocks else None
    return _Findings(proof, forecast.cones if helps else None, guide)


@skippable
def _mean_height(proof: Proof, cones: lower.Cones, side: int, part: SetPart) -> lower.Mean:
    return cones.mean(proof.frame.space, *proof.frame.load(side, part))


def _lower_bound(proof: Proof, a: list[Any], b: list[Any]) -> Proof:
    return (
        proof if a[0] is None else proof.proving(low=lower.difference(*proof.frame.in_roles(a, b)))
    )


@skippable
def _promising(proof: Proof, guide: CellGuide) -> CellGuide | None:
    """The interval should shrink as the gaps between rows do, from the cells to the finest."""
    rows = max(proof.pair.counts) if guide.finest is None else guide.partition.tree.size
    shrinking = (len(guide.plan.a.mass) / rows) ** (1 / (guide.partition.dims or 1))
    return guide if proof.needs_cost and proof.cost_excess * shrinking <= _PROMISING else None


@skippable
def _gather(guide: CellGuide, side: int, part: SetPart) -> Cloud | None:
    """The points of a part, in the order of their cells."""
    if guide.finest is not None:
        return None
    (rows, mass), tree = guide.partition.proof.frame.load(side, part), guide.partition.tree
    cells = tree.locate(rows)
    return Cloud(rows, mass, cells).take(group_by(cells, tree.size)[0])


@skippable
def _for_points(guide: CellGuide) -> CellGuide:
    return guide._replace(finest=None)


@skippable
def _deal_out(guide: CellGuide, side: int, part: SetPart, shares: int) -> list[Cloud]:
    """The points of a part that each share of the blocks needs."""
    cloud, plan = _gather(guide, side, part), guide.plan
    assert cloud is not None
    if side == guide.partition.proof.frame.swapped:
        return [inside([cloud], plan.a, region)[0] for region in _regions(guide, shares)]
    cells = (upper.served_cells(plan, region) for region in _regions(guide, shares))
    return [inside([cloud], plan.b, each)[0] for each in cells]


def _regions(guide: CellGuide, shares: int) -> list[Array]:
    return np.array_split(np.arange(len(guide.plan.a.mass)), shares)


@skippable
def _solve_blocks(
    guide: CellGuide, a: list[Cloud], b: list[Cloud], share: int, shares: int
) -> float:
    frame = guide.partition.proof.frame
    x, y = frame.in_roles(a, b) if guide.finest is None else ([each] for each in guide.finest)
    region = _regions(guide, shares)[share]
    slack = 0.0 if share else sum(part.slack for part in x + y)
    if not len(region):
        return slack
    return slack + upper.finer_cost(frame.space, guide.plan, x, y, _BLOCK, region)


def _upper_bound(proof: Proof, costs: list[Any]) -> Proof:
    return proof if costs[0] is None else proof.proving(high=sum(costs))
