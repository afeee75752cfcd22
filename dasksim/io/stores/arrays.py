"""A store's arrays, which Zarr codes and files, and the check that Zarr lacks.

Zarr reads a missing chunk as its fill value, and takes any valid chunk for the right one. So each
chunk's values are held against a checksum that is recorded elsewhere.
"""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import google_crc32c
import numpy as np
import zarr
from numcodecs import Blosc, VLenUTF8, Zstd
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec
from zarr.storage import MemoryStore, StorePath

from dasksim.core.arrays import PLAIN_DTYPES
from dasksim.core.block import Array
from dasksim.errors import StoreError
from dasksim.io.stores.location import GROUP, METADATA, Location

TEXT = "string"

#: A chunk's number along the first axis, and along the second if that is cut too.
Position: TypeAlias = tuple[int, ...]

#: Any chunk of an array, under either separator, and what a killed write leaves of one.
OUR_FILE = re.compile(r"c([/.]\d+)+|(c([/.]\d+)*|zarr)(\.\w{32})+\.partial")

_DTYPES = frozenset({TEXT, *(dtype.name for dtype in PLAIN_DTYPES)})
_LARGEST_CHUNK = 2**31
_PORTABLE = re.compile(
    r"(?!__|(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w[\w .+()-]{0,59}(?<![ .])", re.I
)


class BadChunkError(StoreError):
    """A chunk that was reached but is wrong. The reader says whose it is."""

    position: Position = ()


