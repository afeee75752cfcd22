"""The tri-edge inequality: whether any two distances in a data set add up to at least any third."""

from typing import Any, NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.grid import Rect
from dasksim.engine.execute import run_with_progress
from dasksim.engine.progress import Work
from dasksim.errors import InputError
from dasksim.metrics import MetricLike
from dasksim.metrics.rows import RowFeatures, strips
from dasksim.vectors.job import RowJob

_ROUNDING = 1e-12  # so that 2 * (1 / 3) >= 2 / 3, however each was rounded


class TriEdge(NamedTuple):
    """The outcome of `tri_edge`, which is true if the inequality holds.

    Attributes
    ----------
    holds : whether ``2 * smallest >= largest``
    smallest : the least distance between two rows that differ
    largest : the greatest distance between any two rows
    """

    holds: bool
    smallest: float
    largest: float

    def __bool__(self) -> bool:
        return self.holds


def tri_edge(x: Any, *, metric: MetricLike = "euclidean", progress: bool = True) -> TriEdge:
    """Test whether twice the least distance between different rows is at least the greatest.

    Where it is, all rows are about as far from each other, and the triangle inequality rules out
    no candidate in a search. This runs at once, and never holds the matrix.

    Parameters
    ----------
    x : (n, d) NumPy, Dask or Zarr array, or DataFrame
    metric : str, Metric or callable
    progress : bool
        Show progress, if the test takes more than a second.

    Returns
    -------
    TriEdge

    Examples
    --------
    >>> corners = [[0, 0, 0], [1, 0, 0], [1, 1, 1]]
    >>> tri_edge(corners).holds, tri_edge(corners, metric="hamming").holds
    (True, False)
    """
    smallest, largest = _over_tiles(RowJob(x, None, metric, lazy=False), progress)
    if smallest == np.inf:
        raise InputError("the tri-edge test needs two rows that differ")
    return TriEdge(2 * smallest >= largest * (1 - _ROUNDING), smallest, largest)


def _over_tiles(job: RowJob, show: bool) -> tuple[float, float]:
    grid, refs, work = job.matrix_grid(), {}, {}
    for i, j in grid:
        inputs = *job.sides(grid, i, j), grid.mirrored and i == j
        refs[i, j] = job.graph.add("edges", (i, j), _extremes, *inputs)
        pairs = grid.rect(i, j).pairs(upper=grid.mirrored)
        work[i, j] = Work(pairs, pairs)
    found = run_with_progress(job.graph, refs, work, show=show).values()
    return min(low for low, _ in found), max(high for _, high in found)


def _extremes(x: RowFeatures, y: RowFeatures, upper: bool) -> tuple[float, float]:
    """A tile's least distance between rows that differ, and its greatest distance."""
    features, kinds = y.features_of(x), _kinds(np.concatenate([x.block.points, y.block.points]))
    row_kinds, column_kinds = kinds[: len(features)], kinds[len(features) :]
    smallest, largest = np.inf, 0.0
    for rows, columns in map(Rect.within, strips(x, y, upper=upper)):
        costs = y.metric.costs(features[rows], y.features[columns])
        largest = max(largest, float(costs.max()))
        if costs.min() < smallest:
            differ = row_kinds[rows, None] != column_kinds[columns]
            smallest = float(costs.min(where=differ, initial=smallest))
    return smallest, largest


def _kinds(points: Array) -> Array:
    """A number for each row, the same for equal rows."""
    rows = np.ascontiguousarray(points + points.dtype.type(0))  # adding 0 turns -0.0 into 0.0
    whole = rows.view(np.dtype((np.void, rows[0].nbytes))).ravel()
    return np.unique(whole, return_inverse=True)[1]
