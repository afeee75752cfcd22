"""What Zarr's stores lack: a way to call them, exact deletes, exclusive creation, and fsync."""

import asyncio
import concurrent.futures
import os
import uuid
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import zarr
from zarr.abc.buffer import Buffer
from zarr.abc.store import Store
from zarr.buffer import default_buffer_prototype
from zarr.storage import FsspecStore, LocalStore, MemoryStore, WrapperStore

_T = TypeVar("_T")


def wait_for(call: Coroutine[Any, Any, _T]) -> _T:
    """Run a call on Zarr's event loop, which a store's connections are bound to."""
    future = asyncio.run_coroutine_threadsafe(call, _zarr_loop(os.getpid()))
    try:
        return future.result()
    finally:
        concurrent.futures.wait([future])  # after an interrupt too, no write outlives a clean-up


@cache
def _zarr_loop(_process: int) -> asyncio.AbstractEventLoop:
    """Zarr does not publish its loop, but calls any store from it."""
    loops = []

    class Probe(MemoryStore):
        async def set(self, *_: Any) -> None:
            loops.append(asyncio.get_running_loop())

    zarr.create_group(Probe())
    return loops[0]


def as_buffer(value: bytes) -> Buffer:
    return default_buffer_prototype().buffer.from_bytes(value)


def innermost(store: Any) -> Any:
    """The store that does the work of any wrappers."""
    return innermost(store._store) if isinstance(store, WrapperStore) else store


async def delete(store: Store, key: str) -> None:
    """Delete one key. An `FsspecStore` would take ``[]*?`` in its own path for a glob."""
    if isinstance(inner := innermost(store), FsspecStore):
        with suppress(FileNotFoundError):
            await inner.fs._rm_file(f"{inner.path}/{key}")
    else:
        await store.delete(key)


async def create(store: Store, key: str, value: bytes) -> None:
    """Write a key unless it exists, in one step at the server."""
    with suppress(FileExistsError):
        if isinstance(inner := innermost(store), FsspecStore):  # Zarr would look, and then write
            await inner.fs._pipe_file(f"{inner.path}/{key}", value, mode="create")
        elif isinstance(inner, LocalStore):  # Zarr would need hard links, which some disks lack
            (path := inner.root / key).parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(value)
        else:
            await store.set_if_not_exists(key, as_buffer(value))


class DurableStore(LocalStore):
    """A folder in which a file replaces another only once it is on the disk."""

    async def set(self, key: str, value: Buffer) -> None:
        draft = f"{key.removesuffix('.json')}.{uuid.uuid4().hex}.partial"
        await super().set(draft, value)
        await asyncio.to_thread(self._settle, draft, key)

    def _settle(self, draft: str, key: str) -> None:
        with (self.root / draft).open("r+b") as file:
            os.fsync(file.fileno())
        os.replace(self.root / draft, self.root / key)
        for parent in Path(key).parents:
            with suppress(OSError):  # Windows opens no folder, and network disks sync their own
                folder = os.open(self.root / parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)


def look_again(path: Path) -> None:
    """Have a network file system ask its server about a path, whatever it remembers of it.

    NFS does so for the names in a folder that is opened, and FUSE for the name of a new link.
    Linking to a folder always fails, so nothing changes.
    """
    if path.parent != path and not os.path.isdir(path.parent):
        look_again(path.parent)
    with suppress(OSError):
        os.close(os.open(path.parent, os.O_RDONLY))
        os.link(path.parent, path)