@dataclass(frozen=True)
class StoredArray:
    """An array as the record describes it. Its own ``zarr.json`` is only for other readers.

    Zarr lets chunk keys be spelled ``c/0/0`` or ``c.0.0``. A rewrite uses the ``separator`` that
    the old chunks do not, so they stay whole until the new record replaces the old.
    A ``matrix`` holds distances, and NaN where there are none yet.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    chunks: tuple[int, ...]
    separator: str = "/"
    matrix: bool = False

    @classmethod
    def like(cls, name: str, values: Array, dims: Sequence[str], step: int) -> "StoredArray":
        """For some values, cut along their first axis into chunks of ``step`` rows."""
        dtype = TEXT if values.dtype == object else values.dtype.name
        return cls(name, dtype, values.shape, tuple(dims), (step, *values.shape[1:]))

    @classmethod
    def parse(cls, entries: Mapping[str, Any]) -> "StoredArray":
        """From JSON; ValueError unless dasksim could have written such an array."""
        array = cls(**{**entries, **{k: tuple(entries[k]) for k in ("shape", "dims", "chunks")}})
        name, sizes = array.name, (*array.shape, *array.chunks)
        if not (
            re.fullmatch(r"[^./\\][^/\\]*", name)
            and name != GROUP
            and array.dtype in _DTYPES
            and array.separator in ("/", ".")
            and 0 < len(array.shape) == len(array.dims) == len(array.chunks) <= 8
            and all(isinstance(dim, str) for dim in array.dims)
            and type(array.matrix) is bool
            and all(type(size) is int and 0 < size < 2**48 for size in sizes)
            and 8 * math.prod(array.chunks) <= _LARGEST_CHUNK
        ):
            raise ValueError(name)
        return array

    @property
    def step(self) -> int:
        return self.chunks[0]

    @property
    def grid(self) -> tuple[int, ...]:
        """How many chunks there are along each axis."""
        return tuple(-(-size // step) for size, step in zip(self.shape, self.chunks, strict=True))

    def beside(self, others: Iterable["StoredArray"]) -> "StoredArray":
        """The same array, with keys that are not those of its namesake among ``others``."""
        taken = any(each.name == self.name and each.separator == "/" for each in others)
        return replace(self, separator="." if taken else "/")

    def key(self, position: Position) -> str:
        indices = [*position, *[0] * (len(self.shape) - len(position))]
        return f"{self.name}/{self.separator.join(['c', *map(str, indices)])}"

    def holds(self, file: str) -> bool:
        """Whether a file in the array's folder is one of its chunks."""
        _, *indices = file.split(self.separator)
        return len(indices) == len(self.shape) and all(
            index.isdigit() and int(index) < count
            for index, count in zip(indices, self.grid, strict=True)
        )

    def empty(self, rows: int = 0) -> Array:
        return np.empty((rows, *self.shape[1:]), object if self.dtype == TEXT else self.dtype)

    def document(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """The array's ``zarr.json``."""
        coding = _coding(self.dtype, self.chunks, self.separator, self.matrix)
        own = {"shape": list(self.shape), "dimension_names": list(self.dims)}
        return coding | own | {"attributes": dict(attributes)}

    def is_described_by(self, document: Any) -> bool:
        """Whether some ``zarr.json`` finds the same values in the same chunks."""
        ours = self.document({})
        keys = ("shape", "data_type", "chunk_grid", "chunk_key_encoding", "dimension_names")
        return isinstance(document, dict) and all(document.get(key) == ours[key] for key in keys)

    def _region(self, position: Position, extent: Sequence[int]) -> tuple[slice, ...]:
        starts = (index * step for index, step in zip(position, self.chunks, strict=False))
        return tuple(slice(a, a + size) for a, size in zip(starts, extent, strict=False))


class ChunkRead(NamedTuple):
    """The first ``extent`` values of a chunk, along each axis of its position, and their test."""

    array: StoredArray
    position: Position
    extent: tuple[int, ...]
    is_right: Callable[[Array], bool]


def rows_of_chunk(array: StoredArray, chunk: int, expected: int | None) -> ChunkRead:
    """A chunk's rows, whose `checksum` must be ``expected`` if that is given."""
    rows = min(array.step, array.shape[0] - chunk * array.step)
    return ChunkRead(
        array, (chunk,), (rows,), lambda x: expected is None or checksum(x) == expected
    )


def read_chunks(location: Location, wanted: Sequence[ChunkRead]) -> list[Array]:
    """The values of some chunks; `BadChunkError` for the first that is not as it was written."""
    if location.is_folder and all(each.array.dtype != TEXT for each in wanted):
        found = [_fetch_directly(location, each) for each in wanted]
    else:
        found = _fetch(location, wanted)
    return [
        values if values is not None and each.is_right(values) else _read_again(location, each)
        for each, values in zip(wanted, found, strict=True)
    ]


def read_array(
    location: Location, array: StoredArray, checksums: Sequence[int] | None, first: int = 0
) -> Array:
    """A small array, from its chunk ``first`` on."""
    chunks = range(first, array.grid[0])
    wanted = [rows_of_chunk(array, k, checksums[k] if checksums else None) for k in chunks]
    return np.concatenate([array.empty(), *read_chunks(location, wanted)])


def write_chunks(location: Location, chunks: Iterable[tuple[StoredArray, Position, Array]]) -> None:
    """Write whole chunks, padded, so that Zarr never reads what was there."""

    def write(root: StorePath, chunk: tuple[StoredArray, Position, Array, Any]) -> Any:
        array, position, values, metadata = chunk
        region = array._region(position, array.chunks)
        return _opened(root, array, metadata).setitem(region, values)

    jobs = [
        (a, at, padded(values, a.chunks, _fill(a.dtype, a.matrix)), _metadata(a))
        for a, at, values in chunks
    ]
    location.check_lock()
    location.each("write", write, jobs)


def in_chunks(
    array: StoredArray, values: Array, first: int = 0
) -> list[tuple[StoredArray, Position, Array]]:
    """Rows that begin with the chunk ``first``, cut up for `write_chunks`."""
    starts = enumerate(range(0, len(values), array.step), first)
    return [(array, (chunk,), values[start : start + array.step]) for chunk, start in starts]


def padded(values: Array, shape: tuple[int, ...], fill: Any) -> Array:
    """Some values in the first corner of an array that is otherwise ``fill``."""
    if values.shape == shape:
        return values
    whole = np.full(shape, fill, values.dtype)
    whole[tuple(map(slice, values.shape))] = values
    return whole


def checksum(values: Array) -> int:
    """Of rows without their padding, so that it still holds after an append fills the chunk."""
    data = VLenUTF8().encode(values.copy()) if values.dtype == object else values
    return int(google_crc32c.value(np.frombuffer(np.ascontiguousarray(data), np.uint8)))


def array_names(
    labels: Iterable[str], taken: Iterable[str], known: Mapping[str, str]
) -> dict[str, str]:
    """An array's name for each label: as ``known``, or its own if every file system can hold that.

    Windows forbids some characters and names, and macOS too ignores letter case.
    """
    names, used = {}, set(map(as_file_name, (*taken, *known.values(), GROUP, METADATA)))
    for label in labels:
        name = known.get(label, label)
        if label not in known and (not _PORTABLE.fullmatch(name) or as_file_name(name) in used):
            plain = re.sub(r"[^A-Za-z0-9]+", "_", label).strip("_")[:40] or "label"
            name = f"{plain}_{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:8]}"
        names[label] = name
        used.add(as_file_name(name))
    return names


def as_file_name(name: str) -> str:
    """The same for any two names that some file system would not tell apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _read_again(location: Location, wanted: ChunkRead) -> Array:
    """After a fresh look at the key, since a file system may have remembered an older one."""
    stored = location.get(key := wanted.array.key(wanted.position))
    [values] = _fetch(location, [wanted])
    if values is not None and wanted.is_right(values):
        return values  # type: ignore[no-any-return]
    fault = "fails its checksum" if values is None else "is not the one that was written there"
    error = BadChunkError(f"the chunk {key} {'is missing' if stored is None else fault}")
    error.position = wanted.position
    raise error


def _fetch(location: Location, wanted: Sequence[ChunkRead]) -> list[Any]:
    """None for a chunk that the codecs refuse."""

    async def read(root: StorePath, job: tuple[ChunkRead, Any]) -> Array | None:
        (array, position, extent, _), metadata = job
        try:
            values = await _opened(root, array, metadata).getitem(array._region(position, extent))
        except (ValueError, RuntimeError, FileNotFoundError):
            return None
        return np.asarray(values, object if array.dtype == TEXT else None, order="C")

    return location.each("read", read, [(each, _metadata(each.array)) for each in wanted])


def _fetch_directly(location: Location, wanted: ChunkRead) -> Array | None:
    """A chunk of numbers in a folder, decoded in this thread; None on any failure.

    Through Zarr's arrays and event loop, reads made jobs of a second or two 20% slower, and a bulk
    read took 2.5 times as long (``benchmarks/stores.py``). Zarr looks into whatever fails here.
    """
    array = wanted.array
    with suppress(OSError, ValueError, RuntimeError):
        stored = np.fromfile(f"{location.path}/{array.key(wanted.position)}", np.uint8)
        if len(stored) > 4 and google_crc32c.value(stored[:-4]) == stored[-4:].view("<u4")[0]:
            values = np.empty(array.chunks, array.dtype)
            (Zstd() if array.matrix else Blosc()).decode(stored[:-4], values)
            return np.ascontiguousarray(values[tuple(map(slice, wanted.extent))])
    return None


def _opened(root: StorePath, array: StoredArray, metadata: Any) -> Any:
    return zarr.AsyncArray(metadata, root / array.name, {"write_empty_chunks": True, "order": "C"})


@lru_cache(256)
def _metadata(array: StoredArray) -> Any:
    """Zarr's form of the metadata, of an array that has whole chunks."""
    shape = tuple(count * step for count, step in zip(array.grid, array.chunks, strict=True))
    document = replace(array, shape=shape).document({})
    return zarr.AsyncArray.from_dict(StorePath(MemoryStore()), document).metadata


@lru_cache(256)
def _coding(dtype: str, chunks: tuple[int, ...], separator: str, matrix: bool) -> dict[str, Any]:
    """What Zarr writes in the ``zarr.json`` of any such array."""
    # Distances hardly compress: Zstandard's level squeezes out padding at copying speed. In
    # Blosc's small blocks, padding is apart from the rows, and is decoded much faster.
    size = 1 if dtype == TEXT else np.dtype(dtype).itemsize
    blosc = BloscCodec(cname="lz4", shuffle="shuffle", typesize=size, blocksize=2**13)
    files: dict[str, Any] = {}
    zarr.create_array(
        MemoryStore(files),
        shape=chunks,
        chunks=chunks,
        dtype=str if dtype == TEXT else dtype,
        fill_value=_fill(dtype, matrix),
        compressors=[ZstdCodec(level=-1) if matrix else blosc, Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": separator},
        zarr_format=3,
    )
    return dict(json.loads(files[METADATA].to_bytes()))


def _fill(dtype: str, matrix: bool) -> Any:
    return "" if dtype == TEXT else np.nan if matrix else 0
