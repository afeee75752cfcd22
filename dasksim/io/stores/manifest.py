"""What the record of a collection store says (docs/store-format.md), and reading by it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from dasksim.core.block import Array
from dasksim.errors import StoreError
from dasksim.io.stores.arrays import TEXT, BadChunkError, StoredArray, read_array
from dasksim.io.stores.location import Location
from dasksim.io.stores.ownership import open_record
from dasksim.io.stores.record import CATALOG, COLLECTION, Record, label_attributes, parsing


@dataclass(frozen=True)
class Manifest:
    """The contents of a collection store.

    Attributes
    ----------
    arrays : every array, by name
    fields : the per-point arrays, in the order of the columns of the array "checksums"
    labels : the name of each label's array
    checksums : of the chunks of the arrays that are not fields
    content : a hash of all the sets' names and digests
    unweighted : how many sets were stored, and so hashed, before the store had weights
    """

    arrays: Mapping[str, StoredArray]
    fields: list[str]
    labels: Mapping[str, str]
    checksums: Mapping[str, list[int]]
    content: str
    reduction: Mapping[str, Any] | None
    unweighted: int = 0
    preprocessing: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, record: Record, location: Location) -> "Manifest":
        with parsing(location):
            manifest = cls({array.name: array for array in record.arrays}, **record.contents or {})
            if not manifest._is_sound():
                raise ValueError
            return manifest

    @cached_property
    def record(self) -> Record:
        contents = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        attributes = label_attributes(self.labels, [""]) | {"counts": {"sample_dimension": "point"}}
        return Record(COLLECTION, contents, tuple(self.arrays.values()), attributes=attributes)

    def read(self, location: Location, name: str, first: int = 0) -> Array:
        """One of the arrays that are not fields, from its chunk ``first`` on."""
        try:
            values = read_array(location, self.arrays[name], self.checksums[name], first)
        except BadChunkError as fault:
            raise damage(location, self.record.digest, str(fault)) from None
        values.flags.writeable = False
        return values

    def _is_sound(self) -> bool:
        """Whether the arrays are those of a collection, and fit each other."""
        arrays, points = self.arrays, self.arrays["points"]
        (rows, dims), (count,) = points.shape, arrays["counts"].shape
        expected: dict[str, tuple[Sequence[int], str]] = {
            name: ((count,), arrays[name].dtype) for name in ("set", *self.labels.values())
        }
        expected |= {
            "counts": ((count,), "int64"),
            "digests": ((count,), TEXT),
            "checksums": ((points.grid[0], len(self.fields)), "uint32"),
            "coordinate": ((dims,), TEXT),
            "weights": ((rows,), "float64"),
        }
        per_point = [arrays[field] for field in self.fields]
        small = {name: array.grid[0] for name, array in arrays.items() if array not in per_point}
        listed = [*self.fields, *self.labels.values(), *CATALOG[: 4 + ("coordinate" in arrays)]]
        return (
            self.fields[0] == "points"
            and sorted(arrays) == sorted(listed)
            and "weights" not in self.labels.values()
            and all(expected.get(a.name) in (None, (a.shape, a.dtype)) for a in arrays.values())
            and all(a.chunks[1:] == a.shape[1:] for a in arrays.values())
            and all(
                a.dtype != TEXT and (a.shape[0], a.step) == (rows, points.step) for a in per_point
            )
            and {name: len(sums) for name, sums in self.checksums.items()} == small
            and all(isinstance(each, list) for each in self.checksums.values())
            and all(isinstance(each, dict | None) for each in (self.reduction, self.preprocessing))
            and type(self.unweighted) is int
            and 0 <= self.unweighted <= count * ("weights" in arrays)
        )


def open_manifest(location: Location) -> Manifest:
    return Manifest.of(open_record(location, COLLECTION), location)


def damage(location: Location, digest: str, fault: str) -> StoreError:
    """The error for a bad chunk in the store whose record had this digest when it was opened."""
    with suppress(StoreError):
        if open_manifest(location).record.digest != digest:
            return StoreError(
                f"{location} has changed since it was opened; open it again ({fault})"
            )
    return StoreError(f"{location} is damaged: {fault}")
