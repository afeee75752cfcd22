"""The checked mode's switch, and the memory that a kernel may touch through an argument.

With ``DASKSIM_CHECK_BOUNDS=1``, every access of a kernel, by an array or by a pointer, is tested
against its buffer, and a miss raises IndexError. It is for finding faults: kernels are slower.
"""

import os
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

CHECKED = os.environ.get("DASKSIM_CHECK_BOUNDS", "0") not in ("", "0")

LINE = 64  # bytes in a cache line, and in a set of lanes
#: Marks an allocation that has a spare line at each end.
PADDED_BYTE = np.dtype(np.uint8, metadata={"padded": True})


def extent(array: Any) -> tuple[int, int]:
    """The first address that a kernel may touch through ``array``, and the number of bytes."""
    first, end = byte_bounds(array) if array.size else (array.ctypes.data,) * 2
    owner = array
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    if isinstance(owner, np.ndarray) and owner.dtype.metadata == PADDED_BYTE.metadata:
        first, end = first - LINE, end + LINE
    return first, end - first
