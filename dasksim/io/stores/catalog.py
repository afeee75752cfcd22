"""Writing what a collection store keeps beside its points: names, labels, counts and digests."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.names import Columns
from dasksim.io.stores.arrays import StoredArray, array_names, checksum, in_chunks, write_chunks
from dasksim.io.stores.manifest import Manifest
from dasksim.io.stores.record import CATALOG, fingerprint
from dasksim.io.stores.writer import Writer

_STEP = 2**14
_CHECKSUM_DIMS = ("stored_chunk", "stored_field")


class Catalog(NamedTuple):
    """What a store records beside the points."""

    names: Array
    labels: Mapping[str, Array]
    columns: Columns
    reduction: Mapping[str, Any] | None
    preprocessing: Mapping[str, Any] | None = None


class Written(NamedTuple):
    """Fields that are in a store but not committed.

    Attributes
    ----------
    checksums : (chunks, fields), of old and new chunks
    counts, digests : of the new sets
    """

    fields: list[StoredArray]
    checksums: Array
    counts: Array
    digests: Array


class _Planned(NamedTuple):
    """An array, the checksums of its old chunks that stay, and the values that follow those."""

    array: StoredArray
    kept: list[int]
    values: Array


def reserve(writer: Writer, fields: list[StoredArray], catalog: Catalog) -> dict[str, str]:
    """Before any chunk is written: secure every array's name, and return those of the labels."""
    fixed = [array.name for array in fields] + list(CATALOG[: 4 + bool(catalog.columns)])
    dims = [dim for array in fields for dim in array.dims] + list(_CHECKSUM_DIMS)
    known = (writer.record.contents or {}).get("labels", {})
    labels = array_names(catalog.labels, [*fixed, *CATALOG, "weights", *dims], known)
    writer.reserve([*fixed, *labels.values()])
    return labels


def commit(
    writer: Writer,
    written: Written,
    catalog: Catalog,
    labels: dict[str, str],
    base: Manifest | None,
) -> Manifest:
    """Write the catalog of the new sets, after that of ``base`` if there is one, and commit all."""
    per_set = {"set": catalog.names, "counts": written.counts, "digests": written.digests}
    per_set |= {labels[label]: values for label, values in catalog.labels.items()}
    plans = [_per_set(writer, name, values, base) for name, values in per_set.items()]
    plans.append(_anew(writer, "checksums", written.checksums, _CHECKSUM_DIMS))
    if catalog.columns:
        plans.append(
            _anew(writer, "coordinate", np.array(catalog.columns, object), ("coordinate",))
        )
    chunks = {array: in_chunks(array, values, len(kept)) for array, kept, values in plans}
    write_chunks(writer.durable, [chunk for each in chunks.values() for chunk in each])

    fields, unweighted = [array.name for array in written.fields], 0
    if base is not None and "weights" in fields:
        unweighted = base.unweighted if "weights" in base.fields else base.arrays["set"].shape[0]
    manifest = Manifest(
        {array.name: array for array in (*written.fields, *chunks)},
        fields,
        labels,
        {a.name: [*kept, *(checksum(part) for *_, part in chunks[a])] for a, kept, _ in plans},
        fingerprint([base and base.content, written.digests.tolist(), catalog.names.tolist()]),
        catalog.reduction,
        unweighted,
        catalog.preprocessing,
    )
    writer.commit(manifest.record)
    return manifest


def _anew(writer: Writer, name: str, values: Array, dims: tuple[str, ...]) -> _Planned:
    array = StoredArray.like(name, values, dims, min(len(values), _STEP))
    return _Planned(array.beside(writer.record.arrays), [], values)


def _per_set(writer: Writer, name: str, new: Array, base: Manifest | None) -> _Planned:
    if base is None:
        return _anew(writer, name, new, ("set",))
    old = base.arrays[name]
    if old.step != _STEP or not np.can_cast(new.dtype, old.empty().dtype):
        return _anew(
            writer, name, np.concatenate([base.read(writer.location, name), new]), ("set",)
        )
    full = old.shape[0] // old.step
    values = np.concatenate([base.read(writer.location, name, full), new])
    grown = replace(old, shape=(old.shape[0] + len(new),))
    return _Planned(grown, base.checksums[name][:full], values)
