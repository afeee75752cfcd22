"""The tolerance ladder: a fixed series of ever dearer bounds, each idle once the pair is settled.

It is written against a `Call`, so the same steps run in one task or as a Dask graph, and give the
same numbers either way.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from dasksim.cells.survey import Call, Part, fold, now, parts_of, smallest_part
from dasksim.core.block import Array, Block
from dasksim.intervals import rungs
from dasksim.intervals.policy import AUTO_EXACT, Effort, Policy, efforts
from dasksim.intervals.proof import Pair, Proof
from dasksim.intervals.rungs import Rung, Scan, Spread, Step
from dasksim.solvers import Report

# A rung is shared out by the parts of the sets, or by runs of this many costs if there are more.
_COSTS_A_SHARE, _MOST_SHARES = 2 * 10**9, 32


def is_brief(n: int, m: int, dims: int) -> bool:
    """Whether a pair in memory is better off in the calling thread than shared out."""
    return max(n, m) <= smallest_part(dims) and n * m <= _COSTS_A_SHARE


def rungs_of(pair: Pair, rounds: Sequence[Effort]) -> list[Rung]:
    """The bounds to try for a pair, cheapest first."""
    if pair.same:  # only d_NT is in question, and up to a point it is quickest to compute it
        kinds = rungs.Partition, rungs.Tally, partial(rungs.Draw, last=True)
        is_small = pair.is_solvable and math.prod(pair.counts) <= AUTO_EXACT
        return [] if is_small else [kind(rounds[0]) for kind in kinds]
    ladder: list[Rung] = []
    for effort in rounds:
        ladder += [rungs.Partition(effort), rungs.Tally(effort), rungs.Potential(effort)]
        ladder += [rungs.Draw(effort), *_finer(effort, rounds[0]), rungs.Draw(effort, last=True)]
        if effort.sweeps and pair.is_solvable:
            ladder += [rungs.PlanSweep(effort), rungs.Sweep(effort)]
    return ladder


def _finer(effort: Effort, first: Effort) -> list[Rung]:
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
    """The finished `Proof` of a pair, from the `Part`s of its sets.

    ``watch`` is given what ``call`` returns for a line of text, after each rung.
    """
    rounds = efforts(*pair.counts, pair.dims)
    shares = min(max(len(a) + len(b), math.prod(pair.counts) // _COSTS_A_SHARE), _MOST_SHARES)
    proof = call(Proof, pair)
    for rung in rungs_of(pair, rounds):
        proof = step(call, rung, proof, a, b, shares)
        if watch is not None:
            watch(call(Proof.describe, proof))
    proof = call(_unloaded, proof)
    return step(call, rungs.Exact(rounds[0]), proof, a, b) if pair.is_solvable else proof


def climb_now(
    policy: Policy, a: Block, b: Block, *, same: bool = False, report: Report | None = None
) -> Array:
    """The five values of the only set of ``a`` against that of ``b``, in this thread."""
    counts = len(a.points), len(b.points)
    pair = Pair(policy, counts, a.points.shape[1], (a.title(0), b.title(0)), same)
    proof: Proof = climb(now, pair, parts_of(a, 0), parts_of(b, 0), report)
    return proof.values()


def step(
    call: Call, rung: Rung, proof: Any, a: Sequence[Any], b: Sequence[Any], shares: int = 1
) -> Any:
    """The proof after one rung. A `Spread` is cut into ``shares``."""
    if isinstance(rung, Step):
        return call(_conclude, rung, proof)
    if isinstance(rung, Spread):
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
