"""The k smallest distances of each set, without ever holding the matrix."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import MaterializedLayer
from dask.task_spec import Alias, DataNode, Task, TaskRef

from dasksim.block import Array, Block
from dasksim.engine.execute import run_tiles
from dasksim.engine.graph import Node, TileGraph
from dasksim.engine.shortlists import Shortlist, as_arrays, fold, shortlist
from dasksim.engine.tasks import solve_part
from dasksim.grid import Grid, Index, Rect
from dasksim.measures import Measure
from dasksim.measures.search import Pruned, can_prune

# A round takes every so-manyth tile of each row of tiles, counting from the diagonal. Spread out
# like this, its cutoffs are good even if the collection is sorted.
_STRIDES = (64, 16, 4)
_FEWEST_TILES = 4
# A job of fewer seconds is solved before its bounds could be worked out.
_SHORTEST_PRUNED = 2e-4


def smallest(
    graph: TileGraph, k: int, labels: Mapping[str, Array] | None = None
) -> dict[str, da.Array]:
    """Each row's best columns: ``index``, the measure's variables and the columns' ``labels``.

    Each is a lazy (rows, k) array. ``k`` is at most the number of candidates, and part of the
    graph's salt.
    """
    search, labels = _Search(graph, k), labels or {}
    best, chunks = search.finals(), (graph.grid.chunks[0], (k,))
    # A job's token does not stand for labels, so each has a random name.
    names = {label: f"label-{uuid.uuid4().hex}" for label in labels}
    graph.tasks.update({name: DataNode(name, labels[label]) for label, name in names.items()})
    if graph.grid.mirrored and search.prunes:
        graph.tasks = _Replanned(graph, k, best)  # type: ignore[assignment]
    arrays = as_arrays(graph, best, chunks, graph.job.measure.variables)
    for label, name in names.items():
        calls = (((i, 0), (_look_up, TaskRef(name), node)) for i, node in best.items())
        arrays[label] = graph.array(name, calls, chunks, labels[label].dtype)
    return arrays


def smallest_now(
    graph: TileGraph, k: int, labels: Mapping[str, Array], *, progress: bool
) -> dict[str, Array]:
    """The arrays of `smallest`, computed."""
    search = _Search(graph, k)
    done = {index: graph.add("done", index, len, tile) for index, tile in search.tiles.items()}
    work = {index: graph.job.work(graph.grid.rect(*index)) for index in done}
    finals = list(search.finals().values())
    results = run_tiles(graph, done, work, lambda *_: None, progress, finals)
    indices, values = zip(*(results[final.key] for final in finals), strict=True)
    variables = zip(graph.job.measure.variables, np.concatenate(values, axis=1), strict=True)
    index = np.concatenate(indices)
    return {"index": index, **dict(variables), **{name: labels[name][index] for name in labels}}


class _Search:
    """The tasks that find the ``k`` best columns for some ``blocks`` of rows, or for all.

    A self-comparison leaves each set itself out. Where the measure allows it, tiles come in
    rounds, and each round is pruned by the distances that the earlier ones found.
    """

    def __init__(self, graph: TileGraph, k: int, blocks: Collection[int] | None = None) -> None:
        self.graph, self.k, job, grid = graph, k, graph.job, graph.grid
        self._blocks = set(range(grid.blocks[0]) if blocks is None else blocks)
        self.prunes = can_prune(job.measure) and (
            job.planner.seconds(job.planner.whole) > _SHORTEST_PRUNED
        )
        self.tiles: dict[Index, TaskRef] = {}
        self._best: dict[int, Node] = {}
        needed = [index for index in grid if any(self._served(*index))]
        for number, batch in enumerate(_rounds(needed, grid) if self.prunes else [needed]):
            self._add_round(number, batch)

    def finals(self) -> dict[int, TaskRef]:
        """Add a task for each block's final `Shortlist`, in order."""
        blocks = sorted(self._best.items())
        return {i: self.graph.add("best", (i,), Shortlist._make, node) for i, node in blocks}

    def _served(self, i: int, j: int) -> tuple[bool, bool]:
        """Whether a tile's rows, and its columns, are looking for neighbours in it."""
        return i in self._blocks, self.graph.grid.mirrored and j in self._blocks

    def _add_round(self, number: int, batch: list[Index]) -> None:
        graph, lists = self.graph, defaultdict[int, list[Node]](list)
        for i, j in batch:
            rect, served = graph.grid.rect(i, j), self._served(i, j)
            known = self._best.get(i), self._best.get(j) if served[1] else None
            search = _search_part, self.k, rect, served, *known
            values = graph.tile(i, j, solve=search) if self.prunes else graph.tile(i, j)
            sides = [side for side in (0, 1)[: 1 + (i != j)] if served[side]]
            inputs = values, rect, self.k, graph.job.others is None, sides
            tile = self.tiles[i, j] = graph.add("tile", (i, j), _shortlists, *inputs)
            for place, side in enumerate(sides):
                lists[(i, j)[side]].append(Task(None, getitem, tile, place))
        for i, nodes in lists.items():
            earlier = [self._best[i]] if i in self._best else []
            self._best[i] = fold(graph, (i, number), nodes + earlier, self.k)


