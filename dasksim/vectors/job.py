"""What the calls on vectors share: their input, and the tasks that make each block's features."""

import math
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from dasksim.core.config import Settings
from dasksim.core.graph import Node, TaskGraph, nested
from dasksim.core.grid import Grid
from dasksim.engine.tiling import LAZY_TILE_LIMIT, check_tiles, plan_grid, task_seconds
from dasksim.engine.watch import watched
from dasksim.metrics import MetricLike, resolve
from dasksim.metrics.rows import RowFeatures
from dasksim.vectors.rows import CACHED_BYTES, Vectors

# The features of up to this many full blocks are made once. More would fill the workers' memory.
_KEPT_BLOCKS = 8
_FEW, _MOST_CACHED_BLOCKS = 16, 256
_ASPECT = 16  # of a tile: a wide one is nearly contiguous in its matrix


class RowJob:
    """Two arrays of rows, checked against each other and a metric. ``y`` is ``x`` if omitted.

    Its tasks go into ``graph``, which is ``lazy`` if it is the user who will compute it.
    """

    def __init__(self, x: Any, y: Any, metric: MetricLike, *, lazy: bool = True) -> None:
        chosen = resolve(metric)
        self.x = Vectors(x, "x")
        self.y = self.x if y is None else Vectors(y, "y", like=self.x)
        self.metric = chosen.matched(self.x if self.x.columns else self.y)
        self.settings = Settings.current()
        self.shape = self.x.count, self.y.count
        self.cost_seconds = self.metric.cost_seconds(self.x.dims)
        self.feature_dims = self.metric.feature_dims(self.x.dims)
        row_bytes = max(8 * self.feature_dims, self.x.row_bytes, self.y.row_bytes)
        self.block_rows = max(self._block_bytes(row_bytes) // row_bytes, 1)
        token = uuid.uuid4().hex  # arrays can change unseen, so no name is reused
        self.graph = TaskGraph(watched(token) if lazy else token)

    def _block_bytes(self, row_bytes: int) -> int:
        """Against a few rows, reading the many is most of the work: let it be done only once."""
        few, many = sorted((self.x, self.y), key=lambda rows: rows.count)
        if few.count > _FEW or not many.in_memory:
            return self.settings.tile_size
        cached = max(CACHED_BYTES, many.count * row_bytes // _MOST_CACHED_BLOCKS)
        return min(cached, self.settings.tile_size)

    def matrix_grid(self, most_cells: float = math.inf) -> Grid:
        """Tiles of one task's work, and at most ``most_cells``."""
        seconds = task_seconds(math.prod(self.shape) * self.cost_seconds, self.settings)
        area = min(seconds / self.cost_seconds, most_cells)
        return self.grid(area, mirrored=self.y is self.x and self.metric.symmetric)

    def grid(
        self, area: float, longest: tuple[float, float] = (math.inf,) * 2, *, mirrored: bool = False
    ) -> Grid:
        """`plan_grid`, with no side longer than a block."""
        longest = min(longest[0], self.block_rows), min(longest[1], self.block_rows)
        grid = plan_grid(self.shape, area, longest, self.settings, mirrored, _ASPECT)
        advice = "take x a slice at a time, or raise the setting dasksim.tile-size"
        return check_tiles(grid, LAZY_TILE_LIMIT, advice, "rows")

    def is_kept(self, rows: Vectors) -> bool:
        """Whether what is made from an array's blocks is made once, and not by each tile."""
        return rows.count <= _KEPT_BLOCKS * self.block_rows

    def features(self, grid: Grid, axis: int, span: range) -> Node:
        """A node for the `RowFeatures` of a run of x (axis 0) or y (axis 1)."""
        graph, rows = self.graph, (self.x, self.y)[axis]
        inputs = graph.share("metric", self.metric), graph.read(rows, span)
        make = partial(self.derived, grid, axis, span, "features", RowFeatures.of, *inputs)
        node: Node = graph.once(("features", rows, span), make)
        return node

    def sides(self, grid: Grid, i: int, j: int) -> tuple[Node, Node]:
        """Nodes for the `RowFeatures` of a tile's rows and of its columns."""
        return self.features(grid, 0, grid.span(0, i)), self.features(grid, 1, grid.span(1, j))

    def derived(
        self, grid: Grid, axis: int, span: range, name: str, make: Callable[..., Any], *args: Any
    ) -> Node:
        """A node for something made from one block: a task of its own, or a part of each tile."""
        is_self = self.y is self.x
        if (is_self or grid.blocks[1 - axis] > 1) and self.is_kept((self.x, self.y)[axis]):
            return self.graph.add(
                name, (0 if is_self else axis, span.start, span.stop), make, *args
            )
        return nested(make, *args)
