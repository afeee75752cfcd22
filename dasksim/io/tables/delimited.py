"""Delimited text, streamed through Arrow's parser. Cells are read as text, as they were typed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dasksim.core.block import Array, counted
from dasksim.core.cancel import checkpoint
from dasksim.core.extensions import SCANS, WORKBOOKS
from dasksim.errors import InputError
from dasksim.io.paths import suffix
from dasksim.io.tables.layout import TextLayout, examine
from dasksim.io.tables.numerals import Numerals, is_huge
from dasksim.io.tables.table import Batch, Keys, Options, Table
from dasksim.io.tables.text import (
    CELL_ERROR,
    COMMENT,
    QUOTE,
    SPACED_CELL,
    SPACES,
    Text,
    TextRow,
    is_comment,
    records,
)
from dasksim.io.tables.typed import as_name
from dasksim.io.tables.xlsx import table_of

_BLOCK_BYTES, _BLOCKS_IN_BATCH = 2**21, 8
_BARE, _BARE_BYTES = b"0123456789+-.eE\n", 2**15
#: A point that cannot mark thousands.
_DECIMAL_POINT = re.compile(rb"\.(?!\d{3}\b)|\b0\.")
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


class TextReader:
    """Opens text files and workbooks in turn; a run of them that begin alike is examined once."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.layout: TextLayout | None = None

    def __call__(self, path: Path) -> Table:
        options, kind = self.options, suffix(path)
        text = table_of(path, options) if kind in WORKBOOKS else Text.of(path, options.encoding)
        if self.layout is None or not self.layout.fits(text):
            self.layout = examine(text, options)
        layout = self.layout
        return Table(
            str(path),
            layout.header,
            lambda numbers, keys: _TextPass(text, layout, options, numbers, keys).batches(),
            layout.numeric,
            layout.named,
            doubt=layout.doubt,
            scan=kind in SCANS,
        )


