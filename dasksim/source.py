"""Where a collection's points come from, as small tasks that evaluate to checked blocks.

A source knows its sets' names and sizes without reading a point. The tile engine, the store
writer and hyperclustering all see collections through this interface.
"""

import hashlib
import itertools
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import dask.base
import dask.local
import dask.threaded
import numpy as np
from dask.core import flatten
from dask.optimization import cull
from dask.system import CPU_COUNT
from dask.task_spec import Alias, List, Task, TaskRef

from dasksim.block import Array, Block, offsets_of
from dasksim.errors import InputError
from dasksim.pointset import MaybeLazy, PointSet, title

#: The per-point arrays of some sets, by name: "points", perhaps "weights", and any extras.
Fields: TypeAlias = dict[str, MaybeLazy]
Graph: TypeAlias = dict[Any, Any]

#: A span is the unit of storing and hashing; a piece, of streaming.
SPAN_BYTES = 2**20
SPANS_IN_PIECE = 16
#: A set with more points than this is handed to users as Dask arrays.
LARGE_SET = 100_000


class Lazy(NamedTuple):
    """A node to nest in a task, and the keys that it depends on."""

    node: Any
    graph: Graph

    def then(self, function: Callable[..., Any], *args: Any) -> "Lazy":
        """``function(value, *args)``."""
        return Lazy(Task(None, function, self.node, *args), self.graph)

    def shared(self, key: Any) -> "Lazy":
        """The same value under a key, so that it is made once however many tasks use it."""
        node = self.node
        if isinstance(node, TaskRef):
            return self
        return Lazy(TaskRef(key), {**self.graph, key: Task(key, node.func, *node.args)})

    @staticmethod
    def all(parts: Sequence["Lazy"]) -> "Lazy":
        """The list of several values."""
        graph = {key: task for part in parts for key, task in part.graph.items()}
        return Lazy(List(*[part.node for part in parts]), graph)


class DaskChunks:
    """The chunks or partitions of a user's Dask collection, each with just the tasks it needs."""

    def __init__(self, collection: Any) -> None:
        self.keys = list(flatten(collection.__dask_keys__()))
        # DataFrame.loc makes aliases that carry their target's key, which breaks task fusion.
        self.graph = {
            key: Alias(key, node.target) if isinstance(node, Alias) else node
            for key, node in collection.__dask_graph__().items()
        }

    def one(self, number: int) -> Lazy:
        return Lazy(TaskRef(self.keys[number]), cull(self.graph, [self.keys[number]])[0])

    def several(self, numbers: Array) -> Lazy:
        keys = [self.keys[number] for number in numbers]
        return Lazy(List(*map(TaskRef, keys)), cull(self.graph, keys)[0])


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

    @property
    def large_rows(self) -> int:
        return min(LARGE_SET, self.piece_rows)

    def load(self, start: int, stop: int) -> Lazy:
        """Sets ``start:stop`` as a checked block."""
        return self.load_sets(np.arange(start, stop))

    def block(self, indices: Sequence[int] | Array) -> Block:
        """Read the sets at ``indices`` now."""
        node, graph = self.load_sets(np.asarray(indices, np.int64))
        block: Block = self.compute(Lazy(node, graph)) if graph else node()
        return block

    def compute(self, value: Lazy) -> Any:
        """Evaluate one read, in this thread unless it needs the user's Dask graph."""
        key = f"read-sets-{uuid.uuid4().hex}"
        node, graph = value.shared(key)
        return (dask.local.get_sync if self.local else scheduler())(graph, [node.key])[0]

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

    def pointset(self, index: int) -> PointSet:
        """One set: in memory, or as Dask arrays if it is large."""
        if self.counts[index] > self.large_rows:
            return pointset_of(self.arrays(index))
        return pointset_of(fields_of(self.block([index])))

    def arrays(self, index: int | None = None) -> Fields:
        """Each field of all the sets, or of the one at ``index``, as a Dask array."""
        pieces = self.pieces(index)
        reads = [
            piece.read.shared(self.key("sets", piece.rows.start, piece.rows.stop))
            for piece in pieces
        ]
        sizes = tuple(len(piece.rows) for piece in pieces)
        return {
            field: _dask_array(
                self.key(field, index), [read.then(_field, field) for read in reads], sizes, meta
            )
            for field, meta in self.meta.items()
        }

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
        name = f"{prefix}-{uuid.uuid4().hex}"
        keys = [(name, number) for number in range(len(values))]
        graph = Lazy.all([value.shared(key) for key, value in zip(keys, values, strict=True)]).graph
        get = dask.threaded.get if self.in_memory or here else scheduler()
        if get is not dask.threaded.get:
            return list(get(graph, keys))
        # Our own pool, so that after a failure no task is still writing when we clean up.
        with ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT) as pool:
            return list(get(graph, keys, pool=pool))


