"""Content digests: a hash of each span of a set, and then a hash of those."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import pairwise
from typing import Any

import numpy as np

from dasksim.core.block import Array, Block, Fields, row_bytes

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


def _spans(array: Array, cuts: Array) -> Iterator[memoryview]:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return (data[start:stop] for start, stop in pairwise((cuts * row_bytes(array)).tolist()))


def _updated(digest: Any, data: memoryview) -> Any:
    digest.update(data)
    return digest
