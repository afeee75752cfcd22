"""A store's keys as the objects of a Zarr store, asked for many at a time."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, cast

from zarr.abc.store import Store
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import FsspecStore

_T = TypeVar("_T")


class Objects:
    """The same methods as `Folder`."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def get_all(self, keys: Iterable[str]) -> list[bytes | None]:
        return self._run(_together([_fetched(self.store, key) for key in keys]))

    def put_all(self, values: Mapping[str, bytes]) -> None:
        buffer = default_buffer_prototype().buffer
        writes = [self.store.set(key, buffer.from_bytes(value)) for key, value in values.items()]
        self._run(_together(writes))

    def delete(self, key: str) -> None:
        self._run(self.store.delete(key))

    def keys(self, prefix: str) -> list[str]:
        return self._run(_listed(self.store.list_prefix(prefix)))

    def entries(self) -> list[str]:
        return self._run(_listed(self.store.list_dir("")))

    def _run(self, call: Coroutine[Any, Any, _T]) -> _T:
        if isinstance(self.store, FsspecStore):
            self.store.fs.invalidate_cache()  # a remembered listing hides what others have written
        return sync(call)


async def _together(calls: list[Coroutine[Any, Any, _T]]) -> list[_T]:
    """Every call ends before the first failure is raised, so none outlives a clean-up."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return cast("list[_T]", results)


async def _fetched(store: Store, key: str) -> bytes | None:
    with suppress(FileNotFoundError):
        value = await store.get(key, default_buffer_prototype())
        return None if value is None else value.to_bytes()
    return None


async def _listed(keys: AsyncIterator[str]) -> list[str]:
    with suppress(FileNotFoundError):
        return [key async for key in keys]
    return []
