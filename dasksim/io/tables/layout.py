"""Where a text table's header and rows are. What could be read in two ways is refused."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from dasksim.core.block import counted
from dasksim.core.names import folded
from dasksim.errors import InputError
from dasksim.io.paths import is_scan
from dasksim.io.tables.table import Options
from dasksim.io.tables.text import (
    COMMENTS,
    NUMBER,
    SPACES,
    Record,
    Text,
    find_separator,
    records,
    usual,
)

_SAMPLE_LINES = 200
#: A number, or an attempt at one such as "1,234.5", "(3)" or "4 mm"; but no date.
_NUMBER_LIKE = re.compile(
    r"(?!\d\d?\.\d\d?\.\d)\W{0,2}\d[\d.,'\s]*([eE][-+]?\d+)?(\W|\s[^\W\dA-Z]{1,3})?"
)
_MISSING = re.compile(r"|-|\?|[-+]?(nan|inf(inity)?)|n/?a|null|none|#\D.*", re.IGNORECASE)
_SAY_HEADER = "give the header's line with header_line= (--header-line), or 0 if there is none"


class Layout(NamedTuple):
    """``skip`` lines, the last of them ``header_text`` if there is a header, and then rows.

    Each row has ``len(header)`` cells, and a scan may say that there are ``count``. The other
    attributes are as in `Table`.
    """

    separator: str
    skip: int
    header_text: str | None
    count: int | None
    header: tuple[str, ...]
    named: bool
    numeric: tuple[int, ...]
    doubt: str

    def fits(self, text: Text) -> bool:
        """Whether another file begins in the same way, which saves examining it."""
        with text.open() as lines:
            above = list(islice(lines, self.skip))
            row = next(records(lines, self.separator), None)
        if row is None or self.count or not 1 < len(row.cells) == len(self.header):
            return False
        if self.header_text is not None:
            return above[-1] == self.header_text
        return row.numbers == row.cells and not counts_up(row.cells) and not self.skip


def examine(text: Text, options: Options) -> Layout:
    """Work out a file's layout from its first lines."""
    path, given = text.path, options.header_line
    with text.open() as file:
        lines = list(islice(file, _SAMPLE_LINES + (given or 0)))
    separator = text.separator or find_separator(lines[max((given or 0) - 1, 0) :])
    # A header may stand behind the mark of a comment; "#" alone may name the row numbers.
    bare = (re.sub(r"^(#+ *(?=\w)|//)", "", line) for line in lines)
    rows = [
        row._replace(is_comment=lines[row.line - 1].startswith(COMMENTS))
        for row in records(bare, separator)
        if row.filled
    ]
    plain = [row for row in rows if not row.is_comment and row.line > (given or 0)]
    typical = [row for row in plain if row.numbers] or plain
    width, widest = usual(r.filled for r in typical), usual(len(r.cells) for r in typical)
    first = _first_point([row for row in plain if width <= row.filled <= widest])
    above = [row for row in rows if first is None or row.line < first.line]
    if given is None:
        header = _find_header(text, separator, rows, above, width, options)
    elif (header := next((row for row in rows if row.line == given), None)) is None and given:
        raise InputError(f"{path}, line {given} is empty, so it is no header")
    skip = header.line if header else first.line - 1 if first else 0
    if not (body := [row for row in rows if row.line > skip]):
        raise InputError(f"{path} has {'a header but ' * bool(header)}no rows")
    preamble = [row for row in plain if row.line <= skip and row is not header]
    count = _declared_count(text, preamble, width, header)
    body = [row for row in body if not row.is_comment] or body
    if header is None:
        names = [str(column) for column in range(usual(len(row.cells) for row in body))]
    else:
        names = column_names(text, lines, separator, header, body, sure=bool(given))
    heading = lines[skip - 1] if header else None
    return Layout(separator, skip, heading, count, *_describe_columns(names, body))


def _first_point(wide: list[Record]) -> Record | None:
    """The first row with numbers, unless it is a title such as "Run 7" above a row of words."""
    if len(wide) > 1 and not any(map(_is_value, [wide[0].cells[0], *wide[1].cells])):
        wide = wide[1:]
    return next((row for row in wide if row.numbers), None)


def _find_header(
    text: Text,
    separator: str,
    rows: list[Record],
    above: list[Record],
    width: int,
    options: Options,
) -> Record | None:
    wanted = {folded(str(name)) for name in options.mentioned}
    if not all(name.isdigit() for name in wanted):
        for row in rows:
            if wanted <= _names(row) and row.filled >= width - 1:
                return row
    worded = [row for row in above if not row.numbers and not row.is_comment]
    is_loose = separator == SPACES  # then any title is a row of words
    if wide := [row for row in worded if row.filled >= width]:
        best = best_header([row for row in wide if row.filled == width] or wide, rows)
        is_title = is_loose and (is_scan(text.path) or best.filled > width)
        return None if is_title and "x" not in _names(best) else best
    below = [row for row in rows[len(above) :] if not row.is_comment]
    if above and not above[-1].numbers:
        last, is_xy = above[-1], {"x", "y"} <= _names(above[-1])
        if above[-1].is_comment:  # as numpy.savetxt writes it
            if last.filled == width and (is_xy or not is_loose):
                return above[-1]
        elif is_xy or (last.filled > 1 and not is_loose):
            return above[-1]
        elif last.filled == width - 1 and not is_scan(text.path):
            cells = below[0].cells
            is_whole = cells[1 if separator == "," else 0].isdigit() or not _is_value(cells[0])
            if is_whole and last.line + 1 == below[0].line:  # row names, or a decimal comma
                return above[-1]
    return below[0] if below and _is_numbered_header(text, below) else None


