"""Content digests: a hash of each span of a set, and then a hash of those."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dasksim.block import Array, Block, offsets_of, title
from dasksim.errors import InputError
from dasksim.source.fields import fields_of, span_rows

if TYPE_CHECKING:
    from dasksim.source.base import Piece, Source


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
    source: "Source", pieces: Sequence["Piece"], results: Sequence[tuple[list[bytes], bool]]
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
