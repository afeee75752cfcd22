"""Conversions that never round an integer. Past 2**53, float64 holds only some of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksim.errors import InputError

#: Up to here, float64 holds every integer.
EXACT = 2**53
_FEW = 2000


def has_large(array: NDArray[Any]) -> bool:
    """Whether an array has integers from `EXACT` up, or below its negative."""
    if array.dtype.kind not in "iu" or array.itemsize < 8 or not array.size:
        return False
    if array.size < _FEW and array.dtype.kind == "i":  # reductions take longer to set up
        return bool(np.count_nonzero((array + EXACT) >> 54))
    return bool(array.max() >= EXACT or array.min() < -EXACT)


def changed(given: NDArray[Any], dtype: Any) -> NDArray[np.bool_]:
    """Which values ``dtype`` cannot hold. NumPy's own comparison would round them first."""
    with np.errstate(invalid="ignore", over="ignore"):
        converted = given.astype(dtype)
        lost: NDArray[np.bool_] = (converted != given) | (converted.astype(given.dtype) != given)
        for integers, others in ((given, converted), (converted, given)):
            if integers.dtype.kind in "iu" and others.dtype.kind == "f":
                lost |= others >= np.float64(np.iinfo(integers.dtype).max + 1)  # casts may clip
    return lost


def converted(array: NDArray[Any], dtype: Any, where: str) -> NDArray[Any]:
    """``array`` as ``dtype``; an error that begins with ``where`` if an integer would change."""
    if array.dtype != dtype and has_large(array) and (lost := changed(array, dtype)).any():
        raise rounding_error(where, array[lost][0])
    return array.astype(dtype, copy=False)


def alike(arrays: Sequence[NDArray[Any]], where: str) -> Sequence[NDArray[Any]]:
    """Arrays that NumPy can join without rounding. They become integers if that takes it."""
    dtypes = {array.dtype for array in arrays}
    if len(dtypes) == 1 or np.result_type(*dtypes).kind != "f":
        return arrays
    if not any(has_large(array) and changed(array, np.float64).any() for array in arrays):
        return arrays
    for dtype in (np.int64, np.uint64):
        if not any(changed(array, dtype).any() for array in arrays):
            return [array.astype(dtype, copy=False) for array in arrays]
    return [converted(array, np.float64, where) for array in arrays]


def from_objects(values: NDArray[Any], where: str) -> NDArray[Any]:
    """Python's numbers as float64, or as integers if that is what holds them."""
    try:
        floats = values.astype(np.float64)
    except OverflowError:
        raise InputError(f"{where}: a number is past the range of float64") from None
    large = np.isfinite(floats) & (np.abs(floats) >= EXACT)
    pairs = zip(values[large].tolist(), floats[large].tolist(), strict=True)
    lost = next((int(given) for given, near in pairs if int(given) != int(near)), None)
    if lost is None:
        return floats
    if np.isfinite(floats).all() and (floats == np.floor(floats)).all():
        whole = list(map(int, values.flat))
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(whole) and max(whole) <= np.iinfo(dtype).max:
                return np.array(whole, dtype).reshape(values.shape)
    raise rounding_error(where, lost)


def halves(array: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Two float64 arrays whose exact sum is ``array``; the second is 0 but for large integers."""
    if not has_large(array):
        return array.astype(np.float64, copy=False), np.zeros(array.shape)
    low = np.where((array > EXACT) | (array < -EXACT), array & 2047, 0)
    return (array - low).astype(np.float64), low.astype(np.float64)


def rounding_error(where: str, value: Any) -> InputError:
    return InputError(
        f"{where}: the integer {value} would be rounded, as it has to become a float64 here; "
        "subtract a common offset from such coordinates first, or convert them to floats yourself"
    )
