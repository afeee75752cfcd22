"""The tasks that check a result store's tiles, and that solve and write those that it lacks."""

import math
import uuid
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from dasksim.core.block import Array
from dasksim.core.graph import TaskGraph, nested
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


class Known(NamedTuple):
    """A top left corner of a tile that some tiles hold, and any of its pairs that will not do."""

    tiles: Tiles
    corner: Rect
    redo: Array | None = None

    def read(self) -> Array:
        tiles, corner, _ = self
        extents = {
            index: (tiles.grid.rect(*index) & corner).shape for index in tiles.covering(corner)
        }
        return tiles.read(corner, extents, range(len(tiles.arrays)))


def fill(
    job: Job, tiles: Tiles, short: Mapping[Index, Extent], seed: StoredJob | None, *, progress: bool
) -> None:
    """Have the workers write the ``short`` tiles, solving what neither they nor ``seed`` have."""
    grid, untouched = tiles.grid, [index for index, had in short.items() if not all(had)]
    known = {at: Known(tiles, grid.corner(*at, had)) for at, had in short.items() if all(had)}
    if seed is not None and untouched:
        old = seed.tiles(tiles.location)
        lacking = unfinished(old, progress=progress)
        for index in untouched:
            if all((corner := _corner(old, lacking, grid.rect(*index))).shape):
                known[index] = _reviewed(job, Known(old, corner), seed.settings.get("tolerance"))
    graph, writes = writing_graph(job, tiles, short, known)
    work = {index: job.work(grid.rect(*index)) for index in short}
    for index, (_, corner, redo) in known.items():
        had, share = job.work(corner), 1.0 if redo is None else float(1 - redo.mean())
        work[index] -= Work(int(share * had.pairs), share * had.seconds)
    run_tiles(graph, writes, work, lambda *_: None, progress)


def writing_graph(
    job: Job, tiles: Tiles, short: Mapping[Index, Extent], known: Mapping[Index, Known]
) -> tuple[TileGraph, dict[Index, TaskRef]]:
    """A task for each short tile, which solves what is not ``known`` of it, and writes it."""
    # Fresh keys: a scheduler's memory of an earlier write is no proof that the tile is there.
    graph = TileGraph(job, tiles.grid, salt=uuid.uuid4().hex)
    writes = {}
    for index in short:
        corner = None
        if part := known.get(index):
            values = nested(part._replace(redo=None).read)
            if part.redo is not None:
                values = graph.redone(part.corner, values, part.redo)
            corner = part.corner, values
        writes[index] = graph.add("store", index, tiles.write, index, graph.tile(*index, corner))
    return graph, writes


def unproven_pairs(job: Job, tiles: Tiles) -> list[Index]:
    """The deferred pairs of a finished result that have no value."""
    pairs = []
    for index in tiles.grid:
        rect = tiles.grid.rect(*index)
        n, m = job.counts(rect)
        if job.measure.deferred(n.max(), m.max(), job.rows.dims):
            places = np.argwhere(np.isnan(Known(tiles, rect).read()).any(axis=0))
            pairs += [(rect.rows[i], rect.columns[j]) for i, j in places]
    return [(i, j) for i, j in pairs if i <= j or not job.mirrored]


def _reviewed(job: Job, known: Known, tolerance: object) -> Known:
    """With the pairs marked that were found under another ``tolerance``, and miss the job's."""
    if tolerance == job.measure.attrs.get("tolerance"):
        return known
    n, m = job.counts(known.corner)
    redo = job.measure.misses_tolerance(known.read(), tolerance, n[:, None], m, job.rows.dims)
    return known._replace(redo=redo) if redo.any() else known


def _corner(tiles: Tiles, short: Mapping[Index, Extent], rect: Rect) -> Rect:
    """A top left corner of a rectangle that some tiles hold, and that begins with one of them."""
    rect &= Rect(*map(range, tiles.grid.shape))
    if not all(rect.shape) or not any(index in short for index in tiles.covering(rect)):
        return rect
    first = next(tiles.covering(rect))
    return tiles.grid.corner(*first, short.get(first, tiles.grid.side))
