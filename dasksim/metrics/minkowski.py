"""The Minkowski family."""

import math

from scipy.spatial.distance import cdist

from dasksim.block import Array
from dasksim.metrics.base import Metric


class Minkowski(Metric):
    symmetric = zero_diagonal = true_metric = norm = True

    def __init__(self, p: float) -> None:
        self.p = float(p)
        self.euclidean = p == 2

    @property
    def spec(self) -> str:
        names = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}
        return names.get(self.p, f"minkowski(p={self.p!r})")

    def costs(self, x: Array, y: Array) -> Array:
        return cdist(x, y, "minkowski", p=self.p)


class SquaredEuclidean(Metric):
    symmetric = zero_diagonal = True
    spec = "sqeuclidean"

    def costs(self, x: Array, y: Array) -> Array:
        return cdist(x, y, "sqeuclidean")
