"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import batch_rows, typed_table


def open_parquet(path: Path, _options: Options) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pq.read_schema(path)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    numeric = [
        column
        for column, field in enumerate(schema)
        if field.name not in index and any(is_kind(field.type) for is_kind in kinds)
    ]

    def chunks(columns: list[int]) -> Iterator[list[Array]]:
        names = [schema.names[column] for column in columns]
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(batch_rows(len(names)), columns=sorted(set(names))):
                yield [values(batch[name]) for name in names]

    def values(column: Any) -> Any:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            return column.dictionary_encode().to_pandas().array  # no Python object for each row
        if column.null_count:  # as objects, or whole numbers would become floats
            return np.array(column.to_pylist(), object)
        return column.to_numpy(zero_copy_only=False)

    return typed_table(str(path), schema.names, chunks, numeric)
