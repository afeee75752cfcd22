"""Running a job now, with progress: into memory, or into the tiles of a store."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.task_spec import Task, TaskRef

from dasksim.core.block import Array
from dasksim.core.grid import Grid, Index, Rect
from dasksim.engine.graph import TileGraph
from dasksim.engine.job import Job
from dasksim.engine.progress import Progress, Work
from dasksim.engine.run import run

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
    name, listed = f"dasksim-check-{uuid.uuid4().hex}", sorted(extents.items())
    tasks = {
        (name, start): Task((name, start), tiles.faults, listed[start : start + step])
        for start in range(0, len(listed), step)
    }
    faults: dict[Index, str] = {}
    with Progress(Work(len(listed), len(listed)), show=progress, unit="tiles checked") as bar:

        def receive(key: Any, found: dict[Index, str]) -> None:
            faults.update(found)
            count = min(step, len(listed) - key[1])
            bar.advance(Work(count, count))

        run(tasks, list(tasks), receive)
    return faults


def run_tiles(
    graph: TileGraph,
    refs: Mapping[Index, TaskRef],
    work: Mapping[Index, Work],
    receive: Callable[[Index, Any], None],
    show: bool,
    also: Sequence[TaskRef] = (),
) -> dict[Any, Any]:
    """Run a task for each tile, passing its result to ``receive`` and counting its ``work``.

    Returns, by key, the results of the further tasks ``also``. No task may depend on any of these.
    """
    indices, results = {ref.key: index for index, ref in refs.items()}, {}
    todo = Work(sum(w.pairs for w in work.values()), sum(w.seconds for w in work.values()))
    total = graph.job.work(Rect(*map(range, graph.grid.shape)))
    urgency = {refs[index].key: size for index, size in urgent_tiles(graph, refs).items()}
    with Progress(todo, earlier=total.pairs - todo.pairs, show=show) as progress:

        def finished(key: Any, result: Any) -> None:
            if key in indices:
                receive(indices[key], result)
                progress.advance(work[indices[key]])
            else:
                results[key] = result

        run(graph.tasks, [*indices, *(ref.key for ref in also)], finished, urgency)
    return results


def urgent_tiles(graph: TileGraph, indices: Iterable[Index]) -> dict[Index, float]:
    """The tiles to start first, with the n x m of their largest pairs.

    A pair that is more than a task's work would otherwise keep the job waiting at its end, and a
    staged pair may be refused, which should not take hours to learn.
    """
    job, (height, width) = graph.job, graph.grid.side
    tiles = np.array(list(indices), np.int64).reshape(-1, 2)
    n = np.maximum.reduceat(job.rows.counts, range(0, len(job.rows), height))[tiles[:, 0]]
    m = np.maximum.reduceat(job.columns.counts, range(0, len(job.columns), width))[tiles[:, 1]]
    slow = job.measure.seconds(n, m, job.rows.dims) > job.planner.task_seconds
    chosen = np.flatnonzero(slow | job.measure.staged(n, m, job.rows.dims))
    return {(int(tiles[k, 0]), int(tiles[k, 1])): float(n[k]) * float(m[k]) for k in chosen}
