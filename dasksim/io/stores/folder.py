"""A store's keys as files in a folder.

These are the files of Zarr's local store, without its event loop, which costs more than a small
read or write does and is shared by all the threads of a worker.
"""

import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

_ABSENT = (FileNotFoundError, IsADirectoryError, NotADirectoryError)


class Folder:
    """Keys are relative paths with forward slashes. If ``durable``, writes wait for the disk."""

    def __init__(self, path: Path, durable: bool) -> None:
        self.root, self.durable = str(path), durable

    def get_all(self, keys: Iterable[str]) -> list[bytes | None]:
        return [self._get(key) for key in keys]

    def put_all(self, values: Mapping[str, bytes]) -> None:
        """Each file is written under another name, and then renamed."""
        folders = set()
        for key, value in values.items():
            folder, name = os.path.split(target := f"{self.root}/{key}")
            if folder not in folders:
                os.makedirs(folder, exist_ok=True)
                folders.add(folder)
            partial = f"{folder}/{name.removesuffix('.json')}.{uuid.uuid4().hex}.partial"
            try:
                with open(partial, "wb") as file:
                    file.write(value)
                    if self.durable:
                        file.flush()
                        os.fsync(file.fileno())
                os.replace(partial, target)
            except BaseException:
                with suppress(OSError):
                    os.remove(partial)
                raise
        if self.durable and os.name == "posix":  # elsewhere a folder cannot be opened
            for parent in {parent for key in values for parent in Path(key).parents}:
                _sync_folder(f"{self.root}/{parent}")

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(f"{self.root}/{key}")

    def keys(self, prefix: str) -> list[str]:
        prefix, keys = prefix.rstrip("/"), []
        with suppress(*_ABSENT), os.scandir(f"{self.root}/{prefix}") as entries:
            for entry in entries:
                key = f"{prefix}/{entry.name}" if prefix else entry.name
                keys += self.keys(key) if entry.is_dir(follow_symlinks=False) else [key]
        return keys

    def entries(self) -> list[str]:
        with suppress(FileNotFoundError):
            return os.listdir(self.root)
        return []

    def _get(self, key: str) -> bytes | None:
        with suppress(*_ABSENT), open(f"{self.root}/{key}", "rb", buffering=0) as file:
            return file.read()
        return None


def remove_if_empty(folder: str | Path) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _sync_folder(path: str) -> None:
    folder = os.open(path, os.O_RDONLY)
    with suppress(OSError):  # some network file systems sync their folders by themselves
        os.fsync(folder)
    os.close(folder)
