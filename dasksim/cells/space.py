"""The space in which sets are reduced, and the costs in it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dasksim import solvers
from dasksim.cells.kernels.cells import euclidean_gaps
from dasksim.core.block import Array, Block
from dasksim.metrics import Metric, Minkowski
from dasksim.metrics.kernels.costs import SQEUCLIDEAN

EUCLIDEAN = Minkowski(2)
_CACHED_COSTS = 2**16
_DIAGONAL = 16


def rows_of_block(metric: Metric, block: Block) -> Array:
    """A block's rows: its features if those are Euclidean, and else its checked coordinates."""
    features = metric.features(block)
    return np.require(features if metric.euclidean else block.points, np.float64, ["C", "W"])


def one_set(points: Array, weights: Array | None = None) -> Block:
    return Block.of(points, weights, np.array([0, len(points)]), ("cells",))


@dataclass(frozen=True)
class Space:
    """Costs between rows.

    Attributes
    ----------
    metric : the user's
    scale : a power of two by which rows are multiplied, to keep squares in range
    solver : the name of the exact solver
    """

    metric: Metric
    scale: float = 1.0
    solver: str = "native"

    @classmethod
    def around(cls, metric: Metric, largest: float, solver: str = "native") -> "Space":
        """The space for rows that reach ``largest`` in size."""
        # Euclidean gaps are squared, and may be tiny even if some coordinate is of a usual size.
        extreme = metric.affine and not 1e-50 < largest < 1e100
        shift = min(1000, 310 - math.frexp(largest)[1]) if metric.euclidean or extreme else 0
        return cls(metric, 2.0**shift, solver)

    @property
    def ground(self) -> Metric:
        """The metric that takes rows as its points."""
        return EUCLIDEAN if self.metric.euclidean else self.metric

    def scaled(self, rows: Array) -> Array:
        return rows if self.scale == 1 else rows * self.scale

    def unscaled(self, costs: Array) -> Array:
        """Costs between rows, in the metric's own units."""
        with np.errstate(over="ignore"):
            return np.ldexp(
                costs, -round(math.log2(self.scale)) * getattr(self.metric, "degree", 1)
            )

    def paired(self, x: Array, y: Array) -> Array:
        """The cost from each row of ``x`` to the same row of ``y``, or to its only row."""
        if self.metric.euclidean:
            return euclidean_gaps(np.ascontiguousarray(x), np.ascontiguousarray(y))
        x, y, costs = self.features(x), self.features(y), self.metric.costs
        if getattr(self.metric, "formula", None) == SQEUCLIDEAN:
            return euclidean_gaps(x, y) ** 2
        if self.metric.norm or self.metric.affine:
            x, y = x - y, np.zeros((1, x.shape[1]))
        if len(y) == 1:
            return costs(y, x)[0]  # type: ignore[no-any-return]
        side = _DIAGONAL if self.metric.cost_seconds(x.shape[1]) < 1e-7 else 1
        runs = (slice(start, start + side) for start in range(0, len(x), side))
        return np.concatenate([costs(x[run], y[run]).diagonal() for run in runs])

    def strips(self, x: Array, y: Array) -> Iterator[tuple[slice, Array]]:
        """The matrix of costs, a few rows at a time. Each strip overwrites the last."""
        x, y, height = self.features(x), self.features(y), max(32, _CACHED_COSTS // len(y))
        buffer = np.empty((min(height, len(x)), len(y)))
        for start in range(0, len(x), height):
            run = slice(start, start + height)
            self.ground.write_costs(x[run], y, strip := buffer[: len(x[run])])
            yield run, strip

    def plan(self, x: Array, p: Array, y: Array, q: Array) -> solvers.Plan:
        """The exact plan between two weighted arrays of rows."""
        return solvers.solve_plan(one_set(x, p), one_set(y, q), self.ground, self.solver)

    def features(self, rows: Array) -> Array:
        """Rows as the formula of `ground` takes them."""
        return self.ground.features(one_set(rows))
