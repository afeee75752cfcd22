"""What every ground distance declares and provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.names import Coordinates
from dasksim.errors import InputError


class Metric(ABC):
    """A ground distance c(x, y), and the properties that shortcuts may rely on.

    Attributes
    ----------
    symmetric : c(x, y) = c(y, x), so one triangle of a self-comparison is enough
    zero_diagonal : c(x, x) = 0, so a set is at distance 0 from itself
    true_metric : both of those and the triangle inequality, so coincident mass cancels
    norm : c(x, y) is a norm of the difference of the two points' features
    euclidean : that norm is the Euclidean one
    affine : any coordinates make a point, and the features of a mean are the mean of the features
    rounds : `features` rounds the points, so that close sets need a second look
    resumable : `spec` is the same in every process, so a stored run can be continued
    """

    symmetric = False
    zero_diagonal = False
    true_metric = False
    norm = False
    euclidean = False
    affine = False
    rounds = False
    resumable = True

    @property
    @abstractmethod
    def spec(self) -> str:
        """Text that identifies the metric and all its parameters, as recorded in results."""

    def matched(self, data: Coordinates) -> Self:
        """This metric for points with the coordinates of ``data``, which it may refuse.

        Entry points call it once, so that parameters with names follow the data's columns.
        """
        return self

    def localized(
        self, a: Block, b: Block, rows: Array, columns: Array
    ) -> Iterator[tuple[Self, Array | slice]]:
        """Split pairs of sets into groups, each with the copy of this metric to use for it.

        Two small sets far from the origin lose digits when they are turned into features. A copy
        gives the same distances from an origin near them. Usually there is one group.
        """
        yield self, slice(None)

    def feature_dims(self, dims: int) -> int:
        """The number of features of a point with ``dims`` coordinates."""
        return dims

    def cost_seconds(self, dims: int) -> float:
        """Rough time of one cost on one core."""
        return 5e-10 + 2e-11 * self.feature_dims(dims)

    def features(self, block: Block) -> Array:
        """Check a block's points and turn each, once, into the row that `costs` reads."""
        return np.ascontiguousarray(block.floats())

    def rounding(self, largest: float) -> float:
        """How far `features` may move a point, if no feature is larger than ``largest``."""
        return 0.0

    @abstractmethod
    def costs(self, x: Array, y: Array) -> Array:
        """The (n, m) float64 distances between two arrays of features."""

    def write_costs(self, x: Array, y: Array, out: Array) -> None:
        """Put `costs` into a float64 matrix, or a rectangle of one, that is not empty."""
        out[...] = self.costs(x, y)

    def __repr__(self) -> str:
        spec = self.spec
        return f"<metric {spec if len(spec) <= 100 else spec[:96] + ' ...'}>"


class CompiledMetric(Metric):
    """A metric whose kernel writes costs in place."""

    @abstractmethod
    def write_costs(self, x: Array, y: Array, out: Array) -> None: ...

    def costs(self, x: Array, y: Array) -> Array:
        out = np.empty((len(x), len(y)))
        if out.size:
            self.write_costs(x, y, out)
        return out


def refuse_points(block: Block, usable: Array, rule: str) -> None:
    """Name the first coordinate of a block that is not ``usable``, and the rule that it breaks."""
    if not usable.all():
        row, column = np.argwhere(~usable)[0]
        raise InputError(
            f"{block.locate(row)}: coordinate {column} is {block.points[row, column]}; {rule}"
        )


def check_dims(found: int, needed: int, rule: str) -> None:
    """Refuse points with the wrong number of coordinates."""
    if found != needed:
        raise InputError(f"the points have {found:,} coordinates, but {rule}")
