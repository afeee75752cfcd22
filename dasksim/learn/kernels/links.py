"""Putting the rows of a sparse graph in order."""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel

_LONGEST_INSERTED = 64  # a longer row is quicker to merge


@kernel
def sort_rows(starts: Array, columns: Array, distances: Array, own_first: bool) -> None:
    """Sort each row by distance, stably. With ``own_first``, its own column wins any tie."""
    for row in range(len(starts) - 1):
        places, values = (
            columns[starts[row] : starts[row + 1]],
            distances[starts[row] : starts[row + 1]],
        )
        if len(values) > _LONGEST_INSERTED:
            order = np.argsort(values, kind="mergesort")
            places[:], values[:] = places[order], values[order]
        for last in range(1, len(values)):
            at, place, value = last, places[last], values[last]
            while at and (values[at - 1] > value or (own_first and place == row)):
                places[at], values[at] = places[at - 1], values[at - 1]
                at -= 1
            places[at], values[at] = place, value
