"""Where a collection's points come from, as small tasks that evaluate to checked blocks.

A source knows its sets' names and sizes without reading a point. The tile engine, the store
writer and hyperclustering all see collections through this interface; `dasksim.collection` has
every kind of source.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.arrays import MaybeLazy, read_only
from dasksim.core.block import Array, Block, Fields, offsets_of, refuse_weightless, row_bytes
from dasksim.core.digests import hash_spans, span_rows
from dasksim.core.graph import TaskGraph
from dasksim.core.lazy import Lazy, compute, token_of
from dasksim.core.ranges import runs
from dasksim.core.run import in_this_thread, on_threads

#: A piece is the unit of streaming.
SPANS_IN_PIECE = 16
#: A set with more points than this is handed to users as Dask arrays.
LARGE_SET = 100_000


class Piece(NamedTuple):
    """Whole sets, or part of one large set: ``rows`` of the collection's flat points."""

    sets: range
    rows: range
    read: Lazy


class Source(ABC):
    """The points of ``len(counts)`` sets.

    Attributes
    ----------
    counts : (k,) int64 array
    names : (k,) array
    token : names this content in task keys
    local : whether reading involves no Dask graph of the user's
    in_memory : whether the points are in this process, and so travel in the graph
    """

    counts: Array
    names: Array
    token: str
    local: bool = True
    in_memory: bool = False

    @property
    @abstractmethod
    def meta(self) -> Fields:
        """An empty array of each field's dtype and trailing shape."""

    @abstractmethod
    def load_sets(self, indices: Array) -> Lazy:
        """The sets at ``indices`` (not negative) as a checked block."""

    @abstractmethod
    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        """Part of one set as a block of one, checked except that it may have no weight."""

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.counts)

    @property
    def dims(self) -> int:
        return int(self.meta["points"].shape[1])

    @property
    def weighted(self) -> bool:
        return "weights" in self.meta

    @property
    def row_bytes(self) -> int:
        """The memory that one point takes, with its weight and extras."""
        return sum(map(row_bytes, self.meta.values()))

    @property
    def piece_rows(self) -> int:
        return SPANS_IN_PIECE * span_rows(self.meta)

    def load(self, start: int, stop: int) -> Lazy:
        """Sets ``start:stop`` as a checked block."""
        return self.load_sets(np.arange(start, stop))

    def block(self, indices: Sequence[int] | Array) -> Block:
        """Read the sets at ``indices`` now."""
        read = self.load_sets(np.asarray(indices, np.int64))
        block: Block = read.evaluate(in_this_thread if self.local else None)
        return block

    def key(self, prefix: str, *details: Any) -> str:
        """A task key for something made from this source."""
        return f"{prefix}-{token_of(self.token, *details)}"

    def settle(self, read: Lazy, which: Any) -> Lazy:
        """A read from a store goes into each task that needs it; any other is made once."""
        return read.shared(self.key("sets", which)) if read.graph else read

    def pieces(self, index: int | None = None) -> list[Piece]:
        """Reads of bounded size that cover all the sets, or the one at ``index``, in order."""
        offsets, step = self.offsets, self.piece_rows
        first, last = (0, len(self)) if index is None else (index, index + 1)
        pieces = []
        for sets in runs(offsets, step, first, last):
            rows = range(offsets[sets.start], offsets[sets.stop])
            if len(rows) <= step:
                pieces.append(Piece(sets, rows, self.load(sets.start, sets.stop)))
                continue
            for start in range(0, len(rows), step):
                read = self.load_rows(sets.start, start, min(start + step, len(rows)))
                pieces.append(Piece(sets, rows[start : start + step], read))
        return pieces

    def fields(self, index: int) -> Fields:
        """One set: in memory, or as Dask arrays if it is large."""
        large = self.counts[index] > min(LARGE_SET, self.piece_rows)
        return self.arrays(index) if large else self.block([index]).fields

    def arrays(self, index: int | None = None) -> Fields:
        """Each field of all the sets, or of the one at ``index``, as a Dask array."""
        pieces, graph = self.pieces(index), TaskGraph(token_of(self.token, index))
        if not pieces:
            import dask.array as da

            return {field: da.from_array(meta) for field, meta in self.meta.items()}
        reads = [
            graph.include(piece.read.shared(self.key("sets", piece.rows.start, piece.rows.stop)))
            for piece in pieces
        ]
        sizes, arrays = tuple(len(piece.rows) for piece in pieces), {}
        for field, meta in self.meta.items():
            tail = [(length,) for length in meta.shape[1:]]
            calls = (((i, *[0] * len(tail)), (_field, read, field)) for i, read in enumerate(reads))
            arrays[field] = graph.array(field, calls, (sizes, *tail), meta.dtype)
        return arrays

    def digests(self) -> Array:
        """A hash of each set's content, wherever it is kept and however it is chunked."""
        digests = self.known_digests()
        return self.hashed() if digests is None else digests

    def hashed(self) -> Array:
        """The digests, by reading all the points."""
        pieces = self.pieces()
        hashes = self.compute_all("hash-sets", [piece.read.then(hash_spans) for piece in pieces])
        return join_hashes(self, pieces, hashes)

    def known_digests(self) -> Array | None:
        """The digests, if they can be had without reading the points."""
        return None

    def compute_all(self, prefix: str, values: Sequence[Lazy], *, here: bool = False) -> list[Any]:
        """Evaluate a pass over the pieces in parallel, on the user's scheduler.

        Threads of this process do it if ``here``, or if the points are here already.
        """
        here |= self.in_memory
        if here and self.local and len(values) == 1:
            return [values[0].evaluate()]
        return compute(values, on_threads if here else None, prefix)


