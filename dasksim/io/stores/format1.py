"""Stores of format 1, whose record was among the root's attributes.

Their arrays and receipts are good as they are. So only the record is translated, in memory for a
reader; the first change that a writer commits makes the store one of the current format.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from dasksim.core.grid import DIMS
from dasksim.errors import StoreError
from dasksim.io.stores import arrays
from dasksim.io.stores.arrays import BadChunkError, StoredArray
from dasksim.io.stores.location import METADATA, Location
from dasksim.io.stores.record import (
    CATALOG,
    COLLECTION,
    KIND,
    RESULT,
    Record,
    fingerprint,
    json_object,
    parsing,
)

RECEIPTS = "_receipts"

#: What a first write that was killed may have left.
LEFTOVER = re.compile(r"zarr\.\w{32}\.partial|\.dasksim-writer-.*")

_MANIFEST, _DIGEST = "dasksim_manifest", "dasksim_digest"
_JOB, _JOB_CHECKSUM = "dasksim_job", "dasksim_job_checksum"
_COORDINATE_CHUNK = 8192


def find_record(location: Location, root: Mapping[str, Any]) -> Record | None:
    """From the root's attributes. None if this is no such store, or another program's copy."""
    with parsing(location):
        if _MANIFEST in root or _DIGEST in root:
            return _collection(location, root)
        if _JOB in root or _JOB_CHECKSUM in root:
            return _result(location, root)
        return Record(root[KIND]) if KIND in root else _without_attributes(location)


def _collection(location: Location, root: Mapping[str, Any]) -> Record | None:
    text = root[_MANIFEST]
    if hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] != root[_DIGEST]:
        raise StoreError(f"{location} is damaged: its record fails its checksum")
    contents = json.loads(text)
    stored = [_by_rows(**each) for each in contents.pop("arrays").values()]
    contents["labels"] = {label: label for label in contents["labels"]}
    counts = json_object(location.get(f"counts/{METADATA}"))
    if _was_saved_again(counts) and not _is_intact(location, contents, stored):
        return None
    ours = {"coordinates": " ".join(contents["labels"]), _MANIFEST: None, _DIGEST: None}
    return Record(COLLECTION, contents, tuple(stored), attributes={"": ours})


def _is_intact(location: Location, contents: Mapping[str, Any], stored: list[StoredArray]) -> bool:
    """Whether a collection that another program has saved is still just as it was."""
    by_name, sums = {array.name: array for array in stored}, contents["checksums"]
    try:
        small = {name: arrays.read_array(location, by_name[name], sums[name]) for name in sums}
        for chunk, row in enumerate(small["checksums"].tolist()):
            fields = zip(map(by_name.__getitem__, contents["fields"]), row, strict=True)
            arrays.read_chunks(location, [arrays.rows_of_chunk(a, chunk, s) for a, s in fields])
    except BadChunkError:
        return False
    return True


def _result(location: Location, root: Mapping[str, Any]) -> Record | None:
    if fingerprint(root[_JOB]) != root[_JOB_CHECKSUM]:
        raise StoreError(f"{location} is damaged: its record fails its checksum")
    job = json.loads(root[_JOB])
    receipts, *documents = location.get_all(f"{n}/{METADATA}" for n in (RECEIPTS, *job["coords"]))
    if receipts is None:
        return None
    shape = job["sets"]["count"], (job["others"] or job["sets"])["count"]
    stored = [
        StoredArray.parse(vars(StoredArray(name, "float64", shape, DIMS, job["side"], matrix=True)))
        for name in job["variables"]
    ]
    for (name, (dim, digest)), raw in zip(job["coords"].items(), documents, strict=True):
        dtype, count = json_object(raw).get("data_type", arrays.TEXT), shape[DIMS.index(dim)]
        stored.append(_by_rows(name, dtype, [count], [dim], _COORDINATE_CHUNK, "/"))
        job["coords"][name] = {"array": vars(stored[-1]), "digest": digest}
    job |= {"separator": "/", "lineage": [[*shape, job.pop("run"), True]]}
    labels = {"coordinates": " ".join(job["coords"])}
    attributes = dict.fromkeys(job["variables"], labels)
    attributes[""] = job["settings"] | {_JOB: None, _JOB_CHECKSUM: None}
    return Record(RESULT, {"job": job, "previous": None}, tuple(stored), attributes=attributes)


def _without_attributes(location: Location) -> Record | None:
    """A store whose attributes were replaced, as by ``Dataset.to_zarr(store, mode="a")``.

    A collection's arrays tell nearly all that its record did. Nothing tells a result's job.
    """
    receipts, digests = location.get_all([f"{RECEIPTS}/{METADATA}", f"digests/{METADATA}"])
    is_ours = _is_signed(document := json_object(digests)) and not _was_saved_again(document)
    found = _signed_arrays(location) if is_ours else {}
    if receipts is None and not found:
        return None
    fields = sorted(name for name, array in found.items() if array.dims[0] == "point")
    if fields not in (["points"], ["points", "weights"]):
        raise StoreError(
            f"{location} was written by dasksim 0.1, which kept its settings among the attributes "
            "that another program has since replaced. Its values are whole, and are left as they "
            "are: read them with xarray.open_zarr"
        )
    small = {n: arrays.read_array(location, a, None) for n, a in found.items() if n not in fields}
    contents = {
        "fields": fields,
        "labels": {name: name for name in small if name not in CATALOG},
        "checksums": {
            name: [arrays.checksum(part) for *_, part in arrays.in_chunks(found[name], values)]
            for name, values in small.items()
        },
        "content": fingerprint(np.concatenate([small["digests"], small["set"]]).tolist()),
        "reduction": None,
    }
    return Record(COLLECTION, contents, tuple(found.values()))


def _signed_arrays(location: Location) -> dict[str, StoredArray]:
    names = sorted(location.entries())
    documents = map(json_object, location.get_all(f"{name}/{METADATA}" for name in names))
    return {
        name: _by_rows(
            name,
            each["data_type"],
            each["shape"],
            each["dimension_names"],
            each["chunk_grid"]["configuration"]["chunk_shape"][0],
            each["chunk_key_encoding"]["configuration"]["separator"],
        )
        for name, each in zip(names, documents, strict=True)
        if _is_signed(each) or name in ("set", "coordinate")  # xarray writes these with an addition
    }


def _is_signed(document: Mapping[str, Any]) -> bool:
    return bool(document.get("attributes", {}).get("written_by") == "dasksim")


def _was_saved_again(document: Mapping[str, Any]) -> bool:
    """Format 1 never wrote this entry of an array's metadata, and zarr-python always does."""
    return "storage_transformers" in document


def _by_rows(
    name: str, dtype: str, shape: list[int], dims: list[str], step: int, separator: str
) -> StoredArray:
    entries = {"name": name, "dtype": dtype, "shape": shape, "dims": dims, "separator": separator}
    return StoredArray.parse(entries | {"chunks": [step, *shape[1:]]})
