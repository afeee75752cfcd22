"""Values that are yet to be computed, as nodes to nest in Dask tasks."""

import hashlib
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import dask.base
import dask.local
import dask.threaded
import numpy as np
from dask.core import flatten
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from dasksim.core.block import Array

Graph: TypeAlias = dict[Any, Any]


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

    def evaluate(self, get: Any = None) -> Any:
        """The value, by a scheduler's ``get`` or else in this thread."""
        if not self.graph:
            return self.node()
        node, graph = self.shared(f"read-sets-{uuid.uuid4().hex}")
        if get is None and all(isinstance(each, DataNode) for each in self.graph.values()):
            values = {key: data.value for key, data in self.graph.items()}
            return values[node.key] if node is self.node else self.node(values)
        return (get or dask.local.get_sync)(graph, [node.key])[0]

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


def scheduler() -> Any:
    """The ``get`` function of the user's scheduler; threads by default."""
    return dask.base.get_scheduler() or dask.threaded.get


def token_of(*parts: Any) -> str:
    """A short hash of arrays, and of values with a faithful repr."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype == object:
            part = part.tolist()
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        digest.update(b"|")
    return digest.hexdigest()[:32]


def dask_array(name: str, chunks: Sequence[Lazy], sizes: tuple[int, ...], meta: Array) -> Any:
    """Chunks of ``sizes`` rows, each otherwise like ``meta``, as one array."""
    import dask.array as da

    if not chunks:
        return da.from_array(meta)
    tail = meta.shape[1:]
    like = da.empty((sum(sizes), *tail), dtype=meta.dtype, chunks=(sizes, *tail), name=name)
    keys = flatten(like.__dask_keys__())
    graph = Lazy.all([chunk.shared(key) for key, chunk in zip(keys, chunks, strict=True)]).graph
    # Unlike Array(graph, ...), this protocol works with array.query-planning both on and off.
    rebuild, args = like.__dask_postpersist__()
    return rebuild(graph, *args)
