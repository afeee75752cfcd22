"""A block of rows with its features under a metric, and the strips in which its costs are made."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.core.grid import Rect
from dasksim.metrics.base import Metric
from dasksim.metrics.kernels.costs import PANEL

_STRIP = 724  # the longest side of the costs that a search or a test holds at once
_CALL_SECONDS = 0.5
# A triangle is covered by up to this many bands, each worth at least this many seconds.
_BANDS, _BAND_SECONDS = 16, 2e-4


class RowFeatures(NamedTuple):
    """A block of rows and its features. If ``moved``, ``metric`` has its origin among them."""

    block: Block
    features: Array
    metric: Metric
    moved: bool

    @classmethod
    def of(cls, metric: Metric, block: Block) -> "RowFeatures":
        first = np.zeros(1, np.int64)
        ((local, _),) = metric.localized(block, block, first, first)
        return cls(block, local.features(block), local, local is not metric)

    def features_of(self, other: "RowFeatures") -> Array:
        """The features of other rows, from the same origin as these."""
        return self.metric.features(other.block) if self.moved or other.moved else other.features


def strips(x: RowFeatures, y: RowFeatures, *, upper: bool, whole: bool = False) -> Iterator[Rect]:
    """Rectangles that cover a tile, or little more than its ``upper`` triangle.

    With ``whole`` their costs need no room of their own, so only a slow tile is cut small.
    """
    rows, columns = range(len(x.features)), range(len(y.features))
    row_seconds = len(columns) * y.metric.cost_seconds(y.block.points.shape[1])
    is_quick = len(rows) * row_seconds < _CALL_SECONDS
    height = longest = max(len(rows), len(columns)) if whole and is_quick else _STRIP
    if upper:
        height = min(max(len(rows) // _BANDS, math.ceil(_BAND_SECONDS / row_seconds)), longest)
        height = height if height < PANEL else height & -PANEL
    for top in rows[::height]:
        for left in columns[top if upper else 0 :: longest]:
            checkpoint()
            yield Rect(rows[top : top + height], columns[left : left + longest])
