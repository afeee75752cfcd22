"""A result store as a whole: opening it with checks, and putting a job in force."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import xarray as xr

from dasksim.core.block import Array
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import DIMS, Index, Rect, measure_named
from dasksim.errors import StoreError
from dasksim.io.stores import arrays, format1
from dasksim.io.stores.arrays import BadChunkError, StoredArray
from dasksim.io.stores.jobs import Coordinate, StoredJob, stored_jobs
from dasksim.io.stores.location import Location
from dasksim.io.stores.ownership import claim, open_record
from dasksim.io.stores.record import FORMAT_VERSION, KIND, RESULT, VERSION, fingerprint
from dasksim.io.stores.tiles import Extent, Tiles
from dasksim.io.stores.writer import Writer

_COORDINATE_CHUNK = 8192


@dataclass(frozen=True)
class StoredResult:
    """A job in a result store, as it was when it was opened."""

    location: Location
    job: StoredJob

    @classmethod
    def open(cls, location: Location) -> "StoredResult":
        return cls(location, stored_jobs(open_record(location, RESULT), location)[0])

    @cached_property
    def tiles(self) -> Tiles:
        return self.job.tiles(self.location)

    @cached_property
    def extents(self) -> dict[Index, Extent]:
        return self.tiles.extents()

    @cached_property
    def short(self) -> dict[Index, Extent]:
        return self.tiles.short(self.extents)

    @property
    def status(self) -> str:
        """How far the run is, in pairs and tiles."""
        grid = self.job.grid
        done = sum(self._pairs(grid.corner(*index, had)) for index, had in self.extents.items())
        total = self._pairs(Rect(*map(range, grid.shape)))
        if not self.short:
            return f"finished: {total:,} pairs in {len(grid):,} tiles"
        return (
            f"unfinished: {done:,} of {total:,} pairs ({100 * done // max(total, 1)}%), "
            f"{len(grid) - len(self.short):,} of {len(grid):,} tiles"
        )

    def coords(self) -> dict[str, tuple[str, Array]]:
        """Names and labels, checked against the record."""
        coords = {}
        for name, coordinate in self.job.coords.items():
            if (values := _read(self.location, coordinate)) is None:
                raise StoreError(
                    f"{self.location} is damaged: the coordinate {name!r} is not as it was "
                    "written. Repeat the call that wrote it to mend that"
                )
            coords[name] = coordinate.array.dims[0], values
        return coords

    def dataset(self) -> xr.Dataset:
        """The lazy Dataset, each chunk of which is checked when it is read."""
        grid, graph = self.job.grid, TaskGraph()
        source = graph.share("stored", (self.tiles, self.short))
        chunks = list(self.tiles.covering(Rect(*map(range, grid.shape))))
        variables = {}
        for number, name in enumerate(self.job.variables):
            calls = ((at, (_read_chunk, source, number, *at)) for at in chunks)
            values = graph.array(f"read-{name}", calls, grid.chunks)
            variables[name] = DIMS, values, measure_named(self.job.settings)
        attributes = self.job.settings | {KIND: RESULT, VERSION: FORMAT_VERSION}
        return xr.Dataset(variables, self.coords(), attributes)

    def _pairs(self, rect: Rect) -> int:
        return rect.pairs(upper=self.job.mirrored, diagonal=self.job.diagonal)


def find_job(location: Location) -> StoredJob | None:
    """Before writing: the job that is stored here, if any. Refuses a place that is not ours."""
    return next(iter(stored_jobs(claim(location, RESULT), location)), None)


def begin(
    writer: Writer, job: StoredJob, coords: Mapping[str, tuple[str, Array]], kept: StoredJob | None
) -> StoredJob:
    """Put a job in force with these names and labels, leaving all of the ``kept`` one whole."""
    old = {} if kept is None else kept.coords
    fixed = [*job.variables, *(kept.variables if kept else ()), format1.RECEIPTS]
    names = arrays.array_names(coords, fixed, {name: each.array.name for name, each in old.items()})
    planned = {}
    for name, (dim, values) in coords.items():
        array = StoredArray.like(names[name], values, [dim], min(len(values), _COORDINATE_CHUNK))
        new = Coordinate(array.beside(kept.arrays if kept else ()), fingerprint(values.tolist()))
        is_same = name in old and (old[name].digest, old[name].array.dims) == (new.digest, (dim,))
        planned[name] = old[name] if is_same and old[name].array.dtype == array.dtype else new
    job = replace(job, coords=planned)
    writer.reserve(array.name for array in job.arrays)
    stale = [name for name, each in planned.items() if _read(writer.location, each) is None]
    chunks = [arrays.in_chunks(planned[name].array, coords[name][1]) for name in stale]
    arrays.write_chunks(writer.durable, [chunk for each in chunks for chunk in each])
    writer.commit(job.record(None if kept == job else kept))
    return job


def settle(writer: Writer, job: StoredJob) -> None:
    """Make a job the store's only one, and delete what is left of any other."""
    if (record := job.record()).digest != writer.record.digest:
        writer.reserve(array.name for array in job.arrays)
        writer.commit(record)
    job.tiles(writer.location).sweep()


def _read(location: Location, coordinate: Coordinate) -> Array | None:
    with suppress(BadChunkError):
        values = arrays.read_array(location, coordinate.array, None)
        return values if fingerprint(values.tolist()) == coordinate.digest else None
    return None


def _read_chunk(
    stored: tuple[Tiles, Mapping[Index, Extent]], variable: int, i: int, j: int
) -> Array:
    tiles, short = stored
    matrix: Array = tiles.read(tiles.grid.rect(i, j), short, [variable])[0]
    return matrix
