"""Distances between directions: cosine, Pearson correlation, and arcs on a sphere."""

import copy
import re
from typing import Self

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.integers import halves
from dasksim.core.names import Coordinates, folded, listed, match
from dasksim.errors import InputError
from dasksim.metrics.base import check_dims, refuse_points
from dasksim.metrics.centered import CenteredMetric
from dasksim.metrics.doubled import directions
from dasksim.metrics.kernels.costs import HAVERSINE, SQEUCLIDEAN
from dasksim.metrics.kernels.directions import write_directions, write_places
from dasksim.metrics.kernels.matrices import plain
from dasksim.metrics.parameters import as_number
from dasksim.metrics.precise import PreciseMetric
from dasksim.metrics.specs import write_spec

#: The Earth's mean radius in kilometres.
EARTH_RADIUS = 6371.0088
# A word of a column's name, which may be run together with others, as in "decimallatitude".
_LATITUDE = re.compile(r"(dec|decimal|gps|geo)?lats?|.*latitud.*")
_LONGITUDE = re.compile(r"(dec|decimal|gps|geo)?(lon|lng|long)s?|.*longitud.*")


class Cosine(PreciseMetric):
    """One minus the cosine of the angle between two points, from 0 to 2.

    A zero vector is at 0 from another, and at 1 from every other point.

    Examples
    --------
    >>> from dasksim import vectors
    >>> vectors.cdist([[1, 0]], [[5, 0], [0, 1], [0, 0]], metric="cosine").compute().round(12)
    array([[0., 1., 1.]])
    """

    symmetric = zero_diagonal = rounds = True
    spec = "cosine"
    # Half the squared gap between unit vectors: unlike 1 - u.v, it is precise at small angles.
    formula = SQEUCLIDEAN
    degree = 2
    _centered = False

    def feature_dims(self, dims: int) -> int:
        return dims + 1

    def features(self, block: Block) -> Array:
        points = plain(super().features(block))
        features = np.empty((len(points), points.shape[1] + 1))
        write_directions(points, self._centered, features)
        return features

    def rounding(self, largest: float) -> float:
        return 2e-15

    def noise(self, dims: int) -> float:
        return 2 * super().noise(dims)

    def positions(self, block: Block) -> Array:
        return np.stack(directions(halves(block.points), centered=self._centered), axis=1)


class Correlation(Cosine):
    """One minus Pearson's correlation between two points' coordinates, from 0 to 2.

    A constant vector is at 0 from another, and at 1 from every other point.

    Examples
    --------
    >>> from dasksim import vectors
    >>> vectors.cdist([[1, 2, 3]], [[5, 7, 9], [3, 2, 1]], metric="correlation").compute().round(12)
    array([[0., 2.]])
    """

    spec = "correlation"
    _centered = True


class Haversine(CenteredMetric):
    """The great-circle distance between points given as (latitude, longitude) in degrees.

    Named columns are taken by name, in either order.

    Parameters
    ----------
    radius : float
        The sphere's radius, which sets the unit: by default the Earth's mean, in kilometres.
    latitude : str, optional
        The column that holds the latitude, where the names do not say.

    Examples
    --------
    >>> from dasksim import vectors
    >>> vectors.cdist([[0, 179.9]], [[0, -179.9]], metric=Haversine()).compute().round(2)
    array([[22.24]])
    """

    formula = HAVERSINE
    degree = 0
    _latitude = 0  # its column

    def __init__(self, radius: float = EARTH_RADIUS, *, latitude: str | None = None) -> None:
        if not isinstance(latitude, str | None):
            raise InputError(f"latitude must be a column's name, not {latitude!r:.60}")
        self.latitude = latitude
        self.radius = self.parameter = as_number(radius, "the radius", 1e-100, 1e100)
        self._origin, self._units = np.zeros(2), np.ones(2)

    @property
    def spec(self) -> str:
        return write_spec("haversine", radius=self.radius, latitude=self.latitude)

    def feature_dims(self, dims: int) -> int:
        return 3

    def cost_seconds(self, dims: int) -> float:
        return 1.2e-9

    def rounding(self, largest: float) -> float:
        return 2e-15 * self.radius

    def matched(self, data: Coordinates) -> Self:
        self._check_dims(data.dims)
        matched = copy.copy(self)
        if self.latitude is not None:
            matched._latitude = match([self.latitude], data.columns or (), "the data")[0]
        elif data.columns:
            matched._latitude = _latitude_among(data.columns)
        return matched

    def features(self, block: Block) -> Array:
        """Unit vectors, as offsets east, north and up from the origin's."""
        return self._places(self._origin, self._checked(block))

    def noise(self, dims: int) -> float:
        return 2 * super().noise(dims)

    def positions(self, block: Block) -> Array:
        return np.stack(halves(self._checked(block)), axis=1)

    def seen_from(self, anchor: Array, positions: Array) -> Array:
        return self._places(anchor[0], positions[:, 0])

    def _checked(self, block: Block) -> Array:
        self._check_dims(block.points.shape[1])
        points = super().features(block)
        refuse_points(
            block,
            np.abs(points) <= ([360, 90] if self._latitude else [90, 360]),
            "haversine takes (latitude, longitude) in degrees, within 90 and 360 of zero",
        )
        return points

    def _places(self, origin: Array, points: Array) -> Array:
        features, column = np.empty((len(points), 3)), self._latitude
        write_places(plain(points), column, origin[column], origin[1 - column], features)
        return features

    def _check_dims(self, dims: int) -> None:
        check_dims(dims, 2, "haversine takes two: (latitude, longitude) in degrees")


def _latitude_among(columns: tuple[str, ...]) -> int:
    """Which of two columns is the latitude, if their names leave no doubt."""
    words = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name) for name in columns]
    votes = {
        column if pattern is _LATITUDE else 1 - column
        for column in (0, 1)
        for pattern in (_LATITUDE, _LONGITUDE)
        if any(pattern.fullmatch(word.lower()) for word in words[column])
    }
    if len(votes) == 1:
        return votes.pop()
    names = list(map(folded, columns))
    if names in (["y", "x"], ["0", "1"]):  # by position and by the habit of maps alike
        return 0
    likely = columns[names == ["x", "y"]]
    raise InputError(
        f"the names {listed(columns)} do not say which column is the latitude. If it is "
        f'{likely!r}, write metric="haversine(latitude={likely!r})", or --metric with that text'
    )
