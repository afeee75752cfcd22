"""The k best columns of each row: taken from a tile, merged, and laid out as lazy arrays."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Integral
from operator import getitem
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from dasksim.core.block import Array
from dasksim.core.graph import Chunks, Node, TaskGraph, nested
from dasksim.core.grid import Grid, Index
from dasksim.errors import InputError
from dasksim.neighbors.kernels.heap import Heaps, offer_matrix, sort_heaps

_FAN_IN = 16


class Neighbors(NamedTuple):
    """For each of a block's rows, its best columns so far: by `ranks`, then by index.

    ``index`` is (rows, k). ``values`` is (variables, rows, k): the distance, then any bounds.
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


def ranks(values: Array) -> Array:
    """What pairs are ordered by: the distance or, where that could not be proven, its lower bound.

    So a row of neighbours with no NaN in it is right, whatever the unproven distances are.
    """
    return np.where(np.isnan(values[0]), values[1] if len(values) > 1 else np.inf, values[0])


def top_k(values: Array, index: Array, k: int) -> Neighbors:
    """The ``k`` best of each row of (variables, rows, columns), whose ``index`` ascends."""
    rows, columns = values.shape[1:]
    heaps = Heaps.empty(min(k, columns), np.full(rows, -1))
    offer_matrix(heaps, range(rows), range(columns), ranks(values))
    sort_heaps(heaps)
    chosen = np.arange(rows)[:, None], heaps.indices
    return Neighbors(np.broadcast_to(index, (rows, columns))[chosen], values[:, *chosen])


def merge(found: Sequence[Neighbors], k: int) -> Neighbors:
    """The best ``k`` of several answers for the same rows."""
    index = np.concatenate([each.index for each in found], axis=1)
    values = np.concatenate([each.values for each in found], axis=2)
    order = np.arange(len(index))[:, None], index.argsort(axis=1)
    return top_k(values[:, *order], index[order], k)


def add_merges(
    graph: TaskGraph, grid: Grid, tiles: Mapping[Index, Node], k: int, earlier: Mapping[int, Node]
) -> dict[int, Node]:
    """The `Neighbors` of each block that some tiles serve, with any that were found ``earlier``.

    A tile gives a list: those of its rows and, if it has a mirror image, those of its columns.
    """
    found = defaultdict[int, list[Node]](list)
    for (i, j), tile in tiles.items():
        for side, block in enumerate(dict.fromkeys((i, j) if grid.mirrored else (i,))):
            found[block].append(nested(getitem, tile, side))
    for block, nodes in found.items():
        nodes += [earlier[block]] if block in earlier else []
        while len(nodes) > 1:  # a few at a time, so that no task holds a whole row of tiles
            starts = range(0, len(nodes), _FAN_IN)
            nodes[:] = [graph.call(merge, nodes[at : at + _FAN_IN], k) for at in starts]
    return {block: nodes[0] for block, nodes in found.items()}


def as_arrays(
    graph: TaskGraph, best: Mapping[int, Node], chunks: Chunks, variables: Sequence[str]
) -> dict[str, da.Array]:
    """``index`` and each variable as a (rows, k) array, from each block's final `Neighbors`."""
    calls = (((i, 0), (getitem, node, 0)) for i, node in best.items())
    arrays = {"index": graph.array("index", calls, chunks, np.int64)}
    for depth, name in enumerate(variables):
        picks = (((i, 0), (getitem, nested(getitem, node, 1), depth)) for i, node in best.items())
        arrays[name] = graph.array(name, picks, chunks)
    return arrays
