"""The tasks that solve a job's tiles."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from dasksim.core.block import Array
from dasksim.core.graph import Node, TaskGraph, nested
from dasksim.core.grid import Grid, Rect
from dasksim.engine import tasks
from dasksim.engine.job import Job
from dasksim.engine.watch import watched


class TileGraph(TaskGraph):
    """The tasks of one job.

    A tile reads its own two blocks. Tiles that shared load tasks would escape the scheduler's
    queuing, and workers would fill up with blocks.

    Parameters
    ----------
    job, grid
    salt : whatever else the tasks' results depend on, such as the k of a search
    lazy : whether it is the user who will compute them
    """

    def __init__(self, job: Job, grid: Grid, salt: object = None, *, lazy: bool = False) -> None:
        token = tokenize(job.token, grid.side, vars(job.settings), salt)
        super().__init__(watched(token) if lazy else token)
        self.job, self.grid = job, grid
        self.measure = self.share("measure", job.measure)

    def tile(
        self,
        i: int,
        j: int,
        known: tuple[Rect, Node] | None = None,
        *,
        solve: tuple[Any, ...] = (tasks.solve_part,),
        defers: bool = True,
    ) -> Task:
        """A node for one tile's values, to pass to the task that keeps, reduces or writes them.

        ``known`` is a top left corner of the tile, and a node for its values, if they are had.
        ``solve`` is a function like `tasks.solve_part`, followed by any further arguments for it.
        Unless it ``defers`` them to the measure, deferred pairs are left NaN.
        """
        function, *extra = solve
        tile = self.grid.rect(i, j)
        missing = [tile] if known is None else _beyond(known[0], tile)
        places = [part for rect in missing for part in self.job.planner.split(rect)]
        places = [part for part in places if not self._is_deferred(part, np.min)]
        patches = [patch for rect in missing for patch in (self._patches(rect) if defers else ())]
        if places == [tile] and not patches:
            values = nested(function, *self._inputs(tile), *extra)
        else:
            parts: list[Node] = [
                self.add("part", (i, j, number), function, *self._inputs(place), *extra)
                for number, place in enumerate(places)
            ]
            if known is not None:
                places.append(known[0])
                parts.append(known[1])
            depth = len(self.job.measure.variables)
            values = nested(tasks.merge, tile, depth, places, parts, patches)
        return nested(tasks.reflect, values) if self.grid.mirrored and i == j else values

    def redone(self, rect: Rect, values: Node, chosen: Array) -> Task:
        """A node for a rectangle's ``values``, with the ``chosen`` pairs solved again."""
        patches, (n, m) = self._patches(rect, chosen), self.job.counts(rect)
        chosen = chosen & ~self.job.measure.deferred(n[:, None], m, self.job.rows.dims)
        for part in self.job.planner.split(rect) if chosen.any() else ():
            if (only := chosen[part.within(rect)]).any():
                solved = nested(tasks.solve_part, *self._inputs(part), only)
                start = part.rows.start, part.columns.start
                patches.append(self.add("redo", start, tasks.patch_of, solved, part, only))
        return nested(tasks.merge, rect, len(self.job.measure.variables), [rect], [values], patches)

    def tiles(self) -> dict[tuple[int, int], TaskRef]:
        """Add a task for each tile that is solved."""
        nodes = ((index, self.tile(*index)) for index in self.grid)
        return {index: self.add("tile", index, node.func, *node.args) for index, node in nodes}

    def matrices(self) -> dict[str, da.Array]:
        """Add every tile, and return each variable as a lazy matrix."""
        tiles = self.tiles()
        cells = [(i, j, tile, False) for (i, j), tile in tiles.items()]
        if self.grid.mirrored:
            cells += [(j, i, tile, True) for (i, j), tile in tiles.items() if i != j]
        return {
            name: self.array(
                name,
                (((i, j), (tasks.pick, tile, depth, flip)) for i, j, tile, flip in cells),
                self.grid.chunks,
            )
            for depth, name in enumerate(self.job.measure.variables)
        }

    def _inputs(self, part: Rect) -> tuple[Any, ...]:
        is_self = self.job.others is None
        a = self.read(self.job.rows, part.rows)
        same = is_self and part.rows == part.columns
        b = None if same else self.read(self.job.columns, part.columns)
        return self.measure, a, b, part, is_self

    def _is_deferred(self, rect: Rect, extreme: Callable[[Any], Any]) -> bool:
        """Whether the pair of a rectangle's smallest, or largest, sets is deferred."""
        n, m = self.job.counts(rect)
        return bool(self.job.measure.deferred(extreme(n), extreme(m), self.job.rows.dims))

    def _patches(self, rect: Rect, chosen: Array | bool = True) -> list[TaskRef]:
        if not self._is_deferred(rect, np.max):
            return []
        n, m = self.job.counts(rect)
        i, j = np.nonzero(chosen & self.job.measure.deferred(n[:, None], m, self.job.rows.dims))
        rows, columns = i + rect.rows.start, j + rect.columns.start
        if self.grid.mirrored:
            rows, columns = rows[rows <= columns], columns[rows <= columns]
        if not len(rows):
            return []
        job = self.job
        seconds = job.planner.task_seconds
        return job.measure.deferred_tasks(self, job.rows, job.others, rows, columns, seconds)


def _beyond(corner: Rect, tile: Rect) -> list[Rect]:
    """The rest of a tile, beside and below its top left corner."""
    height, width = corner.shape
    rest = Rect(corner.rows, tile.columns[width:]), Rect(tile.rows[height:], tile.columns)
    return [rect for rect in rest if all(rect.shape)]
