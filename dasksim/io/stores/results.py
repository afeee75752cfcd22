"""A result store as a whole: its Zarr metadata and coordinates, and opening it with checks."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.tokenize import tokenize

from dasksim.core.block import Array
from dasksim.core.grid import DIMS, Index, Rect
from dasksim.errors import InputError, StoreError
from dasksim.io.stores.arrays import TEXT, BadChunk, StoredArray, group_metadata, is_array_name
from dasksim.io.stores.location import METADATA, Location, stamp
from dasksim.io.stores.record import KIND, Record, fingerprint
from dasksim.io.stores.tiles import CODECS, RECEIPTS, Extent, Tiles

# Fixed, so that a chunk of names reads the same before and after its array grows.
_COORDINATE_CHUNK = 8192


@dataclass(frozen=True)
class StoredResult:
    """A result store, as it was when it was opened."""

    location: Location
    record: Record

    @classmethod
    def open(cls, location: Location) -> "StoredResult":
        record = Record.from_attributes(location.attributes(KIND), location)
        if record is None:
            raise StoreError(f"{location} is unfinished: its run was stopped before it began")
        return cls(location, record)

    @cached_property
    def tiles(self) -> Tiles:
        return self.record.tiles(self.location)

    @cached_property
    def extents(self) -> dict[Index, Extent]:
        return self.tiles.extents()

    @cached_property
    def short(self) -> dict[Index, Extent]:
        return self.tiles.short(self.extents)

    @property
    def status(self) -> str:
        """How far the run is, in pairs and tiles."""
        grid = self.record.grid
        done = sum(self._pairs(grid.corner(*index, had)) for index, had in self.extents.items())
        total = self._pairs(Rect(*map(range, grid.shape)))
        if not self.short:
            return f"finished: {total:,} pairs in {len(grid):,} tiles"
        return (
            f"unfinished: {done:,} of {total:,} pairs ({100 * done // max(total, 1)}%), "
            f"{len(grid) - len(self.short):,} of {len(grid):,} tiles"
        )

    def coords(self) -> dict[str, tuple[str, Array]]:
        """Names and labels, checked against the record."""
        coords = {}
        for name, (dim, digest) in self.record.coords.items():
            count = self.record.grid.shape[DIMS.index(dim)]
            values = _read_coordinate(self.location, name, dim, count)
            if values is None or fingerprint(values.tolist()) != digest:
                raise StoreError(
                    f"{self.location} is damaged: the coordinate {name!r} is not as it was "
                    "written. Repeat the call that wrote it to mend that"
                )
            coords[name] = dim, values
        return coords

    def dataset(self) -> xr.Dataset:
        """The lazy Dataset, each chunk of which is checked when it is read."""
        grid = self.record.grid
        rows, columns = (da.arange(count, chunks=1) for count in grid.blocks)
        token = tokenize(self.tiles, self.short)
        matrices = {
            name: da.blockwise(
                partial(read_tile, self.tiles, name, self.short),
                *("ij", rows, "i", columns, "j"),
                name=f"dasksim-read-{name}-{token}",
                adjust_chunks=dict(zip("ij", grid.chunks, strict=True)),
                align_arrays=False,
                dtype=np.float64,
                meta=np.empty((0, 0)),
            )
            for name in self.record.variables
        }
        variables = {name: (DIMS, matrix) for name, matrix in matrices.items()}
        return xr.Dataset(variables, self.coords(), _attributes(self.record))

    def _pairs(self, rect: Rect) -> int:
        return rect.pairs(upper=self.record.mirrored, diagonal=self.record.diagonal)


def read_tile(tiles: Tiles, name: str, short: Mapping[Index, Extent], i: Array, j: Array) -> Array:
    return tiles.chunk(name, int(i[0]), int(j[0]), short)


def find_record(location: Location) -> Record | None:
    """Before writing: the job that is stored here, if any. Refuses a place that is not ours."""
    attributes = location.claim(KIND)
    return None if attributes is None else Record.from_attributes(attributes, location)


def write_header(
    location: Location, record: Record, coords: Mapping[str, tuple[str, Array]], old: Record | None
) -> None:
    """Write whatever metadata and coordinates are not already right, the root last.

    A new store is first marked as ours, so that it can be taken up wherever this is stopped.
    """
    header = _header(record, coords)
    root = header.pop(METADATA)
    if location.get(METADATA) is None:
        location.put(METADATA, json.dumps(group_metadata(stamp(KIND), {})).encode())
    found = dict(zip(header, location.get_all(header), strict=True))
    if stale := {key: value for key, value in header.items() if found[key] != value}:
        location.put_all(stale)
    if location.get(METADATA) != root:
        # A power cut that tore the root would cost every finished tile; anything else is mended.
        (location.durable() if old else location).put(METADATA, root)
    for name in {*old.coords, *old.variables} - {*coords, *record.variables} if old else ():
        for key in location.keys(f"{name}/c/"):
            if key.removeprefix(f"{name}/c/").isdigit():
                location.delete(key)
        location.delete(f"{name}/{METADATA}")


def check_label(name: str) -> None:
    """Refuse a label that cannot be the name of an array in a store."""
    if name in (RECEIPTS, METADATA) or not is_array_name(name):
        raise InputError(f"a store cannot hold a label called {name!r}: rename it")


def _attributes(record: Record) -> dict[str, Any]:
    return record.settings | stamp(KIND) | record.to_attributes()


def _coordinate(name: str, dim: str, dtype: str, count: int) -> StoredArray:
    return StoredArray(name, dtype, (count,), (dim,), _COORDINATE_CHUNK, "/")


def _read_coordinate(location: Location, name: str, dim: str, count: int) -> Array | None:
    """The first ``count`` values of a coordinate, or None if they cannot be read."""
    with suppress(BadChunk, KeyError, TypeError, ValueError, RecursionError):
        dtype = json.loads(location.get(f"{name}/{METADATA}") or b"")["data_type"]
        if (array := _coordinate(name, dim, dtype, count)).is_sound():
            stored = location.get_all(map(array.key, range(array.chunk_count)))
            return np.concatenate([array.decode(k, raw, None) for k, raw in enumerate(stored)])
    return None


def _header(record: Record, coords: Mapping[str, tuple[str, Array]]) -> dict[str, bytes]:
    """All of a store but its tiles, by key."""
    nodes, chunks = {RECEIPTS: group_metadata({}, {})}, {}
    for name, (dim, values) in coords.items():
        dtype = TEXT if values.dtype == object else values.dtype.name
        array = _coordinate(name, dim, dtype, len(values))
        nodes[name] = array.metadata() | {"attributes": {}}
        for chunk, start in enumerate(range(0, len(values), array.step)):
            chunks[array.key(chunk)] = array.encode(values[start : start + array.step])
    labels = " ".join(name for name in coords if name not in DIMS and len(name.split()) == 1)
    matrix = StoredArray("", "float64", record.grid.shape, DIMS, 1, "/").metadata() | {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": record.side}},
        "fill_value": "NaN",
        "codecs": CODECS,
        "attributes": {"coordinates": labels} if labels else {},
    }
    nodes |= dict.fromkeys(record.variables, matrix)
    documents = {f"{name}/{METADATA}": node for name, node in nodes.items()}
    documents[METADATA] = group_metadata(_attributes(record), nodes)
    return chunks | {key: json.dumps(document).encode() for key, document in documents.items()}