class _Replanned(MaterializedLayer):
    """The tasks of a self-search, which are planned again if Dask wants only some of its rows.

    A tile of the whole search needs the cutoffs of its columns too, and so tiles from every row.
    Planned for some rows alone, the same shortlists come from just those rows' tiles.
    """

    def __init__(self, graph: TileGraph, k: int, best: Mapping[int, TaskRef]) -> None:
        super().__init__(graph.tasks)
        self._job, self._grid, self._k, self._best = graph.job, graph.grid, k, best

    def cull(self, keys: set[Any], all_hlg_keys: Collection[Any]) -> Any:
        blocks = sorted(i for i, ref in self._best.items() if ref.key in keys)
        if len(blocks) in (0, len(self._best)):
            return super().cull(keys, all_hlg_keys)
        graph = TileGraph(self._job, self._grid, salt=(self._k, blocks))
        for i, final in _Search(graph, self._k, blocks).finals().items():
            graph.tasks[self._best[i].key] = Alias(self._best[i].key, final.key)
        return MaterializedLayer({**self.mapping, **graph.tasks}).cull(keys, all_hlg_keys)


def _rounds(left: list[Index], grid: Grid) -> Iterator[list[Index]]:
    """The tiles in growing batches. One too small to keep a few cores busy joins the next."""
    width = grid.blocks[1]
    for stride in _STRIDES:
        batch = [(i, j) for i, j in left if (j - i % width) % stride == 0]
        if len(batch) >= _FEWEST_TILES:
            yield batch
            left = [(i, j) for i, j in left if (j - i % width) % stride]
    yield left


def _shortlists(
    values: Array, tile: Rect, k: int, is_self: bool, sides: list[int]
) -> list[Shortlist]:
    """The best of a tile for its rows (side 0) and for its columns (side 1)."""
    if is_self and tile.diagonal:
        rows, columns = np.ogrid[tile.within()]
        values = np.where(rows == columns, np.inf, values)
    views = values, values.swapaxes(1, 2)
    return [shortlist(np.ascontiguousarray(views[side]), tile[1 - side], k) for side in sides]


def _search_part(
    measure: Measure,
    a: Block,
    b: Block | None,
    part: Rect,
    is_self: bool,
    k: int,
    tile: Rect,
    served: tuple[bool, bool],
    *known: Shortlist | None,
) -> Array:
    """`solve_part`, pruned by what is ``known`` of the sides of the tile that are ``served``."""
    best = {side: np.full((part.shape[side], k), np.inf) for side in (0, 1) if served[side]}
    for side, distances in best.items():
        if (found := known[side]) is not None:
            distances[:, : found.index.shape[1]] = found.values[0, part.within(tile)[side]]
    if b is None and 1 in best:
        best[1] = best[0]
    return solve_part(Pruned(measure, best), a, b, part, is_self)


def _look_up(values: Array, best: Shortlist) -> Array:
    return values[best.index]
