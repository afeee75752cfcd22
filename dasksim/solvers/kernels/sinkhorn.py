"""Sinkhorn's scaling of a whole cost matrix in float32: a cheap guess at the potentials.

A guess only chooses where the simplex starts, so crude exponentials are good enough.
"""

from typing import NamedTuple

import numpy as np

from dasksim.jit.policy import step
from dasksim.jit.simd import (
    Lanes,
    Pointer,
    advance,
    fma,
    load,
    maximum,
    minimum,
    pair_sums,
    reinterpret,
    splat,
    store,
)

_OCTAVE = 1 << 23  # between the bit patterns of x and 2x
_BIAS = 512.0 + 127.0
_PUSH = 13


class Marginal(NamedTuple):
    """The rows or the columns of a matrix, in float32, padded to whole lanes."""

    length: int
    mass: Pointer
    potential: Pointer
    scaling: Pointer
    sums: Pointer


@step
def exp2(x: Lanes) -> Lanes:
    """2 ** x to a few percent: the sum's mantissa, shifted left, is the result's exponent."""
    biased = minimum(maximum(x, -44.0), 30.0) + _BIAS
    return reinterpret(reinterpret(biased, np.int32) << 9, np.float32)


@step
def log2(x: Lanes) -> Lanes:
    """The inverse of `exp2`."""
    return reinterpret((reinterpret(x, np.int32) >> 9) | 0x44000000, np.float32) - _BIAS


@step
def overshoot(target: Lanes, current: Lanes, push: int) -> Lanes:
    """Step past ``target`` by ``push`` sixteenths of the way there, on a logarithmic scale.

    Over-relaxing both sides takes about the square root of the plain number of sweeps. A bit
    pattern is nearly a logarithm, and capping the lead keeps early sweeps from diverging.
    """
    goal = reinterpret(target, np.int32)
    lead = ((goal - reinterpret(current, np.int32)) >> 4) * push
    return reinterpret(goal + maximum(minimum(lead, _OCTAVE), -2 * _OCTAVE), np.float32)


@step
def _two_rows(plan: Pointer, index: int) -> tuple[Lanes, Lanes]:
    """Two rows share each 32 bits, which halves the traffic that bounds a sweep."""
    both = load(plan, index)
    return reinterpret(both, np.float32), reinterpret(both << 16, np.float32)


@step
def _row_sums(plan: Pointer, width: int, scaling: Pointer) -> Lanes:
    """Eight rows' scaled sums, each still spread over two neighbouring lanes."""
    a = b = c = d = e = f = g = h = splat(np.float32(0))
    for j in range(0, width, 16):
        v = load(scaling, j)
        x, y = _two_rows(plan, j)
        a, b = fma(x, v, a), fma(y, v, b)
        x, y = _two_rows(plan, j + width)
        c, d = fma(x, v, c), fma(y, v, d)
        x, y = _two_rows(plan, j + 2 * width)
        e, f = fma(x, v, e), fma(y, v, f)
        x, y = _two_rows(plan, j + 3 * width)
        g, h = fma(x, v, g), fma(y, v, h)
    upper = pair_sums(pair_sums(a, b), pair_sums(c, d))
    return pair_sums(upper, pair_sums(pair_sums(e, f), pair_sums(g, h)))


@step
def _sweep(plan: Pointer, rows: Marginal, columns: Marginal, push: int) -> None:
    """Scale rows, then columns, to their masses, in one pass: sixteen rows stay in cache."""
    width, v, sums = columns.length, columns.scaling, columns.sums
    for j in range(0, width, 16):
        store(sums, j, 1e-30)
    for i in range(0, rows.length, 16):
        band, u = advance(plan, i // 2 * width), advance(rows.scaling, i)
        held = pair_sums(_row_sums(band, width, v), _row_sums(advance(band, 4 * width), width, v))
        store(u, 0, overshoot(load(rows.mass, i) / held, load(u, 0), push))
        for j in range(0, width, 16):
            even, odd = load(sums, j), splat(np.float32(0))
            for r in range(8):
                x, y = _two_rows(band, r * width + j)
                even, odd = fma(x, u[2 * r], even), fma(y, u[2 * r + 1], odd)
            store(sums, j, even + odd)
    for j in range(0, width, 16):
        store(v, j, overshoot(load(columns.mass, j) / load(sums, j), load(v, j), push))


@step
def _absorb(side: Marginal, blur: float) -> None:
    for k in range(0, side.length, 16):
        gain = log2(load(side.scaling, k) / load(side.mass, k))
        store(side.potential, k, fma(gain, blur, load(side.potential, k)))


@step
def sharpen(
    costs: Pointer, plan: Pointer, rows: Marginal, columns: Marginal, blur: float, sweeps: int
) -> None:
    """Improve both potentials, by sweeps over the plan 2 ** ((f + g - cost) / blur)."""
    width, f, sharpness = columns.length, rows.potential, np.float32(1 / blur)
    for i in range(0, rows.length, 2):
        for j in range(0, width, 16):
            g = load(columns.potential, j)
            x = exp2((g + f[i] - load(costs, i * width + j)) * sharpness)
            y = exp2((g + f[i + 1] - load(costs, (i + 1) * width + j)) * sharpness)
            both = (reinterpret(x, np.int32) & -65536) | (reinterpret(y, np.int32) >> 16)
            store(plan, i // 2 * width + j, both)
    for j in range(0, width, 16):
        store(columns.scaling, j, load(columns.mass, j))
    for sweep in range(sweeps):
        _sweep(plan, rows, columns, _PUSH if 0 < sweep < sweeps - 1 else 0)
    _absorb(rows, blur)
    _absorb(columns, blur)
