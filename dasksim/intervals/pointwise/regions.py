"""The stage that bounds a pair from its points, for sets that no task can hold.

Samples of the two sets are solved first. Their plan cuts the first set into regions, and says how
each point of the second is shared among them. Each region is then solved by itself, from the
samples' potentials. The plans, with one for all that they leave over, make a plan for the pair, and
the potentials are checked against each other as any others are.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dasksim.cells.survey import Call, SetPart, WeightedSample, now, skippable
from dasksim.core.block import Array
from dasksim.intervals.pointwise import multiscale, stages
from dasksim.intervals.pointwise.costs import Rounding
from dasksim.intervals.pointwise.duality import Priced, Transforming, dual_bound, expected_loss
from dasksim.intervals.pointwise.levels import (
    THINNING,
    Level,
    cell_orders,
    level_count,
    levels_of,
    merged,
)
from dasksim.intervals.pointwise.multiscale import Problem, Solution, Unplaced
from dasksim.intervals.pointwise.search import Probing, find_partners
from dasksim.intervals.proof import Proof, SetPair

_REGION_POINTS = 2**18  # in few dimensions; a cut loses more in many
_USUAL_TASKS, _VALUES_A_TASK = 32, 2**24
_TASKS_A_LEFTOVER = 8
_LEAST_SHARE = 0.15  # of a point's largest, for a region to get any of it
# A region has another round if its duality gap is over this share of the allowed width.
_GAP_SHARE = 0.45


class _Routing(NamedTuple):
    """A set's sample, and the share of each of its points that goes to each region."""

    sample: Level
    shares: Any


class _Start(NamedTuple):
    """What every region starts from: the first set's sample, its potentials, and the aim."""

    problem: Problem
    f: Array
    levels: int
    seed: int


class _Solved(NamedTuple):
    """The regions of one task, as the fields of a `Solution`; and their expected dual value."""

    cost: float
    dual: float
    leftover: tuple[Unplaced, Unplaced]
    x: Priced
    y: Priced


