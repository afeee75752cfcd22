"""The graph builder: Dask tasks as they are added, and lazy arrays of their results."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import cloudpickle
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, GraphNode, List, Task, TaskRef

if TYPE_CHECKING:
    import dask.array as da

#: Dask tasks by their keys.
Graph: TypeAlias = dict[Any, Any]
#: An argument that Dask evaluates for a task: another task's result, or a task nested in it.
Node: TypeAlias = GraphNode | TaskRef
#: The sizes of an array's chunks along each axis.
Chunks: TypeAlias = tuple[tuple[int, ...], ...]

# A value that pickles larger than this goes to each worker once, instead of with every task.
_INLINE_BYTES = 20_000


class Readable(Protocol):
    """A source of sets or of rows."""

    def load(self, start: int, stop: int) -> tuple[Any, Graph]:
        """A node that reads a run of them, and the tasks that it needs."""


class TaskGraph:
    """Tasks as they are added.

    Parameters
    ----------
    token : stands for all that the results depend on, so that a scheduler may reuse them.
        By default it is random, and nothing is reused.
    """

    def __init__(self, token: str | None = None) -> None:
        self.token = token or uuid.uuid4().hex
        self.tasks: Graph = {}
        self._made: dict[Any, Any] = {}
        self._calls: dict[str, tuple[Any, int, int]] = {}

    def scope(self, *details: int) -> "TaskGraph":
        """A builder that adds to the same graph, with keys of its own: as for one pair."""
        inner = TaskGraph("-".join([self.token, *map(str, details)]))
        inner.tasks, inner._made, inner._calls = self.tasks, self._made, self._calls
        return inner

    def key(self, name: str, *index: int) -> tuple[Any, ...]:
        """The key of a task. Dask's dashboard groups tasks by ``name``, which is letters only."""
        return (f"dasksim-{name}-{self.token}", *index)

    def add(
        self, name: str, index: tuple[int, ...], function: Callable[..., Any], *args: Any
    ) -> TaskRef:
        """Add a task. Nodes among ``args``, alone or in a list, are evaluated for it."""
        return self._put(self.key(name, *index), function, *args)

    def call(self, function: Callable[..., Any], *args: Any) -> TaskRef:
        """Add a task that is named after its function, and numbered."""
        last, group, number = self._calls.get(self.token, (None, 0, 0))
        # Dask queues a group of tasks only if it has few inputs, so each pass is a new group.
        group += function != last
        self._calls[self.token] = function, group, number + 1
        (name,) = self.key(function.__name__.lower().replace("_", ""))
        return self._put((f"{name}-{group}", number), function, *args)

    def include(self, value: tuple[Any, Graph]) -> Any:
        """The node of a `Lazy` value. The tasks that it needs join this graph."""
        node, needed = value
        self.tasks.update(needed)
        return node

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """What ``make`` returned the first time that this graph was asked for ``key``."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def read(self, source: Readable, span: range) -> Any:
        """A node that reads a run of a source, where it can inside the task that is given it."""
        key = id(source), span
        return self.once(key, lambda: self.include(source.load(span.start, span.stop)))

    def share(self, name: str, value: object) -> Any:
        """What to pass to tasks for the value called ``name``, which many of them need."""
        key = self.key(name, 0)

        def node() -> Any:
            if len(cloudpickle.dumps(value)) <= _INLINE_BYTES:
                return value
            return self.include((TaskRef(key), {key: DataNode(key, value)}))

        return self.once(key, node)

    def array(
        self,
        name: str,
        calls: Iterable[tuple[tuple[int, ...], tuple[Any, ...]]],
        chunks: Chunks,
        dtype: Any = np.float64,
    ) -> "da.Array":
        """A lazy array whose chunk at each index is made by a call: ``(function, *args)``."""
        import dask.array as da

        (label,), (base,) = self.key(name), self.key("job")
        like = da.empty(tuple(map(sum, chunks)), dtype=dtype, chunks=chunks, name=label)
        if like.name != label:  # under query planning, all empty arrays of a shape share keys
            meta = np.empty((0,) * len(chunks), dtype)
            like = like.map_blocks(np.empty_like, label, name=label, dtype=dtype, meta=meta)
        top = next(flatten(like.__dask_keys__()))[0]
        layer = {(top, *index): Task((top, *index), *call) for index, call in calls}
        graph = _Layers({base: self.tasks, top: layer}, {base: set(), top: {base}})
        # Unlike Array(graph, ...), this protocol works with array.query-planning on and off.
        rebuild, args = like.__dask_postpersist__()
        array: da.Array = rebuild(graph, *args)
        return array

    def _put(self, key: Any, function: Callable[..., Any], *args: Any) -> TaskRef:
        self.tasks[key] = nested(function, *args, key=key)
        return TaskRef(key)


def nested(function: Callable[..., Any], *args: Any, key: Any = None) -> Task:
    """A call that is made inside whichever task is given it."""
    return Task(key, function, *(List(each) if type(each) is list else each for each in args))


class _Layers(HighLevelGraph):
    """A graph that is known by its layers' names, so that naming it pickles no points."""

    layers: Mapping[str, Any]

    def __dask_tokenize__(self) -> list[str]:
        return list(self.layers)
