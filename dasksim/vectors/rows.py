"""A user's array, read in checked runs of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dasksim.collection.sources import ArraySource
from dasksim.core.arrays import as_points, is_lazy, is_zarr
from dasksim.core.block import Block, Fields
from dasksim.core.lazy import Lazy
from dasksim.core.names import Columns, column_order
from dasksim.errors import InputError

#: Rows of this size are still in the processor's cache after they have been checked.
CACHED_BYTES = 2**23


@dataclass(frozen=True, eq=False, slots=True)
class RowBlock(Block):
    """A run of rows as one set, whose errors give a row's place in the whole array."""

    def locate(self, row: int) -> str:
        return f"{self.names[0]}, row {(self.first or 0) + row}"


class Vectors:
    """The rows of the argument called ``name``, with their columns in the order of ``like``'s."""

    def __init__(self, value: Any, name: str, like: "Vectors | None" = None) -> None:
        if len(shape := getattr(value, "shape", ())) > 2:
            raise InputError(
                f"{name} has shape {shape}, but vectors are rows: "
                f"flatten images with {name}.reshape(len({name}), -1)"
            )
        points, columns = as_points(value, name)
        if not len(points):
            raise InputError(f"{name} has no rows")
        self.name, self.count, self.dims = name, len(points), int(points.shape[1])
        self.columns: Columns = columns
        if is_zarr(value):
            points = value
        elif not is_lazy(points) and points.nbytes <= CACHED_BYTES:
            points = points.copy()  # it is checked at once, so it must not change afterwards
        self._source = ArraySource(
            {"points": points}, np.array([self.count]), np.array([name], object)
        )
        self._order = None if like is None else column_order(self, like, name, like.name)
        if like is not None and self._order is not None:
            self.columns = like.columns
        self.row_bytes, self.in_memory = self._source.row_bytes, self._source.in_memory

    def load(self, start: int, stop: int) -> Lazy:
        """A run of rows as a checked `RowBlock`. A small array in memory is checked at once."""
        source, span = self._source, range(start, stop)
        fields = source.gather(np.array([start]), np.array([stop]), source.names)
        check = _as_block, self.name, start, self._order
        if self.in_memory and self.count * self.row_bytes > CACHED_BYTES:
            return source.settle(fields, span).then(*check)
        return source.settle(fields.then(*check), span)


def _as_block(fields: Fields, name: str, first: int, order: list[int] | None) -> Block:
    points = fields["points"] if order is None else fields["points"][:, order]
    return RowBlock({"points": points}, np.array([0, len(points)]), [name], first).check()
