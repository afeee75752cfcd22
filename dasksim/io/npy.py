"""NumPy's NPY and NPZ files, which are never unpickled."""

from pathlib import Path
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.core.names import listed, match
from dasksim.errors import InputError
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import columns_table, is_numeric, matrix_table


def open_npy(path: Path, _options: Options) -> Table:
    with path.open("rb") as file:
        return _array_table(path, np.lib.format.read_array(file, allow_pickle=False))


def open_npz(path: Path, options: Options) -> Table:
    with load_npz(path) as arrays:
        keys = list(arrays)
        if is_ragged(arrays):
            raise InputError(f"{path} holds many sets, so read it alone and with no options")
        if options.layer is not None:
            [place] = match([options.layer], keys, str(path), "layer")
            return _array_table(path, arrays[keys[place]])
        if "points" in keys:
            return _array_table(path, arrays["points"], arrays.get("weights"))
        values = list(arrays.values())
    if len(values) == 1:
        return _array_table(path, values[0])
    if len({array.shape for array in values}) == 1 and values[0].ndim == 1:
        return columns_table(str(path), keys, values)
    raise InputError(f"{path} holds the arrays {listed(keys)}; choose one with layer= (--layer)")


def load_npz(path: Path) -> Any:
    return np.load(path, allow_pickle=False)


def is_ragged(arrays: Any) -> bool:
    """Whether an NPZ file holds many sets end to end."""
    return "points" in arrays and ("offsets" in arrays or "counts" in arrays)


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
