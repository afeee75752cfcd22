"""What workers run. A tile's values are one (variables, rows, columns) float64 array."""

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.grid import Patch, Rect
from dasksim.measures import Measure


def solve_part(
    measure: Measure,
    a: Block,
    b: Block | None,
    part: Rect,
    is_self: bool,
    only: Array | None = None,
) -> Array:
    """A rectangle's values, or ``only`` some, except mirror images and deferred pairs.

    None for ``b`` means ``a``.
    """
    b = a if b is None else b
    dims = a.points.shape[1]
    wanted = None if only is None else only.copy()
    if measure.deferred(a.counts.max(), b.counts.max(), dims):
        here = ~measure.deferred(a.counts[:, None], b.counts, dims)
        wanted = here if wanted is None else here & wanted
    if not is_self or not part.diagonal:
        return measure.grid(a, b, wanted)

    rows, columns = np.ogrid[part.within()]
    wanted = np.ones(part.shape, bool) if wanted is None else wanted
    if measure.symmetric:
        wanted &= rows <= columns
    if not measure.zero_diagonal:
        return measure.grid(a, b, wanted)
    i, j = np.nonzero(wanted & (rows == columns))
    wanted[i, j] = False
    values = measure.grid(a, b, wanted)
    if len(i):
        values[:, i, j] = measure.diagonal(a, i)
    return values


def patch_of(values: Array, part: Rect, chosen: Array) -> Patch:
    """Some of a rectangle's values."""
    i, j = np.nonzero(chosen)
    return Patch(i + part.rows.start, j + part.columns.start, values[:, i, j])


def merge(
    tile: Rect, depth: int, places: list[Rect], parts: list[Array], patches: list[Patch]
) -> Array:
    """One tile from the parts that it was split into, and the patches of its deferred pairs."""
    values = np.full((depth, *tile.shape), np.nan)
    for place, part in zip(places, parts, strict=True):
        values[:, *place.within(tile)] = part
    for rows, columns, patch in patches:
        values[:, rows - tile.rows.start, columns - tile.columns.start] = patch
    return values


def reflect(values: Array) -> Array:
    """A tile on the diagonal, with its lower triangle copied from the upper."""
    return np.where(np.tri(values.shape[1], k=-1, dtype=bool), values.swapaxes(1, 2), values)


def pick(values: Array, variable: int, transposed: bool) -> Array:
    """One variable of a tile, as a copy that does not keep the others in memory."""
    return np.array(values[variable].T if transposed else values[variable], order="C")
