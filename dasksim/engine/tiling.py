"""Cutting a matrix of pairs into tiles, and heavy tiles into parts. Arithmetic on counts only."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from dasksim.core.block import Array, offsets_of
from dasksim.core.config import Settings
from dasksim.core.grid import Grid, Rect
from dasksim.errors import InputError

#: More tiles than this take a scheduler minutes to take in as a lazy array.
LAZY_TILE_LIMIT = 100_000
# A short job is still cut into this many tasks, so that a workstation's cores all have some.
_FEWEST_TASKS = 48
# Below this many seconds, Dask's own cost for a task would show.
_SHORTEST_TASK = 0.02
# A long job gets longer tasks instead of more than this many, to spare the scheduler...
_MOST_TASKS = 10_000
# ...until a task holds this many seconds, which is as much as a killed worker should lose.
_LONGEST_TASK = 120.0
# A part may overshoot its target by this factor before it is halved.
_SLACK = 1.5


class _Axis:
    """One side's sets in classes of like size, so that work adds up without listing pairs."""

    def __init__(self, counts: Array, point_bytes: int) -> None:
        octaves = (4 * np.log2(counts)).astype(np.uint8)
        members = np.bincount(octaves)
        present = np.flatnonzero(members)
        self.classes = (np.cumsum(members > 0) - 1).astype(np.uint8)[octaves]
        self.sizes = np.rint(np.bincount(octaves, counts)[present] / members[present]).astype(int)
        self.largest_bytes = int(counts.max()) * point_bytes
        self._ends = offsets_of(counts) * point_bytes
        self._members: dict[range, Array] = {}

    def members(self, span: range) -> Array:
        """How many sets of each class a run holds."""
        if span not in self._members:
            members = np.bincount(self.classes[span.start : span.stop], minlength=len(self.sizes))
            self._members[span] = members.astype(float)
        return self._members[span]

    def nbytes(self, span: range) -> int:
        return int(self._ends[span.stop] - self._ends[span.start])

    def halve(self, span: range, class_weights: Array) -> tuple[range, range]:
        """Two runs, neither empty, of about equal weight."""
        running = np.cumsum(class_weights[self.classes[span.start : span.stop]])
        cut = 1 + int(np.abs(running[:-1] - running[-1] / 2).argmin())
        return span[:cut], span[cut:]


