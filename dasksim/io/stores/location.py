"""Where a store is, and its keys as bytes. No message or repr shows a credential."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import zarr
from zarr.abc.store import Store
from zarr.buffer import default_buffer_prototype
from zarr.storage import FsspecStore, LocalStore, MemoryStore, StorePath, ZipStore

from dasksim.errors import InputError, StoreError
from dasksim.io.stores import backends

METADATA = "zarr.json"

#: The group that marks a store as ours, and the folder in it for our own files. That folder is an
#: empty array, because Zarr's readers warn of a group's other files, and never look inside arrays.
GROUP = "_dasksim"
FILES = f"{GROUP}/files"
LOCK = f"{FILES}/writer"

_URL_SECRETS = re.compile(r"(?<=://)(?:[^/]*|[^/:]*:[^@]*)@|\?.*")
_T = TypeVar("_T")


def locate(store: Any, storage_options: Mapping[str, Any] | None = None) -> "Location":
    """The location of a path, an fsspec URL or a Zarr store. Nothing is touched yet."""
    if isinstance(store, Location):
        return store
    if isinstance(store, str) and "://" in store and not store.startswith("file://"):
        return Location(store, dict(storage_options or {}))
    if storage_options:
        raise InputError("storage_options apply only to a URL, such as s3://bucket/sets.zarr")
    if isinstance(store, str | os.PathLike) and os.fspath(store):
        # Absolute, because a worker has its own working directory.
        return Location(Path(os.fspath(store).removeprefix("file://")).expanduser().absolute())
    if type(store) is LocalStore and not store.read_only:
        return Location(store.root.absolute())
    if type(store) is ZipStore and store.read_only:
        return Location(store.path.absolute())
    if isinstance(store, Store):
        return Location(store)
    raise InputError(f"a store is a path, a URL or a Zarr store, not {store!r:.60}")


@dataclass(eq=False, repr=False)
class Location:
    """A place for a store. It pickles small, and opens its connection on first use.

    Attributes
    ----------
    writer : the token of the writer on whose behalf it is changed; None if it is only read
    durable : whether writes to a folder wait for the disk, as an object store's all do
    """

    target: Path | str | Store
    options: Mapping[str, Any] = field(default_factory=dict)
    writer: str | None = None
    durable: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Location, tuple(getattr(self, each.name) for each in fields(self))

    def __str__(self) -> str:
        return str(self.path) if self.path else _URL_SECRETS.sub("", str(self.target))

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def path(self) -> Path | None:
        """The folder or zip file, if the store is on a file system."""
        return self.target if isinstance(self.target, Path) else None

    @cached_property
    def is_folder(self) -> bool:
        return self.path is not None and not self.path.is_file()

    @property
    def shareable(self) -> bool:
        """Whether another process that is sent this location sees the same store, not a copy."""
        inner = backends.innermost(self.target)
        return not (isinstance(inner, MemoryStore) or str(inner).startswith("memory://"))

    def each(
        self, verb: str, call: Callable[[StorePath, Any], Awaitable[_T]], items: Iterable[Any]
    ) -> list[_T]:
        """Make a call of Zarr's on the store for each item, several at a time."""
        try:
            return backends.wait_for(_each(self._root, call, list(items)))
        except StoreError:
            raise
        except Exception as error:  # each file system has its own, and may quote a credential
            raise self._failure(verb, error) from None

    def get(self, key: str) -> bytes | None:
        """The bytes that are under ``key`` now, or None."""
        return self.get_all([key])[0]

    def get_all(self, keys: Iterable[str]) -> list[bytes | None]:
        return self.each("read", _get, self._afresh(keys))

    def put_all(self, values: Mapping[str, bytes]) -> None:
        """Write each key whole or not at all."""
        self.check_lock()
        self.each(
            "write", lambda root, key: (root / key).set(backends.as_buffer(values[key])), values
        )

    def delete_all(self, keys: Iterable[str]) -> None:
        if keys := list(keys):
            self.check_lock()
            self.each("write", lambda root, key: backends.delete(root.store, key), keys)

    def keys(self, folder: str) -> list[str]:
        """Every key in a folder, at any depth, without the folder's name."""
        prefix = (self._root / folder).path + "/"
        [found] = self.each(
            "list", lambda root, _: _listed(root.store.list_prefix(prefix)), self._afresh([folder])
        )
        return [key.removeprefix(prefix) for key in found if key.startswith(prefix)]

    def entries(self) -> list[str]:
        """The keys and folders at the top."""
        [found] = self.each("list", lambda root, _: _listed(root.store.list_dir(root.path)), [""])
        return [entry for entry in found if entry]

    def prune(self, folder: str) -> None:
        """Remove the empty folders that deleting keys leaves on a file system."""
        for inner, _, _ in os.walk(self.path / folder, topdown=False) if self.path else ():
            with suppress(OSError):
                os.rmdir(inner)

    def check_lock(self) -> None:
        """Refuse to go on unless this location's writer still holds the store."""
        if self.writer is None or self.writer.encode() not in (self.get(LOCK) or b""):
            raise StoreError(
                f"this run no longer holds {self}: another process took over while it was "
                "stalled, or the client and the workers do not share that file system"
            )

    def _afresh(self, keys: Iterable[str]) -> list[str]:
        keys = list(keys)
        for key in keys if self.path else ():
            backends.look_again(cast(Path, self.path) / key)
        return keys

    @cached_property
    def _root(self) -> StorePath:
        try:
            root = backends.wait_for(_opened(self._store()))
        except ImportError as error:
            raise self._failure("open", error, "; for S3, pip install 'dasksim[remote]'") from None
        except Exception as error:
            raise self._failure("open", error) from None
        if self.writer and (root.read_only or not root.store.supports_deletes):
            raise StoreError(f"{self} is read-only, or cannot replace what it holds")
        return root

    def _store(self) -> Store:
        """A reader's store is read-only, so that it creates nothing at a mistyped path."""
        target, read_only = self.target, self.writer is None
        if isinstance(target, Store):
            return target
        if isinstance(target, str):
            options = {**self.options, "use_listings_cache": False}
            return FsspecStore.from_url(target, options, read_only=read_only)
        if target.suffix.lower() == ".zip" and target.is_file():
            return ZipStore(target, mode="r")
        return (backends.DurableStore if self.durable else LocalStore)(target, read_only=read_only)

    def _failure(self, verb: str, error: Exception, advice: str = "") -> StoreError:
        reason = str(error) or type(error).__name__
        secrets = [*_strings(self.options), *_URL_SECRETS.findall(str(self.target))]
        for secret in [] if self.path else sorted(secrets, key=len, reverse=True):
            reason = reason.replace(secret, "***")
        return StoreError(f"cannot {verb} {self}: {reason}{advice}")


