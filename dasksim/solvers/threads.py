"""The cores that one large pair may use."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from dasksim.core.cancel import cancellable, checkpoint

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_MOST = 16  # passes over the arcs gain little from more, as the pivots use one
_alone = ContextVar("dasksim_alone", default=False)


@contextmanager
def alone() -> Iterator[None]:
    """Declare that the pair solved in this block is not one of many."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def thread_count() -> int:
    """Every core for a pair that is `alone` on a program's main thread; otherwise one.

    Another thread or a child process belongs to a pool, whose other members need the cores.
    """
    main = threading.current_thread() is threading.main_thread()
    if not (_alone.get() and main) or multiprocessing.parent_process():
        return 1
    from dask.system import cpu_count

    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cpu_count(), int(allowed) if allowed.isdecimal() else _MOST))


def spread(
    work: Callable[[int, Item], Outcome], items: Iterable[Item], threads: int
) -> list[Outcome]:
    """``work(thread, item)`` for each item, in order. The threads take turns along the items."""
    listed, outcomes = list(items), {}

    def take_share(thread: int) -> None:
        for k in range(thread, len(listed), threads):
            checkpoint()
            outcomes[k] = work(thread, listed[k])

    if min(threads, len(listed)) <= 1:
        take_share(0)
    else:
        with ThreadPoolExecutor(threads - 1) as pool, cancellable():
            others = [pool.submit(copy_context().run, take_share, k) for k in range(1, threads)]
            take_share(0)
            for other in others:
                other.result()
    return [outcomes[k] for k in range(len(listed))]


@contextmanager
def meanwhile(work: Callable[[], Outcome], threaded: bool) -> Iterator[Callable[[], Outcome]]:
    """Yield a function that returns the outcome of some work, which may begin now on a thread."""
    if not threaded:
        yield cache(work)
        return
    with ThreadPoolExecutor(1) as pool, cancellable():
        yield pool.submit(copy_context().run, work).result
