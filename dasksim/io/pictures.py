"""PNG, JPEG, BMP, PGM and GIF pictures, by Pillow."""

from pathlib import Path
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.pixels import ORIENTATION, grey, pixels_table, upright
from dasksim.io.tables.table import Options, Table

#: Where a PNG file gives the bits of a sample.
_PNG_DEPTH = 24


def open_picture(path: Path, _options: Options) -> Table:
    pillow = require("PIL.Image", "images", path)
    from PIL import ImageSequence

    with pillow.open(path) as image:
        frames = [
            upright(grey(path, _samples(path, frame)), frame.getexif().get(ORIENTATION, 1))
            for frame in ImageSequence.Iterator(image)
        ]
    if len(frames) == 1:
        return pixels_table(path, frames[0], [])
    return pixels_table(path, np.stack(frames), ["frame"])


def _samples(path: Path, image: Any) -> Array:
    """A frame as (rows, columns, samples)."""
    plain = image.mode in ("1", "L", "I", "F") or image.mode.startswith("I;16")
    if plain and "transparency" not in image.info:
        return np.atleast_3d(np.asarray(image))
    if image.format != "PNG" or (content := path.read_bytes())[_PNG_DEPTH] != 16:
        return np.asarray(image.convert("RGBA"))
    if image.n_frames > 1:
        raise InputError(f"{path} is an animation in 16-bit colour; save it as a TIFF stack")
    # Pillow would keep only the high 8 bits.
    samples: Array = require("imagecodecs", "images", path).png_decode(content)
    return np.atleast_3d(samples)
