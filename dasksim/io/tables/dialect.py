"""The layout of a text table: its separator, its header, and where its rows begin.

CleverCSV recognises the separator. A line above the table is passed over only if it cannot be
a row; whatever could be read in two ways is refused.
"""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from dasksim.core.block import counted
from dasksim.core.names import folded
from dasksim.errors import InputError
from dasksim.io.paths import suffix
from dasksim.io.tables.table import Options

#: As a separator: any run of spaces and tabs.
SPACES = " "
COMMENTS = ("#", "//")

_SAMPLE_LINES, _SNIFFED_CHARACTERS = 200, 8000
_NUMBER = re.compile(r"[-+]?(\d+\.?|\d*[.,]\d+)([eE][-+]?\d+)?")
#: A number, or an attempt at one such as "1,234.5" or "(3)", which is not to be taken for text.
_NUMBER_LIKE = re.compile(r"[^\w]{0,2}\d[\d.,'\s]*([eE][-+]?\d+)?[^\w]?")
_MISSING = re.compile(r"|-|\?|[-+]?(nan|inf(inity)?)|n/?a|null|none|#.*", re.IGNORECASE)
_SAY_HEADER = "give the header's line with header_line= (--header-line), or 0 if there is none"


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The width without blank cells at the end."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell), default=0)

    @property
    def numbers(self) -> list[str]:
        return [cell for cell in self.cells if _NUMBER.fullmatch(cell)]


@dataclass(frozen=True)
class Layout:
    """``skip`` lines, the last of them ``header_text`` if there is a header, and then rows.

    Each row has ``len(header)`` cells. The other attributes are as in `Table`.
    """

    separator: str
    skip: int
    header_text: str | None
    header: tuple[str, ...]
    named: bool
    numeric: tuple[int, ...]
    doubt: str

    def fits(self, file: TextIO) -> bool:
        """Whether another file begins in the same way, which saves examining it."""
        with file as lines:
            above = list(islice(lines, self.skip))
            row = next(records(lines, self.separator), None)
        if row is None or not 1 < len(row.cells) == len(self.header):
            return False
        if self.header_text is not None:
            return above[-1] == self.header_text
        is_point = len(row.numbers) == len(row.cells) and not _counts_up(row.cells)
        return is_point and not self.skip and not self.doubt


def is_gzipped(path: Path) -> bool:
    return path.name.lower().endswith(".gz")


def is_xyz(path: Path) -> bool:
    """Whether the format itself says that the first three numbers are the position."""
    return suffix(path) in (".xyz", ".pts")


def open_text(path: Path, encoding: str, content: bytes | None = None) -> TextIO:
    """A file's lines; from its ``content``, if that has been read."""
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    if content is not None:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    return (gzip.open if is_gzipped(path) else open)(path, "rt", encoding=encoding)


def records(lines: Iterator[str], separator: str, first: int = 1) -> Iterator[Record]:
    """The lines that are not empty, cut into cells, with the number of the line each begins on."""
    if separator == SPACES:
        for line, text in enumerate(lines, first):
            if text != "\n":
                yield Record(line, [cell.strip('"') for cell in text.split()])
        return
    reader, line = csv.reader(lines, delimiter=separator), first
    for cells in reader:
        if cells:
            yield Record(line, [cell.strip() for cell in cells])
        line = first + reader.line_num


def examine(path: Path, options: Options) -> Layout:
    """Work out a file's layout from its first lines."""
    with open_text(path, options.encoding) as file:
        lines = list(islice(file, _SAMPLE_LINES + (options.header_line or 0)))
    start = max((options.header_line or 0) - 1, 0)
    content = [line for line in lines[start:] if line.strip() and not line.startswith(COMMENTS)]
    if not content:
        raise InputError(f"{path} has no rows")
    separator = find_separator(content)
    bare = (re.sub(r"^(#+ *(?=\w)|//)", "", line) for line in lines)
    sample = [row for row in records(bare, separator) if row.filled]
    comments = {n for n, line in enumerate(lines, 1) if line.startswith(COMMENTS)}
    rows = [row for row in sample if row.line not in comments and row.line > start]
    if not rows:
        raise InputError(f"{path} has no rows")
    typical = [row for row in rows if row.numbers] or rows
    width, widest = _usual([r.filled for r in typical]), _usual([len(r.cells) for r in typical])
    top = next((row for row in rows if width <= row.filled <= widest), rows[0])
    if options.header_line is None:
        header = _find_header(path, sample, comments, top, separator, options)
    else:
        header = next((row for row in sample if row.line == options.header_line), None)
        if options.header_line and header is None:
            raise InputError(f"{path}, line {options.header_line} is empty, so it is no header")
    if header is None and not top.numbers:  # a title that happens to be as wide as the table
        top = next((row for row in rows if row.line > top.line and row.numbers), top)
    skip = top.line - 1 if header is None else header.line
    for row in rows:
        if row.line <= skip and row is not header and not options.header_line:
            _check_preamble(path, row, width, header)
    body = [row for row in rows if row.line > skip]
    if not body:
        raise InputError(f"{path} has a header but no rows")
    text = None if header is None else lines[skip - 1]
    return Layout(separator, skip, text, *_describe_columns(header, body))


