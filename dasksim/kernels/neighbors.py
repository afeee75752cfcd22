"""Each query's k best rows so far, as a heap with the worst on top. Ties go to the lower index."""

from typing import NamedTuple

from dasksim.block import Array
from dasksim.kernels.jit import kernel, step
from dasksim.kernels.simd import Pointer, bits, load, lowest_bit, pointer


class Heaps(NamedTuple):
    """The (n, k) costs and indices that are kept, and for each query an index to leave out."""

    costs: Array
    indices: Array
    excluded: Array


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
        hopeful = bits(load(cells, start) <= costs[0])
        while hopeful:
            j = start + lowest_bit(hopeful)
            hopeful &= hopeful - 1
            if j >= count or labels[j] == excluded:
                continue
            if _is_worse(costs[0], indices[0], cells[j], labels[j]):
                _replace_top(costs, indices, size, cells[j], labels[j])


@kernel
def offer(heaps: Heaps, queries: Array, labels: Array, costs: Array) -> None:
    """Keep the best of the costs from some queries to the rows ``labels``, in an aligned array."""
    for i in range(len(queries)):
        offer_row(heaps, queries[i], pointer(costs[i]), pointer(labels), len(labels))


@kernel
def sort_heaps(heaps: Heaps) -> None:
    """Put each query's rows in order, best first."""
    for query in range(len(heaps.costs)):
        costs, indices = pointer(heaps.costs[query]), pointer(heaps.indices[query])
        for size in range(heaps.costs.shape[1] - 1, 0, -1):
            cost, index = costs[size], indices[size]
            costs[size], indices[size] = costs[0], indices[0]
            _replace_top(costs, indices, size, cost, index)
