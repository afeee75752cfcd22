"""The tolerance ladder: a fixed series of ever dearer bounds, each idle once the pair is settled.

It is written against a `Call`, so the same steps run in one task or as a Dask graph, and give the
same numbers either way.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from dasksim.block import Array, Block
from dasksim.reduce import rungs
from dasksim.reduce.policy import Effort, Policy, efforts
from dasksim.reduce.proof import Pair, Proof
from dasksim.reduce.rungs import Rung, Scan, Spread, Step
from dasksim.reduce.survey import Call, Part, fold, now, parts_of
from dasksim.solvers import Report


def rungs_of(pair: Pair, rounds: Sequence[Effort]) -> list[Rung]:
    """The bounds to try for a pair, cheapest first."""
    ladder: list[Rung] = []
    for effort in rounds[:1] if pair.same else rounds:
        ladder += [rungs.Partition(effort), rungs.Tally(effort)]
        if not pair.same:
            ladder += [
                rungs.Potential(effort),
                rungs.Draw(effort),
                *_finer(pair, effort, rounds[0]),
            ]
        ladder.append(rungs.Draw(effort, last=True))
        if effort.sweeps and pair.is_solvable:
            ladder += [rungs.PlanSweep(effort), rungs.Sweep(effort)]
    return ladder


def _finer(pair: Pair, effort: Effort, first: Effort) -> list[Rung]:
    """The bounds from the points themselves, or else from ever more cells."""
    if not effort.resident:
        return [rungs.Refine(effort), *(rungs.by_region(effort) if effort is first else [])]
    return [kind(effort) for kind in (rungs.Gather, rungs.Refine, rungs.PlanSearch, rungs.Search)]


def climb(
    call: Call,
    pair: Pair,
    a: Sequence[Any],
    b: Sequence[Any],
    watch: Callable[[Any], object] | None = None,
) -> Any:
    """The five values of a pair, from the `Part`s of its sets.

    ``watch`` is given what ``call`` returns for a line of text, after each rung.
    """
    rounds = efforts(*pair.counts, pair.dims)
    proof = call(Proof, pair)
    for rung in rungs_of(pair, rounds):
        proof = step(call, rung, proof, a, b)
        if watch is not None:
            watch(call(Proof.describe, proof))
    proof = call(_unloaded, proof)
    if pair.is_solvable:
        proof = step(call, rungs.Exact(rounds[0]), proof, a, b)
    else:
        proof = call(rungs.refuse_unproven, proof)
    return call(Proof.values, proof)


def climb_now(
    policy: Policy, a: Block, b: Block, *, same: bool = False, report: Report | None = None
) -> Array:
    """The five values of the only set of ``a`` against that of ``b``, in this thread."""
    counts = len(a.points), len(b.points)
    pair = Pair(policy, counts, a.points.shape[1], (a.title(0), b.title(0)), same)
    values: Array = climb(now, pair, parts_of(a, 0), parts_of(b, 0), report)
    return values


def step(call: Call, rung: Rung, proof: Any, a: Sequence[Any], b: Sequence[Any]) -> Any:
    """The proof after one rung."""
    if isinstance(rung, Step):
        return call(_conclude, rung, proof)
    if isinstance(rung, Spread):
        shares = min(len(a) + len(b), 32)
        return call(
            _conclude, rung, proof, [call(_share, rung, proof, k, shares) for k in range(shares)]
        )
    assert isinstance(rung, Scan)
    results = [
        [call(_scan, rung, proof, side, part) for part in parts]
        for side, parts in enumerate((a, b))
    ]
    if rung.summed:
        results = [[fold(call, _total, each)] for each in results]
    return call(_conclude, rung, proof, *results)


def _unloaded(proof: Proof) -> Proof:
    return replace(proof, work=None)


def _scan(rung: Scan, proof: Proof, side: int, part: Part) -> Any:
    return rung.scan(proof, side, part) if rung.due(proof) else None


def _share(rung: Spread, proof: Proof, share: int, shares: int) -> Any:
    return rung.share(proof, share, shares) if rung.due(proof) else None


def _total(sums: list[Any]) -> Any:
    return None if sums[0] is None else reduce(np.add, sums)


def _conclude(rung: Scan | Spread | Step, proof: Proof, *results: list[Any]) -> Proof:
    if not rung.due(proof):
        return proof
    proof = rung.conclude(proof, *results)
    finished = proof.settled and not (proof.pair.same and proof.naive_doubt > 1)
    return _unloaded(proof) if finished else proof
