"""Where a store is, and the rules that all dasksim stores share.

A store is one Zarr v3 group whose attributes say what kind it is. Nothing is written into a
place that holds anything else, and no message or repr shows a credential.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore, MemoryStore, WrapperStore

from dasksim.errors import InputError, StoreError
from dasksim.io.stores.folder import Folder, remove_if_empty
from dasksim.io.stores.objects import Objects

FORMAT_VERSION = 1
METADATA = "zarr.json"
#: How the key begins that a writer leaves where there are no locks.
MARK = ".dasksim-writer-"

_KIND, _VERSION = "dasksim_store", "dasksim_format_version"
_URL_SECRETS = re.compile(r"(?<=://)(?:[^/]*|[^/:]*:[^@]*)@|\?.*")
_LEFTOVER = re.compile(rf"(zarr\.\w{{32}}\.partial|{re.escape(MARK)}.*)?")
_T = TypeVar("_T")


def stamp(kind: str) -> dict[str, Any]:
    """The attributes that mark a group as a dasksim store of some kind."""
    return {_KIND: kind, _VERSION: FORMAT_VERSION}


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
    if isinstance(store, Store):
        return Location(store)
    raise InputError(f"a store is a path, a URL or a Zarr store, not {store!r:.60}")


@dataclass(eq=False, repr=False)
class Location:
    """A place for a store. It pickles small, and opens its connection on first use."""

    _target: Path | str | Store
    _options: Mapping[str, Any] = field(default_factory=dict)
    _durable: bool = False
    _mark: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Location, (self._target, self._options, self._durable, self._mark)

    def __str__(self) -> str:
        return str(self.path) if self.path else _URL_SECRETS.sub("", str(self._target))

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def path(self) -> Path | None:
        """The folder, if the store is on a file system."""
        return self._target if isinstance(self._target, Path) else None

    @property
    def shareable(self) -> bool:
        """Whether another process that is sent this location sees the same store, not a copy."""
        inner = self._target
        while isinstance(inner, WrapperStore):
            inner = inner._store
        return not (isinstance(inner, MemoryStore) or str(inner).startswith("memory://"))

    def durable(self) -> "Location":
        """The same place, where each write outlasts a power cut, as an object store's all do."""
        return replace(self, _durable=True) if self.path else self

    def guarded(self, mark: str) -> "Location":
        """The same place, which can be written only while a writer's mark is in it."""
        return replace(self, _mark=mark)

    def get(self, key: str) -> bytes | None:
        """The bytes under ``key``, or None."""
        return self.get_all([key])[0]

    def get_all(self, keys: Iterable[str]) -> list[bytes | None]:
        """`get` for several keys at once."""
        return self._run("read", self._reader.get_all, keys)

    def put(self, key: str, value: bytes) -> None:
        """Write ``key`` whole or not at all."""
        self.put_all({key: value})

    def put_all(self, values: Mapping[str, bytes]) -> None:
        """`put` for several keys at once."""
        self._write(self._writer.put_all, values)

    def delete(self, key: str) -> None:
        self._write(self._writer.delete, key)

    def prune(self, prefix: str) -> None:
        """Remove the empty folders that deleting keys leaves on a file system."""
        for folder, _, _ in os.walk(self.path / prefix, topdown=False) if self.path else ():
            remove_if_empty(folder)

    def keys(self, prefix: str = "") -> list[str]:
        """Every key under a prefix, at any depth."""
        return self._run("list", self._reader.keys, prefix)

    def entries(self) -> list[str]:
        """The keys and folders at the top."""
        return self._run("list", self._reader.entries)

    def root(self) -> dict[str, Any] | None:
        """The root group's metadata document, or None if there is none."""
        raw = self.get(METADATA)
        if raw is None:
            return None
        with suppress(ValueError, RecursionError):
            document = json.loads(raw)
            if isinstance(document, dict) and isinstance(
                document.setdefault("attributes", {}), dict
            ):
                return document
        raise StoreError(f"{self} is damaged: its {METADATA} is not Zarr metadata")

    def kind(self) -> str | None:
        """``"collection"`` or ``"result"``; None if no dasksim store is here."""
        root = self.root()
        return None if root is None else root["attributes"].get(_KIND)

    def attributes(self, kind: str) -> dict[str, Any]:
        """The attributes of the store of this kind that must be here."""
        return self.check(self.root(), kind)

    def check(self, root: Mapping[str, Any] | None, kind: str) -> dict[str, Any]:
        """The attributes in a root document, if it is of this kind and of a known format."""
        if root is None and self.is_empty():
            raise StoreError(f"there is no store at {self}")
        attributes: dict[str, Any] = root["attributes"] if root else {}
        if _KIND not in attributes:
            raise StoreError(f"{self} is not a dasksim store")
        if attributes[_KIND] != kind:
            raise StoreError(f"{self} holds a {attributes[_KIND]}, not a {kind}")
        if (version := attributes.get(_VERSION)) != FORMAT_VERSION:
            raise StoreError(
                f"{self} has format version {version!r}, and this dasksim reads version "
                f"{FORMAT_VERSION}: upgrade dasksim"
            )
        return attributes

    def claim(self, kind: str) -> dict[str, Any] | None:
        """Before writing: None if the place is free, or the attributes of our store in it."""
        if self.is_empty():
            return None
        if self.kind() is None:
            raise StoreError(
                f"{self} holds files that dasksim did not write, and is left as it is; "
                "choose another location"
            )
        return self.attributes(kind)

    def is_empty(self) -> bool:
        """Whether nothing is here, but for the remains of a first write that was killed."""
        if self.path and not self.path.is_dir():
            return not self.path.exists()
        return all(map(_LEFTOVER.fullmatch, self.entries()))

    @cached_property
    def _reader(self) -> Folder | Objects:
        """It creates nothing, even at a mistyped path."""
        if self.path:
            return Folder(self.path, self._durable)
        return Objects(self._open(read_only=True))

    @cached_property
    def _writer(self) -> Folder | Objects:
        if self.path:
            return self._reader
        store = self._open(read_only=False)
        if store.read_only or not store.supports_deletes:
            raise StoreError(f"{self} is read-only, or cannot replace what it holds")
        return Objects(store)

    def _open(self, *, read_only: bool) -> Store:
        if isinstance(self._target, Store):
            return self._target
        try:
            options = {**self._options, "use_listings_cache": False}
            return FsspecStore.from_url(str(self._target), options, read_only=read_only)
        except ImportError as error:
            raise self._failure("open", error, "; for S3, pip install 'dasksim[remote]'") from None
        except Exception as error:
            raise self._failure("open", error) from None

    def _write(self, call: Callable[[Any], None], argument: Any) -> None:
        if self._mark and self.get(self._mark) is None:
            raise StoreError(f"another process took over {self} while this one was stalled")
        self._run("write", call, argument)

    def _run(self, verb: str, call: Callable[..., _T], *args: Any) -> _T:
        try:
            return call(*args)
        except Exception as error:  # each file system has its own, and may quote a credential
            raise self._failure(verb, error) from None

    def _failure(self, verb: str, error: Exception, advice: str = "") -> StoreError:
        reason = str(error) or type(error).__name__
        secrets = [*_strings(self._options), *_URL_SECRETS.findall(str(self._target))]
        for secret in [] if self.path else sorted(secrets, key=len, reverse=True):
            reason = reason.replace(secret, "***")
        return StoreError(f"cannot {verb} {self}: {reason}{advice}")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
