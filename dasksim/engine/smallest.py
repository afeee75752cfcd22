"""The k smallest distances of each row, without ever holding the matrix."""

from collections import defaultdict
from collections.abc import Sequence
from operator import getitem
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import List, Task, TaskRef

from dasksim.block import Array
from dasksim.engine.graph import Node, TileGraph
from dasksim.engine.tiling import Rect

_FAN_IN = 16


class Shortlist(NamedTuple):
    """For each of a block's rows, its best columns so far: by distance, then by index.

    ``index`` is (rows, k) and ``values`` is (variables, rows, k), the distance first.
    """

    index: Array  # type: ignore[assignment]
    values: Array


def smallest(graph: TileGraph, k: int) -> dict[str, da.Array]:
    """Solve every tile and reduce it as it is made. A self-comparison leaves each set itself out.

    Returns ``index`` and the measure's variables as lazy (rows, k) arrays. ``k`` is at most the
    number of candidates, and part of the graph's salt.
    """
    is_self, mirrored = graph.job.others is None, graph.grid.mirrored
    lists: dict[int, list[Node]] = defaultdict(list)
    for i, j in graph.grid:
        both = mirrored and i != j
        arguments = graph.tile(i, j), graph.grid.rect(i, j), k, is_self, both
        tile = graph.add("tile", (i, j), _shortlists, *arguments)
        lists[i].append(Task(None, getitem, tile, 0))
        if both:
            lists[j].append(Task(None, getitem, tile, 1))
    return gather(graph, [lists[i] for i in range(graph.grid.blocks[0])], k)


def gather(graph: TileGraph, lists: Sequence[Sequence[Node]], k: int) -> dict[str, da.Array]:
    """Merge the `Shortlist`s of each block of rows into lazy (rows, k) arrays."""
    best = [_fold(graph, i, nodes, k) for i, nodes in enumerate(lists)]
    chunks = graph.grid.chunks[0], (k,)
    calls = (((i, 0), (getitem, node, 0)) for i, node in enumerate(best))
    arrays = {"index": graph.array("index", calls, chunks, np.int64)}
    for depth, name in enumerate(graph.job.measure.variables):
        picks = (((i, 0), (_variable, node, depth)) for i, node in enumerate(best))
        arrays[name] = graph.array(name, picks, chunks)
    return arrays


def shortlist(values: Array, columns: range, k: int) -> Shortlist:
    """The ``k`` best of each row of a (variables, rows, columns) array with no NaN distance."""
    distances = values[0]
    k = min(k, distances.shape[1])
    # Partitioning breaks ties anyhow, so take all up to the k-th value and sort only those.
    kth = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    rows, places = np.nonzero(distances <= kth)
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


def _shortlists(values: Array, tile: Rect, k: int, is_self: bool, both: bool) -> list[Shortlist]:
    if is_self and tile.diagonal:
        rows, columns = np.ogrid[tile.within()]
        values = np.where(rows == columns, np.inf, values)
    lists = [shortlist(values, tile.columns, k)]
    if both:
        lists.append(shortlist(np.ascontiguousarray(values.swapaxes(1, 2)), tile.rows, k))
    return lists


def _fold(graph: TileGraph, i: int, nodes: Sequence[Node], k: int, level: int = 0) -> TaskRef:
    merged = [
        graph.add("merge", (i, level, start), combine, List(*nodes[start : start + _FAN_IN]), k)
        for start in range(0, len(nodes), _FAN_IN)
    ]
    return merged[0] if len(merged) == 1 else _fold(graph, i, merged, k, level + 1)


def _variable(best: Shortlist, depth: int) -> Array:
    return np.array(best.values[depth])
