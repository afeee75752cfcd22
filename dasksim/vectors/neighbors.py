"""The nearest rows of one array to each row of another."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from dasksim.core.graph import Node
from dasksim.core.grid import Grid, Index, Rect
from dasksim.engine.tiling import task_seconds
from dasksim.metrics import MetricLike
from dasksim.metrics.rows import RowFeatures
from dasksim.neighbors.kernels.heap import Heaps
from dasksim.neighbors.rows import (
    GroupSearch,
    ScanSearch,
    choose_search,
    group_count,
    scan_both_ways,
    suits_sieve,
    tree_seconds,
)
from dasksim.neighbors.topk import Neighbors, add_merges, as_arrays, check_k
from dasksim.vectors.job import RowJob

if TYPE_CHECKING:
    import xarray as xr

_DIMS = ("row", "neighbor")
_FEWEST_QUERIES = 512  # in a tile, so that reading a block of y is a small part of its work
_GROUPED_QUERIES = 4096  # and so that each group of y is tried by many queries at once
_SLOW_COST = 3e-9  # seconds; a quicker cost is made again sooner than it is passed to its mirror


def nearest(x: Any, y: Any = None, k: int = 5, *, metric: MetricLike = "euclidean") -> "xr.Dataset":
    """Find the ``k`` rows of ``y`` that are nearest to each row of ``x``: exactly, and lazily.

    The matrix is never held. Where the metric allows it and it pays, most of it is not computed.

    Parameters
    ----------
    x : (n, d) NumPy, Dask or Zarr array, or DataFrame
    y : (m, d) array, optional
        By default the other rows of ``x``: a row is not its own neighbour.
    k : int
    metric : str, Metric or callable

    Returns
    -------
    xarray.Dataset
        Dask-backed ``index`` (positions in ``y``) and ``distance``, with the dimensions
        ``("row", "neighbor")``. The nearest comes first, and ties go to the lower index. Call
        ``.compute()`` once: ``.values`` on each variable would search twice.

    Examples
    --------
    >>> near = nearest([[0, 0], [9, 9]], [[1, 0], [0, 2], [9, 8]], k=2).compute()
    >>> near["index"].values
    array([[0, 1],
           [2, 1]])
    """
    import xarray as xr

    job = RowJob(x, y, metric)
    k = check_k(k, job.y.count - (y is None), each="row")
    grid = job.matrix_grid() if _scans_one_triangle(job, k) else _grid(job, k)
    tiles = (_add_triangle if grid.mirrored else _add_tiles)(job, grid, k)
    best = add_merges(job.graph, grid, tiles, k, {})
    arrays = as_arrays(job.graph, best, (grid.chunks[0], (k,)), ["distance"])
    variables = {name: (_DIMS, array) for name, array in arrays.items()}
    return xr.Dataset(variables, attrs={"metric": job.metric.spec})


def _scans_one_triangle(job: RowJob, k: int) -> bool:
    """Whether a self-search does best to use each cost for both of its rows."""
    metric, count = job.metric, job.x.count
    if job.y is not job.x or not metric.symmetric:
        return False
    size = job.feature_dims, count, count, k
    return (
        job.cost_seconds > _SLOW_COST
        and tree_seconds(metric, *size) is None
        and not suits_sieve(metric, *size)
        and (count <= job.block_rows or not _may_group(job, k))
    )


def _may_group(job: RowJob, k: int) -> bool:
    return group_count(job.metric, job.x.dims, *job.shape, k) > 0


def _grid(job: RowJob, k: int) -> Grid:
    """Tiles that are as wide as may be: the more rows a search sees, the more it can skip."""
    (n, m), settings = job.shape, job.settings
    width = min(m, job.block_rows)
    query = tree_seconds(job.metric, job.feature_dims, n, width, k)
    if query is None:
        longest = 4 * max(task_seconds(n * m * job.cost_seconds, settings), settings.tile_time)
        width = min(width, max(int(longest / job.cost_seconds / min(n, _FEWEST_QUERIES)), k))
        query = width * job.cost_seconds
        fewest = min(max(n // 8, _FEWEST_QUERIES), _GROUPED_QUERIES, int(longest / query) + 1)
    else:  # a tree that is built by each tile must serve many queries
        fewest = _FEWEST_QUERIES if job.is_kept(job.y) else width
    height = max(task_seconds(n * query * m / width, settings) / query, fewest)
    return job.grid(math.inf, (min(height, settings.tile_size / (16 * k)), width))


def _add_tiles(job: RowJob, grid: Grid, k: int) -> dict[Index, Node]:
    """A task for each tile, in which a block of x asks the search of a block of y."""
    queries = job.x.count if job.is_kept(job.y) else len(grid.span(0, 0))
    searches = [
        job.derived(grid, 1, span, "search", choose_search, job.features(grid, 1, span), queries, k)
        for span in (grid.span(1, j) for j in range(grid.blocks[1]))
    ]
    tiles: dict[Index, Node] = {}
    for i, j in grid:
        rect = grid.rect(i, j)
        inputs = searches[j], job.features(grid, 0, rect.rows), rect, k, job.y is job.x
        tiles[i, j] = job.graph.add("tile", (i, j), _search, *inputs)
    return tiles


def _add_triangle(job: RowJob, grid: Grid, k: int) -> dict[Index, Node]:
    """A task for each tile of one triangle, which serves its rows and its columns."""
    graph, count, search = job.graph, job.x.count, None
    if _may_group(job, k):
        search = graph.call(choose_search, job.features(grid, 0, range(count)), count, k)
    return {
        at: graph.add(
            "tile", at, _search_both_ways, search, *job.sides(grid, *at), grid.rect(*at), k
        )
        for at in grid
    }


def _search(
    search: ScanSearch, x: RowFeatures, tile: Rect, k: int, is_self: bool
) -> list[Neighbors]:
    rows = np.arange(tile.rows.start, tile.rows.stop)
    excluded = rows - tile.columns.start if is_self else np.full(len(rows), -1)
    return [_as_neighbors(search.nearest(x, min(k, len(tile.columns)), excluded), tile.columns)]


def _search_both_ways(
    search: ScanSearch | None, x: RowFeatures, y: RowFeatures, tile: Rect, k: int
) -> list[Neighbors]:
    """If ``search`` found that groups skip most rows, the diagonal's tiles do all the work."""
    if not isinstance(search, GroupSearch):
        found = scan_both_ways(x, y, k, same=bool(tile.diagonal))
        return list(map(_as_neighbors, found, (tile.columns, tile.rows)))
    if tile.diagonal:
        return _search(search, x, Rect(tile.rows, range(len(search.labels))), k, True)
    return [Neighbors(np.empty((n, 0), np.int64), np.empty((1, n, 0))) for n in tile.shape]


def _as_neighbors(found: Heaps, candidates: range) -> Neighbors:
    return Neighbors(found.indices + candidates.start, found.costs[None])
