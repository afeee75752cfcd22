"""Costs of a large pair, computed where they are asked for."""

from typing import NamedTuple

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import pointer
from dasksim.metrics.kernels.costs import PANEL, ROWS, Ground, fill
from dasksim.solvers.kernels.naive import weighted_rows


class GroundArrays(NamedTuple):
    """`Ground`, as arrays."""

    formula: int
    parameter: float
    table: Array
    rows: Array
    panels: Array
    exponent: float


@step
def ground_of(packed: GroundArrays) -> Ground:
    table, rows, panels = pointer(packed.table), pointer(packed.rows), pointer(packed.panels)
    dims = packed.rows.shape[1]
    return Ground(packed.formula, packed.parameter, table, rows, panels, dims, packed.exponent)


@kernel
def fill_rows(packed: GroundArrays, top: int, out: Array) -> None:
    """The whole rows of costs from ``top`` on, as many as the padded ``out`` has."""
    height, width = out.shape
    fill(ground_of(packed), top, height, 0, width, pointer(out), width)


@kernel
def fill_arcs(packed: GroundArrays, rows: Array, columns: Array, out: Array, tile: Array) -> None:
    """The cost of each listed arc. Arcs that follow each other in one ``tile`` share its costs."""
    ground, top, left = ground_of(packed), -1, -1
    for k in range(len(out)):
        i, j = rows[k], columns[k]
        if i & -ROWS != top or j & -PANEL != left:
            top, left = i & -ROWS, j & -PANEL
            fill(ground, top, ROWS, left, PANEL, pointer(tile), PANEL)
        out[k] = tile[i - top, j - left]


@kernel
def naive_rows(
    packed: GroundArrays, p: Array, start: int, stop: int, q: Array, scratch: Array
) -> float:
    """The part of d_NT that comes from rows ``start:stop``."""
    ground = ground_of(packed)
    return weighted_rows(ground, pointer(p), start, stop, pointer(q), len(q), pointer(scratch))
