"""Which files a user means, and what their sets are called."""

import glob
import os
import re
from collections.abc import Collection, Iterable
from itertools import compress
from pathlib import Path
from typing import Any

from dasksim.core.extensions import PARQUET, TEXT
from dasksim.errors import InputError

#: The second is how Excel marks a workbook that is open.
_HIDDEN = (".", "~$")
_ABOUT_THE_DATA = re.compile(r"(read_?me|licen[cs]e|notes?|changelog)(\.txt)?", re.IGNORECASE)


def suffix(path: Path | str) -> str:
    """The extension in lower case; of text, without ".gz"."""
    name = (path.name if isinstance(path, Path) else os.path.basename(path)).lower()
    if name.endswith(".gz") and name[:-3].endswith(TEXT):
        name = name[:-3]
    return name[name.rfind(".") :] if "." in name else ""


def stem(name: str) -> str:
    """The name of a file of a known kind, without its extension."""
    return name[: -len(suffix(name) + ".gz" * name.lower().endswith(".gz")) or None]


def expand(paths: Any, known: Collection[str]) -> tuple[list[Path], list[Path]]:
    """The files to read, in order; and those in a folder or glob that were passed over."""
    several = isinstance(paths, Iterable) and not isinstance(paths, str)
    files: list[Path] = []
    others: list[Path] = []
    for given in paths if several else [paths]:
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"expected a file, a folder or a glob, not {given!r:.60}")
        path = Path(given).expanduser()
        entries = [path] if path.is_file() or _is_one_table(path) else _entries(path)
        found = [_is_data(each, known, asked=each is path) for each in entries]
        if not any(found):
            raise InputError(
                f"{path} {'is' if path.is_file() else 'has'} no file of a kind that dasksim reads; "
                f"those end in {', '.join(known)}"
            )
        files += compress(entries, found)
        others += [each for each, wanted in zip(entries, found, strict=True) if not wanted]
    if not files:
        raise InputError("no files were given")
    seen: set[str] = set()
    for path in files:
        if (full := os.path.abspath(path)) in seen:
            raise InputError(f"{path} is given twice")
        seen.add(full)
    return files, others


def set_names(files: list[Path]) -> list[str]:
    """File names without their extension, or as much more of the path as tells them apart."""
    stems = [stem(path.name) for path in files]
    if len(set(stems)) == len(files):
        return stems
    folders = [os.path.dirname(os.path.abspath(path)) for path in files]
    root = os.path.commonpath(folders)
    for names in (stems, [path.name for path in files]):
        found = [
            Path(*pair).relative_to(root).as_posix() for pair in zip(folders, names, strict=True)
        ]
        if len(set(found)) == len(files):
            break
    return found


def _entries(path: Path) -> list[Path]:
    if (path / "zarr.json").exists():
        raise InputError(f"{path} is a Zarr store, which open_zarr opens")
    if path.is_dir():
        return [path / name for name in sorted(os.listdir(path)) if not name.startswith(_HIDDEN)]
    if not (matches := sorted(glob.glob(str(path), recursive=True))):
        raise InputError(f"there is no file or folder {path}")
    return [Path(match) for match in matches if not os.path.basename(match).startswith("~$")]


def _is_one_table(path: Path) -> bool:
    """Whether it is a folder of Parquet parts: named as a file, or with subfolders like day=1."""
    if not path.is_dir():
        return False
    if suffix(path) in PARQUET:
        return True
    names = [name for name in os.listdir(path) if not name.startswith((".", "_"))]
    return bool(names) and all("=" in name and (path / name).is_dir() for name in names)


def _is_data(path: Path, known: Collection[str], *, asked: bool) -> bool:
    if os.path.isdir(path):
        return asked or suffix(path) in PARQUET
    return suffix(path) in known and (asked or not _ABOUT_THE_DATA.fullmatch(path.name))
