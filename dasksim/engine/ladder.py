"""The tolerance ladder as Dask tasks: for the staged pairs of a tile, or for one pair."""

import uuid
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.task_spec import List, TaskRef

from dasksim.block import Array, Block
from dasksim.engine.passes import Calls, part_nodes
from dasksim.engine.run import run
from dasksim.engine.tasks import Patch
from dasksim.measures.similarity import VARIABLES, Similarity
from dasksim.pointset import title
from dasksim.reduce.ladder import climb, climb_now
from dasksim.reduce.policy import Policy, is_resident
from dasksim.reduce.proof import Pair
from dasksim.reduce.survey import smallest_part
from dasksim.solvers import Report
from dasksim.source import Graph, Source, token_of

if TYPE_CHECKING:
    from dasksim.engine.graph import TileGraph

# A job with this many pairs keeps the workers busy without sharing out each pair.
_MANY_PAIRS = 64


def prove(policy: Policy, a: Source, b: Source, report: Report) -> Array:
    """The five values of the only set of ``a`` against that of ``b``, on the current scheduler."""
    tasks: Graph = {}
    lines: list[TaskRef] = []
    values = _climb(tasks, uuid.uuid4().hex, policy, (a, 0), (b, 0), False, lines.append)
    found = {}

    def receive(key: Any, result: Any) -> None:
        found[key] = result
        if key != values.key:
            report(result)

    run(tasks, [each.key for each in (*lines, values)], receive)
    return found[values.key]  # type: ignore[no-any-return]


def patches(graph: "TileGraph", rows: Array, columns: Array) -> list[TaskRef]:
    """A job's ladder: tasks for some staged pairs, and references to their `Patch`es."""
    job, measure = graph.job, graph.job.measure
    assert isinstance(measure, Similarity)
    same = (rows == columns) & (job.others is None)
    if "naive" not in measure.variables and same.any():
        zeros = np.zeros((len(measure.variables), same.sum()))
        known = graph.add("same", (rows[same][0],), Patch, rows[same], columns[same], zeros)
        return [known, *(patches(graph, rows[~same], columns[~same]) if not same.all() else [])]

    largest = np.maximum(job.rows.counts[rows], job.columns.counts[columns])
    many, dims = job.planner.pairs(job.planner.whole) >= _MANY_PAIRS, job.rows.dims
    alone = np.array(
        [is_resident(n, dims) if many else n <= smallest_part(dims) for n in largest.tolist()]
    )
    found = [
        _batch(graph, rows[batch], columns[batch], same[batch])
        for batch in _batches(graph, rows, columns, np.flatnonzero(alone))
    ]
    for k in np.flatnonzero(~alone):
        i, j = int(rows[k]), int(columns[k])
        sets, token = ((job.rows, i), (job.columns, j)), token_of(graph.token, i, j)
        values = _climb(graph.tasks, token, measure.policy, *sets, same=bool(same[k]))
        arguments = measure.variables, rows[k : k + 1], columns[k : k + 1], List(values)
        found.append(graph.add("proven", (i, j), _patch, *arguments))
    return found


def _climb(
    tasks: Graph,
    token: str,
    policy: Policy,
    a: tuple[Source, int],
    b: tuple[Source, int],
    same: bool,
    watch: Callable[[TaskRef], None] | None = None,
) -> Any:
    """Add the tasks of one pair, whose passes are shared out among the workers."""
    (n, first), (m, second) = ((int(s.counts[i]), title(s.names[i])) for s, i in (a, b))
    pair = Pair(policy, (n, m), a[0].dims, (first, second), same)
    return climb(Calls(tasks, token), pair, part_nodes(tasks, *a), part_nodes(tasks, *b), watch)


def _batches(graph: "TileGraph", rows: Array, columns: Array, chosen: Array) -> Iterator[Array]:
    """Runs of the chosen pairs that each make one task's work."""
    if len(chosen):
        job = graph.job
        n, m = job.rows.counts[rows[chosen]], job.columns.counts[columns[chosen]]
        seconds = job.measure.seconds(n, m, job.rows.dims)
        task = (np.cumsum(seconds) - seconds) // job.planner.task_seconds
        yield from np.split(chosen, np.flatnonzero(np.diff(task)) + 1)


def _batch(graph: "TileGraph", rows: Array, columns: Array, same: Array) -> TaskRef:
    """One task that takes some pairs up the ladder in turn."""
    sides = (graph.job.rows, rows), (graph.job.columns, columns)
    blocks = [
        List(*[graph.block(source, range(i, i + 1)) for i in np.unique(indices).tolist()])
        for source, indices in sides
    ]
    index = int(rows[0]), int(columns[0])
    return graph.add("ladder", index, _climb_each, graph.measure, *blocks, rows, columns, same)


def _climb_each(
    measure: Similarity, a: list[Block], b: list[Block], rows: Array, columns: Array, same: Array
) -> Patch:
    places = (np.unique(indices, return_inverse=True)[1] for indices in (rows, columns))
    values = [
        climb_now(measure.policy, a[i], b[j], same=itself)
        for i, j, itself in zip(*places, same.tolist(), strict=True)
    ]
    return _patch(measure.variables, rows, columns, values)


def _patch(variables: tuple[str, ...], rows: Array, columns: Array, values: list[Array]) -> Patch:
    kept = [VARIABLES.index(name) for name in variables]
    return Patch(rows, columns, np.transpose(values)[kept])
