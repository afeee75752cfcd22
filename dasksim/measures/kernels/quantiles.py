"""The area between two quantile functions, for all coordinates at once."""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel

#: The mass of a set, in units that make running sums exact.
WHOLE = 2**62


@kernel
def quantile_gaps(
    x: Array, x_offsets: Array, y: Array, y_offsets: Array, rows: Array, columns: Array, out: Array
) -> None:
    """Fill the (pairs, d) ``out``, for sets of equal weights whose columns are each sorted.

    Which rank ships how much to which depends only on the two counts. So one walk serves every
    coordinate, and the innermost loop is a vector operation.
    """
    for pair in range(len(rows)):
        i, j, gaps = x_offsets[rows[pair]], y_offsets[columns[pair]], out[pair]
        n, m = x_offsets[rows[pair] + 1] - i, y_offsets[columns[pair] + 1] - j
        # In units of 1 / (n m), a point of x holds m and a point of y holds n.
        shipped, sent, received, unit = 0, m, n, 1 / (n * m)
        gaps[:] = 0
        while shipped < n * m:
            reached = min(sent, received)
            mass, source, sink = (reached - shipped) * unit, x[i], y[j]
            for k in range(len(gaps)):
                gaps[k] += mass * abs(source[k] - sink[k])
            source_closes, sink_closes, shipped = sent == reached, received == reached, reached
            i, sent = i + source_closes, sent + source_closes * m
            j, received = j + sink_closes, received + sink_closes * n


@kernel
def weighted_gaps(
    x: Array,
    x_sums: Array,
    x_offsets: Array,
    y: Array,
    y_sums: Array,
    y_offsets: Array,
    rows: Array,
    columns: Array,
    out: Array,
) -> None:
    """The same for (d, N) sorted values, with running sums of their masses that end at `WHOLE`."""
    for k in range(len(x)):
        sources, sent, sinks, received = x[k], x_sums[k], y[k], y_sums[k]
        for pair in range(len(rows)):
            # Unsigned, so that no index is tested for counting from the end.
            i, j = np.uint64(x_offsets[rows[pair]]), np.uint64(y_offsets[columns[pair]])
            shipped, area = 0, 0.0
            while shipped < WHOLE:
                left, right = sent[i], received[j]
                reached = min(left, right)
                area += (reached - shipped) * (1 / WHOLE) * abs(sources[i] - sinks[j])
                i, j, shipped = i + np.uint64(left <= right), j + np.uint64(right <= left), reached
            out[pair, k] = area
