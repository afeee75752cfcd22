"""Points as directions: the features of cosine, correlation and haversine."""

import math

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, advance, pointer


@step
def _level(point: Pointer, dims: int, centered: bool, out: Pointer) -> bool:
    """Bring a point to about unit size; false if it has no direction.

    No square can then overflow, and exact multiples of a point get the very same features.
    """
    low = high = point[0]
    for k in range(dims):
        low, high = min(low, point[k]), max(high, point[k])
    half = 0.5 if high - low == math.inf else 1.0
    base = half * low if centered else 0.0
    size: float = half * high - base if centered else half * max(high, -low)
    for k in range(dims):
        out[k] = (half * point[k] - base) / size if size else 0.0
    return size > 0.0


@kernel
def write_directions(points: Array, centered: bool, out: Array) -> None:
    """Vectors of squared length 1/2. Points with no direction share an extra, last axis."""
    count, dims = points.shape
    for i in range(count):
        row = advance(pointer(out), i * (dims + 1))
        if not _level(advance(pointer(points), i * dims), dims, centered, row):
            row[dims] = math.sqrt(0.5)
            continue
        mean = square = row[dims] = 0.0
        for k in range(dims if centered else 0):
            mean += row[k]
        mean /= dims
        for k in range(dims):
            square += (row[k] - mean) ** 2
        factor = math.sqrt(0.5 / square)
        for k in range(dims):
            row[k] = (row[k] - mean) * factor


@step
def _sine(degrees: float) -> float:
    """For -180 to 180. Exactly 0 at both ends, which makes poles and the date line exact."""
    size = abs(degrees)
    return math.copysign(math.sin(math.radians(min(size, 180.0 - size))), degrees)


@step
def _east_of(longitude: float, origin: float) -> float:
    """The difference, within -180 to 180. Turning first keeps a small one exact."""
    while longitude - origin > 180.0:
        longitude -= 360.0
    while longitude - origin <= -180.0:
        longitude += 360.0
    return longitude - origin


@kernel
def write_places(points: Array, column: int, latitude: float, longitude: float, out: Array) -> None:
    """Offsets east, north and up on the unit sphere, from the place (latitude, longitude).

    ``column`` holds the points' latitudes. Every term is small near that place, so none cancels.
    """
    sine, cosine = _sine(latitude), _sine(90.0 - abs(latitude))
    for i in range(len(points)):
        north, east = points[i, column] - latitude, _east_of(points[i, 1 - column], longitude)
        parallel = _sine(90.0 - abs(points[i, column]))
        sag = 2.0 * parallel * _sine(east / 2) ** 2
        out[i, 0] = parallel * _sine(east)
        out[i, 1] = _sine(north) + sine * sag
        out[i, 2] = -2.0 * _sine(north / 2) ** 2 - cosine * sag
