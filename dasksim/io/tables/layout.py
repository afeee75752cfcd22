"""Where a text table's header and rows are. What could be read in two ways is refused."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from dasksim.core.block import counted
from dasksim.core.extensions import SCANS
from dasksim.core.names import folded
from dasksim.errors import InputError
from dasksim.io.headers import told_apart
from dasksim.io.paths import suffix
from dasksim.io.tables.table import Options
from dasksim.io.tables.text import NUMBER, SPACES, Head, Text, TextRow, records, usual

#: A number, or an attempt at one such as "1,234.5", "(3)" or "4 mm"; but no date.
_NUMBER_LIKE = re.compile(
    r"(?!\d\d?\.\d\d?\.\d)\W{0,2}\d[\d.,'\s]*([eE][-+]?\d+)?(\W|\s[^\W\dA-Z]{1,3})?"
)
_MISSING = re.compile(r"|-|\?|[-+]?(nan|inf(inity)?)|n/?a|null|none|#\D.*", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z][a-z]+[.,:]?")
_SAY_HEADER = "give the header's line with header_line= (--header-line), or 0 if there is none"


class TextLayout(NamedTuple):
    """``skip`` lines, the last of them ``heading`` if there is a header, and then rows.

    A scan may have ``declared`` their number. The other attributes are as in `Table`.
    """

    separator: str
    skip: int
    heading: str | None
    declared: int | None
    header: tuple[str, ...]
    named: bool
    numeric: tuple[int, ...]
    doubt: str

    def fits(self, text: Text) -> bool:
        """Whether another file begins in the same way, which saves examining it."""
        with text.open() as lines:
            above = list(islice(lines, self.skip))
            row = next(records(lines, self.separator), None)
        if row is None or self.declared or not 1 < len(row.cells) == len(self.header):
            return False
        if self.heading is not None:
            words = (cell for c, cell in enumerate(row.cells) if c not in self.numeric)
            has_words = len(self.numeric) < len(self.header)
            return above[-1] == self.heading and not (
                has_words and any(map(NUMBER.fullmatch, words))
            )
        return not self.skip and row.numbers == row.cells and not counts_up(row.cells)


def examine(text: Text, options: Options) -> TextLayout:
    """Work out a file's layout from its first lines."""
    given = options.header_line
    head = text.head(200, max((given or 0) - 1, 0))
    plain = [row for row in head.rows if not row.is_comment and row.line > (given or 0)]
    typical = [row for row in plain if row.numbers] or plain
    width, widest = usual(r.filled for r in typical), usual(len(r.cells) for r in typical)
    wide = [row for row in plain if width <= row.filled <= widest]
    if len(wide) > 1 and not any(map(_is_value, [wide[0].cells[0], *wide[1].cells])):
        del wide[0]  # a title such as "Run 7", above a row of words
    points = wide[next((i for i, row in enumerate(wide) if row.numbers), len(wide)) :]
    if given is None:
        header = _find_header(head, points, width, {folded(str(n)) for n in options.mentioned})
    elif (header := next((row for row in head.rows if row.line == given), None)) is None and given:
        raise InputError(f"{head.path}, line {given} is empty, so it is no header")
    skip = header.line if header else points[0].line - 1 if points else 0
    if (
        header
        and header.is_comment
        and any(_is_count(r, width) for r in plain if r.line == skip + 1)
    ):
        skip += 1  # CloudCompare's count follows its header
    below = [row for row in head.rows if row.line > skip]
    if not (body := [row for row in below if not row.is_comment] or below):
        raise InputError(f"{head.path} has {'a header but ' * bool(header)}no rows")
    count = _declared_count(head, [row for row in plain if row.line <= skip], width, header)
    names = list(map(str, range(widest)))
    names = column_names(head, header, body, sure=bool(given)) if header else names
    named, heading = not counts_up(list(filter(None, names))), header and head.lines[skip - 1]
    numeric = tuple(c for c, n in enumerate(names) if _is_numeric(body, c, bool(named and n)))
    distinct = tuple(told_apart(names))
    doubt = next(
        (f"it repeats the name {names[c]!r}" for c in numeric if names[c] != distinct[c]), ""
    )
    return TextLayout(head.separator, skip, heading, count, distinct, named, numeric, doubt)


def _find_header(head: Head, points: list[TextRow], width: int, wanted: set[str]) -> TextRow | None:
    """The line with the ``wanted`` names; or one above the ``points``; or the first of those."""
    if not all(map(str.isdigit, wanted)):
        for row in head.rows:
            if wanted <= set(map(folded, row.cells)) and row.filled >= width - 1:
                return row
    above = [row for row in head.rows if not points or row.line < points[0].line]
    above = [row for row in above if not _is_count(row, width)]
    words = [row for row in above if not row.numbers and (row is above[-1] or not row.is_comment)]
    if choices := [row for row in words if _may_name(head, row, points, width)]:
        fitting = [row for row in choices if row.filled == width]
        return best_header(
            [row for row in fitting if not row.is_comment] or fitting or choices, head
        )
    return points[0] if points and _is_numbered_header(head, *points) else None


