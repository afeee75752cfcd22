"""All pairs into a Zarr store, in a run that can be killed and resumed."""

import math
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import xarray as xr
from dask.utils import format_bytes

from dasksim import measures
from dasksim.api.request import Request
from dasksim.core.block import Array
from dasksim.core.grid import Grid, Index
from dasksim.core.run import current_client, in_this_process
from dasksim.engine import execute
from dasksim.engine.plugin import check_cluster
from dasksim.errors import InputError, StoreError
from dasksim.io.stores import results
from dasksim.io.stores.location import Location, locate
from dasksim.io.stores.record import Inputs, Record, fingerprint
from dasksim.io.stores.results import StoredResult
from dasksim.io.stores.tiles import Extent, Tiles
from dasksim.measures import Tolerance
from dasksim.metrics import MetricLike

STORED_TILE_LIMIT = 1_000_000


def pairwise_to_zarr(
    sets: Any,
    others: Any = None,
    *,
    store: Any,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
    variables: str | Iterable[str] | None = None,
    progress: bool = True,
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> xr.Dataset:
    """Compare every set with every other now, with the workers writing the matrix to a store.

    Repeat the call to resume a run, with any number of workers: only tiles that are missing or
    damaged are solved. If sets have since been appended, only the new pairs are.

    Parameters
    ----------
    sets, others, metric, measure, tolerance, solver, seed, variables
        As in `pairwise`.
    store : path, URL or Zarr store
        Every worker must be able to reach it.
    progress : bool
        Show pairs done, rate and time left on stderr, once the run has taken a second.
    overwrite : bool
        Replace the result of a different job, instead of refusing. The same job still resumes,
        and files that dasksim did not write are never replaced.
    storage_options : dict, optional
        For fsspec, if ``store`` is a URL.

    Returns
    -------
    xarray.Dataset
        The finished store, as from `open_result`.

    Examples
    --------
    >>> import dasksim, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = dasksim.pairwise_to_zarr([[0, 2, 3], [0, 2, 4]], store=f"{folder}/out.zarr")
    ...     result.distance.values.round(3)
    array([[0. , 0.2],
           [0.2, 0. ]])
    """
    chosen = measures.resolve(
        measure, metric=metric, tolerance=tolerance, solver=solver, seed=seed, variables=variables
    )
    request, location = Request.of(sets, others, chosen), locate(store, storage_options)
    tiles, short = _prepare(request, location, overwrite=overwrite, progress=progress)
    execute.fill(request.job, tiles, short, progress=progress)
    finished = StoredResult.open(location)
    if finished.record.run != tiles.run:
        raise StoreError(f"another job took over {location} while this one ran")
    return _finished(finished).dataset()


def open_result(
    store: Any, *, partial: bool = False, storage_options: Mapping[str, Any] | None = None
) -> xr.Dataset:
    """Open what `pairwise_to_zarr` wrote, lazily.

    Each chunk is checked when it is read, so a damaged or missing one raises `StoreError`.
    `xarray.open_zarr` reads the same Dataset, without those checks.

    Parameters
    ----------
    store : path, URL or Zarr store
    partial : bool
        Open an unfinished run too. Its unfinished cells are NaN.
    storage_options : dict, optional
        For fsspec, if ``store`` is a URL.

    Examples
    --------
    >>> import dasksim, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = dasksim.pairwise_to_zarr([[0, 2, 3], [0, 2, 4]], store=f"{folder}/out.zarr")
    ...     dasksim.open_result(f"{folder}/out.zarr").attrs["metric"]
    'euclidean'
    """
    stored = StoredResult.open(locate(store, storage_options))
    return (stored if partial else _finished(stored)).dataset()


def _finished(stored: StoredResult) -> StoredResult:
    if stored.short:
        raise StoreError(
            f"{stored.location} is {stored.status}. Repeat the call that started it to resume, "
            "or open it with partial=True"
        )
    return stored


def _prepare(
    request: Request, location: Location, *, overwrite: bool, progress: bool
) -> tuple[Tiles, dict[Index, Extent]]:
    """Make the store ready for this job, and find the tiles that it still lacks."""
    _check_reach(location)
    old = results.find_record(location)
    grid = request.grid(STORED_TILE_LIMIT, "store it in strips of rows", coarse=True)
    variables = request.job.measure.variables
    if old is None:  # before every point is read for its digest
        _check_room(location, math.prod(grid.shape), variables)
    digests = [side.source.digests() for side in (request.sets, request.others) if side is not None]
    record = _record(request, grid, digests)
    differences = _differences(old, record, request, digests) if old else []
    if differences and not overwrite:
        raise StoreError(
            f"{location} holds a different job: {'; '.join(differences)}. "
            "Choose another store, or overwrite this one"
        )
    if old and not differences:
        record = replace(record, run=old.run, side=old.side)
    tiles = record.tiles(location)
    extents = tiles.extents() if old and not differences else {}
    for index in execute.find_faults(tiles, extents, progress=progress):
        del extents[index]
    short = tiles.short(extents)
    _check_room(location, tiles.missing_cells(short), variables)
    if old and differences:
        old.tiles(location).clear()
    results.write_header(location, record, request.coords, old)
    return tiles, short


def _record(request: Request, grid: Grid, digests: list[Array]) -> Record:
    job, coords, columns = request.job, request.coords, request.sets.columns
    for name in coords:
        results.check_label(name)
    sides = [side for side in (request.sets, request.others) if side is not None]
    inputs = [Inputs.of(d, s.names, s.location) for d, s in zip(digests, sides, strict=True)]
    # Not random, so that two clients that start the same job at once agree on it.
    run = fingerprint([job.measure.attrs, job.measure.variables, grid.side, *map(vars, inputs)])
    return Record(
        run=run,
        settings=job.measure.attrs,
        variables=job.measure.variables,
        columns=None if columns is None else list(columns),
        sets=inputs[0],
        others=inputs[1] if len(inputs) > 1 else None,
        side=grid.side,
        mirrored=job.mirrored,
        diagonal=job.solves_diagonal,
        coords={name: [dim, fingerprint(data.tolist())] for name, (dim, data) in coords.items()},
    )


def _differences(old: Record, new: Record, request: Request, digests: list[Array]) -> list[str]:
    """How a job differs from the stored one, other than by appended sets or by labels."""
    before, now = (
        record.settings | {"variables": list(record.variables), "columns": record.columns}
        for record in (old, new)
    )
    differences = [
        f"{name} is {before.get(name)!r:.200} there and {now.get(name)!r:.200} here"
        for name in before | now
        if before.get(name) != now.get(name)
    ]
    if differences and (metric := request.job.measure.ground) and not metric.resumable:
        differences.append("to resume with a function, name it: metrics.Custom(function, key=...)")
    if (old.others is None) != (new.others is None):
        kinds = ("two collections", "one collection with itself")
        return [*differences, f"it compares {kinds[old.others is None]}"]
    sides = zip(("sets", "others"), (old.sets, old.others), digests, strict=False)
    for name, inputs, given in sides:
        if inputs and (why := inputs.difference(given, getattr(request, name).names)):
            differences.append(f"the {name} differ ({why})")
    return differences


def _check_reach(location: Location) -> None:
    if not location.shareable and not in_this_process():
        raise InputError(
            "workers in other processes would write to their own copies of a store in memory; "
            "give a path or a URL"
        )
    if (client := current_client()) is not None:
        check_cluster(client)


def _check_room(location: Location, cells: int, variables: tuple[str, ...]) -> None:
    if (path := location.path) is None:
        return
    needed = 8 * len(variables) * cells
    free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
    if needed > free:
        fewer = ", or keep fewer variables" if len(variables) > 1 else ""
        raise StoreError(
            f"{location} needs {format_bytes(needed)} more, and its disk has "
            f"{format_bytes(free)} free; make room{fewer}"
        )
