"""Graphs for passes over large sets, a part at a time."""

from typing import Any

from dask.core import get_dependencies, istask
from dask.sizeof import sizeof
from dask.task_spec import DataNode, Task, TaskRef

from dasksim.cells.survey import SetPart, part_rows
from dasksim.core.graph import Graph, TaskGraph
from dasksim.core.lazy import Lazy
from dasksim.core.source import Source

# A read is repeated in each pass only if its graph holds no more data than this...
_LITERAL_BYTES = 2**20
# ...and a task of it is needed by no more parts than this, on average.
_MOST_SHARING = 4


def part_nodes(graph: TaskGraph, source: Source, index: int, *, resident: bool) -> list[Any]:
    """The `SetPart`s of one set, as arguments for tasks. Whatever they need is added to ``graph``.

    A part that reads itself costs nothing in a pass that skips it, and no worker holds it between
    passes. A ``resident`` set is small enough that workers may.
    """
    count, dims = int(source.counts[index]), source.dims
    reads = [source.load_rows(index, rows.start, rows.stop) for rows in part_rows(count, dims)]
    needed = Lazy.all(reads).graph
    if not needed:
        return [SetPart(number, read.node) for number, read in enumerate(reads)]
    if not resident and _is_repeatable(reads, needed):
        return [SetPart(number, read.evaluate) for number, read in enumerate(reads)]
    graph.tasks.update(needed)
    return [Task(None, SetPart.holding, number, read.node) for number, read in enumerate(reads)]


def _is_repeatable(reads: list[Lazy], needed: Graph) -> bool:
    """Whether a user's Dask graph can be run inside our tasks, as one that reads files can."""
    if sum(len(read.graph) for read in reads) > _MOST_SHARING * len(needed):
        return False
    if any(isinstance(node, TaskRef) for node in needed.values()):  # a future
        return False
    values = (node.value if isinstance(node, DataNode) else node for node in needed.values())
    literals = sum(sizeof(value) for value in values if not istask(value))
    closed = all(get_dependencies(needed, key) <= needed.keys() for key in needed)
    return closed and literals <= _LITERAL_BYTES
