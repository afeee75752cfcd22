"""A block: a run of sets as flat arrays, and the check of its values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dasksim.core.integers import alike, changed, has_large, rounding_error
from dasksim.errors import InputError

Array: TypeAlias = NDArray[Any]
#: Arrays with a row for each point. Sets, blocks, sources and stores all keep points this way:
#: "points", (N, d) in the dtype that the user gave; "weights", (N,) float64 as given, unless all
#: are equal; and any others, such as the spread of each hypercluster.
Fields: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """Sets in memory, end to end: set ``i`` is rows ``offsets[i]:offsets[i + 1]`` of the fields.

    Attributes
    ----------
    fields : NumPy arrays
    offsets : (k + 1,) int64 array that starts at 0
    names : the k sets' names, for error messages
    first : if the block is only a part of one set, the number of its first point; else None
    """

    fields: Fields
    offsets: Array
    names: Sequence[Any] | Array
    first: int | None = None

    @staticmethod
    def of(
        points: Array,
        weights: Array | None,
        offsets: Array,
        names: Any,
        extras: Mapping[str, Array] | None = None,
    ) -> "Block":
        """A block of these arrays."""
        weighted = {} if weights is None else {"weights": weights}
        return Block({"points": points, **weighted, **(extras or {})}, offsets, names)

    @staticmethod
    def sized(fields: Fields, counts: Any, names: Any, first: int | None = None) -> "Block":
        """A block of sets with ``counts`` points."""
        return Block(fields, offsets_of(counts), names, first)

    @property
    def points(self) -> Array:
        points: Array = self.fields["points"]
        return points

    @property
    def weights(self) -> Array | None:
        return self.fields.get("weights")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> Array:
        counts: Array = self.offsets[1:] - self.offsets[:-1]
        return counts

    def weights_or_ones(self) -> Array:
        """The weights as given: 1 for each point if there are none."""
        return np.ones(len(self.points)) if self.weights is None else self.weights

    def largest(self, features: Array) -> Array:
        """Each set's largest absolute value, among some features with a row for each point."""
        starts = self.offsets[:-1] * features.shape[1]
        return np.maximum.reduceat(np.abs(features).ravel(), starts)

    def shares(self) -> Array:
        """Each point's share of its set."""
        counts, starts = self.counts, self.offsets[:-1]
        if self.weights is None:
            return np.repeat(1 / counts, counts)
        # Dividing by the heaviest first lets no sum overflow.
        scaled = self.weights / np.repeat(np.maximum.reduceat(self.weights, starts), counts)
        shares: Array = scaled / np.repeat(np.add.reduceat(scaled, starts), counts)
        return shares

    def floats(self) -> Array:
        """The points as float64, perhaps with no copy; an error if that rounds an integer."""
        if has_large(self.points) and (lost := changed(self.points, np.float64)).any():
            row, column = np.argwhere(lost)[0]
            raise rounding_error(self.locate(row), self.points[row, column])
        return np.asarray(self.points, np.float64)

    def span(self, index: int) -> slice:
        """The rows of one set."""
        return slice(int(self.offsets[index]), int(self.offsets[index + 1]))

    def title(self, index: int) -> str:
        """How an error message refers to one set."""
        return title(self.names[index])

    def locate(self, row: int) -> str:
        """How an error message refers to one row of ``points``."""
        index = int(np.searchsorted(self.offsets, row, side="right")) - 1
        return f"{self.title(index)}, point {row - self.offsets[index] + (self.first or 0)}"

    def rows_of(self, indices: Array) -> tuple[Array, Array]:
        """The rows of the sets at ``indices``, end to end, and those sets' offsets among them."""
        starts = self.offsets[:-1][indices]
        counts = self.offsets[1:][indices] - starts
        offsets = offsets_of(counts)
        return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1]), offsets

    def take(self, indices: Array) -> "Block":
        """The sets at ``indices``, in that order."""
        rows, offsets = self.rows_of(indices)
        return Block(take_fields(self.fields, rows), offsets, [self.names[i] for i in indices])

    def with_points(self, points: Array) -> "Block":
        """The same sets and weights at other coordinates."""
        return replace(self, fields={**self.fields, "points": points})

    def check(self) -> "Block":
        """Refuse values that have no meaning as a point set, naming the set; return the block."""
        if len(self) and not (counts := self.counts).all():
            raise InputError(f"{self.title(int(counts.argmin()))} is empty: it needs a point")
        if self.points.dtype.kind == "f" and not (finite := np.isfinite(self.points)).all():
            row, column = np.argwhere(~finite)[0]
            raise InputError(
                f"{self.locate(row)}: coordinate {column} is {self.points[row, column]}; "
                "coordinates must be finite"
            )
        if self.weights is not None and len(self):
            self._check_weights(self.weights)
        return self

    def _check_weights(self, weights: Array) -> None:
        if not (usable := np.isfinite(weights) & (weights >= 0)).all():
            row = int(usable.argmin())
            raise InputError(
                f"{self.locate(row)}: the weight is {weights[row]}; "
                "weights must be finite and not negative"
            )
        if self.first is None:  # a part of a set may have no weight
            refuse_weightless(np.maximum.reduceat(weights, self.offsets[:-1]), self.names)


def refuse_weightless(heaviest: Array, names: Sequence[Any] | Array) -> None:
    if not heaviest.all():
        raise InputError(
            f"{title(names[int(heaviest.argmin())])} has zero total weight: "
            "at least one weight must be positive"
        )


def join_blocks(blocks: Sequence[Block]) -> Block:
    """Several blocks end to end."""
    if len(blocks) == 1:
        return blocks[0]
    return Block.sized(
        join_fields([block.fields for block in blocks]),
        np.concatenate([block.counts for block in blocks]),
        np.concatenate([block.names for block in blocks]),
    )


def join_fields(parts: Sequence[Fields]) -> Fields:
    if len(parts) == 1:
        return dict(parts[0])
    return {
        field: np.concatenate(alike([part[field] for part in parts], "among other dtypes"))
        for field in parts[0]
    }


def take_fields(fields: Fields, rows: Array | slice) -> Fields:
    return {field: take_rows(values, rows) for field, values in fields.items()}


def take_rows(array: Array, rows: Array | slice) -> Array:
    """``array[rows]``. `take` is several times as quick, but would copy all of a strided array."""
    if isinstance(rows, slice) or not array.flags.c_contiguous:
        return array[rows]
    return array.take(rows, axis=0)


def row_bytes(array: Array) -> int:
    return int(array.dtype.itemsize * math.prod(array.shape[1:]))


def title(name: Any) -> str:
    """How an error message refers to the set called ``name``."""
    return f"set {name.item() if isinstance(name, np.generic) else name!r}"


def counted(count: int, noun: str) -> str:
    """How a message gives a number of things: "1 set", "2,000 sets"."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def offsets_of(counts: Sequence[int] | Array) -> Array:
    """Where each of a run of sets starts, and where the last ends."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=offsets[1:], dtype=np.int64)
    return offsets
