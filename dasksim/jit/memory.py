"""Buffers that start on a cache line, so that no load of lanes straddles two."""

import math

import numpy as np
from numpy.typing import DTypeLike

from dasksim.core.block import Array
from dasksim.jit.bounds import LINE, PADDED_BYTE
from dasksim.jit.policy import shared


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """An uninitialised array with a spare line at each end, for lanes that overhang."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 3 * LINE, PADDED_BYTE)
    start = LINE + -raw.ctypes.data % LINE
    return raw[start : start + size].view(dtype).reshape(shape)


@shared
def round_up(count: int, multiple: int) -> int:
    """``count`` rounded up to a multiple of a power of two."""
    return (count + multiple - 1) & -multiple
