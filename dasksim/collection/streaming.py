"""Streaming a source's points into the chunks of a store, a piece at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import DataNode

from dasksim.collection.stored import StoredSource
from dasksim.core.block import Block, Fields, join_fields, take_fields
from dasksim.core.digests import hash_spans, span_rows
from dasksim.core.lazy import Lazy, token_of
from dasksim.core.source import Source, field_dims, join_hashes
from dasksim.io.stores.arrays import StoredArray, checksum, write_chunks
from dasksim.io.stores.catalog import Written
from dasksim.io.stores.location import Location
from dasksim.io.stores.writer import Writer


def plan_fields(writer: Writer, source: Source, base: StoredSource | None) -> list[StoredArray]:
    """The arrays that will hold the points of ``base``, if any, and then those of ``source``."""
    old = base.manifest.arrays if base else {}
    rows = int(source.offsets[-1]) + (old["points"].shape[0] if old else 0)
    step = old["points"].step if old else span_rows(source.meta)
    fields = []
    for name, meta in source.meta.items():
        new = StoredArray.like(name, meta, field_dims(name, meta), step)
        array = old.get(name) or new.beside(writer.record.arrays)
        fields.append(replace(array, shape=(rows, *meta.shape[1:])))
    return fields


def write_fields(
    location: Location, source: Source, fields: list[StoredArray], base: StoredSource | None
) -> Written:
    """Write the chunks of ``fields``, on the current scheduler.

    Each chunk has one writer: the piece that holds its last row. That piece is passed the
    *carry*, the chunk's rows from before the piece.
    """
    step, arrays = fields[0].step, tuple(fields)
    start = 0 if base is None else int(base.offsets[-1])
    kept, unfinished = ([], source.meta) if base is None else _resume(location, base, fields)
    carry = Lazy(DataNode(None, unfinished), {})
    pieces, writes = source.pieces(), []
    run = token_of(source.token, location.writer)
    for number, piece in enumerate(pieces):
        first, last = start + piece.rows.start, start + piece.rows.stop
        read = piece.read.shared((f"read-sets-{run}", number))
        writes.append(Lazy.all([carry, read]).then(_write_piece, location, arrays, first // step))
        needed = [carry, read] if last % step > len(piece.rows) else [read]
        carry = Lazy.all(needed).then(_carry, last % step).shared((f"carry-{run}", number))
    results = source.compute_all("store-sets", writes, here=not location.shareable)
    digests = join_hashes(source, pieces, [hashes for hashes, _ in results])
    checksums = np.array(kept + [row for _, rows in results for row in rows], np.uint32)
    return Written(fields, checksums, source.counts, digests.astype(object))


def _resume(
    location: Location, base: StoredSource, fields: list[StoredArray]
) -> tuple[list[list[int]], Fields]:
    """The checksums of the full chunks, and the rows of the one that an append goes on filling.

    If the store is getting its first weights, the old points are given a weight of 1.
    """
    end = base.offsets[-1:]
    full, rest = divmod(int(end[0]), fields[0].step)
    kept = base.checksums[:full].tolist()
    rows = base.gather(end - rest, end, base.names[-1:]).evaluate() if rest else base.meta
    if base.weighted or fields[-1].name != "weights":
        return kept, rows
    ones = np.ones(fields[-1].step)
    write_chunks(location, [(fields[-1], (chunk,), ones) for chunk in range(full)])
    added = checksum(ones)
    return [[*row, added] for row in kept], rows | {"weights": ones[:rest]}


def _carry(parts: list[Any], count: int) -> Fields:
    *earlier, block = parts
    first = max(0, len(block.points) - count)
    tail = {field: values[first:].copy() for field, values in block.fields.items()}
    return join_fields([*earlier, tail])


def _write_piece(
    parts: tuple[Fields, Block], location: Location, arrays: tuple[StoredArray, ...], chunk: int
) -> tuple[Any, list[list[int]]]:
    carry, block = parts
    fields, step, held = block.fields, arrays[0].step, len(carry["points"])
    rows, chunks, checksums = held + len(block.points), [], []
    is_last = chunk * step + rows == arrays[0].shape[0]
    for number, first in enumerate(range(0, rows if is_last else rows - rows % step, step), chunk):
        values = take_fields(fields, slice(max(first - held, 0), first + step - held))
        if first < held:
            values = join_fields([carry, values])
        chunks += [(array, (number,), values[array.name]) for array in arrays]
        checksums.append([checksum(values[array.name]) for array in arrays])
    write_chunks(location, chunks)
    return hash_spans(block), checksums
