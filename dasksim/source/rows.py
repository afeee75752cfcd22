"""Arithmetic on ranges of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dasksim.block import Array, offsets_of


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
