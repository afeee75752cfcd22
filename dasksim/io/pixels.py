"""Pixels as points: those that are not zero, weighted by their intensity."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.io.tables.table import Table
from dasksim.io.tables.typed import columns_table

COORDINATE = np.int32
#: The tag, in TIFF and Exif, that says which way up an image is.
ORIENTATION = 274


def pixels_of(stack: Array) -> tuple[Array, Array, Array]:
    """The non-zero pixels of each image in turn: their indices, their values, and their counts."""
    flat, shape = stack.reshape(-1), stack.shape[1:]
    found, size = np.flatnonzero(flat != 0), math.prod(shape)
    bounds = found.searchsorted(np.arange(len(stack) + 1) * size)
    points, rest = np.empty((len(found), len(shape)), COORDINATE), found
    for axis in reversed(range(len(shape))):  # NumPy divides far quicker than it takes remainders
        above = rest // max(1, shape[axis])
        points[:, axis], rest = rest - above * shape[axis], above
    return points, flat.take(found).astype(np.float64), bounds[1:] - bounds[:-1]


def pixels_table(path: Path, pixels: Array, axes: Sequence[str], doubt: str = "") -> Table:
    """An image or a stack; ``axes`` names those before the rows and columns."""
    if pixels.dtype.kind not in "biuf":
        raise InputError(f"{path} has pixels of type {pixels.dtype}, which cannot be weights")
    points, weights, _ = pixels_of(pixels[None])
    if not len(points):
        raise InputError(f"{path} is empty: every pixel of the image is zero")
    if (weights < 0).any():
        raise InputError(
            f"{path} has negative pixels, down to {np.nanmin(weights):g}, and an intensity is a "
            "weight; clip or shift them"
        )
    header, arrays = [*axes, "row", "column", "intensity"], [*points.T, weights]
    usual = range(pixels.ndim)
    return columns_table(str(path), header, arrays, usual=usual, weight=pixels.ndim, doubt=doubt)


def grey(path: Path, samples: Array) -> Array:
    """The intensities of pixels whose last axis is grey or RGB, and then perhaps alpha."""
    values, count = samples[..., 0], samples.shape[-1]
    coloured = count > 4 or (count > 2 and (samples[..., 1:3] != values[..., None]).any())
    opaque = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
    if coloured or (count in (2, 4) and values[samples[..., -1] != opaque].any()):
        raise InputError(
            f"{path} has {'colour' if coloured else 'transparency'}, and there is no one rule "
            "for turning that into weights; convert it to plain greyscale"
        )
    return values


def upright(pixels: Array, orientation: int) -> Array:
    """The last two axes as a viewer shows them."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-1, -2)
    rows, columns = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return pixels[..., ::rows, ::columns]