def bound_by_regions(
    call: Call,
    pair: SetPair,
    proof: Any,
    rounding: Any,
    samples: Any,
    parts: tuple[Sequence[Any], Sequence[Any]],
    sampled: int,
) -> Any:
    """The proof from regions. Each of the two ``samples`` has about ``sampled`` points at most."""
    largest = max(pair.counts)
    size = min(_REGION_POINTS * max(pair.dims, 6) // 6, 2**26 // pair.dims)
    tasks = max(min(-(-largest // size), _USUAL_TASKS), largest * pair.dims // _VALUES_A_TASK)
    regions = tasks * -(-largest // (size * tasks))
    counts = min(pair.counts[0], sampled), min(pair.counts[1], sampled)
    shares = stages.search_shares(pair, counts)
    sides = (call(_sample_levels, proof, rounding, samples, k, len(shares)) for k in (0, 1))
    problem = call(stages.pose, proof, rounding, *sides)
    g = multiscale.descend(call, problem, call(multiscale.coarsest_potentials, problem), shares)
    found = multiscale.searches(call, problem, 0, g, shares[0])
    atlas = call(_divide, proof, problem, regions, largest / max(counts), *found)
    start, *routings = (call(_item, atlas, k) for k in range(3))

    routed = [
        [call(_route, proof, rounding, routings[side], side, part, tasks) for part in each]
        for side, each in enumerate(parts)
    ]
    solved = []
    for task in range(tasks):
        pieces = ([call(_item, part, task) for part in side] for side in routed)
        solved.append(call(_solve_regions, proof, start, *pieces))
    costs, duals, leftovers, xs, ys = ([call(_item, each, k) for each in solved] for k in range(5))
    groups = -(-tasks // _TASKS_A_LEFTOVER)
    costs += [call(_leftover_cost, start, leftovers, k, groups) for k in range(groups)]
    proof = call(stages.with_bounds, proof, rounding, None, call(_sum, start, costs))
    transform = call(_transforming, proof, rounding, call(_sum, start, duals))
    return call(stages.with_bounds, proof, rounding, dual_bound(call, transform, xs, ys), None)


@skippable
def _item(values: Sequence[Any], index: int) -> Any:
    return values[index]


@skippable
def _sum(start: _Start, values: list[float]) -> float:
    return sum(values)


@skippable
def _sample_levels(
    proof: Proof, rounding: Rounding, samples: Sequence[WeightedSample], side: int, count: int
) -> list[Level]:
    rows, mass = rounding.stored(samples[side].rows), samples[side].mass
    if len(rows) < len(samples[1 - side].rows):
        count = min(count, level_count(len(rows)))
    return levels_of(rounding.costs, rows, cell_orders(rows, mass, count, proof.pair.policy.seed))


@skippable
def _divide(
    proof: Proof, problem: Problem, regions: int, thinning: float, *found: Any
) -> tuple[_Start, _Routing, _Routing]:
    """What the regions start from, and the routing of each of the caller's sets."""
    plan, (x, y) = multiscale.sparse_plan(problem, *found), (side[0] for side in problem.sides)
    count, (starts, columns, _) = len(x.mass), plan.arcs
    region = np.arange(count) * regions // count
    rows = sparse.csr_array((np.ones(count), region, np.arange(count + 1)), (count, regions))
    flows = sparse.csr_array((plan.gibbs, columns, starts), (count, len(y.mass))).T
    shares = sparse.csr_array(flows @ rows.multiply(plan.u[:, None].astype(float)))
    firsts, sizes = shares.indptr[:-1], np.diff(shares.indptr)
    shares.data *= shares.data >= _LEAST_SHARE * np.repeat(
        np.maximum.reduceat(shares.data, firsts), sizes
    )
    shares.data /= np.repeat(np.add.reduceat(shares.data, firsts), sizes)
    shares.eliminate_zeros()
    levels = max(math.ceil(math.log(thinning / 1.5, THINNING)), 1)
    start = _Start(problem._replace(sides=([x], [])), plan.f, levels, proof.pair.policy.seed)
    return start, *proof.frame.in_roles(_Routing(x, rows), _Routing(y, shares))


@skippable
def _route(
    proof: Proof, rounding: Rounding, routing: _Routing, side: int, part: SetPart, tasks: int
) -> list[list[Unplaced]]:
    """For each task, a part's pieces in its regions. A point follows the nearest sampled one."""
    rows, mass = proof.frame.load(side, part)
    sample, regions = routing.sample, routing.shares.shape[1]
    if not len(rows):
        return [[Unplaced(sample.rows[:0], mass)] * (regions // tasks)] * tasks
    rows = rounding.stored(rows)
    picks, mass = merged(rows, mass)
    rows = rows if len(picks) == len(rows) else rows[picks]
    probing = Probing(
        np.zeros(len(sample.mass)), np.zeros(len(sample.centres)), 1 + rows.shape[1] // 8
    )
    nearest = find_partners(rounding.costs, rows, sample, probing, 1).columns[:, 0]
    shares, pieces = routing.shares[nearest].tocsc(), []
    for region in range(regions):
        run = slice(*shares.indptr[region : region + 2])
        members = shares.indices[run]
        pieces.append(Unplaced(rows.take(members, axis=0), mass[members] * shares.data[run]))
    return [pieces[task::tasks] for task in range(tasks)]


@skippable
def _solve_regions(
    proof: Proof, start: _Start, a: list[list[Unplaced]], b: list[list[Unplaced]]
) -> _Solved:
    sides = (
        [_joined(pieces) for pieces in zip(*side, strict=True)]
        for side in proof.frame.in_roles(a, b)
    )
    found, duals = zip(*(_solve(start, x, y) for x, y in zip(*sides, strict=True)), strict=True)
    costs, _, leftovers, xs, ys = zip(*found, strict=True)
    x, y = map(_joined, zip(*leftovers, strict=True))
    return _Solved(sum(costs), sum(duals), (x, y), _joined(xs), _joined(ys))


def _joined(parts: Sequence[Any]) -> Any:
    return (
        parts[0]
        if len(parts) == 1
        else type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
    )


def _solve(start: _Start, x: Unplaced, y: Unplaced) -> tuple[Solution, float]:
    """One region's plan and potentials, and what it should add to the lower bound."""
    costs, (sample,) = start.problem.costs, start.problem.sides[0]
    if not len(x.mass) or not len(y.mass):
        nothing = np.zeros(len(x.mass), np.float32)
        g = costs.best_of_all(y.rows, sample.rows, start.f, 1).values[:, 0]
        alone = Solution(0.0, 0.0, (x, y), Priced(*x, nothing), Priced(*y, g))
        return alone, alone.y.total
    levels = (
        levels_of(costs, rows, cell_orders(rows, mass, start.levels, start.seed))
        for rows, mass in (x, y)
    )
    problem = start.problem._replace(sides=([*next(levels), sample], next(levels)))
    g = multiscale.descend(now, problem, start.f, [1] * (start.levels + 1))
    for round_ in range(stages.ROUNDS):
        found = multiscale.solution(problem, *multiscale.searches(now, problem, 0, g, 1, round_))
        assert found is not None
        mass, g = float(x.mass.sum()), found.y.potentials
        loss = mass * expected_loss(costs, found.x, found.y)
        if found.slack + loss <= _GAP_SHARE * problem.width * mass:
            break
    return found, found.x.total + found.y.total - loss


@skippable
def _leftover_cost(
    start: _Start, leftovers: list[tuple[Unplaced, Unplaced]], group: int, groups: int
) -> float:
    """The cost for every so-manyth leftover point or, if they are few, for a share of each."""
    sides = []
    for side in zip(*leftovers, strict=True):
        if sum(len(each.mass) for each in side) < _REGION_POINTS:
            rows, mass = _joined(side)
            sides.append(Unplaced(rows, mass / groups))
        else:
            sides.append(_joined([Unplaced(r[group::groups], m[group::groups]) for r, m in side]))
    return multiscale.leftover_cost(start.problem.costs, *sides, start.problem.width / groups)


@skippable
def _transforming(proof: Proof, rounding: Rounding, dual: float) -> Transforming | None:
    expected = rounding.proven(dual).low
    return stages.transforming(proof, rounding, expected, 0) if proof.needs_cost else None
