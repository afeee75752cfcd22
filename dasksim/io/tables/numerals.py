"""Cells of text as numbers: decimal marks, thousands, and integers too large for a float."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dasksim.core.block import Array
from dasksim.core.integers import EXACT
from dasksim.errors import InputError

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GAP, _LEAD = "[ '\u2019\u00a0\u202f]", r"^[-+]?[1-9]\d{0,2}"
_OTHER = {".": ",", ",": "."}
#: With this decimal mark: a fraction; thousands; and thousands that cannot be a fraction.
_FRACTION = {mark: rf"^[-+]?\d*\{mark}\d+([eE][-+]?\d+)?$" for mark in _OTHER}
_GROUPED = {mark: rf"{_LEAD}(\{o}\d{{3}})+(\{mark}\d*)?$" for mark, o in _OTHER.items()}
#: Such as 1,200 for a comma.
_EITHER = {mark: rf"{_LEAD}\{mark}\d{{3}}$" for mark in _OTHER}


class Numerals:
    """Reads the numbers of one file, whose first cells with a mark show which is the decimal one.

    ``place(row, column)`` says where a cell is, for an error.
    """

    def __init__(self, mark: str | None, separator: str) -> None:
        self.mark, self.has_thousands = mark, mark is not None
        self.leans_to_comma = separator == ";"

    def plain(self, columns: list[Any]) -> list[Array] | Array | None:
        """The usual case at full speed: None unless every cell is a plain number."""
        cells = pa.concat_arrays(columns)
        if self.mark == "," or (self.leans_to_comma and not self.mark and _count([cells], r"\.")):
            return None
        try:
            values: Array = cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None
        if not self.mark and any((part != part.round()).any() for part in (values[:99], values)):
            self.mark = "."
        values = values.reshape(len(columns), len(columns[0]))
        return list(map(_exact, values, columns)) if is_huge(values) else values

    def loose(self, columns: dict[int, Any], place: Callable[[int, int], str]) -> dict[int, Array]:
        """Any cells, without outer spaces; those that are no number give NaN."""
        self.mark = self.mark or self._decimal_mark(columns, place)
        return {column: self._column(column, columns, place) for column in columns}

    def _column(self, column: int, columns: dict[int, Any], place: Any) -> Array:
        cells, mark = columns[column], self.mark or "."
        if not pc.match_substring(cells, _OTHER[mark]).true_count:
            with suppress(pa.ArrowInvalid):
                pointed = pc.replace_substring(cells, ",", ".") if mark == "," else cells
                return _exact(pointed.cast(pa.float64()).to_numpy(), pointed)
        cells, either = _tidy(cells), _EITHER[_OTHER[mark]]
        if not self.has_thousands:
            tidy = list(map(_tidy, columns.values()))
            self.has_thousands = _count(tidy, _GROUPED[mark]) > _count(tidy, either)
        if not self.has_thousands and _count([cells], either):
            _refuse({column: cells}, _OTHER[mark], place)
        grouped = pc.match_substring_regex(cells, _GROUPED[mark])
        joined, spoilt = (pc.replace_substring(cells, _OTHER[mark], by) for by in ("", "?"))
        cells = pc.replace_substring(pc.if_else(grouped, joined, spoilt), ",", ".")
        cells = pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None)
        return _exact(cells.cast(pa.float64()).to_numpy(zero_copy_only=False), cells)

    def _decimal_mark(self, columns: dict[int, Any], place: Any) -> str | None:
        """The mark of most of the cells that can be read in only one way."""
        cells = list(map(_tidy, columns.values()))
        either = {mark: _count(cells, _EITHER[mark]) for mark in _OTHER}
        points, commas = (
            _count(cells, f"{_FRACTION[mark]}|{_GROUPED[mark]}") - sum(either.values())
            for mark in _OTHER
        )
        if points or commas:
            return "." if points >= commas else ","
        if not self.leans_to_comma or not either["."]:
            return "," if self.leans_to_comma and either[","] else "." if either["."] else None
        if any(0 < _count([each], _EITHER["."]) < _count([each], r"\d") for each in cells):
            _refuse(columns, ".", place)  # 950 and 1.200
        return "."


def is_huge(values: Array) -> bool:
    """Whether some of these floats may be rounded integers."""
    return bool(np.count_nonzero(abs(values) >= EXACT))


def _exact(values: Array, cells: Any) -> Array:
    if is_huge(values):
        with suppress(pa.ArrowInvalid):
            whole = pc.utf8_ltrim(cells, "+").cast(pa.int64()).fill_null(0).to_numpy()
            return np.ma.masked_array(whole, np.isnan(values)) if cells.null_count else whole
    return values


def _tidy(cells: Any) -> Any:
    """With a plain minus sign, and without spaces or apostrophes between thousands."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    spaced = pc.match_substring_regex(cells, rf"{_LEAD}({_GAP}\d{{3}})+([.,]\d*)?$")
    if not spaced.true_count:
        return cells
    return pc.if_else(spaced, pc.replace_substring_regex(cells, _GAP, ""), cells)


def _count(columns: list[Any], form: str) -> int:
    return sum(pc.match_substring_regex(cells, form).true_count for cells in columns)


def _refuse(columns: dict[int, Any], mark: str, place: Callable[[int, int], str]) -> NoReturn:
    rows = {
        column: pc.match_substring_regex(_tidy(cells), _EITHER[mark]).index(True).as_py()
        for column, cells in columns.items()
    }
    column, row = next((column, row) for column, row in rows.items() if row >= 0)
    raise InputError(
        f"{place(row, column)}: {columns[column][row].as_py()!r} could have a mark for decimals or "
        f"thousands; pass decimal={mark!r} (--decimal {mark}) for decimals, or "
        f"decimal={_OTHER[mark]!r} (--decimal {_OTHER[mark]}) for thousands"
    )
