"""Metrics as text: ``name(parameter=literal, ...)``, written and read without running any code."""

import ast
import hashlib
import math
from typing import Any

import numpy as np

from dasksim.errors import InputError

#: An array with more values is recorded by its digest, and cannot be rebuilt from the text.
MOST_VALUES = 256 * 256
_LONGEST_TEXT = 30 * 3 * MOST_VALUES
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
    if len(text) > _LONGEST_TEXT:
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
    if is_digested(text):
        raise InputError(
            f"{text!r:.120} records only a digest of its table, so it cannot be rebuilt from "
            "text; pass the object itself, in Python"
        )
    return name.strip(), values, named


def is_digested(spec: str) -> bool:
    """Whether a spec holds the digest of an array in place of its values."""
    return f"='{_DIGEST}" in spec


def _literal(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.size <= MOST_VALUES:
        return value.tolist()
    return _DIGEST + hashlib.sha256(np.ascontiguousarray(value, "<f8").data).hexdigest()[:32]


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id.lower() in ("inf", "infinity"):
        return math.inf
    return ast.literal_eval(node)
