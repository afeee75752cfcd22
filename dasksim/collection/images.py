"""Images and volumes as point sets: the non-zero pixels, weighted by their intensity."""

import math
from collections.abc import Iterable
from itertools import groupby, islice
from typing import Any

import numpy as np

from dasksim.collection.build import from_fields
from dasksim.collection.core import Collection
from dasksim.collection.naming import as_names, by_name
from dasksim.core.arrays import MaybeLazy, as_numbers, is_lazy
from dasksim.core.block import Array, title
from dasksim.errors import InputError
from dasksim.io.pixels import COORDINATE, pixels_of

#: Images are searched this many pixels at a time, which stay in the cache.
_PIXELS_AT_ONCE = 2**17


def from_images(images: Any, ndim: int = 2, *, names: Any = None, labels: Any = None) -> Collection:
    """Make a collection of the non-zero pixels of greyscale images, weighted by intensity.

    A pixel's coordinates are its indices, so (row, column) for an image.

    Parameters
    ----------
    images : (k, height, width) NumPy, Dask or Zarr array, or a sequence of images of any sizes
        A dict gives the names too. A lazy stack is read once, to count its pixels, and stays lazy.
    ndim : int
        The number of axes of one image: 3 for volumes.
    names, labels
        As for `from_arrays`.

    Examples
    --------
    >>> image = from_images([[[0, 3], [1, 0]]])[0]
    >>> image.points.tolist(), image.weights.tolist()
    ([[0, 1], [1, 0]], [0.75, 0.25])
    """
    if not isinstance(ndim, int | np.integer) or ndim < 1:
        raise InputError(f"ndim is the number of axes of one image, such as 2; not {ndim!r}")
    images, _, names = by_name(images, names, "images")
    if hasattr(images, "shape") and getattr(images, "dtype", None) != np.dtype(object):
        stacks = [_as_stack(images, ndim)]
    else:
        stacks = _one_by_one(images, ndim, names)
    if any(map(is_lazy, stacks)):
        points, weights, counts = _lazy_pixels(stacks, ndim)
    else:
        points, weights, counts = _pixels_of_all(stacks)
    if len(counts) and not counts.all():
        name = as_names(names, len(counts))[counts.argmin()]
        raise InputError(f"{title(name)} is empty: every pixel of the image is zero")
    if not len(counts):
        raise InputError("a collection needs at least one set")
    return from_fields({"points": points, "weights": weights}, counts, names, labels)


def _as_stack(images: Any, ndim: int) -> MaybeLazy:
    stack = as_numbers(images, "images", "intensities")
    if stack.ndim == ndim:
        raise InputError(
            f"expected a stack of {ndim}-D images, not one of shape {stack.shape}; "
            "for a single image write [image]"
        )
    _check_axes(stack.shape[1:], ndim, "each image")
    return stack


def _one_by_one(images: Iterable[Any], ndim: int, names: Any) -> list[MaybeLazy]:
    if isinstance(images, str) or not np.iterable(images) or not (images := list(images)):
        raise InputError(f"expected a stack or a list of images, not {images!r:.60}")
    found = []
    for image, name in zip(images, as_names(names, len(images)).tolist(), strict=True):
        found.append(pixels := as_numbers(image, name, "intensities"))
        if pixels.ndim != ndim:
            _check_axes(pixels.shape, ndim, title(name))
    if any(map(is_lazy, found)):
        return [pixels[None] for pixels in found]
    stacks = []
    for shape, alike in groupby(found, np.shape):
        while run := list(islice(alike, _at_once(shape))):
            stacks.append(run[0][None] if len(run) == 1 else np.array(run))
    return stacks


def _check_axes(shape: tuple[int, ...], ndim: int, what: str) -> None:
    if len(shape) != ndim:
        advice = (
            "; for colour images choose a channel or convert to grey, as in "
            f"images.mean(axis=-1), and for volumes pass ndim={ndim + 1}"
        )
        raise InputError(
            f"{what} has shape {shape}, not the {ndim} axes of a greyscale image"
            + advice * (len(shape) == ndim + 1)
        )


def _lazy_pixels(stacks: list[MaybeLazy], ndim: int) -> tuple[MaybeLazy, MaybeLazy, Array]:
    import dask.array as da
    from dask.base import compute

    axes = tuple(range(1, ndim + 1))
    stacks = [da.asarray(stack).rechunk(dict.fromkeys(axes, -1)) for stack in stacks]
    counts = compute(*[(stack != 0).sum(axis=axes) for stack in stacks])
    points, weights = [], []
    for stack, each in zip(stacks, counts, strict=True):
        sizes = tuple(int(part.sum()) for part in np.split(each, np.cumsum(stack.chunks[0])[:-1]))
        blockwise = {"adjust_chunks": {0: sizes}, "concatenate": True}
        points.append(
            da.blockwise(
                _positions, (0, -1), stack, (0, *axes), new_axes={-1: ndim},
                meta=np.empty((0, 0), COORDINATE), **blockwise,
            )
        )  # fmt: skip
        weights.append(
            da.blockwise(_intensities, (0,), stack, (0, *axes), meta=np.empty(0), **blockwise)
        )
    return da.concatenate(points), da.concatenate(weights), np.concatenate(counts)


def _pixels_of_all(stacks: list[Array]) -> tuple[Array, Array, Array]:
    found = []
    for stack in stacks:
        step = _at_once(stack.shape[1:])
        found += [
            pixels_of(stack[start : start + step]) for start in range(0, len(stack) or 1, step)
        ]
    points, weights, counts = map(np.concatenate, zip(*found, strict=True))
    return points, weights, counts


def _at_once(shape: tuple[int, ...]) -> int:
    return max(1, _PIXELS_AT_ONCE // max(1, math.prod(shape)))


def _positions(stack: Array) -> Array:
    return pixels_of(stack)[0]


def _intensities(stack: Array) -> Array:
    return np.asarray(stack[stack != 0], np.float64)
