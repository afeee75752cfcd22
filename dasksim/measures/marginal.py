"""The earth mover's distance along each coordinate alone."""

import numpy as np

from dasksim import metrics, solvers
from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.measures.base import Measure
from dasksim.measures.comparator import batches, each_once
from dasksim.measures.kernels.quantiles import quantile_gaps


class Marginals(Measure):
    """A variable for each of ``dims`` coordinates."""

    symmetric = zero_diagonal = True

    def __init__(self, dims: int) -> None:
        self.variables = tuple(f"coordinate {number}" for number in range(dims))

    @property
    def attrs(self) -> dict[str, str | int | float]:
        return {"measure": "per-coordinate"}

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        seconds: Array = 1e-7 + (n + m) * (2e-9 + 5e-10 * dims)
        return seconds

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        if not (_is_plain(a) and _is_plain(b)):
            return _by_the_solver(a, b, rows, columns)
        x, y = each_once(_sorted, a, b)
        gaps = np.empty((len(rows), x.shape[1]))
        for part in batches(len(rows), max(int(a.counts.max() + b.counts.max()) // 8, 1)):
            checkpoint()
            i, j = np.array([rows[part], columns[part]], np.int64)
            quantile_gaps(x, np.array(a.offsets), y, np.array(b.offsets), i, j, gaps[part])
        return gaps.T


def _is_plain(block: Block) -> bool:
    """Whether its weights are equal, and float64 holds its points and all their differences."""
    limit = 1e300 if block.points.dtype.kind == "f" else 2**53
    extent = max(-float(block.points.min()), float(block.points.max()))
    return block.weights is None and extent <= limit


def _sorted(block: Block) -> Array:
    """The points with each column of each set in order, so that a row is a quantile of them all."""
    ordered = np.empty(block.points.shape)
    for index in range(len(block)):
        lines = np.array(block.points[block.span(index)].T, order="C")
        lines.sort()
        ordered[block.span(index)] = lines.T
    return ordered


def _by_the_solver(a: Block, b: Block, rows: Array, columns: Array) -> Array:
    metric = metrics.resolve("euclidean")

    def along(k: int) -> Array:
        lines = each_once(lambda s: Block.of(s.points[:, [k]], s.weights, s.offsets, s.names), a, b)
        costs: Array = solvers.solve_pairs(*lines, rows, columns, metric)[1]
        return costs

    return np.array([along(k) for k in range(a.points.shape[1])])