def _may_name(head: Head, row: TextRow, points: list[TextRow], width: int) -> bool:
    """Whether a line of words may be the header. Between spaces, any title is a row of words."""
    if {"x", "y"} <= (names := set(map(folded, row.cells))) and not row.is_comment:
        return True
    if head.separator == SPACES and (row.is_comment or suffix(head.path) in SCANS):
        is_prose = 2 * sum(bool(_WORD.fullmatch(cell)) for cell in row.cells) >= row.filled
        return row.filled == width and (not is_prose or bool({"x", "easting"} & names))
    if row.filled == width or row.is_comment or not points:
        return row.filled == width
    if head.separator != SPACES and row.filled > 1:
        return True
    # One name short: the rows may begin with R's row names, or be split at a decimal comma.
    if (row.line + 1, row.filled + 1) != (points[0].line, width):
        return False
    cells = [point.cells[head.separator == ","] for point in points]
    is_distinct = len(set(cells)) == len(cells) or head.separator == ","
    return is_distinct and (cells[0].isdigit() or not _is_value(cells[0]))


def best_header(choices: list[TextRow], head: Head) -> TextRow:
    """Among titles, groups and units: the one with most names, or else after an empty line."""
    taken = {row.line for row in head.rows}

    def merit(row: TextRow) -> tuple[int, int]:
        return len({row.cells[0], *filter(None, row.cells)}), row.line * (row.line - 1 not in taken)

    return max(choices, key=merit)


def column_names(head: Head, header: TextRow, body: list[TextRow], *, sure: bool) -> list[str]:
    """A name for each cell of a row. R leaves that of its row names out."""
    names, width = header.cells[: header.filled], usual(row.filled for row in body)
    firsts = [row.cells[0] for row in body]
    if len(header.cells) == width - 1 and len(set(firsts)) == len(firsts):
        is_bare = counts_up(firsts, 1) or not any(map(_is_value, firsts))
        is_bare = (is_bare and head.separator != ",") or (sure and all(map(str.isdigit, firsts)))
        names = [""] * (is_bare or head.lines[body[0].line - 1].startswith('"')) + names
    if max(len(names), len(header.cells)) < width:
        raise InputError(
            f"{head.path}, line {header.line} has {counted(len(names), 'name')} but line "
            f"{next(row.line for row in body if row.filled == width)} has "
            f"{counted(width, 'cell')}; name every column; or pass --header-line {header.line} "
            "if rows begin with R's row numbers, or 0 if that line is a title (header_line=)"
        )
    return names + [""] * (usual(len(row.cells) for row in body) - len(names))


def _is_numbered_header(head: Head, top: TextRow, *below: TextRow) -> bool:
    """Only pandas' ",0,1,2" surely is. A first line of rising years or wavelengths may be."""
    if counts_up(top.cells[1:]) and not top.cells[0]:
        return True
    unclear = top.numbers == sorted(set(top.numbers), key=lambda cell: (len(cell), cell))
    is_whole = all(map(str.isdigit, top.numbers))
    if not all(map(_is_value, top.cells)):  # its first cell is a word, unless that is a set's name
        unclear &= len(top.numbers) > 5 or is_whole
        unclear &= not any(row.cells[0] == top.cells[0] not in top.numbers for row in below)
    elif any(c.lstrip("+-").isdigit() for row in below for c in row.cells[not top.cells[0] :]):
        is_apart = all(row.cells[0] not in ("0", "1", str(top.filled)) for row in below[:1])
        unclear = counts_up(top.cells) and top.filled > 1 and len(below) > 4 and is_apart
    else:
        enough = 1 if counts_up(top.cells) else 3 if len(top.numbers) > 1 else len(below) + 1
        unclear &= is_whole and len(below) >= enough
    if unclear:
        raise InputError(
            f"{head.path}, line {top.line} could be a header or a point; {_SAY_HEADER}"
        )
    return False


def _declared_count(
    head: Head, titles: list[TextRow], width: int, header: TextRow | None
) -> int | None:
    """A lone count of the points may stand above a wide table; other numbers are a short row."""
    for row in titles:
        is_short = len(row.numbers) >= (row.filled if header else min(row.filled, 2))
        if is_short and row is not header and not _is_count(row, width):
            raise InputError(
                f"{head.path}, line {row.line} has {counted(row.filled, 'cell')} but the table has "
                f"{width}; if the table begins further down, {_SAY_HEADER}"
            )
    is_declared = suffix(head.path) in SCANS or (header and header.is_comment)
    return next((int(r.cells[0]) for r in titles if is_declared and _is_count(r, width)), None)


def _is_count(row: TextRow, width: int) -> bool:
    return row.filled == 1 and row.cells[0].isdigit() and width > 2


def _is_numeric(rows: list[TextRow], column: int, is_named: bool) -> bool:
    """A blank column without a name is left by a separator at the end of each line."""
    cells = [row.cells[column] for row in rows if column < len(row.cells)]
    is_missing = all(map(_MISSING.fullmatch, cells)) and (is_named or any(cells))
    return is_missing or any(map(_NUMBER_LIKE.fullmatch, cells))


def counts_up(cells: Sequence[str], start: int = 0) -> bool:
    return list(cells) == [str(number) for number in range(start, start + len(cells))]


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))
