"""Binary formats, each opened as a table by its own field's library."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dasksim.collection.images import pixels_of
from dasksim.core.block import Array
from dasksim.core.names import listed
from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.parquet import open_parquet
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import batch_rows, columns_table, is_numeric, matrix_table, typed_table


def _array_table(path: Path, array: Array, weights: Array | None = None) -> Table:
    if array.dtype.names and array.ndim == 1 and weights is None:
        return columns_table(str(path), array.dtype.names, [array[f] for f in array.dtype.names])
    if array.ndim not in (1, 2) or not is_numeric(array.dtype):
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}; a set is an (n, d) or (n,) array "
            "of numbers. In Python, from_arrays and from_images take stacks"
        )
    matrix = array[:, None] if array.ndim == 1 else array
    if weights is None:
        return matrix_table(str(path), matrix)
    if weights.shape != (len(matrix),):
        raise InputError(
            f"{path} has points of shape {array.shape} but weights of shape {weights.shape}"
        )
    header = [*range(matrix.shape[1]), "weights"]
    arrays = [*matrix.T, weights]
    return columns_table(str(path), header, arrays, named=False, weight=matrix.shape[1])


def _npy(path: Path, _options: Options) -> Table:
    with path.open("rb") as file:
        return _array_table(path, np.lib.format.read_array(file, allow_pickle=False))


def open_npz(path: Path) -> Any:
    return np.load(path, allow_pickle=False)


def is_ragged(arrays: Any) -> bool:
    """Whether an NPZ file holds many sets end to end."""
    return "points" in arrays and ("offsets" in arrays or "counts" in arrays)


def _npz(path: Path, options: Options) -> Table:
    with open_npz(path) as arrays:
        keys = list(arrays)
        if is_ragged(arrays):
            raise InputError(f"{path} holds many sets, so read it alone and with no options")
        if options.layer is not None:
            return _array_table(path, arrays[check_layer(path, options.layer, keys)])
        if "points" in keys:
            return _array_table(path, arrays["points"], arrays.get("weights"))
        values = list(arrays.values())
    if len(values) == 1:
        return _array_table(path, values[0])
    if len({array.shape for array in values}) == 1 and values[0].ndim == 1:
        return columns_table(str(path), keys, values)
    raise InputError(f"{path} holds the arrays {listed(keys)}; choose one with layer= (--layer)")


def check_layer(path: Path, layer: str, available: list[str]) -> str:
    if layer not in available:
        raise InputError(f"{path} has no layer {layer!r}, only {listed(available)}")
    return layer


def _ply(path: Path, _options: Options) -> Table:
    elements = require("plyfile", "ply", path).PlyData.read(path)
    if "vertex" not in elements:
        raise InputError(f"{path} has no vertices")
    vertices = elements["vertex"].data
    names = vertices.dtype.names
    usual = [names.index(axis) for axis in "xyz" if axis in names]
    return columns_table(str(path), names, [vertices[name] for name in names], usual=usual)


def _las(path: Path, _options: Options) -> Table:
    laspy = require("laspy", "las", path)
    with laspy.open(path) as file:
        stored, count = list(file.header.point_format.dimension_names), file.header.point_count
        if file.header.are_points_compressed and not laspy.LazBackend.detect_available():
            require("lazrs", "las", path)
        step = batch_rows(len(stored))
        first = file.read_points(step)  # all of a small file, which is then not opened again
    # X, Y and Z are the stored integers; x, y and z are scaled to the survey's units.
    names = [name.lower() if name in ("X", "Y", "Z") else name for name in stored]

    def records() -> Iterator[Any]:
        yield first
        if len(first) == step < count:
            with laspy.open(path) as file:
                file.seek(step)
                yield from file.chunk_iterator(step)

    def chunks(columns: list[int]) -> Iterator[list[Array]]:
        found = 0
        for points in records():
            found += len(points)
            yield [np.asarray(points[names[column]]) for column in columns]
        if found != count:
            raise InputError(f"{path} is cut short: it has {found:,} of its {count:,} points")

    return typed_table(str(path), names, chunks, usual=[0, 1, 2])


def _fcs(path: Path, _options: Options) -> Table:
    flowio = require("flowio", "fcs", path)
    with path.open("rb") as file:
        events = flowio.FlowData(file)
    channels = events.pnn_labels
    return matrix_table(
        str(path), events.as_array(), channels, cytometry=True, aliases=events.pns_labels
    )


def _image(path: Path, _options: Options) -> Table:
    pillow = require("PIL.Image", "images", path)
    from PIL import ImageOps, ImageSequence

    with pillow.open(path) as image:
        frames = [
            _grey(path, ImageOps.exif_transpose(frame)) for frame in ImageSequence.Iterator(image)
        ]
    pixels = frames[0] if len(frames) == 1 else np.stack(frames)
    points, weights, _ = pixels_of(pixels[None])
    if not len(points):
        raise InputError(f"{path} is empty: every pixel of the image is zero")
    header = [*("frame", "row", "column")[-pixels.ndim :], "intensity"]
    return columns_table(str(path), header, [*points.T, weights], weight=pixels.ndim)


def _grey(path: Path, image: Any) -> Array:
    if image.mode in ("1", "L", "I", "F") or image.mode.startswith("I;16"):
        return np.asarray(image)
    pixels = np.asarray(image.convert("RGBA"))
    if (pixels[..., 1:3] != pixels[..., :1]).any() or (pixels[..., 3] != 255).any():
        raise InputError(
            f"{path} has colour or transparency, and there is no one rule for turning those "
            "into weights; convert it to greyscale"
        )
    return pixels[..., 0]


OPENERS: dict[str, Callable[[Path, Options], Table]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".ply": _ply,
    ".fcs": _fcs,
    **dict.fromkeys((".parquet", ".pq"), open_parquet),
    **dict.fromkeys((".las", ".laz"), _las),
    **dict.fromkeys((".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".pgm", ".gif"), _image),
}
