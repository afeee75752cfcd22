"""Four exact searches of one block of rows, which find the same neighbours.

A scan tries every row, and a sieve does so in single precision first. Groups skip rows by the two
reduction rules, and in few dimensions a k-d tree skips them by its boxes.
"""

import math
from itertools import pairwise, starmap
from typing import TypeGuard

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.jit.memory import round_up
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels import costs as formulas
from dasksim.metrics.kernels.matrices import largest_size, plain
from dasksim.metrics.rows import RowFeatures, strips
from dasksim.neighbors.kernels.boxes import LEAF, boxes_of, search_boxes
from dasksim.neighbors.kernels.heap import Heaps, offer_all, offer_matrix, sort_heaps
from dasksim.neighbors.kernels.sieve import offer_candidates, products_of, write_keys

_SLACK = 1 + 1e-9  # rounding must never rule out a true neighbour

_TREE_BUILD_SECONDS = 4e-7  # for each row
_MOST_TREE_DIMS = 16
_TREE_VALUES_A_CALL = 2**31
_CACHE_BYTES = 2**20

_SPARE_CANDIDATES = 3  # beyond k, so that near ties in float32 seldom force a scan

_ROWS_IN_GROUP, _FEWEST_GROUPS, _MOST_GROUPS = 128, 8, 512
_SHELL = 256  # rows of a group that are tried or skipped together
_PROBES = 32
_MOST_HUB_COSTS = 2**22  # distances from queries to hubs that are held at once
_SHORTEST_GROUPED = 0.02  # seconds of scanning below which grouping cannot pay


class ScanSearch:
    """Every query against every row."""

    def __init__(self, rows: RowFeatures) -> None:
        self.rows, self.metric, self.features = rows, rows.metric, plain(rows.features)
        self.labels = np.arange(len(self.features))

    def nearest(self, queries: RowFeatures, k: int, excluded: Array) -> Heaps:
        """Each query's ``k`` best rows, in order, but for the row that is ``excluded`` for it."""
        heaps = Heaps.empty(k, excluded)
        self._search(plain(self.rows.features_of(queries)), heaps)
        sort_heaps(heaps)
        return heaps

    def _search(self, x: Array, heaps: Heaps) -> None:
        self._scan(x, heaps, np.arange(len(x)), slice(None))

    def _scan(self, x: Array, heaps: Heaps, queries: Array, span: slice) -> None:
        """Offer a run of rows to some of the queries."""
        rows, labels = self.features[span], self.labels[span]
        offer_all(heaps, self.metric.write_costs, x, queries, rows, labels)


class SieveSearch(ScanSearch):
    """For Euclidean features: a few candidates by lower bounds in float32, ranked in float64.

    Half a squared distance is ``(x.x + y.y) / 2 - x.y``. Taking off the most that rounding can add
    makes a lower bound. A query is scanned after all, unless its worst candidate's bound, which
    no other row's is below, is past its k-th distance.
    """

    metric: FormulaMetric

    def __init__(self, rows: RowFeatures) -> None:
        super().__init__(rows)
        self.center = self.features.mean(axis=0)
        offsets = self.features - self.center
        self.scale = 2.0 ** -math.frexp(max(largest_size(offsets), 1e-100))[1]
        self.rounded, halves = self._rounded(offsets, self.scale)
        self.rounded[:, -1] = halves

    def _rounded(self, offsets: Array, scale: float) -> tuple[Array, Array]:
        """Rows in float32 that end in a 1, and a little less than half their squared lengths."""
        count, dims = offsets.shape
        offsets *= scale
        rounded = np.zeros((count, round_up(dims + 1, 2)), np.float32)
        rounded[:, :dims], rounded[:, -1] = offsets, 1
        return rounded, np.einsum("ij,ij->i", offsets, offsets) * (0.5 - (dims + 8) * 2.0**-24)

    def _search(self, x: Array, heaps: Heaps) -> None:
        queries, offsets = np.arange(len(x)), x - self.center
        if largest_size(offsets) * self.scale < 1e15:  # or float32 might overflow
            rounded, halves = self._rounded(offsets, -self.scale)
            best = Heaps.empty(heaps.costs.shape[1] + _SPARE_CANDIDATES, heaps.excluded)
            offer_all(best, write_keys, rounded, queries, self.rounded, self.labels)
            offer_candidates(heaps, best.indices, self.metric.formula, x, self.features)
            bound = 2 * (halves + products_of(best.costs[:, 0])) - 1e-30  # less any underflow
            reach = _as_length(self.metric, heaps.costs[:, 0]) * self.scale
            queries = queries[bound <= reach**2 * _SLACK]
            heaps.clear(queries)
        self._scan(x, heaps, queries, slice(None))


