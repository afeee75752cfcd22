"""The stages as Dask tasks: for the deferred pairs of a matrix, or for one pair."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from dasksim.cells.passes import part_nodes
from dasksim.cells.survey import now, parts_of, smallest_part
from dasksim.core.block import Array, Block, title
from dasksim.core.cancel import current_worker
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Patch
from dasksim.core.run import run
from dasksim.core.source import Source
from dasksim.errors import ToleranceWarning
from dasksim.intervals.pointwise.levels import OrderCache
from dasksim.intervals.policy import Policy, interval_seconds, is_resident
from dasksim.intervals.proof import VALUES, SetPair, shortfall
from dasksim.intervals.stages import Watch, dear_stages, prove, quick_stages

# A job with this many large pairs keeps the workers busy without sharing out each pair.
_MANY_PAIRS = 128


class DeferredPairs:
    """The tasks for the large pairs of a job, which compares sets of ``rows`` and ``columns``."""

    def __init__(
        self,
        graph: TaskGraph,
        policy: Policy,
        variables: tuple[str, ...],
        rows: Source,
        columns: Source | None,
        task_seconds: float,
    ) -> None:
        self.graph, self.policy, self.task_seconds = graph, policy, task_seconds
        self.rows, self.columns = rows, rows if columns is None else columns
        self.is_self, self.variables = columns is None, variables
        self.cache = graph.add("cache", (0,), OrderCache)

    def patches(self, rows: Array, columns: Array) -> list[TaskRef]:
        """Add the tasks for some deferred pairs, and return references to their `Patch`es."""
        graph, variables, found = self.graph, self.variables, []
        same = (rows == columns) & self.is_self
        if "naive" not in variables and same.any():
            own, zeros = rows[same], np.zeros((len(variables), same.sum()))
            found.append(graph.add("same", (int(own[0]),), Patch, own, own, zeros))
            rows, columns, same = rows[~same], columns[~same], same[~same]

        shared = self.is_shared_out(rows, columns)
        for batch in self._batches(rows, columns, np.flatnonzero(~shared)):
            found.append(self._batch(rows[batch], columns[batch], same[batch]))
        for k in np.flatnonzero(shared):
            i, j = int(rows[k]), int(columns[k])
            sets = (self.rows, i), (self.columns, j)
            pair = pair_of(self.policy, *sets, same=bool(same[k]))
            first, second = parts_of_pair(graph, pair, *sets)
            values = prove(graph.scope(i, j).call, pair, first, second, self.cache)
            inputs = variables, [pair], [values], rows[[k]], columns[[k]]
            found.append(graph.add("proven", (i, j), _patch, *inputs))
        return found

    def _batches(self, rows: Array, columns: Array, chosen: Array) -> Iterator[Array]:
        """Runs of the chosen pairs that each make one task's work."""
        if len(chosen):
            n, m = self.rows.counts[rows[chosen]], self.columns.counts[columns[chosen]]
            seconds = interval_seconds(n, m, self.rows.dims, self.policy)
            task = (np.cumsum(seconds) - seconds) // self.task_seconds
            yield from np.split(chosen, np.flatnonzero(np.diff(task)) + 1)

    def _batch(self, rows: Array, columns: Array, same: Array) -> TaskRef:
        """One task that proves some pairs in turn."""
        blocks = [
            [self.graph.read(source, range(i, i + 1)) for i in np.unique(indices).tolist()]
            for source, indices in ((self.rows, rows), (self.columns, columns))
        ]
        job = self.graph.share("policy", self.policy), self.variables, self.cache
        index = int(rows[0]), int(columns[0])
        return self.graph.add("prove", index, _prove_each, *job, *blocks, rows, columns, same)

    def is_shared_out(self, rows: Array, columns: Array) -> Array:
        """Which pairs get a task for each part and stage, and not a part of one task."""
        dims, larger = (
            self.rows.dims,
            np.maximum(self.rows.counts[rows], self.columns.counts[columns]),
        )
        shared = np.array([not is_resident(count, dims) for count in larger.tolist()], bool)
        shared |= self._has_few_large & (larger > smallest_part(dims))
        return shared

    @cached_property
    def _has_few_large(self) -> bool:
        """Whether the job has few pairs with a set of several parts."""
        n, m = self.rows.counts, self.columns.counts
        small = [int((counts <= smallest_part(self.rows.dims)).sum()) for counts in (n, m)]
        return len(n) * len(m) - small[0] * small[1] < _MANY_PAIRS


