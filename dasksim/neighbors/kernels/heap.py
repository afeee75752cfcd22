"""Each query's k best rows so far, as a heap with the worst on top. Ties go to the lower index."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.jit.memory import aligned
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, bits, load, lowest_bit, pointer

_STRIP = 512  # the side of a square of costs that is made at once
_NO_ROW = 2**62


class Heaps(NamedTuple):
    """The (n, k) costs and indices that are kept, and for each query an index to leave out."""

    costs: Array
    indices: Array
    excluded: Array

    @classmethod
    def empty(cls, k: int, excluded: Array) -> "Heaps":
        shape = len(excluded), k
        return cls(np.full(shape, np.inf), np.full(shape, _NO_ROW), excluded)

    def clear(self, queries: Array) -> None:
        self.costs[queries], self.indices[queries] = np.inf, _NO_ROW


@step
def _is_worse(cost: float, index: int, other_cost: float, other_index: int) -> bool:
    return cost > other_cost or (cost == other_cost and index > other_index)


@step
def _replace_top(costs: Pointer, indices: Pointer, size: int, cost: float, index: int) -> None:
    at, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _is_worse(costs[child + 1], indices[child + 1], costs[child], indices[child])
        if not _is_worse(costs[child], indices[child], cost, index):
            break
        costs[at], indices[at] = costs[child], indices[child]
        at, child = child, 2 * child + 1
    costs[at], indices[at] = cost, index


@step
def offer_row(heaps: Heaps, query: int, cells: Pointer, labels: Pointer, count: int) -> None:
    """Keep the best of one query's costs. ``cells`` is read up to seven places past ``count``."""
    costs, indices = pointer(heaps.costs[query]), pointer(heaps.indices[query])
    size, excluded = heaps.costs.shape[1], heaps.excluded[query]
    for start in range(0, count, 8):
        near = bits(load(cells, start) <= costs[0])
        while near:
            j = start + lowest_bit(near)
            near &= near - 1
            if j >= count or labels[j] == excluded:
                continue
            if _is_worse(costs[0], indices[0], cells[j], labels[j]):
                _replace_top(costs, indices, size, cells[j], labels[j])


@kernel
def _offer(heaps: Heaps, queries: Array, labels: Array, costs: Array) -> None:
    for i in range(len(queries)):
        offer_row(heaps, queries[i], pointer(costs[i]), pointer(labels), len(labels))


def offer_matrix(heaps: Heaps, queries: range, labels: range, costs: Array) -> None:
    """Offer the columns of a matrix of costs to its rows."""
    room = aligned(costs.shape)
    room[...] = costs
    rows, columns = (np.arange(span.start, span.stop) for span in (queries, labels))
    _offer(heaps, rows, columns, room)


def offer_all(
    heaps: Heaps,
    write_costs: Callable[..., None],
    x: Array,
    queries: Array,
    y: Array,
    labels: Array,
) -> None:
    """Offer every row of y, known by ``labels``, to the ``queries`` among x: a strip at a time."""
    if not len(queries) or not len(y):
        return
    width = min(len(y), _STRIP**2 // min(len(queries), _STRIP))
    height = min(len(queries), _STRIP**2 // width)
    room = aligned((height * width,))
    for top in range(0, len(queries), height):
        some = queries[top : top + height]
        points = x[some]
        for left in range(0, len(y), width):
            checkpoint()
            part = slice(left, left + width)
            costs = room[: len(some) * len(y[part])].reshape(len(some), -1)
            write_costs(points, y[part], costs)
            _offer(heaps, some, labels[part], costs)


@kernel
def offer_costs(heaps: Heaps, queries: Array, costs: Array) -> None:
    """Offer each cost to its query, where it does not matter whose cost it is."""
    for i in range(len(queries)):
        kept, indices = pointer(heaps.costs[queries[i]]), pointer(heaps.indices[queries[i]])
        if costs[i] < kept[0]:
            _replace_top(kept, indices, heaps.costs.shape[1], costs[i], 0)


@kernel
def sort_heaps(heaps: Heaps) -> None:
    """Put each query's rows in order, best first."""
    for query in range(len(heaps.costs)):
        costs, indices = pointer(heaps.costs[query]), pointer(heaps.indices[query])
        for size in range(heaps.costs.shape[1] - 1, 0, -1):
            cost, index = costs[size], indices[size]
            costs[size], indices[size] = costs[0], indices[0]
            _replace_top(costs, indices, size, cost, index)
