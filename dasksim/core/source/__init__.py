"""Where a collection's points come from, as small tasks that evaluate to checked blocks.

A source knows its sets' names and sizes without reading a point. The tile engine, the store
writer and hyperclustering all see collections through this interface.
"""

from dasksim.core.source.base import SPANS_IN_PIECE, Piece, RaggedSource, Source
from dasksim.core.source.digests import hash_spans, join_hashes
from dasksim.core.source.fields import (
    SPAN_BYTES,
    Fields,
    block_of,
    checked_block,
    field_dims,
    fields_of,
    join_blocks,
    join_fields,
    pointset_of,
    row_bytes,
    span_rows,
    take_fields,
)
from dasksim.core.source.lazy import DaskChunks, Lazy, compute, token_of
from dasksim.core.source.rows import chunks_holding, overlaps, put_rows, rows_of, runs, take_rows

__all__ = [
    "SPANS_IN_PIECE",
    "SPAN_BYTES",
    "DaskChunks",
    "Fields",
    "Lazy",
    "Piece",
    "RaggedSource",
    "Source",
    "block_of",
    "checked_block",
    "chunks_holding",
    "compute",
    "field_dims",
    "fields_of",
    "hash_spans",
    "join_blocks",
    "join_fields",
    "join_hashes",
    "overlaps",
    "pointset_of",
    "put_rows",
    "row_bytes",
    "rows_of",
    "runs",
    "span_rows",
    "take_fields",
    "take_rows",
    "token_of",
]
