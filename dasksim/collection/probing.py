"""Which column each result of a user's function comes from, found on made-up points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dasksim.core.block import Array

_ROWS = 64


def column_origins(function: Callable[[Array], Any], dims: int) -> list[int] | None:
    """The column that each result stands for; None if that is not clear.

    It is the only column that the result depends on. A function that mixes the columns keeps
    them in place if it treats them all alike, as dividing each row by its sum does.
    """
    points, others = np.exp(np.random.default_rng(0).uniform(-7, 14, (2, _ROWS, dims)))
    tried = partial(_tried, function)
    try:
        with np.errstate(all="ignore"):
            usual = tried(points)
            # Changing all the columns whose numbers have one bit set reveals that bit.
            bits = np.arange(dims) >> np.arange(dims.bit_length())[:, None] & 1 == 1
            ones, zeros = (
                np.array([_differ(tried(np.where(mask, others, points)), usual) for mask in masks])
                for masks in (bits, ~bits)
            )
            if (ones & zeros).any():
                return list(range(dims)) if _treats_alike(tried, points, usual) else None
    except Exception:  # it was not written for such points
        return None
    origins, constant = 2 ** np.arange(len(bits)) @ ones, ~(ones | zeros)[0]
    origins[constant] = np.flatnonzero(constant)
    found: list[int] = origins.tolist()
    return found if len(set(found) & set(range(dims))) == len(found) else None


def _treats_alike(tried: Callable[[Array], Array], points: Array, usual: Array) -> bool:
    columns = np.arange(points.shape[1])
    orders = np.roll(columns, 1), np.r_[1, 0, columns[2:]]  # which generate all the others
    if usual.shape != points.shape:
        return False
    if any(_differ(tried(points[:, order]), usual[:, order]).any() for order in orders):
        return False
    # Swapping two columns passes that test too, but then raising one does not raise its result.
    raised = tried(points * np.where(columns, 1, 1.5)) - usual
    gains = np.nansum(np.sign(raised), axis=0)
    return bool(gains[0] > gains[1])


def _tried(function: Callable[[Array], Any], points: Array) -> Array:
    return np.asarray(function(points.copy()), np.float64).reshape(_ROWS, -1)


def _differ(these: Array, those: Array) -> Array:
    return np.logical_not(np.isclose(these, those, 1e-9, 0, equal_nan=True).all(axis=0))
