"""TIFF images, stacks and hyperstacks, by tifffile, which knows the axes of ImageJ and OME."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.core.names import match
from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.pixels import ORIENTATION, grey, pixels_table, upright
from dasksim.io.tables.table import Options, Table

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _YCBCR = 0, 1, 2, 3, 6


def open_tiff(path: Path, options: Options) -> Table:
    with require("tifffile", "images", path).TiffFile(path) as file:
        pixels, axes, page = _stack(path, file)
        pixels, axes = _intensities(path, pixels, axes, page, file.is_imagej)
        pixels, axes = _one_channel(path, pixels, axes, options.layer)
        pixels = upright(pixels, page.tags.valueof(ORIENTATION, 1))
    if len(axes) <= 3:
        return pixels_table(path, pixels, ["frame"] * (len(axes) - 2))
    names = [{"T": "time", "Z": "frame"}.get(a, f"axis{n}") for n, a in enumerate(axes[:-2])]
    doubt = f"it is a hyperstack with the axes {axes}, which may not all be space"
    return pixels_table(path, pixels, names, doubt)


def _stack(path: Path, file: Any) -> tuple[Array, str, Any]:
    """All the pixels, a letter for each of their axes, and the page that describes them."""
    first, *others = [each for each in file.series if not each.keyframe.is_reduced] or file.series
    if first.is_multifile:
        raise InputError(f"{path} is part of an image in several files; save that as one file")
    planes = math.prod(first.shape) // first.keyframe.size
    if file.is_imagej and planes < (declared := file.imagej_metadata.get("images", 1)):
        raise InputError(f"{path} is cut short: it has {planes:,} of its {declared:,} slices")
    if not others:
        return first.asarray(), first.axes, first.keyframe
    # Slices that were appended one at a time look like an image each.
    if (
        planes > 1
        or file.is_ome
        or any(each.keyframe.hash != first.keyframe.hash for each in others)
    ):
        raise InputError(
            f"{path} holds {len(others) + 1:,} separate images, not one stack; save each to a "
            "file of its own"
        )
    return np.stack([each.asarray() for each in (first, *others)]), f"I{first.axes}", first.keyframe


def _intensities(
    path: Path, pixels: Array, axes: str, page: Any, is_imagej: bool
) -> tuple[Array, str]:
    """How bright each pixel is. Samples that are neither colours nor alpha become channels."""
    kind, whole = page.photometric, pixels.dtype.kind in "bu"
    if kind == _PALETTE and not is_imagej:  # ImageJ's palette only tints the intensities
        return grey(path, page.colormap.T[pixels.astype(np.intp)]), axes
    if kind not in (_MIN_IS_BLACK, _RGB, _PALETTE, _YCBCR) and not (
        kind == _MIN_IS_WHITE and whole
    ):
        raise InputError(f"{path} is stored as {kind.name}; convert it to plain greyscale")
    if kind == _MIN_IS_WHITE:
        pixels = ~pixels if pixels.dtype == bool else (2**page.bitspersample - 1) - pixels
    if "S" not in axes:
        return pixels, axes
    if kind in (_RGB, _YCBCR) or any(page.extrasamples):
        return grey(path, np.moveaxis(pixels, axes.index("S"), -1)), axes.replace("S", "")
    return pixels, axes.replace("S", "C")


def _one_channel(path: Path, pixels: Array, axes: str, layer: str | None) -> tuple[Array, str]:
    """The channel numbered ``layer``, from 1 as in ImageJ, without the axes of length 1."""
    count = pixels.shape[axes.index("C")] if "C" in axes else 1
    if layer is None and count > 1:
        raise InputError(
            f"{path} has {count} channels; choose one with layer= (--layer), from 1 to {count}"
        )
    [channel] = match([1 if layer is None else layer], range(1, count + 1), str(path), "channel")
    kept = [a in "YX" or (a != "C" and n > 1) for a, n in zip(axes, pixels.shape, strict=True)]
    index = [slice(None) if k else channel * (a == "C") for a, k in zip(axes, kept, strict=True)]
    return pixels[tuple(index)], "".join(a for a, k in zip(axes, kept, strict=True) if k)