class Planner:
    """Estimates a job's work, chooses its grid and splits its heavy tiles.

    Nothing here depends on the workers, so a stored run resumes on any cluster.
    """

    def __init__(
        self,
        counts: tuple[Array, Array],
        seconds: Callable[[Array, Array], Array],
        *,
        mirrored: bool,
        point_bytes: int,
        pair_bytes: int,
        settings: Settings,
    ) -> None:
        self.rows = _Axis(counts[0], point_bytes)
        self.columns = self.rows if mirrored else _Axis(counts[1], point_bytes)
        self.whole = Rect(range(len(counts[0])), range(len(counts[1])))
        self.mirrored, self.pair_bytes, self.settings = mirrored, pair_bytes, settings
        n, m = np.broadcast_arrays(self.rows.sizes[:, None], self.columns.sizes)
        self._class_seconds = np.broadcast_to(seconds(n, m), n.shape).astype(float)

    def pairs(self, rect: Rect) -> int:
        """How many of a rectangle's pairs are solved."""
        return rect.pairs(upper=self.mirrored)

    def seconds(self, rect: Rect) -> float:
        """Rough time on one core for the pairs that are solved."""
        full = (
            self.rows.members(rect.rows) @ self._class_seconds @ self.columns.members(rect.columns)
        )
        return float(full) * self.pairs(rect) / math.prod(rect.shape)

    @cached_property
    def task_seconds(self) -> float:
        """The work to aim for in one task."""
        return task_seconds(self.seconds(self.whole), self.settings)

    def grid(self, *, coarse: bool = False) -> Grid:
        """The grid whose average tile is one task's work, and fits the size setting.

        A ``coarse`` grid is not made finer for a short job, whose tiles are split into parts
        instead. A part is one task, where a tile of a result is one more for each chunk.
        """
        seconds = max(self.task_seconds, self.settings.tile_time / 4 if coarse else 0)
        mean_seconds = self.seconds(self.whole) / self.pairs(self.whole)
        area = min(seconds / max(mean_seconds, 1e-12), self.settings.tile_size / self.pair_bytes)
        tallest, widest = (
            self.settings.tile_size * len(span) / axis.nbytes(span)
            for axis, span in zip((self.rows, self.columns), self.whole, strict=True)
        )
        return plan_grid(self.whole.shape, area, (tallest, widest), self.settings, self.mirrored)

    def block_bytes(self, grid: Grid) -> int:
        """The most bytes of points that one task reads."""
        total, limit = 0, int(_SLACK * self.settings.tile_size)
        for number, axis in enumerate((self.rows, self.columns)):
            blocks = (axis.nbytes(grid.span(number, index)) for index in range(grid.blocks[number]))
            total += max(min(max(blocks), limit), axis.largest_bytes)
        return total

    def split(self, rect: Rect) -> Iterator[Rect]:
        """Halve a rectangle until each part is one task's work and reads blocks of bounded size."""
        if not self.pairs(rect):
            return
        rows, columns = rect
        row_bytes = self.rows.nbytes(rows) if len(rows) > 1 else 0
        column_bytes = self.columns.nbytes(columns) if len(columns) > 1 else 0
        largest = max(row_bytes, column_bytes)
        fits = largest <= _SLACK * self.settings.tile_size
        if not largest or (fits and self.seconds(rect) <= _SLACK * self.task_seconds):
            yield rect
        elif row_bytes >= column_bytes:
            work = self._class_seconds @ self.columns.members(columns)
            for half in self.rows.halve(rows, work if fits else self.rows.sizes):
                yield from self.split(Rect(half, columns))
        else:
            work = self.rows.members(rows) @ self._class_seconds
            for half in self.columns.halve(columns, work if fits else self.columns.sizes):
                yield from self.split(Rect(rows, half))


def task_seconds(total: float, settings: Settings) -> float:
    """The work to aim for in one task, in a job of ``total`` seconds."""
    short = min(settings.tile_time, max(total / _FEWEST_TASKS, _SHORTEST_TASK))
    return max(short, min(total / _MOST_TASKS, _LONGEST_TASK))


def plan_grid(
    shape: tuple[int, int],
    area: float,
    longest: tuple[float, float],
    settings: Settings,
    mirrored: bool,
    aspect: float = 1,
) -> Grid:
    """Tiles of about ``area`` pairs, with sides up to the ``longest``, unless a setting fixes them.

    They are ``aspect`` times as wide as tall, if the matrix allows. Square ones read the least.
    """
    if side := settings.tile_side:
        return Grid(shape, (side, side), mirrored)
    tallest, widest = min(longest[0], shape[0]), min(longest[1], shape[1])
    if mirrored:
        height = width = min(math.sqrt(area), longest[0])  # past the shape: a store may grow
    else:
        height = min(max(math.sqrt(area / aspect), area / widest), tallest)
        width = min(area / max(height, 1), widest)
    return Grid(shape, (_even_side(height, shape[0]), _even_side(width, shape[1])), mirrored)


def check_tiles(grid: Grid, limit: int, advice: str, things: str = "sets") -> Grid:
    """Refuse more tiles than a scheduler can be asked to hold."""
    if len(grid) > limit:
        raise InputError(
            f"{grid.shape[0]:,} x {grid.shape[1]:,} {things} make {len(grid):,} tiles, "
            f"past the limit of {limit:,}; {advice}"
        )
    return grid


def _even_side(side: float, length: int) -> int:
    """A whole side near ``side`` that leaves no sliver at the end of ``length``."""
    side = max(int(side), 1)
    return side if side >= length else math.ceil(length / math.ceil(length / side))
