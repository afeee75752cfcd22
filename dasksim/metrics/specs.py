"""Metrics as text: ``name(parameter=literal, ...)``, written and read without running any code."""

import ast
import base64
import hashlib
import math
import re
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError

# An array with more values is packed: as little-endian float64, in base64. Of a symmetric matrix
# only the lower triangle is written.
_MOST_VALUES = 256 * 256
_PACKED = re.compile(r"'(vector|triangle):([A-Za-z0-9+/=]*)'")
_LONGEST_TEXT = 30 * 3 * _MOST_VALUES  # apart from what is packed
_DIGEST = "sha256:"


def write_spec(name: str, **parameters: Any) -> str:
    """The text for a metric with these parameters; those that are None are left out."""
    given = (f"{key}={_literal(value)!r}" for key, value in parameters.items() if value is not None)
    return f"{name}({', '.join(given)})"


def read_spec(text: str, what: str = "metric") -> tuple[str, list[Any], dict[str, Any]]:
    """The name in a text, and its positional and keyword parameters. Errors call it ``what``."""
    name, bracket, rest = text.strip().partition("(")
    if not bracket:
        return name, [], {}
    if len(text) > _LONGEST_TEXT and len(_PACKED.sub("''", text)) > _LONGEST_TEXT:
        raise InputError(f"the {what}'s text is past the limit of {_LONGEST_TEXT:,} characters")
    try:
        call = ast.parse(f"metric({rest}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise ValueError("more than one call")
        values = [_value(node) for node in call.args]
        named = {str(keyword.arg).lower(): _value(keyword.value) for keyword in call.keywords}
        if len(named) < len(call.keywords):
            raise ValueError("a repeated parameter")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"cannot read the {what} {text!r:.80}; write a name and plain values, "
            "as in name(parameter=3)"
        ) from None
    if f"='{_DIGEST}" in text:
        raise InputError(
            f"{text!r:.120} records only a digest of its table, so it cannot be rebuilt from "
            "text; pass the object itself, in Python"
        )
    return name.strip(), values, named


def digested(table: Array) -> Array | str:
    """A small table itself. Of a large one, a digest that tells it from others."""
    if table.size <= _MOST_VALUES:
        return table
    return _DIGEST + hashlib.sha256(np.ascontiguousarray(table, "<f8").data).hexdigest()[:32]


def _literal(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.size <= _MOST_VALUES:
        return value.tolist()
    form = "vector" if value.ndim == 1 else "triangle"
    numbers = value if value.ndim == 1 else value[np.tri(len(value), dtype=bool)]
    return f"{form}:{base64.b64encode(numbers.astype('<f8').tobytes()).decode()}"


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id.lower() in ("inf", "infinity"):
        return math.inf
    value = ast.literal_eval(node)
    packed = isinstance(value, str) and _PACKED.fullmatch(f"'{value}'")
    return _unpacked(*packed.groups()) if packed else value


def _unpacked(form: str, text: str) -> Array:
    numbers = np.frombuffer(base64.b64decode(text, validate=True), "<f8")
    if form == "vector":
        return numbers
    lower = np.tri(math.isqrt(2 * len(numbers)), dtype=bool)
    matrix = np.empty(lower.shape)
    matrix[lower] = matrix.T[lower] = numbers  # a ValueError, unless they make a triangle
    return matrix
