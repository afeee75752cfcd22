"""Delimited text, streamed through Arrow's parser. Cells are read as text, as they were typed."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dasksim.core.block import Array, counted
from dasksim.errors import InputError
from dasksim.io.tables.dialect import (
    COMMENTS,
    SPACES,
    Layout,
    Record,
    examine,
    is_gzipped,
    is_xyz,
    open_text,
    records,
)
from dasksim.io.tables.table import Batch, Keys, Options, Table

_BLOCK_BYTES, _BLOCKS_IN_BATCH = 2**21, 8
_BARE, _BARE_BYTES = b"0123456789+-.eE\n", 2**15
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_WITH_POINT, _WITH_COMMA = (rf"^[-+]?\d*\{mark}\d+([eE][-+]?\d+)?$" for mark in ".,")
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class TextReader:
    """Opens text files in turn; a run of files that begin alike is examined once."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.layout: Layout | None = None

    def __call__(self, path: Path) -> Table:
        content = _small_content(path)
        if self.layout is None or not self.layout.fits(
            open_text(path, self.options.encoding, content)
        ):
            self.layout = examine(path, self.options)
        layout = self.layout
        return Table(
            str(path),
            layout.header,
            lambda *wanted: _Rows(path, content, layout, self.options).batches(*wanted),
            layout.numeric,
            layout.named,
            scan=is_xyz(path),
            doubt=layout.doubt,
        )


