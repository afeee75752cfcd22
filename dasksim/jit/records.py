"""Records behind pointers, for fields that are read together and so should share a cache line."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from dasksim.jit.internals import address_of, operation, types


def record_reader(dtype: np.dtype[np.void]) -> Callable[[Any, int], Any]:
    """Make ``record(pointer, k)`` for kernels: the k-th record, whose fields can be assigned."""

    def typer(typing: Any, start: Any, index: Any) -> Any:
        record, stride = numba.from_dtype(dtype), 8 * dtype.itemsize // start.dtype.bitwidth

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            place = builder.mul(values[1], values[1].type(stride))
            return address_of(context, builder, values[0], place, record)

        return record(start, types.int64), write

    return operation(typer)
