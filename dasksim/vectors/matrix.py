"""All the distances between the rows of two arrays, as a lazy matrix."""

from collections.abc import Iterator
from typing import Any

import dask.array as da
import dask.base
import dask.local
import dask.threaded
import numpy as np
from dask.task_spec import Task

from dasksim.block import Array
from dasksim.grid import Rect
from dasksim.kernels.matrices import mirror
from dasksim.metrics import MetricLike
from dasksim.vectors.tiles import Comparison, RowGraph, Side, tile_costs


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
    return _Distances.of(lazy, graph) if type(lazy) is da.core.Array else lazy


class _Distances(da.core.Array):
    """A Dask array whose tiles, when all are computed on threads, go straight into the result.

    Dask would hold every tile and then copy them together. That takes twice the memory and, in
    few dimensions, twice as long as the distances do.
    """

    _plan: tuple[str, RowGraph] | None = None

    @classmethod
    def of(cls, lazy: da.Array, graph: RowGraph) -> da.Array:
        array = cls(lazy.dask, lazy.name, lazy.chunks, meta=lazy._meta)
        array._plan = lazy.name, graph
        return array

    def compute(self, **options: Any) -> Any:
        get = dask.base.get_scheduler(scheduler=options.get("scheduler"), collections=[self])
        shares_memory = (
            get in (dask.threaded.get, dask.local.get_sync)
            and options.keys() <= {"scheduler", "num_workers"}
            and dask.config.get("pool", None) is None
        )
        if not shares_memory or self._plan is None or self._plan[0] != self.name:  # or assigned to
            return super().compute(**options)  # type: ignore[no-untyped-call]
        graph, out = self._plan[1], np.empty(self.shape)
        grid = graph.grid
        writes = {
            (key := graph.key("write", i, j)): Task(
                key, _write, *graph.sides(i, j), out, grid.rect(i, j), grid.mirrored
            )
            for i, j in grid
        }
        get = dask.local.get_sync if len(writes) == 1 else get
        get({**graph.tasks, **writes}, list(writes), num_workers=options.get("num_workers"))
        return out


def _chunks(graph: RowGraph) -> Iterator[tuple[tuple[int, int], tuple[Any, ...]]]:
    """The call that makes each chunk."""
    for i, j in graph.grid:
        sides = graph.sides(i, j)
        if not graph.grid.mirrored:
            yield (i, j), (tile_costs, *sides)
        elif i == j:
            yield (i, j), (_diagonal_tile, *sides)
        else:
            tile = graph.add("tile", (i, j), tile_costs, *sides)
            yield (i, j), (np.asarray, tile)
            yield (j, i), (np.transpose, tile)


def _diagonal_tile(x: Side, y: Side) -> Array:
    side = range(len(x.features))
    out = np.empty((len(side), len(side)))
    _write(x, y, out, Rect(side, side), True)
    return out


def _write(x: Side, y: Side, out: Array, tile: Rect, mirrored: bool) -> None:
    """Fill a tile of the matrix ``out``, and its mirror image."""
    y.metric.write_costs(y.features_of(x), y.features, out[tile.within()])
    if mirrored:
        mirror(out, tile.rows.start, tile.rows.stop, tile.columns.start, tile.columns.stop)
