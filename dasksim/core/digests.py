"""Content digests: a hash of each span of a set, and then a hash of those."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from dasksim.core.block import Array, Block, Fields, offsets_of, refuse_weightless, row_bytes

if TYPE_CHECKING:
    from dasksim.core.source import Piece, Source

#: A span is the unit of storing and hashing.
SPAN_BYTES = 2**20


def span_rows(fields: Fields) -> int:
    """How many rows of the widest field fill a span."""
    return max(1, SPAN_BYTES // max(1, *map(row_bytes, fields.values())))


def hash_spans(block: Block) -> tuple[bytes, bool]:
    """The hashes of each set's spans end to end, and whether the block has any weight."""
    fields, cuts = block.fields, block.offsets
    step = span_rows(fields)
    inner = [np.arange(cuts[i], cuts[i + 1], step) for i in np.flatnonzero(block.counts > step)]
    if inner:
        cuts = np.union1d(cuts, np.concatenate(inner))
    first, *others = (_spans(fields[field], cuts) for field in sorted(fields))
    hashes = map(sha256, first)
    for spans in others:
        hashes = map(_updated, hashes, spans)
    joined = b"".join([each.digest() for each in hashes])
    return joined, block.weights is None or bool(block.weights.any())


def join_hashes(
    source: "Source", pieces: Sequence["Piece"], results: Sequence[tuple[bytes, bool]]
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


def _spans(array: Array, cuts: Array) -> Iterator[memoryview]:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return (data[start:stop] for start, stop in pairwise((cuts * row_bytes(array)).tolist()))


def _updated(digest: Any, data: memoryview) -> Any:
    digest.update(data)
    return digest
