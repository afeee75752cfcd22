"""All pairs of one or two collections, as a lazy matrix."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import xarray as xr
from dask.utils import format_bytes, format_time

from dasksim import measures
from dasksim.api.request import Request
from dasksim.core.run import cores
from dasksim.engine.execute import collect
from dasksim.engine.graph import TileGraph
from dasksim.engine.tiling import LAZY_TILE_LIMIT
from dasksim.errors import InputError
from dasksim.io.stores.jobs import file_count, with_few_files
from dasksim.measures import Measure, Tolerance
from dasksim.metrics import MetricLike


def pairwise(
    sets: Any,
    others: Any = None,
    *,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
    variables: str | Iterable[str] | None = None,
) -> xr.Dataset:
    """Compare every set with every other, lazily.

    Nothing is solved until values are asked for, and then only the tiles that hold them. Call
    ``.compute()`` once and keep what it returns: ``.values`` on a lazy variable solves its tiles
    again each time. For a job that is long or larger than memory, see `pairwise_to_zarr`.

    Parameters
    ----------
    sets : Collection, or list of (n, d) arrays
    others : Collection or list, optional
        By default ``sets`` is compared with itself, and only one triangle is solved.
    metric : str, Metric or callable
        The ground distance between points.
    measure : str
        d_S, or one of the other ways of comparing two sets.
    tolerance : "auto" or float
        How far from the true d_S a value may be. "auto" is exact up to 20,000 points a side and
        proven within 0.01 beyond that; 0 is always exact.
    solver : {"native", "pot"}
    seed : int
        Seeds the reduction of pairs that are approximated.
    variables : str or sequence of str, optional
        Which of ``distance``, ``kantorovich``, ``naive``, ``lower`` and ``upper`` to keep.

    Returns
    -------
    xarray.Dataset
        Dask-backed variables with the dimensions ``("set", "other")``. Names and labels are
        coordinates, and the settings are attributes.

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[0, 2, 3], [0, 2, 4], [2, 3, 4]], names=["a", "b", "c"])
    >>> result = dasksim.pairwise(sets).compute()
    >>> result.distance.sel(set="a").values.round(3)
    array([0.   , 0.2  , 0.857])
    """
    chosen = measures.resolve(
        measure, metric=metric, tolerance=tolerance, solver=solver, seed=seed, variables=variables
    )
    request = Request.of(sets, others, chosen)
    advice = "use pairwise_to_zarr, or nearest for the closest sets"
    grid = request.grid(LAZY_TILE_LIMIT, advice, coarse=True)
    return request.label(TileGraph(request.job, grid, lazy=True).matrices())


def pairwise_now(sets: Any, others: Any, measure: Measure, *, progress: bool) -> xr.Dataset:
    """What `pairwise` would compute, at once and with progress."""
    request, advice = Request.of(sets, others, measure), "write it to a .zarr store"
    grid = request.grid(LAZY_TILE_LIMIT, advice)
    needed = 8 * len(measure.variables) * math.prod(grid.shape)
    if needed > 2**30 and needed > (limit := _memory_limit()) * 0.8:
        raise InputError(
            f"the result takes {format_bytes(needed)}, and this machine has "
            f"{format_bytes(limit)} of memory; {advice}"
        )
    return request.label(collect(request.job, grid, progress=progress))


def _memory_limit() -> int:
    from distributed.system import memory_limit  # slow to import; it knows a batch job's limits

    return int(memory_limit())


@dataclass(frozen=True)
class Estimate:
    """The size of a job. The time and memory are rough, from a model of the solver.

    Attributes
    ----------
    pairs : how many pairs are solved
    tiles : how many tiles `pairwise_to_zarr` writes, not counting mirror images
    memory : peak bytes of the largest task; a worker runs one task on each of its threads
    disk : bytes of the whole result, in a store or in memory
    files : about how many files it is in a store
    time : seconds on ``cores`` cores, those of the current scheduler
    core_time : seconds on one core
    """

    pairs: int
    tiles: int
    memory: int
    disk: int
    files: int
    time: float
    core_time: float
    cores: int

    def __repr__(self) -> str:
        return (
            f"pairs   {self.pairs:,}\n"
            f"tiles   {self.tiles:,}\n"
            f"memory  {format_bytes(self.memory)} a thread\n"
            f"disk    {format_bytes(self.disk)}\n"
            f"files   {self.files:,}\n"
            f"time    about {format_time(self.time)} on {self.cores} core{'s' * (self.cores > 1)}"
        )


def estimate(
    sets: Any,
    others: Any = None,
    *,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
    variables: str | Iterable[str] | None = None,
) -> Estimate:
    """Size up a job from its sets' counts, without reading a point.

    Takes the parameters of `pairwise`.

    Returns
    -------
    Estimate
        ``pairs``, ``tiles``, ``files``, ``memory`` and ``disk`` in bytes, and ``time`` in seconds.

    Examples
    --------
    >>> import dasksim, numpy as np
    >>> dasksim.estimate(np.ones((400, 256, 128))).pairs
    79800
    """
    chosen = measures.resolve(
        measure, metric=metric, tolerance=tolerance, solver=solver, seed=seed, variables=variables
    )
    job = (request := Request.of(sets, others, chosen)).job
    grid = with_few_files(job.planner.grid(coarse=True), len(chosen.variables))
    work, available = job.work(job.planner.whole), cores()
    return Estimate(
        pairs=work.pairs,
        tiles=len(grid),
        memory=job.task_bytes(grid),
        disk=8 * len(chosen.variables) * math.prod(grid.shape),
        files=file_count(grid, len(chosen.variables), len(request.coords)),
        time=work.seconds / max(min(available, work.pairs), 1),
        core_time=work.seconds,
        cores=available,
    )
