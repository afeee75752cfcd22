"""The directed Hausdorff distance, by the early break of Taha and Hanbury (2015).

A point cannot be the farthest once it has a neighbour within the farthest distance so far. With
both sets in a scattered order, most points find one among the first few that they try.
"""

import math
from typing import NamedTuple

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, advance, least, load, minimum, pointer, splat
from dasksim.metrics.kernels.costs import PANEL, ROWS, Ground, fill, pack_panels, pack_rows

STRETCH = 256  # the most columns that are tried between two looks at the farthest distance


class Packed(NamedTuple):
    """Sets as rows and as panels, each padded to a multiple of `PANEL` by repeating a point."""

    rows: Array
    panels: Array
    offsets: Array


@kernel
def pack_scattered(features: Array, offsets: Array, picks: Array, packed: Packed) -> None:
    """Pack each set in a golden-ratio order, which spreads any run of points over the whole set."""
    dims = features.shape[1]
    for index in range(len(offsets) - 1):
        count = offsets[index + 1] - offsets[index]
        stride = int(count * 0.618) + 1
        while math.gcd(stride, count) > 1:
            stride += 1
        width = packed.offsets[index + 1] - packed.offsets[index]
        for j in range(width):
            picks[j] = j * stride % count
        source, start = advance(pointer(features), offsets[index] * dims), packed.offsets[index]
        rows, panels = pointer(packed.rows[start:]), pointer(packed.panels[start:])
        pack_rows(source, pointer(picks), width, dims, 1.0, rows)
        pack_panels(source, pointer(picks), width, dims, 1.0, panels)


@step
def _reach(ground: Ground, top: int, width: int, farthest: float, costs: Pointer) -> float:
    """``farthest``, or the distance of one of four rows to the columns if that is greater."""
    a = b = c = d = splat(math.inf)
    left, reach = 0, math.inf
    while left < width and reach > farthest:
        span = min(max(left, PANEL), STRETCH, width - left)
        fill(ground, top, ROWS, left, span, costs, STRETCH)
        for j in range(0, span, 8):
            a, b = minimum(a, load(costs, j)), minimum(b, load(costs, STRETCH + j))
            c, d = (
                minimum(c, load(costs, 2 * STRETCH + j)),
                minimum(d, load(costs, 3 * STRETCH + j)),
            )
        reach = max(least(a), least(b), least(c), least(d))
        left += span
    return max(reach, farthest)


@kernel
def raise_farthest(
    formula: int,
    parameter: float,
    a: Packed,
    b: Packed,
    rows: Array,
    columns: Array,
    start: int,
    stop: int,
    costs: Array,
    farthest: Array,
) -> None:
    """Raise each pair's ``farthest`` by points ``start:stop`` of its set of ``a``."""
    dims = a.rows.shape[1]
    for pair in range(len(rows)):
        top, left = a.offsets[rows[pair]], b.offsets[columns[pair]]
        height, width = a.offsets[rows[pair] + 1] - top, b.offsets[columns[pair] + 1] - left
        ours, theirs = advance(pointer(a.rows), top * dims), advance(pointer(b.panels), left * dims)
        ground = Ground(formula, parameter, ours, ours, theirs, dims, 1.0)
        for i in range(start, min(stop, height), ROWS):
            farthest[pair] = _reach(ground, i, width, farthest[pair], pointer(costs))
