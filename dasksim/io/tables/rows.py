"""The rows of a batch: finding those that can be used, and putting them in their places."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.arrays import PLAIN_DTYPES
from dasksim.core.block import Array, Fields
from dasksim.core.integers import changed, has_large
from dasksim.core.ranges import put_rows
from dasksim.errors import InputError
from dasksim.io.tables.table import Batch, Choice, Keys, Table

#: Columns are put side by side this many rows at a time, which stay in the cache.
_ROWS_AT_ONCE = 2**12


class Rows(NamedTuple):
    """Usable rows, as columns that keep no file or wider table alive."""

    coordinates: list[Array] | Array
    weights: Array | None
    keys: list[Keys]

    @property
    def size(self) -> int:
        return len(self.coordinates[0])

    @property
    def dtype(self) -> Any:
        if isinstance(self.coordinates, np.ndarray):
            return self.coordinates.dtype
        return np.result_type(*{column.dtype for column in self.coordinates})

    @property
    def nbytes(self) -> int:
        width = len(self.coordinates) * self.dtype.itemsize + 8 * (self.weights is not None)
        return int(self.size * width)


def usable_rows(table: Table, choice: Choice, batch: Batch, *, drop_invalid: bool) -> Rows:
    """Rows with a bad cell are left out if that is asked, and otherwise refused."""
    numbers, keys = batch.numbers, batch.keys
    if not _is_clean(choice, batch):
        kept = _usable(table, choice, batch, drop_invalid)
        numbers = [values[kept] for values in numbers]
        keys = [Keys(codes[kept], values) for codes, values in keys]
    if isinstance(numbers, list):
        numbers = list(map(np.ascontiguousarray, numbers))
    weights = None if choice.weight is None else numbers[-1].astype(np.float64)
    return Rows(numbers[: len(choice.coordinates)], weights, keys)


class Precision:
    """Finds the one type that holds every coordinate met, exactly."""

    def __init__(self) -> None:
        self.dtypes: set[Any] = set()
        self.shape = 0, False
        #: A column with integers that float64 would round, and one that int64 cannot hold.
        self.large = self.fractional = ""

    def note(self, rows: Rows, table: Table, choice: Choice) -> None:
        self.shape = len(rows.coordinates), rows.weights is not None
        is_matrix = isinstance(rows.coordinates, np.ndarray)
        self.dtypes |= {rows.dtype} if is_matrix else {each.dtype for each in rows.coordinates}
        if self.fractional and all(dtype.kind == "f" for dtype in self.dtypes):
            return
        for values, column in zip(rows.coordinates, choice.coordinates, strict=True):
            if not self.large and has_large(values) and changed(values, np.float64).any():
                self.large = f"{table.title}, column {table.header[column]!r}"
            if not self.fractional and changed(values, np.int64).any():
                self.fractional = f"{table.title}, column {table.header[column]!r}"

    def merge(self, other: "Precision") -> None:
        self.dtypes |= other.dtypes
        self.shape = max(self.shape, other.shape)
        self.large, self.fractional = self.large or other.large, self.fractional or other.fractional

    def meta(self) -> Fields:
        """Empty fields that can hold all the rows."""
        dtype, (dims, weighted) = np.result_type(*self.dtypes), self.shape
        if self.large and dtype.kind == "f":
            if self.fractional:
                raise InputError(
                    f"{self.large} has integers beyond 2^53, which would be rounded to stand "
                    f"beside the values of {self.fractional}; subtract a common offset from "
                    "them, or leave one out with columns= (--columns)"
                )
            dtype = np.dtype(np.int64)
        points = np.empty((0, dims), dtype if dtype in PLAIN_DTYPES else float)
        return {"points": points} | ({"weights": np.empty(0)} if weighted else {})


def placed(parts: Sequence[Rows], meta: Fields, places: Array | None) -> Fields:
    """All the rows, with the one numbered ``i`` at ``places[i]``; or in turn."""
    total, first = sum(part.size for part in parts), 0
    fields = {key: np.empty((total, *like.shape[1:]), like.dtype) for key, like in meta.items()}
    points = fields["points"]
    for part in parts:
        size = part.size
        where = slice(first, first + size) if places is None else places[first : first + size]
        if part.weights is not None:
            fields["weights"][where] = part.weights
        if isinstance(where, slice):
            _stack(part.coordinates, points[where])
        else:
            for start in range(0, size, _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                columns = [c[rows].astype(points.dtype, copy=False) for c in part.coordinates]
                put_rows(points, where[rows], np.column_stack(columns))
        first += size
    return fields


def _stack(columns: list[Array] | Array, points: Array) -> None:
    if isinstance(columns, np.ndarray) and columns.flags.f_contiguous:
        points[:] = columns.T
        return
    for start in range(0, len(points), 4 * _ROWS_AT_ONCE):
        rows = slice(start, start + 4 * _ROWS_AT_ONCE)
        for axis, column in enumerate(columns):
            points[rows, axis] = column[rows]


def _is_clean(choice: Choice, batch: Batch) -> bool:
    """Whether every row is sure to be usable."""
    if isinstance(batch.numbers, np.ndarray):
        is_finite = bool(np.isfinite(batch.numbers).all())
    else:
        is_finite = all(_finite(values).all() for values in batch.numbers if _may_lack(values))
    return bool(
        is_finite
        and (choice.weight is None or batch.numbers[-1].min(initial=0) >= 0)
        and (choice.by is None or None not in batch.keys[-1].values)
    )


def _may_lack(values: Array) -> bool:
    return values.dtype.kind == "f" or isinstance(values, np.ma.MaskedArray)


def _finite(values: Array) -> Array:
    finite = np.isfinite(values)
    return finite.filled(False) if isinstance(finite, np.ma.MaskedArray) else finite


def _usable(table: Table, choice: Choice, batch: Batch, drop_invalid: bool) -> Array:
    sound = dict(zip(choice.numbers, map(_finite, batch.numbers), strict=True))
    if choice.by is not None:
        codes, names = batch.keys[-1]
        named = np.array([name is not None for name in names], bool)[codes]
        sound[choice.by] = sound.get(choice.by, True) & named
    if choice.weight is not None and (negative := batch.numbers[-1] < 0).any():
        place, cell = _place(table, batch, int(negative.argmax()), choice.weight)
        raise InputError(f"{place}: the weight {cell!r} is negative")
    usable: Array = np.logical_and.reduce(list(sound.values()))
    if drop_invalid or usable.all():
        return usable
    row = int(usable.argmin())
    column = next(column for column, mask in sound.items() if not mask[row])
    place, cell = _place(table, batch, row, column)
    blank = cell is None or str(cell) in ("", "<NA>") or column not in choice.numbers
    fault = " is blank" if blank else f": {cell!r:.60} is not a finite number"
    advice = _advice(cell, sound[column], is_coordinate=column in choice.coordinates)
    if not blank and row == 0 and not any(sound[each][0] for each in choice.numbers):
        advice = f"if that row holds units, remove it; or else {advice}"
    if not blank and row == 0 and ", line " in place and re.fullmatch(r"[^\d#]{4,}", str(cell)):
        advice = f"if the header is further down, give its line (--header-line); {advice}"
    raise InputError(f"{place}{fault}; {advice}")


def _advice(cell: Any, sound: Array, *, is_coordinate: bool) -> str:
    """Dropping rows is advised only where they hold no value that could be saved."""
    if isinstance(cell, str) and re.search(r"^[^#]*\d", cell):
        advice = "write it as a plain number, without units or brackets and with the same marks "
        advice += "as the rest"
    elif len(sound) > 1 and not sound.any():
        advice = "the rows below are no better, so fill that column in"
    else:
        advice = "pass drop_invalid=True (--drop-invalid) to leave out such rows"
        if (share := 1 - sound.mean()) > 0.1 and len(sound) >= 20:
            advice += f" (about {share:.0%} of all)"
    return advice + ", or choose other columns with columns= (--columns)" * is_coordinate


def _place(table: Table, batch: Batch, row: int, column: int) -> tuple[str, Any]:
    line, cell = batch.describe(row, column)
    return f"{table.title}, {line}, column {table.header[column]!r}", cell
