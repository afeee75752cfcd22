"""The stage that bounds a pair from its points."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dasksim import solvers
from dasksim.cells.survey import Call, item, skippable
from dasksim.intervals.naive import Reach
from dasksim.intervals.pointwise import multiscale, sinkhorn
from dasksim.intervals.pointwise.costs import Rounding
from dasksim.intervals.pointwise.duality import Priced, Transforming, dual_bound, expected_bound
from dasksim.intervals.pointwise.indexing import levels_of
from dasksim.intervals.pointwise.levels import THINNING, if_wanted, shard_counts
from dasksim.intervals.pointwise.search import Aim, Sharing
from dasksim.intervals.policy import interval_seconds, search_seconds
from dasksim.intervals.proof import Proof, SetPair

# Every round has tasks, needed or not, and they grow with the square of the shards.
_ROUNDS, _FEWER_ROUNDS, _FEW_SHARDS = 5, 2, 8
_SECONDS_A_TASK, _MOST_TASKS = 0.4, 128
_SEARCHED_VALUES = 2**25  # the most coordinates that a task holds to search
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


def bound_by_points(
    call: Call,
    pair: SetPair,
    proof: Any,
    reach: Any,
    parts: Sequence[Sequence[Any]],
    cache: Any,
    watch: Callable[[Any], object],
) -> Any:
    """The proof after rounds of searching and balancing, each dearer and sharper than the last."""
    rounding, sharing = call(_rounding, proof, reach), _sharing(pair)
    x, y = levels_of(call, pair, proof, rounding, parts, cache)
    problem = multiscale.Problem.of(x, y, sharing)
    decision: Any = _Decision(np.inf, False, None)
    aim = call(_aim, proof, rounding, decision, 0)
    g = multiscale.descend(call, aim, problem)
    rounds = _ROUNDS if len(problem.x[0].shards) <= _FEW_SHARDS else _FEWER_ROUNDS
    for round_ in range(rounds):
        balanced = multiscale.refine(call, aim, problem, 0, g, round_)
        placed, (xs, ys) = sinkhorn.rounded(call, balanced, problem.x[0], problem.y[0])
        watch(
            proof := call(
                _with_bounds, proof, rounding, None, multiscale.plan_cost(call, aim, placed)
            )
        )
        costs = call(item, aim, 0)
        expected = expected_bound(call, costs, xs, ys)
        decision = call(_decide, proof, rounding, expected, decision, round_, rounds - 1 - round_)
        task = call(item, decision, 2)
        shares = (_shares(call, task, side, sharing[0].tasks) for side in (xs, ys))
        watch(
            proof := call(
                _with_bounds, proof, rounding, dual_bound(call, costs, task, *shares), None
            )
        )
        aim = call(_aim, proof, rounding, decision, round_ + 1)
        g = call(if_wanted, aim, call(item, balanced.columns, 0))
        finest = ([side[0].unless_skipped(call, aim)] for side in (x, y))
        problem = multiscale.Problem(next(finest), next(finest), sharing)
    return proof


def _sharing(pair: SetPair) -> list[Sharing]:
    """How the searches of each level are shared out."""
    largest, found = max(pair.counts), []
    for level, shards in enumerate(shard_counts(largest)):
        size = largest // THINNING**level
        seconds = search_seconds(size, min(size, *pair.counts), pair.dims, pair.policy.metric)
        tasks = 2 ** math.ceil(math.log2(np.clip(seconds / _SECONDS_A_TASK, 1, _MOST_TASKS)))
        held = max(shards * _SEARCHED_VALUES // (size * pair.dims), 1)
        found.append(Sharing(max(tasks // -(-shards // held), 1), held))
    return found + [Sharing()] * (len(found) == 1)


@skippable
def _rounding(proof: Proof, reach: Reach) -> Rounding | None:
    """How to store the points; None if they are not needed, or an exact solve is quicker."""
    pair, policy = proof.pair, proof.pair.policy
    n, m = map(np.array, pair.counts)
    exact = solvers.pair_seconds(n, m, pair.dims, policy.metric, policy.solver)
    if pair.is_solvable and exact < interval_seconds(n, m, pair.dims, policy):
        return None
    return Rounding.of(proof, reach) if proof.needs_cost else None


@skippable
def _aim(proof: Proof, rounding: Rounding, before: _Decision, round_: int) -> Aim | None:
    if before.is_last or not proof.needs_cost:
        return None
    width = max(proof.allowed_width, _FINEST_AIM) * 0.5**round_
    return Aim(rounding.costs, width * proof.naive.middle * rounding.unit)


def _with_bounds(proof: Proof, rounding: Any, low: float | None, high: float | None) -> Proof:
    """The proof with bounds for the stored points, each of which may be missing."""
    if low is None and high is None:
        return proof
    proof = proof.proving(*rounding.proven(low or 0.0, np.inf if high is None else high))
    return proof if proof.seems_zero else replace(proof, estimate=np.nan)


@skippable
def _decide(
    proof: Proof, rounding: Rounding, low: float, before: _Decision, round_: int, left: int
) -> _Decision:
    """The exact transform is dear: it waits for a round that should be enough, or for the last."""
    expected, cutoff = rounding.proven(low).low, proof.cutoff * (proof.naive.high or 1)
    excess = (proof.cost.high - expected) / (proof.cost_width or 1)
    is_last = not (left and excess * _BEST_GAIN**left < 1 and excess < _STALLED * before.excess)
    width = max(proof.allowed_width, excess * proof.allowed_width) * proof.naive.middle
    is_beyond = expected > cutoff + _LEAST_ALLOWANCE * proof.cost_width
    is_enough = is_beyond or excess < 1 - _LEAST_ALLOWANCE
    if not proof.needs_cost or not (is_enough or (is_last and not proof.pair.is_solvable)):
        return _Decision(excess, is_last, None)
    room = expected - min(proof.cost.high - proof.cost_width, cutoff if is_beyond else np.inf)
    allowance = max(_ROOM_USED * room, _LEAST_ALLOWANCE * width) * rounding.unit
    seed = proof.pair.policy.seed, round_
    return _Decision(excess, is_last, Transforming(max(allowance, 1e-30), seed))


def _shares(call: Call, wanted: Any, shards: list[Any], tasks: int) -> list[Any]:
    count = -(-tasks // len(shards))
    return [call(_share, wanted, shard, k, count) for shard in shards for k in range(count)]


@skippable
def _share(wanted: object, whole: Priced, share: int, shares: int) -> Priced:
    return whole.take(slice(*(len(whole.mass) * k // shares for k in (share, share + 1))))