def find_separator(lines: list[str]) -> str:
    """Judged by the later lines, as titles stand above."""
    last = lines[-1].split()
    if " " in lines[-1] and len(last) > 1 and all(map(_NUMBER.fullmatch, last)):
        return SPACES
    from clevercsv import Detector  # slow to import

    rows = lines[len(lines) // 2 :][: 1 + _SNIFFED_CHARACTERS // len(lines[-1])]
    text = "".join(line.strip(" \n").replace("\0", "") + "\n" for line in rows)
    dialect = Detector().detect(text, delimiters=list(",;\t|"))
    if dialect is not None and dialect.delimiter:
        return str(dialect.delimiter)
    return SPACES if len(last) > 1 else ","


def _usual(widths: list[int]) -> int:
    tally = Counter(widths)
    return max(tally, key=lambda width: (tally[width], width))


def _find_header(
    path: Path,
    sample: list[Record],
    comments: set[int],
    top: Record,
    separator: str,
    options: Options,
) -> Record | None:
    """``top`` is the first line that is as wide as the table."""
    wanted = {folded(str(name)) for name in options.mentioned}
    if not all(name.isdigit() for name in wanted):
        for row in sample:
            if wanted <= set(map(folded, row.cells)) and (row.filled >= top.filled or row is top):
                return row
    below = [row for row in sample if row.line > top.line and row.line not in comments]
    if below and below[0].filled >= top.filled and not any(map(_is_cell, below[0].cells)):
        top = below.pop(0) if top.numbers and not _is_cell(top.cells[0]) else top  # "Run 7"
    if not top.numbers:
        # Of a header and the titles, groups or units around it: the one with most names, and
        # of those the one after an empty line.
        worded = [top, *below[: next((i for i, row in enumerate(below) if row.numbers), 0)]]
        taken = {row.line for row in sample}
        best = max(
            worded,
            key=lambda row: (len(set(row.cells) - {""}), row.line * (row.line - 1 not in taken)),
        )
        is_title = is_xyz(path) and separator == SPACES and "x" not in map(folded, best.cells)
        return None if is_title else best
    above = [row for row in sample if row.line < top.line]
    if above and not above[-1].numbers:
        last, names = above[-1], set(map(folded, above[-1].cells))
        if last.line in comments:
            if len(last.cells) == len(top.cells) and (separator != SPACES or {"x", "y"} <= names):
                return last  # as numpy.savetxt writes it
        elif _could_be_names(last, top, separator):
            raise InputError(
                f"{path}, line {last.line} has {counted(last.filled, 'name')} but line {top.line} "
                f"has {counted(top.filled, 'cell')}; if the first is a title, pass header_line=0 "
                "(--header-line 0)"
            )
    return top if _is_numbered_header(path, top, below) else None


def _is_cell(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or _MISSING.fullmatch(text))


def _could_be_names(line: Record, top: Record, separator: str) -> bool:
    """Whether a line of words that is narrower than the table may yet be meant as its header."""
    if separator == SPACES:
        return {"x", "y"} <= set(map(folded, line.cells))
    is_decimal_comma = separator == "," and top.filled == 2 and top.cells[1].isdigit()
    return line.filled > 1 or (is_decimal_comma and line.line + 1 == top.line)


def _is_numbered_header(path: Path, top: Record, below: list[Record]) -> bool:
    """Whether a first line that has numbers is a header, such as pandas' ",0,1,2"."""
    numbers, cells = top.numbers, top.cells[: top.filled]
    if not all(map(str.isdigit, numbers)):
        return False
    if len(numbers) < len(cells):
        if _counts_up(numbers) and not cells[0]:
            return True
        unclear = any(not _MISSING.fullmatch(cell) for cell in cells if cell not in numbers)
        unclear &= not any(row.cells[0] == cells[0] not in numbers for row in below)
    else:
        whole = (cell.lstrip("+-").isdigit() for row in below for cell in row.numbers)
        unclear = _counts_up(numbers) and bool(below) and not any(whole)
    if unclear:
        raise InputError(f"{path}, line {top.line} could be a header or a point; {_SAY_HEADER}")
    return False


def _counts_up(cells: Sequence[str], start: int = 0) -> bool:
    return list(cells) == [str(number) for number in range(start, start + len(cells))]


def _check_preamble(path: Path, row: Record, width: int, header: Record | None) -> None:
    """A lone count of the points may stand above a wide table; other numbers are a short row."""
    is_count = row.filled == 1 and row.cells[0].isdigit() and width > 2
    enough = row.filled if header else min(row.filled, 2)
    if len(row.numbers) >= enough and not is_count:
        raise InputError(
            f"{path}, line {row.line} has {counted(row.filled, 'cell')} but the table has "
            f"{width}; if the table begins further down, {_SAY_HEADER}"
        )


def _describe_columns(
    header: Record | None, rows: list[Record]
) -> tuple[tuple[str, ...], bool, tuple[int, ...], str]:
    """The last four attributes of a `Layout`."""
    width = _usual([len(row.cells) for row in rows])
    if header is None:
        names = [str(column) for column in range(width)]
    else:
        names = header.cells[: header.filled]
        names += [""] * (width - len(names))
    numeric, doubt = [], ""
    for column, name in enumerate(names):
        cells = [row.cells[column] for row in rows if column < len(row.cells)]
        if not any(cells) and not (header and name):
            continue  # left by a separator at the end of each line
        if any(map(_NUMBER_LIKE.fullmatch, cells)) or all(map(_MISSING.fullmatch, cells)):
            numeric.append(column)
            if header and not name and column:
                doubt = f"the numbers in column {column + 1} have no name in the header"
        counting = len(cells) >= 10 and (_counts_up(cells) or _counts_up(cells, 1))
        if counting and column == 0 and header is None and width > 1:
            doubt = "its first column counts the rows, so it may be an index"
    numbered = header is None or _counts_up([name for name in names if name])
    return tuple(names), not numbered, tuple(numeric), doubt
