"""The tiles of a result store: a chunk for each variable and its mirror, then a receipt.

A tile is done only once its receipt is there. The receipt's name holds a hash of the settings and
sets that it was solved for, and how much of the tile it covers. So a listing tells how far a run
is, and no other job's tile passes for one of its own. Its content is a checksum of each chunk's
values, with their place and that hash.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from dasksim.core.block import Array
from dasksim.core.grid import Grid, Index, Rect
from dasksim.errors import StoreError
from dasksim.io.stores import format1
from dasksim.io.stores.arrays import (
    BadChunkError,
    ChunkRead,
    StoredArray,
    padded,
    read_chunks,
    write_chunks,
)
from dasksim.io.stores.location import FILES, Location
from dasksim.io.stores.record import json_object

#: How many rows and columns of a tile are filled.
Extent: TypeAlias = tuple[int, int]

RECEIPTS = f"{FILES}/receipts"
_RECEIPT = re.compile(r"(?:\w+-)?(\d+)\.(\d+)-([1-9]\d*)x([1-9]\d*)(\S*\.partial)?")


class Generation(NamedTuple):
    """A size that a result has had, and a hash of its settings and of all its sets at that size."""

    rows: int
    columns: int
    run: str
    is_format1: bool = False

    @property
    def folder(self) -> str:
        return format1.RECEIPTS if self.is_format1 else RECEIPTS


class DamagedTileError(StoreError):
    """A tile that was reached but is wrong, as opposed to a store that cannot be reached."""


@dataclass(frozen=True)
class Tiles:
    """Reads and writes the tiles of one job. It travels with every task.

    Cells belong to the first generation in ``lineage`` that has them all. A job that grew from the
    same beginning by other sets has other generations from there on.
    """

    location: Location
    grid: Grid
    arrays: tuple[StoredArray, ...]
    lineage: tuple[Generation, ...]

    def write(self, index: Index, values: Array) -> None:
        """Store a (variables, rows, columns) tile."""
        extent = values.shape[1], values.shape[2]
        chunks = [
            (array, at, np.ascontiguousarray(matrix if at == index else matrix.T))
            for array, matrix in zip(self.arrays, values, strict=True)
            for at in self._positions(index)
        ]
        run = self._generation(index, extent).run
        receipt = {
            array.key(at): _checksum(run, array.key(at), cells) for array, at, cells in chunks
        }
        try:
            write_chunks(self.location, chunks)
            self.location.put_all({self._receipt(index, extent): json.dumps(receipt).encode()})
        except StoreError as error:
            raise StoreError(f"{error}. Finished tiles are kept; repeat to resume") from None

    def read(self, rect: Rect, short: Mapping[Index, Extent], variables: Sequence[int]) -> Array:
        """Some variables of any cells, checked. They are NaN past the extents in ``short``."""
        values = np.full((len(variables), *rect.shape), np.nan)
        for at in self.covering(rect):
            index = (min(at), max(at)) if self.grid.mirrored else at
            if all(extent := short.get(index, self.grid.rect(*index).shape)):
                chunks = [(self.arrays[variable], at) for variable in variables]
                whole, part = self.grid.rect(*at), self.grid.rect(*at) & rect
                for matrix, cells in zip(values, self._read(index, extent, chunks), strict=True):
                    matrix[part.within(rect)] = padded(cells, whole.shape, np.nan)[
                        part.within(whole)
                    ]
        return values

    def covering(self, rect: Rect) -> Iterator[Index]:
        """The chunks, of either triangle, that hold some cells."""
        sides = zip(rect, self.grid.side, strict=True)
        rows, columns = (range(span[0] // side, span[-1] // side + 1) for span, side in sides)
        return product(rows, columns)

    def faults(self, extents: Sequence[tuple[Index, Extent]]) -> dict[Index, str]:
        """What is wrong with each of some tiles that fails its check."""
        faults = {}
        for index, extent in extents:
            try:
                self._read(index, extent, product(self.arrays, self._positions(index)))
            except DamagedTileError as error:
                faults[index] = str(error)
        return faults

    def extents(self) -> dict[Index, Extent]:
        """How much of each started tile is done, going by the receipts' names."""
        listed = []
        with suppress(*[StoreError] * (self.location.writer is None)):
            listed = self._listed()
        if not listed and not self.location.path and self.location.writer is None:
            # Many web servers list nothing, so ask for each receipt by name.
            names = [self._receipt(index, self.grid.rect(*index).shape) for index in self.grid]
            listed = [n for n, raw in zip(names, self.location.get_all(names), strict=True) if raw]
        return self._extents(listed)

    def short(self, extents: Mapping[Index, Extent]) -> dict[Index, Extent]:
        """The tiles that are not whole, and their extents, which are (0, 0) if not started."""
        every = ((index, extents.get(index, (0, 0))) for index in self.grid)
        return {index: had for index, had in every if had != self.grid.rect(*index).shape}

    def missing_cells(self, short: Mapping[Index, Extent]) -> int:
        """How many cells of each variable the ``short`` tiles lack, with their mirror images."""
        cells = 0
        for index, (height, width) in short.items():
            rows, columns = self.grid.rect(*index).shape
            cells += (rows * columns - height * width) * len(self._positions(index))
        return cells

    def sweep(self) -> None:
        """Delete every receipt but those that vouch for the most of this job's tiles."""
        listed = self._listed()
        needed = {self._receipt(*each) for each in self._extents(listed).items()}
        self.location.delete_all(key for key in listed if key not in needed)

    def _listed(self) -> list[str]:
        return [
            f"{folder}/{name}"
            for folder in (RECEIPTS, format1.RECEIPTS)
            for name in self.location.keys(folder)
            if _RECEIPT.fullmatch(name)
        ]

    def _extents(self, receipts: Iterable[str]) -> dict[Index, Extent]:
        found: dict[Index, Extent] = {}
        for key in receipts:
            i, j, height, width = map(int, _RECEIPT.findall(key.rpartition("/")[2])[0][:4])
            tallest, widest = self.grid.rect(i, j).shape
            fits = height <= tallest and width <= widest and (i <= j or not self.grid.mirrored)
            if fits and key == self._receipt((i, j), (height, width)):
                found[i, j] = max(found.get((i, j), (0, 0)), (height, width))
        return found

    def _positions(self, index: Index) -> list[Index]:
        i, j = index
        return [index, (j, i)] if self.grid.mirrored and i != j else [index]

    def _generation(self, index: Index, extent: Extent) -> Generation:
        rows, columns = self.grid.corner(*index, extent)
        return next(g for g in self.lineage if rows.stop <= g.rows and columns.stop <= g.columns)

    def _receipt(self, index: Index, extent: Extent) -> str:
        generation = self._generation(index, extent)
        run = "" if generation.is_format1 else f"{generation.run}-"
        return f"{generation.folder}/{run}{index[0]}.{index[1]}-{extent[0]}x{extent[1]}"

    def _read(
        self, index: Index, extent: Extent, chunks: Iterable[tuple[StoredArray, Index]]
    ) -> list[Array]:
        run, name = self._generation(index, extent).run, self._receipt(index, extent)

        def wanted(array: StoredArray, at: Index) -> ChunkRead:
            key, shape = array.key(at), extent if at == index else extent[::-1]
            return ChunkRead(array, at, shape, lambda x: _checksum(run, key, x) == receipt.get(key))

        try:
            if not (receipt := json_object(self.location.get(name))):
                raise BadChunkError(f"the receipt {name} is missing or unreadable")
            return read_chunks(self.location, [wanted(*chunk) for chunk in chunks])
        except BadChunkError as fault:
            rows, columns = self.grid.rect(*index)
            raise DamagedTileError(
                f"{self.location} is damaged: {fault} (rows {rows[0]}-{rows[-1]}, columns "
                f"{columns[0]}-{columns[-1]}). Repeat the call that wrote it to solve it again"
            ) from None


def _checksum(run: str, key: str, cells: Array) -> int:
    return zlib.crc32(cells.astype("<f8", copy=False).data, zlib.crc32(f"{run} {key}".encode()))
