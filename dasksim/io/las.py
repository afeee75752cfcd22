"""LAS and LAZ surveys, by laspy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import batch_rows, typed_table


def open_las(path: Path, _options: Options) -> Table:
    laspy = require("laspy", "las", path)
    with laspy.open(path) as file:
        stored, count = list(file.header.point_format.dimension_names), file.header.point_count
        if file.header.are_points_compressed and not laspy.LazBackend.detect_available():
            require("lazrs", "las", path)
        step = batch_rows(len(stored))
        first = file.read_points(step)  # all of a small file, which is then not opened again
    # X, Y and Z are the stored integers; x, y and z are scaled to the survey's units.
    names = [name.lower() if name in ("X", "Y", "Z") else name for name in stored]

    def records() -> Iterator[Any]:
        yield first
        if len(first) == step < count:
            with laspy.open(path) as file:
                file.seek(step)
                yield from file.chunk_iterator(step)

    def chunks(columns: list[int]) -> Iterator[list[Array]]:
        found = 0
        for points in records():
            found += len(points)
            withheld = np.asarray(points.withheld, bool)  # deleted, says the standard
            kept = ~withheld if withheld.any() else slice(None)
            yield [np.asarray(points[names[column]])[kept] for column in columns]
        if found != count:
            raise InputError(f"{path} is cut short: it has {found:,} of its {count:,} points")

    return typed_table(str(path), names, chunks, usual=[0, 1, 2])
