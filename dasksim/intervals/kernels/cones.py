"""The lowest of many cones: min over j of cost(x, y_j) + height_j, the c-transform."""

import numpy as np

from dasksim.cells.kernels.cells import squared_gap
from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Pointer,
    advance,
    fma,
    least,
    load,
    minimum,
    pointer,
    splat,
    sqrt,
    store,
    total,
)

#: Cones are searched in panels: so many tips' first coordinates, their second, ..., their heights.
PANEL = 16
# Of the lengths that a floor is made of: far more than its rounding.
_ROUNDING = 1e-12


@kernel
def transform_twice(costs: Array, heights: Array, mass: Array, depths: Array) -> Array:
    """For some rows of a cost matrix: each one's lowest cone u, and its mean cost under ``mass``.

    Each column's ``depths`` is lowered to its least cost - u, which is the second c-transform.
    The width is a multiple of 8.
    """
    height, width = costs.shape
    found = np.empty((2, height))
    for i in range(height):
        row, best, sums = advance(pointer(costs), i * width), splat(np.inf), splat(0.0)
        for j in range(0, width, 8):
            best = minimum(best, load(row, j) + load(pointer(heights), j))
            sums = fma(load(row, j), load(pointer(mass), j), sums)
        lowest = least(best)
        for j in range(0, width, 8):
            store(pointer(depths), j, minimum(load(pointer(depths), j), load(row, j) - lowest))
        found[0, i], found[1, i] = lowest, total(sums)
    return found


@kernel
def lower_to_cones(costs: Array, heights: Array, lowest: Array) -> None:
    """Lower ``lowest[i, k]`` to the lowest cone in row i of the costs, under row k of the heights.

    The width is a multiple of 32: four minima are kept, so that none waits for the last.
    """
    width = costs.shape[1]
    for i in range(len(costs)):
        row = advance(pointer(costs), i * width)
        for k in range(len(heights)):
            tips = advance(pointer(heights), k * width)
            first = second = third = fourth = splat(lowest[i, k])
            for j in range(0, width, 32):
                first = minimum(first, load(row, j) + load(tips, j))
                second = minimum(second, load(row, j + 8) + load(tips, j + 8))
                third = minimum(third, load(row, j + 16) + load(tips, j + 16))
                fourth = minimum(fourth, load(row, j + 24) + load(tips, j + 24))
            lowest[i, k] = least(minimum(minimum(first, second), minimum(third, fourth)))


@kernel
def enclose(rows: Array, order: Array, runs: Array) -> Array:
    """A ball round each run of the ordered rows: its centre, then its radius."""
    dims = rows.shape[1]
    balls = np.zeros((len(runs) - 1, dims + 1))
    for run in range(len(balls)):
        picks, ball = order[runs[run] : runs[run + 1]], advance(pointer(balls), run * (dims + 1))
        for i in picks:
            for k in range(dims):
                ball[k] += rows[i, k] / len(picks)
        for i in picks:
            gap = np.sqrt(squared_gap(advance(pointer(rows), i * dims), ball, dims))
            ball[dims] = max(ball[dims], gap)
    return balls


@step
def _lowest_in(point: Pointer, panels: Array, start: int, stop: int) -> float:
    """The lowest of some panels' cones at a point."""
    dims, best = panels.shape[1] - 1, splat(np.inf)
    for number in range(start, stop):
        panel = advance(pointer(panels), number * (dims + 1) * PANEL)
        left = right = splat(0.0)
        for k in range(dims):
            one, other = load(panel, k * PANEL) - point[k], load(panel, k * PANEL + 8) - point[k]
            left, right = fma(one, one, left), fma(other, other, right)
        left = sqrt(left) + load(panel, dims * PANEL)
        best = minimum(best, minimum(left, sqrt(right) + load(panel, dims * PANEL + 8)))
    return float(least(best))


@step
def _lowest_plane(centre: Pointer, axis: Pointer, panels: Array, start: int, stop: int) -> float:
    """The least of axis . (tip - centre) + height, over some panels' cones."""
    dims, best = panels.shape[1] - 1, splat(np.inf)
    for number in range(start, stop):
        panel = advance(pointer(panels), number * (dims + 1) * PANEL)
        left, right = load(panel, dims * PANEL), load(panel, dims * PANEL + 8)
        for k in range(dims):
            left = fma(load(panel, k * PANEL) - centre[k], axis[k], left)
            right = fma(load(panel, k * PANEL + 8) - centre[k], axis[k], right)
        best = minimum(best, minimum(left, right))
    return float(least(best))


@step
def _try_tile(
    rows: Array,
    ball: Array,
    other: Array,
    panels: Array,
    start: int,
    stop: int,
    axis: Array,
    lowest: Array,
) -> float:
    """Lower ``lowest`` to a tile's cones, for the rows of a ball. Returns its highest value.

    A cone is above the plane that rises along any unit axis from its tip. With the axis between the
    two balls, one plane lies under the whole tile, and spares most rows even in many dimensions.
    """
    dims, centre, highest = rows.shape[1], pointer(ball), -np.inf
    gap = np.sqrt(squared_gap(centre, pointer(other), dims))
    for k in range(dims):
        axis[k] = (other[k] - centre[k]) / gap if gap > 1e-140 else 0.0
    plane = _lowest_plane(centre, pointer(axis), panels, start, stop)
    plane -= _ROUNDING * (gap + ball[dims] + other[dims])
    for i in range(len(rows)):
        point, floor = advance(pointer(rows), i * dims), plane
        for k in range(dims):
            floor -= pointer(axis)[k] * (point[k] - centre[k])
        if floor < lowest[i]:
            lowest[i] = min(lowest[i], _lowest_in(point, panels, start, stop))
        highest = max(highest, lowest[i])
    return highest


@kernel
def search_tiles(
    rows: Array, runs: Array, balls: Array, panels: Array, tiles: Array, tile_balls: Array
) -> Array:
    """The lowest Euclidean cone at each row, skipping the tiles of cones that cannot be.

    ``runs`` are the offsets of compact runs of rows, and ``tiles`` of compact runs of panels. Each
    has a ball: its centre, its radius and, for a tile, its lowest height.
    """
    dims, lowest = rows.shape[1], np.full(len(rows), np.inf)
    axis, guesses, floors = np.empty(dims), np.empty(len(tile_balls)), np.empty(len(tile_balls))
    for run in range(len(balls)):
        ball, span = balls[run], slice(runs[run], runs[run + 1])
        for t in range(len(tile_balls)):
            other = advance(pointer(tile_balls), t * (dims + 2))
            gap, radii = np.sqrt(squared_gap(pointer(ball), other, dims)), ball[dims] + other[dims]
            guesses[t] = gap + other[dims + 1]
            floors[t] = guesses[t] - radii - _ROUNDING * (gap + radii)
        # The likeliest tile rules out most others, and the rest are tried in order of promise.
        waiting, highest = np.full(1, guesses.argmin()), np.inf
        for _ in range(2):
            for k in waiting:
                if floors[k] < highest:
                    tile = tile_balls[k], panels, tiles[k], tiles[k + 1]
                    highest = _try_tile(rows[span], ball, *tile, axis, lowest[span])
                floors[k] = np.inf
            waiting = np.flatnonzero(floors < highest)
            waiting = waiting[np.argsort(guesses[waiting])]
    return lowest
