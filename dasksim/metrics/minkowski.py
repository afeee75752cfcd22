"""The Minkowski family."""

import math
from numbers import Real

from dasksim.errors import InputError
from dasksim.kernels import costs
from dasksim.metrics.formula import FormulaMetric

_SPECIAL = {
    1.0: ("cityblock", costs.CITYBLOCK),
    2.0: ("euclidean", costs.EUCLIDEAN),
    math.inf: ("chebyshev", costs.CHEBYSHEV),
}


class Minkowski(FormulaMetric):
    """The p-norm of the difference, ``sum(abs(x - y) ** p) ** (1 / p)``.

    Parameters
    ----------
    p : float
        From 0.1 to infinity. Below 1 the triangle inequality fails, and no shortcut uses it.

    Examples
    --------
    >>> Minkowski(1).spec
    'cityblock'
    """

    symmetric = zero_diagonal = True

    def __init__(self, p: float) -> None:
        if not isinstance(p, Real) or not p >= 0.1:
            raise InputError(f"Minkowski's p must be a number from 0.1 to infinity, not {p!r}")
        self.p = self.parameter = float(p)
        general = f"minkowski(p={self.p!r})", costs.MINKOWSKI
        self._spec, self.formula = _SPECIAL.get(self.p, general)
        self.true_metric = self.norm = self.p >= 1
        self.euclidean = self.p == 2

    @property
    def spec(self) -> str:
        return self._spec


class SquaredEuclidean(FormulaMetric):
    """The squared Euclidean distance, which breaks the triangle inequality."""

    symmetric = zero_diagonal = True
    spec = "sqeuclidean"
    formula = costs.SQEUCLIDEAN
    degree = 2