class _TextPass:
    """One pass over the rows of one file."""

    def __init__(
        self, text: Text, layout: TextLayout, options: Options, numbers: list[int], keys: list[int]
    ) -> None:
        self.text, self.layout, self.options = text, layout, options
        self.numbers, self.keys, self.width = numbers, keys, len(layout.header)
        self.numerals = Numerals(options.decimal, layout.separator)
        self.seen = self.malformed = self.dropped = 0

    def batches(self) -> Iterator[Batch]:
        if self.keys or (matrix := self._bare_numbers()) is None:
            return self._parsed()
        self._check_count(len(matrix))

        def describe(row: int, column: int) -> tuple[str, Any]:
            return next(self._parsed()).describe(row, column)

        return iter([Batch(matrix.take(self.numbers, axis=1).T, [], describe)])

    def _bare_numbers(self) -> Array | None:
        """A small file with nothing but numbers in its rows, read before Arrow would have begun."""
        (_, encoding, content, _), (separator, skip, *_) = self.text, self.layout
        if not content or len(content) > _BARE_BYTES or encoding != "utf-8":
            return None
        content = content.replace(b"\r\n", b"\n")
        *above, body = content.split(b"\n", skip)
        strays = body.translate(None, _BARE + separator.encode())
        if strays or b"\r" in content or len(above) < skip or not body.strip():
            return None
        in_doubt = separator == ";" and b"." in body and not _DECIMAL_POINT.search(body)
        if in_doubt or self.options.decimal == ",":
            return None
        with suppress(ValueError):
            lines, delimiter = body.decode().split("\n"), None if separator == SPACES else separator
            matrix = np.loadtxt(lines, delimiter=delimiter, ndmin=2, comments=None)
            return matrix if matrix.shape[1] == self.width and not is_huge(matrix) else None
        return None

    def _parsed(self) -> Iterator[Batch]:
        parts = map(self._cells, self._tables())
        cells = next(parts, None)
        while cells is not None:
            checkpoint()
            following = next(parts, None)
            yield self._batch(cells, is_last=following is None)
            cells = following
        self._take_malformed()
        self._check_count(self.seen + self.dropped)

    def _batch(self, cells: list[Any], *, is_last: bool) -> Batch:
        rows = np.arange(self.seen, self.seen + len(cells[0]))
        self.seen += len(rows)
        if is_last and len(rows) and cells[-1][-1].as_py().endswith(("\n", "\r")):
            raise self._error(f"{self._line(rows[-1])} has a quote that is never closed")
        values = self.numerals.plain([cells[column] for column in self.numbers])
        if values is None:
            # Rows of bare separators are empty rows, and spaces around a cell mean nothing.
            cells = [pc.utf8_trim_whitespace(column) for column in cells]
            filled = np.any([pc.binary_length(column).to_numpy() for column in cells], axis=0)
            cells, rows = [column.filter(filled) for column in cells], rows[filled]
            found = self.numerals.loose(
                {column: cells[column] for column in self.numbers}, partial(self._place, rows)
            )
            values = [found[column] for column in self.numbers]
        if is_last and len(rows) > 1:
            self._refuse_totals(cells, rows)
        return Batch(
            values,
            [_as_keys(cells[column]) for column in self.keys],
            lambda row, column: (self._line(rows[row]), cells[column][row].as_py()),
            self._take_malformed(),
        )

    def _tables(self) -> Iterator[Any]:
        text, spaced = self.text, self.layout.separator == SPACES
        reading, as_text = _arrow_options(
            1 if spaced else self.width,
            max(_BLOCK_BYTES, 1024 * self.width),
            self.layout.skip,
            text.encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter="\x1f" if spaced else self.layout.separator,
            quote_char=False if spaced else '"',
            newlines_in_values=not spaced,
            invalid_row_handler=self._on_malformed,
        )
        if text.content is not None:  # setting up a stream costs more than parsing a small file
            content = pa.BufferReader(pa.py_buffer(text.content))
            yield pyarrow.csv.read_csv(content, reading, parsing, as_text)
            return
        with pa.input_stream(str(text.path), "gzip" if text.is_gzipped else None) as stream:
            reader = pyarrow.csv.open_csv(stream, reading, parsing, as_text)
            sizes = chain((1, 1), repeat(_BLOCKS_IN_BATCH))  # to judge the columns takes two
            while blocks := list(islice(reader, next(sizes))):
                yield pa.Table.from_batches(blocks)

    def _on_malformed(self, row: Any) -> str:
        cells = row.text.replace(self.layout.separator, "")
        if cells.strip() and not is_comment(row.text):
            self.malformed += len(row.text.splitlines())  # a stray quote joins many rows into one
        return "skip"

    def _cells(self, table: Any) -> list[Any]:
        """One Arrow array of strings a column."""
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if self.layout.separator != SPACES:
            return columns
        lines = pc.utf8_trim_whitespace(columns[0])
        if (skipped := pc.match_substring_regex(lines, f"^($|{COMMENT})")).true_count:
            errors = pc.match_substring_regex(lines, f"^{CELL_ERROR}")
            lines = lines.filter(pc.or_(pc.invert(skipped), errors))
        if is_quoted := pc.match_substring(lines, '"').true_count:
            marked = pc.replace_substring_regex(lines, rf"({SPACED_CELL})\s*", "\\1\x1f")
            rows = pc.split_pattern(pc.ascii_rtrim(marked, "\x1f"), "\x1f")
        else:
            rows = pc.ascii_split_whitespace(lines)
        whole = rows.filter(pc.equal(pc.list_value_length(rows), self.width))
        self.malformed += len(rows) - len(whole)
        cells = whole.flatten()
        if is_quoted:
            cells = pc.replace_substring_regex(cells, QUOTE, "\\1")
        return [cells.take(np.arange(i, len(cells), self.width)) for i in range(self.width)]

    def _take_malformed(self) -> int:
        """How many rows of the wrong width have been left out; an error unless that is asked."""
        count, self.malformed = self.malformed, 0
        self.dropped += count
        if count and not self.options.drop_invalid:
            line, cells, _ = next(
                row
                for row in self._records()
                if len(row.cells) != self.width and row.filled and not is_comment(row.cells[0])
            )
            advice = "mend that line"
            if len(cells) > self.width:
                advice += ", with quotes around any cell that holds the separator"
            elif len(cells) <= max(self.numbers + self.keys):
                advice += ", or pass drop_invalid=True (--drop-invalid) to leave out such rows"
            found = counted(len(cells), "cell")
            raise self._error(f"line {line} has {found} but the table has {self.width}; {advice}")
        return count

    def _check_count(self, found: int) -> None:
        if (declared := self.layout.declared) not in (None, found):
            raise self._error(
                f"whose count says {declared:,}, has {counted(found, 'point')}; if it is not "
                "cut short, correct or remove the count"
            )

    def _refuse_totals(self, cells: list[Any], rows: Array) -> None:
        """Last rows of sums or means, as spreadsheets and ImageJ add, would pass for points."""
        for column in (each for c, each in enumerate(cells[:3]) if c not in self.numbers):
            for row, label in zip(rows[-4:], column[-4:].to_pylist(), strict=True):
                if _TOTAL.fullmatch(label.strip()) and pc.equal(column, label).true_count == 1:
                    fault = f"({label!r}) looks like a row of totals, not a point; remove such rows"
                    raise self._error(f"{self._line(row)} {fault}")

    def _error(self, fault: str) -> InputError:
        return InputError(f"{self.text.path}, {fault}")

    def _place(self, rows: Array, row: int, column: int) -> str:
        return f"{self.text.path}, {self._line(rows[row])}, column {self.layout.header[column]!r}"

    def _line(self, row: int) -> str:
        """Lines are counted only now, for an error, by reading the file again."""
        parsed = (record for record in self._records() if len(record.cells) == self.width)
        if self.layout.separator == SPACES:
            parsed = (record for record in parsed if not is_comment(record.cells[0]))
        return f"line {next(islice(parsed, row, None)).line}"

    def _records(self) -> Iterator[TextRow]:
        separator, skip, *_ = self.layout
        with self.text.open() as lines:
            yield from records(islice(lines, skip, None), separator, skip + 1)


@lru_cache(maxsize=1)
def _arrow_options(width: int, block_bytes: int, skip: int, encoding: str) -> tuple[Any, Any]:
    names = [str(column) for column in range(width)]
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=block_bytes,
        skip_rows=skip,
        column_names=names,
        encoding=encoding,
    )
    return reading, pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))


def _as_keys(cells: Any) -> Keys:
    encoded = cells.dictionary_encode()
    return Keys(encoded.indices.to_numpy(), list(map(as_name, encoded.dictionary.to_pylist())))
