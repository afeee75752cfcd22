"""Tangent distance: the gap between the planes that two points' tangents span.

A point's features are 1 + ``rank`` vectors of ``dims`` values (a multiple of 8), then 1 + ``rank``
numbers. The vectors are the point and an orthonormal basis of its tangents, with zeros in place of
dependent ones. The numbers are each vector's dot product with the point.

Eight pairs at a time are solved from dot products alone. That cancels digits for points that are
close or whose planes nearly share a direction, so those pairs are done again from the vectors.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    absolute,
    advance,
    bits,
    fma,
    greatest,
    load,
    maximum,
    minimum,
    pointer,
    splat,
    sqrt,
    store,
    total,
)
from dasksim.metrics.kernels.costs import PANEL, ROWS, pack_panels
from dasksim.metrics.kernels.matrices import flat, four_products, plain

_BAND = 16  # rows whose dot products with a panel are made together
_DEPENDENT = 1e-10  # a unit tangent with less than this left, outside the others, adds nothing
# The quick answer stands if it keeps this share of the squares that went into it.
_LEAST_SHARE = 1e-3
_LEAST_PIVOT = 1e-6


class _Layout(NamedTuple):
    """The length of a vector, and how many tangents the row and the column point bring."""

    dims: int
    row_rank: int
    rank: int


@step
def _dot(u: Pointer, v: Pointer, dims: int) -> float:
    sums = splat(0.0)
    for k in range(0, dims, 8):
        sums = fma(load(u, k), load(v, k), sums)
    return total(sums)  # type: ignore[no-any-return]


@step
def _divide(vector: Pointer, divisor: float, dims: int) -> None:
    for k in range(0, dims, 8):
        store(vector, k, load(vector, k) / divisor)


@step
def _normalize(vector: Pointer, dims: int) -> float:
    """Bring a vector that is not zero to unit length, without overflow; return its length."""
    sizes = splat(0.0)
    for k in range(0, dims, 8):
        sizes = maximum(sizes, absolute(load(vector, k)))
    largest: float = greatest(sizes)
    if largest == 0.0:
        return 0.0
    _divide(vector, largest, dims)
    length = math.sqrt(_dot(vector, vector, dims))
    _divide(vector, length, dims)
    return largest * length


@step
def _project_out(vector: Pointer, basis: Pointer, count: int, dims: int) -> float:
    """Take from a vector its part in an orthonormal basis; return the length of the rest."""
    for _ in range(2):  # the second pass removes what rounding left of the first
        for index in range(count):
            axis = advance(basis, index * dims)
            along = -_dot(vector, axis, dims)
            for k in range(0, dims, 8):
                store(vector, k, fma(load(axis, k), along, load(vector, k)))
    return math.sqrt(_dot(vector, vector, dims))


@step
def _extend_basis(basis: Pointer, first: int, count: int, dims: int) -> None:
    """Make vectors ``first:count`` orthonormal to all before them, or zero."""
    for index in range(first, count):
        vector = advance(basis, index * dims)
        _normalize(vector, dims)
        rest = _project_out(vector, basis, index, dims)
        _divide(vector, rest if rest > _DEPENDENT else math.inf, dims)


@kernel
def finish_features(features: Array, dims: int, rank: int) -> None:
    """Turn rows that hold a point and its raw tangents into features."""
    for i in range(len(features)):
        point = pointer(features[i])
        _extend_basis(advance(point, dims), 0, rank, dims)
        for index in range(rank + 1):
            point[(rank + 1) * dims + index] = _dot(advance(point, index * dims), point, dims)


@step
def _careful(x: Pointer, y: Pointer, layout: _Layout, work: Pointer) -> float:
    """One pair's distance from its vectors."""
    dims, row_rank, rank = layout
    gap, basis = work, advance(work, dims)
    for k in range(0, dims, 8):
        store(gap, k, load(x, k) - load(y, k))
    length = _normalize(gap, dims)
    if length == 0.0:
        return 0.0
    for k in range(rank * dims):
        basis[k] = y[dims + k]
    for k in range(row_rank * dims):
        basis[rank * dims + k] = x[dims + k]
    _extend_basis(basis, rank, rank + row_rank, dims)
    rest = _project_out(gap, basis, rank + row_rank, dims)
    return length * rest if rest > 1e-14 else 0.0


