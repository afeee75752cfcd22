"""The k smallest distances of each set, without ever holding the matrix."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import getitem
from typing import Any, Final, Literal

import dask.array as da
import numpy as np
from dask.highlevelgraph import MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef
from dask.tokenize import tokenize

from dasksim.core.block import Array, Block
from dasksim.core.graph import Node
from dasksim.core.grid import Grid, Index, Rect
from dasksim.engine.execute import run_tiles
from dasksim.engine.graph import TileGraph
from dasksim.engine.tasks import solve_part
from dasksim.measures import Measure
from dasksim.neighbors.pruning import Pruned, can_prune
from dasksim.neighbors.topk import Shortlist, as_arrays, fold, shortlist

# A round takes every so-manyth tile of each row of tiles, counting from the diagonal. Spread out
# like this, its cutoffs are good even if the collection is sorted.
_STRIDES = (64, 16, 4)
_FEWEST_TILES = 4
# A job of fewer seconds is solved before its bounds could be worked out.
_SHORTEST_PRUNED = 2e-4
# In place of the shortlist of a block that is not looking for neighbours.
_CLOSED: Final = False


def smallest(
    graph: TileGraph, k: int, labels: Mapping[str, Array] | None = None
) -> dict[str, da.Array]:
    """Each row's best columns: ``index``, the measure's variables and the columns' ``labels``.

    Each is a lazy (rows, k) array. ``k`` is at most the number of candidates, and part of the
    graph's salt.
    """
    (_, found), labels = _add_search(graph, k), labels or {}
    best, chunks = {i: rounds[-1] for i, rounds in enumerate(found)}, (graph.grid.chunks[0], (k,))
    # A job's token does not stand for labels, so each has a random name.
    names = {label: f"label-{uuid.uuid4().hex}" for label in labels}
    graph.tasks.update({name: DataNode(name, labels[label]) for label, name in names.items()})
    if graph.grid.mirrored and len(found[0]) > 1:
        graph.tasks = _SelfSearch(graph, found)  # type: ignore[assignment]
    arrays = as_arrays(graph, best, chunks, graph.job.measure.variables)
    for label, name in names.items():
        calls = (((i, 0), (_look_up, TaskRef(name), node)) for i, node in best.items())
        arrays[label] = graph.array(name, calls, chunks, labels[label].dtype)
    return arrays


def smallest_now(
    graph: TileGraph, k: int, labels: Mapping[str, Array], *, progress: bool
) -> dict[str, Array]:
    """The arrays of `smallest`, computed."""
    tiles, found = _add_search(graph, k)
    done = {index: graph.add("done", index, len, tile) for index, tile in tiles.items()}
    work = {index: graph.job.work(graph.grid.rect(*index)) for index in done}
    finals = {i: rounds[-1] for i, rounds in enumerate(found)}
    results = run_tiles(graph, {**done, **finals}, work, None, progress)  # type: ignore[dict-item]
    indices, values = zip(*(results[i] for i in finals), strict=True)
    variables = zip(graph.job.measure.variables, np.concatenate(values, axis=1), strict=True)
    index = np.concatenate(indices)
    return {"index": index, **dict(variables), **{name: labels[name][index] for name in labels}}


def _add_search(graph: TileGraph, k: int) -> tuple[dict[Index, TaskRef], list[list[TaskRef]]]:
    """Add each tile, reduced as it is made, and each block's `Shortlist` after each of its rounds.

    A self-comparison leaves each set itself out. Where the measure allows it, tiles come in
    rounds, and each round is pruned by the distances that the earlier ones found.
    """
    job, grid = graph.job, graph.grid
    prunes = can_prune(job.measure) and job.planner.seconds(job.planner.whole) > _SHORTEST_PRUNED
    tiles: dict[Index, TaskRef] = {}
    found: list[list[TaskRef]] = [[] for _ in range(grid.blocks[0])]
    for number, batch in enumerate(_rounds(grid) if prunes else [grid]):
        lists: dict[int, list[Node]] = defaultdict(list)
        for i, j in batch:
            rect, blocks = grid.rect(i, j), [i, j][: 1 + grid.mirrored]
            known = (found[block][-1] if found[block] else None for block in blocks)
            search = _search_part, k, rect, *known
            values = graph.tile(i, j, solve=search) if prunes else graph.tile(i, j)
            inputs = values, rect, k, job.others is None, len(set(blocks))
            tiles[i, j] = graph.add("tile", (i, j), _shortlists, *inputs)
            for side, block in enumerate(dict.fromkeys(blocks)):
                lists[block].append(Task(None, getitem, tiles[i, j], side))
        for i, nodes in lists.items():
            merged = fold(graph, (i, number), [*nodes, *found[i][-1:]], k)
            found[i].append(graph.add("best", (i, number), Shortlist._make, merged))
    return tiles, found


class _SelfSearch(MaterializedLayer):
    """The tasks of a self-search, of which some rows need only their own tiles.

    A tile takes the cutoffs of its columns too, and those come from the tiles of every other row.
    When Dask culls the graph, the blocks that it does not want are closed instead: they look for
    no neighbours.
    """

    def __init__(self, graph: TileGraph, found: list[list[TaskRef]]) -> None:
        super().__init__(graph.tasks)
        self._token, self._found = graph.token, [[ref.key for ref in each] for each in found]

    def cull(self, keys: set[Any], all_hlg_keys: Collection[Any]) -> Any:
        closed = [key for rounds in self._found if rounds[-1] not in keys for key in rounds]
        if not closed:
            return super().cull(keys, all_hlg_keys)
        tasks = {**self.mapping, **{key: DataNode(key, _CLOSED) for key in closed}}
        # Tiles now hold less than in the whole search, so a scheduler must not take them for those.
        salt, own = tokenize(closed), [key for key in tasks if self._token in str(key)]
        names = {key: (f"{key[0]}-{salt}", *key[1:]) for key in own if key not in keys}
        for key in own:
            tasks[names.get(key, key)] = tasks.pop(key).substitute(names, key=names.get(key, key))
        return MaterializedLayer(tasks).cull(keys, {*all_hlg_keys, *tasks})


def _rounds(grid: Grid) -> Iterator[Iterable[Index]]:
    """The tiles in growing batches. One too small to keep a few cores busy joins the next."""
    left, width = list(grid), grid.blocks[1]
    for stride in _STRIDES:
        batch = [(i, j) for i, j in left if (j - i % width) % stride == 0]
        if len(batch) >= _FEWEST_TILES:
            yield batch
            left = [(i, j) for i, j in left if (j - i % width) % stride]
    yield left


def _shortlists(values: Array, tile: Rect, k: int, is_self: bool, sides: int) -> list[Shortlist]:
    """The best of a tile for its rows and, if it serves two ``sides``, for its columns."""
    if is_self and tile.diagonal:
        rows, columns = np.ogrid[tile.within()]
        values = np.where(rows == columns, np.inf, values)
    views = [(values, tile.columns), (values.swapaxes(1, 2), tile.rows)][:sides]
    return [shortlist(np.ascontiguousarray(view), candidates, k) for view, candidates in views]


def _search_part(
    measure: Measure,
    a: Block,
    b: Block | None,
    part: Rect,
    is_self: bool,
    k: int,
    tile: Rect,
    *known: Shortlist | Literal[False] | None,
) -> Array:
    """`solve_part`, pruned by what is ``known`` of the tile's rows, and perhaps of its columns."""
    best = {}
    for side, (found, span) in enumerate(zip(known, part.within(tile), strict=False)):
        if found is not _CLOSED:
            best[side] = np.full((part.shape[side], k), np.inf)
            if found is not None:
                best[side][:, : found.index.shape[1]] = found.values[0, span]
    if b is None and 1 in best:
        best[1] = best[0]
    return solve_part(Pruned(measure, best), a, b, part, is_self)


def _look_up(values: Array, best: Shortlist) -> Array:
    return values[best.index]
