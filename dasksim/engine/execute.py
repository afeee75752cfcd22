"""Running a job now, with progress: into memory, or into the tiles of a store."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.task_spec import Task, TaskRef

from dasksim.core.block import Array
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Grid, Index
from dasksim.core.run import run
from dasksim.engine.graph import TileGraph
from dasksim.engine.job import Job
from dasksim.engine.progress import Progress, Work

if TYPE_CHECKING:
    from dasksim.io.stores.tiles import Extent, Tiles

# Tiles are checked in tasks of about this many bytes, or this many tiles.
_CHECK_BYTES, _CHECK_TILES = 2**27, 64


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


def fill(job: Job, tiles: "Tiles", short: Mapping[Index, "Extent"], *, progress: bool) -> None:
    """Solve what the ``short`` tiles lack, and have the workers write them."""
    graph, writes = writing_graph(job, tiles, short)
    work = {}
    for index, extent in short.items():
        whole, had = tiles.grid.rect(*index), tiles.grid.corner(*index, extent)
        work[index] = job.work(whole) - job.work(had) if all(extent) else job.work(whole)
    run_tiles(graph, writes, work, lambda *_: None, progress)


def writing_graph(
    job: Job, tiles: "Tiles", short: Mapping[Index, "Extent"]
) -> tuple[TileGraph, dict[Index, TaskRef]]:
    """A task for each short tile, which solves its new pairs and writes it."""
    # Fresh keys: a scheduler's memory of an earlier write is no proof that the tile is there.
    graph = TileGraph(job, tiles.grid, salt=uuid.uuid4().hex)
    writes = {}
    for index, extent in short.items():
        known = None
        if all(extent):
            known = tiles.grid.corner(*index, extent), Task(None, tiles.read, index, extent)
        writes[index] = graph.add("store", index, tiles.write, index, graph.tile(*index, known))
    return graph, writes


def find_faults(
    tiles: "Tiles", extents: Mapping[Index, "Extent"], *, progress: bool
) -> dict[Index, str]:
    """Read tiles back on the workers, and say what is wrong with each damaged one."""
    tile_bytes = 8 * len(tiles.variables) * tiles.grid.side[0] * tiles.grid.side[1]
    step = min(max(_CHECK_BYTES // tile_bytes, 1), _CHECK_TILES)
    graph, listed = TaskGraph(), sorted(extents.items())
    batches = {start: listed[start : start + step] for start in range(0, len(listed), step)}
    refs = {start: graph.call(tiles.faults, batch) for start, batch in batches.items()}
    work = {start: Work(len(batch), len(batch)) for start, batch in batches.items()}
    found = run_with_progress(graph, refs, work, show=progress, unit="tiles checked")
    return {index: fault for faults in found.values() for index, fault in faults.items()}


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
