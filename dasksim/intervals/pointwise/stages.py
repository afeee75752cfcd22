"""The stage that bounds a pair from its points, for sets that one task can hold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dasksim import solvers
from dasksim.cells.survey import Call, SetPart, skippable
from dasksim.core.block import Array
from dasksim.intervals.naive import Reach
from dasksim.intervals.pointwise import multiscale
from dasksim.intervals.pointwise.costs import Rounding
from dasksim.intervals.pointwise.duality import Priced, Transforming, dual_bound, expected_loss
from dasksim.intervals.pointwise.levels import (
    THINNING,
    CellOrder,
    Level,
    OrderCache,
    cell_orders,
    level_count,
    levels_of,
)
from dasksim.intervals.pointwise.multiscale import Problem, Solution
from dasksim.intervals.policy import interval_seconds, search_seconds
from dasksim.intervals.proof import Proof, SetPair

ROUNDS = 5
_SECONDS_A_SHARE, _MOST_SHARES = 0.25, 128
# The first round aims at no narrower an interval than this; each later one halves its aim.
_FINEST_AIM = 0.008
# A round leaves at least this share of the gap. If it leaves over the next, it is the last.
_BEST_GAIN, _STALLED = 0.5, 0.95
# Sampling may use this share of the room that a pilot expects, or else of the allowed width.
_ROOM_USED, _LEAST_ALLOWANCE = 0.7, 0.08


class _Decision(NamedTuple):
    """After a round: how many times too wide the gap seems, and what is to follow."""

    excess: float
    is_last: bool
    transform: Transforming | None


def search_shares(pair: SetPair, counts: tuple[int, int]) -> list[int]:
    """For each level of sets of these sizes, the number of tasks that share a search."""
    sizes = np.array(counts)[:, None] // THINNING ** np.arange(level_count(max(counts))) + 1
    seconds = search_seconds(sizes.max(axis=0), sizes.min(axis=0), pair.dims, pair.policy.metric)
    shares = np.clip(seconds / _SECONDS_A_SHARE, 1, _MOST_SHARES)
    return [2 ** math.ceil(math.log2(each)) for each in shares]


@skippable
def rounding_for(proof: Proof, reach: Reach) -> Rounding | None:
    """How to store the points; None if they are not needed, or an exact solve is quicker."""
    pair, policy = proof.pair, proof.pair.policy
    n, m = map(np.array, pair.counts)
    exact = solvers.pair_seconds(n, m, pair.dims, policy.metric, policy.solver)
    if pair.is_solvable and exact < interval_seconds(n, m, pair.dims, policy):
        return None
    return Rounding.of(proof, reach) if proof.needs_cost else None


def bound_by_points(
    call: Call,
    pair: SetPair,
    proof: Any,
    rounding: Any,
    parts: tuple[Sequence[Any], Sequence[Any]],
    cache: Any,
    watch: Callable[[Any], object],
) -> Any:
    """The proof after rounds of searching and balancing, each dearer and sharper than the last."""
    shares = search_shares(pair, pair.counts)
    sides = (call(_index, proof, rounding, cache, side, list(parts[side])) for side in (0, 1))
    problem = call(pose, proof, rounding, *sides)
    g = multiscale.descend(call, problem, call(multiscale.coarsest_potentials, problem), shares)
    decision = _Decision(np.inf, False, None)
    for round_ in range(ROUNDS):
        found = multiscale.searches(call, problem, 0, g, shares[0], round_)
        solution = call(multiscale.solution, problem, *found)
        high = call(_plan_cost, problem, solution, round_)
        watch(proof := call(with_bounds, proof, rounding, None, high))
        low = call(_expected_dual, problem, solution)
        decision = call(_decide, proof, rounding, low, decision, round_)
        task, cuts = call(_transform_of, decision), range(shares[0])
        xs, ys = ([call(_share, task, solution, k, n, len(cuts)) for n in cuts] for k in (0, 1))
        watch(proof := call(with_bounds, proof, rounding, dual_bound(call, task, xs, ys), None))
        g = call(_carried_over, proof, decision, solution)
    return proof


def transforming(proof: Proof, rounding: Rounding, expected: float, round_: int) -> Transforming:
    """The c-transform, with as few sampled rows as a lower bound of about ``expected`` needs."""
    wanted = min(proof.cost.high - proof.cost_width, proof.cutoff * proof.naive.high)
    width = max(proof.allowed_width, _FINEST_AIM * 0.5**round_) * proof.naive.middle
    allowance = max(_ROOM_USED * (expected - wanted), _LEAST_ALLOWANCE * width)
    return Transforming(rounding.costs, allowance * rounding.unit, (proof.pair.policy.seed, round_))


@skippable
def pose(proof: Proof, rounding: Rounding, a: list[Level], b: list[Level]) -> Problem:
    width = max(proof.allowed_width, _FINEST_AIM) * proof.naive.middle * rounding.unit
    return Problem.of(rounding.costs, *proof.frame.in_roles(a, b), width)


def with_bounds(proof: Proof, rounding: Any, low: float | None, high: float | None) -> Proof:
    """The proof with bounds for the stored points, each of which may be missing."""
    if low is None and high is None:
        return proof
    proof = proof.proving(*rounding.proven(low or 0.0, np.inf if high is None else high))
    return proof if proof.seems_zero else replace(proof, estimate=np.nan)


@skippable
def _index(
    proof: Proof, rounding: Rounding, cache: OrderCache, side: int, parts: list[SetPart]
) -> list[Level]:
    frame, count, costs = proof.frame, proof.pair.counts[side], rounding.costs

    def order() -> list[CellOrder]:
        # Unscaled, so that no other set has a say. Only a formula's features are coordinates.
        rows, mass = _gathered(
            proof, side, parts, np.asarray if costs.formula is None else frame.space.features
        )
        return cell_orders(rows, mass, level_count(count), proof.pair.policy.seed)

    orders = cache.get((count, frame.totals[side].checksums), order)
    rows, _ = _gathered(proof, side, parts, lambda rows: rounding.stored(frame.space.scaled(rows)))
    return levels_of(costs, rows, orders)


def _gathered(
    proof: Proof, side: int, parts: list[SetPart], convert: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """A whole set's converted rows and their masses, made a few at a time."""
    frame, count, like = (
        proof.frame,
        proof.pair.counts[side],
        convert(proof.frame.pivot / proof.frame.space.scale),
    )
    rows, mass, end = np.empty((count, like.shape[1]), like.dtype), np.empty(count), 0
    for part in parts:
        _, some, shares = frame.totals[side].load(part, frame.space.metric)
        mass[end : end + len(shares)] = shares
        for start in range(0, len(some), step := 2**17 // some.shape[1] + 1):
            run = convert(some[start : start + step])
            rows[end : end + len(run)], end = run, end + len(run)
    return rows[:end], mass[:end]


@skippable
def _plan_cost(problem: Problem, found: Solution, round_: int) -> float:
    width = problem.width * 0.5**round_
    return found.cost + multiscale.leftover_cost(problem.costs, *found.leftover, width)


@skippable
def _expected_dual(problem: Problem, found: Solution) -> float:
    return found.x.total + found.y.total - expected_loss(problem.costs, found.x, found.y)


@skippable
def _decide(
    proof: Proof, rounding: Rounding, low: float, before: _Decision, round_: int
) -> _Decision:
    """The exact transform is dear: it waits for a round that should be enough, or for the last."""
    expected = rounding.proven(low).low
    excess = (proof.cost.high - expected) / (proof.cost_width or 1)
    in_reach = (
        excess * _BEST_GAIN ** (ROUNDS - 1 - round_) < 1 and excess < _STALLED * before.excess
    )
    is_last = round_ == ROUNDS - 1 or not in_reach
    is_enough = excess < 1 - _LEAST_ALLOWANCE or expected > proof.cutoff * proof.naive.high
    is_due = proof.needs_cost and (is_enough or (is_last and not proof.pair.is_solvable))
    return _Decision(
        excess, is_last, transforming(proof, rounding, expected, round_) if is_due else None
    )


@skippable
def _transform_of(decision: _Decision) -> Transforming | None:
    return decision.transform


@skippable
def _share(task: Transforming, found: Solution, side: int, share: int, shares: int) -> Priced:
    whole = (found.x, found.y)[side]
    return whole.take(slice(*(len(whole.mass) * k // shares for k in (share, share + 1))))


@skippable
def _carried_over(proof: Proof, decision: _Decision, found: Solution) -> Array | None:
    return found.y.potentials if proof.needs_cost and not decision.is_last else None