class GroupSearch(ScanSearch):
    """Rows grouped around some of them, the hubs.

    Let L be a query z's k-th distance so far. A row x with the hub h cannot be nearer if
    ``L + d(x, h) < d(z, h)``: the second rule. With the group's radius for ``d(x, h)`` that is the
    first. Rows are in order of ``d(x, h)``, and are skipped in shells.
    """

    def __init__(self, rows: RowFeatures, hubs: Array) -> None:
        super().__init__(rows)
        self.hubs = hubs
        runs = range(0, len(self.features), _MOST_HUB_COSTS // len(hubs))
        to_hubs = (_lengths(self.metric, self.features[at : at + runs.step], hubs) for at in runs)
        homes, radii = np.hstack([(each.argmin(axis=1), each.min(axis=1)) for each in to_hubs])
        self.labels = np.lexsort((-radii, homes))
        self.features, self.radii = self.features[self.labels], radii[self.labels]
        self.starts = np.searchsorted(homes[self.labels], np.arange(len(hubs) + 1)).tolist()

    def _search(self, x: Array, heaps: Heaps) -> None:
        step = _MOST_HUB_COSTS // len(self.hubs)
        groups = list(enumerate(starmap(slice, pairwise(self.starts))))
        for top in range(0, len(x), step):
            to_hubs = _lengths(self.metric, self.hubs, x[top : top + step])
            homes = to_hubs.argmin(axis=0)
            for hub, rows in groups:  # a query's own group first, for a small L
                self._scan(x, heaps, top + np.flatnonzero(homes == hub), rows)
            for hub, rows in groups:
                left = np.flatnonzero(homes != hub)
                for first in range(rows.start, rows.stop, _SHELL):
                    reach = _as_length(self.metric, heaps.costs[top + left, 0]) + self.radii[first]
                    left = left[to_hubs[hub, left] <= reach * _SLACK]
                    self._scan(x, heaps, top + left, slice(first, min(first + _SHELL, rows.stop)))


class TreeSearch(ScanSearch):
    """Rows in the leaves of SciPy's k-d tree: the first rule, with boxes in place of hubs."""

    metric: FormulaMetric

    def __init__(self, rows: RowFeatures) -> None:
        super().__init__(rows)
        self.largest = largest_size(self.features)
        self.boxes = boxes_of(self.features, _tree_order(self.features, balanced=True))

    def _search(self, x: Array, heaps: Heaps) -> None:
        if self.metric.shift(max(largest_size(x), self.largest)):  # squares would leave float64
            super()._search(x, heaps)
            return
        # In a tree larger than the cache, let each query walk the branches of the one before.
        is_large = self.features.nbytes > _CACHE_BYTES
        queries = _tree_order(x, balanced=False) if is_large else np.arange(len(x))
        formula = self.metric.formula, self.metric.parameter
        # At worst a query tries every row.
        step = max(_TREE_VALUES_A_CALL // self.features.size, 1)
        for start in range(0, len(x), step):
            checkpoint()
            search_boxes(self.boxes, *formula, x, queries[start : start + step], heaps)


def scan_both_ways(x: RowFeatures, y: RowFeatures, k: int, same: bool) -> list[Heaps]:
    """The best of y for each of x, and of x for each of y, from one symmetric cost for each pair.

    If x and y are the ``same`` rows there is one answer, in which no row finds itself.
    """
    features = y.features_of(x)
    if same:
        found = [Heaps.empty(k, np.arange(len(features)))]
    else:
        found = [Heaps.empty(k, np.full(len(side.features), -1)) for side in (x, y)]
    for strip in strips(x, y, upper=same):
        rows, columns = strip.within()
        costs = y.metric.costs(features[rows], y.features[columns])
        if done := same * len(strip.diagonal):
            costs[:, :done] = np.triu(costs[:, :done]) + np.triu(costs[:, :done], 1).T
        offer_matrix(found[0], strip.rows, strip.columns, costs)
        offer_matrix(found[-1], strip.columns[done:], strip.rows, costs[:, done:].T)
    for heaps in found:
        sort_heaps(heaps)
    return found


def choose_search(rows: RowFeatures, queries: int, k: int) -> ScanSearch:
    """The search that should be quickest for this many queries."""
    metric, (count, dims) = rows.metric, rows.features.shape
    if tree_seconds(metric, dims, queries, count, k) is not None:
        return TreeSearch(rows)
    can_sieve = suits_sieve(metric, dims, queries, count, k) and not metric.shift(
        largest_size(plain(rows.features))
    )
    if groups := group_count(metric, rows.block.points.shape[1], queries, count, k):
        sample = np.random.default_rng(0).choice(count, 4 * groups, replace=False)
        hubs = _spread_out(metric, rows.features[sample], groups)
        if _share_skipped(rows, hubs, k) > (0.85 if can_sieve else 0.5):
            return GroupSearch(rows, hubs)
    return SieveSearch(rows) if can_sieve else ScanSearch(rows)


def group_count(metric: Metric, dims: int, queries: int, rows: int, k: int) -> int:
    """How many `GroupSearch` are worth a trial; 0 if they would not be valid, or could not pay."""
    groups = min(rows // max(_ROWS_IN_GROUP, 4 * k), queries // 16, _MOST_GROUPS)
    is_long = queries * rows * metric.cost_seconds(dims) > _SHORTEST_GROUPED
    is_valid = metric.true_metric or _is_squared(metric)
    return groups if is_valid and is_long and groups >= _FEWEST_GROUPS else 0


def suits_sieve(
    metric: Metric, dims: int, queries: int, rows: int, k: int
) -> TypeGuard[FormulaMetric]:
    """Whether a `SieveSearch` serves a metric, and would save more than its own work costs."""
    return (
        isinstance(metric, FormulaMetric)
        and metric.formula in (formulas.EUCLIDEAN, formulas.SQEUCLIDEAN)
        and 32 <= dims <= 2**16
        and queries >= 256
        and rows >= 100 * (k + _SPARE_CANDIDATES)
    )


def tree_seconds(metric: Metric, dims: int, queries: int, rows: int, k: int) -> float | None:
    """Rough time of one query of a k-d tree; None if there can be no tree, or it would not pay."""
    if not isinstance(metric, FormulaMetric) or dims > _MOST_TREE_DIMS:
        return None
    if metric.formula == formulas.PERIODIC:  # a box knows nothing of the way across a seam
        return None
    if metric.formula in (formulas.SQEUCLIDEAN, formulas.HAVERSINE) and not metric.affine:
        dims = max(dims - 2, 1)  # directions lie on a surface among their features
    query = (8e-8 + 2.5e-8 * k) * 1.55**dims * (rows / 5000) ** (dims / 20)  # as for Gaussian rows
    scan = rows * metric.cost_seconds(dims) + 1e-7 * k
    return query if query + rows * _TREE_BUILD_SECONDS / queries < scan else None


def _tree_order(points: Array, *, balanced: bool) -> Array:
    """The rows as a k-d tree lays them out; a balanced one halves them at every level."""
    from scipy.spatial import cKDTree

    order: Array = cKDTree(points, LEAF - 1, compact_nodes=False, balanced_tree=balanced).indices
    return order


def _is_squared(metric: Metric) -> bool:
    return isinstance(metric, FormulaMetric) and metric.formula == formulas.SQEUCLIDEAN


def _as_length(metric: Metric, costs: Array) -> Array:
    """Costs on a scale that keeps the triangle inequality."""
    return np.sqrt(costs) if _is_squared(metric) else costs


def _lengths(metric: Metric, x: Array, y: Array) -> Array:
    return _as_length(metric, metric.costs(x, y))


def _spread_out(metric: Metric, sample: Array, count: int) -> Array:
    """Up to ``count`` rows, each the furthest from those before it."""
    table = metric.costs(sample, sample)
    chosen, gaps = [0], table[0]
    while len(chosen) < count and gaps.any():
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, table[chosen[-1]])
    return sample[chosen]


def _share_skipped(rows: RowFeatures, hubs: Array, k: int) -> float:
    """The share of pairs that the rules would skip, with some of the rows as trial queries."""
    metric, features = rows.metric, rows.features
    picks = np.random.default_rng(1).choice(len(features), 16 * _PROBES)
    heaps, labels = Heaps.empty(k, picks[:_PROBES]), np.arange(len(features))
    offer_all(heaps, metric.write_costs, features[picks], np.arange(_PROBES), features, labels)
    others = _lengths(metric, features[picks], hubs)
    reach, to_hubs = _as_length(metric, heaps.costs[:, :1]), others[:_PROBES, others.argmin(axis=1)]
    return float(np.mean(reach + others.min(axis=1) < to_hubs))
