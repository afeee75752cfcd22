"""All pairs into a Zarr store, in a run that can be killed and resumed."""

import math
import shutil
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import xarray as xr
from dask.utils import format_bytes

from dasksim import measures
from dasksim.api import filling, resuming
from dasksim.api.request import Request
from dasksim.core.block import counted, title
from dasksim.core.run import current_client, in_this_process
from dasksim.engine.plugin import check_cluster
from dasksim.errors import InputError, StoreError, ToleranceWarning
from dasksim.io.stores import results
from dasksim.io.stores.jobs import StoredJob
from dasksim.io.stores.location import Location, locate
from dasksim.io.stores.record import RESULT
from dasksim.io.stores.results import StoredResult
from dasksim.io.stores.writer import Writer, writing
from dasksim.measures import Tolerance
from dasksim.metrics import MetricLike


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
    damaged are solved. If sets have since been appended, only the new pairs are; and with
    another ``tolerance``, only those whose stored interval is too wide for it.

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
        and files that dasksim did not write are never replaced. The old result stays until the
        new one is finished, and is back in force if the new one's input is refused.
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
    _check_reach(location)
    grid = resuming.stored_grid(request)
    if results.find_job(location) is None:  # before every point is read for its digest
        _check_room(location, math.prod(grid.shape), chosen.variables)
    wanted = resuming.WantedJob.of(request, grid)
    with writing(location, RESULT, wanted.job.identity) as writer:
        plan = resuming.plan(wanted, writer, overwrite=overwrite)
        job = _run(request, writer, plan, progress=progress)
        stored = _finished(StoredResult(location, job))
        if plan.resumes:  # or else each such pair has just said so itself
            _warn_of_unproven(request, stored)
        return stored.dataset()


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


def _run(
    request: Request, writer: Writer, plan: resuming.Resumption, *, progress: bool
) -> StoredJob:
    """Put the job in force and finish it. If it is refused, the store goes back to what it held."""
    tiles = plan.job.tiles(writer.location)
    short = filling.unfinished(tiles, progress=progress) if plan.resumes else tiles.short({})
    _check_room(writer.location, tiles.missing_cells(short), plan.job.variables)
    if plan.drops and plan.kept:
        results.settle(writer, plan.kept)
    job = results.begin(writer, plan.job, request.coords, plan.kept)
    try:
        filling.fill(request.job, tiles, short, plan.seed, progress=progress)
    except Exception as error:
        with suppress(StoreError):
            has_begun = plan.resumes or tiles.extents()
            if plan.kept not in (None, job) and (isinstance(error, InputError) or not has_begun):
                results.settle(writer, plan.kept or job)
        raise
    results.settle(writer, job)
    return job


def _warn_of_unproven(request: Request, stored: StoredResult) -> None:
    if pairs := filling.unproven_pairs(request.job, stored.tiles):
        rows, columns = request.job.rows.names, request.job.columns.names
        named = "; ".join(f"{title(rows[i])} against {title(columns[j])}" for i, j in pairs[:10])
        warnings.warn(
            f"{stored.location} has {counted(len(pairs), 'pair')} that could not be proven within "
            f"the tolerance: {named}{'; ...' * (len(pairs) > 10)}. There the distance is NaN, and "
            "lower and upper hold. Repeat the call with a larger tolerance to redo only those",
            ToleranceWarning,
            stacklevel=3,
        )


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
