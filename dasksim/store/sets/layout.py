"""The arrays of a collection store, their chunks as bytes, and the manifest that lists them.

Chunks are coded here and not by Zarr's arrays, which cost a millisecond more a read, fill in
missing chunks silently, and cannot write past a shape that is not yet committed.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Blosc, VLenUTF8

from dasksim.block import Array
from dasksim.errors import StoreError
from dasksim.store.location import Location, stamp

KIND = "collection"
TEXT = "string"
#: Marks each array as ours, for a later write to replace.
SIGNATURE = {"written_by": "dasksim"}
#: Any chunk of an array, under either separator, and what a killed write leaves of one.
OUR_FILE = re.compile(r"c([/.]\d+)+|(c([/.]\d+)*|zarr)\.\w{32}\.partial")

_MANIFEST, _DIGEST = "dasksim_manifest", "dasksim_digest"
_BLOSC = Blosc("lz4", 5, Blosc.SHUFFLE)


class BadChunk(Exception):
    """What is wrong with a chunk; the reader adds whose it is."""


@dataclass(frozen=True)
class StoredArray:
    """An array cut along its first axis into chunks of ``step`` rows.

    Zarr lets chunk keys be spelled ``c/0/0`` or ``c.0.0``. A rewrite uses the ``separator`` that
    the old chunks do not, so they stay whole until the new manifest replaces the old.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    step: int
    separator: str

    @property
    def chunk_count(self) -> int:
        return -(-self.shape[0] // self.step)

    def key(self, chunk: int) -> str:
        indices = [str(chunk), *"0" * (len(self.shape) - 1)]
        return f"{self.name}/{self.separator.join(['c', *indices])}"

    def empty(self, rows: int = 0) -> Array:
        return np.empty((rows, *self.shape[1:]), object if self.dtype == TEXT else self.dtype)

    def encode(self, values: Array) -> bytes:
        """One chunk as stored: padded to its full size, compressed, and with its checksum."""
        if len(values) < self.step:
            padding = self.empty(self.step - len(values))
            padding.fill("" if self.dtype == TEXT else 0)
            values = np.concatenate([values, padding])
        packed: bytes = _BLOSC.encode(_serialised(values))
        return packed + _crc(packed).to_bytes(4, "little")

    def decode(self, chunk: int, stored: bytes | None, expected: int) -> Array:
        """The rows of one chunk, which must have the checksum that was recorded for them."""
        if stored is None:
            raise BadChunk(f"the chunk {self.key(chunk)} is missing")
        packed = np.frombuffer(stored, np.uint8)[:-4]
        if not len(packed) or _crc(packed) != int.from_bytes(stored[-4:], "little"):
            raise BadChunk(f"the chunk {self.key(chunk)} fails its checksum")
        try:
            plain = _BLOSC.decode(packed)
            flat = (
                VLenUTF8().decode(plain) if self.dtype == TEXT else np.frombuffer(plain, self.dtype)
            )
            values: Array = flat.reshape(self.step, *self.shape[1:])
            values = values[: self.shape[0] - chunk * self.step]
            if checksum(values) == expected:
                return values
        except (RuntimeError, ValueError):
            pass
        raise BadChunk(f"the chunk {self.key(chunk)} is not the one that was written there")

    def metadata(self) -> dict[str, Any]:
        """The array's ``zarr.json``."""
        text = self.dtype == TEXT
        blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "blocksize": 0}
        blosc["typesize"] = 1 if text else np.dtype(self.dtype).itemsize
        serialiser = ("vlen-utf8", {}) if text else ("bytes", {"endian": "little"})
        codecs = [_named(*serialiser), _named("blosc", blosc), {"name": "crc32c"}]
        ragged = {"sample_dimension": "point"} if self.name == "counts" else {}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "dimension_names": self.dims,
            "chunk_grid": _named("regular", {"chunk_shape": (self.step, *self.shape[1:])}),
            "chunk_key_encoding": _named("default", {"separator": self.separator}),
            "fill_value": "" if text else np.zeros((), self.dtype).item(),
            "codecs": codecs,
            "attributes": SIGNATURE | ragged,
        }


@dataclass(frozen=True)
class Manifest:
    """All that is needed to read a store. Writing it is what commits a write.

    Attributes
    ----------
    arrays : every array, by name
    fields : the per-point arrays, in the order of the columns of the array "checksums"
    labels : the arrays that are labels
    checksums : of the chunks of the arrays that are not fields
    content : a hash of all the sets' digests
    """

    arrays: Mapping[str, StoredArray]
    fields: list[str]
    labels: list[str]
    checksums: Mapping[str, list[int]]
    content: str
    reduction: Mapping[str, Any] | None

    @property
    def text(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @property
    def digest(self) -> str:
        return _digest(self.text)

    def root(self, attributes: Mapping[str, Any]) -> bytes:
        """The group's ``zarr.json``. It repeats the arrays', so xarray too sees one commit."""
        coordinates = " ".join(label for label in self.labels if len(label.split()) == 1)
        ours = {"coordinates": coordinates, _MANIFEST: self.text, _DIGEST: self.digest}
        arrays = {name: array.metadata() for name, array in self.arrays.items()}
        consolidated = {"kind": "inline", "must_understand": False, "metadata": arrays}
        return group_metadata({**attributes, **ours}, consolidated_metadata=consolidated)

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
        try:
            entries = json.loads(text)
            entries["arrays"] = {
                name: StoredArray(**each | {key: tuple(each[key]) for key in ("shape", "dims")})
                for name, each in entries["arrays"].items()
            }
            return cls(**entries)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StoreError(f"{location} is damaged: its manifest is malformed") from error


def is_finished(attributes: Mapping[str, Any]) -> bool:
    return _MANIFEST in attributes or _DIGEST in attributes


def group_metadata(attributes: Mapping[str, Any], **more: Any) -> bytes:
    document = {"zarr_format": 3, "node_type": "group", "attributes": {**attributes, **stamp(KIND)}}
    return json.dumps(document | more, indent=1).encode()


def checksum(values: Array) -> int:
    """Of rows without their padding, so that it still holds after an append fills the chunk."""
    return _crc(np.frombuffer(_serialised(values), np.uint8))


def _serialised(values: Array) -> Any:
    if values.dtype == object:
        return VLenUTF8().encode(values.copy())  # it refuses read-only arrays
    return np.ascontiguousarray(values)


def _crc(data: bytes | Array) -> int:
    return int(google_crc32c.value(data))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _named(name: str, configuration: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": name, "configuration": configuration}
