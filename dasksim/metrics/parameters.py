"""The gate for the parameters of metrics."""

import math
from numbers import Real
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.core.names import column_list, is_numbering, keys_of, match, take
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


def named_values(value: Any, columns: Any, what: str) -> tuple[Any, Any]:
    """One value a coordinate, or a square table of them, and the coordinates' names.

    Where the values carry names, ``columns`` selects among them, and a table's rows are put in
    the order of its columns.
    """
    if hasattr(value, "to_pandas"):  # xarray
        value = value.to_pandas()
    if (rows := keys_of(value)) is None:
        return value, columns
    is_table = getattr(value, "ndim", 1) == 2
    names = value.columns.tolist() if is_table else rows
    if is_table and rows != names and not is_numbering(rows) and not is_numbering(names):
        value = take(value, match(names, rows, what, "row"))
    if is_table and len(rows) != len(names):
        return value, columns  # for `as_values` to refuse
    if is_numbering(names) and is_numbering(rows):
        return take(value, range(len(rows))), columns
    names = rows if is_numbering(names) else names
    wanted = names if columns is None else column_list(columns)
    places = match(wanted, names, what)
    chosen = value.iloc[places, places] if is_table else take(value, places)
    return chosen, [names[place] for place in places]
