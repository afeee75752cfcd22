"""The sets of a collection store, read with every chunk checked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dasksim.core.block import Array, Fields, take_rows, title
from dasksim.core.digests import SPAN_BYTES
from dasksim.core.graph import nested
from dasksim.core.lazy import Lazy
from dasksim.core.names import Columns
from dasksim.core.ranges import chunks_holding, overlaps, put_rows
from dasksim.core.source import RaggedSource
from dasksim.errors import StoreError
from dasksim.io.stores.arrays import BadChunkError, StoredArray, read_chunks, rows_of_chunk
from dasksim.io.stores.catalog import Catalog
from dasksim.io.stores.location import Location
from dasksim.io.stores.manifest import Manifest, damage, open_manifest
from dasksim.io.stores.writer import stale_documents

_CHUNKS_AT_ONCE = 8


@dataclass(frozen=True)
class _FieldReader:
    """What a task needs of a store; its size does not depend on the collection's."""

    location: Location
    digest: str
    arrays: tuple[StoredArray, ...]

    def __call__(
        self, chunks: Array, checksums: Array, starts: Array, stops: Array, names: Array
    ) -> Fields:
        step, rows = self.arrays[0].step, int((stops - starts).sum())
        fields = {array.name: array.empty() for array in self.arrays}
        read = self._read(chunks, checksums)
        try:
            for target, origin in overlaps(chunks * step, starts, stops):
                for array in self.arrays:
                    values = take_rows(next(read), origin)
                    if len(fields[array.name]) < rows:  # only once a chunk has borne out the shape
                        fields[array.name] = array.empty(rows)
                    put_rows(fields[array.name], target, values)
        except BadChunkError as fault:
            first = fault.position[0] * step
            hit = names[(starts < first + step) & (stops > first)]
            span = f"{title(hit[0])} to {title(hit[-1])}"
            listed = ", ".join(map(title, hit)) if len(hit) <= 20 else span
            raise damage(self.location, self.digest, f"{fault}; it holds {listed}") from None
        return fields

    def _read(self, chunks: Array, checksums: Array) -> Iterator[Array]:
        """Each field of each chunk."""
        wanted = [
            rows_of_chunk(array, chunk, expected)
            for chunk, row in zip(chunks.tolist(), checksums.tolist(), strict=True)
            for array, expected in zip(self.arrays, row, strict=False)
        ]
        for start in range(0, len(wanted), _CHUNKS_AT_ONCE):
            yield from read_chunks(self.location, wanted[start : start + _CHUNKS_AT_ONCE])


class StoredSource(RaggedSource):
    """The sets of a store as it was when opened. Each task reads its own chunks."""

    def __init__(self, location: Location, manifest: Manifest) -> None:
        self.location, self.manifest, self.token = location, manifest, manifest.record.digest
        self.counts, self.names = manifest.read(location, "counts"), manifest.read(location, "set")
        self.checksums = manifest.read(location, "checksums")
        self._stored_digests = manifest.read(location, "digests")  # now: an append may move them
        fields = tuple(manifest.arrays[field] for field in manifest.fields)
        self._reader = _FieldReader(location, self.token, fields)
        if (self.offsets[1:] <= self.offsets[:-1]).any() or self.offsets[-1] != fields[0].shape[0]:
            raise StoreError(f"{location} is damaged: its counts do not add up to its points")

    @cached_property
    def meta(self) -> Fields:
        return {array.name: array.empty() for array in self._reader.arrays}

    @cached_property
    def catalog(self) -> Catalog:
        manifest, at = self.manifest, self.location
        columns = (
            tuple(manifest.read(at, "coordinate")) if "coordinate" in manifest.arrays else None
        )
        labels = {label: manifest.read(at, name) for label, name in manifest.labels.items()}
        return Catalog(self.names, labels, columns, manifest.reduction, manifest.preprocessing)

    @property
    def columns(self) -> Columns:
        return self.catalog.columns

    @cached_property
    def _digests(self) -> Array:
        return self._stored_digests.astype("U32")

    @cached_property
    def _bounds(self) -> Array:
        points = self.manifest.arrays["points"]
        return np.arange(points.grid[0] + 1) * points.step

    def known_digests(self) -> Array:
        return self._digests

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        chunks = chunks_holding(self._bounds, starts, stops)
        read = Lazy(nested(self._reader, chunks, self.checksums[chunks], starts, stops, names), {})
        # A few small sets scattered over many chunks are slow to collect and cheap to keep.
        wanted = int((stops - starts).sum()) * self.row_bytes
        if len(chunks) > 4 and wanted < min(4, len(chunks) / 8) * SPAN_BYTES:
            return read.shared(self.key("collect-sets", starts, stops))
        return read


def open_sets(location: Location) -> StoredSource:
    """Read a store's record, names and counts; no points."""
    return StoredSource(location, open_manifest(location))


def verify(location: Location) -> StoredSource:
    """Read a whole collection store against its checksums and digests; StoreError if damaged."""
    source = open_sets(location)
    names, manifest, digests = source.catalog.names, source.manifest, source.hashed()
    if early := manifest.unweighted:
        bare = StoredSource(location, replace(manifest, fields=["points"]))
        digests[:early] = bare.hashed()[:early]
    if (wrong := digests != source.digests()).any():
        raise StoreError(f"{location} is damaged: {title(names[wrong.argmax()])} fails its digest")
    if stale := stale_documents(location, manifest.record):
        raise StoreError(
            f"{location} is damaged: {stale[0]} does not describe the array. The sets are intact, "
            "and an append, or writing them again with overwrite=True, repairs the store"
        )
    return source
