"""The k nearest sets of each set, without ever holding the matrix."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import MaterializedLayer
from dask.task_spec import DataNode, TaskRef

from dasksim.core.block import Array, Block
from dasksim.core.graph import Graph, nested
from dasksim.core.grid import Grid, Index, Rect
from dasksim.engine.execute import run_tiles
from dasksim.engine.graph import TileGraph
from dasksim.engine.tasks import solve_part
from dasksim.measures import Measure, Similarity
from dasksim.neighbors.kernels.heap import Heaps
from dasksim.neighbors.narrowing import with_large_pairs
from dasksim.neighbors.pruning import Pruned, can_prune
from dasksim.neighbors.topk import Neighbors, add_merges, as_arrays, ranks, top_k

# A round takes every so-manyth tile of each row of tiles, counting from the diagonal. Spread out
# like this, its cutoffs are good even if the collection is sorted.
_STRIDES = (64, 16, 4)
_FEWEST_TILES = 4
# A job of fewer seconds is solved before its bounds could be worked out.
_SHORTEST_PRUNED = 2e-4


class SetSearch:
    """The tasks of a search: each tile is cut down to its ``k`` best as it is made.

    A self-comparison leaves each set itself out. Where the measure allows it, tiles come in
    rounds, and each round is pruned by the distances that the earlier ones found.

    Parameters
    ----------
    graph : whose salt includes ``k``
    k : at most the number of candidates
    labels : values for each candidate, to look up for the neighbours
    """

    def __init__(self, graph: TileGraph, k: int, labels: Mapping[str, Array]) -> None:
        self.graph, self.k, self.labels = graph, k, labels
        self._tiles: dict[Index, TaskRef] = {}
        self._best: dict[int, TaskRef] = {}
        self._cutoffs = defaultdict[int, list[TaskRef]](list)
        job = graph.job
        prunes = can_prune(job.measure) and job.work(job.planner.whole).seconds > _SHORTEST_PRUNED
        largest = job.rows.counts.max(), job.columns.counts.max(), job.rows.dims
        self._narrows = isinstance(job.measure, Similarity) and bool(job.measure.deferred(*largest))
        for number, batch in enumerate(_rounds(graph.grid) if prunes else [graph.grid]):
            for block, best in self._best.items():
                self._cutoffs[block].append(graph.add("cutoffs", (block, number), _cutoffs, best))
            tiles = {index: self._add_tile(*index, prunes) for index in batch}
            for block, node in add_merges(graph, graph.grid, tiles, k, self._best).items():
                self._best[block] = graph.add("best", (block, number), Neighbors._make, node)
            self._tiles |= tiles
        self._narrowed = with_large_pairs(graph, k, self._best) if self._narrows else {}
        self._best |= self._narrowed

    def lazy(self) -> dict[str, da.Array]:
        """``index``, the measure's variables and the labels, each as a lazy (rows, k) array."""
        graph, best = self.graph, self._best
        chunks = graph.grid.chunks[0], (self.k,)
        # A job's token does not stand for labels, so each has a random name.
        names = {label: f"label-{uuid.uuid4().hex}" for label in self.labels}
        shared = {label: graph.share(names[label], self.labels[label]) for label in names}
        if graph.grid.mirrored and self._cutoffs:
            cutoffs = {best[i].key: [ref.key for ref in refs] for i, refs in self._cutoffs.items()}
            graph.tasks = _SelfSearchLayer(graph.tasks, cutoffs)  # type: ignore[assignment]
        arrays = as_arrays(graph, best, chunks, graph.job.measure.variables)
        for label, name in names.items():
            calls = (((i, 0), (_look_up, shared[label], node)) for i, node in best.items())
            arrays[label] = graph.array(name, calls, chunks, self.labels[label].dtype)
        return arrays

    def now(self, *, progress: bool) -> dict[str, Array]:
        """The arrays of `lazy`, computed."""
        graph = self.graph
        done = {
            index: graph.add("done", index, len, [tile, self._narrowed.get(index[0])])
            for index, tile in self._tiles.items()
        }
        work = {index: graph.job.work(graph.grid.rect(*index)) for index in done}
        refs: dict[Any, TaskRef] = {**done, **self._best}
        results = run_tiles(graph, refs, work, None, progress)
        indices, values = zip(*(results[i] for i in sorted(self._best)), strict=True)
        variables = zip(graph.job.measure.variables, np.concatenate(values, axis=1), strict=True)
        index = np.concatenate(indices)
        labels = {name: values[index] for name, values in self.labels.items()}
        return {"index": index, **dict(variables), **labels}

    def _add_tile(self, i: int, j: int, prunes: bool) -> TaskRef:
        graph = self.graph
        rect, blocks = graph.grid.rect(i, j), [i, j][: 1 + graph.grid.mirrored]
        known = (self._cutoffs.get(block, [None])[-1] for block in blocks)
        solve = (_search_part, self.k, rect, *known) if prunes else (solve_part,)
        inputs = rect, self.k, graph.job.others is None, len(set(blocks))
        values = graph.tile(i, j, solve=solve, defers=not self._narrows)
        values = nested(_without_gaps, values) if self._narrows else values
        return graph.add("tile", (i, j), _best_of_tile, values, *inputs)


