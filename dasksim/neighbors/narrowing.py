"""The large pairs of a search, each proven only as far as the ranking needs.

Every pair gets a first look. Each set's most promising pairs are then proven, which gives it a
cutoff; the others are worked on until they are proven too, or lie beyond it. Last, the intervals
that overlap at the k-th place are narrowed.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from dasksim.cells.survey import now
from dasksim.core.block import Array
from dasksim.core.graph import nested
from dasksim.core.grid import Patch
from dasksim.engine.graph import TileGraph
from dasksim.intervals.pointwise.levels import OrderCache
from dasksim.intervals.proof import SetPair, describe
from dasksim.intervals.stages import prove
from dasksim.intervals.tasks import DeferredPairs, pair_of, parts_of_pair, warn_of_shortfall
from dasksim.measures.similarity import Similarity
from dasksim.neighbors.topk import Neighbors, top_k

_LOOK, _PROMISING, _REST, _CONTESTED = _PHASES = range(4)
_NARROWING = 4  # times the tolerance, at the k-th place
_USUAL_BATCHES = 2000
_SKIP = -math.inf


class _Standing(NamedTuple):
    """For some sets, from ``first`` on: where their k-th place lies.

    Attributes
    ----------
    first
    middles, uppers : the k-th least middle and upper end of an interval
    next_lowers : the next least lower end after the k-th
    """

    first: int
    middles: Array
    uppers: Array
    next_lowers: Array


def with_large_pairs(graph: TileGraph, k: int, best: Mapping[int, TaskRef]) -> dict[int, TaskRef]:
    """The `Neighbors` of each block that has deferred pairs, from its ``best`` among the others."""
    job, height = graph.job, graph.grid.side[0]
    assert isinstance(job.measure, Similarity)
    policy, inputs = job.measure.policy, (job.rows, job.others, job.planner.task_seconds)
    deferred = DeferredPairs(graph, policy, job.measure.variables, *inputs)
    batches = list(_batches(graph))
    patches: list[Any] = [Patch(i, j, np.tile([[np.nan], [0], [1]], len(i))) for _, i, j in batches]
    members = defaultdict[range, list[int]](list)
    for number, (groups, _, _) in enumerate(batches):
        for group in set(groups):
            members[group].append(number)

    def known(group: range) -> tuple[Any, ...]:
        exact = best[group.start // height], group.start % height
        return group, *exact, [patches[number] for number in members[group]], graph.grid.mirrored

    for phase in _PHASES:
        standings = {
            group: graph.add("standing", (phase, group.start), _standing, k, *known(group))
            for group in (members if phase else ())
        }
        for number, (groups, i, j) in enumerate(batches):
            sides = [standings[group] for group in groups if phase]
            cutoffs = graph.add("cutoff", (phase, number), _cutoffs, phase, patches[number], sides)
            found = _add_proofs(deferred, phase, i, j, cutoffs)
            patches[number] = graph.add(
                "narrow", (phase, number), _narrowed, patches[number], found
            )

    blocks = defaultdict[int, list[TaskRef]](list)
    for group in members:
        names = job.rows.names[group.start : group.stop]
        ranked = graph.add("rank", (group.start,), _ranked, k, names, *known(group))
        blocks[group.start // height].append(ranked)
    return {b: graph.add("final", (b,), _replaced, best[b], runs) for b, runs in blocks.items()}


def _batches(graph: TileGraph) -> Iterator[tuple[tuple[range, ...], Array, Array]]:
    """Small rectangles of the deferred pairs: the runs of sets that each serves, and its pairs."""
    job, mirrored = graph.job, graph.grid.mirrored
    n, m, dims, deferred = job.rows.counts, job.columns.counts, job.rows.dims, job.measure.deferred
    large = deferred(n, m.max(), dims), deferred(n.max(), m, dims)
    side = math.ceil(math.sqrt(max(large[0].sum() * large[1].sum(), 1) / _USUAL_BATCHES))
    rows, columns = (
        [run for run in _runs(len(is_large), block, side) if is_large[run.start : run.stop].any()]
        for is_large, block in zip(large, graph.grid.side, strict=True)
    )
    for these, those in product(rows, columns):
        i, j = (each.ravel() for each in np.meshgrid(these, those))
        wanted = deferred(n[i], m[j], dims) & ((i < j) | (not mirrored))
        if wanted.any():
            yield (these, those)[: 1 + mirrored], i[wanted], j[wanted]


def _runs(count: int, block: int, side: int) -> Iterator[range]:
    for start in range(0, count, block):
        stop = min(start + block, count)
        yield from (range(at, min(at + side, stop)) for at in range(start, stop, side))


def _add_proofs(
    deferred: DeferredPairs, phase: int, i: Array, j: Array, cutoffs: TaskRef
) -> list[Any]:
    """A node for the values of each pair: tasks of its own, or a call within the batch's."""
    graph, policy, found = deferred.graph, deferred.policy, list[Any]()
    if phase == _CONTESTED:
        policy = replace(policy, tolerance=policy.allowed / _NARROWING)
    shared = deferred.is_shared_out(i, j)
    for at, (row, column) in enumerate(zip(i.tolist(), j.tolist(), strict=True)):
        sets = (deferred.rows, row), (deferred.columns, column)
        pair = pair_of(policy, *sets)
        a, b = parts_of_pair(graph, pair, *sets)
        inputs = a, b, deferred.cache, nested(np.take, cutoffs, at)
        if shared[at]:
            found.append(prove(graph.scope(phase, row, column).call, pair, *inputs))
        else:
            found.append(nested(_prove_here, pair, *inputs))
    return found


