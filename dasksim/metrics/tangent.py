"""Tangent distance, which ignores small transformations of a point."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.core.integers import has_large
from dasksim.core.names import Coordinates
from dasksim.errors import InputError
from dasksim.jit.memory import round_up
from dasksim.metrics.base import CompiledMetric, check_dims, refuse_points
from dasksim.metrics.custom import as_returned, identify
from dasksim.metrics.kernels.tangent import finish_features, write_tangent_matrix
from dasksim.metrics.parameters import as_number
from dasksim.metrics.specs import write_spec

_IMAGE_TANGENTS = 7
_MOST_TANGENTS = 256
_LARGEST = 1e300  # so that a distance between two points cannot overflow
_RUN_VALUES = 2**15  # of the points whose tangents are made together, in the cache


class Tangent(CompiledMetric):
    """The Euclidean distance that is left after the best small transformations.

    By default a point is a flattened grey image, and the transformations are seven: two shifts,
    rotation, scaling, two hyperbolic shears and thickening of lines. Tangents that are zero or
    that depend on the others, as those of a blank image do, are left out.

    Parameters
    ----------
    shape : (height, width)
        Of an image. With your own tangents, any shape or just the number of coordinates.
    sides : {2, 1}
        Transform both points, or only the second. The one-sided distance is not symmetric.
    sigma : float
        The width, in pixels, of the Gaussian whose derivatives give an image's tangents.
    tangents : callable or int, optional
        Your own: a function from (n, d) points to their (n, r, d) tangents, or the number r, if
        each row of the data is a point followed by its r tangents.
    key : str, optional
        Names a ``tangents`` function in results, as for `Custom`.

    Examples
    --------
    >>> from dasksim import vectors
    >>> along_x = Tangent(2, tangents=lambda points: np.tile([[1, 0]], (len(points), 1, 1)))
    >>> vectors.cdist([[0, 0]], [[3, 4]], metric=along_x).compute()
    array([[4.]])
    """

    zero_diagonal = True

    def __init__(
        self,
        shape: int | Sequence[int],
        sides: int = 2,
        *,
        sigma: float = 0.9,
        tangents: Callable[[Array], Any] | int | None = None,
        key: str | None = None,
    ) -> None:
        lengths: Any = tuple(shape) if np.iterable(shape) else (shape,)
        if not lengths or not all(_is_count(length, 2**31) for length in lengths):
            raise InputError(f"shape must be positive whole numbers, not {shape!r:.60}")
        if tangents is None and len(lengths) != 2:
            raise InputError(f"an image's shape is (height, width), not {shape!r:.60}")
        if not _is_count(sides, 2):
            raise InputError(f"sides must be 1 or 2, not {sides!r:.60}")
        if not (tangents is None or callable(tangents) or _is_count(tangents, _MOST_TANGENTS)):
            raise InputError(
                f"tangents must be a function of the points, or how many (1 to {_MOST_TANGENTS}) "
                f"follow each point in its row; not {tangents!r:.60}"
            )
        self.shape, self.sides = tuple(map(int, lengths)), int(sides)
        self.sigma = as_number(sigma, "sigma", 0.2, 100)
        self.symmetric, self.resumable = sides == 2, key is not None or not callable(tangents)
        self._size = math.prod(self.shape)
        self.function = tangents if callable(tangents) else None
        self._attached = 0 if tangents is None or callable(tangents) else int(tangents)
        self._provenance: dict[str, Any] = {"sigma": self.sigma}
        if tangents is not None:
            self._provenance = identify(tangents, key) if callable(tangents) else {}

    @property
    def spec(self) -> str:
        attached = self._attached or None
        return write_spec(
            "tangent", shape=self.shape, sides=self.sides, tangents=attached, **self._provenance
        )

    def feature_dims(self, dims: int) -> int:
        return (1 + (self._attached or _IMAGE_TANGENTS)) * (round_up(self._size, 8) + 1)

    def cost_seconds(self, dims: int) -> float:
        vectors = 1 + (self._attached or _IMAGE_TANGENTS)
        return float(vectors**self.sides * (8e-10 + 1.7e-11 * self._size))

    def matched(self, data: Coordinates) -> Self:
        self._check_dims(data.dims)
        return self

    def tangents(self, points: Any) -> Array:
        """The (n, r, d) tangents of (n, d) points, before they are made orthonormal."""
        rows: Array = np.array(points, np.float64).reshape(len(points), -1)
        self._check_dims(rows.shape[1])
        if self._attached:
            return rows[:, self._size :].reshape(len(rows), -1, self._size)
        if self.function is None:
            return image_tangents(rows.reshape(-1, *self.shape), self.sigma)
        shape = len(rows), "r", self._size
        tangents = as_returned(self.function(rows), shape, "the tangents function")
        if tangents.shape[1] > _MOST_TANGENTS or not np.isfinite(tangents).all():
            raise InputError(
                f"the tangents function must return finite values, {_MOST_TANGENTS} vectors a "
                "point at most"
            )
        return tangents

    def features(self, block: Block) -> Array:
        points, size = block.floats() if has_large(block.points) else block.points, self._size
        if points.dtype == np.float64:
            refuse_points(block, np.abs(points) < _LARGEST, "tangent distance would overflow")
        run = len(points) if self.function else max(_RUN_VALUES // size, 1)
        dims, features = round_up(size, 8), np.empty((0, 0))
        for start in range(0, len(points), run):
            checkpoint()
            tangents = self.tangents(points[start : start + run])
            count, rank, _ = tangents.shape
            if not start:
                features = np.zeros((len(points), (rank + 1) * (dims + 1)))
            part = features[start : start + run]
            vectors = part[:, : (rank + 1) * dims].reshape(count, rank + 1, dims)
            vectors[:, 0, :size] = points[start : start + run, :size]
            vectors[:, 1:, :size] = tangents
            finish_features(part, dims, rank)
        return features

    def write_costs(self, x: Array, y: Array, out: Array) -> None:
        if x.shape[1] != y.shape[1]:
            raise InputError("the tangents function must give every point as many tangents")
        write_tangent_matrix(x, y, round_up(self._size, 8), self.sides == 2, out)

    def _check_dims(self, dims: int) -> None:
        needed = self._size * (1 + self._attached)
        check_dims(dims, needed, f"{self!r} takes {needed:,}")


def image_tangents(images: Array, sigma: float) -> Array:
    """How (n, height, width) images change under the seven transformations: (n, 7, pixels).

    Each image is scaled to a peak of 1 first, which changes the tangents' lengths only.
    """
    from scipy.ndimage import gaussian_filter

    count, height, width = images.shape
    peaks = np.abs(images).max(axis=(1, 2), keepdims=True)
    images = images / np.where(peaks > 0, peaks, 1)
    down, across = (
        gaussian_filter(images, sigma, order, mode="constant", axes=(1, 2))
        for order in ((1, 0), (0, 1))
    )
    y, x = np.arange(height)[:, None] - (height - 1) / 2, np.arange(width) - (width - 1) / 2
    tangents = (
        across,
        down,
        y * across - x * down,  # rotation
        x * across + y * down,  # scaling
        x * across - y * down,  # stretching one axis and squeezing the other
        y * across + x * down,  # the same along the diagonals
        across**2 + down**2,  # thickening
    )
    return np.stack(tangents, axis=1).reshape(count, _IMAGE_TANGENTS, height * width)


def _is_count(value: Any, most: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) <= most
