"""The area between two quantile functions, for all coordinates at once."""

from dasksim.core.block import Array
from dasksim.jit.policy import kernel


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
