"""Powers, logarithms and arcs of float64 lanes, good to a few units in the last place."""

import math

import numpy as np

from dasksim.jit.policy import step
from dasksim.jit.simd import Lanes, fma, maximum, minimum, reinterpret, select, splat, sqrt

# Adding this to a small float leaves the nearest integer in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = tuple(2 / math.log(2) / k for k in range(19, 0, -2))
_EXP_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(13, -1, -1))
# Arc over chord on the unit circle, up to a right angle, in powers of the squared chord less 1.
_ARC_SERIES = tuple(
    np.polynomial.chebyshev.cheb2poly(
        np.polynomial.chebyshev.chebinterpolate(
            lambda t: 2 * np.arcsin(np.sqrt(t + 1) / 2) / np.sqrt(t + 1), 17
        )
    )[::-1].tolist()
)


@step
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    """For an even number of coefficients, the highest first. Two chains halve the waiting."""
    odd, even, square = splat(coefficients[0]), splat(coefficients[1]), x * x
    for k in range(2, len(coefficients), 2):
        odd, even = fma(odd, square, coefficients[k]), fma(even, square, coefficients[k + 1])
    return fma(odd, x, even)


@step
def log2(x: Lanes) -> Lanes:
    """The base-2 logarithm of positive, normal values."""
    exponent = (reinterpret(x, np.int64) - _ROOT_HALF_BITS) >> 52
    near_one = reinterpret(reinterpret(x, np.int64) - (exponent << 52), np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    series = _polynomial(_ATANH_SERIES, ratio * ratio)
    return fma(series, ratio, reinterpret(exponent + _ROUNDER_BITS, np.float64) - _ROUNDER)


@step
def power(x: Lanes, exponent: float) -> Lanes:
    """``x ** exponent`` for x >= 0, where the result is below 2 ** 1000; tiny results are 0."""
    logarithm = log2(x) * exponent
    rounded = maximum(logarithm, -1000.0) + _ROUNDER
    fraction = logarithm - (rounded - _ROUNDER)
    series = _polynomial(_EXP_SERIES, fraction)
    scaled = reinterpret(series, np.int64) + (reinterpret(rounded, np.int64) << 52)
    return select((x > 0.0) & (logarithm > -1000.0), reinterpret(scaled, np.float64), 0.0)


@step
def whole_power(x: Lanes, exponent: int) -> Lanes:
    """``x ** exponent`` for an exponent from 1 up."""
    product = x
    for _ in range(exponent - 1):
        product *= x
    return product


@step
def arc(chord: Lanes, antichord: Lanes) -> Lanes:
    """The angle between unit vectors u and v, from ``|u - v| ** 2`` and ``|u + v| ** 2``."""
    shorter = minimum(chord, antichord)  # the longer says little about the angle
    angle = _polynomial(_ARC_SERIES, shorter - 1.0) * sqrt(shorter)
    return select(chord <= antichord, angle, math.pi - angle)
