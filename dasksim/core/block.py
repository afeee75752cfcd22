"""A block: a run of sets held in memory as flat arrays, and the check of its values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dasksim.core.integers import changed, has_large, rounding_error
from dasksim.errors import InputError

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """Sets laid end to end: set ``i`` is rows ``offsets[i]:offsets[i + 1]``.

    Attributes
    ----------
    points : (N, d) array, in the dtype that the user gave
    weights : (N,) float64 array as given (not normalised), or None for equal weights
    offsets : (k + 1,) int64 array that starts at 0
    names : the k sets' names, for error messages
    extras : further per-point arrays, such as the spread of each hypercluster
    """

    points: Array
    weights: Array | None
    offsets: Array
    names: Sequence[Any] | Array
    extras: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> Array:
        counts: Array = self.offsets[1:] - self.offsets[:-1]
        return counts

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
        return f"{self.title(index)}, point {row - self.offsets[index]}"

    def rows_of(self, indices: Array) -> tuple[Array, Array]:
        """The rows of the sets at ``indices``, end to end, and those sets' offsets among them."""
        starts = self.offsets[:-1][indices]
        counts = self.offsets[1:][indices] - starts
        offsets = offsets_of(counts)
        return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1]), offsets

    def take(self, indices: Array) -> "Block":
        """The sets at ``indices``, in that order."""
        rows, offsets = self.rows_of(indices)
        return Block(
            self.points[rows],
            None if self.weights is None else self.weights[rows],
            offsets,
            [self.names[index] for index in indices],
            {key: values[rows] for key, values in self.extras.items()},
        )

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
        if not (heaviest := np.maximum.reduceat(weights, self.offsets[:-1])).all():
            raise InputError(
                f"{self.title(int(heaviest.argmin()))} has zero total weight: "
                "at least one weight must be positive"
            )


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
