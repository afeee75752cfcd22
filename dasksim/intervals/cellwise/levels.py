"""Two sets summed over shared cells, at every size that the tree has had."""

from dasksim.cells.cloud import Cloud, cloud_of, coarsen
from dasksim.cells.space import Space
from dasksim.cells.tree import CellTree
from dasksim.core.block import Array


class CellLevels:
    """The clouds of two sets, from the `tally` of each."""

    def __init__(self, space: Space, tree: CellTree, origins: Array, a: Array, b: Array) -> None:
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
