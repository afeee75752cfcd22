"""Graphs for passes over large sets, a part at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.local
from dask._task_spec import convert_legacy_graph
from dask.sizeof import sizeof
from dask.task_spec import DataNode, List, Task, TaskRef

from dasksim.cells.survey import Part, part_rows
from dasksim.core.block import Block
from dasksim.core.source import Graph, Lazy, Source, token_of
from dasksim.intervals.policy import is_resident

# A read is repeated in each pass only if its graph holds no more data than this...
_LITERAL_BYTES = 2**20
# ...and a task of it is needed by no more parts than this, on average.
_MOST_SHARING = 4


class Calls:
    """The `dasksim.cells.survey.Call` that adds a task to a graph.

    ``token`` must name everything that the results depend on.
    """

    def __init__(self, tasks: Graph, token: str) -> None:
        self.tasks, self.token = tasks, token
        self._count = 0

    def __call__(self, function: Callable[..., Any], *args: Any) -> TaskRef:
        # Dask queues a group of tasks only if they have few inputs, so each step is its own group.
        step = args[0] if hasattr(args[0], "effort") else None
        label = (type(step) if step else function).__name__.lower().replace("_", "")
        group = token_of(self.token, function.__name__, step)
        key, self._count = (f"dasksim-{label}-{group}", self._count), self._count + 1
        nodes = (List(*each) if isinstance(each, list) else each for each in args)
        self.tasks[key] = Task(key, function, *nodes)
        return TaskRef(key)


def part_nodes(tasks: Graph, source: Source, index: int) -> list[Any]:
    """The `Part`s of one set, as arguments for tasks. Whatever they need is added to ``tasks``.

    A part that reads itself costs nothing on an idle rung, and no worker holds it between passes.
    """
    count, dims = int(source.counts[index]), source.dims
    reads = [source.load_rows(index, rows.start, rows.stop) for rows in part_rows(count, dims)]
    needed = Lazy.all(reads).graph
    if not needed:
        return [Part(number, read.node) for number, read in enumerate(reads)]
    if not is_resident(count, dims) and _is_repeatable(reads, needed):
        return [Part(number, partial(_evaluate, read)) for number, read in enumerate(reads)]
    tasks.update(needed)
    return [Task(None, Part.holding, number, read.node) for number, read in enumerate(reads)]


def _is_repeatable(reads: list[Lazy], needed: Graph) -> bool:
    """Whether a user's Dask graph can be run inside our tasks, as one that reads files can."""
    if sum(len(read.graph) for read in reads) > _MOST_SHARING * len(needed):
        return False
    if any(isinstance(node, TaskRef) for node in needed.values()):  # a future
        return False
    nodes = convert_legacy_graph(needed).values()
    literals = sum(sizeof(node.value) for node in nodes if isinstance(node, DataNode))
    closed = all(key in needed for node in nodes for key in node.dependencies)
    return closed and literals <= _LITERAL_BYTES


def _evaluate(read: Lazy) -> Block:
    block: Block = dask.local.get_sync(read.graph, read.node.key, callbacks=[])
    return block
