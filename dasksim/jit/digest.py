"""A digest of what a function would compile to, taken from the objects in memory.

Files can be edited while a process is open, so their text says nothing of the code that it runs.
Numba compiles bytecode, and freezes the globals and closure that the bytecode names. Following the
same references covers every form of import, and leaves out what the function does not use.
"""

import hashlib
import inspect
import sys
import uuid
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

# Known by their versions, which the cache's key holds.
_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_FIRST_DIGESTS: WeakKeyDictionary[Callable[..., Any], str] = WeakKeyDictionary()


def digest_of(value: Any) -> str:
    """A digest of a function and all that it refers to, of code, or of a tuple of such."""
    return _hash(_describe(value, frozenset(), {}))


def _hash(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()


def _describe(value: Any, names: frozenset[str], seen: dict[Any, str]) -> Any:
    """Plain values that stand for ``value``, as seen by code that uses ``names``."""
    if isinstance(value, tuple):
        parts = [_describe(part, names, seen) for part in value]
        return _describe(type(value), names, seen), parts
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, CodeType):
        constants = _describe(value.co_consts, names, seen)
        variables = value.co_argcount, value.co_names, value.co_varnames, value.co_freevars
        return value.co_code, value.co_exceptiontable, constants, variables
    if isinstance(value, ModuleType):
        return value.__name__, _attributes(value, names, seen)
    if not hasattr(value, "__name__"):
        return value
    module = getattr(value, "__module__", None) or type(value).__module__
    if module.partition(".")[0] in _LIBRARIES:
        return module, value.__name__
    if isinstance(function := inspect.unwrap(value), FunctionType):
        return type(value).__name__, _function_digest(function, seen)
    layout = [getattr(value, part, None) for part in ("_fields", "_field_defaults", "__members__")]
    return module, value.__name__, layout


def _attributes(module: ModuleType, names: frozenset[str], seen: dict[Any, str]) -> list[Any]:
    if module.__name__.partition(".")[0] in _LIBRARIES:
        return []
    found = sorted(names & vars(module).keys())
    return [(name, _describe(vars(module)[name], names - {name}, seen)) for name in found]


def _function_digest(function: FunctionType, seen: dict[Any, str]) -> str:
    if function not in seen:
        seen[function] = function.__qualname__  # what it stands for in its own recursion
        names = frozenset(_names_in(function.__code__))
        scope = function.__globals__
        parts = (
            function.__module__,
            function.__qualname__,
            function.__code__,
            function.__defaults__,
            tuple(cell.cell_contents for cell in function.__closure__ or ()),
            tuple((name, scope[name]) for name in sorted(names & scope.keys())),
        )
        digest = _hash(_describe(parts, names, seen))
        # If its globals have changed, as by a reload, it may be compiled with the old or the new.
        unchanged = _FIRST_DIGESTS.setdefault(function, digest) == digest
        seen[function] = digest if unchanged else uuid.uuid4().hex
    return seen[function]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
