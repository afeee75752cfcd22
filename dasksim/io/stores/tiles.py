"""The tiles of a result store: a chunk for each variable and its mirror, then a receipt.

A tile counts as done only once its receipt is there. The receipt's name says how much of the tile
it covers, so a listing tells how far a run is, also after the collections have grown. Its content
is a checksum of each chunk's values, their place and their run, which Zarr's own checksum cannot
be: that one passes a chunk that is missing, stale or in the wrong place.
"""

import json
import re
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numcodecs import CRC32C, Zstd

from dasksim.core.block import Array
from dasksim.core.grid import Grid, Index
from dasksim.errors import StoreError
from dasksim.io.stores.location import METADATA, Location

#: How many rows and columns of a tile are filled.
Extent: TypeAlias = tuple[int, int]

RECEIPTS = "_receipts"
# Distances hardly compress. This level squeezes out the padding of edge tiles at copying speed.
_LEVEL = -1
CODECS = (
    {"name": "bytes", "configuration": {"endian": "little"}},
    {"name": "zstd", "configuration": {"level": _LEVEL, "checksum": False}},
    {"name": "crc32c"},
)

_RECEIPT = re.compile(rf"{RECEIPTS}/(\d+)\.(\d+)-([1-9]\d*)x([1-9]\d*)")
_CHUNK = re.compile(r"[^/]+/c/\d+/\d+")


