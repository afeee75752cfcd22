"""Whole matrices of costs or of dot products, written into the caller's array."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    absolute,
    advance,
    fma,
    greatest,
    load,
    maximum,
    pointer,
    splat,
)
from dasksim.metrics.kernels.costs import PANEL, ROWS, Ground, fill, folding, pack_panels, pack_rows

_BAND = 64  # rows that are finished together
_EDGE = 128  # columns of the buffer through which ragged edges go
_MOST_PACKED = 2**20  # features of one side that are packed at once


def writer(fill_rectangle: Callable[..., None]) -> Callable[..., None]:
    """A step that fills a matrix of any shape, from one with the signature of `costs.fill`."""

    def write(
        formula: int,
        parameter: float,
        x: Array,
        y: Array,
        scale: float,
        picks: Array,
        packed: Array,
        edge: Array,
        out: Array,
        stride: int,
    ) -> None:
        (n, dims), m = x.shape, len(y)
        panels, rows = pointer(packed), advance(pointer(packed), (len(packed) - _BAND) * dims)
        pack_panels(pointer(y), pointer(picks), m, dims, scale, panels)
        ground = Ground(formula, parameter, rows, rows, panels, dims, 1.0)
        for top in range(0, n, _BAND):
            height, corner = min(_BAND, n - top), advance(pointer(out), top * stride)
            pack_rows(advance(pointer(x), top * dims), pointer(picks), height, dims, scale, rows)
            direct = 0 if height % ROWS else m & -PANEL
            fill_rectangle(ground, 0, height, 0, direct, corner, stride)
            for left in range(direct, m, _EDGE):
                width = min(_EDGE, m - left)
                fill_rectangle(ground, 0, height, left, width, pointer(edge), _EDGE)
                _copy(pointer(edge), height, width, advance(corner, left), stride)

    write.__qualname__ += fill_rectangle.__qualname__  # compiled symbols are told apart by name
    return step(write)


@step
def _copy(edge: Pointer, height: int, width: int, out: Pointer, stride: int) -> None:
    for i in range(height):
        for j in range(width):
            out[i * stride + j] = edge[i * _EDGE + j]


@step
def _add_product(so_far: Lanes, columns: Lanes, row: float) -> Lanes:
    return fma(columns, row, so_far)


four_products = folding(_add_product)


def panel_by_panel(fill_four: Callable[..., None]) -> Callable[..., None]:
    """A step with the signature of `costs.fill`, from one made by `costs.folding`."""

    def fill_all(
        ground: Ground, top: int, height: int, left: int, width: int, out: Pointer, stride: int
    ) -> None:
        dims = ground.dims
        for j in range(0, width, PANEL):  # a panel stays in the first-level cache
            panel = advance(ground.panels, (left + j) * dims)
            for i in range(0, height, ROWS):
                rows = advance(ground.rows, (top + i) * dims)
                fill_four(rows, panel, dims, PANEL, advance(out, i * stride + j), stride, False)

    fill_all.__qualname__ += fill_four.__qualname__
    return step(fill_all)


_write_formula, _write_products = writer(fill), writer(panel_by_panel(four_products))


@step
def largest_in(values: Pointer, count: int) -> float:
    whole, sizes = count & -8, splat(0.0)
    for k in range(0, whole, 8):
        sizes = maximum(sizes, absolute(load(values, k)))
    largest: float = greatest(sizes)
    for k in range(whole, count):
        largest = max(largest, abs(values[k]))
    return largest


@kernel
def largest_size(features: Array) -> float:
    """The greatest absolute value in a matrix."""
    return largest_in(pointer(features), features.size)


@kernel
def formula_matrix(*arguments: Any) -> float:
    """For `write_matrix`: the costs under a formula of `dasksim.metrics.kernels.costs`.

    Returns the largest feature, which is next to free while the features are in the cache.
    """
    x, y = arguments[2], arguments[3]
    largest = max(largest_in(pointer(x), x.size), largest_in(pointer(y), y.size))
    _write_formula(*arguments)
    return largest


@kernel
def _product_matrix(*arguments: object) -> None:
    _write_products(*arguments)


def write_matrix(
    matrix_kernel: Callable[..., Any],
    formula: int,
    parameter: float,
    x: Array,
    y: Array,
    out: Array,
    scale: float = 1.0,
) -> list[Any]:
    """Run a kernel made by `writer` on the rows of x and y, each times ``scale``.

    Returns what the kernel returns for each run of y.
    """
    x, y, dims = plain(x), plain(y), x.shape[1]
    # Long runs write the matrix in order. But for few rows, packing is most of the work.
    packable = _MOST_PACKED if len(x) > _BAND else _MOST_PACKED // 16
    run = min(round_up(len(y), PANEL), max(packable // dims & -PANEL, PANEL))
    picks = np.arange(max(run, _BAND), dtype=np.int32)
    buffers = picks, aligned((run + _BAND, dims), x.dtype), np.empty(_BAND * _EDGE)
    spans = (slice(left, left + run) for left in range(0, len(y), run))
    return [
        matrix_kernel(formula, parameter, x, y[span], scale, *buffers, *flat(out[:, span]))
        for span in spans
    ]


def products(x: Array, y: Array) -> Array:
    """``x @ y.T`` for float64 rows. Unlike BLAS it starts no threads, and equal rows stay equal."""
    out = np.empty((len(x), len(y)))
    if out.size:
        write_matrix(_product_matrix, 0, 0.0, x, y, out)
    return out


def plain(array: Array) -> Array:
    """An array in the one layout that kernels are compiled for."""
    flags = array.flags
    return array if flags.c_contiguous and flags.writeable and flags.aligned else array.copy()


def flat(rectangle: Array) -> tuple[Array, int]:
    """The memory from a rectangle's first cell to its last, and the step from row to row."""
    height, width = rectangle.shape
    if rectangle.flags.c_contiguous:
        return rectangle.reshape(-1), width
    stride = rectangle.strides[0] // rectangle.itemsize
    cells = (height - 1) * stride + width
    return np.lib.stride_tricks.as_strided(rectangle, (cells,), (rectangle.itemsize,)), stride


@kernel
def look_up(table: Array, rows: Array, columns: Array, out: Array, stride: int) -> None:
    """Write ``table[rows[i], columns[j]]`` for each i and j."""
    for i in range(len(rows)):
        entries, cells = pointer(table[rows[i]]), advance(pointer(out), i * stride)
        for j in range(len(columns)):
            cells[j] = entries[columns[j]]


@kernel
def mirror(matrix: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Copy the part of a rectangle that is above a square matrix's diagonal to its mirror image."""
    cells, stride = pointer(matrix), len(matrix)
    for first in range(top, bottom, _EDGE):  # few enough rows to stay in the cache
        for j in range(left, right):
            for i in range(first, min(first + _EDGE, bottom, j)):
                cells[j * stride + i] = cells[i * stride + j]


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def each_pair(function: Callable[[Array, Array], float], x: Array, y: Array) -> Array:
    """A user's compiled function on every pair of rows. Each function compiles its own loop."""
    out = np.empty((len(x), len(y)))
    for i in range(len(x)):
        for j in range(len(y)):
            out[i, j] = function(x[i], y[j])
    return out
