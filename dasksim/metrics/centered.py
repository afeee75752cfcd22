"""Metrics whose features are measured from an origin that can be moved to the points."""

import copy
from collections.abc import Iterator
from typing import Self

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.metrics.precise import PreciseMetric

# Features round to 1e-16 of their distance from the origin. Points may lie this many times
# further from it than from each other, and their costs are still good to about 1e-13.
_FARTHEST = 1000.0


class CenteredMetric(PreciseMetric):
    """A formula metric with the same costs from any origin, but for rounding.

    Attributes
    ----------
    _origin : (d,) the point whose features are zero
    _units : (d,) roughly the cost of a unit step along each coordinate
    """

    symmetric = zero_diagonal = true_metric = rounds = True
    _origin: Array
    _units: Array

    def localized(
        self, a: Block, b: Block, rows: Array, columns: Array
    ) -> Iterator[tuple[Self, Array | slice]]:
        low, high = _boxes(a)
        suspects = np.flatnonzero(self._is_far(low, high)[rows])
        if len(suspects):
            other_low, other_high = (low, high) if b is a else _boxes(b)
            low = np.minimum(low[rows[suspects]], other_low[columns[suspects]])
            high = np.maximum(high[rows[suspects]], other_high[columns[suspects]])
            far = self._is_far(low, high)
            suspects, low, high = suspects[far], low[far], high[far]
        if not len(suspects):
            yield self, slice(None)
            return
        if len(suspects) < len(rows):
            yield self, np.delete(np.arange(len(rows)), suspects)
        while len(suspects):
            moved = copy.copy(self)
            moved._origin = low[0]
            far = moved._is_far(low, high)
            yield moved, suspects[~far]
            suspects, low, high = suspects[far], low[far], high[far]

    def _is_far(self, low: Array, high: Array) -> Array:
        """Which boxes are small beside their distance from the origin."""
        with np.errstate(over="ignore", invalid="ignore"):
            reach = (np.abs(low - self._origin) * self._units).max(axis=1)
            far: Array = reach > _FARTHEST * ((high - low) * self._units).max(axis=1)
        return far


def _boxes(block: Block) -> tuple[Array, Array]:
    """The lowest and highest corner of each set."""
    starts = block.offsets[:-1]
    low, high = (extreme.reduceat(block.points, starts) for extreme in (np.minimum, np.maximum))
    return low.astype(np.float64), high.astype(np.float64)
