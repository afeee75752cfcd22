"""Between a similarity s, which is at most 1, and a distance d."""

from typing import Any, Literal, TypeAlias

import numpy as np

from dasksim.errors import InputError

Rule: TypeAlias = Literal["linear", "sqrt"]
_ROUNDING = 1e-6  # enough for similarities that were computed in float32


def to_distance(similarity: Any, *, rule: Rule = "linear") -> Any:
    """Turn similarities into distances.

    Parameters
    ----------
    similarity : number, or NumPy, Dask, pandas or xarray array
        At most 1. Labels are kept, and a lazy array stays lazy.
    rule : {"linear", "sqrt"}
        ``1 - s``, or ``sqrt(2 * (1 - s))``: for a cosine, the distance between the unit vectors.

    Examples
    --------
    >>> to_distance([1, 0.5, -1], rule="sqrt")
    array([0., 1., 2.])
    """
    _check_rule(rule)
    gap = 1.0 - _within(similarity, -np.inf, 1.0, "a similarity is at most 1")
    return gap if rule == "linear" else np.sqrt(2 * gap)


def to_similarity(distance: Any, *, rule: Rule = "linear") -> Any:
    """Turn distances into similarities: the inverse of `to_distance`.

    Parameters
    ----------
    distance : number, or NumPy, Dask, pandas or xarray array
        Not negative.
    rule : {"linear", "sqrt"}
        ``1 - d``, or ``1 - d ** 2 / 2``.

    Examples
    --------
    >>> to_similarity([0, 1, 2], rule="sqrt")
    array([ 1. ,  0.5, -1. ])
    """
    _check_rule(rule)
    gap = _within(distance, 0.0, np.inf, "a distance is not negative")
    return 1.0 - (gap if rule == "linear" else gap**2 / 2)


def _check_rule(rule: object) -> None:
    if rule not in ("linear", "sqrt"):
        raise InputError(f"unknown rule {rule!r}; choose from linear, sqrt")


def _within(values: Any, low: float, high: float, demand: str) -> Any:
    """Clip what is past a limit by rounding, and refuse what is further; lazily if it is lazy."""
    if hasattr(values, "coords") and hasattr(values, "variable"):  # xarray
        return values.copy(data=_within(values.data, low, high, demand))
    if hasattr(values, "map_blocks") and hasattr(values, "numblocks"):  # Dask
        return values.map_blocks(_within, low, high, demand, meta=values._meta * 1.0)
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "biuf":
        raise InputError(f"expected real numbers, not {values!r:.60}")
    if (beyond := (numbers < low - _ROUNDING) | (numbers > high + _ROUNDING)).any():
        raise InputError(f"{demand}, but one is {numbers[beyond][0]}")
    return np.minimum(np.maximum(values, low), high)