class _SelfSearchLayer(MaterializedLayer):
    """The tasks of a self-search, of which some rows need only their own tiles.

    A tile is pruned by the cutoffs of its columns too, and those come from every other row's
    tiles. But cutoffs only save work, so a block whose neighbours are not wanted offers none.
    """

    def __init__(self, tasks: Graph, cutoffs: Mapping[Any, list[Any]]) -> None:
        super().__init__(tasks)
        self._cutoffs = cutoffs

    def cull(self, keys: set[Any], all_hlg_keys: Collection[Any]) -> Any:
        unwanted = (key for best, own in self._cutoffs.items() if best not in keys for key in own)
        tasks = {**self.mapping, **{key: DataNode(key, None) for key in unwanted}}
        return MaterializedLayer(tasks).cull(keys, all_hlg_keys)


def _rounds(grid: Grid) -> Iterator[Iterable[Index]]:
    """The tiles in growing batches. One too small to keep a few cores busy joins the next."""
    left, width = list(grid), grid.blocks[1]
    for stride in _STRIDES:
        batch = [(i, j) for i, j in left if (j - i % width) % stride == 0]
        if len(batch) >= _FEWEST_TILES:
            yield batch
            left = [(i, j) for i, j in left if (j - i % width) % stride]
    yield left


def _cutoffs(best: Neighbors) -> Array:
    return ranks(best.values)


def _without_gaps(values: Array) -> Array:
    return np.where(np.isnan(values), np.inf, values)


def _best_of_tile(values: Array, tile: Rect, k: int, is_self: bool, sides: int) -> list[Neighbors]:
    """The best of a tile for its rows and, if it serves two ``sides``, for its columns."""
    if is_self and tile.diagonal:
        rows, columns = np.ogrid[tile.within()]
        values = np.where(rows == columns, np.inf, values)
    views = [(values, tile.columns), (values.swapaxes(1, 2), tile.rows)][:sides]
    return [top_k(view, np.arange(span.start, span.stop), k) for view, span in views]


def _search_part(
    measure: Measure,
    a: Block,
    b: Block | None,
    part: Rect,
    is_self: bool,
    k: int,
    tile: Rect,
    *known: Array | None,
) -> Array:
    """`solve_part`, pruned by the least distances ``known`` for the tile's rows, and columns."""
    heaps = [Heaps.empty(k, np.full(count, -1)) for count in part.shape[: len(known)]]
    for each, least, span in zip(heaps, known, part.within(tile), strict=False):
        if least is not None:  # in descending order, a row is a heap
            each.costs[:, k - least.shape[1] :] = least[span, ::-1]
    if b is None:
        heaps = heaps[:1] * len(heaps)
    return solve_part(Pruned(measure, heaps), a, b, part, is_self)


def _look_up(values: Array, best: Neighbors) -> Array:
    return values[best.index]
