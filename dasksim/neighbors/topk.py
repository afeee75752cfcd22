"""The k best columns of each row: taken from a tile, merged, and laid out as lazy arrays."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from operator import getitem
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import List

from dasksim.core.block import Array
from dasksim.core.graph import Node, TaskGraph
from dasksim.errors import InputError

_FAN_IN = 16


class Shortlist(NamedTuple):
    """For each of a block's rows, its best columns so far: by distance, then by index.

    ``index`` is (rows, k) and ``values`` is (variables, rows, k), the distance first.
    """

    index: Array  # type: ignore[assignment]
    values: Array


def check_k(k: Any, candidates: int, name: str = "k", each: str = "set") -> int:
    """Refuse a number of neighbours that cannot be found."""
    if not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1:
        raise InputError(f"{name} is {k!r}; give a whole number of neighbours, 1 or more")
    if int(k) > candidates:
        raise InputError(f"{name} is {k}, but each {each} has only {candidates:,} to choose from")
    return int(k)


def shortlist(values: Array, columns: range, k: int) -> Shortlist:
    """The ``k`` best of each row of a (variables, rows, columns) array with no NaN distance."""
    distances = values[0]
    k = min(k, distances.shape[1])
    # Partitioning breaks ties anyhow, so take all up to the k-th value and sort only those.
    kth = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    taken = distances <= kth
    if np.count_nonzero(taken) > 2 * k * len(distances):  # many ties, as among pruned pairs
        tied = distances == kth
        taken &= ~tied | (np.cumsum(tied, axis=1, dtype=np.int32) <= k)
    rows, places = np.nonzero(taken)
    order = np.lexsort((distances[rows, places], rows))
    firsts = np.searchsorted(rows, np.arange(len(distances)))
    chosen = places[order[firsts[:, None] + np.arange(k)]]
    return Shortlist(chosen + columns.start, np.take_along_axis(values, chosen[None], axis=2))


def combine(lists: Sequence[Shortlist], k: int) -> Shortlist:
    """The best ``k`` of several shortlists for the same rows."""
    index = np.concatenate([entry.index for entry in lists], axis=1)
    values = np.concatenate([entry.values for entry in lists], axis=2)
    order = np.lexsort((index, values[0]), axis=1)[:, :k]
    return Shortlist(
        np.take_along_axis(index, order, axis=1), np.take_along_axis(values, order[None], axis=2)
    )


def fold(graph: TaskGraph, name: tuple[int, ...], nodes: Sequence[Node], k: int) -> Node:
    """Merge shortlists for the same rows, a few at a time."""
    if len(nodes) == 1:
        return nodes[0]
    merged = [
        graph.add("merge", (*name, start), combine, List(*nodes[start : start + _FAN_IN]), k)
        for start in range(0, len(nodes), _FAN_IN)
    ]
    return fold(graph, (*name, -1), merged, k)


def as_arrays(
    graph: TaskGraph,
    best: Mapping[int, Node],
    chunks: tuple[tuple[int, ...], ...],
    variables: Sequence[str],
) -> dict[str, da.Array]:
    """``index`` and each variable as a (rows, k) array, from each block's final shortlist."""
    calls = (((i, 0), (getitem, node, 0)) for i, node in best.items())
    arrays = {"index": graph.array("index", calls, chunks, np.int64)}
    for depth, name in enumerate(variables):
        picks = (((i, 0), (_variable, node, depth)) for i, node in best.items())
        arrays[name] = graph.array(name, picks, chunks)
    return arrays


def _variable(best: Shortlist, depth: int) -> Array:
    values: Array = best.values[depth]
    return values
