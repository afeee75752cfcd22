"""Each coordinate's own distance, for all pairs of sets."""

from typing import Any

import numpy as np
import xarray as xr

from dasksim.api.request import Request
from dasksim.core.block import Array
from dasksim.core.grid import DIMS
from dasksim.engine.graph import TileGraph
from dasksim.engine.tiling import LAZY_TILE_LIMIT
from dasksim.errors import InputError
from dasksim.measures.marginal import Marginals


def per_coordinate(sets: Any, others: Any = None) -> xr.Dataset:
    """Compare every set with every other in each coordinate alone, lazily.

    The distance is the exact one-dimensional earth mover's distance, in that coordinate's units:
    the area between the two weighted cumulative distributions. Like any distance between samples
    it has a floor, which `dasksim.stats.coordinate_test` allows for.

    Parameters
    ----------
    sets, others
        As for `pairwise`.

    Returns
    -------
    xarray.Dataset
        With a Dask-backed ``distance`` of the dimensions ``("set", "other", "coordinate")``.

    Examples
    --------
    >>> result = per_coordinate([[[0, 5], [2, 5]], [[1, 5], [3, 9]]])
    >>> result.distance.values[0, 1]
    array([1., 2.])
    """
    request = Request.of(sets, others, Marginals(0))
    if request.sets.reduction or (request.others is not None and request.others.reduction):
        raise InputError("per_coordinate is exact at any size: pass the sets, not hyperclusters")
    dims = request.sets.dims
    request = Request.of(request.sets, request.others, Marginals(dims))
    grid = request.grid(LAZY_TILE_LIMIT, "compare fewer sets at a time", coarse=True)
    graph = TileGraph(request.job, grid, lazy=True)
    tiles = graph.tiles()
    calls = {(i, j, 0): (_laid_out, tile, (1, 2, 0)) for (i, j), tile in tiles.items()}
    if grid.mirrored:
        calls |= {(j, i, 0): (_laid_out, tile, (2, 1, 0)) for (i, j), tile in tiles.items()}
    distance = graph.array("distance", calls.items(), (*grid.chunks, (dims,)))
    columns = request.sets.columns or (request.others and request.others.columns) or range(dims)
    coords = {**request.coords, "coordinate": ("coordinate", list(columns))}
    variables = {"distance": ((*DIMS, "coordinate"), distance)}
    return xr.Dataset(variables, coords, request.job.measure.attrs)


def _laid_out(values: Array, axes: tuple[int, ...]) -> Array:
    return np.ascontiguousarray(values.transpose(axes))
