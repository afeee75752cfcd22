"""The stages of one pair, cheapest first. Each is skipped once it could add nothing.

They are written against a `Call`, so the same steps run in one task or as a Dask graph, and give
the same numbers either way.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from dasksim import solvers
from dasksim.cells.space import Space
from dasksim.cells.survey import (
    Call,
    SetPart,
    Survey,
    WeightedSample,
    as_one_set,
    join_surveys,
    join_totals,
    now,
    skippable,
    smallest_part,
    survey_part,
)
from dasksim.core.block import Array, Block
from dasksim.intervals.cellwise.stages import (
    bound_by_blocks,
    bound_by_cells,
    bound_by_dealt_blocks,
    finest_cells,
)
from dasksim.intervals.naive import bound_naive, measure_reach
from dasksim.intervals.pointwise.levels import evenly
from dasksim.intervals.pointwise.stages import bound_by_points
from dasksim.intervals.policy import AUTO_EXACT, is_resident
from dasksim.intervals.proof import Frame, Proof, SetPair

Watch: TypeAlias = Callable[[Any], object]

# Blocks are shared out by the parts of the sets, or by runs of this many costs if there are more.
_COSTS_A_SHARE, _MOST_SHARES = 2 * 10**9, 32
_PIVOT_CANDIDATES = 64


def is_brief(n: int, m: int, dims: int) -> bool:
    """Whether a pair is better off in one task than shared out."""
    return max(n, m) <= smallest_part(dims) and n * m * max(dims, 8) <= 4 * _COSTS_A_SHARE


def prove(
    call: Call,
    pair: SetPair,
    a: Sequence[Any],
    b: Sequence[Any],
    cache: Any,
    cutoff: Any = np.inf,
    watch: Watch | None = None,
) -> Any:
    """The `VALUES` of a pair, from the `SetPart`s of its sets.

    Parameters
    ----------
    call, pair, a, b
    cache : an `OrderCache`
    cutoff : work stops once d_S is proven to be above this
    watch : is given what ``call`` returns for a line of text, after each stage
    """
    if pair.same and pair.is_solvable and math.prod(pair.counts) <= AUTO_EXACT:
        return call(_solve_exactly, pair, *_read(call, pair, a, b))
    proof, reach = quick_stages(call, pair, a, b, cutoff, watch)
    if call is now and proof.is_settled and not pair.same:
        return proof.values()
    return dear_stages(call, pair, a, b, proof, reach, cache, watch)


def quick_stages(
    call: Call, pair: SetPair, a: Sequence[Any], b: Sequence[Any], cutoff: Any, watch: Watch | None
) -> tuple[Any, Any]:
    """The `Proof` from a survey, cells and blocks; and the `Reach`, if those fall short."""
    surveys = [[call(_survey, pair, k, part) for part in side] for k, side in enumerate((a, b))]
    proof, guide = call(_begin, pair, cutoff, *surveys), None
    if pair.policy.metric.true_metric and not pair.same:
        proof, guide = bound_by_cells(call, proof, call(_samples, proof, *surveys), a, b)
    reach = measure_reach(call, _shown(call, watch, proof), a, b)
    proof = bound_naive(call, proof, reach, a, b, 0)
    if guide is not None:
        shares = min(max(len(a) + len(b), math.prod(pair.counts) // _COSTS_A_SHARE), _MOST_SHARES)
        proof = _shown(call, watch, bound_by_blocks(call, proof, guide, a, b, shares))
        if not is_resident(max(pair.counts), pair.dims):
            proof = _shown(call, watch, bound_by_dealt_blocks(call, proof, guide, a, b, shares))
    return proof, reach


def dear_stages(
    call: Call,
    pair: SetPair,
    a: Sequence[Any],
    b: Sequence[Any],
    proof: Any,
    reach: Any,
    cache: Any,
    watch: Watch | None,
) -> Any:
    """The `VALUES`, after the points, a finer d_NT and, if need be and possible, an exact solve."""
    if not pair.same:
        proof = bound_by_points(
            call, pair, proof, reach, (a, b), cache, partial(_shown, call, watch)
        )
    proof = _shown(call, watch, bound_naive(call, proof, reach, a, b, 1))
    if not pair.is_solvable:
        return call(_values, proof, None)
    unproven = call(_unproven, proof)
    return call(_values, proof, call(_solve_exactly, unproven, *_read(call, unproven, a, b)))


def _shown(call: Call, watch: Watch | None, proof: Any) -> Any:
    if watch is not None:
        watch(call(Proof.describe, proof))
    return proof


def _sampled(pair: SetPair) -> int:
    """How many points of each set the cells are fitted to."""
    cells = finest_cells(pair)
    return max(3 * cells // 2, min(4 * cells, 2**17))


def _survey(pair: SetPair, side: int, part: SetPart) -> Survey:
    fraction = _sampled(pair) / pair.counts[side]
    totals, sample = survey_part(part, pair.policy.metric, fraction, pair.policy.seed)
    return Survey(totals, sample._replace(points=np.empty((len(sample.rows), 0))))


def _begin(pair: SetPair, cutoff: float, a: list[Survey], b: list[Survey]) -> Proof:
    first, second = (
        join_totals([each.totals for each in side], title)
        for side, title in zip((a, b), pair.titles, strict=True)
    )
    metric, largest = pair.policy.metric, max(first.largest, second.largest)
    space = Space.around(metric, largest, pair.policy.solver)
    swapped = (pair.counts[0], first.checksums) < (pair.counts[1], second.checksums)
    pivot = _medoid(space, join_surveys(b if swapped else a, "").sample)
    frame = Frame(space, (first, second), swapped, metric.rounding(largest) * space.scale, pivot)
    return Proof(pair, frame, cutoff)


def _medoid(space: Space, sample: WeightedSample) -> Array:
    """Of a few of a set's rows, the one that is nearest to the others."""
    picks, shares = evenly(sample.mass, _PIVOT_CANDIDATES, np.random.default_rng(0))
    rows = space.scaled(sample.rows[picks])
    return rows[
        [np.concatenate([costs @ shares for _, costs in space.strips(rows, rows)]).argmin()]
    ]


def _samples(proof: Proof, a: list[Survey], b: list[Survey]) -> tuple[WeightedSample, ...]:
    samples = (join_surveys(side, "").sample for side in (a, b))
    return tuple(each._replace(rows=proof.frame.space.scaled(each.rows)) for each in samples)


def _unproven(proof: Proof) -> SetPair | None:
    return None if proof.excess <= 1 or proof.is_beyond else proof.pair


def _read(call: Call, pair: Any, *sides: Sequence[Any]) -> list[list[Any]]:
    return [[call(_block, pair, part) for part in side] for side in sides]


@skippable
def _block(pair: SetPair, part: SetPart) -> Block:
    return part.read()


@skippable
def _solve_exactly(pair: SetPair, a: list[Block], b: list[Block]) -> Array:
    policy = pair.policy
    exact = solvers.solve_pair(as_one_set(a), as_one_set(b), policy.metric, policy.solver)
    return exact_values(np.array(exact))


def exact_values(solved: Array) -> Array:
    """The `VALUES`, from d_S, d_KW and d_NT along the first axis."""
    return solved[[0, 1, 2, 0, 0, 1, 1]]


def _values(proof: Proof, exact: Array | None) -> Array:
    return proof.values() if exact is None else exact
