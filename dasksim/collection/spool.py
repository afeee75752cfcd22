"""A temporary file for the sorted runs of input that is too large for memory."""

import os
import weakref
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import Task

from dasksim.collection.runs import Run
from dasksim.core import temporary
from dasksim.core.block import Array, Fields, join_fields, row_bytes
from dasksim.core.lazy import Lazy
from dasksim.errors import StoreError


class Spool:
    """The file lasts as long as any task refers to it; until exit if one was sent elsewhere."""

    def __init__(self) -> None:
        self.path = temporary.temporary_file(".rows")
        self._removal = weakref.finalize(self, temporary.remove, self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        self._removal.detach()
        return str, (self.path,)

    def __fspath__(self) -> str:
        return self.path

    def add(self, sets: Array, counts: Array, fields: Fields) -> Run:
        places = {}
        try:
            with open(self.path, "ab") as file:
                for field, values in fields.items():
                    places[field] = file.tell(), values[:0].copy()
                    file.write(np.ascontiguousarray(values).data)
        except OSError as error:
            raise StoreError(
                f"cannot keep the sorted rows in {self.path}: {error.strerror}; set "
                "DASK_TEMPORARY_DIRECTORY to a folder with room for them"
            ) from error
        return Run(sets, counts, partial(_reading, self, places))


def _reading(spool: Any, places: dict[str, tuple[int, Array]], starts: Array, stops: Array) -> Lazy:
    breaks = np.flatnonzero(starts[1:] != stops[:-1])  # adjoining stretches are one read
    spans = np.column_stack([starts[np.r_[0, breaks + 1]], stops[np.r_[breaks, -1]]])
    return Lazy(Task(None, _read, spool, places, spans), {})


def _read(spool: Any, places: dict[str, tuple[int, Array]], spans: Array) -> Fields:
    parts: list[Fields] = []
    try:
        with open(spool, "rb", buffering=0) as file:
            for start, stop in spans.tolist():
                parts.append({})
                for field, (offset, meta) in places.items():
                    file.seek(offset + start * row_bytes(meta))
                    size = (stop - start) * row_bytes(meta) // meta.itemsize
                    values = np.fromfile(file, meta.dtype, size)
                    parts[-1][field] = values.reshape(stop - start, *meta.shape[1:])
    except (OSError, ValueError) as error:
        raise StoreError(
            f"the rows that dasksim.read kept in {os.fspath(spool)} cannot be read here; to use "
            "large files from other machines, store them first (dasksim pack, or to_zarr)"
        ) from error
    return join_fields(parts)
