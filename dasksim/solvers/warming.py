"""Having the kernels ready before the first real pair."""

import numpy as np

from dasksim.core.block import Block
from dasksim.metrics import resolve
from dasksim.solvers.native import NativePairs


def warm() -> None:
    """Compile or load the loop over small pairs."""
    block = Block.of(np.eye(2), None, np.arange(3), ("a", "b"))
    NativePairs(block, block, resolve("euclidean")).solve(np.array([0]), np.array([1]))
