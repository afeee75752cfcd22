"""A result store as a whole: its Zarr metadata and coordinates, and opening it with checks."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
import zarr
from dask.tokenize import tokenize
from zarr.storage import MemoryStore

from dasksim.block import Array
from dasksim.errors import InputError, StoreError
from dasksim.grid import Index, Rect
from dasksim.store.location import COMPRESSORS, METADATA, Location, stamp
from dasksim.store.record import KIND, Record, fingerprint
from dasksim.store.tiles import CODECS, RECEIPTS, Extent, Tiles

DIMS = ("set", "other")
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
            try:
                stored = zarr.open_array(self.location.strict, path=name, mode="r", zarr_format=3)
                values = np.asarray(stored[: self.record.grid.shape[DIMS.index(dim)]])
                intact = fingerprint(values.tolist()) == digest
            except Exception:  # whatever Zarr makes of bad metadata or chunks
                intact = False
            if not intact:
                raise StoreError(
                    f"{self.location} is damaged: the coordinate {name!r} is not as it was "
                    "written. Repeat the call that wrote it to mend that"
                )
            coords[name] = dim, values if values.dtype.kind in "biuf" else values.astype(object)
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
        location.put(METADATA, _documents(stamp(KIND))[METADATA].to_bytes())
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
    if name in (RECEIPTS, METADATA) or name.startswith(("__", ".")) or {"/", "\\", "\0"} & {*name}:
        raise InputError(f"a store cannot hold a label called {name!r}: rename it")


def _attributes(record: Record) -> dict[str, Any]:
    return record.settings | stamp(KIND) | record.to_attributes()


def _documents(attributes: dict[str, Any]) -> dict[str, Any]:
    """An empty group, as the keys and buffers of a store in memory."""
    documents: dict[str, Any] = {}
    zarr.create_group(MemoryStore(documents), zarr_format=3, attributes=attributes)
    return documents


def _header(record: Record, coords: Mapping[str, tuple[str, Array]]) -> dict[str, bytes]:
    """All of a store but its tiles. It is made in memory, so that we choose the order of writes."""
    documents = _documents(_attributes(record))
    group = zarr.open_group(MemoryStore(documents), zarr_format=3)
    group.create_group(RECEIPTS)
    for name, (dim, values) in coords.items():
        group.create_array(
            name,
            shape=values.shape,
            dtype=str if values.dtype == object else values.dtype,
            chunks=(_COORDINATE_CHUNK,),
            compressors=COMPRESSORS,
            dimension_names=[dim],
            config={"write_empty_chunks": True},
        )[:] = values
    labels = " ".join(name for name in coords if name not in DIMS and len(name.split()) == 1)
    first, *alike = record.variables
    group.create_array(
        first,
        shape=record.grid.shape,
        dtype="<f8",
        chunks=record.side,
        compressors=CODECS,
        fill_value=np.nan,
        dimension_names=DIMS,
        attributes={"coordinates": labels} if labels else {},
    )
    documents |= {f"{name}/{METADATA}": documents[f"{first}/{METADATA}"] for name in alike}
    with warnings.catch_warnings():
        # Not yet in the Zarr v3 specification, but xarray warns about a store without it.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(group.store)
    return {key: buffer.to_bytes() for key, buffer in documents.items()}
