"""Ground distances, a rectangle at a time: the only place where the solver meets a formula.

Row points are plain rows of features. Column points are packed into *panels* of 16 points,
feature by feature, so that one load brings the same feature of eight points.
"""

from collections.abc import Callable
from typing import NamedTuple

from dasksim.block import Array
from dasksim.kernels.jit import kernel, step
from dasksim.kernels.powers import power
from dasksim.kernels.simd import (
    Lanes,
    Pointer,
    absolute,
    advance,
    fma,
    load,
    maximum,
    pointer,
    splat,
    sqrt,
    store,
)

EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, MINKOWSKI, TABLE = range(6)
ROWS = 4  # rows are filled four at a time
PANEL = 16
_CACHED_FEATURES = 16384  # of the panels in use at once: a part of the level-2 cache


class Ground(NamedTuple):
    """The two sides of a cost matrix, and the formula between them.

    Under TABLE the one feature of a point is an index, and a cost is ``table[row + column]``.
    """

    formula: int
    parameter: float
    table: Pointer
    rows: Pointer
    panels: Pointer
    dims: int


@step
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) & -multiple


@step
def pack_rows(
    source: Pointer, picks: Pointer, count: int, dims: int, scale: float, rows: Pointer
) -> None:
    """Copy the picked points, scaled, and repeat the last up to a multiple of `ROWS`."""
    for i in range(round_up(count, ROWS)):
        point = advance(source, picks[min(i, count - 1)] * dims)
        for k in range(dims):
            rows[i * dims + k] = point[k] * scale


@step
def pack_panels(
    source: Pointer, picks: Pointer, count: int, dims: int, scale: float, panels: Pointer
) -> None:
    """Copy the picked points, scaled, and repeat the last up to a multiple of `PANEL`."""
    for j in range(round_up(count, PANEL)):
        point = advance(source, picks[min(j, count - 1)] * dims)
        slot = advance(panels, (j & -PANEL) * dims + (j & (PANEL - 1)))
        for k in range(dims):
            slot[k * PANEL] = point[k] * scale


@step
def _add_square(so_far: Lanes, gap: Lanes) -> Lanes:
    # Squaring the gap, not expanding into dot products, is exact for near or far-off points.
    return fma(gap, gap, so_far)


@step
def _add_size(so_far: Lanes, gap: Lanes) -> Lanes:
    return so_far + absolute(gap)


@step
def _keep_largest(so_far: Lanes, gap: Lanes) -> Lanes:
    return maximum(so_far, absolute(gap))


def _folding(fold: Callable[[Lanes, Lanes], Lanes]) -> Callable[..., None]:
    """A step that folds the gaps between four rows and a run of panels, in registers."""

    def fill_four(
        rows: Pointer, panels: Pointer, dims: int, width: int, out: Pointer, stride: int, root: bool
    ) -> None:
        for j in range(0, width, PANEL):
            panel = advance(panels, j * dims)
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            for k in range(dims):
                low, high = load(panel, k * PANEL), load(panel, k * PANEL + 8)
                a, b, c, d = rows[k], rows[dims + k], rows[2 * dims + k], rows[3 * dims + k]
                a0, a1 = fold(a0, low - a), fold(a1, high - a)
                b0, b1 = fold(b0, low - b), fold(b1, high - b)
                c0, c1 = fold(c0, low - c), fold(c1, high - c)
                d0, d1 = fold(d0, low - d), fold(d1, high - d)
            _store_panel(advance(out, j), a0, a1, root)
            _store_panel(advance(out, j + stride), b0, b1, root)
            _store_panel(advance(out, j + 2 * stride), c0, c1, root)
            _store_panel(advance(out, j + 3 * stride), d0, d1, root)

    fill_four.__qualname__ += fold.__name__  # compiled symbols are told apart by name
    return step(fill_four)


@step
def _store_panel(out: Pointer, low: Lanes, high: Lanes, root: bool) -> None:
    if root:
        low, high = sqrt(low), sqrt(high)
    store(out, 0, low)
    store(out, 8, high)


_squares, _sizes, _largest = _folding(_add_square), _folding(_add_size), _folding(_keep_largest)


@step
def _raise_to_norm(
    row: Pointer, panels: Pointer, dims: int, width: int, p: float, out: Pointer
) -> None:
    """Turn one row of largest gaps into p-norms. Dividing by them lets no power overflow."""
    for j in range(0, width, 8):
        panel = advance(panels, (j & -PANEL) * dims + (j & 8))
        largest = load(out, j)
        inverse = 1.0 / maximum(largest, 1e-300)
        powers = splat(0.0)
        for k in range(dims):
            powers += power(absolute(load(panel, k * PANEL) - row[k]) * inverse, p)
        store(out, j, largest * power(powers, 1.0 / p))


@step
def fill(
    ground: Ground, top: int, height: int, left: int, width: int, out: Pointer, stride: int
) -> None:
    """Write a rectangle of costs. Its sides round up to multiples of `ROWS` and `PANEL`."""
    formula, dims = ground.formula, ground.dims
    run = max(PANEL, (_CACHED_FEATURES // dims) & -PANEL)
    for j in range(0, width, run):
        panels, span = advance(ground.panels, (left + j) * dims), min(run, width - j)
        for i in range(0, height, ROWS):
            rows, corner = advance(ground.rows, (top + i) * dims), advance(out, i * stride + j)
            if formula <= SQEUCLIDEAN:
                _squares(rows, panels, dims, span, corner, stride, formula == EUCLIDEAN)
            elif formula == CITYBLOCK:
                _sizes(rows, panels, dims, span, corner, stride, False)
            elif formula == TABLE:
                for r in range(ROWS):
                    entries = advance(ground.table, int(rows[r]))
                    for c in range(round_up(span, PANEL)):
                        corner[r * stride + c] = entries[int(panels[c])]
            else:
                _largest(rows, panels, dims, span, corner, stride, False)
                for r in range(ROWS if formula == MINKOWSKI else 0):
                    row, cells = advance(rows, r * dims), advance(corner, r * stride)
                    _raise_to_norm(
                        row, panels, dims, round_up(span, PANEL), ground.parameter, cells
                    )


@kernel
def fill_matrix(
    formula: int,
    parameter: float,
    x: Array,
    y: Array,
    scale: float,
    picks: Array,
    packed: Array,
    out: Array,
) -> None:
    """Fill the padded matrix ``out`` with the costs between the rows of x and y, times ``scale``.

    ``picks`` counts 0, 1, 2, ... in int32; ``packed`` has room for both sides' padded features.
    """
    (n, dims), (height, width) = x.shape, out.shape
    panels, rows = pointer(packed), advance(pointer(packed), width * dims)
    pack_rows(pointer(x), pointer(picks), n, dims, scale, rows)
    pack_panels(pointer(y), pointer(picks), len(y), dims, scale, panels)
    ground = Ground(formula, parameter, rows, rows, panels, dims)
    fill(ground, 0, height, 0, width, pointer(out), width)
