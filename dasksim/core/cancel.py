"""Stopping work that nobody waits for any more.

Neither Ctrl-C nor a dropped future stops a task that has started, so long loops ask. This module
imports no Dask: a small pair is solved without it.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

# A check for each run that this thread works for, outermost first.
_checks: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("dasksim_checks", default=())


class Cancelled(BaseException):
    """Ends a task whose run is over. Like `KeyboardInterrupt`, it passes ``except Exception``."""


def checkpoint() -> None:
    """Raise if the run that this thread works for was interrupted, has failed or was dropped.

    A loop that can last calls this at least once a second. It takes about a microsecond.
    """
    for check in _current_checks():
        check()


@contextmanager
def cancellable() -> Iterator[None]:
    """Once this block is left, `checkpoint` raises in the threads that copied its context."""
    over = threading.Event()

    def check() -> None:
        if over.is_set():
            raise Cancelled

    token = _checks.set((*_current_checks(), check))
    try:
        yield
    finally:
        over.set()
        _checks.reset(token)


def current_worker() -> Any:
    """The `distributed.Worker` whose task this thread is running, or None."""
    if get_worker := getattr(sys.modules.get("distributed"), "get_worker", None):
        with suppress(ValueError):
            return get_worker()
    return None


def waiting() -> AbstractContextManager[Any]:
    """A task that waits for others must give up its worker's thread, or they may never start."""
    return sys.modules["distributed"].worker_client() if current_worker() else nullcontext()


def _current_checks() -> tuple[Callable[[], None], ...]:
    if (worker := current_worker()) is None:
        return _checks.get()
    # Not the context's own checks: a worker in this process may have copied those of any run.
    return (partial(_check_task, worker, worker.get_current_task()),)


def _check_task(worker: Any, key: Any) -> None:
    from distributed import Reschedule

    if getattr(worker.state.tasks.get(key), "state", None) == "cancelled":
        # Not an error, which would become the task's result if it were wanted again just now.
        raise Reschedule
