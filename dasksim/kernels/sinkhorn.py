"""Sinkhorn's scaling of a whole cost matrix in float32: a cheap guess at the potentials.

A guess only chooses where the simplex starts, so crude exponentials are good enough.
"""

from typing import NamedTuple

import numpy as np

from dasksim.kernels.jit import step
from dasksim.kernels.simd import (
    Lanes,
    Pointer,
    advance,
    fma,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    total,
)

_OCTAVE = 1 << 23  # between the bit patterns of x and 2x
_BIAS = 512.0 + 127.0


class Side(NamedTuple):
    """The rows or the columns of a matrix, in float32, padded to whole lanes."""

    count: int
    mass: Pointer
    guess: Pointer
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
def overshoot(target: float, current: float, push: int) -> float:
    """Step past ``target`` by ``push`` sixteenths of the way there, on a logarithmic scale.

    Over-relaxing both sides takes about the square root of the plain number of sweeps. A bit
    pattern is nearly a logarithm, and capping the lead keeps early sweeps from diverging.
    """
    goal = reinterpret(np.float32(target), np.int32)
    lead = ((goal - reinterpret(current, np.int32)) * push) >> 4
    beyond: float = reinterpret(np.int32(goal + max(min(lead, _OCTAVE), -2 * _OCTAVE)), np.float32)
    return beyond


@step
def _sweep(plan: Pointer, rows: Side, columns: Side, push: int) -> None:
    """Scale rows, then columns, to their masses, in one pass: four rows stay in cache."""
    width, u, v, sums = columns.count, rows.scaling, columns.scaling, columns.sums
    for j in range(0, width, 16):
        store(sums, j, 1e-30)
    for i in range(0, rows.count, 4):
        a = advance(plan, i * width)
        b, c, d = advance(a, width), advance(a, 2 * width), advance(a, 3 * width)
        sum_a = sum_b = sum_c = sum_d = splat(np.float32(0))
        for j in range(0, width, 16):
            scale = load(v, j)
            sum_a, sum_b = fma(load(a, j), scale, sum_a), fma(load(b, j), scale, sum_b)
            sum_c, sum_d = fma(load(c, j), scale, sum_c), fma(load(d, j), scale, sum_d)
        u[i] = ua = overshoot(rows.mass[i] / total(sum_a), u[i], push)
        u[i + 1] = ub = overshoot(rows.mass[i + 1] / total(sum_b), u[i + 1], push)
        u[i + 2] = uc = overshoot(rows.mass[i + 2] / total(sum_c), u[i + 2], push)
        u[i + 3] = ud = overshoot(rows.mass[i + 3] / total(sum_d), u[i + 3], push)
        for j in range(0, width, 16):
            upper = fma(load(a, j), ua, fma(load(b, j), ub, load(sums, j)))
            store(sums, j, fma(load(c, j), uc, fma(load(d, j), ud, upper)))
    for j in range(width):
        v[j] = overshoot(columns.mass[j] / sums[j], v[j], push)


@step
def _absorb(side: Side, blur: float) -> None:
    for k in range(0, side.count, 16):
        gain = log2(load(side.scaling, k) / load(side.mass, k))
        store(side.guess, k, fma(gain, blur, load(side.guess, k)))


@step
def sharpen(
    costs: Pointer, plan: Pointer, rows: Side, columns: Side, blur: float, sweeps: int, push: int
) -> None:
    """Improve both guesses, by sweeps over the plan 2 ** ((f + g - cost) / blur)."""
    width = columns.count
    sharpness = np.float32(1 / blur)
    for i in range(rows.count):
        for j in range(0, width, 16):
            gain = load(columns.guess, j) + rows.guess[i] - load(costs, i * width + j)
            store(plan, i * width + j, exp2(gain * sharpness))
    for j in range(0, width, 16):
        store(columns.scaling, j, load(columns.mass, j))
    for sweep in range(sweeps):
        _sweep(plan, rows, columns, push if 0 < sweep < sweeps - 1 else 0)
    _absorb(rows, blur)
    _absorb(columns, blur)
