"""d_NT from random pairs of points, with an empirical Bernstein bound.

The bound (Maurer and Pontil, 2009, theorem 4) needs values in a known range. So a point is drawn in
proportion to its mass times ``r + base``, where r is its cost to the pivot, and a pair's cost is
divided by both such factors. A cost that is the q-th power of a metric is at most
2^(q - 1) (r + r'), so the quotient is at most 2^(q - 1) / base, however heavy the tails.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.survey import Call, SetPart, skippable
from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.intervals.bounds import LOG_ODDS, Interval
from dasksim.intervals.policy import is_resident
from dasksim.intervals.proof import Proof

_FEWEST_DRAWS, _MOST_DRAWS = 2**14, 2**24
_STREAMED_VALUES = 2**22  # the most coordinates that are drawn from a set too large to hold
_VALUES_AT_ONCE = 2**17
# Doubt about d_NT of this share of the allowed width is left alone.
_HARMLESS = 0.05


class Reach(NamedTuple):
    """How far the points of each set lie from the pivot.

    Attributes
    ----------
    by_part : for each of the caller's sets, each part's sum of mass times cost
    farthest : the largest cost
    """

    by_part: tuple[Array, Array]
    farthest: float

    @property
    def means(self) -> tuple[float, float]:
        return float(self.by_part[0].sum()), float(self.by_part[1].sum())


class _SamplingPlan(NamedTuple):
    """How many points each part of the caller's sets gives, for which attempt."""

    proof: Proof
    reach: Reach
    attempt: int
    counts: tuple[Array, Array]


class _Drawn(NamedTuple):
    """Rows, their factors (r + base) / base, and how often each was drawn."""

    rows: Array
    factors: Array
    times: Array


def measure_reach(call: Call, proof: Any, a: Sequence[Any], b: Sequence[Any]) -> Any:
    """The `Reach` of a pair, or None if it is settled."""
    unsettled = call(_unsettled, proof)
    sums = ([call(_reach, unsettled, k, part) for part in parts] for k, parts in enumerate((a, b)))
    return call(_join_reaches, unsettled, *sums)


def bound_naive(
    call: Call, proof: Any, reach: Any, a: Sequence[Any], b: Sequence[Any], attempt: int
) -> Any:
    """The proof after sampling d_NT: finely if that would settle the pair, and else roughly."""
    design = call(_design, proof, reach, attempt)
    drawn = ([call(_draw, design, k, part) for part in parts] for k, parts in enumerate((a, b)))
    return call(_conclude, proof, design, *drawn)


def _unsettled(proof: Proof) -> Proof | None:
    return None if proof.is_settled else proof


@skippable
def _reach(proof: Proof, side: int, part: SetPart) -> tuple[float, float]:
    rows, mass = proof.frame.load(side, part)
    costs = proof.frame.space.paired(rows, proof.frame.pivot) if len(rows) else mass
    return float(mass @ costs), float(costs.max(initial=0))


@skippable
def _join_reaches(
    proof: Proof, a: list[tuple[float, float]], b: list[tuple[float, float]]
) -> Reach:
    return Reach((np.array(a)[:, 0], np.array(b)[:, 0]), max(farthest for _, farthest in a + b))


