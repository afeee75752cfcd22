"""Powers, logarithms and arcs of float64 lanes, good to a few units in the last place."""

import math

import numpy as np

from dasksim.kernels.jit import step
from dasksim.kernels.simd import Lanes, fma, maximum, minimum, reinterpret, select, splat, sqrt

# Adding this to a small float leaves the nearest integer in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = tuple(2 / math.log(2) / k for k in range(19, 0, -2))
_EXP_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
# Arc over chord on the unit circle, up to a right angle, in powers of the squared chord less 1.
_ARC_SERIES = tuple(
    np.polynomial.chebyshev.cheb2poly(
        np.polynomial.chebyshev.chebinterpolate(
            lambda t: 2 * np.arcsin(np.sqrt(t + 1) / 2) / np.sqrt(t + 1), 17
        )
    )[::-1].tolist()
)


@step
def log2(x: Lanes) -> Lanes:
    """The base-2 logarithm of positive, normal values."""
    exponent = (reinterpret(x, np.int64) - _ROOT_HALF_BITS) >> 52
    near_one = reinterpret(reinterpret(x, np.int64) - (exponent << 52), np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    series = splat(0.0)
    for coefficient in _ATANH_SERIES:
        series = fma(series, ratio * ratio, coefficient)
    return fma(series, ratio, reinterpret(exponent + _ROUNDER_BITS, np.float64) - _ROUNDER)


@step
def power(x: Lanes, exponent: float) -> Lanes:
    """``x ** exponent`` for x >= 0, where the result is below 2 ** 1000; tiny results are 0."""
    logarithm = log2(x) * exponent
    rounded = maximum(logarithm, -1000.0) + _ROUNDER
    fraction = logarithm - (rounded - _ROUNDER)
    series = splat(0.0)
    for coefficient in _EXP_SERIES:
        series = fma(series, fraction, coefficient)
    scaled = reinterpret(series, np.int64) + (reinterpret(rounded, np.int64) << 52)
    return select((x > 0.0) & (logarithm > -1000.0), reinterpret(scaled, np.float64), 0.0)


@step
def arc(chord: Lanes, antichord: Lanes) -> Lanes:
    """The angle between unit vectors u and v, from ``|u - v| ** 2`` and ``|u + v| ** 2``."""
    shorter = minimum(chord, antichord)  # the longer says little about the angle
    series = splat(0.0)
    for coefficient in _ARC_SERIES:
        series = fma(series, shorter - 1.0, coefficient)
    angle = series * sqrt(shorter)
    return select(chord <= antichord, angle, math.pi - angle)
