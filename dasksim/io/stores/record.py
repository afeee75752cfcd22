"""Our record of what a store holds. Writing it is what commits a change.

It is a file of its own, and not among the root's attributes, which other programs replace in a
store and carry into copies of it.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dasksim.errors import StoreError
from dasksim.io.stores.arrays import StoredArray
from dasksim.io.stores.location import FILES, Location

FORMAT_VERSION = 2
RECORD = f"{FILES}/record.json"

#: The root's attributes that tell other readers what a store is.
KIND, VERSION = "dasksim_store", "dasksim_format_version"
COLLECTION, RESULT = "collection", "result"

#: A collection's arrays that are neither fields nor labels. Only ``coordinate`` may be absent.
CATALOG = ("set", "counts", "digests", "checksums", "coordinate")


def fingerprint(value: Any) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Record:
    """All that is needed to read a store, and to tell our files in it from anyone else's.

    Attributes
    ----------
    contents : what its kind has to remember; None until the first write is done
    arrays : those that other readers see
    kept : further arrays whose chunks must stay, since a failed run goes back to them
    attributes : ours, for the root (``""``) and for each array that has any
    """

    kind: str
    contents: Mapping[str, Any] | None = None
    arrays: tuple[StoredArray, ...] = ()
    kept: tuple[StoredArray, ...] = ()
    attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @cached_property
    def entries(self) -> dict[str, Any]:
        """As JSON holds it."""
        names = ("kind", "contents", "arrays", "kept", "attributes")
        return dict(json.loads(json.dumps({n: getattr(self, n) for n in names}, default=vars)))

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.entries)

    def encoded(self) -> bytes:
        document = {"version": FORMAT_VERSION, "digest": self.digest, "record": self.entries}
        return json.dumps(document, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, raw: bytes, location: Location) -> "Record":
        with parsing(location):
            document = json.loads(raw)
            check_version(document["version"], location)
            if fingerprint(entries := document["record"]) != document["digest"]:
                raise StoreError(f"{location} is damaged: its record fails its checksum")
            arrays = {
                key: tuple(map(StoredArray.parse, entries[key])) for key in ("arrays", "kept")
            }
            attributes = {path: dict(each) for path, each in entries["attributes"].items()}
            return cls(**entries | arrays | {"attributes": attributes})


def check_version(version: Any, location: Location) -> None:
    if version not in (1, FORMAT_VERSION):
        raise StoreError(
            f"{location} has format version {version!r}, and this dasksim reads versions 1 to "
            f"{FORMAT_VERSION}: upgrade dasksim"
        )


@contextmanager
def parsing(location: Location) -> Iterator[None]:
    """Whatever goes wrong with the shape of a record means that the store is damaged."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise StoreError(f"{location} is damaged: its record is malformed") from None


def json_object(raw: bytes | None) -> dict[str, Any]:
    """A file's JSON object; empty if it is missing or anything else."""
    try:
        document = json.loads(raw or b"")
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def attributes_of(raw: bytes | None) -> dict[str, Any]:
    """The attributes in a ``zarr.json``."""
    attributes = json_object(raw).get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def label_attributes(labels: Mapping[str, str], holders: Iterable[str]) -> dict[str, Any]:
    """What tells xarray of labels, given their arrays' names, and the nodes that list them."""
    listed = {"coordinates": " ".join(name for name in labels.values() if " " not in name)}
    renamed = {name: {"long_name": label} for label, name in labels.items() if name != label}
    return renamed | dict.fromkeys(holders, listed)