async def _opened(store: Store) -> StorePath:
    if isinstance(store, LocalStore):  # which opens itself, and fails if its folder is not there
        return StorePath(store)
    root = await StorePath.open(store, "")
    if isinstance(store, ZipStore) and not await store.exists(METADATA):
        # Zipping a folder, and not its contents, puts the store one level down.
        inner = [top for top in await _listed(store.list_dir("")) if top != "__MACOSX"]
        return root / inner[0] if len(inner) == 1 else root
    return root


async def _each(
    root: StorePath, call: Callable[[StorePath, Any], Awaitable[_T]], items: list[Any]
) -> list[_T]:
    """Every call ends before the first failure is raised, so none outlives a clean-up."""
    if isinstance(inner := backends.innermost(root.store), FsspecStore):
        inner.fs.invalidate_cache()  # a remembered listing hides what others have written
    results: list[Any] = []
    step = zarr.config.get("async.concurrency") or len(items) + 1
    for start in range(0, len(items), step):
        calls = [call(root, item) for item in items[start : start + step]]
        results += await asyncio.gather(*calls, return_exceptions=True)
        for result in results[start:]:
            if isinstance(result, BaseException):
                raise result
    return results


async def _get(root: StorePath, key: str) -> bytes | None:
    with suppress(FileNotFoundError):
        value = await (root / key).get(default_buffer_prototype())
        return None if value is None else value.to_bytes()
    return None


async def _listed(keys: AsyncIterator[str]) -> list[str]:
    with suppress(FileNotFoundError):
        return [key async for key in keys]
    return []


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
