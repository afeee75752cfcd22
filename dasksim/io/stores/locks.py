"""One writer at a time, on any file system or object store.

The lock is a key that is created only if it is absent, which the server decides; ``flock`` would
not cross nodes. It is abandoned if it names a process of this machine that has ended, or if its
holder's heartbeat stands still, so no clocks are compared.

The heartbeat is another key, and a lock is never replaced: NFS and FUSE move an open file aside
before they rename another over it, and for that moment the lock would be free.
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

from dasksim.core.cancel import checkpoint, waiting
from dasksim.errors import StoreError
from dasksim.io.stores import backends
from dasksim.io.stores.location import FILES, GROUP, LOCK, Location

#: Seconds between heartbeats, and how many must be missed before a lock counts as abandoned.
_BEAT, _MISSED = 2.0, 15
_LOOKS_A_BEAT = 10
_HEARTBEAT = f"{FILES}/heartbeat"

#: The tokens of this process's writers.
_writing: set[str] = set()


class _Holder(NamedTuple):
    token: str
    job: str | None
    host: str
    machine: str
    pid: int
    started: float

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
                target.put_all({_HEARTBEAT: uuid.uuid4().bytes})

    def release() -> None:
        with suppress(StoreError):  # a lock that stays only delays the next writer
            target.delete_all([_HEARTBEAT])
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
    def delete(name: str) -> None:
        location.each("write", lambda root, _: backends.delete(root.store, name), [None])

    mine = json.dumps(me._asdict()).encode()
    while True:
        location.each("write", lambda root, _: backends.create(root.store, key, mine), [None])
        if location.get(key) == mine:
            return
        with waiting():
            abandoned = _outwait(location, key, me)
        if abandoned is not None:
            # Of all who find a lock abandoned, only the holder of a second lock may delete it.
            _acquire(location, second := f"{key}+", me)
            try:
                if location.get(key) == abandoned:
                    delete(key)
            finally:
                delete(second)


def _outwait(location: Location, key: str, me: _Holder) -> bytes | None:
    """A lock's bytes once it is abandoned, or None once it is released."""
    last, still, told = None, 0, False
    while (lock := (seen := location.get_all([key, _HEARTBEAT]))[0]) is not None:
        holder = _parsed(lock)
        alive, still = holder and holder.is_alive(), (still + 1) * (seen == last)
        if alive is False or (not alive and still >= _MISSED * _LOOKS_A_BEAT):
            return lock
        if holder and (alive or last not in (None, seen)):
            who = f"{location} is being written by another process ({holder.pid} on {holder.host})"
            if me.job is None or holder.job != me.job:
                raise StoreError(who)
            if not told:
                logging.getLogger("dasksim").warning("%s with the same job; waiting for it", who)
                told = True
        last = seen
        checkpoint()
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