class RaggedSource(Source):
    """A source of flat arrays, from which any rows can be gathered."""

    @abstractmethod
    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        """The fields' rows ``starts[i]:stops[i]``, which belong to the sets ``names[i]``."""

    def load_sets(self, indices: Array) -> Lazy:
        names = self.names[indices]
        fields = self.gather(self.offsets[indices], self.offsets[indices + 1], names)
        return self.settle(fields.then(checked_block, self.counts[indices], names), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        names, base = self.names[index : index + 1], self.offsets[index : index + 1]
        fields = self.gather(base + start, base + stop, names)
        return self.settle(fields.then(checked_part, names, start), (index, start, stop))


def scheduler() -> Any:
    """The ``get`` function of the user's scheduler; threads by default."""
    return dask.base.get_scheduler() or dask.threaded.get


def token_of(*parts: Any) -> str:
    """A short hash of arrays of numbers, and of values with a faithful repr."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        digest.update(b"|")
    return digest.hexdigest()[:32]


def row_bytes(array: MaybeLazy) -> int:
    return int(array.dtype.itemsize * np.prod(array.shape[1:], dtype=np.int64))


def span_rows(fields: Fields) -> int:
    """How many rows of the widest field fill a span."""
    return max(1, SPAN_BYTES // max(1, *map(row_bytes, fields.values())))


def runs(offsets: Array, limit: int, first: int, last: int) -> Iterator[range]:
    """Split sets ``first:last`` into runs of at most ``limit`` rows; a larger set is alone."""
    while first < last:
        fitting = int(np.searchsorted(offsets, offsets[first] + limit, side="right")) - 1
        stop = min(max(fitting, first + 1), last)
        yield range(first, stop)
        first = stop


def rows_of(starts: Array, stops: Array) -> Array | slice:
    """An index for the rows ``starts[i]:stops[i]`` in turn; a slice if they adjoin."""
    if len(starts) and (starts[1:] == stops[:-1]).all():
        return slice(int(starts[0]), int(stops[-1]))
    offsets = offsets_of(stops - starts)
    rows: Array = np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
    return rows


def chunks_holding(bounds: Array, starts: Array, stops: Array) -> Array:
    """Which of the chunks that begin at ``bounds`` hold any of the rows ``starts:stops``."""
    first = np.searchsorted(bounds, starts, side="right") - 1
    last = np.searchsorted(bounds, stops, side="left")
    rows = rows_of(first, last)
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else np.unique(rows)


def overlap(starts: Array, stops: Array, first: int, last: int) -> tuple[Any, Any]:
    """Where the wanted rows of the chunk ``first:last`` go in a gather, and where they are."""
    low, high = np.maximum(starts, first), np.minimum(stops, last)
    inside = low < high
    shift = (offsets_of(stops - starts)[:-1] - starts)[inside]
    low, high = low[inside], high[inside]
    return rows_of(low + shift, high + shift), rows_of(low - first, high - first)


def fields_of(value: Block | PointSet) -> Fields:
    weights = value.weights if isinstance(value, Block) else value.raw_weights
    weighted = {} if weights is None else {"weights": weights}
    return {"points": value.points, **weighted, **value.extras}


def field_dims(field: str, array: MaybeLazy) -> tuple[str, ...]:
    """The names of a field's dimensions in xarray and Zarr."""
    if field == "points":
        return "point", "coordinate"
    return "point", *(f"{field}_{axis}" for axis in range(1, array.ndim))


def block_of(fields: Fields, counts: Any, names: Any) -> Block:
    extras = dict(fields)
    return Block(
        extras.pop("points"), extras.pop("weights", None), offsets_of(counts), names, extras
    )


def pointset_of(fields: Fields) -> PointSet:
    extras = dict(fields)
    return PointSet.trusted(extras.pop("points"), extras.pop("weights", None), None, extras)


def join_blocks(blocks: Sequence[Block]) -> Block:
    """Several blocks end to end."""
    if len(blocks) == 1:
        return blocks[0]
    return block_of(
        join_fields([fields_of(block) for block in blocks]),
        np.concatenate([block.counts for block in blocks]),
        np.concatenate([block.names for block in blocks]),
    )


def join_fields(parts: Sequence[Mapping[str, Array]]) -> Fields:
    if len(parts) == 1:
        return dict(parts[0])
    return {field: np.concatenate([part[field] for part in parts]) for field in parts[0]}


def checked_block(fields: Fields, counts: Array, names: Array) -> Block:
    return block_of(fields, counts, names).check()


def checked_part(fields: Fields, names: Array, start: int) -> Block:
    """Rows of one set from ``start`` on. They may all have zero weight."""
    block = block_of(fields, [len(fields["points"])], names)
    weights = block.weights if block.weights is not None and block.weights.any() else None
    try:
        Block(block.points, weights, block.offsets, names).check()
    except InputError as error:
        if not start:
            raise
        raise InputError(f"{error} (counting points from point {start} of the set)") from None
    return block


def hash_spans(block: Block) -> tuple[list[bytes], bool]:
    """The hash of each span of each set, and whether the block has any weight."""
    fields = fields_of(block)
    step, bounds, hashes = span_rows(fields), block.offsets.tolist(), []
    arrays = [np.ascontiguousarray(fields[field]) for field in sorted(fields)]
    for first, last in itertools.pairwise(bounds):
        for start in range(first, last, step):
            digest, stop = hashlib.sha256(), min(start + step, last)
            for array in arrays:
                digest.update(array[start:stop].data)
            hashes.append(digest.digest())
    return hashes, block.weights is None or bool(block.weights.any())


def join_hashes(
    source: Source, pieces: Sequence[Piece], results: Sequence[tuple[list[bytes], bool]]
) -> Array:
    """Each set's digest, from what `hash_spans` found in each piece."""
    has_weight = np.zeros(len(source), bool)
    for piece, (_, any_weight) in zip(pieces, results, strict=True):
        has_weight[piece.sets.start : piece.sets.stop] |= any_weight
    if not has_weight.all():  # no single part of a large set can tell
        raise InputError(
            f"{title(source.names[has_weight.argmin()])} has zero total weight: "
            "at least one weight must be positive"
        )
    layout = sorted((field, meta.dtype.name, meta.shape[1:]) for field, meta in source.meta.items())
    header = repr(layout).encode()
    hashes = [span for spans, _ in results for span in spans]
    bounds = offsets_of(-(-source.counts // span_rows(source.meta))).tolist()
    digests = [
        hashlib.sha256(header + b"".join(hashes[first:last])).hexdigest()
        for first, last in itertools.pairwise(bounds)
    ]
    return np.array(digests, "U32")


def _field(block: Block, field: str) -> MaybeLazy:
    return fields_of(block)[field]


def _dask_array(name: str, chunks: Sequence[Lazy], sizes: tuple[int, ...], meta: Array) -> Any:
    import dask.array as da

    if not chunks:
        return da.from_array(meta)
    tail = meta.shape[1:]
    like = da.empty((sum(sizes), *tail), dtype=meta.dtype, chunks=(sizes, *tail), name=name)
    keys = flatten(like.__dask_keys__())
    graph = Lazy.all([chunk.shared(key) for key, chunk in zip(keys, chunks, strict=True)]).graph
    # Unlike Array(graph, ...), this protocol works with array.query-planning both on and off.
    rebuild, args = like.__dask_postpersist__()
    return rebuild(graph, *args)
