"""All pairs of one or two collections, as a lazy matrix."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from dasksim import measures
from dasksim.api.request import Request
from dasksim.engine.graph import TileGraph
from dasksim.measures import Tolerance
from dasksim.metrics import MetricLike

LAZY_TILE_LIMIT = 100_000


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
    grid = request.grid(LAZY_TILE_LIMIT, "use pairwise_to_zarr, or nearest for the closest sets")
    matrices = TileGraph(request.job, grid).matrices()
    return request.label(matrices)
