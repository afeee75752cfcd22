"""Parquet: a file, or a folder of parts whose subfolders, such as day=1, give further columns."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import batch_rows, typed_table

#: A column of the table: a field, and for a field of lists, a position in them.
_Column = tuple[str, int | None]


def open_parquet(path: Path, _options: Options) -> Table:
    import pyarrow.parquet as pq

    parts = _parts(path) if path.is_dir() else [path]
    schema = pq.read_schema(parts[0])
    lengths = {f.name: _length(parts, f.name) for f in schema if _is_list_of_numbers(f.type)}
    fields = list(dict.fromkeys([*schema.names, *_partition(parts[0])]))
    columns: list[_Column] = [
        (name, place)
        for name in fields
        for place in (range(lengths[name]) if lengths.get(name) else [None])
    ]
    header = [name if place is None else f"{name}_{place}" for name, place in columns]
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    plain = {field.name for field in schema if field.name not in index and _is_number(field.type)}
    numeric = [c for c, (name, place) in enumerate(columns) if place is not None or name in plain]
    groups = {name: [f"{name}_{i}" for i in range(size)] for name, size in lengths.items() if size}
    is_mixed = bool(groups) and len(groups) + len(plain) > 1

    def chunks(wanted: list[int]) -> Iterator[list[Any]]:
        for part in parts:
            yield from _read(part, [columns[column] for column in wanted], lengths)

    doubt = f"the lists in {next(iter(groups))!r} stand beside other numbers" if is_mixed else ""
    return typed_table(str(path), header, chunks, numeric, groups=groups, doubt=doubt)


def _parts(folder: Path) -> list[Path]:
    """In the order of their numbers, without what writers keep beside them, such as _SUCCESS."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".pq", ".parq", "")
        and not any(n[0] in "._" and "=" not in n for n in path.relative_to(folder).parts)
        and path.is_file()
    ]
    if not parts:
        raise InputError(f"{folder} has no Parquet files; for others, give a glob with **")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _partition(path: Path) -> dict[str, str | None]:
    """The values that a part's folders give all its rows; text, so that 007 is not 7."""
    folders = takewhile(lambda name: "=" in name, reversed(path.parent.parts))
    pairs = [map(unquote, name.split("=", 1)) for name in folders][::-1]
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _read(path: Path, columns: list[_Column], lengths: dict[str, int]) -> Iterator[list[Any]]:
    import pandas as pd
    import pyarrow.parquet as pq

    names, given = list(dict.fromkeys(name for name, _ in columns)), _partition(path)
    with pq.ParquetFile(path) as file:
        stored = [name for name in names if name in file.schema_arrow.names]
        if missing := [name for name in names if name not in stored and name not in given]:
            raise InputError(f"{path} has no column {missing[0]!r}, which other parts have")
        rows = batch_rows(sum(lengths.get(name) or 1 for name in names))
        for batch in file.iter_batches(rows, columns=stored):
            found = {
                name: _matrix(path, name, batch[name], lengths[name])
                if lengths.get(name)
                else _values(batch[name])
                for name in stored
            }
            for name in set(names) - set(stored):
                found[name] = pd.Categorical([given[name]]).repeat(len(batch))
            yield [found[name] if i is None else found[name][:, i] for name, i in columns]


def _values(column: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_date(column.type):
        column = column.cast(pa.date32()).cast(pa.string())
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type):
        return column.to_pandas().array  # no Python object for each row
    if column.null_count and pa.types.is_integer(column.type):  # which would become floats
        return np.array(column.to_pylist(), object)
    return column.to_numpy(zero_copy_only=False)


def _matrix(path: Path, name: str, lists: Any, length: int) -> Array:
    """A row for each list; a missing or empty one is a row of NaN."""
    sizes = lists.value_lengths().fill_null(0).to_numpy()
    if len(odd := sizes[(sizes != length) & (sizes != 0)]):
        raise InputError(
            f"{path}: column {name!r} has lists of {length:,} and of {odd[0]:,} numbers, but every "
            "point needs as many coordinates; if a list is a set, give each number its own row"
        )
    matrix: Array = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
    if sizes.all():
        return matrix
    padded = np.full((len(sizes), length), np.nan)
    padded[sizes > 0] = matrix
    return padded


def _length(parts: list[Path], name: str) -> int:
    """That of a field's first list that is not empty; 0 if there is none."""
    import pyarrow.parquet as pq

    for part in parts:
        with pq.ParquetFile(part) as file:
            for batch in file.iter_batches(64, columns=[name]):
                if length := next(filter(None, batch[0].value_lengths().to_pylist()), 0):
                    return int(length)
    return 0


def _is_number(kind: Any) -> bool:
    from pyarrow import types

    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    return any(test(kind) for test in tests)


def _is_list_of_numbers(kind: Any) -> bool:
    from pyarrow import types

    tests = types.is_list, types.is_large_list, types.is_fixed_size_list
    return any(test(kind) for test in tests) and _is_number(kind.value_type)
