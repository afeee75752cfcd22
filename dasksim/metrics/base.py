"""What every ground distance declares and provides."""

from abc import ABC, abstractmethod

import numpy as np

from dasksim.block import Array, Block


class Metric(ABC):
    """A ground distance c(x, y), and the properties that shortcuts may rely on.

    Attributes
    ----------
    symmetric : c(x, y) = c(y, x), so one triangle of a self-comparison is enough
    zero_diagonal : c(x, x) = 0, so a set is at distance 0 from itself
    true_metric : both of those and the triangle inequality, so coincident mass cancels
    norm : c(x, y) is a norm of the difference of the two points' features
    euclidean : that norm is the Euclidean one
    """

    symmetric = False
    zero_diagonal = False
    true_metric = False
    norm = False
    euclidean = False

    @property
    @abstractmethod
    def spec(self) -> str:
        """Text that identifies the metric and all its parameters, as recorded in results."""

    def features(self, block: Block) -> Array:
        """Check a block's points and turn each, once, into the row that `costs` reads."""
        return np.ascontiguousarray(block.points, dtype=np.float64)

    @abstractmethod
    def costs(self, x: Array, y: Array) -> Array:
        """The (n, m) float64 distances between two arrays of features."""

    def __repr__(self) -> str:
        return f"<metric {self.spec}>"
