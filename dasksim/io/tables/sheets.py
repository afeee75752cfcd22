"""Sample sheets: a table with a row for each set, and a column for each label."""

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dasksim.core.block import counted
from dasksim.core.extensions import WORKBOOKS
from dasksim.core.names import candidates, folded, listed, match
from dasksim.errors import InputError
from dasksim.io.paths import suffix
from dasksim.io.tables.grouping import filled
from dasksim.io.tables.judging import SAVED_INDEX
from dasksim.io.tables.layout import best_header, column_names, counts_up
from dasksim.io.tables.table import Options
from dasksim.io.tables.text import Head, Text, TextRow, is_comment, records, usual
from dasksim.io.tables.typed import as_name
from dasksim.io.tables.xlsx import worksheets

#: These stay text: 007, 1E5, and more digits than a float holds.
_IDENTIFIER = re.compile(r"[-+]?(0\d.*|\d+[eE]\d+|\d{16,}|inf(inity)?)", re.IGNORECASE)
_ACCOUNTING = re.compile(r"\([\d.,]+\)|[\d.,]+-")
_MISSING = ("", "na", "n/a", "nan", "#n/a")


def read_sheet(path: Path, options: Options, names: Sequence[Any]) -> dict[str, list[Any]]:
    """Each label's value for each of the sets ``names``."""
    if suffix(path) not in WORKBOOKS:
        return _labels(Text(path, options.encoding), options.by, names)
    found, errors = {}, []
    for title, text in worksheets(path).items():
        try:
            found[title] = _labels(text, options.by, names)
        except InputError as error:
            errors.append((len(text.content or b""), error))
    if len(found) > 1:
        raise InputError(
            f"{path} describes the sets in each of the worksheets {listed(list(found))}; hide or "
            "remove all but one"
        )
    if not found:
        raise max(errors, key=lambda pair: pair[0])[1]
    return next(iter(found.values()))


def _labels(text: Text, by: Any, names: Sequence[Any]) -> dict[str, list[Any]]:
    head = text.head(None)
    header, separator = _find_header(head, names), head.separator
    body = list(records(head.lines[header.line :], separator, header.line + 1))
    body = [row for row in body if row.filled]  # afresh, as a name may begin like a comment
    keys = column_names(head, header, body, sure=False)
    columns = [[_cell(row, column) for row in body] for column in range(len(keys))]
    is_index = bool(SAVED_INDEX.fullmatch(folded(keys[0])))
    key = _key_column(text.path, keys, columns, by, names, is_index)
    wanted = [body[row] for row in match(names, columns[key], str(text.path), "row")]
    used = [c for c in range(is_index, len(keys)) if c != key and (keys[c] or any(columns[c]))]
    if (widest := max(wanted, key=lambda row: row.filled)).filled > len(keys):
        cells = counted(widest.filled, "cell")
        raise InputError(f"{text.path}, line {widest.line} has {cells}, but no header has as many")
    if not used or len({keys[column] for column in used} - {""}) < len(used):
        raise InputError(
            f"{text.path}, line {header.line}: one of a sheet's columns names the sets, and each "
            "other one is a label and needs a name of its own"
        )
    labels = {keys[column]: [_cell(row, column) for row in wanted] for column in used}
    return filled(
        {k: _typed(v, separator, f"{text.path}, column {k!r}") for k, v in labels.items()}
    )


def _cell(row: TextRow, column: int) -> str:
    return (as_name(row.cells[column]) or "") if column < len(row.cells) else ""


def _find_header(head: Head, names: Sequence[Any]) -> TextRow:
    """Above the first set's row; narrower lines are titles, and other sets' rows repeat values."""
    path, rows = head.path, [row for row in records(head.lines, head.separator) if row.filled]
    width = usual(row.filled for row in rows)
    wide = [row for row in rows if row.filled >= width - 1]
    found = (
        [wide[1 + place].line for places in candidates(names, cells) for place in places]
        for column in range(width)
        for cells in [[_cell(row, column) for row in wide[1:]]]
    )
    if not (lines := max(found, key=len, default=[])):
        raise InputError(
            f"{path} has no row below a header with a set's name, such as {listed(names[:1])}"
        )
    above = [row for row in wide if row.line < min(lines)]
    below = {pair for row in wide[len(above) :] for pair in enumerate(row.cells) if pair[1]}
    worded = [row for row in above if not row.numbers and below.isdisjoint(enumerate(row.cells))]
    worded = [row for row in worded if not is_comment(row.cells[0])] or worded
    return best_header(worded or above[:1], head)


def _key_column(
    path: Path,
    keys: list[str],
    columns: list[list[str]],
    by: Any,
    names: Sequence[Any],
    is_index: bool,
) -> int:
    """The column that names the sets: ``by``, the first unless it counts, or the only one."""
    may_number = counts_up(columns[0]) or counts_up(columns[0], 1)
    is_numbering = is_index and may_number
    found = [candidates(names, cells) for cells in columns]
    complete = [column for column in range(is_numbering, len(keys)) if all(found[column])]
    first = int(is_numbering or (is_index and 1 in complete and columns[0][0].isdigit()))
    for title in (by, "set"):
        if called := [c for c in complete if folded(keys[c]) == folded(str(title))]:
            return called[0]
    if first in complete and (first or not may_number):
        return first
    if is_numbering and not complete and all(found[0]):
        raise InputError(
            f"{path}: only its first column has every set's name, but that looks like saved row "
            "numbers; if it does name the sets, give it a name in the header"
        )
    # A first column that names some of the sets is the right one, and lacks the others.
    if not complete or (first not in complete and any(found[min(first, len(keys) - 1)])):
        return next((column for column in range(first, len(keys)) if any(found[column])), 0)
    if any(found[column] != found[complete[0]] for column in complete):
        raise InputError(
            f"{path}: each of the columns {listed([keys[column] for column in complete])} could "
            "name the sets; call the one that does 'set'"
        )
    return complete[0]


def _typed(cells: list[str], separator: str, title: str) -> list[Any]:
    """Numbers if all the cells are such, beyond doubt; or else the text."""
    import pyarrow as pa  # slow to import

    from dasksim.io.tables.numerals import Numerals

    texts = [
        "" if folded(cell) in _MISSING else unicodedata.normalize("NFKC", cell) for cell in cells
    ]
    if not any(texts) or any(map(_IDENTIFIER.fullmatch, texts)):
        return cells
    numerals = Numerals(None, separator)
    try:
        values = numerals.loose({0: pa.array(texts)}, lambda _row, _column: title)[0].tolist()
    except InputError:
        return cells
    odd = [text for text, value in zip(texts, values, strict=True) if text and math.isnan(value)]
    if odd and numerals.mark and all(map(_ACCOUNTING.fullmatch, odd)):
        raise InputError(f"{title}: if {odd[0]!r} is a negative number, begin it with a minus sign")
    if odd or numerals.mark == separator:  # between commas, "1,2" is as likely a list
        return cells
    return [
        (int if text.lstrip("+-").isdigit() else float)(value) if text else None
        for text, value in zip(texts, values, strict=True)
    ]
