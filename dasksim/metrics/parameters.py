"""The gate for the parameters of metrics."""

import math
from numbers import Real
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError


def as_number(value: Any, what: str, low: float, high: float = math.inf) -> float:
    """A real number from ``low`` to ``high``, inclusive."""
    try:
        if isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high:
            return float(value) + 0.0
    except OverflowError:
        pass
    raise InputError(f"{what} must be a number from {low:g} to {high:g}, not {value!r:.60}")


def as_flag(value: Any, what: str) -> bool:
    """True or False, and nothing that is merely truthy."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} must be True or False, not {value!r:.60}")
    return bool(value)


def as_values(value: Any, what: str, ndim: int, *, signed: bool = False) -> Array:
    """A float64 copy of a vector or a square matrix of finite numbers."""
    form = "a square matrix" if ndim == 2 else "one number for each coordinate"
    try:
        given = np.asarray(value)
        if given.dtype.kind not in "biuf" or np.ma.is_masked(value):
            raise TypeError
    except (TypeError, ValueError):
        raise InputError(f"{what} must be real numbers, {form}; not {value!r:.60}") from None
    if given.ndim != ndim or not given.size or len(set(given.shape)) > 1:
        raise InputError(f"{what} must be {form}, not an array of shape {given.shape}")
    values: Array = np.add(given, 0.0, dtype=np.float64, order="C")
    if not (usable := np.isfinite(values) & (signed or values >= 0)).all():
        place = np.argwhere(~usable)[0].tolist()
        raise InputError(
            f"{what} must be finite{'' if signed else ' and not negative'}, "
            f"but entry {place} is {values[tuple(place)]}"
        )
    return values
