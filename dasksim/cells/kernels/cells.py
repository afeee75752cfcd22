"""Cutting space into cells by recursive 2-means, and summing the points that fall in each.

A tree is a list of splits. Split ``s`` is a plane, ``d`` numbers of its normal and then its
offset, and makes the nodes ``2 s + 1`` (below the plane) and ``2 s + 2``. Node 0 is all of space.
"""

from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, advance, pointer

_FITTED_POINTS = 96  # of a node, at most, place its plane
_LLOYD_ROUNDS = 4
_ROUTED_TOGETHER = 64


class Nodes(NamedTuple):
    """A growing tree. The points of a node are the rows ``start:stop``, which splits reorder."""

    rows: Array
    weights: Array
    order: Array
    start: Array
    stop: Array
    centre: Array
    mass: Array
    spread: Array
    planes: Array


@step
def _is_above(point: Pointer, plane: Pointer, dims: int) -> bool:
    height = 0.0
    for k in range(dims):
        height += point[k] * plane[k]
    return bool(height > plane[dims])


@step
def squared_gap(x: Pointer, y: Pointer, dims: int) -> float:
    squares = 0.0
    for k in range(dims):
        squares += (x[k] - y[k]) ** 2
    return squares


@step
def _describe(nodes: Nodes, node: int, start: int, stop: int) -> None:
    """Record a node's rows, their mass, their centroid and their root-mean-square spread."""
    dims = nodes.rows.shape[1]
    rows, weights = advance(pointer(nodes.rows), start * dims), pointer(nodes.weights)
    centre = advance(pointer(nodes.centre), node * dims)
    mass = squares = 0.0
    for i in range(start, stop):
        mass += weights[i]
    for k in range(dims):
        pull = 0.0
        for i in range(stop - start):  # from the first row, so that duplicates leave no rounding
            pull += weights[start + i] * (rows[i * dims + k] - rows[k])
        centre[k] = rows[k] + pull / mass
    for i in range(stop - start):
        squares += weights[start + i] * squared_gap(advance(rows, i * dims), centre, dims)
    nodes.start[node], nodes.stop[node] = start, stop
    nodes.mass[node], nodes.spread[node] = mass, np.sqrt(squares / mass)


@step
def _fit_plane(nodes: Nodes, node: int, draw: float, plane: Pointer, pulls: Pointer) -> None:
    """2-means on some of a node's points, from a plane that faces a random one of them."""
    dims, start, stop = nodes.rows.shape[1], nodes.start[node], nodes.stop[node]
    rows, centre = pointer(nodes.rows), advance(pointer(nodes.centre), node * dims)
    stride, unit = (stop - start - 1) // _FITTED_POINTS + 1, 1.0 / nodes.spread[node]
    faced = advance(rows, (start + int(draw * (stop - start))) * dims)
    plane[dims] = 0.0
    for k in range(dims):
        plane[k] = (faced[k] - centre[k]) * unit
        plane[dims] += plane[k] * centre[k]
    for _ in range(_LLOYD_ROUNDS):
        for k in range(2 * dims + 2):
            pulls[k] = 0.0
        for i in range(start, stop, stride):
            point, weight = advance(rows, i * dims), nodes.weights[i]
            side = advance(pulls, _is_above(point, plane, dims) * (dims + 1))
            side[dims] += weight
            for k in range(dims):
                side[k] += weight * (point[k] - centre[k])
        if pulls[dims] == 0 or pulls[2 * dims + 1] == 0:
            return
        plane[dims] = 0.0
        for k in range(dims):
            below, above = pulls[k] / pulls[dims], pulls[dims + 1 + k] / pulls[2 * dims + 1]
            plane[k] = (above - below) * unit
            plane[dims] += plane[k] * (centre[k] + (above + below) / 2)


@step
def _halve_widest(nodes: Nodes, node: int, plane: Pointer) -> None:
    """A plane across the widest coordinate, which parts any points that are not all equal."""
    dims, widest, width = nodes.rows.shape[1], 0, -1.0
    for k in range(dims):
        low = high = nodes.rows[nodes.start[node], k]
        for i in range(nodes.start[node], nodes.stop[node]):
            low, high = min(low, nodes.rows[i, k]), max(high, nodes.rows[i, k])
        plane[k] = 0.0
        if high - low > width:
            widest, width, middle = k, high - low, low / 2 + high / 2
            plane[dims] = middle if low <= middle < high else low
    plane[widest] = 1.0


@step
def _partition(nodes: Nodes, node: int, plane: Pointer) -> int:
    """Move the rows above a plane to the end of their node, and return where they start."""
    dims, rows = nodes.rows.shape[1], pointer(nodes.rows)
    weights, order = pointer(nodes.weights), pointer(nodes.order)
    j = int(nodes.start[node])
    for i in range(nodes.start[node], nodes.stop[node]):
        this, that = advance(rows, i * dims), advance(rows, j * dims)
        below = not _is_above(this, plane, dims)
        for k in range(dims):  # swapping always is cheaper than a branch that cannot be foreseen
            this[k], that[k] = that[k], this[k]
        weights[i], weights[j] = weights[j], weights[i]
        order[i], order[j] = order[j], order[i]
        j += below
    return j


