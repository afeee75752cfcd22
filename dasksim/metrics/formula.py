"""Metrics whose costs the solver computes for itself, with no matrix held."""

import math
from functools import partial

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.metrics.base import CompiledMetric
from dasksim.metrics.kernels.matrices import formula_matrix, write_matrix
from dasksim.metrics.kernels.thin import is_thin, write_thin


class FormulaMetric(CompiledMetric):
    """A metric that is one of the formulas of `dasksim.metrics.kernels.costs`, applied to features.

    Attributes
    ----------
    formula, parameter : the formula's code and its one number
    exponent : the power of a formula that is `RAISED`
    degree : scaling the features by s scales costs by s ** degree; 0 if they must not be scaled
    """

    formula: int
    parameter = 0.0
    exponent = 1.0
    degree = 1

    def is_sorted_optimal(self, features: int) -> bool:
        """Whether points with so many features lie on a line, and costs are convex in the gap."""
        return features == 1 and self.degree > 0

    def write_costs(self, x: Array, y: Array, out: Array) -> None:
        x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
        write = partial(write_matrix, formula_matrix, self.formula, self.parameter, x, y, out)
        thin = is_thin(self.formula, out.shape)
        if shift := self.shift(write_thin(self.formula, x, y, out) if thin else max(write())):
            write(2.0**shift)
            with np.errstate(over="ignore"):
                np.ldexp(out, -shift * self.degree, out=out)
            if out.max() == np.inf:
                raise InputError(f"a distance under {self!r} overflows float64: rescale the points")

    def shift(self, largest: float) -> int:
        """The power of two that keeps squares within float64, given the largest feature."""
        if not self.degree or not largest or 1e-50 < largest < 1e100:
            return 0
        return min(1000, 400 - math.frexp(largest)[1])
