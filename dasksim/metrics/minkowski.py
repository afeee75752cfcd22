"""The Minkowski family."""

import math

from dasksim.metrics.kernels import costs
from dasksim.metrics.parameters import as_number
from dasksim.metrics.precise import PreciseMetric
from dasksim.metrics.specs import write_spec

_SPECIAL = {
    1.0: ("cityblock", costs.CITYBLOCK),
    2.0: ("euclidean", costs.EUCLIDEAN),
    math.inf: ("chebyshev", costs.CHEBYSHEV),
}


class Minkowski(PreciseMetric):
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

    symmetric = zero_diagonal = affine = True

    def __init__(self, p: float = 2) -> None:
        self.p = self.parameter = as_number(p, "Minkowski's p", 0.1)
        general = write_spec("minkowski", p=self.p), costs.MINKOWSKI
        self._spec, self.formula = _SPECIAL.get(self.p, general)
        self.true_metric = self.norm = self.p >= 1
        self.euclidean = self.p == 2

    @property
    def spec(self) -> str:
        return self._spec

    def cost_seconds(self, dims: int) -> float:
        return 1e-9 * (dims + 1) if self.formula == costs.MINKOWSKI else super().cost_seconds(dims)


class SquaredEuclidean(PreciseMetric):
    """The squared Euclidean distance, which breaks the triangle inequality."""

    symmetric = zero_diagonal = affine = True
    spec = "sqeuclidean"
    formula = costs.SQEUCLIDEAN
    degree = 2
