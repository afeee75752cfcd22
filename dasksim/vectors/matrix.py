"""All the distances between the rows of two arrays, as a lazy matrix."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.array as da
import dask.base
import dask.local
import dask.threaded
import numpy as np
from dask.task_spec import Task

from dasksim.core.block import Array
from dasksim.core.grid import Rect
from dasksim.metrics import MetricLike
from dasksim.metrics.kernels.matrices import mirror
from dasksim.vectors.tiles import Comparison, RowGraph, Side, strips


def cdist(x: Any, y: Any = None, *, metric: MetricLike = "euclidean") -> da.Array:
    """The distance from every row of ``x`` to every row of ``y``, lazily.

    Parameters
    ----------
    x : (n, d) NumPy, Dask or Zarr array, or DataFrame
    y : (m, d) array, optional
        By default ``x``; under a symmetric metric only one triangle is then computed. Columns
        with names are matched to those of ``x``.
    metric : str, Metric or callable

    Returns
    -------
    (n, m) float64 Dask array

    Examples
    --------
    >>> cdist([[0, 0], [3, 4]], [[0, 0], [6, 8], [3, 0]]).compute()
    array([[ 0., 10.,  3.],
           [ 5.,  5.,  4.]])
    """
    comparison = Comparison(x, y, metric)
    graph = RowGraph(comparison, comparison.matrix_grid(comparison.settings.tile_size / 8))
    lazy = graph.array("distance", _chunks(graph), graph.grid.chunks)
    if type(lazy) is da.core.Array:
        # On this one object, as xarray refuses to mix a subclass with other Dask arrays.
        vars(lazy)["compute"] = partial(_compute, lazy, lazy.name, graph)
    return lazy


def _compute(array: da.Array, name: str, graph: RowGraph, **options: Any) -> Any:
    """``array.compute``, but on threads every tile is written straight into the result.

    Dask would hold all the tiles and then copy them together. That takes twice the memory and, in
    few dimensions, twice as long as the distances do.
    """
    get = dask.base.get_scheduler(scheduler=options.get("scheduler"), collections=[array])
    shares_memory = (
        get in (dask.threaded.get, dask.local.get_sync)
        and options.keys() <= {"scheduler", "num_workers"}
        and dask.config.get("pool", None) is None
    )
    if not shares_memory or array.name != name:  # the name changes when cells are assigned to
        return da.core.Array.compute(array, **options)
    grid, out, writes = graph.grid, np.empty(graph.grid.shape), {}
    for i, j in grid:
        key = graph.key("write", i, j)
        writes[key] = Task(key, _write, *graph.sides(i, j), out, grid.rect(i, j), grid.mirrored)
    get = dask.local.get_sync if len(writes) == 1 else get
    get({**graph.tasks, **writes}, list(writes), num_workers=options.get("num_workers"))
    return out


def _chunks(graph: RowGraph) -> Iterator[tuple[tuple[int, int], tuple[Any, ...]]]:
    """The call that makes each chunk."""
    for i, j in graph.grid:
        sides = graph.sides(i, j)
        if i == j or not graph.grid.mirrored:
            yield (i, j), (_tile, *sides, graph.grid.mirrored)
        else:
            tile = graph.add("tile", (i, j), _tile, *sides, False)
            yield (i, j), (np.asarray, tile)
            yield (j, i), (np.transpose, tile)


def _tile(x: Side, y: Side, mirrored: bool) -> Array:
    whole = Rect(range(len(x.features)), range(len(y.features)))
    out = np.empty(whole.shape)
    _write(x, y, out, whole, mirrored)
    return out


def _write(x: Side, y: Side, out: Array, tile: Rect, mirrored: bool) -> None:
    """Fill a tile of the matrix ``out``, and its mirror image."""
    features, cells = y.features_of(x), out[tile.within()]
    for strip in strips(x, y, upper=mirrored and bool(tile.diagonal), longest=max(tile.shape)):
        rows, columns = strip.within()
        y.metric.write_costs(features[rows], y.features[columns], cells[rows, columns])
    if mirrored:
        mirror(out, tile.rows.start, tile.rows.stop, tile.columns.start, tile.columns.stop)
