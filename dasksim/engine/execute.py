"""Running a job now, with progress."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from dasksim.core.block import Array
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Grid, Index
from dasksim.core.run import run
from dasksim.engine.graph import TileGraph
from dasksim.engine.job import Job
from dasksim.engine.progress import Progress, Work


def collect(job: Job, grid: Grid, *, progress: bool) -> dict[str, Array]:
    """Solve every tile, and return each variable as a matrix in memory."""
    graph = TileGraph(job, grid)
    matrices = np.empty((len(job.measure.variables), *grid.shape))

    def place(index: Index, values: Array) -> None:
        rows, columns = grid.rect(*index).within()
        matrices[:, rows, columns] = values
        if grid.mirrored:
            matrices[:, columns, rows] = values.swapaxes(1, 2)

    work = {index: job.work(grid.rect(*index)) for index in grid}
    run_tiles(graph, graph.tiles(), work, place, progress)
    return dict(zip(job.measure.variables, matrices, strict=True))


def run_with_progress(
    graph: TaskGraph,
    refs: Mapping[Any, TaskRef],
    work: Mapping[Any, Work],
    receive: Callable[[Any, Any], None] | None = None,
    urgency: Mapping[Any, float] | None = None,
    **display: Any,
) -> dict[Any, Any]:
    """`run`, counting each finished task's ``work`` in a `Progress` with these options."""
    results = dict.fromkeys(() if receive else refs)
    with Progress(Work.total(work.values()), **display) as progress:

        def finished(label: Any, result: Any) -> None:
            (receive or results.__setitem__)(label, result)
            if label in work:
                progress.advance(work[label])

        run(graph, refs, finished, urgency)
    return results


def run_tiles(
    graph: TileGraph,
    refs: Mapping[Any, TaskRef],
    work: Mapping[Index, Work],
    receive: Callable[[Index, Any], None] | None,
    show: bool,
) -> dict[Any, Any]:
    """`run_with_progress` for tiles, the heaviest first. The job's other pairs count as done."""
    earlier = graph.job.work(graph.job.planner.whole).pairs - Work.total(work.values()).pairs
    urgency = urgent_tiles(graph, work)
    return run_with_progress(graph, refs, work, receive, urgency, earlier=earlier, show=show)


def urgent_tiles(graph: TileGraph, indices: Iterable[Index]) -> dict[Index, float]:
    """The tiles to start first, with the n x m of their largest pairs.

    A pair that is more than a task's work would otherwise keep the job waiting at its end, and
    how long a deferred pair takes is hard to foresee.
    """
    job, (height, width) = graph.job, graph.grid.side
    tiles = np.array(list(indices), np.int64).reshape(-1, 2)
    n = np.maximum.reduceat(job.rows.counts, range(0, len(job.rows), height))[tiles[:, 0]]
    m = np.maximum.reduceat(job.columns.counts, range(0, len(job.columns), width))[tiles[:, 1]]
    slow = job.measure.seconds(n, m, job.rows.dims) > job.planner.task_seconds
    chosen = np.flatnonzero(slow | job.measure.deferred(n, m, job.rows.dims))
    return {(int(tiles[k, 0]), int(tiles[k, 1])): float(n[k]) * float(m[k]) for k in chosen}
