"""Arithmetic on ranges of rows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from dasksim.core.block import Array, offsets_of


def runs(offsets: Array, limit: int, first: int, last: int) -> Iterator[range]:
    """Split sets ``first:last`` into runs of at most ``limit`` rows; a larger set is alone."""
    while first < last:
        fitting = int(np.searchsorted(offsets, offsets[first] + limit, side="right")) - 1
        stop = min(max(fitting, first + 1), last)
        yield range(first, stop)
        first = stop


def rows_of(starts: Array, stops: Array) -> Array | slice:
    """An index for the rows ``starts[i]:stops[i]`` in turn; a slice if they adjoin."""
    if _adjoin(starts, stops):
        return slice(int(starts[0]), int(stops[-1]))
    return _listed(starts, stops)


def put_rows(array: Array, rows: Array | slice, values: Array) -> None:
    """``array[rows] = values`` for a contiguous array, moving each row as one item."""
    if isinstance(rows, slice) or not values.size:
        array[rows] = values
        return
    whole = f"V{array[0].nbytes}"
    values = np.ascontiguousarray(values, array.dtype)
    array.reshape(-1).view(whole)[rows] = values.reshape(-1).view(whole)


def chunks_holding(bounds: Array, starts: Array, stops: Array) -> Array:
    """Which of the chunks that begin at ``bounds`` hold any of the rows ``starts:stops``."""
    first, last = _chunk_ranges(bounds, starts, stops)
    return np.arange(first[0], last[0]) if len(first) == 1 else np.unique(_listed(first, last))


def overlaps(firsts: Array, starts: Array, stops: Array) -> Iterator[tuple[Any, Any]]:
    """For each chunk, where its wanted rows go in a gather, and where in the chunk they are.

    ``firsts`` are the first rows of the chunks that `chunks_holding` found.
    """
    if _adjoin(starts, stops):
        start, stop = int(starts[0]), int(stops[-1])
        for begin, end in pairwise([*firsts.tolist(), stop]):
            skip = max(start - begin, 0)
            yield slice(begin + skip - start, end - start), slice(skip, end - begin)
        return
    # Each range is cut into parts that lie in one chunk, and the parts are sorted by chunk.
    first, last = _chunk_ranges(firsts, starts, stops)
    chunk, ends = _listed(first, last), np.append(firsts[1:], stops.max(initial=0))
    low = np.maximum(starts.repeat(last - first), firsts[chunk]) - firsts[chunk]
    high = np.minimum(stops.repeat(last - first), ends[chunk]) - firsts[chunk]
    places, order = offsets_of(high - low), np.lexsort((low, chunk))
    for begin, end in pairwise(offsets_of(np.bincount(chunk, minlength=len(firsts))).tolist()):
        parts = order[begin:end]
        yield rows_of(places[parts], places[parts + 1]), rows_of(low[parts], high[parts])


def _adjoin(starts: Array, stops: Array) -> bool:
    return len(starts) == 1 or (len(starts) > 1 and bool((starts[1:] == stops[:-1]).all()))


def _listed(starts: Array, stops: Array) -> Array:
    offsets = offsets_of(sizes := stops - starts)
    rows: Array = np.repeat(starts - offsets[:-1], sizes)
    rows += np.arange(offsets[-1])
    return rows


def _chunk_ranges(bounds: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    if _adjoin(starts, stops):
        starts, stops = starts[:1], stops[-1:]
    return bounds.searchsorted(starts, "right") - 1, bounds.searchsorted(stops, "left")
