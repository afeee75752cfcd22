"""The manifest, which lists a collection store's arrays in the attributes of its group."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from dasksim.errors import StoreError
from dasksim.io.stores.arrays import TEXT, StoredArray, group_metadata
from dasksim.io.stores.location import Location, stamp

KIND = "collection"
_MANIFEST, _DIGEST = "dasksim_manifest", "dasksim_digest"


@dataclasses.dataclass(frozen=True)
class Manifest:
    """All that is needed to read a store. Writing it is what commits a write.

    Attributes
    ----------
    arrays : every array, by name
    fields : the per-point arrays, in the order of the columns of the array "checksums"
    labels : the arrays that are labels
    checksums : of the chunks of the arrays that are not fields
    content : a hash of all the sets' names and digests
    unweighted : how many sets were stored, and so hashed, before the store had weights
    """

    arrays: Mapping[str, StoredArray]
    fields: list[str]
    labels: list[str]
    checksums: Mapping[str, list[int]]
    content: str
    reduction: Mapping[str, Any] | None
    unweighted: int = 0
    preprocessing: Mapping[str, Any] | None = None

    @cached_property
    def text(self) -> str:
        entries = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return json.dumps(entries, separators=(",", ":"), default=vars)

    @property
    def digest(self) -> str:
        return _digest(self.text)

    def root(self, attributes: Mapping[str, Any]) -> bytes:
        """The group's ``zarr.json``."""
        coordinates = " ".join(label for label in self.labels if len(label.split()) == 1)
        ours = {"coordinates": coordinates, _MANIFEST: self.text, _DIGEST: self.digest}
        arrays = {name: array.metadata() for name, array in self.arrays.items()}
        return json.dumps(group_metadata({**attributes, **ours, **stamp(KIND)}, arrays)).encode()

    @classmethod
    def parse(cls, attributes: Mapping[str, Any], location: Location) -> "Manifest":
        if not is_finished(attributes):
            raise StoreError(
                f"{location} is unfinished: it is being written, or its writing was interrupted; "
                "write the collection again"
            )
        text = attributes.get(_MANIFEST)
        if not isinstance(text, str) or _digest(text) != attributes.get(_DIGEST):
            raise StoreError(f"{location} is damaged: its manifest fails its checksum")
        with suppress(AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError):
            entries = json.loads(text)
            entries["arrays"] = {
                name: StoredArray(**each | {key: tuple(each[key]) for key in ("shape", "dims")})
                for name, each in entries["arrays"].items()
            }
            if (manifest := cls(**entries))._is_sound():
                return manifest
        raise StoreError(f"{location} is damaged: its manifest is malformed")

    def _is_sound(self) -> bool:
        """Whether the arrays are those of a collection, and fit each other."""
        arrays, points = self.arrays, self.arrays["points"]
        if not all(name == array.name and array.is_sound() for name, array in arrays.items()):
            return False
        (rows, dims), (count,) = points.shape, arrays["counts"].shape
        expected = {
            "set": ((count,), arrays["set"].dtype),
            "counts": ((count,), "int64"),
            "digests": ((count,), TEXT),
            "checksums": ((points.chunk_count, len(self.fields)), "uint32"),
            "coordinate": ((dims,), TEXT),
            "weights": ((rows,), "float64"),
        } | {label: ((count,), arrays[label].dtype) for label in self.labels}
        fields = [arrays[field] for field in self.fields]
        small = {name: array.chunk_count for name, array in arrays.items() if array not in fields}
        return (
            dims > 0
            and self.fields[0] == "points"
            and sorted(arrays)
            == sorted([*self.fields, *catalog_names(self.labels, "coordinate" in arrays)])
            and "weights" not in self.labels
            and all(expected.get(a.name) in (None, (a.shape, a.dtype)) for a in arrays.values())
            and all(a.dtype != TEXT and (a.shape[0], a.step) == (rows, points.step) for a in fields)
            and {name: len(sums) for name, sums in self.checksums.items()} == small
            and all(isinstance(each, list) for each in (self.labels, *self.checksums.values()))
            and isinstance(self.reduction, dict | None)
            and type(self.unweighted) is int
            and 0 <= self.unweighted <= count * ("weights" in arrays)
        )


def catalog_names(labels: Iterable[str], has_columns: bool) -> list[str]:
    """The arrays that are not fields."""
    return ["set", "counts", "digests", "checksums", *["coordinate"] * has_columns, *labels]


def is_finished(attributes: Mapping[str, Any]) -> bool:
    return _MANIFEST in attributes or _DIGEST in attributes


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
