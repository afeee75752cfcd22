"""From a job to Dask tasks, and from tasks to lazy arrays."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import cloudpickle
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, GraphNode, List, Task, TaskRef
from dask.tokenize import tokenize

from dasksim.core.grid import Grid, Rect
from dasksim.core.source import Source
from dasksim.engine import tasks
from dasksim.engine.job import Job

Node: TypeAlias = GraphNode | TaskRef

# A value that pickles larger than this goes to each worker once, instead of with every task.
_INLINE_BYTES = 20_000


class TaskGraph:
    """Tasks as they are added. ``token`` stands for all that their results depend on."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.tasks: dict[Any, Any] = {}

    def key(self, name: str, *index: int) -> tuple[Any, ...]:
        """The key of a task. Dask's dashboard groups tasks by ``name``, which is letters only."""
        return (f"dasksim-{name}-{self.token}", *index)

    def add(
        self, name: str, index: tuple[int, ...], function: Callable[..., Any], *args: Any
    ) -> TaskRef:
        """Add a task. Nodes among ``args`` are evaluated for it; wrap lists of them in `List`."""
        key = self.key(name, *index)
        self.tasks[key] = Task(key, function, *args)
        return TaskRef(key)

    def share(self, name: str, value: object) -> Any:
        """What to pass to tasks for a value that many of them need."""
        if len(cloudpickle.dumps(value)) <= _INLINE_BYTES:
            return value
        key = self.key(name, 0)
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def array(
        self,
        name: str,
        calls: Iterable[tuple[tuple[int, ...], tuple[Any, ...]]],
        chunks: tuple[tuple[int, ...], ...],
        dtype: Any = np.float64,
    ) -> da.Array:
        """A lazy array whose chunk at each index is made by a call: ``(function, *args)``."""
        (label,) = self.key(name)
        layer = {(label, *index): Task((label, *index), *call) for index, call in calls}
        return _wrap(label, layer, f"dasksim-job-{self.token}", self.tasks, chunks, dtype)


class TileGraph(TaskGraph):
    """The tasks of one job.

    A tile reads its own two blocks. Tiles that shared load tasks would escape the scheduler's
    queuing, and workers would fill up with blocks.

    Parameters
    ----------
    job, grid
    salt : whatever else the tasks' results depend on, such as the k of a search
    """

    def __init__(self, job: Job, grid: Grid, salt: object = None) -> None:
        super().__init__(tokenize(job.token, grid.side, vars(job.settings), salt))
        self.job, self.grid = job, grid
        self._blocks: dict[tuple[int, range], Node] = {}
        self.measure = self.share("measure", job.measure)

    def block(self, source: Source, span: range) -> Node:
        """A node that reads a run of sets inside the task that it is passed to."""
        if (id(source), span) not in self._blocks:
            self._blocks[id(source), span], needed = source.load(span.start, span.stop)
            self.tasks.update(needed)
        return self._blocks[id(source), span]

    def tile(
        self,
        i: int,
        j: int,
        known: tuple[Rect, Node] | None = None,
        *,
        solve: tuple[Any, ...] = (tasks.solve_part,),
    ) -> Task:
        """A node for one tile's values, to pass to the task that keeps, reduces or writes them.

        ``known`` is a top left corner of the tile, and a node for its values, if they are had.
        ``solve`` is a function like `tasks.solve_part`, followed by any further arguments for it.
        """
        function, *extra = solve
        tile = self.grid.rect(i, j)
        missing = [tile] if known is None else _beyond(known[0], tile)
        places = [part for rect in missing for part in self.job.planner.split(rect)]
        places = [part for part in places if not self._is_staged(part, np.min)]
        patches = [patch for rect in missing for patch in self._patches(rect)]
        if places == [tile] and not patches:
            values = Task(None, function, *self._inputs(tile), *extra)
        else:
            parts: list[Node] = [
                self.add("part", (i, j, number), function, *self._inputs(place), *extra)
                for number, place in enumerate(places)
            ]
            if known is not None:
                places.append(known[0])
                parts.append(known[1])
            depth = len(self.job.measure.variables)
            values = Task(None, tasks.merge, tile, depth, places, List(*parts), List(*patches))
        return Task(None, tasks.reflect, values) if self.grid.mirrored and i == j else values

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
        a = self.block(self.job.rows, part.rows)
        same = is_self and part.rows == part.columns
        b = None if same else self.block(self.job.columns, part.columns)
        return self.measure, a, b, part, is_self

    def _counts(self, rect: Rect) -> tuple[Any, Any]:
        rows, columns = rect.within()
        return self.job.rows.counts[rows], self.job.columns.counts[columns]

    def _is_staged(self, rect: Rect, extreme: Callable[[Any], Any]) -> bool:
        """Whether the pair of a rectangle's smallest, or largest, sets is left to the ladder."""
        if self.job.ladder is None:
            return False
        n, m = self._counts(rect)
        return bool(self.job.measure.staged(extreme(n), extreme(m), self.job.rows.dims))

    def _patches(self, rect: Rect) -> list[TaskRef]:
        if self.job.ladder is None or not self._is_staged(rect, np.max):
            return []
        n, m = self._counts(rect)
        i, j = np.nonzero(self.job.measure.staged(n[:, None], m, self.job.rows.dims))
        rows, columns = i + rect.rows.start, j + rect.columns.start
        if self.grid.mirrored:
            rows, columns = rows[rows <= columns], columns[rows <= columns]
        return self.job.ladder(self, rows, columns) if len(rows) else []


def _beyond(corner: Rect, tile: Rect) -> list[Rect]:
    """The rest of a tile, beside and below its top left corner."""
    height, width = corner.shape
    rest = Rect(corner.rows, tile.columns[width:]), Rect(tile.rows[height:], tile.columns)
    return [rect for rect in rest if all(rect.shape)]


def _wrap(
    name: str,
    layer: Mapping[Any, Any],
    base_name: str,
    base: Mapping[Any, Any],
    chunks: tuple[tuple[int, ...], ...],
    dtype: Any,
) -> da.Array:
    meta = np.empty((0,) * len(chunks), dtype)
    if da.array_expr_enabled():
        # Under query planning an Array takes no graph, and this is how `persist` makes one.
        from dask._collections import new_collection
        from dask.array._array_expr._io import FromGraph

        operands = {**base, **layer}, meta, chunks, list(layer), name
        return new_collection(FromGraph(*operands, _determ_token=tokenize(name)))  # type: ignore[no-any-return]
    graph = HighLevelGraph({base_name: base, name: layer}, {base_name: set(), name: {base_name}})
    return da.Array(graph, name, chunks, meta=meta)