class RaggedSource(Source):
    """A source of flat arrays, from which any rows can be gathered."""

    @abstractmethod
    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        """The fields' rows ``starts[i]:stops[i]``, which belong to the sets ``names[i]``."""

    def load_sets(self, indices: Array) -> Lazy:
        names = self.names[indices]
        fields = self.gather(self.offsets[indices], self.offsets[indices + 1], names)
        return self.settle(fields.then(checked, self.counts[indices], names), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        names, base = self.names[index : index + 1], self.offsets[index : index + 1]
        fields = self.gather(base + start, base + stop, names)
        return self.settle(fields.then(checked, [stop - start], names, start), (index, start, stop))


def join_hashes(
    source: Source, pieces: Sequence[Piece], results: Sequence[tuple[bytes, bool]]
) -> Array:
    """Each set's digest, from what `hash_spans` found in each piece."""
    has_weight = np.zeros(len(source), bool)
    for piece, (_, any_weight) in zip(pieces, results, strict=True):
        has_weight[piece.sets.start : piece.sets.stop] |= any_weight
    refuse_weightless(has_weight, source.names)  # no single part of a large set can tell
    layout = sorted((field, meta.dtype.name, meta.shape[1:]) for field, meta in source.meta.items())
    header = repr(layout).encode()
    hashes = b"".join(spans for spans, _ in results)
    bounds = offsets_of(-(-source.counts // span_rows(source.meta))) * sha256().digest_size
    digests = [sha256(header + hashes[a:b]).hexdigest() for a, b in pairwise(bounds.tolist())]
    return np.array(digests, "U32")


def checked(fields: Fields, counts: Any, names: Any, first: int | None = None) -> Block:
    return Block.sized(fields, counts, names, first).check()


def field_dims(field: str, array: MaybeLazy) -> tuple[str, ...]:
    """The names of a field's dimensions in xarray and Zarr."""
    if field == "points":
        return "point", "coordinate"
    return "point", *(f"{field}_{axis}" for axis in range(1, array.ndim))


def _field(block: Block, field: str) -> MaybeLazy:
    return read_only(block.fields[field])
