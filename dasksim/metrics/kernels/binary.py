"""Dissimilarities of bit vectors, from one population count for each 64 bits of a pair.

A point's features are int64: its packed bits, then a *tally* that holds how many bits there are in
its upper half and how many are set in its lower half.
"""

import numpy as np

from dasksim.jit.memory import round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    advance,
    load,
    maximum,
    popcount,
    reinterpret,
    select,
    sqrt,
    store,
)
from dasksim.metrics.kernels.costs import PANEL, ROWS, Ground, folding
from dasksim.metrics.kernels.matrices import writer

JACCARD, DICE, CORRELATION, YULE, SOKAL_MICHENER, ROGERS_TANIMOTO, KULZINSKY = range(7)
# A small integer in the low bits of this float adds itself to it.
_CARRIER = 2.0**52
_CARRIER_BITS = int(np.float64(_CARRIER).view(np.int64))
_LOWER_HALF = 2**32 - 1


@step
def _as_float(counts: Lanes) -> Lanes:
    return reinterpret(counts + _CARRIER_BITS, np.float64) - _CARRIER


@step
def _add_shared(so_far: Lanes, columns: Lanes, row: int) -> Lanes:
    return reinterpret(reinterpret(so_far, np.int64) + popcount(columns & row), np.float64)


_four_counts = folding(_add_shared)


@step
def _dissimilarity(
    formula: int, beta: float, both: Lanes, first: float, second: Lanes, length: float
) -> Lanes:
    """From the number of bits set in both points and in each. Counts are exact in float64."""
    differ = first + second - 2.0 * both
    neither = length - both - differ
    if formula == JACCARD:
        return differ / maximum(differ + both, 1.0)
    if formula == DICE:
        return differ / maximum(first + second, 1.0)
    if formula == YULE:
        discordant = (first - both) * (second - both)
        return 2.0 * discordant / maximum(both * neither + discordant, 1.0)
    if formula == KULZINSKY:
        return (differ - both + length) / (differ + length)
    if formula == CORRELATION:
        one, other = first * (length - first), second * (length - second)
        phi = (both * length - first * second) / sqrt(maximum(one * other, 1.0))
        return select(one + other > 0.0, maximum(0.5 - 0.5 * phi, 0.0), 0.0)
    missed = differ + (1.0 - beta) * neither
    return missed / length if formula == SOKAL_MICHENER else 2.0 * missed / (length + missed)


@step
def _fill_binary(
    ground: Ground, top: int, height: int, left: int, width: int, out: Pointer, stride: int
) -> None:
    dims = ground.dims
    panels = advance(ground.panels, left * dims)
    for top_row in range(0, height, ROWS):
        rows = advance(ground.rows, (top + top_row) * dims)
        _four_counts(rows, panels, dims, width, advance(out, top_row * stride), stride, False)
        for r in range(ROWS):
            tally, cells = rows[(r + 1) * dims - 1], advance(out, (top_row + r) * stride)
            first, length = float(tally & _LOWER_HALF), float(tally >> 32)
            for j in range(0, round_up(width, PANEL), 8):
                tallies = load(panels, (j & -PANEL) * dims + (dims - 1) * PANEL + (j & 8))
                # The tallies went through the count with the other features: take them out.
                both = _as_float(reinterpret(load(cells, j), np.int64) - popcount(tallies & tally))
                second = _as_float(tallies & _LOWER_HALF)
                formula, beta = ground.formula, ground.parameter
                store(cells, j, _dissimilarity(formula, beta, both, first, second, length))


_write_binary = writer(_fill_binary)


@kernel
def binary_matrix(*arguments: object) -> None:
    """For `write_matrix`: the costs under a formula of this module."""
    _write_binary(*arguments)
