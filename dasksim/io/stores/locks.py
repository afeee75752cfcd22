"""One writer at a time, on any file system or object store.

The lock is a key that is created only if it is absent, which the server decides; ``flock`` would
not cross nodes. Its holder keeps rewriting it. It is abandoned if it names a process of this
machine that has ended, or if it stands still, so no clocks are compared.
"""

import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import psutil

from dasksim.errors import StoreError
from dasksim.io.stores import backends
from dasksim.io.stores.location import GROUP, LOCK, Location

#: Seconds between rewrites of a lock, and how many must be missed before it counts as abandoned.
_BEAT, _MISSED = 2.0, 15
_LOOKS_A_BEAT = 10

#: The tokens of this process's writers.
_writing: set[str] = set()


class _Holder(NamedTuple):
    token: str
    job: str | None
    host: str
    machine: str
    pid: int
    started: float
    beat: str = ""

    def encoded(self) -> bytes:
        return json.dumps(self._replace(beat=uuid.uuid4().hex)._asdict()).encode()

    def is_alive(self) -> bool | None:
        """None if only its own machine could tell."""
        if self.machine != _machine():
            return None
        if self.pid == os.getpid():
            return self.token in _writing
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self.pid)
            return bool(process.create_time() == self.started and process.status() != "zombie")
        return False


@contextmanager
def exclusive(location: Location, job: str | None = None) -> Iterator[Location]:
    """Be the only writer, through the location that this yields.

    A second writer is refused, unless both run the same ``job``: then it waits its turn.
    """
    token, done, process = uuid.uuid4().hex, threading.Event(), psutil.Process()
    me = _Holder(token, job, socket.gethostname(), _machine(), process.pid, process.create_time())
    target = replace(location, writer=token)

    def beat() -> None:
        while not done.wait(_BEAT):
            with suppress(StoreError):
                target.put_all({LOCK: me.encoded()})

    def release() -> None:
        with suppress(StoreError):  # a lock that stays only delays the next writer
            target.delete_all([LOCK])
        target.prune(made)

    made = "" if location.path and not location.path.exists() else GROUP
    with ExitStack() as stack:
        _writing.add(token)
        stack.callback(_writing.remove, token)
        _acquire(target, LOCK, me)
        stack.callback(release)
        (thread := threading.Thread(target=beat, daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield target


def _acquire(location: Location, key: str, me: _Holder) -> None:
    while True:
        mine = me.encoded()
        location.each("write", lambda root, new: backends.create(root.store, key, new), [mine])
        if location.get(key) == mine:
            return
        if (abandoned := _outwait(location, key, me)) is None:
            continue
        # Of all who find a lock abandoned, only the holder of a second lock may replace it.
        _acquire(location, second := f"{key}+", me)
        try:
            if location.get(key) == abandoned:
                value = backends.as_buffer(mine)
                location.each("write", lambda root, new: (root / key).set(new), [value])
                return
        finally:
            location.each("write", lambda root, old: backends.delete(root.store, old), [second])


def _outwait(location: Location, key: str, me: _Holder) -> bytes | None:
    """A lock's bytes once it is abandoned, or None once it is released."""
    last, still, told = None, 0, False
    while (seen := location.get(key)) is not None:
        holder = _parsed(seen)
        alive, still = holder and holder.is_alive(), (still + 1) * (seen == last)
        if alive is False or (not alive and still >= _MISSED * _LOOKS_A_BEAT):
            return seen
        if holder and (alive or last not in (None, seen)):
            who = f"{location} is being written by another process ({holder.pid} on {holder.host})"
            if me.job is None or holder.job != me.job:
                raise StoreError(who)
            if not told:
                logging.getLogger("dasksim").warning("%s with the same job; waiting for it", who)
                told = True
        last = seen
        time.sleep(_BEAT / _LOOKS_A_BEAT)
    return None


def _parsed(lock: bytes) -> _Holder | None:
    with suppress(TypeError, ValueError):
        return _Holder(**json.loads(lock))
    return None


def _machine() -> str:
    """The same for processes that can see each other: one boot, one container and one user."""
    container = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return f"{socket.gethostname()} {psutil.boot_time()} {container} {psutil.Process().username()}"