@kernel
def plant(nodes: Nodes) -> None:
    """Describe the root."""
    _describe(nodes, 0, 0, len(nodes.rows))


@kernel
def split_nodes(nodes: Nodes, chosen: Array, draws: Array, first: int) -> None:
    """Make the splits from ``first`` on, of nodes that have a spread; ``draws`` are in [0, 1)."""
    width = nodes.planes.shape[1]
    pulls = np.empty(2 * width)
    for number in range(len(chosen)):
        node, split = chosen[number], first + number
        start, stop = nodes.start[node], nodes.stop[node]
        plane = advance(pointer(nodes.planes), split * width)
        _fit_plane(nodes, node, draws[number], plane, pointer(pulls))
        middle = _partition(nodes, node, plane)
        if middle in (start, stop):
            _halve_widest(nodes, node, plane)
            middle = _partition(nodes, node, plane)
        _describe(nodes, 2 * split + 1, start, middle)
        _describe(nodes, 2 * split + 2, middle, stop)
    pulls[0] = 0.0  # keeps the buffer alive while its pointer is in use


@kernel
def most_central(rows: Array, start: Array, stop: Array, centres: Array) -> Array:
    """For each run of rows, the one nearest to its centre."""
    dims, found = rows.shape[1], start.copy()
    for run in range(len(start)):
        centre, least = advance(pointer(centres), run * dims), np.inf
        for i in range(start[run], stop[run]):
            gap = squared_gap(advance(pointer(rows), i * dims), centre, dims)
            if gap < least:
                found[run], least = i, gap
    return found


@step
def _descend(
    points: Pointer, count: int, dims: int, planes: Array, links: Pointer, at: Pointer
) -> None:
    """Take several points down a level at a time, so that their waits for memory overlap."""
    descending = True
    while descending:
        descending = False
        for i in range(count):
            if at[i] >= 0:
                plane = advance(pointer(planes), at[i] * (dims + 1))
                above = _is_above(advance(points, i * dims), plane, dims)
                at[i] = advance(links, 2 * at[i] + 1 + above)[0]
                descending = True


@kernel
def find_cells(rows: Array, planes: Array, links: Array) -> Array:
    """The cell of each row. ``links`` gives each node's split, or ``~cell`` for a leaf."""
    count, dims = rows.shape
    found = np.full(count, links[0], np.int32)
    for first in range(0, count, _ROUTED_TOGETHER):
        points, at = advance(pointer(rows), first * dims), advance(pointer(found), first)
        _descend(points, min(_ROUTED_TOGETHER, count - first), dims, planes, pointer(links), at)
    return ~found


@kernel
def add_moments(rows: Array, weights: Array, cells: Array, origins: Array, sums: Array) -> None:
    """Add to each cell's row of ``sums``: the gaps from its origin, their squares, and the mass."""
    dims = rows.shape[1]
    for i in range(len(rows)):
        point, origin = advance(pointer(rows), i * dims), advance(pointer(origins), cells[i] * dims)
        moments, weight = advance(pointer(sums), cells[i] * (dims + 2)), weights[i]
        squares = 0.0
        for k in range(dims):
            gap = point[k] - origin[k]
            moments[k] += weight * gap
            squares += gap * gap
        moments[dims] += weight * squares
        moments[dims + 1] += weight


@kernel
def group_by(labels: Array, count: int) -> tuple[Array, Array]:
    """A stable order that sorts labels below ``count``, and where each label's run starts."""
    offsets = np.zeros(count + 2, np.int64)
    for label in labels:
        offsets[label + 2] += 1
    offsets = np.cumsum(offsets)
    order = np.empty(len(labels), np.int64)
    for i, label in enumerate(labels):
        order[offsets[label + 1]] = i
        offsets[label + 1] += 1
    return order, offsets[:-1]


@kernel
def cityblock_from(rows: Array, pivot: Array) -> Array:
    """How far each row is from a pivot, by a measure that cannot overflow as squares do."""
    reach = np.zeros(len(rows))
    for i in range(len(rows)):
        point, sizes = advance(pointer(rows), i * len(pivot)), 0.0
        for k in range(len(pivot)):
            sizes += abs(point[k] - pointer(pivot)[k])
        reach[i] = sizes
    return reach


@kernel
def euclidean_gaps(x: Array, y: Array) -> Array:
    """The distance from each row of ``x`` to the same row of ``y``, or to its only row."""
    dims, gaps = x.shape[1], np.empty(len(x))
    stride = dims if len(y) > 1 else 0
    for i in range(len(x)):
        squares = squared_gap(advance(pointer(x), i * dims), advance(pointer(y), i * stride), dims)
        gaps[i] = np.sqrt(squares)
    return gaps
