"""All the distances between the rows of two arrays, as a lazy matrix."""

from collections.abc import Iterator
from typing import Any

import dask.array as da
import numpy as np

from dasksim.core.block import Array
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Grid, Rect
from dasksim.core.run import in_this_process, in_this_thread, run
from dasksim.metrics import MetricLike
from dasksim.metrics.kernels.matrices import mirror
from dasksim.metrics.rows import RowFeatures, strips
from dasksim.vectors.job import RowJob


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
    job = RowJob(x, y, metric)
    grid = job.matrix_grid(job.settings.tile_size / 8)
    lazy = job.graph.array("distance", _chunks(job, grid), grid.chunks)
    if da.array_expr_enabled():
        return lazy
    matrix = _InPlaceArray(lazy.dask, lazy.name, lazy.chunks, lazy.dtype)  # type: ignore[no-untyped-call]
    matrix.origin = lazy.name, job, grid
    return matrix


class _CountsAsArray(type):
    """xarray computes no Dataset whose Dask arrays are of unequal types."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is da.core.Array

    def __hash__(cls) -> int:
        return hash(da.core.Array)


class _InPlaceArray(da.core.Array, metaclass=_CountsAsArray):
    """A Dask array that, computed whole on threads, has each tile written straight into place.

    Dask would hold all the tiles and then copy them together. That takes twice the memory and, in
    few dimensions, nearly twice the time.
    """

    origin: tuple[str, RowJob, Grid]

    def compute(self, **options: Any) -> Any:
        name, job, grid = self.origin
        if options or not in_this_process() or self.name != name:  # assigning to cells renames it
            return da.core.Array.compute(self, **options)
        graph, out, writes = TaskGraph(job.graph.token), np.empty(grid.shape), {}
        graph.tasks.update(job.graph.tasks)
        for index in grid:
            inputs = *job.sides(grid, *index), out, grid.rect(*index), grid.mirrored
            writes[index] = graph.add("write", index, _write, *inputs)
        run(graph, writes, get=in_this_thread if len(writes) == 1 else None)
        return out


def _chunks(job: RowJob, grid: Grid) -> Iterator[tuple[tuple[int, int], tuple[Any, ...]]]:
    """The call that makes each chunk."""
    for i, j in grid:
        sides = job.sides(grid, i, j)
        if i == j or not grid.mirrored:
            yield (i, j), (_tile, *sides, grid.mirrored)
        else:
            tile = job.graph.add("tile", (i, j), _tile, *sides, False)
            yield (i, j), (np.asarray, tile)
            yield (j, i), (np.transpose, tile)


def _tile(x: RowFeatures, y: RowFeatures, mirrored: bool) -> Array:
    whole = Rect(range(len(x.features)), range(len(y.features)))
    out = np.empty(whole.shape)
    _write(x, y, out, whole, mirrored)
    return out


def _write(x: RowFeatures, y: RowFeatures, out: Array, tile: Rect, mirrored: bool) -> None:
    """Fill a tile of the matrix ``out``, and its mirror image."""
    features, cells = y.features_of(x), out[tile.within()]
    for strip in strips(x, y, upper=mirrored and bool(tile.diagonal), whole=True):
        rows, columns = strip.within()
        y.metric.write_costs(features[rows], y.features[columns], cells[rows, columns])
    if mirrored:
        mirror(out, tile.rows.start, tile.rows.stop, tile.columns.start, tile.columns.stop)
