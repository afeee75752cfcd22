"""The tolerance ladder as Dask tasks: for the deferred pairs of a tile, or for one pair."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from dasksim.cells.passes import part_nodes
from dasksim.cells.survey import smallest_part
from dasksim.core.block import Array, Block, title
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Patch
from dasksim.core.source import Source
from dasksim.errors import ToleranceError
from dasksim.intervals.ladder import climb, climb_now
from dasksim.intervals.policy import Policy, is_resident, ladder_seconds
from dasksim.intervals.proof import Pair, Proof

_VARIABLES = ("distance", "kantorovich", "naive", "lower", "upper")
# A job with this many pairs keeps the workers busy without sharing out each pair.
_MANY_PAIRS = 128


class Ledger:
    """The deferred pairs of a job that this process has finished, for a refusal to hand over.

    Dask drops every result when one task fails. Only a job that can be refused keeps any.
    """

    def __init__(self, variables: tuple[str, ...], keeps: bool) -> None:
        self.variables, self.keeps = variables, keeps
        self._finished: dict[tuple[Any, Any], Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.variables, self.keeps)

    def enter(self, names: tuple[Any, Any], prove: Callable[[], Array]) -> Array:
        """The job's variables, of the five values that ``prove`` gives for the sets so named."""
        try:
            values = prove()[[_VARIABLES.index(name) for name in self.variables]]
        except ToleranceError as error:
            error.finished = [
                dict(zip(("set", "other", *self.variables), (*pair, *each.tolist()), strict=True))
                for pair, each in self._finished.copy().items()
            ]
            if error.finished:
                error.add_note("The large pairs that were finished are in this error's `finished`.")
            raise
        if self.keeps:
            self._finished[names] = values
        return values


class Ladder:
    """The ladder of a job that compares the sets of ``rows`` with those of ``columns``."""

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
        self.is_self = columns is None
        largest = int(rows.counts.max()) * int(self.columns.counts.max())
        self.ledger = Ledger(variables, largest > policy.limit(rows.dims))

    def patches(self, rows: Array, columns: Array) -> list[TaskRef]:
        """Add the tasks for some deferred pairs, and return references to their `Patch`es."""
        graph, variables, found = self.graph, self.ledger.variables, []
        same = (rows == columns) & self.is_self
        if "naive" not in variables and same.any():
            own, zeros = rows[same], np.zeros((len(variables), same.sum()))
            found.append(graph.add("same", (int(own[0]),), Patch, own, own, zeros))
            rows, columns, same = rows[~same], columns[~same], same[~same]

        shared = self._is_shared_out(self.rows.counts[rows], self.columns.counts[columns])
        for batch in self._batches(rows, columns, np.flatnonzero(~shared)):
            found.append(self._batch(rows[batch], columns[batch], same[batch]))
        for k in np.flatnonzero(shared):
            i, j = int(rows[k]), int(columns[k])
            sets = (self.rows, i), (self.columns, j)
            proof = add_proof(graph.scope(i, j), self.policy, *sets, bool(same[k]))
            names = self.rows.names[i], self.columns.names[j]
            found.append(graph.add("proven", (i, j), _patch, self.ledger, names, i, j, proof))
        return found

    def _batches(self, rows: Array, columns: Array, chosen: Array) -> Iterator[Array]:
        """Runs of the chosen pairs that each make one task's work."""
        if len(chosen):
            n, m = self.rows.counts[rows[chosen]], self.columns.counts[columns[chosen]]
            seconds = ladder_seconds(n, m, self.rows.dims)
            task = (np.cumsum(seconds) - seconds) // self.task_seconds
            yield from np.split(chosen, np.flatnonzero(np.diff(task)) + 1)

    def _batch(self, rows: Array, columns: Array, same: Array) -> TaskRef:
        """One task that takes some pairs up the ladder in turn."""
        blocks = [
            [self.graph.read(source, range(i, i + 1)) for i in np.unique(indices).tolist()]
            for source, indices in ((self.rows, rows), (self.columns, columns))
        ]
        inputs = self.graph.share("policy", self.policy), self.ledger, *blocks, rows, columns, same
        return self.graph.add("ladder", (int(rows[0]), int(columns[0])), _climb_each, *inputs)

    def _is_shared_out(self, n: Array, m: Array) -> Array:
        """Which pairs get a task for each part and rung, and not a part of one task.

        That keeps workers busy when there are few such pairs. It also has Dask, which favours long
        chains of tasks, start with the pairs that may prove to be out of reach.
        """
        dims, larger = self.rows.dims, np.maximum(n, m)
        shared = np.array([not is_resident(count, dims) for count in larger.tolist()], bool)
        few_large, few_unsolvable = self._scarce
        if few_large:
            shared |= larger > smallest_part(dims)
        if few_unsolvable:
            shared |= np.multiply(n, m, dtype=float) > self.policy.limit(dims)
        return shared

    @cached_property
    def _scarce(self) -> tuple[bool, bool]:
        """Whether the job has few pairs with a large set, and few too large to solve exactly."""
        n, m, dims = self.rows.counts, np.sort(self.columns.counts), self.rows.dims
        small = [int((counts <= smallest_part(dims)).sum()) for counts in (n, m)]
        solvable = np.searchsorted(m, self.policy.limit(dims) / n, side="right").sum()
        cells = len(n) * len(m)
        return cells - small[0] * small[1] < _MANY_PAIRS, bool(cells - solvable < _MANY_PAIRS)


def add_proof(
    graph: TaskGraph,
    policy: Policy,
    a: tuple[Source, int],
    b: tuple[Source, int],
    same: bool,
    watch: Callable[[TaskRef], None] | None = None,
) -> Any:
    """Add the tasks for one pair's `Proof`, whose passes are shared out among the workers."""
    (n, first), (m, second) = ((int(s.counts[i]), title(s.names[i])) for s, i in (a, b))
    pair = Pair(policy, (n, m), a[0].dims, (first, second), same)
    parts = (
        part_nodes(graph, *side, resident=is_resident(count, pair.dims))
        for side, count in ((a, n), (b, m))
    )
    return climb(graph.call, pair, next(parts), next(parts), watch)


def _climb_each(
    policy: Policy,
    ledger: Ledger,
    a: list[Block],
    b: list[Block],
    rows: Array,
    columns: Array,
    same: Array,
) -> Patch:
    places = (np.unique(indices, return_inverse=True)[1] for indices in (rows, columns))
    values = []
    for i, j, itself in zip(*places, same.tolist(), strict=True):
        prove = partial(climb_now, policy, a[i], b[j], same=itself)
        values.append(ledger.enter((a[i].names[0], b[j].names[0]), prove))
    return Patch(rows, columns, np.transpose(values))


def _patch(ledger: Ledger, names: tuple[Any, Any], row: int, column: int, proof: Proof) -> Patch:
    return Patch(np.array([row]), np.array([column]), ledger.enter(names, proof.values)[:, None])
