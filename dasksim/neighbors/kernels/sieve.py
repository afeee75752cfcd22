"""Candidates from single-precision dot products, and their exact costs."""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    advance,
    fma,
    load,
    pointer,
    reinterpret,
    splat,
    store,
)
from dasksim.metrics.kernels.costs import (
    PANEL,
    ROWS,
    Ground,
    fill,
    folding,
    pack_panels,
)
from dasksim.metrics.kernels.matrices import panel_by_panel, write_matrix, writer
from dasksim.neighbors.kernels.heap import Heaps, offer_row


@step
def _add_two_products(so_far: Lanes, columns: Lanes, row: int) -> Lanes:
    """Each 64 bits hold two float32 features, so the panels serve as they are."""
    left, right = reinterpret(columns, np.float32), reinterpret(splat(row), np.float32)
    return reinterpret(fma(left, right, reinterpret(so_far, np.float32)), np.float64)


_fill_sums = panel_by_panel(folding(_add_two_products))


@step
def _fill_keys(
    ground: Ground, top: int, height: int, left: int, width: int, out: Pointer, stride: int
) -> None:
    _fill_sums(ground, top, height, left, width, out, stride)
    for i in range(height):
        for at in range(i * stride, i * stride + width, 8):
            halves = reinterpret(load(out, at), np.int64)
            sums = reinterpret(halves, np.float32) + reinterpret(halves << 32, np.float32)
            store(out, at, reinterpret(reinterpret(sums, np.int64) & -(2**32), np.float64))


_write_keys = writer(_fill_keys)


@kernel
def _key_matrix(*arguments: object) -> None:
    _write_keys(*arguments)


def write_keys(x: Array, y: Array, out: Array) -> None:
    """The dot products of float32 rows of even length, each in the upper half of a float64.

    Read as float64 these *keys* are in the same order as the products.
    """
    write_matrix(_key_matrix, 0, 0.0, x.view(np.int64), y.view(np.int64), out, 1)


def products_of(keys: Array) -> Array:
    """The products that some keys hold."""
    return (keys.view(np.int64) >> 32).astype(np.int32).view(np.float32)


@kernel
def _rank(heaps: Heaps, candidates: Array, formula: int, x: Array, y: Array, work: Array) -> None:
    (count, dims), cells = x.shape, pointer(work)
    panel = advance(cells, ROWS * PANEL)
    rows = advance(panel, PANEL * dims)
    ground = Ground(formula, 0.0, rows, rows, panel, dims, 1.0)
    for query in range(count):
        for k in range(dims):
            rows[k] = x[query, k]
        for start in range(0, candidates.shape[1], PANEL):
            labels = advance(pointer(candidates[query]), start)
            width = min(PANEL, candidates.shape[1] - start)
            pack_panels(pointer(y), labels, width, dims, 1.0, panel)
            fill(ground, 0, 1, 0, width, cells, PANEL)
            offer_row(heaps, query, cells, labels, width)


def offer_candidates(heaps: Heaps, candidates: Array, formula: int, x: Array, y: Array) -> None:
    """Offer to each row of x its own candidate rows of y, at their exact costs."""
    work = aligned((ROWS * PANEL + (PANEL + ROWS) * x.shape[1],))
    work[...] = 0.0  # the rows that `fill` takes along with the one that matters
    _rank(heaps, candidates, formula, x, y, work)
