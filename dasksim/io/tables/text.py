"""Text as lines, and lines as cells."""

import csv
import gzip
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

#: As a separator: any run of spaces and tabs.
SPACES = " "
#: A line that begins with a spreadsheet's error, such as #DIV/0!, is a row and no comment.
COMMENT, CELL_ERROR = "#|//", r"#(N/A|[A-Z/0]+[!?])"
SPACED_CELL = r'(?:"[^"]*")+|\S+'
#: A quote is taken out, unless it is doubled within a cell.
QUOTE = r'^"|"$|"(")'
NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+\.?|\d*[.,]\d+)([eE][-+]?\d+)?")
#: A file up to this size is read in one piece.
_SMALL_BYTES = 2**21


class Text(NamedTuple):
    """A text file, with its ``content`` if that is in memory and its ``separator`` if known."""

    path: Path
    encoding: str
    content: bytes | None = None
    separator: str | None = None

    @classmethod
    def of(cls, path: Path, encoding: str) -> "Text":
        if (text := cls(path, encoding)).is_gzipped:
            return text
        with open(path, "rb", buffering=0) as file:
            is_small = os.fstat(file.fileno()).st_size <= _SMALL_BYTES
            return cls(path, encoding, file.read()) if is_small else text

    @property
    def is_gzipped(self) -> bool:
        return self.path.name.lower().endswith(".gz")

    def open(self) -> TextIO:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        if self.content is not None:
            return io.TextIOWrapper(io.BytesIO(self.content), encoding)
        return (gzip.open if self.is_gzipped else open)(self.path, "rt", encoding=encoding)

    def head(self, count: int | None, titles: int = 0) -> "Head":
        """The first ``count`` lines, or all, below as many as are known to be ``titles``."""
        with self.open() as file:
            lines = list(islice(file, count and titles + count))
        separator = self.separator or _find_separator(lines[titles : titles + 200])
        # A header may stand behind the mark of a comment; "#" alone may name the row numbers.
        bare = (re.sub(r"^(#+ *(?=\w)|//)", "", ln) if is_comment(ln) else ln for ln in lines)
        rows = [row for row in records(bare, separator) if row.filled]
        rows = [row._replace(is_comment=is_comment(lines[row.line - 1])) for row in rows]
        return Head(self.path, lines, separator, rows)


class Head(NamedTuple):
    """The first lines of a file, and those that are not empty as rows."""

    path: Path
    lines: list[str]
    separator: str
    rows: list["TextRow"]


class TextRow(NamedTuple):
    line: int
    cells: list[str]
    is_comment: bool = False

    @property
    def filled(self) -> int:
        """The width without blank cells at the end."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell), default=0)

    @property
    def numbers(self) -> list[str]:
        return [cell for cell in self.cells if NUMBER.fullmatch(cell)]


def records(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[TextRow]:
    """The lines that are not empty, cut into cells, with the number of the line each begins on."""
    if separator == SPACES:
        for line, text in enumerate(lines, first):
            if cells := re.findall(SPACED_CELL, text):
                yield TextRow(line, [re.sub(QUOTE, r"\1", cell) for cell in cells])
        return
    reader, line = csv.reader(lines, delimiter=separator), first
    for cells in reader:
        if cells:
            yield TextRow(line, [cell.strip() for cell in cells])
        line = first + reader.line_num


def _find_separator(lines: list[str]) -> str:
    """The one that leaves only numbers; or else cuts most lines alike; or else is least common."""
    lines = [line for line in lines if line.strip(" \t\n,;|") and not is_comment(line)]
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines[len(lines) // 2 :]))

    def merit(separator: str) -> tuple[bool, int, bool]:
        rows = list(records(lines, separator))
        later = rows[len(rows) // 2 :]  # titles stand above
        if (width := usual(len(row.cells) for row in later)) < 2:
            return False, 0, separator == ","
        numbers = [bool(NUMBER.fullmatch(cell)) for row in later for cell in row.cells if cell]
        if separator == SPACES and re.search(r"[\t;|]|(?<!\d),|,(?!\d)", unquoted):
            return all(numbers) and " ," not in unquoted, 1, False  # others are there
        return all(numbers), sum(len(row.cells) == width for row in rows), any(numbers)

    present = [each for each in "\t;|," if each == "," or any(each in line for line in lines)]
    return max([*present, SPACES], key=merit)


def is_comment(line: str) -> bool:
    return bool(re.match(COMMENT, line)) and not re.match(CELL_ERROR, line)


def usual(widths: Iterable[int]) -> int:
    tally = Counter(widths)
    return max(tally, key=lambda width: (tally[width], width), default=0)
