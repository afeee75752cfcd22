"""What the calls on vectors share: their input, their tiles, and each block's features."""

import math
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Task

from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.core.config import Settings
from dasksim.core.graph import Node, TaskGraph
from dasksim.core.grid import Grid, Rect
from dasksim.engine.tiling import even_side, task_seconds
from dasksim.engine.watch import watched
from dasksim.errors import InputError
from dasksim.metrics import Metric, MetricLike, resolve
from dasksim.metrics.kernels.costs import PANEL
from dasksim.vectors.rows import CACHED_BYTES, Rows

_MOST_TILES = 100_000
# The features of up to this many full blocks are made once. More would fill the workers' memory.
_KEPT_BLOCKS = 8
_FEW, _MOST_CACHED_BLOCKS = 16, 256
_ASPECT = 16  # of a tile: a wide one is nearly contiguous in its matrix
_STRIP = 724  # the longest side of the costs that a search or a test holds at once
# A triangle is covered by up to this many bands, each worth at least this many seconds.
_BANDS, _BAND_SECONDS = 16, 2e-4


class Side(NamedTuple):
    """A block of rows and its features. If ``moved``, ``metric`` has its origin among them."""

    block: Block
    features: Array
    metric: Metric
    moved: bool

    @classmethod
    def of(cls, metric: Metric, block: Block) -> "Side":
        first = np.zeros(1, np.int64)
        ((local, _),) = metric.localized(block, block, first, first)
        return cls(block, local.features(block), local, local is not metric)

    def features_of(self, other: "Side") -> Array:
        """The features of other rows, from the same origin as these."""
        return self.metric.features(other.block) if self.moved or other.moved else other.features


class Comparison:
    """Two arrays of rows, checked against each other and a metric. ``y`` is ``x`` if omitted."""

    def __init__(self, x: Any, y: Any, metric: MetricLike) -> None:
        chosen = resolve(metric)
        self.x = Rows(x, "x")
        self.y = self.x if y is None else Rows(y, "y", like=self.x)
        self.metric = chosen.matched(self.x if self.x.columns else self.y)
        self.settings = Settings.current()
        self.shape = self.x.count, self.y.count
        self.cost_seconds = self.metric.cost_seconds(self.x.dims)
        self.feature_dims = self.metric.feature_dims(self.x.dims)
        row_bytes = max(8 * self.feature_dims, self.x.row_bytes, self.y.row_bytes)
        self.block_rows = max(self._block_bytes(row_bytes) // row_bytes, 1)

    def _block_bytes(self, row_bytes: int) -> int:
        """Against a few rows, reading the many is most of the work: let it be done only once."""
        few, many = sorted((self.x, self.y), key=lambda rows: rows.count)
        if few.count > _FEW or not many.in_memory:
            return self.settings.tile_size
        cached = max(CACHED_BYTES, many.count * row_bytes // _MOST_CACHED_BLOCKS)
        return min(cached, self.settings.tile_size)

    def is_kept(self, rows: Rows) -> bool:
        """Whether what is made from an array's blocks is made once, and not by each tile."""
        return rows.count <= _KEPT_BLOCKS * self.block_rows

    def matrix_grid(self, most_cells: float = math.inf) -> Grid:
        """Tiles of one task's work, and at most ``most_cells``."""
        n, m = self.shape
        seconds = task_seconds(n * m * self.cost_seconds, self.settings)
        area = min(seconds / self.cost_seconds, most_cells)
        if self.y is self.x and self.metric.symmetric:
            return self.grid(math.sqrt(area), math.sqrt(area), mirrored=True)
        width = min(max(math.sqrt(_ASPECT * area), area / n), m, self.block_rows)
        return self.grid(area / width, width)

    def grid(self, height: float, width: float, *, mirrored: bool = False) -> Grid:
        """Tiles of about this shape, within the settings."""
        n, m = self.shape
        side = even_side(min(height, self.block_rows), n), even_side(min(width, self.block_rows), m)
        if fixed := self.settings.tile_side:
            side = fixed, fixed
        grid = Grid(self.shape, side, mirrored)
        if len(grid) > _MOST_TILES:
            raise InputError(
                f"{n:,} x {m:,} rows make {len(grid):,} tiles, past the limit of {_MOST_TILES:,}; "
                "take x a slice at a time, or raise the setting dasksim.tile-size"
            )
        return grid


class RowGraph(TaskGraph):
    """The tasks of a comparison on a grid."""

    def __init__(self, comparison: Comparison, grid: Grid, *, lazy: bool = True) -> None:
        token = uuid.uuid4().hex  # arrays can change unseen, so no name is reused
        super().__init__(watched(token) if lazy else token)
        self.comparison, self.grid = comparison, grid
        self._metric = self.share("metric", comparison.metric)
        self._sides: dict[tuple[str, range], Node] = {}

    def side(self, axis: int, index: int) -> Node:
        """A node for the `Side` of one block of x (axis 0) or y (axis 1)."""
        return self.run(axis, self.grid.span(axis, index))

    def run(self, axis: int, span: range) -> Node:
        """A node for the `Side` of any run of rows."""
        rows = (self.comparison.x, self.comparison.y)[axis]
        if (rows.name, span) not in self._sides:
            block, needed = rows.load(span)
            self.tasks.update(needed)
            made = self.derived("features", axis, span, Side.of, self._metric, block)
            self._sides[rows.name, span] = made
        return self._sides[rows.name, span]

    def derived(
        self, name: str, axis: int, span: range, function: Callable[..., Any], *args: Any
    ) -> Node:
        """A node for something made from one block: a task of its own, or a part of each tile."""
        comparison = self.comparison
        is_reused = self.grid.blocks[1 - axis] > 1 or comparison.y is comparison.x
        if is_reused and comparison.is_kept((comparison.x, comparison.y)[axis]):
            return self.add(name, (axis, span.start, span.stop), function, *args)
        return Task(None, function, *args)

    def sides(self, i: int, j: int) -> tuple[Node, Node]:
        return self.side(0, i), self.side(1, j)


def strips(x: Side, y: Side, *, upper: bool, longest: int = _STRIP) -> Iterator[Rect]:
    """Rectangles that cover a tile, or little more than its ``upper`` triangle."""
    rows, columns, height = range(len(x.features)), range(len(y.features)), longest
    if upper:
        row_seconds = len(columns) * y.metric.cost_seconds(y.block.points.shape[1])
        height = min(max(len(rows) // _BANDS, math.ceil(_BAND_SECONDS / row_seconds)), longest)
        height = height if height < PANEL else height & -PANEL
    for top in rows[::height]:
        for left in columns[top if upper else 0 :: longest]:
            checkpoint()
            yield Rect(rows[top : top + height], columns[left : left + longest])
