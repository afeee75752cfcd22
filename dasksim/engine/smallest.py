"""The k smallest distances of each row, without ever holding the matrix."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import getitem
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import List, Task, TaskRef

from dasksim.block import Array, Block
from dasksim.engine.execute import run_tiles
from dasksim.engine.graph import Node, TaskGraph, TileGraph
from dasksim.engine.tasks import solve_part
from dasksim.grid import Grid, Index, Rect
from dasksim.measures import Measure
from dasksim.measures.search import Pruned, can_prune

_FAN_IN = 16
# A round takes every so-manyth tile of each row of tiles, counting from the diagonal. Spread out
# like this, its cutoffs are good even if the collection is sorted.
_STRIDES = (64, 16, 4)
_FEWEST_TILES = 4


class Shortlist(NamedTuple):
    """For each of a block's rows, its best columns so far: by distance, then by index.

    ``index`` is (rows, k) and ``values`` is (variables, rows, k), the distance first.
    """

    index: Array  # type: ignore[assignment]
    values: Array


def smallest(graph: TileGraph, k: int) -> dict[str, da.Array]:
    """Each row's best columns: ``index`` and the measure's variables, as lazy (rows, k) arrays.

    ``k`` is at most the number of candidates, and part of the graph's salt.
    """
    _, best = add_search(graph, k)
    chunks = graph.grid.chunks[0], (k,)
    calls = (((i, 0), (getitem, node, 0)) for i, node in best.items())
    arrays = {"index": graph.array("index", calls, chunks, np.int64)}
    for depth, name in enumerate(graph.job.measure.variables):
        picks = (((i, 0), (_variable, node, depth)) for i, node in best.items())
        arrays[name] = graph.array(name, picks, chunks)
    return arrays


def smallest_now(graph: TileGraph, k: int, *, progress: bool) -> dict[str, Array]:
    """The arrays of `smallest`, computed."""
    tiles, best = add_search(graph, k)
    done = {index: graph.add("done", index, len, tile) for index, tile in tiles.items()}
    work = {index: graph.job.work(graph.grid.rect(*index)) for index in tiles}
    finals = [graph.add("best", (i,), tuple, best[i]) for i in sorted(best)]
    results = run_tiles(graph, done, work, lambda *_: None, progress, finals)
    index, values = zip(*(results[final.key] for final in finals), strict=True)
    variables = zip(graph.job.measure.variables, np.concatenate(values, axis=1), strict=True)
    return {"index": np.concatenate(index), **dict(variables)}


def add_search(graph: TileGraph, k: int) -> tuple[dict[Index, TaskRef], dict[int, TaskRef]]:
    """Add each tile, reduced as it is made, and each block of rows' final `Shortlist`.

    A self-comparison leaves each set itself out. Where the measure allows it, tiles come in
    rounds, and each round is pruned by the distances that the earlier ones found.
    """
    is_self, mirrored = graph.job.others is None, graph.grid.mirrored
    prunes = can_prune(graph.job.measure)
    tiles: dict[Index, TaskRef] = {}
    best: dict[int, TaskRef] = {}
    for number, batch in enumerate(_rounds(graph.grid) if prunes else [graph.grid]):
        lists: dict[int, list[Node]] = defaultdict(list)
        for i, j in batch:
            rect, both = graph.grid.rect(i, j), mirrored and i != j
            search = _search_part, k, rect, best.get(i), best.get(j) if mirrored else None
            values = graph.tile(i, j, solve=search) if prunes else graph.tile(i, j)
            tiles[i, j] = graph.add("tile", (i, j), _shortlists, values, rect, k, is_self, both)
            for side, block in enumerate([i, j][: 1 + both]):
                lists[block].append(Task(None, getitem, tiles[i, j], side))
        for i, nodes in lists.items():
            best[i] = fold(graph, (i, number), [*nodes, *([best[i]] if i in best else [])], k)
    return tiles, best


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


def _rounds(grid: Grid) -> Iterator[Iterable[Index]]:
    """The tiles in growing batches. One too small to keep a few cores busy joins the next."""
    left, width = list(grid), grid.blocks[1]
    for stride in _STRIDES:
        batch = [(i, j) for i, j in left if (j - i % width) % stride == 0]
        if len(batch) >= _FEWEST_TILES:
            yield batch
            left = [(i, j) for i, j in left if (j - i % width) % stride]
    yield left


def _shortlists(values: Array, tile: Rect, k: int, is_self: bool, both: bool) -> list[Shortlist]:
    if is_self and tile.diagonal:
        rows, columns = np.ogrid[tile.within()]
        values = np.where(rows == columns, np.inf, values)
    lists = [shortlist(values, tile.columns, k)]
    if both:
        lists.append(shortlist(np.ascontiguousarray(values.swapaxes(1, 2)), tile.rows, k))
    return lists


def _search_part(
    measure: Measure,
    a: Block,
    b: Block | None,
    part: Rect,
    is_self: bool,
    k: int,
    tile: Rect,
    *known: Shortlist | None,
) -> Array:
    """`solve_part`, pruned by what is ``known`` of the tile's rows and of its columns."""
    row_best, column_best = (np.full((count, k), np.inf) for count in part.shape)
    for best, found, span in zip((row_best, column_best), known, part.within(tile), strict=True):
        if found is not None:
            best[:, : found.index.shape[1]] = found.values[0, span]
    mirrored = is_self and measure.symmetric
    pruned = Pruned(
        measure, row_best, (row_best if b is None else column_best) if mirrored else None
    )
    return solve_part(pruned, a, b, part, is_self)


def fold(graph: TaskGraph, name: tuple[int, ...], nodes: Sequence[Node], k: int) -> TaskRef:
    """Merge shortlists for the same rows, a few at a time."""
    merged = [
        graph.add("merge", (*name, start), combine, List(*nodes[start : start + _FAN_IN]), k)
        for start in range(0, len(nodes), _FAN_IN)
    ]
    return merged[0] if len(merged) == 1 else fold(graph, (*name, -1), merged, k)


def _variable(best: Shortlist, depth: int) -> Array:
    return np.array(best.values[depth])
