"""Metrics whose costs the solver computes for itself, with no matrix held."""

import math

import numpy as np

from dasksim.block import Array
from dasksim.kernels.costs import PANEL, ROWS, fill_matrix
from dasksim.kernels.memory import aligned, padded
from dasksim.metrics.base import Metric


class FormulaMetric(Metric):
    """A metric that is one of the formulas of `dasksim.kernels.costs`, applied to features.

    Attributes
    ----------
    formula, parameter : the formula's code and its one number
    degree : scaling the features by s scales costs by s ** degree; 0 if they must not be scaled
    """

    formula: int
    parameter = 0.0
    degree = 1

    def costs(self, x: Array, y: Array) -> Array:
        x, y = (np.require(side, np.float64, ["C", "W"]) for side in (x, y))
        (n, dims), m = x.shape, len(y)
        if not n or not m:
            return np.empty((n, m))
        height, width = padded(n, ROWS), padded(m, PANEL)
        shift = self._shift(max(x.max(), -x.min(), y.max(), -y.min()))
        picks = np.arange(max(n, m), dtype=np.int32)
        packed, out = aligned((height + width, dims)), aligned((height, width))
        fill_matrix(self.formula, self.parameter, x, y, 2.0**shift, picks, packed, out)
        return np.ldexp(out[:n, :m], -shift * self.degree) if shift else out[:n, :m]

    def _shift(self, largest: float) -> int:
        """The power of two that keeps squares of the features within float64."""
        if not self.degree or 1e-50 < largest < 1e100:
            return 0
        return min(1000, 400 - math.frexp(largest)[1])