@step
def _reduce(
    dots: Pointer, own: Pointer, theirs: Pointer, layout: _Layout, system: Pointer
) -> Lanes:
    """Project the gap and the row's tangents off the columns' planes, for eight pairs.

    ``dots`` has each of the row's vectors against each of the columns', and becomes the same for
    the gap. ``system`` gets the lower triangle of the projected vectors' dot products, the gap
    last. Returns the squares that the gap's own entry was made from.
    """
    _, row_rank, rank = layout
    line, side = (rank + 1) * PANEL, row_rank + 1
    squares = own[0] + load(theirs, 0)
    for b in range(PANEL, line, PANEL):
        store(dots, b, load(dots, b) - load(theirs, b))
    for i in range(side):
        first = advance(dots, (i + 1) * line if i < row_rank else 0)
        for j in range(i + 1):
            second = advance(dots, (j + 1) * line if j < row_rank else 0)
            if i < row_rank:
                entry = splat(1.0 if i == j else 0.0)
            else:
                entry = own[j + 1] - load(second, 0) if j < i else squares - 2.0 * load(dots, 0)
            for b in range(PANEL, line, PANEL):
                entry -= load(first, b) * load(second, b)
            store(system, 8 * (i * side + j), entry)
    return squares


@step
def _eliminate(system: Pointer, rank: int, squares: Lanes) -> tuple[Lanes, int]:
    """The squared distances, as the last pivot of an LDL factoring, and the lanes to be trusted."""
    side, least = rank + 1, splat(1.0)
    for k in range(rank):
        pivot = load(system, 8 * (k * side + k))
        least, inverse = minimum(least, pivot), 1.0 / pivot
        for i in range(k + 1, side):
            factor = load(system, 8 * (i * side + k)) * inverse
            store(system, 8 * (k * side + i), factor)
            for j in range(k + 1, i + 1):
                at = 8 * (i * side + j)
                store(system, at, load(system, at) - factor * load(system, 8 * (j * side + k)))
    # Rounding is magnified by the size of the steps along the tangents, so solve for those too.
    for k in range(rank - 1, -1, -1):
        stride = load(system, 8 * (k * side + rank))
        for i in range(k + 1, rank):
            stride -= load(system, 8 * (k * side + i)) * load(system, 8 * (i * side + rank))
        store(system, 8 * (k * side + rank), stride)
        squares = fma(stride, stride, squares)
    answer = load(system, 8 * (side * side - 1))
    return answer, bits((least > _LEAST_PIVOT) & (answer > _LEAST_SHARE * squares + 1e-280))


@kernel
def _fill(
    x: Array,
    y: Array,
    layout: _Layout,
    rows: Array,
    picks: Array,
    panel: Array,
    dots: Array,
    work: Array,
    out: Array,
    stride: int,
) -> None:
    dims, row_rank, rank = layout
    side, line, numbers = row_rank + 1, (rank + 1) * PANEL, (rank + 1) * dims
    for left in range(0, len(y), PANEL):
        width = min(PANEL, len(y) - left)
        pack_panels(pointer(y[left]), pointer(picks), width, y.shape[1], 1.0, pointer(panel))
        for top in range(0, len(x), _BAND):
            height = min(_BAND, len(x) - top)
            for b in range(rank + 1):  # one vector of the columns stays in the first-level cache
                vectors = advance(pointer(panel), b * dims * PANEL)
                for a in range(0, round_up(height * side, ROWS), ROWS):
                    four = pointer(rows[top * side + a])
                    cells = advance(pointer(dots), a * line + b * PANEL)
                    four_products(four, vectors, dims, PANEL, cells, line, False)
            for i in range(top, top + height):
                for half in range(0, width, 8):
                    cells = advance(pointer(dots), (i - top) * side * line + half)
                    theirs = advance(pointer(panel), numbers * PANEL + half)
                    own, system = advance(pointer(x[i]), numbers), pointer(work)
                    squares = _reduce(cells, own, theirs, layout, system)
                    answer, trusted = _eliminate(system, row_rank, squares)
                    store(cells, 0, sqrt(answer))
                    for lane in range(min(8, width - half)):
                        j = left + half + lane
                        if not trusted >> lane & 1:
                            cells[lane] = _careful(pointer(x[i]), pointer(y[j]), layout, system)
                        out[i * stride + j] = cells[lane]


def write_tangent_matrix(x: Array, y: Array, dims: int, two_sided: bool, out: Array) -> None:
    """The distances between two arrays of features, using the tangents of y or of both."""
    rank = x.shape[1] // (dims + 1) - 1
    layout = _Layout(dims, rank if two_sided else 0, rank)
    side = layout.row_rank + 1
    rows = aligned((round_up(len(x) * side, ROWS), dims))
    rows[: len(x) * side].reshape(len(x), -1)[...] = x[:, : side * dims]
    rows[len(x) * side :] = 0.0
    buffers = (
        np.arange(PANEL, dtype=np.int32),
        aligned((x.shape[1] * PANEL,)),
        aligned((_BAND * side * (rank + 1) * PANEL,)),
        aligned((max(8 * side * side, (side + rank) * dims),)),
    )
    _fill(plain(x), plain(y), layout, rows, *buffers, *flat(out))
