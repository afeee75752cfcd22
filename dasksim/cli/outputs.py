"""Writing results to files: whole or not at all, and never over a file without leave."""

import csv
import json
import os
import re
import uuid
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dasksim.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_ROWS_AT_ONCE = 500_000
# What a spreadsheet would run as a formula. A plain signed number is none.
_FORMULA = re.compile(r"(?![+-][\d.]+\Z)\s*[=+\-@]")


def check_output(output: str | Path, suffixes: Sequence[str], overwrite: bool) -> Path:
    """Refuse, before any work, an output file that could not be written."""
    path = Path(output)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {output}: the name must end in {' or '.join(suffixes)}")
    if "://" in str(output):
        raise InputError("only a .zarr output can be a URL")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists; give another name, or --overwrite to replace it")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: {path.parent} is not a folder open to writing")
    return path


@contextmanager
def atomically(path: Path, overwrite: bool) -> Iterator[Path]:
    """A temporary name to write to, which becomes ``path`` if all goes well."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix.lower()}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if os.path.lexists(path) and not overwrite:
            path = draft.replace(path.with_stem(f"{path.stem}-{draft.name[1:7]}"))
            raise InputError(f"the output appeared while this ran, so the result is in {path}")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_matrix(matrix: "xr.DataArray", path: Path, overwrite: bool) -> None:
    """Write a matrix as .npy, or as .csv with the names in its first row and column.

    The corner of a .csv names any measure but d_S.
    """
    import numpy as np

    from dasksim.core.grid import measure_named

    rows, columns = matrix.dims
    with atomically(path, overwrite) as draft:
        if draft.suffix == ".npy":
            header = {"descr": matrix.dtype.str, "fortran_order": False, "shape": matrix.shape}
            with draft.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(np.ascontiguousarray(band).data for band in _bands(matrix, rows))
            return
        with _csv_writer(draft) as writer:
            corner = measure_named(matrix.attrs).get("measure", rows)
            writer.writerow(_as_text([corner, *matrix[columns].values.tolist()]))
            for band in _bands(matrix, rows):
                named = zip(_as_text(band[rows].values.tolist()), band.values, strict=True)
                writer.writerows([name, *row.tolist()] for name, row in named)


def write_table(result: "xr.Dataset", path: Path, overwrite: bool) -> None:
    """Write a two-dimensional Dataset as .csv or .parquet, with a row for each of its cells."""
    from dasksim.core.grid import measure_named

    with atomically(path, overwrite) as draft:
        if draft.suffix == ".parquet":
            _write_parquet(_frames(result), draft, result.attrs)
            return
        with _csv_writer(draft) as writer:
            for number, frame in enumerate(_frames(result)):
                for name, value in measure_named(result.attrs).items():
                    frame.insert(frame.shape[1], name, value, allow_duplicates=True)
                if not number:
                    writer.writerow(_as_text(frame.columns))
                columns = (
                    column.tolist() if column.dtype.kind in "iuf" else _as_text(column.tolist())
                    for _, column in frame.items()
                )
                writer.writerows(zip(*columns, strict=True))


def _frames(result: "xr.Dataset") -> Iterator["pd.DataFrame"]:
    rows, columns = dims = next(iter(result.data_vars.values())).dims
    counts = (name for name in ("counts", "other_counts") if name in result.coords)
    result = result.drop_vars([n for n in counts if n == "counts" or columns in result[n].dims])
    step = max(1, _ROWS_AT_ONCE // result.sizes[columns])
    for band in _bands(result, rows):
        for start in range(0, band.sizes[rows], step):
            yield band.isel({rows: slice(start, start + step)}).to_dataframe(dims).reset_index()


def _bands(result: Any, rows: Hashable) -> Iterator[Any]:
    """A result in memory as it is, and a stored one a row of tiles at a time."""
    if not result.chunks:
        yield result
        return
    for start, stop in pairwise(accumulate(result.chunksizes[rows], initial=0)):
        yield result.isel({rows: slice(start, stop)}).compute()


def _write_parquet(frames: Iterator["pd.DataFrame"], path: Path, attrs: dict[Any, Any]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = pa.Table.from_pandas(next(frames), preserve_index=False)
    schema = first.schema.with_metadata({"dasksim": json.dumps(attrs)})
    with pq.ParquetWriter(path, schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))


@contextmanager
def _csv_writer(path: Path) -> Iterator[Any]:
    with path.open("w", encoding="utf-8", newline="") as file:
        yield csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _as_text(cells: Iterable[Any]) -> list[Any]:
    """Mark text that looks like a formula with an apostrophe, as spreadsheets do."""
    return [
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    ]