def _prove_here(pair: SetPair, a: list[Any], b: list[Any], cache: OrderCache, cutoff: float) -> Any:
    return None if cutoff == _SKIP else prove(now, pair, a, b, cache, cutoff)


def _cutoffs(phase: int, patch: Patch, standings: list[_Standing]) -> Array:
    """For each pair, the d_S beyond which work on it stops."""
    distance, lower, upper = patch.values
    cutoffs = np.full(len(distance), -1.0 if phase == _LOOK else _SKIP)
    for standing, sets in zip(standings, (patch.rows, patch.columns), strict=False):
        middles, uppers, next_lowers = (each[sets - standing.first] for each in standing[1:])
        if phase == _PROMISING:
            cutoffs[np.isnan(distance) & ((lower + upper) / 2 <= middles) & (upper - lower < 1)] = (
                np.inf
            )
            continue
        is_open = (lower < upper) & (upper > next_lowers) & ~np.isnan(distance)
        is_due = (lower <= uppers) & (np.isnan(distance) if phase == _REST else is_open)
        cutoffs = np.where(is_due, np.maximum(cutoffs, uppers), cutoffs)
    return cutoffs


def _narrowed(patch: Patch, found: list[Array | None]) -> Patch:
    """Each interval is what all its proofs leave, and the latest estimate is kept within it."""
    values = patch.values.copy()
    for at, new in enumerate(found):
        if new is not None:
            distance, lower, upper = values[:, at]
            lower, upper = (
                new[3:5] if new[3] == new[4] else (max(lower, new[3]), min(upper, new[4]))
            )
            is_sharper = np.isnan(distance) or new[4] - new[3] < values[2, at] - values[1, at]
            estimate = new[0] if is_sharper and not np.isnan(new[0]) else distance
            values[:, at] = np.clip(estimate, lower, upper), lower, upper
    return patch._replace(values=values)


def _candidates(
    group: range, best: Neighbors, offset: int, patches: list[Patch], mirrored: bool
) -> Iterator[tuple[Array, Array]]:
    """For each set of a run, its candidates in order and their values."""
    rows, columns, values = (np.concatenate(each, axis=-1) for each in zip(*patches, strict=True))
    if mirrored:
        rows, columns, values = np.r_[rows, columns], np.r_[columns, rows], np.tile(values, 2)
    for place, row in enumerate(group, offset):
        solved = np.isfinite(best.values[0, place])
        index = np.r_[best.index[place, solved], columns[rows == row]]
        order = index.argsort()
        yield (
            index[order],
            np.hstack([best.values[:, place, solved], values[:, rows == row]])[:, order],
        )


def _standing(k: int, group: range, *known: Any) -> _Standing:
    places = []
    for _, (_, lower, upper) in _candidates(group, *known):
        ends = (lower + upper) / 2, upper, lower
        least = (np.sort(np.r_[each, np.full(k + 1, np.inf)]) for each in ends)
        places.append([each[at] for each, at in zip(least, (k - 1, k - 1, k), strict=True)])
    return _Standing(group.start, *np.transpose(places))


def _ranked(
    k: int, names: Array, group: range, best: Neighbors, offset: int, *known: Any
) -> tuple[int, list[Neighbors]]:
    found = []
    for name, (index, values) in zip(names, _candidates(group, best, offset, *known), strict=True):
        found.append(top_k(values[:, None], index, k))
        short = np.isnan(found[-1].values[0, 0])
        for other, ends in zip(
            found[-1].index[0, short], found[-1].values[1:, 0, short].T, strict=True
        ):
            warn_of_shortfall(
                f"set {name!r} against candidate {other}: {describe(*ends)}, "
                "which is too wide for the tolerance"
            )
    return offset, found


def _replaced(best: Neighbors, runs: list[tuple[int, list[Neighbors]]]) -> Neighbors:
    index, values = best.index.copy(), best.values.copy()
    for offset, found in runs:
        for place, each in enumerate(found, offset):
            index[place], values[:, place] = each.index[0], each.values[:, 0]
    return Neighbors(index, values)