@dataclass(frozen=True)
class Tiles:
    """Reads and writes the tiles of one run. It travels with every task."""

    location: Location
    run: str
    grid: Grid
    variables: tuple[str, ...]

    def write(self, index: Index, values: Array) -> None:
        """Store a (variables, rows, columns) tile."""
        if self.run.encode() not in (self.location.get(METADATA) or b""):
            raise StoreError(
                f"a worker does not find this run at {self.location}: either the store was "
                "replaced, or the client and the workers do not share that file system"
            )
        chunks, checksums = {}, {}
        for variable, matrix in zip(self.variables, values, strict=True):
            for key, flip in self._chunks(variable, index):
                cells = np.ascontiguousarray(matrix.T if flip else matrix, "<f8")
                chunks[key], checksums[key] = self._encode(cells), self._checksum(key, cells)
        try:
            self.location.put_all(chunks)
            self.location.put(_receipt(index, values.shape[1:]), json.dumps(checksums).encode())
        except StoreError as error:
            raise StoreError(f"{error}. Finished tiles are kept; repeat to resume") from None

    def read(self, index: Index, extent: Extent) -> Array:
        """A (variables, rows, columns) tile, after checking all its chunks."""
        return np.stack([cells for cells, flip in self._read_all(index, extent) if not flip])

    def chunk(self, variable: str, i: int, j: int, short: Mapping[Index, Extent]) -> Array:
        """One checked chunk from either triangle. It is NaN past an extent given in ``short``."""
        flip = self.grid.mirrored and i > j
        index = (j, i) if flip else (i, j)
        extent, cells = short.get(index, self.grid.rect(*index).shape), np.empty((0, 0))
        if all(extent):
            receipt = self._read_receipt(index, extent)
            cells = self._read_chunk(_key(variable, i, j), index, extent, flip, receipt)
        return _padded(cells, self.grid.rect(i, j).shape)

    def faults(self, extents: Sequence[tuple[Index, Extent]]) -> dict[Index, str]:
        """What is wrong with each of some tiles that fails its check."""
        faults = {}
        for index, extent in extents:
            try:
                deque(self._read_all(index, extent), maxlen=0)
            except DamagedTileError as error:
                faults[index] = str(error)
        return faults

    def extents(self) -> dict[Index, Extent]:
        """How much of each started tile is done, going by the receipts' names."""
        found: dict[Index, Extent] = {}
        for match in filter(None, map(_RECEIPT.fullmatch, self.location.keys(f"{RECEIPTS}/"))):
            i, j, height, width = map(int, match.groups())
            tallest, widest = self.grid.rect(i, j).shape
            if height <= tallest and width <= widest and (i <= j or not self.grid.mirrored):
                found[i, j] = max(found.get((i, j), (0, 0)), (height, width))
        return found

    def short(self, extents: Mapping[Index, Extent]) -> dict[Index, Extent]:
        """The tiles that are not whole, and their extents, which are (0, 0) if not started."""
        every = ((index, extents.get(index, (0, 0))) for index in self.grid)
        return {index: had for index, had in every if had != self.grid.rect(*index).shape}

    def missing_cells(self, short: Mapping[Index, Extent]) -> int:
        """How many cells of each variable the ``short`` tiles lack, with their mirror images."""
        cells = 0
        for (i, j), (height, width) in short.items():
            rows, columns = self.grid.rect(i, j).shape
            cells += (rows * columns - height * width) * (2 if self.grid.mirrored and i != j else 1)
        return cells

    def clear(self) -> None:
        """Delete every tile, the receipts first, and no other file."""
        for folder in (RECEIPTS, *self.variables):
            for key in self.location.keys(f"{folder}/"):
                if _RECEIPT.fullmatch(key) or _CHUNK.fullmatch(key):
                    self.location.delete(key)

    def _chunks(self, variable: str, index: Index) -> Iterator[tuple[str, bool]]:
        i, j = index
        yield _key(variable, i, j), False
        if self.grid.mirrored and i != j:
            yield _key(variable, j, i), True

    def _checksum(self, key: str, cells: Array) -> int:
        return zlib.crc32(cells.data, zlib.crc32(f"{self.run} {key}".encode()))

    def _encode(self, cells: Array) -> bytes:
        squeezed = Zstd(_LEVEL).encode(_padded(cells, self.grid.side))
        return bytes(CRC32C(location="end").encode(squeezed).data)

    def _read_all(self, index: Index, extent: Extent) -> Iterator[tuple[Array, bool]]:
        receipt = self._read_receipt(index, extent)
        for variable in self.variables:
            for key, flip in self._chunks(variable, index):
                yield self._read_chunk(key, index, extent, flip, receipt), flip

    def _read_receipt(self, index: Index, extent: Extent) -> dict[str, Any]:
        key = _receipt(index, extent)
        with suppress(ValueError, RecursionError):
            if isinstance(receipt := json.loads(self.location.get(key) or b""), dict):
                return receipt
        raise self._damage(index, key, "is missing or unreadable")

    def _read_chunk(
        self, key: str, index: Index, extent: Extent, flip: bool, receipt: Mapping[str, Any]
    ) -> Array:
        if (raw := self.location.get(key)) is None:
            raise self._damage(index, key, "is missing")
        chunk = np.empty(self.grid.side, "<f8")
        try:
            Zstd().decode(CRC32C(location="end").decode(raw), chunk)
        except (RuntimeError, ValueError):
            raise self._damage(index, key, "fails its checksum") from None
        height, width = extent[::-1] if flip else extent
        cells = np.ascontiguousarray(chunk[:height, :width])
        if self._checksum(key, cells) != receipt.get(key):
            raise self._damage(index, key, "is not what this run wrote there")
        return cells

    def _damage(self, index: Index, key: str, fault: str) -> "DamagedTileError":
        rows, columns = self.grid.rect(*index)
        return DamagedTileError(
            f"{self.location} is damaged: {key} {fault} (rows {rows[0]}-{rows[-1]}, columns "
            f"{columns[0]}-{columns[-1]}). Repeat the call that wrote it to solve that tile again"
        )


class DamagedTileError(StoreError):
    """A tile that was reached but is wrong, as opposed to a store that cannot be reached."""


def _padded(cells: Array, shape: tuple[int, int]) -> Array:
    """Some cells in the top left corner of a matrix that is otherwise NaN."""
    if cells.shape == shape:
        return cells
    matrix = np.full(shape, np.nan, "<f8")
    matrix[: cells.shape[0], : cells.shape[1]] = cells
    return matrix


def _key(variable: str, i: int, j: int) -> str:
    return f"{variable}/c/{i}/{j}"


def _receipt(index: Index, extent: Sequence[int]) -> str:
    return f"{RECEIPTS}/{index[0]}.{index[1]}-{extent[0]}x{extent[1]}"