class _Rows:
    """One pass over the rows of one file."""

    def __init__(self, path: Path, content: bytes | None, layout: Layout, options: Options) -> None:
        self.path, self.content, self.layout, self.options = path, content, layout, options
        self.width = len(layout.header)
        self.decimal = options.decimal
        self.malformed = 0
        self.seen = 0

    def batches(self, numbers: list[int], keys: list[int]) -> Iterator[Batch]:
        if keys or (matrix := self._bare_numbers()) is None:
            return self._parsed(numbers, keys)

        def describe(row: int, column: int) -> tuple[str, Any]:
            return next(self._parsed(numbers, keys)).describe(row, column)

        return iter([Batch(matrix.take(numbers, axis=1).T, [], describe)])

    def _bare_numbers(self) -> Array | None:
        """A small file with nothing but numbers in its rows, read before Arrow would have begun."""
        layout, options, content = self.layout, self.options, self.content
        if (
            not content
            or len(content) > _BARE_BYTES
            or options.encoding != "utf-8"
            or options.decimal == ","
        ):
            return None
        content = content.replace(b"\r\n", b"\n")
        *above, body = content.split(b"\n", layout.skip)
        strays = body.translate(None, _BARE + layout.separator.encode())
        if strays or b"\r" in content or len(above) < layout.skip or not body.strip():
            return None
        with suppress(ValueError):
            separator = None if layout.separator == SPACES else layout.separator
            matrix = np.loadtxt(
                body.decode().split("\n"), delimiter=separator, ndmin=2, comments=None
            )
            return matrix if matrix.shape[1] == self.width else None
        return None

    def _parsed(self, numbers: list[int], keys: list[int]) -> Iterator[Batch]:
        parts = self._parts()
        cells = next(parts, None)
        while cells is not None:
            following = next(parts, None)
            yield self._batch(cells, numbers, keys, is_last=following is None)
            cells = following
        self._take_malformed()

    def _batch(
        self, cells: list[Any], numbers: list[int], keys: list[int], *, is_last: bool
    ) -> Batch:
        rows = np.arange(self.seen, self.seen + len(cells[0]))
        self.seen += len(rows)
        if is_last and len(rows) and cells[-1][-1].as_py().endswith(("\n", "\r")):
            raise InputError(
                f"{self.path}, {self._line(rows[-1])} has a quote that is never closed"
            )
        values: list[Array] | Array | None
        values = self._plain_numbers([cells[column] for column in numbers])
        if values is None:
            # Rows of bare separators are empty rows, and spaces around a cell mean nothing.
            cells = [pc.utf8_trim_whitespace(column) for column in cells]
            filled = np.any([pc.binary_length(column).to_numpy() for column in cells], axis=0)
            cells, rows = [column.filter(filled) for column in cells], rows[filled]
        describe = partial(self._describe, cells, rows)
        if values is None:
            values = self._loose_numbers({column: cells[column] for column in numbers}, describe)
        if is_last and len(rows):
            self._refuse_totals(cells, rows)
        names = [_as_keys(cells[column]) for column in keys]
        return Batch(values, names, describe, self._take_malformed())

    def _parts(self) -> Iterator[list[Any]]:
        """Each batch of rows, as one Arrow array of strings a column."""
        for table in self._tables():
            columns = [
                c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns
            ]
            yield self._split(columns[0]) if self.layout.separator == SPACES else columns

    def _tables(self) -> Iterator[Any]:
        spaced = self.layout.separator == SPACES
        reading, as_text = _arrow_options(
            1 if spaced else self.width,
            max(_BLOCK_BYTES, 1024 * self.width),
            self.layout.skip,
            self.options.encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter="\x1f" if spaced else self.layout.separator,
            quote_char=False if spaced else '"',
            newlines_in_values=not spaced,
            invalid_row_handler=self._on_malformed,
        )
        if self.content is not None:  # setting up a stream costs more than parsing a small file
            content = pa.BufferReader(pa.py_buffer(self.content))
            yield pyarrow.csv.read_csv(content, reading, parsing, as_text)
            return
        with pa.input_stream(str(self.path), "gzip" if is_gzipped(self.path) else None) as stream:
            reader = pyarrow.csv.open_csv(stream, reading, parsing, as_text)
            while blocks := list(islice(reader, _BLOCKS_IN_BATCH)):
                yield pa.Table.from_batches(blocks)

    def _on_malformed(self, row: Any) -> str:
        cells = row.text.replace(self.layout.separator, "")
        if cells.strip() and not row.text.startswith(COMMENTS):
            self.malformed += len(row.text.splitlines())  # a stray quote joins many rows into one
        return "skip"

    def _split(self, lines: Any) -> list[Any]:
        lines = pc.utf8_trim_whitespace(lines)
        lines = lines.filter(pc.invert(pc.match_substring_regex(lines, r"^($|#|//)")))
        rows = pc.ascii_split_whitespace(lines)
        whole = rows.filter(pc.equal(pc.list_value_length(rows), self.width))
        self.malformed += len(rows) - len(whole)
        cells = pc.ascii_trim(whole.flatten(), '"')
        return [cells.take(np.arange(i, len(cells), self.width)) for i in range(self.width)]

    def _take_malformed(self) -> int:
        """How many rows of the wrong width have been left out; an error unless that is asked."""
        count, self.malformed = self.malformed, 0
        if count and not self.options.drop_invalid:
            row = next(
                row
                for row in self._records()
                if len(row.cells) != self.width and row.filled and not _is_comment(row)
            )
            raise InputError(
                f"{self.path}, line {row.line} has {counted(len(row.cells), 'cell')} but the table "
                f"has {self.width}; pass drop_invalid=True (--drop-invalid) to leave out such rows"
            )
        return count

    def _plain_numbers(self, columns: list[Any]) -> Array | None:
        """The usual case at full speed: None unless every cell is a plain number."""
        if self.decimal == ",":
            return None
        try:
            values: Array = pa.concat_arrays(columns).cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None
        if self.decimal is None and any(
            (part != part.round()).any() for part in (values[:99], values)
        ):
            self.decimal = "."
        return values.reshape(len(columns), len(columns[0]))

    def _loose_numbers(
        self, columns: dict[int, Any], describe: Callable[[int, int], tuple[str, Any]]
    ) -> list[Array]:
        self.decimal = self.decimal or self._decimal_mark(columns, describe)
        values = []
        for cells in columns.values():
            if self.decimal == ",":  # a point there may mark thousands, so it spoils the cell
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
            try:
                numbers = cells.cast(pa.float64())
            except pa.ArrowInvalid:
                cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
                usable = pc.match_substring_regex(cells, _NUMBER)
                numbers = pc.if_else(usable, cells, "nan").cast(pa.float64())
            values.append(numbers.to_numpy())
        return values

    def _decimal_mark(
        self, columns: dict[int, Any], describe: Callable[[int, int], tuple[str, Any]]
    ) -> str | None:
        """The mark that most cells use, if any cell has one."""
        points, commas, thousands = (
            sum(pc.match_substring_regex(cells, form).true_count for cells in columns.values())
            for form in (_WITH_POINT, _WITH_COMMA, _THOUSANDS)
        )
        if points >= commas:
            return "." if points else None
        if commas > thousands or (self.layout.separator == ";" and not points):
            return ","
        column, row = next(
            (column, row)
            for column, cells in columns.items()
            if (row := pc.match_substring_regex(cells, _THOUSANDS).index(True).as_py()) >= 0
        )
        place, cell = describe(row, column)
        raise InputError(
            f"{self.path}, {place}, column {self.layout.header[column]!r}: the comma in {cell!r} "
            "could mark decimals or thousands; pass decimal=',' (--decimal ,) for decimals, or "
            "save the file without thousands separators"
        )

    def _refuse_totals(self, cells: list[Any], rows: Array) -> None:
        """A spreadsheet's last row of sums would pass for a point."""
        last = (column[-1].as_py().strip() for column in cells)
        label = next(filter(None, last), "")
        if _TOTAL.fullmatch(label) and len(rows) > 1 and _is_unique(label, cells[0]):
            raise InputError(
                f"{self.path}, {self._line(rows[-1])} ({label!r}) looks like a row of totals, "
                "not a point; remove it"
            )

    def _describe(self, cells: list[Any], rows: Array, row: int, column: int) -> tuple[str, Any]:
        return self._line(rows[row]), cells[column][row].as_py()

    def _line(self, row: int) -> str:
        """Lines are counted only now, for an error, by reading the file again."""
        spaced = self.layout.separator == SPACES
        parsed = (
            record
            for record in self._records()
            if len(record.cells) == self.width and not (spaced and _is_comment(record))
        )
        return f"line {next(islice(parsed, row, None)).line}"

    def _records(self) -> Iterator[Record]:
        layout = self.layout
        with open_text(self.path, self.options.encoding) as lines:
            yield from records(islice(lines, layout.skip, None), layout.separator, layout.skip + 1)


def _small_content(path: Path) -> bytes | None:
    if is_gzipped(path):
        return None
    with open(path, "rb", buffering=0) as file:
        return file.read() if os.fstat(file.fileno()).st_size <= _BLOCK_BYTES else None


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


def _is_comment(record: Record) -> bool:
    return record.cells[0].startswith(COMMENTS)


def _is_unique(label: str, column: Any) -> bool:
    return bool(pc.equal(pc.utf8_trim_whitespace(column), label).true_count <= 1)


def _as_keys(cells: Any) -> Keys:
    encoded = cells.dictionary_encode()
    unpadded = pc.ascii_trim(encoded.dictionary, "\0 ")  # fixed-width exports fill with NUL
    names = pc.utf8_trim_whitespace(unpadded).to_pylist()
    return Keys(encoded.indices.to_numpy(), [_as_name(name) for name in names])


def _as_name(name: str) -> str | None:
    return (name if name.isascii() else unicodedata.normalize("NFC", name)) or None
