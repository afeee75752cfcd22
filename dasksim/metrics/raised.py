"""The costs that a transport measure gives the solver: a power of a metric, and spare points.

A *length* is a metric's cost, or its root if the metric is a square. A *spare point* stands for
staying put: it costs nothing, and is told from the others by a positive extra feature.
"""

import math

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.errors import InputError
from dasksim.metrics.base import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels.costs import EUCLIDEAN, FLOOR, RAISED, SPARE, SQEUCLIDEAN
from dasksim.metrics.linear import LinearMetric
from dasksim.metrics.precise import BareFormula


class Raised(Metric):
    """A metric's lengths, times ``2 ** shift``, to the power that makes them ``cost ** power``.

    Attributes
    ----------
    order : that power of the lengths
    top : the base-2 logarithm of the largest cost that a shift should lead to
    largest : of the costs made so far, before they were cut off a little above the top
    """

    top = 300

    def __init__(
        self, metric: Metric, power: float, shift: int | None = None, spare: bool = False
    ) -> None:
        self.metric, self.power, self.shift_given, self.spare = metric, power, shift, spare
        self.order, self.largest = power * degree_of(metric), 0.0
        self.symmetric, self.zero_diagonal = metric.symmetric, metric.zero_diagonal
        self.true_metric = metric.true_metric and power == 1 and not spare

    @property
    def spec(self) -> str:
        return self.metric.spec

    def feature_dims(self, dims: int) -> int:
        return self.metric.feature_dims(dims) + self.spare

    def cost_seconds(self, dims: int) -> float:
        return self.metric.cost_seconds(dims) + 2e-9 * (self.order not in (1, 2))

    def rounding(self, largest: float) -> float:
        """As a length. The bounds keep such points as coordinates, so ``largest`` is of those."""
        metric = self.metric
        if isinstance(metric, LinearMetric):
            largest = metric.rescaled(largest)
        return metric.rounding(largest)

    def features(self, block: Block) -> Array:
        return self.metric.features(block)

    def costs(self, x: Array, y: Array) -> Array:
        costs = self._lengths(x[:, :-1], y[:, :-1]) if self.spare else self._lengths(x, y)
        if self.order != 1:
            with np.errstate(over="ignore"):
                costs = np.where(costs > 0, np.maximum(costs**self.order, FLOOR), 0.0)
        if self.spare:
            costs[x[:, -1] > 0] = costs[:, y[:, -1] > 0] = 0
        self.largest = max(self.largest, float(costs.max(initial=0)))
        if self.power == 1 or self.largest <= self.ceiling:
            return costs
        if self.shift_given is None:
            raise self.out_of_range()
        return np.minimum(costs, self.ceiling)

    @property
    def ceiling(self) -> float:
        return 2.0 ** (self.top + 30)

    def out_of_range(self) -> InputError:
        return InputError(
            f"distances under {self.metric!r} to the power {self.power:g} are beyond the range in "
            "which a large pair can be bounded: rescale the points, or pass tolerance=0"
        )

    def _lengths(self, x: Array, y: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.ldexp(self.metric.costs(x, y), self.shift_given or 0)


class RaisedFormula(Raised, FormulaMetric):
    """`Raised`, as a formula that the solver computes for itself."""

    top = 800
    metric: FormulaMetric

    def __init__(
        self, metric: FormulaMetric, power: float, shift: int | None = None, spare: bool = False
    ) -> None:
        super().__init__(metric, power, shift, spare)
        self._length = length = BareFormula(metric)
        if metric.formula == SQEUCLIDEAN:
            length.formula, length.degree = EUCLIDEAN, 1
        elif not metric.degree:  # a sphere grows by its radius
            length.parameter = math.ldexp(metric.parameter, shift or 0)
        self.formula, self.parameter, self.degree = length.formula, length.parameter, length.degree
        if self.formula == EUCLIDEAN and self.order == 2:
            self.formula, self.degree, self.affine = SQEUCLIDEAN, 2, metric.affine
        elif self.order != 1:
            self.formula, self.exponent, self.degree = self.formula | RAISED, self.order, 0
        self.formula |= SPARE * spare

    def is_sorted_optimal(self, features: int) -> bool:
        return self._length.is_sorted_optimal(features) and self.order >= 1

    def features(self, block: Block) -> Array:
        features = self.metric.features(block)
        if self.shift_given is None and self.formula & RAISED:
            reach = 4 * features.shape[1] * abs(features).max(initial=1)
            if math.log2(reach if self.metric.degree else 4 * self.parameter) * self.order > 800:
                raise self.out_of_range()
        scaled = self.shift_given and self.metric.degree
        return np.ldexp(features, self.shift_given or 0) if scaled else features

    def costs(self, x: Array, y: Array) -> Array:
        is_flagged = self.formula & (RAISED | SPARE)
        return super().costs(x, y) if is_flagged else FormulaMetric.costs(self, x, y)

    def write_costs(self, x: Array, y: Array, out: Array) -> None:
        is_flagged = self.formula & (RAISED | SPARE)
        (Metric if is_flagged else FormulaMetric).write_costs(self, x, y, out)

    def _lengths(self, x: Array, y: Array) -> Array:
        return self._length.costs(x, y)


def raised(metric: Metric, power: float, shift: int | None = None, spare: bool = False) -> Raised:
    """`Raised` for any metric. With no ``shift``, costs beyond its range are an error."""
    if isinstance(metric, FormulaMetric):
        return RaisedFormula(metric, power, shift, spare)
    return Raised(metric, power, shift, spare)


def degree_of(metric: Metric) -> int:
    """The power of its lengths that a metric's costs are."""
    return max(metric.degree, 1) if isinstance(metric, FormulaMetric) else 1


class ByNumber(Metric):
    """A metric between two arrays of its features. A point is its row's number."""

    def __init__(self, metric: Metric, x: Array, y: Array) -> None:
        self.metric, self.x, self.y = metric, x, y

    @property
    def spec(self) -> str:
        return self.metric.spec

    def costs(self, x: Array, y: Array) -> Array:
        return self.metric.costs(self.x[x[:, 0].astype(np.int64)], self.y[y[:, 0].astype(np.int64)])
