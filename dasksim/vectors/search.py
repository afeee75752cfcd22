"""Three exact searches of one block of rows, which find the same neighbours.

`Scan` tries every row. `Groups` skips rows by the two reduction rules, and `Tree` leaves those
rules to SciPy's k-d tree.
"""

from itertools import pairwise

import numpy as np

from dasksim.block import Array
from dasksim.kernels import costs as formulas
from dasksim.kernels.matrices import plain
from dasksim.kernels.memory import aligned
from dasksim.kernels.neighbors import Heaps, offer, offer_candidates, sort_heaps
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.vectors.tiles import Side

_STRIP = 512  # the side of a square of costs that is made at once
_NO_ROW = 2**62
_SLACK = 1 + 1e-9  # rounding must never rule out a true neighbour

_TREE_BUILD_SECONDS = 2e-7  # for each row
_MOST_TREE_DIMS = 16
_MOST_CANDIDATES = 2**22  # that are asked of a tree at once

_ROWS_IN_GROUP, _FEWEST_GROUPS, _MOST_GROUPS = 128, 8, 512
_SHELL = 256  # rows of a group that are tried or skipped together
_PROBES = 32
_SHORTEST_GROUPED = 0.02  # seconds of scanning below which grouping cannot pay


class Scan:
    """Every query against every row, a strip at a time."""

    def __init__(self, rows: Side) -> None:
        self.rows, self.metric, self.features = rows, rows.metric, plain(rows.features)

    def nearest(self, queries: Side, k: int, excluded: Array) -> Heaps:
        """Each query's ``k`` best rows, in order, but for the row that is ``excluded`` for it."""
        x = plain(self.rows.features_of(queries))
        heaps = Heaps(np.full((len(x), k), np.inf), np.full((len(x), k), _NO_ROW), excluded)
        self._search(x, heaps)
        sort_heaps(heaps)
        return heaps

    def _search(self, x: Array, heaps: Heaps) -> None:
        self._scan(x, heaps, np.arange(len(x)), slice(None))

    def _scan(self, x: Array, heaps: Heaps, queries: Array, span: slice) -> None:
        """Offer a run of rows to some of the queries."""
        y = self.features[span]
        if not len(queries) or not len(y):
            return
        labels = self._labels(span)
        width = min(len(y), _STRIP**2 // min(len(queries), _STRIP))
        height = min(len(queries), _STRIP**2 // width)
        room = aligned((height * width,))
        for top in range(0, len(queries), height):
            some = queries[top : top + height]
            points = x[some]
            for left in range(0, len(y), width):
                part = slice(left, left + width)
                costs = room[: len(some) * len(y[part])].reshape(len(some), -1)
                self.metric.write_costs(points, y[part], costs)
                offer(heaps, some, labels[part], costs)

    def _labels(self, span: slice) -> Array:
        return np.arange(len(self.features))[span]


class Groups(Scan):
    """Rows grouped around some of them, the hubs.

    Let L be a query z's k-th distance so far. A row x with the hub h cannot be nearer if
    ``L + d(x, h) < d(z, h)``: the second rule. With the group's radius for ``d(x, h)`` that is the
    first. Rows are in order of ``d(x, h)``, and are skipped in shells.
    """

    def __init__(self, rows: Side, hubs: Array) -> None:
        super().__init__(rows)
        self.hubs = hubs
        runs = range(0, len(self.features), 8 * _STRIP)
        spokes = (_lengths(self.metric, self.features[at : at + runs.step], hubs) for at in runs)
        homes, radii = np.hstack([(each.argmin(axis=1), each.min(axis=1)) for each in spokes])
        self.order = np.lexsort((-radii, homes))
        self.features, self.radii = self.features[self.order], radii[self.order]
        self.starts = np.searchsorted(homes[self.order], np.arange(len(hubs) + 1)).tolist()

    def _search(self, x: Array, heaps: Heaps) -> None:
        step = _MOST_CANDIDATES // len(self.hubs)
        for top in range(0, len(x), step):
            spokes = _lengths(self.metric, self.hubs, x[top : top + step])
            homes = spokes.argmin(axis=0)
            groups = list(enumerate(pairwise(self.starts)))
            for hub, (start, stop) in groups:  # a query's own group first, for a small L
                self._scan(x, heaps, top + np.flatnonzero(homes == hub), slice(start, stop))
            for hub, (start, stop) in groups:
                left = np.flatnonzero(homes != hub)
                for first in range(start, stop, _SHELL):
                    reach = _as_length(self.metric, heaps.costs[top + left, 0]) + self.radii[first]
                    left = left[spokes[hub, left] <= reach * _SLACK]
                    self._scan(x, heaps, top + left, slice(first, min(first + _SHELL, stop)))

    def _labels(self, span: slice) -> Array:
        return self.order[span]


class Tree(Scan):
    """Candidates from a k-d tree of the features, ranked by the metric's own costs."""

    metric: FormulaMetric

    def __init__(self, rows: Side) -> None:
        from scipy.spatial import cKDTree

        super().__init__(rows)
        self.tree = cKDTree(self.features, balanced_tree=False, compact_nodes=False)

    def _search(self, x: Array, heaps: Heaps) -> None:
        """Ask for more candidates until every other row is proven to be further than the k-th."""
        left, k = _in_space_order(x), heaps.costs.shape[1]
        count = k + 1 + int(heaps.excluded.max() >= 0)
        most = 0 if self.metric.shift(x, self.features) else min(len(self.features), 64 * count)
        while len(left) and count <= most:
            step = max(_MOST_CANDIDATES // count, 1)
            parts = (left[start : start + step] for start in range(0, len(left), step))
            left = np.concatenate([self._unsettled(x, heaps, part, count) for part in parts])
            heaps.costs[left], heaps.indices[left] = np.inf, _NO_ROW
            count *= 4
        self._scan(x, heaps, left, slice(None))

    def _unsettled(self, x: Array, heaps: Heaps, queries: Array, count: int) -> Array:
        formula, parameter = self.metric.formula, self.metric.parameter
        gaps, candidates = self.tree.query(x[queries], count, p=_tree_norm(self.metric))
        work = aligned((formulas.ROWS * formulas.PANEL + 2 * formulas.PANEL * x.shape[1],))
        offer_candidates(heaps, queries, candidates, formula, parameter, x, self.features, work)
        beyond = gaps[:, -1]  # no other row is nearer than this in the tree's norm
        if formula == formulas.SQEUCLIDEAN:
            beyond = beyond**2
        elif formula == formulas.HAVERSINE:
            beyond = 2 * parameter * np.arcsin(np.minimum(beyond / 2 / _SLACK, 1))
        unsettled: Array = queries[beyond <= heaps.costs[queries, 0] * _SLACK]
        return unsettled


def choose_search(rows: Side, queries: int, k: int) -> Scan:
    """The search that should be quickest for this many queries."""
    metric, (count, dims) = rows.metric, rows.features.shape
    if tree_seconds(metric, dims, queries, count, k) is not None:
        return Tree(rows)
    groups = min(count // max(_ROWS_IN_GROUP, 4 * k), queries // 16, _MOST_GROUPS)
    is_long = queries * count * metric.cost_seconds(rows.block.points.shape[1]) > _SHORTEST_GROUPED
    if (metric.true_metric or _is_squared(metric)) and groups >= _FEWEST_GROUPS and is_long:
        sample = np.random.default_rng(0).choice(count, 4 * groups, replace=False)
        hubs = _spread_out(metric, rows.features[sample], groups)
        if _share_skipped(rows, hubs, k) > 0.5:
            return Groups(rows, hubs)
    return Scan(rows)


def tree_seconds(metric: Metric, dims: int, queries: int, rows: int, k: int) -> float | None:
    """Rough time of one query of a k-d tree; None if there can be no tree, or it would not pay."""
    if not isinstance(metric, FormulaMetric) or dims > _MOST_TREE_DIMS:
        return None
    if metric.formula in (formulas.SQEUCLIDEAN, formulas.HAVERSINE) and not metric.affine:
        dims = max(dims - 2, 1)  # directions lie on a surface among their features
    query = (2e-7 + 3e-8 * k) * 1.7**dims
    scan = rows * metric.cost_seconds(dims) + 1e-7 * k
    return query if query + rows * _TREE_BUILD_SECONDS / queries < scan else None


def _tree_norm(metric: FormulaMetric) -> float:
    """A p-norm that the tree is quick at, and that is no greater than the metric's."""
    if metric.formula in (formulas.SQEUCLIDEAN, formulas.HAVERSINE, formulas.EUCLIDEAN):
        return 2
    return next(p for p in (1, 2, np.inf) if p >= metric.parameter)


def _in_space_order(x: Array) -> Array:
    """An order in which each query walks much the same branches as the one before."""
    from scipy.spatial import cKDTree

    order: Array = cKDTree(x, leafsize=32, balanced_tree=False, compact_nodes=False).indices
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


def _share_skipped(rows: Side, hubs: Array, k: int) -> float:
    """The share of pairs that the rules would skip, with some of the rows as trial queries."""
    metric, features = rows.metric, rows.features
    picks = np.random.default_rng(1).choice(len(features), 16 * _PROBES)
    probes, others = features[picks[:_PROBES]], _lengths(metric, features[picks], hubs)
    reach = np.partition(_lengths(metric, probes, features), k, axis=1)[:, k, None]
    spokes = others[:_PROBES, others.argmin(axis=1)]
    return float(np.mean(reach + others.min(axis=1) < spokes))
