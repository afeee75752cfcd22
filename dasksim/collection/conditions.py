"""Conditions on points, such as ``CD3 > 1.5 and not 2e5 <= FSC-A``. They are parsed, never run."""

import math
import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.integers import EXACT
from dasksim.errors import InputError

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "=": np.equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_SYNONYMS = {"&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "!": "not"}
_TOKEN = re.compile(
    r"""(?P<quoted> `[^`]+` | "[^"]+" | '[^']+' )
    | (?P<symbol> [<>=!]= | && | \|\| | [<>=()&|~!] | (?i:and|or|not)(?![^\s(`"']) )
    | (?P<word> [^\s<>=()&|~!]+ )""",
    re.VERBOSE,
)
_LONGEST, _DEEPEST = 10_000, 50


class Condition(NamedTuple):
    """An ``operator`` on ``operands``: conditions; or, in a comparison, names and numbers."""

    operator: str
    operands: tuple[Any, ...]

    @property
    def names(self) -> list[str]:
        """The columns that it speaks of."""
        found: list[str] = []
        for each in self.operands:
            found += each.names if isinstance(each, Condition) else [each] * isinstance(each, str)
        return list(dict.fromkeys(found))

    def holds(self, places: Mapping[str, int], points: Array) -> Array:
        """Which points meet it, given the position of each of `names`."""
        if self.operator in _COMPARISONS:
            values = (points[:, places[x]] if isinstance(x, str) else x for x in self.operands)
            return np.asarray(_COMPARISONS[self.operator](*values))
        masks = [each.holds(places, points) for each in self.operands]
        if self.operator == "not":
            return np.asarray(~masks[0])
        return np.asarray((np.all if self.operator == "and" else np.any)(masks, axis=0))


def parse_condition(text: Any) -> Condition:
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise InputError(
            f"a condition is text of up to {_LONGEST:,} characters, such as 'CD3 > 1.5 and "
            f"CD4 < 2'; not {text!r:.60}"
        )
    parser = _Parser(text)
    condition = parser.joined("or", 0)
    if parser.tokens:
        raise parser.expected("'and' or 'or'")
    return condition


class _Parser:
    """Recursive descent, in which ``not`` binds tightest and then ``and``."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, list(_TOKEN.finditer(text))[::-1]

    def joined(self, operator: str, depth: int) -> Condition:
        parts: list[Condition] = []
        while not parts or self._take(operator):
            parts.append(self.joined("and", depth) if operator == "or" else self._single(depth))
        return parts[0] if len(parts) == 1 else Condition(operator, tuple(parts))

    def expected(self, what: str) -> InputError:
        rest = repr(self.text[self.tokens[-1].start() :][:40]) if self.tokens else "its end"
        return InputError(
            f"cannot read the condition {self.text!r:.200}: expected {what} at {rest}. Write "
            "comparisons such as CD3 > 1.5, joined by and, or and not, and put a name that has "
            "brackets or is a number in quotes"
        )

    def _single(self, depth: int) -> Condition:
        if depth > _DEEPEST:
            raise self.expected("less nesting")
        if self._take("not"):
            return Condition("not", (self._single(depth + 1),))
        if not self._take("("):
            return self._chain()
        inner = self.joined("or", depth + 1)
        if not self._take(")"):
            raise self.expected("')'")
        return inner

    def _chain(self) -> Condition:
        """Such as 1 < CD3 <= 4."""
        values, operators = [self._value()], []
        while operator := self._take(*_COMPARISONS):
            operators.append(operator)
            values.append(self._value())
        parts = tuple(map(Condition, operators, pairwise(values)))
        if not parts or not all(part.names for part in parts):
            raise self.expected("a comparison of a column")
        return parts[0] if len(parts) == 1 else Condition("and", parts)

    def _value(self) -> Any:
        """A number, or a name, which may have spaces and hyphens."""
        if self.tokens and self.tokens[-1]["quoted"]:
            return self.tokens.pop()[0][1:-1]
        words = []
        while self.tokens and self.tokens[-1]["word"]:
            words.append(self.tokens.pop())
        if not words:
            raise self.expected("a column or a number")
        text = self.text[words[0].start() : words[-1].end()]
        if re.fullmatch(r"[-+]?\d{1,20}", text):
            return int(text)
        try:
            number = float(text)
        except ValueError:
            return text
        if EXACT <= abs(number) < 2**64:  # beside a float, large integers would be rounded
            return int(number)
        return text if math.isnan(number) else number

    def _take(self, *symbols: str) -> str:
        found = (self.tokens[-1]["symbol"] or "").lower() if self.tokens else ""
        if (found := _SYNONYMS.get(found, found)) not in symbols:
            return ""
        self.tokens.pop()
        return found