@skippable
def _design(proof: Proof, reach: Reach, attempt: int) -> _SamplingPlan | None:
    pair, doubt = proof.pair, proof.naive_doubt
    if proof.is_beyond or (doubt <= 1 if pair.same else proof.is_settled):
        return None
    if doubt <= _HARMLESS and proof.needs_cost:
        return None
    if attempt and pair.is_solvable and not pair.same and proof.cost_excess >= 1:
        return None
    count = _FEWEST_DRAWS if proof.needs_cost and not attempt else _draws_needed(proof)
    if not is_resident(max(pair.counts), pair.dims):
        count = min(count, max(_STREAMED_VALUES // pair.dims, _FEWEST_DRAWS))
    counts = []
    for side, totals in enumerate(proof.frame.totals):
        odds = reach.by_part[side] / _base(reach) + totals.by_part / totals.by_part.sum()
        random = pair.random("parts", attempt, side ^ proof.frame.swapped)
        counts.append(random.multinomial(count, odds / odds.sum()))
    return _SamplingPlan(proof, reach, attempt, (counts[0], counts[1]))


def _draws_needed(proof: Proof) -> int:
    """How many pairs would leave no more doubt than there is room for."""
    if proof.naive.high == np.inf:
        return _FEWEST_DRAWS
    excess = proof.cost_excess  # a pair that falls short still gets a fair interval
    room = (0.9 * (1 - excess) if excess < 1 else 0.1 * excess) * proof.allowed_width
    precision = max(room / (1 if proof.pair.same else proof.ends[1] or 1), 1e-9) / 2
    spread = 0.5 if np.isnan(proof.naive_spread) else 1.05 * proof.naive_spread
    needed = 2 * LOG_ODDS * (spread / precision) ** 2 + 2**proof.pair.exponent * 500 / precision
    return int(np.clip(needed, _FEWEST_DRAWS, _MOST_DRAWS))


def _base(reach: Reach) -> float:
    return sum(reach.means) or 1.0


@skippable
def _draw(design: _SamplingPlan, side: int, part: SetPart) -> _Drawn:
    proof, frame = design.proof, design.proof.frame
    rows, mass = frame.load(side, part)
    if not (count := design.counts[side][part.number]):
        return _Drawn(rows[:0].copy(), np.zeros(0), np.zeros(0, np.int64))
    factors = frame.space.paired(rows, frame.pivot) / _base(design.reach) + 1
    random = proof.pair.random("draw", design.attempt, side ^ frame.swapped, part.number)
    odds = mass * factors
    if count > len(rows) // 4:
        times = random.multinomial(count, odds / odds.sum())
        picks = np.flatnonzero(times)
        return _Drawn(rows[picks], factors[picks], times[picks])
    ends = np.cumsum(odds)
    picks = np.searchsorted(ends[:-1], np.sort(random.random(count)) * ends[-1], side="right")
    return _Drawn(rows[picks], factors[picks], np.ones(count, np.int64))


def _conclude(
    proof: Proof, design: _SamplingPlan | None, a: list[_Drawn], b: list[_Drawn]
) -> Proof:
    if design is None:
        return proof
    base, random = _base(design.reach), proof.pair.random("pairs", design.attempt)
    x, y = (
        _Drawn(*map(np.concatenate, zip(*each, strict=True))) for each in proof.frame.in_roles(a, b)
    )
    i, j = (np.repeat(np.arange(len(each.times), dtype=np.int32), each.times) for each in (x, y))
    random.shuffle(j)
    count, step = len(i), max(_VALUES_AT_ONCE // proof.pair.dims, 1)
    top, sums = 2 ** (proof.pair.exponent - 1) * base, np.zeros(2)
    for start in range(0, count, step):
        checkpoint()
        rows, columns = i[start : start + step], j[start : start + step]
        costs = proof.frame.space.paired(x.rows.take(rows, axis=0), y.rows.take(columns, axis=0))
        quotients = costs / top / x.factors[rows] / y.factors[columns]
        sums += quotients.sum(), np.square(quotients).sum()
    mean = sums[0] / count
    variance = max(sums[1] - sums[0] * mean, 0) / (count - 1) + 1e-14
    margin = math.sqrt(2 * variance * LOG_ODDS / count) + 7 * LOG_ODDS / (3 * count - 3)
    unit = top * math.prod(each / base + 1 for each in design.reach.means)
    ends = (
        Interval((mean - margin) * unit, (mean + margin) * unit)
        if design.reach.farthest
        else (0, 0)
    )
    return replace(proof.proving_naive(ends), naive_spread=math.sqrt(variance) / (mean or 1))
