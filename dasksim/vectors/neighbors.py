"""The nearest rows of one array to each row of another."""

from collections import defaultdict
from operator import getitem
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.task_spec import Task

from dasksim.core.graph import Node
from dasksim.core.grid import Grid, Rect
from dasksim.engine.tiling import task_seconds
from dasksim.metrics import MetricLike
from dasksim.neighbors.kernels.heap import Heaps
from dasksim.neighbors.topk import Shortlist, as_arrays, check_k, fold
from dasksim.vectors.search import (
    Groups,
    Scan,
    choose_search,
    group_count,
    scan_both_ways,
    suits_sieve,
    tree_seconds,
)
from dasksim.vectors.tiles import Comparison, RowGraph, Side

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

    comparison = Comparison(x, y, metric)
    k = check_k(k, comparison.y.count - (y is None), each="row")
    mirrored = _scans_one_triangle(comparison, k)
    graph = RowGraph(comparison, comparison.matrix_grid() if mirrored else _grid(comparison, k))
    lists = _mirrored_lists(graph, k) if mirrored else _lists(graph, k)
    best = {i: fold(graph, (i,), nodes, k) for i, nodes in lists.items()}
    arrays = as_arrays(graph, best, (graph.grid.chunks[0], (k,)), ["distance"])
    variables = {name: (_DIMS, array) for name, array in arrays.items()}
    return xr.Dataset(variables, attrs={"metric": comparison.metric.spec})


def _scans_one_triangle(comparison: Comparison, k: int) -> bool:
    """Whether a self-search does best to use each cost for both of its rows."""
    metric, count = comparison.metric, comparison.x.count
    if comparison.y is not comparison.x or not metric.symmetric:
        return False
    job = comparison.feature_dims, count, count, k
    return (
        comparison.cost_seconds > _SLOW_COST
        and tree_seconds(metric, *job) is None
        and not suits_sieve(metric, *job)
        and (count <= comparison.block_rows or not _may_group(comparison, k))
    )


def _may_group(comparison: Comparison, k: int) -> bool:
    return group_count(comparison.metric, comparison.x.dims, *comparison.shape, k) > 0


def _grid(comparison: Comparison, k: int) -> Grid:
    """Tiles that are as wide as may be: the more rows a search sees, the more it can skip."""
    (n, m), settings = comparison.shape, comparison.settings
    width = min(m, comparison.block_rows)
    query = tree_seconds(comparison.metric, comparison.feature_dims, n, width, k)
    if query is None:
        longest = 4 * max(
            task_seconds(n * m * comparison.cost_seconds, settings), settings.tile_time
        )
        width = min(width, max(int(longest / comparison.cost_seconds / min(n, _FEWEST_QUERIES)), k))
        query = width * comparison.cost_seconds
        fewest = min(max(n // 8, _FEWEST_QUERIES), _GROUPED_QUERIES, int(longest / query) + 1)
    else:  # a tree that is built by each tile must serve many queries
        fewest = _FEWEST_QUERIES if comparison.is_kept(comparison.y) else width
    height = max(task_seconds(n * query * m / width, settings) / query, fewest)
    return comparison.grid(min(height, settings.tile_size / (16 * k)), width)


def _lists(graph: RowGraph, k: int) -> dict[int, list[Node]]:
    """For each block of x, what is found in each block of y."""
    comparison, grid = graph.comparison, graph.grid
    queries = comparison.x.count if comparison.is_kept(comparison.y) else len(grid.span(0, 0))
    searches = [
        graph.derived("search", 1, grid.span(1, j), choose_search, graph.side(1, j), queries, k)
        for j in range(grid.blocks[1])
    ]
    is_self, lists = comparison.y is comparison.x, defaultdict[int, list[Node]](list)
    for i, j in grid:
        inputs = searches[j], graph.side(0, i), grid.rect(i, j), k, is_self
        lists[i].append(graph.add("tile", (i, j), _search, *inputs))
    return lists


def _mirrored_lists(graph: RowGraph, k: int) -> dict[int, list[Node]]:
    """`_lists` from one triangle of tiles, each of which serves its rows and its columns."""
    count, search, lists = graph.comparison.x.count, None, defaultdict[int, list[Node]](list)
    if _may_group(graph.comparison, k):
        search = graph.add("search", (0,), choose_search, graph.run(0, range(count)), count, k)
    for i, j in graph.grid:
        inputs = search, *graph.sides(i, j), graph.grid.rect(i, j), k
        tile = graph.add("tile", (i, j), _search_both_ways, *inputs)
        for side, block in enumerate(sorted({i, j})):
            lists[block].append(Task(None, getitem, tile, side))
    return lists


def _search(search: Scan, x: Side, tile: Rect, k: int, is_self: bool) -> Shortlist:
    rows = np.arange(tile.rows.start, tile.rows.stop)
    excluded = rows - tile.columns.start if is_self else np.full(len(rows), -1)
    return _as_shortlist(search.nearest(x, min(k, len(tile.columns)), excluded), tile.columns)


def _search_both_ways(search: Scan | None, x: Side, y: Side, tile: Rect, k: int) -> list[Shortlist]:
    """If ``search`` found that groups skip most rows, the diagonal's tiles do all the work."""
    if not isinstance(search, Groups):
        found = scan_both_ways(x, y, k, same=bool(tile.diagonal))
        return list(map(_as_shortlist, found, (tile.columns, tile.rows)))
    if tile.diagonal:
        return [_search(search, x, Rect(tile.rows, range(len(search.labels))), k, True)]
    return [Shortlist(np.empty((n, 0), np.int64), np.empty((1, n, 0))) for n in tile.shape]


def _as_shortlist(found: Heaps, candidates: range) -> Shortlist:
    return Shortlist(found.indices + candidates.start, found.costs[None])