def best_header(choices: list[Record], rows: list[Record]) -> Record:
    """Among titles, groups and units: the one with most names, or else after an empty line."""
    taken = {row.line for row in rows}

    def merit(row: Record) -> tuple[int, int]:
        return len({row.cells[0], *filter(None, row.cells)}), row.line * (row.line - 1 not in taken)

    return max(choices, key=merit)


def column_names(
    text: Text, lines: list[str], separator: str, header: Record, body: list[Record], *, sure: bool
) -> list[str]:
    """A name for each cell of a row. R leaves that of its row names out."""
    names, width = header.cells[: header.filled], usual(row.filled for row in body)
    firsts = [row.cells[0] for row in body]
    if len(names) == width - 1 == len(header.cells) and len(set(firsts)) == len(firsts):
        is_plain = separator != "," and (counts_up(firsts, 1) or not any(map(_is_value, firsts)))
        is_quoted = lines[body[0].line - 1].startswith('"')
        if is_quoted or is_plain or (sure and all(name.isdigit() for name in firsts)):
            names = ["", *names]
    if max(len(names), len(header.cells)) < width:
        raise InputError(
            f"{text.path}, line {header.line} has {counted(len(names), 'name')} but line "
            f"{next(row.line for row in body if row.filled == width)} has "
            f"{counted(width, 'cell')}; name every column, or if that line is a title, pass "
            "header_line=0 (--header-line 0)"
        )
    return names + [""] * (usual(len(row.cells) for row in body) - len(names))


def _is_numbered_header(text: Text, rows: list[Record]) -> bool:
    """Whether a first line that has numbers is a header, such as pandas' ",0,1,2"."""
    top, *below = rows
    if counts_up(top.numbers) and top.numbers == top.cells[1:] and not top.cells[0]:
        return True
    if all(map(_is_value, top.cells)):
        whole = (cell.lstrip("+-").isdigit() for row in below for cell in row.numbers)
        unclear = counts_up(top.cells) and bool(below) and not any(whole)
    else:  # years or wavelengths
        values = [float(re.sub(r"[^\d.,].*", "", n).replace(",", ".") or 0) for n in top.numbers]
        unclear = all(a < b for a, b in pairwise(values)) and not is_scan(text.path)
        unclear &= len(values) > 5 or all(map(str.isdigit, top.numbers))
        unclear &= not any(row.cells[0] == top.cells[0] not in top.numbers for row in below)
    if unclear:
        raise InputError(
            f"{text.path}, line {top.line} could be a header or a point; {_SAY_HEADER}"
        )
    return False


def _declared_count(
    text: Text, preamble: list[Record], width: int, header: Record | None
) -> int | None:
    """A lone count of the points may stand above a wide table; other numbers are a short row."""
    count = None
    for row in preamble:
        if row.filled == 1 and row.cells[0].isdigit() and width > 2:
            count = int(row.cells[0]) if count is None and is_scan(text.path) else count
        elif len(row.numbers) >= (row.filled if header else min(row.filled, 2)):
            raise InputError(
                f"{text.path}, line {row.line} has {counted(row.filled, 'cell')} but the table has "
                f"{width}; if the table begins further down, {_SAY_HEADER}"
            )
    return count


def _describe_columns(
    names: list[str], rows: list[Record]
) -> tuple[tuple[str, ...], bool, tuple[int, ...], str]:
    """The last four attributes of a `Layout`."""
    numeric, doubt, named = [], "", not counts_up([name for name in names if name])
    for column, name in enumerate(names):
        cells = [row.cells[column] for row in rows if column < len(row.cells)]
        if not any(cells) and not (named and name):
            continue  # left by a separator at the end of each line
        if any(map(_NUMBER_LIKE.fullmatch, cells)) or all(map(_MISSING.fullmatch, cells)):
            numeric.append(column)
            if not name and any(names[:column]):
                doubt = f"the numbers in column {column + 1} have no name in the header"
    return tuple(names), named, tuple(numeric), doubt


def counts_up(cells: Sequence[str], start: int = 0) -> bool:
    return list(cells) == [str(number) for number in range(start, start + len(cells))]


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))


def _names(row: Record) -> set[str]:
    return set(map(folded, row.cells))
