"""The one JIT policy: compiler flags, and the cache of compiled kernels.

`kernel` marks a function that Python calls; `step` marks one that only kernels call.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, compiler, serialize, types
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: proofs rely on IEEE rounding. No parallel: Dask owns the threads.
_FLAGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from (dasksim[\w.]*\.(?:jit|kernels)[\w.]*) import \(?([\w, ]*)", re.M)


def kernel(function: Function) -> Function:
    """Compile a function for calls from Python: free of the GIL, and cached on disk.

    Each new combination of dtypes and layouts compiles again, so callers normalise them.
    """
    dispatcher = numba.njit(**_FLAGS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a function for calls from kernels. It cannot allocate, and counts no references."""
    _source_digest(function.__module__)
    dispatcher = numba.njit(**_FLAGS, no_cpython_wrapper=True, _nrt=False)(function)
    resolve = dispatcher.get_call_template

    def resolve_widened(arguments: Any, keywords: Any) -> Any:
        # Numba would compile the step again for every integer constant and integer width.
        plain = map(types.unliteral, arguments)
        return resolve(tuple(types.int64 if t == types.int32 else t for t in plain), keywords)

    dispatcher.get_call_template = resolve_widened
    return cast(Function, dispatcher)


def shared(function: Function) -> Function:
    """Leave a function as plain Python, and let kernels call it too."""
    _source_digest(function.__module__)
    return cast(Function, register_jitable(function))


def cache_folder() -> Path:
    """Where compiled kernels are kept: never beside the package, which may be read-only."""
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(base or os.path.expanduser("~/.cache")) / "dasksim"


@cache
def _source_digest(module: str) -> str:
    """A digest of a module and of every kernel module that it imports, however indirectly.

    It is taken while the module is imported, so that it is of the code that will be compiled.
    """
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = [
        name
        for parent, names in _IMPORT.findall(source)
        for name in (parent, *(f"{parent}.{each}" for each in re.findall(r"\w+", names)))
        if name in sys.modules and not hasattr(sys.modules[name], "__path__")
    ]
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()


@cache
def _announce_compilation() -> None:
    folder = cache_folder()
    fate = f"They are kept in {folder} for next time."
    if not os.access(next(filter(os.path.exists, (folder, *folder.parents))), os.W_OK):
        fate = f"They cannot be kept in {folder}: set NUMBA_CACHE_DIR to a writable folder."
    logging.getLogger("dasksim").warning(
        "dasksim is compiling kernels for this processor, which takes up to half a minute. %s", fate
    )


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One file for each kernel, signature, processor and version of the sources.

    Numba's own cache misses edits to a callee in another file, and its shared index can be
    mixed up by workers that start together. Here a file is written once, by a rename.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._sources = function, _source_digest(function.__module__)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        key = (self._sources, function.__qualname__, str(signature), codegen.magic_tuple())
        versions = (numba.__version__, sys.version_info[:2])
        digest = hashlib.sha256(repr((key, versions)).encode()).hexdigest()
        return cache_folder() / f"{function.__name__}-{digest[:32]}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            payload = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce_compilation()
            return None
        return compiler.CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        path = self._path(signature, compiled.codegen)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):  # without a writable folder, each process compiles for itself
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(serialize.dumps(compiled._reduce()))
            draft.replace(path)
