"""Costs that the rounding of features cannot spoil, for sets that are close beside their size."""

import math

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.core.integers import halves, has_large
from dasksim.errors import InputError
from dasksim.metrics.base import Metric
from dasksim.metrics.formula import FormulaMetric


class PreciseMetric(FormulaMetric):
    """A formula metric that can measure features from any point, with no rounding before that."""

    def noise(self, dims: int) -> float:
        """About how far rounding moves a point, as a share of its largest feature."""
        return 2.0**-52 * math.sqrt(dims)

    def slope(self) -> float | None:
        """The cost of a unit step, if points have one coordinate and costs are proportional."""
        return None

    def positions(self, block: Block) -> Array:
        """Each point as two rows that add up to it, (n, 2, k). Only equal rows cost nothing."""
        return np.stack(halves(block.points), axis=1)

    def seen_from(self, anchor: Array, positions: Array) -> Array:
        """The features of ``positions``, with those of the position ``anchor`` at zero."""
        with np.errstate(over="ignore"):
            gaps: Array = (positions[:, 0] - anchor[0]) + (positions[:, 1] - anchor[1])
        if not np.isfinite(gaps).all():
            raise InputError(f"a distance under {self!r} overflows float64: rescale the points")
        return gaps


class BareFormula(FormulaMetric):
    """A metric's formula alone, for points that are its features already."""

    def __init__(self, metric: FormulaMetric) -> None:
        self.metric, self.true_metric = metric, metric.true_metric
        self.formula, self.parameter, self.degree = metric.formula, metric.parameter, metric.degree
        self.symmetric, self.zero_diagonal = metric.symmetric, metric.zero_diagonal

    @property
    def spec(self) -> str:
        return self.metric.spec


class PointByPoint(Metric):
    """The costs between two sets, each row seen from its own point. A point is its number."""

    def __init__(self, metric: PreciseMetric, these: Array, those: Array) -> None:
        self.metric, self.these, self.those = metric, these, those

    @property
    def spec(self) -> str:
        return self.metric.spec

    def costs(self, x: Array, y: Array) -> Array:
        costs, others = np.empty((len(x), len(y))), self.those[y[:, 0].astype(np.int64)]
        for row, anchor in enumerate(self.these[x[:, 0].astype(np.int64)]):
            checkpoint()
            features = self.metric.seen_from(anchor, others)
            self.metric.write_costs(np.zeros_like(features[:1]), features, costs[row : row + 1])
        return costs


def resolves(metric: Metric, block: Block) -> bool:
    """Whether ordinary features show the shape of every set to about 1e-11 of its size."""
    if has_large(block.points):
        return False
    if not metric.rounds:
        return True
    features, starts = metric.features(block), block.offsets[:-1]
    low, high = (extreme.reduceat(features, starts) for extreme in (np.minimum, np.maximum))
    blurred = (high - low).max(axis=1) < 1e-5 * np.maximum(high, -low).max(axis=1)
    return not (blurred & (block.counts > 1)).any()
