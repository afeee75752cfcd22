"""The rows of a batch: finding those that can be used, and putting them in their places."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.pointset import PLAIN_DTYPES
from dasksim.core.source import Fields, put_rows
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
    if isinstance(batch.numbers, list):
        batch = batch._replace(numbers=list(map(np.ascontiguousarray, batch.numbers)))
    numbers, keys = batch.numbers, batch.keys
    if not _is_clean(choice, batch):
        kept = _usable(table, choice, batch, drop_invalid)
        numbers = [values[kept] for values in numbers]
        keys = [Keys(codes[kept], values) for codes, values in keys]
    weights = None if choice.weight is None else numbers[-1].astype(np.float64)
    return Rows(numbers[: len(choice.coordinates)], weights, keys)


def placed(parts: Sequence[Rows], places: Array | None) -> Fields:
    """All the rows, with the one numbered ``i`` at ``places[i]``; or in turn."""
    meta, total, first = meta_of(parts), sum(part.size for part in parts), 0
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
                columns = [column[rows] for column in part.coordinates]
                put_rows(points, where[rows], np.column_stack(columns))
        first += size
    return fields


def meta_of(parts: Sequence[Rows]) -> Fields:
    """Empty fields that can hold these rows."""
    dtype = np.result_type(*{part.dtype for part in parts})
    points = np.empty((0, len(parts[0].coordinates)), dtype if dtype in PLAIN_DTYPES else float)
    return {"points": points} | ({} if parts[0].weights is None else {"weights": np.empty(0)})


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
    arrays = [batch.numbers] if isinstance(batch.numbers, np.ndarray) else batch.numbers
    return (
        all(values.dtype.kind != "f" or np.isfinite(values).all() for values in arrays)
        and (choice.weight is None or batch.numbers[-1].min(initial=0) >= 0)
        and (choice.by is None or None not in batch.keys[-1].values)
    )


def _usable(table: Table, choice: Choice, batch: Batch, drop_invalid: bool) -> Array:
    sound = dict(zip(choice.numbers, map(np.isfinite, batch.numbers), strict=True))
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
    raise InputError(
        f"{place}{' is blank' if blank else f': {cell!r:.60} is not a finite number'}; pass "
        "drop_invalid=True (--drop-invalid) to leave out such rows"
    )


def _place(table: Table, batch: Batch, row: int, column: int) -> tuple[str, Any]:
    line, cell = batch.describe(row, column)
    return f"{table.title}, {line}, column {table.header[column]!r}", cell
