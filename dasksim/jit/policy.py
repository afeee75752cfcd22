"""The one JIT policy: compiler flags, and the cache of compiled kernels.

`kernel` marks a function that Python calls; `step` marks one that only kernels call.
"""

import hashlib
import logging
import os
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

from dasksim.jit import internals, simd
from dasksim.jit.bounds import CHECKED
from dasksim.jit.digest import digest_of

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: proofs rely on IEEE rounding. No parallel: Dask owns the threads.
_FLAGS = {"nogil": True, "error_model": "numpy", "boundscheck": CHECKED}
# What shapes every kernel without being named in it, such as the operators of lanes.
_COMPILER = digest_of((sys._getframe().f_code, internals.CODE, simd.CODE))
_CHECKSUM_BYTES = 32


def kernel(function: Function) -> Function:
    """Compile a function for calls from Python: free of the GIL, and cached on disk.

    Each new combination of dtypes and layouts compiles again, so callers normalise them.
    """
    return cast(Function, internals.cached_dispatcher(function, _CacheFiles(function), **_FLAGS))


def step(function: Function) -> Function:
    """Compile a function for calls from kernels. It cannot allocate, and counts no references."""
    return cast(Function, internals.inner_dispatcher(function, **_FLAGS))


def shared(function: Function) -> Function:
    """Leave a function as plain Python, and let kernels call it too."""
    return cast(Function, register_jitable(boundscheck=CHECKED)(function))


def cache_folder() -> Path:
    """Where compiled kernels are kept: never beside the package, which may be read-only."""
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(base or os.path.expanduser("~/.cache")) / "dasksim"


@cache
def _announce_compilation() -> None:
    folder = cache_folder()
    fate = f"They are kept in {folder} for next time."
    if not os.access(next(filter(os.path.exists, (folder, *folder.parents))), os.W_OK):
        fate = f"They cannot be kept in {folder}: set NUMBA_CACHE_DIR to a writable folder."
    logging.getLogger("dasksim").warning(
        "dasksim is compiling kernels for this processor, which takes up to half a minute. %s", fate
    )


class _CacheFiles:
    """One file for each kernel, signature, processor and version of the code.

    Numba's own cache misses edits to a callee in another file, and its shared index can be
    mixed up by workers that start together. Here a file is written once, by a rename, and starts
    with a checksum, since it holds machine code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, key: tuple[Any, ...]) -> Path:
        versions = np.__version__, sys.version_info[:2]
        digest = digest_of((self._function, key, _COMPILER, CHECKED, versions))
        return cache_folder() / f"{self._function.__name__}-{digest[:32]}.bin"

    def read(self, key: tuple[Any, ...]) -> bytes | None:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            checksum, compiled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(compiled).digest() == checksum:
                return compiled
        _announce_compilation()
        return None

    def write(self, key: tuple[Any, ...], compiled: bytes) -> None:
        path = self._path(key)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):  # without a writable folder, each process compiles for itself
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(compiled).digest() + compiled)
            draft.replace(path)
