"""The geometry of a matrix of pairs: rectangles of it, and its regular grid of tiles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from dasksim.core.block import Array

#: The dimensions of a matrix of sets.
DIMS = ("set", "other")
#: A tile's row and column in its grid.
Index: TypeAlias = tuple[int, int]


class Rect(NamedTuple):
    """The pairs of a run of rows with a run of columns."""

    rows: range
    columns: range

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def diagonal(self) -> range:
        """The indices that are among both its rows and its columns."""
        rows, columns = self
        return range(max(rows.start, columns.start), min(rows.stop, columns.stop))

    def __and__(self, other: "Rect") -> "Rect":
        spans = zip(self, other, strict=True)
        return Rect(*(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in spans))

    def pairs(self, *, upper: bool, diagonal: bool = True) -> int:
        """Its number of pairs: perhaps only those with row <= column, or off the diagonal."""
        rows, columns = self
        pairs = len(rows) * len(columns)
        if upper and rows.stop > columns.start:
            pairs = (
                _triangle(columns.stop - rows.start)
                - _triangle(columns.stop - rows.stop)
                - _triangle(columns.start - rows.start)
                + _triangle(columns.start - rows.stop)
            )
        return pairs if diagonal else pairs - len(self.diagonal)

    def within(self, outer: "Rect | None" = None) -> tuple[slice, slice]:
        """Where it lies in an array that holds ``outer``, or the whole matrix."""
        top, left = (outer.rows.start, outer.columns.start) if outer else (0, 0)
        return (
            slice(self.rows.start - top, self.rows.stop - top),
            slice(self.columns.start - left, self.columns.stop - left),
        )


class Patch(NamedTuple):
    """The (variables, pairs) values of some pairs, by their places in the whole matrix."""

    rows: Array
    columns: Array
    values: Array


@dataclass(frozen=True)
class Grid:
    """A regular grid of tiles. Of a ``mirrored`` one, only the upper triangle is solved."""

    shape: tuple[int, int]
    side: tuple[int, int]
    mirrored: bool

    @property
    def blocks(self) -> tuple[int, int]:
        return -(-self.shape[0] // self.side[0]), -(-self.shape[1] // self.side[1])

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        return tuple(
            tuple(len(self.span(axis, index)) for index in range(self.blocks[axis]))
            for axis in (0, 1)
        )

    def __len__(self) -> int:
        height, width = self.blocks
        return height * (height + 1) // 2 if self.mirrored else height * width

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """The tiles that are solved."""
        height, width = self.blocks
        return ((i, j) for i in range(height) for j in range(i if self.mirrored else 0, width))

    def span(self, axis: int, index: int) -> range:
        start = index * self.side[axis]
        return range(start, min(start + self.side[axis], self.shape[axis]))

    def rect(self, i: int, j: int) -> Rect:
        return Rect(self.span(0, i), self.span(1, j))

    def corner(self, i: int, j: int, extent: tuple[int, int]) -> Rect:
        """The top left of a tile: all that there was of it before its collections grew."""
        return Rect(self.span(0, i)[: extent[0]], self.span(1, j)[: extent[1]])


def _triangle(side: int) -> int:
    return max(side, 0) * (side + 1) // 2


def measure_named(settings: Mapping[Any, Any]) -> dict[str, str]:
    """What a matrix that is taken out of its result has to say of itself: nothing, if it is d_S."""
    measure = settings.get("measure")
    return {} if measure in (None, "similarity-distance") else {"measure": str(measure)}
