"""Following a lazy result's computation, which the user starts and Dask runs.

Its tasks are known by a word in their keys, which survives Dask's fusion. On a local scheduler a
callback shows their progress, and stops them after Ctrl-C. On a cluster the scheduler counts them.
"""

import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import dask
from dask.callbacks import Callback
from dask.task_spec import Task

from dasksim.core.cancel import cancellable, current_worker
from dasksim.core.run import current_client
from dasksim.engine.progress import Progress, Work

_MARKED = re.compile("dasksim-[a-z]+-lazy")


def watched(token: str) -> str:
    """The token for the graph of a lazy result, whose computations are followed from now on."""
    _LOCAL.register()
    # A client that is closed or asynchronous, or a scheduler that refuses plugins, shows nothing.
    with suppress(Exception):
        client = None if current_worker() else current_client()
        if client is not None and client not in _clients:
            from dasksim.engine.counting import TaskCounter, topic_of

            client.register_plugin(TaskCounter(_MARKED))
            client.subscribe_topic(topic_of(client.id), _Subscriber())
            _clients.add(client)
    return f"lazy-{token}"


def _progress(tasks: int) -> Progress:
    show = dask.config.get("dasksim.progress", True) and not current_worker()
    return Progress(Work(tasks, tasks), show=bool(show), unit="tasks")


class _LocalWatcher(Callback):
    """One callback serves every thread, so what it knows of a computation is in the context."""

    _current: ContextVar[Any] = ContextVar("dasksim_computation", default=None)

    def _start(self, graph: Mapping[Any, Any]) -> None:
        keys = {key for key in graph if _MARKED.search(str(key)) and isinstance(graph[key], Task)}
        stack, progress = ExitStack(), None
        if keys:
            progress = stack.enter_context(_progress(len(keys)))
            stack.enter_context(cancellable())
        stack.callback(self._current.reset, self._current.set((keys, progress, stack)))

    def _posttask(self, key: Any, *_: Any) -> None:
        keys, progress, _stack = self._current.get()
        if key in keys:
            progress.advance(Work(1, 1))

    def _finish(self, *_: Any) -> None:
        self._current.get()[-1].close()


class _Subscriber:
    """Shows what a `TaskCounter` reports."""

    def __init__(self) -> None:
        self._stack = ExitStack()

    def __call__(self, event: tuple[float, Any]) -> None:
        done, total = event[1]
        if done:
            steps = done - self._progress.done.pairs
            self._progress.advance(Work(steps, steps))
        else:
            self._stack.close()
            self._progress: Progress = self._stack.enter_context(_progress(total))


_LOCAL = _LocalWatcher()  # type: ignore[no-untyped-call]
_clients: WeakSet[Any] = WeakSet()
