"""Values that are yet to be computed, as nodes to nest in Dask tasks."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.core import flatten
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from dasksim.core.block import Array
from dasksim.core.graph import Graph, TaskGraph
from dasksim.core.run import in_this_thread, run


class Lazy(NamedTuple):
    """A node to nest in a task, and the keys that it depends on."""

    node: Any
    graph: Graph

    def then(self, function: Callable[..., Any], *args: Any) -> "Lazy":
        """``function(value, *args)``."""
        return Lazy(Task(None, function, self.node, *args), self.graph)

    def shared(self, key: Any) -> "Lazy":
        """The same value under a key, so that it is made once however many tasks use it."""
        node = self.node
        if isinstance(node, TaskRef):
            return self
        return Lazy(
            TaskRef(key), {**self.graph, key: Task(key, node.func, *node.args, **node.kwargs)}
        )

    def evaluate(self, get: Any = in_this_thread) -> Any:
        """The value: in this thread, or by a scheduler's ``get`` if it needs other tasks."""
        if not all(isinstance(each, DataNode) for each in self.graph.values()):
            return compute([self], get)[0]
        values = {key: data.value for key, data in self.graph.items()}
        return values[self.node.key] if isinstance(self.node, TaskRef) else self.node(values)

    @staticmethod
    def held(key: Any, value: Any) -> "Lazy":
        """A value that is here already, and goes into a graph once."""
        return Lazy(TaskRef(key), {key: DataNode(key, value)})

    @staticmethod
    def all(parts: Sequence["Lazy"]) -> "Lazy":
        """The list of several values."""
        graph = {key: task for part in parts for key, task in part.graph.items()}
        return Lazy(List(*[part.node for part in parts]), graph)


class DaskChunks:
    """The chunks or partitions of a user's Dask collection, each with just the tasks it needs."""

    def __init__(self, collection: Any) -> None:
        self.keys = list(flatten(collection.__dask_keys__()))
        # DataFrame.loc makes aliases that carry their target's key, which breaks task fusion.
        self.graph = {
            key: Alias(key, node.target) if isinstance(node, Alias) else node
            for key, node in collection.__dask_graph__().items()
        }

    def one(self, number: int) -> Lazy:
        return Lazy(TaskRef(self.keys[number]), cull(self.graph, [self.keys[number]])[0])

    def several(self, numbers: Array) -> Lazy:
        keys = [self.keys[number] for number in numbers]
        return Lazy(List(*map(TaskRef, keys)), cull(self.graph, keys)[0])


def compute(values: Sequence[Lazy], get: Any = None, name: str = "read") -> list[Any]:
    """Several values, by a scheduler's ``get`` or else on the current one."""
    graph = TaskGraph()
    refs = {
        number: graph.include(value.shared(graph.key(name, number)))
        for number, value in enumerate(values)
    }
    return list(run(graph, refs, get=get).values())


def token_of(*parts: Any) -> str:
    """A short hash of arrays, and of values with a faithful repr."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype == object:
            part = part.tolist()
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        digest.update(b"|")
    return digest.hexdigest()[:32]
