"""The earth mover's distance along each coordinate alone."""

from collections.abc import Callable

import numpy as np

from dasksim import metrics, solvers
from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.measures.base import Measure
from dasksim.measures.comparator import batches, each_once
from dasksim.measures.kernels.quantiles import WHOLE, quantile_gaps, weighted_gaps

# A smaller share than this would be rounded by more than 1e-10 of itself.
_LEAST_SHARE = 1e10 / WHOLE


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
        equal = a.weights is None and b.weights is None
        x, y = each_once(_sorted if equal else _sorted_with_masses, a, b)
        walk: Callable[..., None] = quantile_gaps if equal else weighted_gaps
        gaps, steps = np.empty((len(rows), a.points.shape[1])), a.counts.max() + b.counts.max()
        for part in batches(len(rows), max(int(steps) * gaps.shape[1] // 64, 1)):
            checkpoint()
            walk(*x, *y, *np.array([rows[part], columns[part]], np.int64), gaps[part])
        return gaps.T


def _is_plain(block: Block) -> bool:
    """Whether float64 holds its points and their differences, and `WHOLE` resolves its masses."""
    limit = 1e300 if block.points.dtype.kind == "f" else 2**53
    if max(-float(block.points.min()), float(block.points.max())) > limit:
        return False
    return block.weights is None or block.shares()[block.weights > 0].min() > _LEAST_SHARE


def _sorted(block: Block) -> tuple[Array, ...]:
    """The points with each column of each set in order, so that a row is a quantile of them all."""
    ordered = np.empty(block.points.shape)
    for index in range(len(block)):
        lines = np.array(block.points[block.span(index)].T, order="C")
        lines.sort()
        ordered[block.span(index)] = lines.T
    return ordered, np.array(block.offsets)


def _sorted_with_masses(block: Block) -> tuple[Array, ...]:
    """Each coordinate of each set in order, as (d, N), and the running sums of their masses."""
    ordered = np.array(block.points.T, np.float64, order="C")
    sums, masses = np.empty(ordered.shape, np.int64), (block.shares() * WHOLE).astype(np.int64)
    for span in map(block.span, range(len(block))):
        own, order = masses[span], np.argsort(ordered[:, span])
        own[own.argmax()] += WHOLE - own.sum()
        ordered[:, span] = np.take_along_axis(ordered[:, span], order, axis=1)
        np.cumsum(own[order], axis=1, out=sums[:, span])
    return ordered, sums, np.array(block.offsets)


def _by_the_solver(a: Block, b: Block, rows: Array, columns: Array) -> Array:
    metric = metrics.resolve("euclidean")

    def along(k: int) -> Array:
        lines = each_once(lambda s: Block.of(s.points[:, [k]], s.weights, s.offsets, s.names), a, b)
        costs: Array = solvers.solve_pairs(*lines, rows, columns, metric)[1]
        return costs

    return np.array([along(k) for k in range(a.points.shape[1])])
