"""Sample sheets: a table with a row for each set, and a column for each label."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dasksim.core.block import counted
from dasksim.core.names import candidates, folded, listed, match
from dasksim.errors import InputError
from dasksim.io.paths import WORKBOOKS, suffix
from dasksim.io.tables.grouping import filled
from dasksim.io.tables.judging import SAVED_INDEX
from dasksim.io.tables.layout import best_header, column_names, counts_up
from dasksim.io.tables.table import Options
from dasksim.io.tables.text import Record, Text, find_separator, records, usual
from dasksim.io.xlsx import worksheets

#: Anything else stays text, such as the identifiers 007 and 1E5.
_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?", re.ASCII)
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
    with text.open() as file:
        lines = list(file)
    separator = text.separator or find_separator(lines[:200])
    rows = [row for row in records(lines, separator) if row.filled]
    header = _find_header(text.path, rows, names)
    body = [row for row in rows if row.line > header.line]
    keys = column_names(text, lines, separator, header, body, sure=False)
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
    return filled({keys[c]: _typed([_cell(row, c) for row in wanted], separator) for c in used})


def _cell(row: Record, column: int) -> str:
    return row.cells[column].strip("\0 ") if column < len(row.cells) else ""


def _find_header(path: Path, rows: list[Record], names: Sequence[Any]) -> Record:
    """Above the first set's row; narrower lines are titles, and other sets' rows repeat values."""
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
    return best_header(worded or above[:1], rows)


def _key_column(
    path: Path,
    keys: list[str],
    columns: list[list[str]],
    by: Any,
    names: Sequence[Any],
    is_index: bool,
) -> int:
    """The column that names the sets: ``by``, the first, or else the only one that does so."""
    is_numbering = is_index and (counts_up(columns[0]) or counts_up(columns[0], 1))
    found = [candidates(names, cells) for cells in columns]
    complete = [column for column in range(is_numbering, len(keys)) if all(found[column])]
    first = int(is_numbering or (is_index and 1 in complete and columns[0][0].isdigit()))
    called = [c for c in complete if by is not None and folded(keys[c]) == folded(str(by))]
    if called or first in complete:
        return (called or [first])[0]
    if is_numbering and not complete and all(found[0]):
        raise InputError(
            f"{path}: only its first column has every set's name, but that looks like saved row "
            "numbers; if it does name the sets, give it a name in the header"
        )
    # A first column that names some of the sets is the right one, and lacks the others.
    if not complete or any(found[min(first, len(keys) - 1)]):
        return next((column for column in range(first, len(keys)) if any(found[column])), 0)
    if any(found[column] != found[complete[0]] for column in complete):
        raise InputError(
            f"{path}: each of the columns {listed([keys[column] for column in complete])} could "
            "name the sets; move the one that does to the front"
        )
    return complete[0]


def _typed(cells: list[str], separator: str) -> list[Any]:
    texts = [
        "" if cell.lower() in _MISSING else cell.replace("\N{MINUS SIGN}", "-") for cell in cells
    ]
    is_decimal = separator == "\t" and any(re.search(r",(?!\d{3}$)", text) for text in texts)
    if separator == ";" or is_decimal:
        texts = [text.replace(",", ".") for text in texts]
    if not any(texts) or not all(map(_PLAIN_NUMBER.fullmatch, filter(None, texts))):
        return cells
    return [
        (int if text.lstrip("+-").isdigit() else float)(text) if text else None for text in texts
    ]
