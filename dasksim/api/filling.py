"""The tasks that check a result store's tiles, and that solve and write those that it lacks."""

import math
import uuid
from collections.abc import Mapping

from dask.task_spec import TaskRef

from dasksim.core.graph import Node, TaskGraph, nested
from dasksim.core.grid import Index, Rect
from dasksim.engine.execute import run_tiles, run_with_progress
from dasksim.engine.graph import TileGraph
from dasksim.engine.job import Job
from dasksim.engine.progress import Work
from dasksim.io.stores.jobs import StoredJob
from dasksim.io.stores.tiles import Extent, Tiles

# Tiles are checked in tasks of about this many bytes, or this many tiles.
_CHECK_BYTES, _CHECK_TILES = 2**27, 64


def find_faults(
    tiles: Tiles, extents: Mapping[Index, Extent], *, progress: bool
) -> dict[Index, str]:
    """Read tiles back on the workers, and say what is wrong with each damaged one."""
    tile_bytes = 8 * len(tiles.arrays) * math.prod(tiles.grid.side)
    step = min(max(_CHECK_BYTES // tile_bytes, 1), _CHECK_TILES)
    graph, listed = TaskGraph(), sorted(extents.items())
    batches = {start: listed[start : start + step] for start in range(0, len(listed), step)}
    refs = {start: graph.call(tiles.faults, tuple(batch)) for start, batch in batches.items()}
    work = {start: Work(len(batch), len(batch)) for start, batch in batches.items()}
    found = run_with_progress(graph, refs, work, show=progress, unit="tiles checked")
    return {index: fault for faults in found.values() for index, fault in faults.items()}


def unfinished(tiles: Tiles, *, progress: bool) -> dict[Index, Extent]:
    """The tiles that are not whole, with their extents. A damaged one counts as not started."""
    extents = tiles.extents()
    for index in find_faults(tiles, extents, progress=progress):
        del extents[index]
    return tiles.short(extents)


def fill(
    job: Job, tiles: Tiles, short: Mapping[Index, Extent], seed: StoredJob | None, *, progress: bool
) -> None:
    """Have the workers write the ``short`` tiles, solving what neither they nor ``seed`` have."""
    known = {
        index: (tiles, tiles.grid.corner(*index, had)) for index, had in short.items() if all(had)
    }
    if seed is not None and short:
        old = seed.tiles(tiles.location)
        lacking = unfinished(old, progress=progress)
        corners = {index: _corner(old, lacking, tiles.grid.rect(*index)) for index in short}
        known = {index: (old, rect) for index, rect in corners.items() if all(rect.shape)} | known
    graph, writes = writing_graph(job, tiles, short, known)
    work = {index: job.work(tiles.grid.rect(*index)) for index in short}
    work |= {index: work[index] - job.work(rect) for index, (_, rect) in known.items()}
    run_tiles(graph, writes, work, lambda *_: None, progress)


def writing_graph(
    job: Job, tiles: Tiles, short: Mapping[Index, Extent], known: Mapping[Index, tuple[Tiles, Rect]]
) -> tuple[TileGraph, dict[Index, TaskRef]]:
    """A task for each short tile, which solves it past any ``known`` corner, and writes it."""
    # Fresh keys: a scheduler's memory of an earlier write is no proof that the tile is there.
    graph = TileGraph(job, tiles.grid, salt=uuid.uuid4().hex)
    writes = {}
    for index in short:
        corner = (known[index][1], _reading(*known[index])) if index in known else None
        writes[index] = graph.add("store", index, tiles.write, index, graph.tile(*index, corner))
    return graph, writes


def _corner(tiles: Tiles, short: Mapping[Index, Extent], rect: Rect) -> Rect:
    """A top left corner of a rectangle that some tiles hold, and that begins with one of them."""
    rect &= Rect(*map(range, tiles.grid.shape))
    if not all(rect.shape) or not any(index in short for index in tiles.covering(rect)):
        return rect
    first = next(tiles.covering(rect))
    return tiles.grid.corner(*first, short.get(first, tiles.grid.side))


def _reading(tiles: Tiles, corner: Rect) -> Node:
    extents = {index: (tiles.grid.rect(*index) & corner).shape for index in tiles.covering(corner)}
    return nested(tiles.read, corner, extents, range(len(tiles.arrays)))