def pair_of(
    policy: Policy, a: tuple[Source, int], b: tuple[Source, int], *, same: bool = False
) -> SetPair:
    """The pair of two sets, each given by its source and its place there."""
    (n, first), (m, second) = ((int(s.counts[i]), title(s.names[i])) for s, i in (a, b))
    return SetPair(policy, (n, m), a[0].dims, (first, second), same)


def prove_now(
    pair: SetPair, a: tuple[Source, int], b: tuple[Source, int], report: Callable[[str], object]
) -> Array:
    """One pair's `VALUES`, on the current scheduler. The dear stages get tasks only if needed."""

    def results(stages: Callable[..., Sequence[Any]]) -> list[Any]:
        graph, lines, found = TaskGraph(), list[TaskRef](), dict[int, Any]()
        refs = stages(graph, *parts_of_pair(graph, pair, a, b), lines.append)

        def receive(label: int, result: Any) -> None:
            report(result) if label >= len(refs) else found.update({label: result})

        run(graph, dict(enumerate([*refs, *lines])), receive)
        return [found[label] for label in range(len(refs))]

    def quick(graph: TaskGraph, x: list[Any], y: list[Any], watch: Watch) -> Sequence[Any]:
        return quick_stages(graph.call, pair, x, y, np.inf, watch)

    def dear(graph: TaskGraph, x: list[Any], y: list[Any], watch: Watch) -> Sequence[Any]:
        known = graph.share("proof", proof), reach, graph.add("cache", (0,), OrderCache)
        return [dear_stages(graph.call, pair, x, y, *known, watch)]

    proof, reach = results(quick)
    values: Array = proof.values() if proof.is_settled else results(dear)[0]
    return values


def parts_of_pair(graph: TaskGraph, pair: SetPair, *sets: tuple[Source, int]) -> list[list[Any]]:
    return [
        part_nodes(graph, *side, resident=is_resident(count, pair.dims))
        for side, count in zip(sets, pair.counts, strict=True)
    ]


def warn_of_shortfall(message: str) -> None:
    """Tell the user of a pair that a matrix goes on without, wherever its task runs."""
    text = f"{message}. The distance of this pair is NaN."
    if current_worker() is None:
        warnings.warn(text, ToleranceWarning, stacklevel=2)
    else:
        from distributed import warn

        warn(text, ToleranceWarning)


def _prove_each(
    policy: Policy,
    variables: tuple[str, ...],
    cache: OrderCache,
    a: list[Block],
    b: list[Block],
    rows: Array,
    columns: Array,
    same: Array,
) -> Patch:
    places = (np.unique(indices, return_inverse=True)[1] for indices in (rows, columns))
    pairs, values = [], []
    for i, j, itself in zip(*places, same.tolist(), strict=True):
        counts, titles = (len(a[i].points), len(b[j].points)), (a[i].title(0), b[j].title(0))
        pairs.append(SetPair(policy, counts, a[i].points.shape[1], titles, itself))
        values.append(prove(now, pairs[-1], parts_of(a[i], 0), parts_of(b[j], 0), cache))
    return _patch(variables, pairs, values, rows, columns)


def _patch(
    variables: tuple[str, ...],
    pairs: Sequence[SetPair],
    values: Sequence[Array],
    rows: Array,
    columns: Array,
) -> Patch:
    for pair, each in zip(pairs, values, strict=True):
        if np.isnan(each[0]):
            warn_of_shortfall(shortfall(pair, each))
    return Patch(rows, columns, np.transpose(values)[[VALUES.index(name) for name in variables]])
