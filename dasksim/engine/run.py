"""Running tasks now, on whichever scheduler is current, and seeing each result as it comes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask.local
import dask.threaded
from dask.callbacks import Callback
from dask.core import get_dependencies
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.system import CPU_COUNT

from dasksim.core.source import scheduler


def current_client() -> Any:
    """The `distributed.Client` that computations go to, or None under a local scheduler."""
    owner = getattr(scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def in_this_process() -> bool:
    """Whether tasks run here, on the objects themselves and not on pickled copies."""
    return scheduler() in (dask.threaded.get, dask.local.get_sync)


def cores() -> int:
    """How many tasks the current scheduler runs at once."""
    if (client := current_client()) is not None:
        return max(sum(client.nthreads().values()), 1)
    if scheduler() is dask.local.get_sync:
        return 1
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def run(
    tasks: Mapping[Any, Any],
    keys: Sequence[Any],
    receive: Callable[[Any, Any], None],
    urgency: Mapping[Any, float] | None = None,
) -> None:
    """Compute ``keys``, on which no task depends, passing each and its result to ``receive``.

    Keys with an ``urgency``, and the tasks that they need, start first, the highest foremost.
    """
    if not keys:
        return
    priorities = _inherited(tasks, urgency or {})
    if (client := current_client()) is not None:
        _run_on_cluster(client, tasks, keys, receive, priorities)
        return
    wanted = set(keys)

    def started(_graph: Any, state: Any) -> None:
        state["ready"].sort(key=priorities.__getitem__)  # a stack: the last runs first

    def finished(key: Any, result: Any, _graph: Any, state: Any, _worker: Any) -> None:
        if key in wanted:
            receive(key, result)
            state["cache"][key] = None  # or the scheduler would hold every result to the end

    hooks = [*Callback.active, Callback(start_state=started, posttask=finished)._callback]
    # Without fusion, which would rename the tasks of the process scheduler.
    scheduler()(tasks, list(keys), callbacks=hooks, optimize_graph=False)


def _inherited(tasks: Mapping[Any, Any], urgency: Mapping[Any, float]) -> dict[Any, float]:
    """For each task, the highest urgency of the keys that need it; 0 for the rest."""
    priorities: dict[Any, float] = defaultdict(float)
    for key in sorted(urgency, key=urgency.__getitem__, reverse=True):
        stack = [key]
        while stack:
            if (needed := stack.pop()) not in priorities:
                priorities[needed] = urgency[key]
                stack.extend(get_dependencies(tasks, needed))
    return priorities


def _run_on_cluster(
    client: Any,
    tasks: Mapping[Any, Any],
    keys: Sequence[Any],
    receive: Callable[[Any, Any], None],
    priorities: dict[Any, float],
) -> None:
    from distributed import as_completed

    layer = MaterializedLayer(tasks, {"priority": priorities.__getitem__} if priorities else None)
    graph = HighLevelGraph({"dasksim": layer}, {"dasksim": set()})
    futures = client.get(graph, list(keys), sync=False)
    try:
        for batch in as_completed(futures, loop=client.loop).batches():
            for future, result in zip(batch, client.gather(batch), strict=True):
                receive(future.key, result)
                future.release()
    finally:
        # Dropping the futures stops the work, unless another client wants the same tasks.
        for future in futures:
            future.release()
