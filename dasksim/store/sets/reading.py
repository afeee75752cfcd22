"""Opening a collection store, and reading its sets with every chunk checked."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Task

from dasksim.block import Array, title
from dasksim.errors import StoreError
from dasksim.pointset import Columns
from dasksim.source import (
    SPAN_BYTES,
    SPANS_IN_PIECE,
    Fields,
    Lazy,
    RaggedSource,
    chunks_holding,
    overlap,
)
from dasksim.store.location import METADATA, Location
from dasksim.store.sets.layout import KIND, BadChunk, Manifest, StoredArray


class Catalog(NamedTuple):
    """What a store records beside the points."""

    names: Array
    labels: Mapping[str, Array]
    columns: Columns
    reduction: Mapping[str, Any] | None


@dataclass(frozen=True)
class _Reader:
    """What a task needs of a store; its size does not depend on the collection's."""

    location: Location
    digest: str
    arrays: tuple[StoredArray, ...]

    def __call__(
        self, chunks: Array, checksums: Array, starts: Array, stops: Array, names: Array
    ) -> Fields:
        fields = {array.name: array.empty((stops - starts).sum()) for array in self.arrays}
        step = self.arrays[0].step
        for position, chunk in enumerate(chunks.tolist()):
            if position % SPANS_IN_PIECE == 0:  # fetched together, for object stores' latency
                batch = chunks[position : position + SPANS_IN_PIECE]
                keys = [array.key(each) for each in batch for array in self.arrays]
                stored = iter(self.location.get_all(keys))
            first, last = chunk * step, (chunk + 1) * step
            target, origin = overlap(starts, stops, first, last)
            for array, expected in zip(self.arrays, checksums[position], strict=True):
                try:
                    fields[array.name][target] = array.decode(chunk, next(stored), expected)[origin]
                except BadChunk as fault:
                    hit = names[(starts < last) & (stops > first)]
                    span = title(hit[0]) + f" to {title(hit[-1])}" * (len(hit) > 1)
                    listed = ", ".join(map(title, hit)) if len(hit) <= 20 else span
                    raise _damage(
                        self.location, self.digest, f"{fault}; it holds {listed}"
                    ) from None
        return fields


class StoredSource(RaggedSource):
    """The sets of a store as it was when opened. Each task reads its own chunks."""

    def __init__(self, location: Location, manifest: Manifest) -> None:
        self.location, self.manifest, self.token = location, manifest, manifest.digest
        self.counts, self.names = self.array("counts"), self.array("set")
        self.checksums = self.array("checksums")
        fields = tuple(manifest.arrays[field] for field in manifest.fields)
        self._reader = _Reader(location, self.token, fields)

    @cached_property
    def meta(self) -> Fields:
        return {array.name: array.empty() for array in self._reader.arrays}

    @cached_property
    def catalog(self) -> Catalog:
        manifest = self.manifest
        columns = tuple(self.array("coordinate")) if "coordinate" in manifest.arrays else None
        labels = {label: self.array(label) for label in manifest.labels}
        return Catalog(self.names, labels, columns, manifest.reduction)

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

    def array(self, name: str) -> Array:
        """One of the small arrays, whole."""
        array, checksums = self.manifest.arrays[name], self.manifest.checksums[name]
        chunks = range(array.chunk_count)
        stored = self.location.get_all([array.key(chunk) for chunk in chunks])
        try:
            values = np.concatenate(list(map(array.decode, chunks, stored, checksums)))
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
    if (wrong := source.hashed() != source.digests()).any():
        raise StoreError(f"{location} is damaged: {title(names[wrong.argmax()])} fails its digest")
    for name, array in source.manifest.arrays.items():
        found = None
        with suppress(ValueError, KeyError, TypeError):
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
