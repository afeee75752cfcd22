"""Dealing the points of each cell to the arcs of a coarse plan that end there."""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step

_INSERTION_SORT = 24
_DUST = 1e-7  # of a point's mass: less than this is only the rounding of a sum


@step
def _project(rows: Array, picks: Array, start: int, stop: int, axis: Array, keys: Array) -> None:
    for i in range(start, stop):
        height = 0.0
        for k in range(len(axis)):
            height += (rows[picks[i], k] - rows[picks[start], k]) * axis[k]
        keys[i] = height


@step
def _sort(keys: Array, picks: Array, start: int, stop: int) -> None:
    """Shell sort: runs are mostly a few dozen long, and it needs no memory."""
    gap = 1
    while gap * _INSERTION_SORT < stop - start:
        gap = 3 * gap + 1
    while gap:
        for i in range(start + gap, stop):
            key, pick, j = keys[i], picks[i], i
            while j - gap >= start and keys[j - gap] > key:
                keys[j], picks[j] = keys[j - gap], picks[j - gap]
                j -= gap
            keys[j], picks[j] = key, pick
        gap //= 3


@step
def _long_axis(sources: Array, arcs: Array, start: int, stop: int, axis: Array) -> None:
    """The line between two of the arcs' sources that lie far apart."""
    end = arcs[start]
    for _ in range(2):
        origin, longest = end, -1.0
        for i in range(start, stop):
            squares = 0.0
            for k in range(len(axis)):
                squares += (sources[arcs[i], k] - sources[origin, k]) ** 2
            if squares > longest:
                end, longest = arcs[i], squares
    for k in range(len(axis)):
        axis[k] = sources[end, k] - sources[origin, k]


@kernel
def line_up(
    rows: Array, mass: Array, offsets: Array, sources: Array, flow: Array, arc_offsets: Array
) -> tuple[Array, Array]:
    """Order each cell's points and its arcs so that, mass for mass, points face their source.

    The arcs are halved along a line, the points are cut at the same mass along that line, and
    so on in each half. Cell ``c`` has the points ``offsets[c]:offsets[c + 1]``, and the arcs
    ``arc_offsets[c]:arc_offsets[c + 1]``.
    """
    points, arcs = np.arange(len(rows)), np.arange(len(flow))
    keys, arc_keys, axis = np.empty(len(rows)), np.empty(len(flow)), np.empty(rows.shape[1])
    for cell in range(len(offsets) - 1):
        pending = [(offsets[cell], offsets[cell + 1], arc_offsets[cell], arc_offsets[cell + 1])]
        while pending:
            start, stop, first, last = pending.pop()
            if last - first < 2 or stop == start:
                continue
            _long_axis(sources, arcs, first, last, axis)
            _project(sources, arcs, first, last, axis, arc_keys)
            _sort(arc_keys, arcs, first, last)
            _project(rows, points, start, stop, axis, keys)
            _sort(keys, points, start, stop)
            middle, cut, owed = (first + last) // 2, start, 0.0
            for i in range(first, middle):
                owed += flow[arcs[i]]
            while cut < stop and owed > mass[points[cut]] / 2:
                owed -= mass[points[cut]]
                cut += 1
            pending.append((start, cut, first, middle))
            pending.append((cut, stop, middle, last))
    return points, arcs


@kernel
def deal(
    mass: Array, offsets: Array, flow: Array, arc_offsets: Array
) -> tuple[Array, Array, Array]:
    """Give each cell's points to its arcs in turn: the point, arc and mass of each piece.

    Every point is given whole: an arc takes any dust along, and the last takes all that is left.
    """
    room = len(mass) + len(flow)
    points, arcs, pieces = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    count = 0
    for cell in range(len(offsets) - 1):
        arc, last = arc_offsets[cell], arc_offsets[cell + 1] - 1
        owed = flow[arc]
        for point in range(offsets[cell], offsets[cell + 1]):
            left, dust = mass[point], _DUST * mass[point]
            while left > 0:
                while owed <= dust and arc < last:
                    arc += 1
                    owed = flow[arc]
                piece = left if arc == last or left <= owed + dust else owed
                points[count], arcs[count], pieces[count] = point, arc, piece
                count, left, owed = count + 1, left - piece, owed - piece
    return points[:count], arcs[:count], pieces[:count]


@kernel
def pair_off(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """Lay two rows of masses side by side: which overlaps which, and by how much.

    An overlap that is only the rounding of the two is left out.
    """
    room = len(left) + len(right)
    lefts, rights, overlaps = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    i = j = count = 0
    if not len(left):
        return lefts[:0], rights[:0], overlaps[:0]
    left_over, right_over = left[0], right[0]
    while True:
        overlap = min(left_over, right_over)
        if overlap > _DUST * min(left[i], right[j]):
            lefts[count], rights[count], overlaps[count] = i, j, overlap
            count += 1
        left_over, right_over = left_over - overlap, right_over - overlap
        if left_over <= 0:
            i += 1
            if i == len(left):
                break
            left_over = left[i]
        else:
            j += 1
            if j == len(right):
                break
            right_over = right[j]
    return lefts[:count], rights[:count], overlaps[:count]
