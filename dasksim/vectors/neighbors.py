"""The nearest rows of one array to each row of another."""

from numbers import Integral
from operator import getitem
from typing import TYPE_CHECKING, Any

import numpy as np

from dasksim.engine.graph import Node
from dasksim.engine.smallest import Shortlist, fold
from dasksim.engine.tiling import task_seconds
from dasksim.errors import InputError
from dasksim.grid import Grid, Rect
from dasksim.metrics import MetricLike
from dasksim.vectors.search import Scan, choose_search, tree_seconds
from dasksim.vectors.tiles import Comparison, RowGraph, Side

if TYPE_CHECKING:
    import xarray as xr

_DIMS = ("row", "neighbor")
_FEWEST_QUERIES = 512  # in a tile, so that reading a block of y is a small part of its work
_GROUPED_QUERIES = 4096  # and so that each group of y is tried by many queries at once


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
    k = _checked_k(k, comparison.y.count - (y is None))
    graph = RowGraph(comparison, _grid(comparison, k))
    best = _shortlists(graph, k)
    chunks = graph.grid.chunks[0], (k,)
    indices = (((i, 0), (getitem, node, 0)) for i, node in enumerate(best))
    distances = (((i, 0), (_distances, node)) for i, node in enumerate(best))
    variables = {
        "index": (_DIMS, graph.array("index", indices, chunks, np.int64)),
        "distance": (_DIMS, graph.array("distance", distances, chunks)),
    }
    return xr.Dataset(variables, attrs={"metric": comparison.metric.spec})


def _checked_k(k: Any, candidates: int) -> int:
    if not isinstance(k, Integral) or isinstance(k, bool) or not 1 <= int(k) <= candidates:
        raise InputError(
            f"k is {k!r}, and each row has {candidates:,} candidates; "
            "give a whole number from 1 to that many"
        )
    return int(k)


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


def _shortlists(graph: RowGraph, k: int) -> list[Node]:
    """Search every tile, and merge what is found for each block of x."""
    comparison, grid = graph.comparison, graph.grid
    queries = comparison.x.count if comparison.is_kept(comparison.y) else grid.side[0]
    searches = [
        graph.derived("search", 1, j, choose_search, graph.side(1, j), queries, k)
        for j in range(grid.blocks[1])
    ]
    is_self, best = comparison.y is comparison.x, list[Node]()
    for i in range(grid.blocks[0]):
        tiles = [
            graph.add(
                "tile", (i, j), _search, search, graph.side(0, i), grid.rect(i, j), k, is_self
            )
            for j, search in enumerate(searches)
        ]
        best.append(tiles[0] if len(tiles) == 1 else fold(graph, (i,), tiles, k))
    return best


def _search(search: Scan, x: Side, tile: Rect, k: int, is_self: bool) -> Shortlist:
    rows = np.arange(tile.rows.start, tile.rows.stop)
    excluded = rows - tile.columns.start if is_self else np.full(len(rows), -1)
    found = search.nearest(x, min(k, len(tile.columns)), excluded)
    return Shortlist(found.indices + tile.columns.start, found.costs[None])


def _distances(best: Shortlist) -> Any:
    return best.values[0]
