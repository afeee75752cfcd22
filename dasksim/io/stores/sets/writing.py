"""Writing, replacing and extending a collection store, each committed by one last write.

New chunks go where no reader of the old manifest looks: past the old rows, or under the other
key separator. So whenever a write stops, the store is wholly the old one or wholly the new.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import DataNode

from dasksim.core.block import Array, Block, Fields, join_fields, take_fields
from dasksim.core.digests import hash_spans, join_hashes, span_rows
from dasksim.core.lazy import Lazy, token_of
from dasksim.core.source import Source, field_dims
from dasksim.errors import InputError, StoreError
from dasksim.io.stores.arrays import (
    OUR_FILE,
    SIGNATURE,
    TEXT,
    StoredArray,
    checksum,
    group_metadata,
    is_array_name,
)
from dasksim.io.stores.location import METADATA, Location, stamp
from dasksim.io.stores.sets.manifest import KIND, Manifest, catalog_names
from dasksim.io.stores.sets.reading import Catalog, StoredSource

_CATALOG_STEP = 2**14
_CHECKSUM_DIMS = ("stored_chunk", "stored_field")


def write_sets(
    location: Location, source: Source, catalog: Catalog, base: StoredSource | None
) -> None:
    """Store ``source``, which ``catalog`` describes, after the sets of ``base`` if there is one."""
    attributes = location.claim(KIND)
    before = _manifest(attributes, location)
    fields = _plan_fields(source, before, base)
    names = [*fields, *catalog_names(catalog.labels, bool(catalog.columns))]
    _check_names(location, names, {dim for array in fields.values() for dim in array.dims}, before)
    if attributes is None:
        location.put(METADATA, json.dumps(group_metadata(stamp(KIND), {})).encode())
    # Nothing that was safe on the disk is replaced by what is not yet.
    target = location.durable() if before else location
    try:
        checksums, digests = _write_fields(target, source, fields, base)
        per_set = {"set": catalog.names, "counts": source.counts, "digests": digests.astype(object)}
        small = _write_catalog(target, per_set, catalog, checksums, before, base)
    except BaseException:
        with suppress(StoreError):
            _sweep(location, names, before)
            if attributes is None:
                location.delete(METADATA)
        raise
    after = _next_manifest(fields, small, catalog, digests, base)
    target.put(METADATA, after.root(attributes if base and attributes else {}))
    documents = {name: json.dumps(array.metadata()) for name, array in after.arrays.items()}
    location.put_all({f"{name}/{METADATA}": text.encode() for name, text in documents.items()})
    if attributes is not None:
        _sweep(location, {*names, *(before.arrays if before else ())}, after)


def _manifest(attributes: Mapping[str, Any] | None, location: Location) -> Manifest | None:
    """The manifest to keep intact while writing, if there is a readable one."""
    with suppress(StoreError):
        if attributes:
            return Manifest.parse(attributes, location)
    return None


def _free_separator(name: str, before: Manifest | None) -> str:
    taken = before and name in before.arrays and before.arrays[name].separator == "/"
    return "." if taken else "/"


def _plan_fields(
    source: Source, before: Manifest | None, base: StoredSource | None
) -> dict[str, StoredArray]:
    old = base.manifest.arrays if base else {}
    rows = int(source.offsets[-1]) + (old["points"].shape[0] if old else 0)
    step = old["points"].step if old else span_rows(source.meta)
    return {
        name: StoredArray(
            name,
            meta.dtype.name,
            (rows, *meta.shape[1:]),
            field_dims(name, meta),
            step,
            old[name].separator if name in old else _free_separator(name, before),
        )
        for name, meta in source.meta.items()
    }


def _check_names(
    location: Location, names: list[str], dims: set[str], before: Manifest | None
) -> None:
    """Each array is a folder, perhaps on a file system that ignores letter case."""
    seen = {*dims - {"coordinate"}, *_CHECKSUM_DIMS, METADATA}
    for name in names:
        if not is_array_name(name) or name.casefold() in seen:
            raise InputError(
                f"the label {name!r} cannot name an array of a Zarr store: it must be unique "
                "whatever the letter case, hold no slash, and not start with '.' or '__'"
            )
        seen.add(name.casefold())
    new = [name for name in names if not (before and name in before.arrays)]
    for name, found in zip(new, location.get_all([f"{n}/{METADATA}" for n in new]), strict=True):
        if found is not None and json.dumps(SIGNATURE)[1:-1].encode() not in found:
            raise StoreError(f"{location} holds an array {name!r} that dasksim did not write")


def _write_fields(
    location: Location, source: Source, fields: dict[str, StoredArray], base: StoredSource | None
) -> tuple[Array, Array]:
    """Stream the points. Returns the checksums of all chunks, and the digests of the new sets.

    Each chunk has one writer: the piece that holds its last row. That piece is passed the
    *carry*, the chunk's rows from before the piece.
    """
    step, arrays = fields["points"].step, tuple(fields.values())
    start = 0 if base is None else int(base.offsets[-1])
    kept, unfinished = ([], source.meta) if base is None else _resume(location, base, fields)
    carry = Lazy(DataNode(None, unfinished), {})
    pieces, writes = source.pieces(), []
    run = token_of(source.token, start, step)
    for number, piece in enumerate(pieces):
        first, last = start + piece.rows.start, start + piece.rows.stop
        read = piece.read.shared((f"read-sets-{run}", number))
        writes.append(Lazy.all([carry, read]).then(_write_piece, location, arrays, first // step))
        needed = [carry, read] if last % step > len(piece.rows) else [read]
        carry = Lazy.all(needed).then(_carry, last % step).shared((f"carry-{run}", number))
    results = source.compute_all("store-sets", writes, here=not location.shareable)
    digests = join_hashes(source, pieces, [hashes for hashes, _ in results])
    for array in arrays:
        wanted = map(array.key, range(start // step, array.chunk_count))
        if missing := set(wanted) - set(location.keys(f"{array.name}/")):
            raise StoreError(
                f"the chunk {min(missing)} that a worker wrote is not at {location}; "
                "the workers and this process must all see the same store"
            )
    return np.array(kept + [row for _, rows in results for row in rows], np.uint32), digests


def _resume(
    location: Location, base: StoredSource, fields: dict[str, StoredArray]
) -> tuple[list[list[int]], Fields]:
    """The checksums of the full chunks, and the rows of the one that an append goes on filling.

    If the store is getting its first weights, the old points are given a weight of 1.
    """
    end = base.offsets[-1:]
    full, rest = divmod(int(end[0]), fields["points"].step)
    kept = base.checksums[:full].tolist()
    rows = base.gather(end - rest, end, base.names[-1:]).evaluate() if rest else base.meta
    if "weights" in fields and not base.weighted:
        ones = np.ones((weights := fields["weights"]).step)
        location.put_all(dict.fromkeys(map(weights.key, range(full)), weights.encode(ones)))
        added = checksum(ones)
        return [[*row, added] for row in kept], rows | {"weights": ones[:rest]}
    return kept, rows


def _carry(parts: list[Any], count: int) -> Fields:
    *earlier, block = parts
    first = max(0, len(block.points) - count)
    tail = {field: values[first:].copy() for field, values in block.fields.items()}
    return join_fields([*earlier, tail])


def _write_piece(
    parts: tuple[Fields, Block], location: Location, arrays: tuple[StoredArray, ...], chunk: int
) -> tuple[Any, list[list[int]]]:
    carry, block = parts
    fields, step, held = block.fields, arrays[0].step, len(carry["points"])
    rows, checksums = held + len(block.points), []
    encoded: dict[str, bytes] = {}
    is_last = chunk * step + rows == arrays[0].shape[0]
    for number, first in enumerate(range(0, rows if is_last else rows - rows % step, step), chunk):
        values = take_fields(fields, slice(max(first - held, 0), first + step - held))
        if first < held:
            values = join_fields([carry, values])
        encoded |= {array.key(number): array.encode(values[array.name]) for array in arrays}
        checksums.append([checksum(values[array.name]) for array in arrays])
        if location.path:  # only an object store gains by writing many chunks at once
            location.put_all(encoded)
            encoded = {}
    location.put_all(encoded)
    return hash_spans(block), checksums


def _write_catalog(
    location: Location,
    per_set: dict[str, Array],
    catalog: Catalog,
    checksums: Array,
    before: Manifest | None,
    base: StoredSource | None,
) -> dict[StoredArray, list[int]]:
    """Write the arrays that are not fields; return each with the checksums of its chunks."""
    plans = [
        _plan_per_set(name, values, before, base)
        for name, values in (per_set | dict(catalog.labels)).items()
    ]
    whole: dict[str, tuple[Array, tuple[str, ...]]] = {"checksums": (checksums, _CHECKSUM_DIMS)}
    if catalog.columns:
        whole["coordinate"] = np.array(catalog.columns, object), ("coordinate",)
    for name, (values, dims) in whole.items():
        step = min(len(values), _CATALOG_STEP)
        plans.append((_plan(name, values, dims, step, before), [], values))
    encoded: dict[str, bytes] = {}
    written = {}
    for array, kept, values in plans:
        parts = [values[first : first + array.step] for first in range(0, len(values), array.step)]
        encoded |= {array.key(i): array.encode(part) for i, part in enumerate(parts, len(kept))}
        written[array] = [*kept, *map(checksum, parts)]
    location.put_all(encoded)
    return written


def _plan(
    name: str, values: Array, dims: tuple[str, ...], step: int, before: Manifest | None
) -> StoredArray:
    dtype = TEXT if values.dtype == object else values.dtype.name
    return StoredArray(name, dtype, values.shape, dims, step, _free_separator(name, before))


def _plan_per_set(
    name: str, new: Array, before: Manifest | None, base: StoredSource | None
) -> tuple[StoredArray, list[int], Array]:
    """The array, the checksums of the old chunks that stay, and the values that follow those."""
    if base is not None:
        old = base.manifest.arrays[name]
        if old.step == _CATALOG_STEP and np.can_cast(new.dtype, old.empty().dtype):
            full = old.shape[0] // old.step
            values = np.concatenate([base.array(name, full), new])
            grown = replace(old, shape=(old.shape[0] + len(new),))
            return grown, base.manifest.checksums[name][:full], values
        new = np.concatenate([base.array(name), new])
    return _plan(name, new, ("set",), _CATALOG_STEP, before), [], new


def _next_manifest(
    fields: dict[str, StoredArray],
    small: dict[StoredArray, list[int]],
    catalog: Catalog,
    digests: Array,
    base: StoredSource | None,
) -> Manifest:
    unweighted = 0
    if base is not None and "weights" in fields:
        unweighted = base.manifest.unweighted if base.weighted else len(base)
    return Manifest(
        fields | {array.name: array for array in small},
        list(fields),
        list(catalog.labels),
        {array.name: sums for array, sums in small.items()},
        token_of(base and base.manifest.content, digests, catalog.names),
        catalog.reduction,
        unweighted,
        catalog.preprocessing,
    )


def _sweep(location: Location, names: Iterable[str], live: Manifest | None) -> None:
    """Delete our files in the arrays ``names`` that ``live`` does not use, and nothing else."""
    for name in names:
        array = live.arrays.get(name) if live else None
        used = set(map(array.key, range(array.chunk_count))) if array else set()
        for key in location.keys(f"{name}/"):
            file = key.removeprefix(f"{name}/")
            if key not in used and (OUR_FILE.fullmatch(file) or (file == METADATA and not array)):
                location.delete(key)
        location.prune(name)
