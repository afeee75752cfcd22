"""Tables whose columns already have types: data frames, and the arrays of binary formats."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.io.tables.table import Batch, Keys, Table

#: Given some columns, their values: for each batch of rows, one array or Series a column,
#: or a single (columns, rows) array of numbers.
Chunks = Callable[[list[int]], Iterable[Sequence[Any] | Array]]
#: About how many values are read at a time.
_BATCH_VALUES = 2**22


def batch_rows(columns: int) -> int:
    return max(1, _BATCH_VALUES // columns)


def typed_table(
    title: str,
    header: Sequence[Any],
    chunks: Chunks,
    numeric: Sequence[int] | None = None,
    **traits: Any,
) -> Table:
    """A table of typed columns, all numeric by default; ``traits`` are attributes of `Table`."""
    names = [str(name) for name in header]
    numeric = range(len(names)) if numeric is None else numeric
    if not traits.get("named", True) or "weight" in traits:  # an array, or an image
        traits.setdefault("usual", numeric)
    return Table(title, names, partial(_batches, title, names, chunks), numeric, **traits)


def matrix_table(title: str, matrix: Array, header: Any = None, **traits: Any) -> Table:
    """The columns of a two-dimensional array; numbered if there is no header."""
    every = range(matrix.shape[1])

    def chunks(columns: list[int]) -> list[Array]:
        return [(matrix if columns == list(every) else matrix.take(columns, axis=1)).T]

    return typed_table(
        title, every if header is None else header, chunks, named=header is not None, **traits
    )


def columns_table(title: str, header: Sequence[Any], arrays: Sequence[Any], **traits: Any) -> Table:
    """Columns that are in memory."""
    numeric = [column for column, array in enumerate(arrays) if is_numeric(array.dtype)]
    return typed_table(
        title, header, lambda columns: [[arrays[column] for column in columns]], numeric, **traits
    )


def is_numeric(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biuf"


def _batches(
    title: str, header: list[str], chunks: Chunks, numbers: list[int], keys: list[int]
) -> Iterator[Batch]:
    first = 0
    for arrays in chunks(numbers + keys):
        cells = dict(zip(numbers + keys, arrays, strict=True))
        yield Batch(
            arrays[: len(numbers)]
            if isinstance(arrays, np.ndarray)
            else [_as_numbers(cells[column], title, header[column]) for column in numbers],
            [_as_keys(cells[column]) for column in keys],
            partial(_describe, cells, first),
        )
        first += len(arrays[0])


def _describe(cells: dict[int, Any], first: int, row: int, column: int) -> tuple[str, Any]:
    values = cells[column]
    if hasattr(values, "iloc"):  # a frame's rows go by their labels
        return f"row {values.index[row]}", values.iloc[row : row + 1].tolist()[0]
    return f"row {first + row}", values[row : row + 1].tolist()[0]


def _as_numbers(values: Any, title: str, name: str) -> Array:
    kind = getattr(values.dtype, "kind", "O")
    if isinstance(values.dtype, np.dtype) and kind in "biuf":
        # An array that is mapped from a file would keep that file open.
        return np.array(values) if isinstance(values, np.memmap) else np.asarray(values)
    if kind in "cmM":
        raise InputError(f"{title}: column {name!r} holds {values.dtype}, not real numbers")
    import pandas as pd

    cells = pd.Series(values).astype(object) if kind == "O" else pd.Series(values)
    if isinstance(held := next(iter(cells.dropna()), None), list | tuple | np.ndarray):
        raise InputError(
            f"{title}: column {name!r} holds lists, such as {held!r:.40}; give each of their "
            "elements a column of its own"
        )
    numbers = pd.to_numeric(cells, errors="coerce", dtype_backend="numpy_nullable")
    if numbers.dtype.kind in "iu":  # floats would round large ones
        whole = numbers.to_numpy(numbers.dtype.numpy_dtype, na_value=0)
        return np.ma.masked_array(whole, numbers.isna()) if numbers.hasnans else np.asarray(whole)
    return np.asarray(numbers.to_numpy(np.float64, na_value=np.nan))


def _as_keys(values: Any) -> Keys:
    import pandas as pd

    # As an index, times of any unit give the same objects; NumPy gives nanoseconds as integers.
    codes, distinct = pd.factorize(
        pd.Index(values) if getattr(values.dtype, "kind", "O") in "mM" else values
    )
    names = [as_name(value) for value in distinct.tolist()]
    if codes.min(initial=0) < 0:
        return Keys(np.where(codes < 0, len(names), codes), [*names, None])
    return Keys(codes, names)


def as_name(value: Any) -> Any:
    """A number, or text without padding and in one Unicode form; None if it is blank."""
    if isinstance(value, int | float):
        return value
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip().strip("\0").strip()
    return (text if text.isascii() else unicodedata.normalize("NFC", text)) or None
