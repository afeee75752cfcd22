"""Arithmetic in twice float64's precision. A number is a pair whose exact sum it is."""

from typing import TypeAlias

import numpy as np

from dasksim.core.block import Array

Doubled: TypeAlias = tuple[Array, Array]


def directions(points: Doubled, *, centered: bool) -> Doubled:
    """The features that `write_directions` gives, for (n, d) points."""
    shift = -np.frexp(np.abs(points[0]).max(axis=1, keepdims=True))[1]
    points = _two_sum(np.ldexp(points[0], shift), np.ldexp(points[1], shift))
    if centered:
        points = _minus(points, (points[0][:, :1], points[1][:, :1]))
    # Dividing by the largest entry gives exact multiples of a point the very same features.
    largest = np.abs(points[0]).argmax(axis=1, keepdims=True)
    high, low = (np.take_along_axis(part, largest, axis=1) for part in points)
    blank = high == 0
    points = _over(points, (np.abs(high) + blank, low * np.sign(high)))
    if centered:
        count = np.full_like(high, points[0].shape[1])
        points = _minus(points, _over(_total(points), (count, 0 * count)))
    points = np.hstack([points[0], blank]), np.hstack([points[1], 0 * high])
    square = _total(_times(points, points))
    rough = np.sqrt(0.5 / square[0])
    high, low = _times(square, _two_product(rough, rough))
    return _times(points, (rough, rough * ((0.5 - high) - low)))  # one step of Newton's method


def matrix_product(a: Array, b: Array) -> Array:
    """``a @ b`` with some 20 more bits in the sums, for terms that mostly cancel."""
    bits = (52 - len(b).bit_length()) // 2  # so that the product of the leading parts is exact
    top_a, top_b = _leading(a, bits), _leading(b.T, bits).T
    product: Array = top_a @ top_b + ((a - top_a) @ top_b + a @ (b - top_b))
    return product


def _leading(rows: Array, bits: int) -> Array:
    shift = bits - np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1]
    leading: Array = np.ldexp(np.round(np.ldexp(rows, shift)), -shift)
    return leading


def _two_sum(a: Array, b: Array) -> Doubled:
    """A rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a: Array, b: Array) -> Doubled:
    """A rounded product and its exact error (Dekker)."""
    (a_top, a_rest), (b_top, b_rest), product = _split(a), _split(b), a * b
    return product, ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest


def _split(a: Array) -> Doubled:
    spread = a * (2.0**27 + 1)
    top = spread - (spread - a)
    return top, a - top


def _minus(a: Doubled, b: Doubled) -> Doubled:
    high, low = _two_sum(a[0], -b[0])
    return _two_sum(high, low + (a[1] - b[1]))


def _times(a: Doubled, b: Doubled) -> Doubled:
    high, low = _two_product(a[0], b[0])
    return _two_sum(high, low + (a[0] * b[1] + a[1] * b[0]))


def _over(a: Doubled, b: Doubled) -> Doubled:
    rough = a[0] / b[0]
    return _two_sum(rough, _minus(a, _times(b, (rough, 0 * rough)))[0] / b[0])


def _total(rows: Doubled) -> Doubled:
    """Each row's sum, as a column."""
    high, low = rows
    errors = low.sum(axis=1, keepdims=True)
    while high.shape[1] > 1:
        half = high.shape[1] // 2
        sums, lost = _two_sum(high[:, :half], high[:, half : 2 * half])
        high, errors = np.hstack([sums, high[:, 2 * half :]]), errors + lost.sum(1, keepdims=True)
    return _two_sum(high, errors)
