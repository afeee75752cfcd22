"""The lowest of many cones: min over j of cost(x, y_j) + height_j, the c-transform."""

import numpy as np

from dasksim.block import Array
from dasksim.kernels.cells import squared_gap
from dasksim.kernels.jit import kernel, step
from dasksim.kernels.simd import (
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
def lowest_of_few(queries: Array, tips: Array, heights: Array) -> Array:
    """The lowest Euclidean cone at each query, by trying all.

    ``tips`` is (features, cones), and the number of cones is a multiple of 8.
    """
    (dims, count), lowest = tips.shape, np.empty(len(queries))
    for i in range(len(queries)):
        point, best = advance(pointer(queries), i * dims), splat(np.inf)
        for j in range(0, count, 8):
            squares = splat(0.0)
            for k in range(dims):
                gap = load(pointer(tips), k * count + j) - point[k]
                squares = fma(gap, gap, squares)
            best = minimum(best, sqrt(squares) + load(pointer(heights), j))
        lowest[i] = least(best)
    return lowest


@kernel
def bound_nodes(rows: Array, heights: Array, start: Array, stop: Array, splits: Array) -> Array:
    """For each node of a tree: the low and high corners of its box, then its lowest height.

    ``splits`` is each node's split, and negative for a leaf.
    """
    dims = rows.shape[1]
    boxes = np.empty((len(splits), 2 * dims + 1))
    for node in range(len(splits) - 1, -1, -1):
        box, left = boxes[node], 2 * splits[node] + 1
        if left > 0:
            for k in range(2 * dims + 1):
                one, other = boxes[left, k], boxes[left + 1, k]
                box[k] = max(one, other) if dims <= k < 2 * dims else min(one, other)
            continue
        for k in range(2 * dims + 1):
            box[k] = -np.inf if dims <= k < 2 * dims else np.inf
        for j in range(start[node], stop[node]):
            box[2 * dims] = min(box[2 * dims], heights[j])
            for k in range(dims):
                box[k], box[dims + k] = min(box[k], rows[j, k]), max(box[dims + k], rows[j, k])
    return boxes


@step
def _floor(point: Pointer, box: Pointer, dims: int) -> float:
    """No cone with its tip in the box is lower than this at the point."""
    squares = 0.0
    for k in range(dims):
        squares += max(box[k] - point[k], point[k] - box[dims + k], 0.0) ** 2
    return float(np.sqrt(squares) + box[2 * dims])


@kernel
def lowest_cones(
    queries: Array,
    rows: Array,
    heights: Array,
    start: Array,
    stop: Array,
    splits: Array,
    boxes: Array,
    budget: int,
) -> Array:
    """The lowest Euclidean cone at each query, by branch and bound on a tree of the tips.

    After ``budget`` tips, a query settles for the floors of the nodes left, which are no higher.
    """
    dims, width = rows.shape[1], boxes.shape[1]
    lowest = np.empty(len(queries))
    nodes, floors = np.empty(len(splits) + 1, np.int64), np.empty(len(splits) + 1)
    winner = 0
    for i in range(len(queries)):
        point = advance(pointer(queries), i * dims)
        # Queries come in spatial order, so the last winner is a good first guess.
        tip = advance(pointer(rows), winner * dims)
        best = np.sqrt(squared_gap(point, tip, dims)) + heights[winner]
        nodes[0], floors[0], waiting, tried = 0, -np.inf, 1, 0
        while waiting:
            waiting -= 1
            node = nodes[waiting]
            left = 2 * splits[node] + 1
            if floors[waiting] >= best:
                continue
            if tried > budget:
                best = floors[waiting]
                continue
            if left < 0:
                tried += stop[node] - start[node]
                for j in range(start[node], stop[node]):
                    squares = squared_gap(point, advance(pointer(rows), j * dims), dims)
                    height = np.sqrt(squares) + pointer(heights)[j]
                    if height < best:
                        best, winner = height, j
                continue
            one = _floor(point, advance(pointer(boxes), left * width), dims)
            other = _floor(point, advance(pointer(boxes), (left + 1) * width), dims)
            nearer = int(other < one)
            nodes[waiting], floors[waiting] = left + 1 - nearer, max(one, other)
            nodes[waiting + 1], floors[waiting + 1] = left + nearer, min(one, other)
            waiting += 2
        lowest[i] = best
    return lowest
