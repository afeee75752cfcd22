"""A store's arrays and groups as Zarr metadata, and their chunks as bytes.

Chunks are coded here and not by Zarr's arrays, which cost a millisecond more a read, fill in
missing chunks silently, and cannot write past a shape that is not yet committed.
"""

import math
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Blosc, VLenUTF8

from dasksim.core.arrays import PLAIN_DTYPES
from dasksim.core.block import Array

TEXT = "string"
#: Marks each array as ours, for a later write to replace.
SIGNATURE = {"written_by": "dasksim"}
#: Any chunk of an array, under either separator, and what a killed write leaves of one.
OUR_FILE = re.compile(r"c([/.]\d+)+|(c([/.]\d+)*|zarr)\.\w{32}\.partial")

#: In small blocks, a chunk's padding is apart from its rows, and is decoded several times as fast.
_BLOSC = Blosc("lz4", 5, Blosc.SHUFFLE, blocksize=2**13)
#: LZ4 cannot expand a byte to more than this many.
_GREATEST_RATIO = 256
_DTYPES = frozenset({TEXT, *(dtype.name for dtype in PLAIN_DTYPES)})
_LARGEST_CHUNK = 2**24  # bytes, unless it is a single row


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

    @property
    def chunk_bytes(self) -> int:
        """Before compression; of text, the least."""
        size = 4 if self.dtype == TEXT else np.dtype(self.dtype).itemsize
        return size * self.step * math.prod(self.shape[1:])

    def is_sound(self) -> bool:
        """Whether dasksim could have written an array with this description."""
        return (
            is_array_name(self.name)
            and self.dtype in _DTYPES
            and self.separator in ("/", ".")
            and 0 < len(self.shape) == len(self.dims) <= 8
            and all(isinstance(dim, str) for dim in self.dims)
            and all(type(size) is int and 0 <= size < 2**48 for size in (self.step, *self.shape))
            and min(self.step, self.shape[0]) > 0
            and self.chunk_bytes <= (_LARGEST_CHUNK if self.step > 1 else 2**31)
        )

    def key(self, chunk: int) -> str:
        indices = [str(chunk), *"0" * (len(self.shape) - 1)]
        return f"{self.name}/{self.separator.join(['c', *indices])}"

    def empty(self, rows: int = 0) -> Array:
        return np.empty((rows, *self.shape[1:]), object if self.dtype == TEXT else self.dtype)

    def encode(self, values: Array) -> bytes:
        """One chunk as stored: padded to its full size, compressed, and with its checksum."""
        if len(values) < self.step:
            padded = self.empty(self.step)
            padded[: len(values)], padded[len(values) :] = values, "" if self.dtype == TEXT else 0
            values = padded
        packed: bytes = _BLOSC.encode(_serialised(values))
        return packed + _crc(packed).to_bytes(4, "little")

    def decode(self, chunk: int, stored: bytes | None, expected: int | None) -> Array:
        """The rows of one chunk, whose `checksum` must be ``expected`` if that is given."""
        if stored is None:
            raise BadChunk(f"the chunk {self.key(chunk)} is missing")
        packed = np.frombuffer(stored, np.uint8)[:-4]
        if not len(packed) or _crc(packed) != int.from_bytes(stored[-4:], "little"):
            raise BadChunk(f"the chunk {self.key(chunk)} fails its checksum")
        with suppress(RuntimeError, ValueError, struct.error):
            values = self._unpacked(packed)[: self.shape[0] - chunk * self.step]
            if expected is None or checksum(values) == expected:
                return values
        raise BadChunk(f"the chunk {self.key(chunk)} is not the one that was written there")

    def metadata(self) -> dict[str, Any]:
        """The array's ``zarr.json``."""
        text = self.dtype == TEXT
        blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "blocksize": _BLOSC.blocksize}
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

    def _unpacked(self, packed: Array) -> Array:
        """The codecs trust the sizes in their headers, so those are checked first."""
        size, _, packed_size = struct.unpack_from("<3I", packed.data, 4)
        if (
            packed_size != len(packed)
            or not self.chunk_bytes <= size <= _GREATEST_RATIO * packed_size
        ):
            raise ValueError
        plain = _BLOSC.decode(packed)
        if self.dtype != TEXT:
            return np.frombuffer(plain, self.dtype).reshape(self.step, *self.shape[1:])
        if struct.unpack_from("<I", plain) != (self.step,):
            raise ValueError
        texts: Array = VLenUTF8().decode(plain)
        return texts


def group_metadata(attributes: Mapping[str, Any], members: Mapping[str, Any]) -> dict[str, Any]:
    """A group's ``zarr.json``. It repeats its members', so that xarray too sees one commit."""
    consolidated = {"kind": "inline", "must_understand": False, "metadata": members}
    node = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    return node | {"consolidated_metadata": consolidated}


def is_array_name(name: str) -> bool:
    """Whether a name is that of a folder in the store, and one that Zarr allows."""
    plain = name.isprintable() and not {"/", "\\"} & set(name)
    return plain and bool(name) and not name.startswith((".", "__"))


def checksum(values: Array) -> int:
    """Of rows without their padding, so that it still holds after an append fills the chunk."""
    return _crc(np.frombuffer(_serialised(values), np.uint8))


def _serialised(values: Array) -> Any:
    if values.dtype == object:
        return VLenUTF8().encode(values.copy())  # it refuses read-only arrays
    return np.ascontiguousarray(values)


def _crc(data: bytes | Array) -> int:
    return int(google_crc32c.value(data))


def _named(name: str, configuration: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": name, "configuration": configuration}
