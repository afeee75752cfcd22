"""The runner: computing tasks now, on the current scheduler, and seeing each result as it comes."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.core import get_dependencies
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.local import get_sync
from dask.system import CPU_COUNT
from dask.task_spec import TaskRef

from dasksim.core.cancel import cancellable, checkpoint, waiting
from dasksim.core.graph import Graph, TaskGraph

Label = TypeVar("Label")
Receive = Callable[[Any, Any], None]

_POLL_SECONDS = 0.2


def run(
    graph: TaskGraph,
    refs: Mapping[Label, TaskRef],
    receive: Callable[[Label, Any], None] | None = None,
    urgency: Mapping[Label, float] | None = None,
    *,
    get: Any = None,
) -> dict[Label, Any]:
    """Compute some tasks of a graph, and return their results under the labels that ``refs`` has.

    If it fails or is interrupted, its other tasks stop at their next `checkpoint`.

    Parameters
    ----------
    graph, refs
    receive : is given each label and result as it comes, one at a time, and then none is kept
    urgency : these tasks, and those that they need, start first; the highest foremost
    get : a scheduler to use in place of the current one, such as `on_threads`
    """
    if not refs:
        return {}
    get, results = get or scheduler(), dict.fromkeys(() if receive else refs)
    how = graph.tasks, refs, receive or results.__setitem__
    if (client := _client_of(get)) is not None:
        _on_cluster(client, *how, urgency or {})
    elif get not in (on_threads, in_this_thread, get_sync):
        _elsewhere(get, *how)
    elif receive or urgency:
        _in_this_process(get, *how, urgency or {})
    else:
        return dict(zip(refs, get(graph.tasks, [ref.key for ref in refs.values()]), strict=True))
    return results


def scheduler() -> Any:
    """The ``get`` function of the user's scheduler; threads by default."""
    get = get_scheduler()
    return on_threads if get in (None, dask.threaded.get) else get


def current_client() -> Any:
    """The `distributed.Client` that computations go to, or None under a local scheduler."""
    return _client_of(scheduler())


def in_this_process() -> bool:
    """Whether tasks run here, on the objects themselves and not on pickled copies."""
    return scheduler() in (on_threads, get_sync)


def cores() -> int:
    """How many tasks the current scheduler runs at once."""
    if (client := current_client()) is not None:
        return max(sum(client.nthreads().values()), 1)
    return 1 if scheduler() is get_sync else _threads()


def on_threads(tasks: Any, keys: Any, num_workers: int | None = None, **options: Any) -> Any:
    """Dask's threaded scheduler on a pool of its own, so that no task outlives the call."""
    with _Pool(num_workers or _threads()) as pool, cancellable():
        options.setdefault("pool", dask.config.get("pool", None) or pool)
        return dask.threaded.get(tasks, keys, **options)


def in_this_thread(tasks: Any, keys: Any) -> Any:
    """Dask's synchronous scheduler, for a step of other work: so no callback hears of it."""
    return get_sync(tasks, keys, callbacks=())


def _leave_parents_scheduler() -> None:
    """A forked child has none of the threads of Dask's pool, or of a client: it would hang."""
    chosen = dask.config.get("scheduler", None)
    if chosen in (None, "threads", "threading", "distributed", "dask.distributed") or hasattr(
        chosen, "scheduler_info"
    ):
        dask.config.set(scheduler=on_threads)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_parents_scheduler)


class _Pool(ThreadPoolExecutor):
    """Threads that work in their caller's context, where `checkpoint` looks."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(copy_context().run, fn, *args, **kwargs)


def _threads() -> int:
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def _client_of(get: Any) -> Any:
    owner = getattr(get, "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def _in_this_process(
    get: Any,
    tasks: Graph,
    refs: Mapping[Any, TaskRef],
    receive: Receive,
    urgency: Mapping[Any, float],
) -> None:
    """A last task hands each result over, since Dask would hold all that it is asked for."""
    labels = sorted(refs, key=lambda label: -urgency.get(label, 0))
    lock, graph = threading.Lock(), TaskGraph()

    def hand_over(number: int, result: Any) -> None:
        with lock:
            receive(labels[number], result)

    ends = [graph.call(hand_over, number, refs[label]) for number, label in enumerate(labels)]
    if urgency:
        # Local schedulers have no priorities, but they work along a chain from its start. Each
        # link takes in twice as many tasks as the last, so the chain is short.
        cuts = {0, len(urgency), len(ends), *(2**n for n in range(len(ends).bit_length()))}
        chain: list[TaskRef] = []
        for start, stop in pairwise(sorted(cuts)):
            chain = [graph.call(len, chain + ends[start:stop])]
        ends = chain
    get({**tasks, **graph.tasks}, [end.key for end in ends])


def _elsewhere(get: Any, tasks: Graph, refs: Mapping[Any, TaskRef], receive: Receive) -> None:
    """On processes, or a scheduler of the user's, which may call no callbacks."""
    labels, keys = _labels_by_key(refs), [ref.key for ref in refs.values()]

    def finished(key: Any, result: Any, *_: Any) -> None:
        for label in labels.pop(key, ()):
            receive(label, result)

    with Callback(posttask=finished):
        results = get(tasks, keys, optimize_graph=False)  # fusion would rename the tasks
    for key, result in zip(keys, results, strict=True):
        finished(key, result)


def _on_cluster(
    client: Any,
    tasks: Graph,
    refs: Mapping[Any, TaskRef],
    receive: Receive,
    urgency: Mapping[Any, float],
) -> None:
    priorities = _inherited(tasks, {refs[label].key: urgency[label] for label in urgency})
    layer = MaterializedLayer(tasks, {"priority": priorities.__getitem__} if priorities else None)
    graph = HighLevelGraph({"dasksim": layer}, {"dasksim": set()})
    labels, done = _labels_by_key(refs), SimpleQueue[Any]()
    with waiting():
        futures = client.get(graph, list(labels), sync=False)
        try:
            for future in futures:
                future.add_done_callback(done.put)
            while labels:
                batch = _next_batch(done)
                for future, result in zip(batch, client.gather(batch), strict=True):
                    for label in labels.pop(future.key):
                        receive(label, result)
                    future.release()
        finally:
            # Dropping the futures stops the work, unless another client wants the same tasks.
            for future in futures:
                future.release()


def _next_batch(done: SimpleQueue[Any]) -> list[Any]:
    """All that is in a queue, once anything is. Meanwhile this run may itself be cancelled."""
    while True:
        checkpoint()
        with suppress(Empty):
            return [done.get(timeout=_POLL_SECONDS), *(done.get() for _ in range(done.qsize()))]


def _labels_by_key(refs: Mapping[Any, TaskRef]) -> dict[Any, list[Any]]:
    labels = defaultdict(list)
    for label, ref in refs.items():
        labels[ref.key].append(label)
    return labels


def _inherited(tasks: Graph, urgency: Mapping[Any, float]) -> dict[Any, float]:
    """For each task, the highest urgency of the keys that need it; 0 for the rest."""
    priorities: dict[Any, float] = defaultdict(float)
    for key in sorted(urgency, key=urgency.__getitem__, reverse=True):
        stack = [key]
        while stack:
            if (needed := stack.pop()) not in priorities:
                priorities[needed] = urgency[key]
                stack.extend(get_dependencies(tasks, needed))
    return priorities
