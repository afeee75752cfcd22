"""Keeping a second writer out of a store.

A folder is locked by the operating system, until the process ends. Where that cannot be done, as
in an object store, a writer leaves a *mark* and keeps changing it. A mark that stands still was
left by a writer that died. No clocks are compared, so they need not agree.
"""

import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dasksim.errors import StoreError
from dasksim.io.stores.folder import remove_if_empty
from dasksim.io.stores.location import MARK, Location

#: Seconds between changes of a mark, and how many must be missed before it counts as abandoned.
_BEAT, _MISSED = 2.0, 15


@contextmanager
def exclusive(location: Location) -> Iterator[Location]:
    """Be the only writer, through the location that this yields."""
    with ExitStack() as stack:
        try:
            locked = location.path is not None and _lock(location.path, stack)
        except BlockingIOError:
            raise _taken(location) from None
        yield location if locked else stack.enter_context(_marked(location))


def _lock(path: Path, stack: ExitStack) -> bool:
    """Whether the file system has locks. A folder made for one goes again if it stays empty."""
    try:
        import fcntl

        is_new = not path.exists()
        path.mkdir(parents=True, exist_ok=True)
        stack.callback(os.close, folder := os.open(path, os.O_RDONLY))
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except (ImportError, OSError):
        return False
    if is_new:
        stack.callback(remove_if_empty, path)
    return True


@contextmanager
def _marked(location: Location) -> Iterator[Location]:
    """Each writer marks first and looks second, so of two at least one sees the other."""
    mine, done = f"{MARK}{uuid.uuid4().hex}", threading.Event()

    guarded = location.guarded(mine)

    def beat() -> None:
        while not done.wait(_BEAT):
            with suppress(StoreError):
                guarded.put(mine, uuid.uuid4().bytes)

    location.put(mine, b"new")
    (thread := threading.Thread(target=beat, daemon=True)).start()
    try:
        _outwait(location, [key for key in _marks(location) if key != mine])
        yield guarded
    finally:
        done.set()
        thread.join()
        with suppress(StoreError):  # a mark that stays only delays the next writer
            location.delete(mine)


def _marks(location: Location) -> list[str]:
    return [entry for entry in location.entries() if entry.startswith(MARK)]


def _outwait(location: Location, marks: list[str]) -> None:
    """Remove these marks if they are abandoned, and refuse if any is alive."""
    first = location.get_all(marks)
    for _ in range(_MISSED if marks else 0):
        time.sleep(_BEAT)
        if location.get_all(marks) != first:
            raise _taken(location)
    for mark in marks:
        location.delete(mark)


def _taken(location: Location) -> StoreError:
    return StoreError(f"{location} is being written by another process")
