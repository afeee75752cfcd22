"""A partition of space by recursive 2-means."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dasksim.cells.kernels.cells import Nodes, find_cells, most_central, plant, split_nodes
from dasksim.core.block import Array

# A round splits every cell that is within this factor of the worst one.
_ROUND_FACTOR = 2.0


class CellTree(NamedTuple):
    """Cells numbered from left to right, so that a run of cells is a compact region.

    Attributes
    ----------
    planes, links : as `dasksim.cells.kernels.cells.find_cells` takes them
    first_cell : for each node in order of birth, the first of the cells inside it
    """

    planes: Array
    links: Array
    first_cell: Array

    @property
    def size(self) -> int:
        return len(self.planes) + 1

    def locate(self, rows: Array) -> Array:
        """The cell of each row."""
        return find_cells(rows, self.planes, self.links)

    def starts(self, size: int) -> Array:
        """The first cell of each region that was one cell when the tree had only ``size``."""
        return np.unique(self.first_cell[: 2 * size - 1])


class TreeBuilder:
    """A tree that is growing on some points, up to ``limit`` cells. It reorders a copy of them,
    or with ``copy=None`` the float64 arrays that it is given.
    """

    def __init__(
        self, rows: Array, weights: Array, limit: int, seed: int, copy: bool | None = True
    ) -> None:
        count, dims = rows.shape
        self.limit = min(limit, count)
        room = 2 * self.limit - 1
        self.nodes = Nodes(
            rows=np.array(rows, np.float64, order="C", copy=copy),
            weights=np.array(weights, np.float64, copy=copy),
            order=np.arange(count),
            start=np.empty(room, np.int64),
            stop=np.empty(room, np.int64),
            centre=np.empty((room, dims)),
            mass=np.empty(room),
            spread=np.empty(room),
            planes=np.empty((self.limit - 1, dims + 1)),
        )
        self._links = np.full(room, -1, np.int32)
        self._splits = 0
        self._random = np.random.default_rng(seed)
        plant(self.nodes)

    def grow(self) -> "TreeBuilder":
        """Split the cells that add most to the mean distance to a centre, until the limit."""
        nodes, leaves = self.nodes, np.zeros(1, np.int64)
        while room := self.limit - len(leaves):
            cost = np.sqrt(nodes.mass[leaves]) * np.sqrt(nodes.spread[leaves])  # no underflow
            if not (worst := cost.max()) > 0:
                break
            due = np.flatnonzero(cost >= worst / np.sqrt(_ROUND_FACTOR))
            due = due[np.argsort(-cost[due], kind="stable")[:room]]
            leaves = np.concatenate([np.delete(leaves, due), self._split(leaves[due])])
        return self

    def grow_while(self, is_wide: Callable[[Array], Array]) -> "TreeBuilder":
        """Split every cell that ``is_wide``, a test of an array of nodes, until none is."""
        fresh = np.zeros(1, np.int64)
        while len(fresh := fresh[self.nodes.spread[fresh] > 0]):
            fresh = self._split(fresh[is_wide(fresh)][: self.limit - 1 - self._splits])
        return self

    def _split(self, chosen: Array) -> Array:
        first, self._splits = self._splits, self._splits + len(chosen)
        split_nodes(self.nodes, chosen, self._random.random(len(chosen)), first)
        self._links[chosen] = np.arange(first, self._splits)
        return np.arange(2 * first + 1, 2 * self._splits + 1)

    def splits(self) -> Array:
        """The split of each node, or -1 for a leaf."""
        return self._links[: 2 * self._splits + 1].copy()

    def leaves(self) -> Array:
        """The node of each cell."""
        leaves = np.flatnonzero(self.splits() < 0)
        return leaves[np.argsort(self.nodes.start[leaves])]

    def central_rows(self, chosen: Array) -> Array:
        """For some nodes, the place in ``nodes.rows`` of the point nearest to the centroid."""
        nodes = self.nodes
        return most_central(
            nodes.rows, nodes.start[chosen], nodes.stop[chosen], nodes.centre[chosen]
        )

    def tree(self) -> CellTree:
        """The partition, without the points."""
        leaves, links = self.leaves(), self.splits()
        links[leaves] = ~np.arange(len(leaves))
        cell_at = np.empty(len(self.nodes.rows), np.int32)
        cell_at[self.nodes.start[leaves]] = np.arange(len(leaves))
        planes = self.nodes.planes[: self._splits].copy()
        return CellTree(planes, links, cell_at[self.nodes.start[: len(links)]])
