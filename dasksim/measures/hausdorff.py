"""The Hausdorff distances."""

from dataclasses import dataclass

import numpy as np

from dasksim.core.block import Array, Block, offsets_of
from dasksim.core.cancel import checkpoint
from dasksim.jit.memory import aligned, round_up
from dasksim.measures.comparator import Comparator, batches, each_once, support
from dasksim.measures.kernels.farthest import STRETCH, Packed, pack_scattered, raise_farthest
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels.costs import PANEL, ROWS

# A kernel returns to Python, where it can be interrupted, within this many features of a pair.
_FEATURES_AT_ONCE = 2**32
# Sets whose largest feature lies outside this range need rescaling before they are squared.
_PLAIN_SCALES = 1e-50, 1e100


@dataclass(eq=False)
class Hausdorff(Comparator):
    """The farthest that a point of either set lies from the other set.

    Weights only say which points are present.
    """

    name = "hausdorff"
    both_ways = True

    metric: Metric

    def __post_init__(self) -> None:
        self.symmetric = self.both_ways and self.metric.symmetric
        self.zero_diagonal = self.metric.zero_diagonal

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        tried = np.multiply(n, m, dtype=float)
        if self._is_compiled:  # the early break spares most costs
            tried = np.minimum(tried, 16 * np.add(n, m) + tried / 20)
        overhead = 1e-7 if self._is_compiled else 2e-5
        seconds: Array = overhead + tried * self.metric.cost_seconds(dims)
        return seconds

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        a, b = each_once(support, a, b)
        x, y = each_once(self.metric.features, a, b)
        distances, plain = np.zeros(len(rows)), np.zeros(len(rows), bool)
        if self._is_compiled:
            largest = np.maximum(a.largest(x)[rows], b.largest(y)[columns])
            plain = (_PLAIN_SCALES[0] < largest) & (largest < _PLAIN_SCALES[1])
            ours = _pack(x, a)
            theirs = ours if b is a else _pack(y, b)
            distances[plain] = self._by_early_break(ours, theirs, rows[plain], columns[plain])
        for pair in np.flatnonzero(~plain):
            distances[pair] = self._by_costs(x[a.span(rows[pair])], y[b.span(columns[pair])])
        return distances[None]

    @property
    def _is_compiled(self) -> bool:
        return isinstance(self.metric, FormulaMetric) and self.metric.symmetric

    def _by_early_break(self, a: Packed, b: Packed, rows: Array, columns: Array) -> Array:
        assert isinstance(self.metric, FormulaMetric)
        formula, parameter = self.metric.formula, self.metric.parameter
        farthest, costs = np.zeros(len(rows)), aligned((ROWS, STRETCH))
        for x, y, i, j in [(a, b, rows, columns), (b, a, columns, rows)][: 1 + self.both_ways]:
            height, width = (int(np.diff(side.offsets).max()) for side in (x, y))
            step = round_up(_FEATURES_AT_ONCE // (width * a.rows.shape[1]) + 1, ROWS)
            for start in range(0, height, step):
                checkpoint()
                raise_farthest(formula, parameter, x, y, i, j, start, start + step, costs, farthest)
        return farthest

    def _by_costs(self, x: Array, y: Array) -> float:
        farthest, nearest_row = 0.0, np.full(len(y), np.inf)
        for batch in batches(len(x), len(y)):
            costs = self.metric.costs(x[batch], y)
            farthest = max(farthest, costs.min(axis=1).max())
            np.minimum(nearest_row, costs.min(axis=0), out=nearest_row)
        return max(farthest, nearest_row.max()) if self.both_ways else farthest


@dataclass(eq=False)
class DirectedHausdorff(Hausdorff):
    """The farthest that a point of the first set lies from the second set."""

    name = "directed-hausdorff"
    both_ways = False


def _pack(features: Array, block: Block) -> Packed:
    widths = -(-block.counts // PANEL) * PANEL
    shape = int(widths.sum()), features.shape[1]
    packed = Packed(aligned(shape), aligned(shape), offsets_of(widths))
    features = np.require(features, np.float64, ["C", "W"])
    pack_scattered(features, np.array(block.offsets), np.empty(widths.max(), np.int32), packed)
    return packed
