"""A search through nested bounding boxes, eight at a time, whose leaves are panels of rows.

Any order of the rows gives the right answer. That of a k-d tree makes the boxes small.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array, offsets_of
from dasksim.jit.memory import aligned, round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    advance,
    bits,
    fma,
    lane_numbers,
    least,
    load,
    lowest_bit,
    maximum,
    pointer,
    select,
    splat,
    store,
)
from dasksim.metrics.kernels.costs import (
    CHEBYSHEV,
    CITYBLOCK,
    HAVERSINE,
    MINKOWSKI,
    PANEL,
    ROWS,
    SQEUCLIDEAN,
    Ground,
    fill,
    pack_rows,
)
from dasksim.metrics.kernels.matrices import plain
from dasksim.neighbors.kernels.heap import Heaps, offer_row

LEAF = 2 * PANEL
_SLACK = 1 + 1e-9  # rounding must never rule out a true neighbour


class Boxes(NamedTuple):
    """A tree in which node ``i`` of a level has the children ``8 * i`` to ``8 * i + 7``.

    Attributes
    ----------
    corners : (nodes, 2, dims, 8) the lowest and highest corners of each node's children
    levels : where each level's nodes start, from the root down
    panels, labels, counts : each leaf's packed rows, their indices, and how many there are
    """

    corners: Array
    levels: Array
    panels: Array
    labels: Array
    counts: Array


def boxes_of(features: Array, order: Array) -> Boxes:
    """Halve the rows, in the given order, until each part fits a leaf."""
    ends, dims = np.array([0, len(order)]), features.shape[1]
    while np.diff(ends).max() > LEAF:
        ends = np.insert(ends, np.arange(1, len(ends)), (ends[:-1] + ends[1:]) // 2)
    labels = order[np.minimum(ends[:-1, None] + np.arange(LEAF), ends[1:, None] - 1)]
    panels = aligned((len(labels), LEAF // PANEL, dims, PANEL))
    panels[...] = features.take(labels, axis=0).reshape(len(labels), -1, PANEL, dims).swapaxes(2, 3)
    low, high = panels.min(axis=1).min(axis=2), panels.max(axis=1).max(axis=2)
    levels: list[Array] = []
    while not levels or len(low) > 1:
        corners = np.empty((round_up(len(low), 8), 2, dims))
        corners[:, 0], corners[:, 1] = np.inf, -np.inf  # a missing child is infinitely far
        corners[: len(low), 0], corners[: len(low), 1] = low, high
        levels.insert(0, np.moveaxis(corners.reshape(-1, 8, 2, dims), 1, 3))
        low, high = levels[0][:, 0].min(axis=2), levels[0][:, 1].max(axis=2)
    starts = offsets_of([len(level) for level in levels])[:-1]
    return Boxes(np.concatenate(levels).copy(), starts, panels, labels, np.diff(ends))


@step
def _bounding_norm(formula: int, p: float) -> int:
    """A formula with no root, whose norm is no greater than that of the costs."""
    if formula == MINKOWSKI:
        return CITYBLOCK if p < 1 else SQEUCLIDEAN if p < 2 else CHEBYSHEV
    return formula if formula == CITYBLOCK or formula == CHEBYSHEV else SQEUCLIDEAN  # noqa: SIM109


@step
def _reach(ground: Ground, norm: int, cost: float) -> float:
    """The furthest that a row with this cost can be, under the bounding norm."""
    if ground.formula == HAVERSINE:
        cost = 2.0 * math.sin(0.5 * min(cost / ground.parameter, math.pi))
    if norm == SQEUCLIDEAN and ground.formula != SQEUCLIDEAN:
        cost *= cost
    return min(cost * _SLACK, 1e308)


@step
def _gaps(corners: Pointer, point: Pointer, dims: int, norm: int) -> Lanes:
    """From a point to eight boxes."""
    gaps = splat(0.0)
    for k in range(dims):
        below, above = load(corners, 8 * k) - point[k], point[k] - load(corners, 8 * (dims + k))
        gap = maximum(maximum(below, above), 0.0)
        if norm == SQEUCLIDEAN:
            gaps = fma(gap, gap, gaps)
        else:
            gaps = gaps + gap if norm == CITYBLOCK else maximum(gaps, gap)
    return gaps


@step
def _walk(
    boxes: Boxes, ground: Ground, heaps: Heaps, query: int, gaps: Pointer, cells: Pointer
) -> None:
    """Depth first, the nearest box first. ``gaps`` has each level's untried boxes."""
    norm, point, dims = _bounding_norm(ground.formula, ground.parameter), ground.rows, ground.dims
    reach, level, node = 1e308, 0, 0
    store(gaps, 0, _gaps(pointer(boxes.corners), point, dims, norm))
    while level >= 0:
        waiting = load(gaps, 8 * level)
        gap = least(waiting)
        if gap > reach:
            level, node = level - 1, node >> 3
            continue
        lane = lowest_bit(bits(waiting == gap))
        store(gaps, 8 * level, select(lane_numbers(np.int64) == lane, math.inf, waiting))
        child = 8 * node + lane
        if level + 1 < len(boxes.levels):
            level, node = level + 1, child
            corners = pointer(boxes.corners[boxes.levels[level] + node])
            store(gaps, 8 * level, _gaps(corners, point, dims, norm))
        else:
            fill(ground, 0, 1, child * LEAF, LEAF, cells, LEAF)
            offer_row(heaps, query, cells, pointer(boxes.labels[child]), boxes.counts[child])
            reach = _reach(ground, norm, heaps.costs[query, 0])


@kernel
def _search(
    boxes: Boxes,
    formula: int,
    parameter: float,
    x: Array,
    queries: Array,
    heaps: Heaps,
    work: Array,
) -> None:
    dims, cells = x.shape[1], pointer(work)
    gaps = advance(cells, ROWS * LEAF)
    rows = advance(gaps, 8 * len(boxes.levels))
    ground = Ground(formula, parameter, rows, rows, pointer(boxes.panels), dims, 1.0)
    for i in range(len(queries)):
        pack_rows(pointer(x), advance(pointer(queries), i), 1, dims, 1.0, rows)
        _walk(boxes, ground, heaps, queries[i], gaps, cells)


def search_boxes(
    boxes: Boxes, formula: int, parameter: float, x: Array, queries: Array, heaps: Heaps
) -> None:
    """Offer to each of the ``queries`` among x every row that may be one of its best."""
    work = aligned((ROWS * (LEAF + x.shape[1]) + 8 * len(boxes.levels),))
    _search(Boxes(*map(plain, boxes)), formula, parameter, x, queries, heaps, work)
