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

from dasksim.block import Array, Block
from dasksim.errors import InputError, StoreError
from dasksim.source import (
    Fields,
    Lazy,
    Source,
    field_dims,
    fields_of,
    hash_spans,
    join_fields,
    join_hashes,
    span_rows,
    token_of,
)
from dasksim.store.location import METADATA, Location
from dasksim.store.sets.layout import (
    KIND,
    OUR_FILE,
    SIGNATURE,
    TEXT,
    Manifest,
    StoredArray,
    checksum,
    group_metadata,
    is_finished,
)
from dasksim.store.sets.reading import Catalog, StoredSource

_CATALOG_STEP = 2**16
_CHECKSUM_DIMS = ("stored_chunk", "stored_field")


def write_sets(
    location: Location, source: Source, catalog: Catalog, base: StoredSource | None = None
) -> None:
    """Store ``source``, after the sets of ``base`` if that is given.

    ``catalog`` describes all the sets, old and new. The caller holds the location's lock.
    """
    attributes = location.claim(KIND)
    before = _manifest(attributes, location)
    if base is not None and before != base.manifest:
        raise StoreError(f"{location} was changed by another writer; nothing was appended")
    fields = _plan_fields(source, before, base)
    names = [*fields, *_catalog_names(catalog)]
    _check_names(location, names, {dim for array in fields.values() for dim in array.dims}, before)
    if attributes is None:
        location.put(METADATA, group_metadata({}))
    try:
        checksums, digests = _write_fields(location, source, fields, base)
        counts = source.counts
        if base is not None:
            counts = np.concatenate([base.counts, counts])
            digests = np.concatenate([base.digests(), digests])
        after = _write_catalog(location, fields, catalog, counts, digests, checksums, before)
    except BaseException:
        with suppress(StoreError):
            _sweep(location, names, before)
            if attributes is None:
                location.delete(METADATA)
        raise
    location.put(METADATA, after.root(attributes if base and attributes else {}))
    for name, array in after.arrays.items():
        location.put(f"{name}/{METADATA}", json.dumps(array.metadata(), indent=1).encode())
    _sweep(location, {*names, *(before.arrays if before else ())}, after)


def _manifest(attributes: Mapping[str, Any] | None, location: Location) -> Manifest | None:
    """The manifest to keep intact while writing, if there is a readable one."""
    with suppress(StoreError):
        if attributes and is_finished(attributes):
            return Manifest.parse(attributes, location)
    return None


def _free_separator(name: str, before: Manifest | None) -> str:
    taken = before and name in before.arrays and before.arrays[name].separator == "/"
    return "." if taken else "/"


def _plan_fields(
    source: Source, before: Manifest | None, base: StoredSource | None
) -> dict[str, StoredArray]:
    rows = int(source.offsets[-1])
    if base is not None:
        old = [base.manifest.arrays[field] for field in base.manifest.fields]
        return {a.name: replace(a, shape=(a.shape[0] + rows, *a.shape[1:])) for a in old}
    fields = {}
    for name, meta in source.meta.items():
        shape, step = (rows, *meta.shape[1:]), span_rows(source.meta)
        separator = _free_separator(name, before)
        fields[name] = StoredArray(
            name, meta.dtype.name, shape, field_dims(name, meta), step, separator
        )
    return fields


def _catalog_names(catalog: Catalog) -> list[str]:
    named = ["coordinate"] if catalog.columns else []
    return ["set", "counts", "digests", "checksums", *named, *catalog.labels]


def _check_names(
    location: Location, names: list[str], dims: set[str], before: Manifest | None
) -> None:
    """Each array is a folder, perhaps on a file system that ignores letter case."""
    seen = {*dims - {"coordinate"}, *_CHECKSUM_DIMS, METADATA}
    for name in names:
        unsafe = name.startswith((".", "__")) or not name.isprintable() or {"/", "\\"} & set(name)
        if unsafe or name.casefold() in seen:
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
    carry = Lazy(DataNode(None, _last_rows(base, start % step) or source.meta), {})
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
    kept = [] if base is None else base.checksums[: start // step].tolist()
    return np.array(kept + [row for _, rows in results for row in rows], np.uint32), digests


def _last_rows(base: StoredSource | None, count: int) -> Fields | None:
    """The rows of the chunk that an append will go on filling."""
    if base is None or not count:
        return None
    end = base.offsets[-1:]
    fields: Fields = base.gather(end - count, end, base.names[-1:]).node()
    return fields


def _carry(parts: list[Any], count: int) -> Fields:
    *earlier, block = parts
    first = max(0, len(block.points) - count)
    tail = {field: values[first:].copy() for field, values in fields_of(block).items()}
    return join_fields([*earlier, tail])


def _write_piece(
    parts: tuple[Fields, Block], location: Location, arrays: tuple[StoredArray, ...], chunk: int
) -> tuple[Any, list[list[int]]]:
    carry, block = parts
    fields = join_fields([carry, fields_of(block)])
    step, rows, checksums = arrays[0].step, len(fields["points"]), []
    is_last = chunk * step + rows == arrays[0].shape[0]
    encoded: dict[str, bytes] = {}
    for number, first in enumerate(range(0, rows if is_last else rows - rows % step, step), chunk):
        values = [(array, fields[array.name][first : first + step]) for array in arrays]
        encoded |= {array.key(number): array.encode(part) for array, part in values}
        checksums.append([checksum(part) for _, part in values])
    location.put_all(encoded)
    return hash_spans(block), checksums


def _write_catalog(
    location: Location,
    fields: dict[str, StoredArray],
    catalog: Catalog,
    counts: Array,
    digests: Array,
    checksums: Array,
    before: Manifest | None,
) -> Manifest:
    per_set = {"set": catalog.names, "counts": counts, "digests": digests.astype(object)}
    contents: dict[str, tuple[tuple[str, ...], Array]] = {
        name: (("set",), values) for name, values in (per_set | dict(catalog.labels)).items()
    }
    contents["checksums"] = _CHECKSUM_DIMS, checksums
    if catalog.columns:
        contents["coordinate"] = ("coordinate",), np.array(catalog.columns, object)
    arrays, sums = dict(fields), {}
    for name, (dims, values) in contents.items():
        dtype = TEXT if values.dtype == object else values.dtype.name
        step, separator = min(len(values), _CATALOG_STEP), _free_separator(name, before)
        array = arrays[name] = StoredArray(name, dtype, values.shape, dims, step, separator)
        parts = [values[first : first + step] for first in range(0, len(values), step)]
        location.put_all({array.key(i): array.encode(part) for i, part in enumerate(parts)})
        sums[name] = list(map(checksum, parts))
    content = token_of(digests, catalog.names.tolist())
    return Manifest(arrays, list(fields), list(catalog.labels), sums, content, catalog.reduction)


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
