"""Opening a collection store, and reading its sets with every chunk checked."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Task

from dasksim.core.block import Array, Fields, take_rows, title
from dasksim.core.digests import SPAN_BYTES
from dasksim.core.lazy import Lazy
from dasksim.core.names import Columns
from dasksim.core.ranges import chunks_holding, overlaps, put_rows
from dasksim.core.source import SPANS_IN_PIECE, RaggedSource
from dasksim.errors import StoreError
from dasksim.io.stores.arrays import BadChunk, StoredArray
from dasksim.io.stores.location import METADATA, Location
from dasksim.io.stores.sets.manifest import KIND, Manifest


class Catalog(NamedTuple):
    """What a store records beside the points."""

    names: Array
    labels: Mapping[str, Array]
    columns: Columns
    reduction: Mapping[str, Any] | None
    preprocessing: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class _Reader:
    """What a task needs of a store; its size does not depend on the collection's."""

    location: Location
    digest: str
    arrays: tuple[StoredArray, ...]

    def __call__(
        self, chunks: Array, checksums: Array, starts: Array, stops: Array, names: Array
    ) -> Fields:
        step, rows = self.arrays[0].step, int((stops - starts).sum())
        fields = {array.name: array.empty() for array in self.arrays}
        decoded = self._decoded(chunks, checksums)
        for first, (target, origin) in zip(
            chunks * step, overlaps(chunks * step, starts, stops), strict=True
        ):
            try:
                for array in self.arrays:
                    values = take_rows(next(decoded), origin)
                    if len(fields[array.name]) < rows:  # only once a chunk has borne out the shape
                        fields[array.name] = array.empty(rows)
                    put_rows(fields[array.name], target, values)
            except BadChunk as fault:
                hit = names[(starts < first + step) & (stops > first)]
                span = f"{title(hit[0])} to {title(hit[-1])}"
                listed = ", ".join(map(title, hit)) if len(hit) <= 20 else span
                raise _damage(self.location, self.digest, f"{fault}; it holds {listed}") from None
        return fields

    def _decoded(self, chunks: Array, checksums: Array) -> Iterator[Array]:
        """Each field of each chunk. An object store is asked for many at once, for its latency."""
        wanted = [
            (array, chunk, expected)
            for chunk, row in zip(chunks.tolist(), checksums.tolist(), strict=True)
            for array, expected in zip(self.arrays, row[: len(self.arrays)], strict=True)
        ]
        together = 1 if self.location.path else SPANS_IN_PIECE * len(self.arrays)
        for start in range(0, len(wanted), together):
            batch = wanted[start : start + together]
            found = self.location.get_all([array.key(chunk) for array, chunk, _ in batch])
            for (array, chunk, expected), stored in zip(batch, found, strict=True):
                yield array.decode(chunk, stored, expected)


class StoredSource(RaggedSource):
    """The sets of a store as it was when opened. Each task reads its own chunks."""

    def __init__(self, location: Location, manifest: Manifest) -> None:
        self.location, self.manifest, self.token = location, manifest, manifest.digest
        self.counts, self.names = self.array("counts"), self.array("set")
        self.checksums = self.array("checksums")
        fields = tuple(manifest.arrays[field] for field in manifest.fields)
        self._reader = _Reader(location, self.token, fields)
        if (self.offsets[1:] <= self.offsets[:-1]).any() or self.offsets[-1] != fields[0].shape[0]:
            raise StoreError(f"{location} is damaged: its counts do not add up to its points")

    @cached_property
    def meta(self) -> Fields:
        return {array.name: array.empty() for array in self._reader.arrays}

    @cached_property
    def catalog(self) -> Catalog:
        manifest = self.manifest
        columns = tuple(self.array("coordinate")) if "coordinate" in manifest.arrays else None
        labels = {label: self.array(label) for label in manifest.labels}
        return Catalog(self.names, labels, columns, manifest.reduction, manifest.preprocessing)

    @property
    def columns(self) -> Columns:
        return self.catalog.columns

    @cached_property
    def _digests(self) -> Array:
        return self.array("digests").astype("U32")

    @cached_property
    def _bounds(self) -> Array:
        points = self.manifest.arrays["points"]
        return np.arange(points.chunk_count + 1) * points.step

    def known_digests(self) -> Array:
        return self._digests

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        chunks = chunks_holding(self._bounds, starts, stops)
        read = Lazy(
            Task(None, self._reader, chunks, self.checksums[chunks], starts, stops, names), {}
        )
        # A few small sets scattered over many chunks are slow to collect and cheap to keep.
        wanted = int((stops - starts).sum()) * self.row_bytes
        if len(chunks) > 4 and wanted < min(4, len(chunks) / 8) * SPAN_BYTES:
            return read.shared(self.key("collect-sets", starts, stops))
        return read

    def array(self, name: str, first: int = 0) -> Array:
        """One of the small arrays, from its chunk ``first`` on."""
        array, checksums = self.manifest.arrays[name], self.manifest.checksums[name]
        chunks = range(first, array.chunk_count)
        stored = self.location.get_all([array.key(chunk) for chunk in chunks])
        try:
            values = np.concatenate(
                [array.empty(), *map(array.decode, chunks, stored, checksums[first:])]
            )
        except BadChunk as fault:
            raise _damage(self.location, self.token, str(fault)) from None
        values.flags.writeable = False
        return values


def open_sets(location: Location) -> StoredSource:
    """Read a store's manifest, names and counts; no points."""
    return StoredSource(location, Manifest.parse(location.attributes(KIND), location))


def verify(location: Location) -> StoredSource:
    """Read a whole collection store against its checksums and digests; StoreError if damaged."""
    source = open_sets(location)
    names = source.catalog.names
    manifest, digests = source.manifest, source.hashed()
    if early := manifest.unweighted:
        bare = StoredSource(location, replace(manifest, fields=["points"]))
        digests[:early] = bare.hashed()[:early]
    if (wrong := digests != source.digests()).any():
        raise StoreError(f"{location} is damaged: {title(names[wrong.argmax()])} fails its digest")
    for name, array in manifest.arrays.items():
        found = None
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            document = json.loads(location.get(f"{name}/{METADATA}") or b"")
            found = tuple(document["shape"]), document["data_type"]
        if found != (array.shape, array.dtype):
            raise StoreError(
                f"{location} is damaged: {name}/{METADATA} does not describe the array. The sets "
                "are intact, and writing them again with overwrite=True repairs the store"
            )
    return source


def _damage(location: Location, digest: str, fault: str) -> StoreError:
    with suppress(StoreError):
        if Manifest.parse(location.attributes(KIND), location).digest != digest:
            return StoreError(
                f"{location} has changed since it was opened; open it again ({fault})"
            )
    return StoreError(f"{location} is damaged: {fault}")
