"""Two sets summed over shared cells, at every size that the tree has had."""

from dasksim.cells.cloud import Cloud, cloud_of, coarsen
from dasksim.cells.space import Space
from dasksim.cells.tree import Tree
from dasksim.core.block import Array
from dasksim.intervals import upper
from dasksim.intervals.policy import Effort

# A plan guides one with at most this many times as many rows.
_REFINEMENT = 48


class Levels:
    """The clouds of two sets, from the `tally` of each."""

    def __init__(self, space: Space, tree: Tree, origins: Array, a: Array, b: Array) -> None:
        self.space, self.tree = space, tree
        self.finest = cloud_of(space, a, origins), cloud_of(space, b, origins)
        self._known = {tree.size: self.finest}

    def __getitem__(self, cells: int) -> tuple[Cloud, Cloud]:
        """Both sets as they were when the tree had so many cells."""
        cells = min(cells, self.tree.size)
        if cells not in self._known:
            (a, b), starts = self.finest, self.tree.starts(cells)
            self._known[cells] = coarsen(self.space, a, starts), coarsen(self.space, b, starts)
        return self._known[cells]

    def refined(self, coarse: upper.Plan, effort: Effort) -> upper.Plan:
        """A plan that can guide the finest rows, from the one between the coarse cells."""
        if self.tree.size <= effort.coarse:
            return coarse
        finer = self[_REFINEMENT * effort.coarse]
        return upper.finer_plan(self.space, coarse, *finer, 2 * effort.block)
