"""Which coordinates, and which points, carry the cost between two sets."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dasksim import solvers
from dasksim.api.gate import admit, run_exactly
from dasksim.api.shuffling import dealt_again
from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.core.integers import halves
from dasksim.core.pointset import PointSet
from dasksim.metrics import Metric, MetricLike
from dasksim.metrics.binary import BinaryMetric
from dasksim.metrics.minkowski import Minkowski, SquaredEuclidean
from dasksim.solvers.base import ONLY

# Flows are split among the coordinates in batches of about this many values.
_BATCH_VALUES = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The cost of the optimal plan between two sets, in parts.

    Attributes
    ----------
    cost : d_KW
    by_coordinate : Series with each coordinate's part of it
    by_point : an (n,) and an (m,) array, with the cost of moving each point of either set
    shift : Series with how far the plan moves mass along each coordinate, on balance
    sets : the two sets, in memory
    """

    cost: float
    by_coordinate: pd.Series
    by_point: tuple[Array, Array]
    shift: pd.Series
    sets: tuple[PointSet, PointSet]
    _settings: tuple[Metric, str, int]

    @cached_property
    def floor(self) -> pd.Series:
        """``by_coordinate`` from sampling alone: with the points dealt out again, solved anew.

        Between samples, a coordinate that merely varies much has a large part. One that differs
        has a part above this.
        """
        metric, solver, seed = self._settings
        held = [each.weights > 0 for each in self.sets]
        points = np.concatenate([s.points[kept] for s, kept in zip(self.sets, held, strict=True)])
        shares = np.concatenate([s.weights[kept] for s, kept in zip(self.sets, held, strict=True)])
        equal = all(each.raw_weights is None for each in self.sets)
        offsets = np.array([0, held[0].sum(), len(points)])
        pair = Block.of(points, None if equal else shares, offsets, ("a", "b"))
        dealt = dealt_again(pair, np.random.default_rng(seed))
        a, b = dealt.take(ONLY), dealt.take(ONLY + 1)
        parts, _ = _split(a, b, metric, solvers.solve_plan(a, b, metric, solver))
        return pd.Series(parts, self.by_coordinate.index, name="floor")

    def to_dataframe(self) -> pd.DataFrame:
        """Each coordinate's ``cost``, ``floor`` and ``shift``; the most above its floor first."""
        table = pd.concat([self.by_coordinate, self.floor, self.shift], axis=1)
        return table.iloc[np.argsort((self.floor - self.by_coordinate).to_numpy(), kind="stable")]

    def __repr__(self) -> str:
        largest = self.by_coordinate.nlargest(5) / (self.cost or 1)
        parts = ", ".join(f"{name} {share:.0%}" for name, share in largest.items())
        return f"<Explanation: d_KW = {self.cost:.4g}; {parts}{', ...' * (len(self.shift) > 5)}>"


def explain(
    a: Any,
    b: Any,
    *,
    metric: MetricLike = "euclidean",
    solver: str = "native",
    seed: int = 0,
    progress: bool = False,
) -> Explanation:
    """Split d_KW among the coordinates, and among the points of each set.

    A point's part is the cost of its flows in the optimal plan. The cost of a flow is shared in
    proportion to each coordinate's term in the metric: its squared difference for the Euclidean
    one. Under a metric without such terms, that is the squared cost of changing it alone.

    Parameters
    ----------
    a, b, metric, solver, progress
        As for `transport`. Weights are masses.
    seed : int
        For the ``floor``.

    Returns
    -------
    Explanation
        ``by_coordinate``, and each array of ``by_point``, sum to its ``cost``.

    See Also
    --------
    dasksim.plot.explanation : draws it

    Examples
    --------
    >>> result = explain([[0, 0], [10, 0]], [[3, 4], [10, 1]])
    >>> result.cost, result.by_coordinate.round(2).tolist(), result.by_point[0].tolist()
    (3.0, [0.9, 2.1], [2.5, 0.5])
    """
    a, b, metric = admit(a, b, metric)
    first, second, plan = run_exactly(_solve, a, b, metric, solver, progress)
    parts, costs = _split(first, second, metric, plan)
    columns = a.columns or b.columns
    index = pd.Index(columns or range(a.dims), name="coordinate")
    by_point = np.bincount(plan.rows, costs, len(a)), np.bincount(plan.columns, costs, len(b))
    sets = PointSet.trusted(first.fields, columns), PointSet.trusted(second.fields, columns)
    origin = first.points[0]
    mean, other_mean = (s.shares() @ _difference(s.points, origin) for s in (first, second))
    shift = pd.Series(other_mean - mean, index, name="shift")
    by_coordinate = pd.Series(parts, index, name="cost")
    return Explanation(plan.cost, by_coordinate, by_point, shift, sets, (metric, solver, seed))


def _solve(a: Block, b: Block, *how: Any) -> tuple[Block, Block, solvers.Plan]:
    return a, b, solvers.solve_plan(a, b, *how)


def _split(a: Block, b: Block, metric: Metric, plan: solvers.Plan) -> tuple[Array, Array]:
    """The cost of a plan by coordinate, and by flow."""
    metric, _ = next(metric.localized(a, b, ONLY, ONLY))
    terms_of = _power_terms if isinstance(metric, Minkowski | SquaredEuclidean) else _probed_terms
    dims = a.points.shape[1]
    parts, costs, step = np.zeros(dims), plan.mass.copy(), max(_BATCH_VALUES // dims, 1)
    for start in range(0, len(costs), step):
        flows = slice(start, start + step)
        lengths, terms = terms_of(metric, a.points[plan.rows[flows]], b.points[plan.columns[flows]])
        costs[flows] *= lengths
        terms[~terms.any(axis=1)] = 1
        parts += costs[flows] @ (terms / terms.sum(axis=1, keepdims=True))
    return parts, costs


def _power_terms(metric: Metric, x: Array, y: Array) -> tuple[Array, Array]:
    """The cost from each row of ``x`` to that of ``y``, and its terms on any scale."""
    gaps = np.abs(_difference(x, y))
    if not isinstance(metric, Minkowski):
        return (gaps**2).sum(axis=1), gaps**2
    terms = _relative(gaps) ** metric.p  # under the maximum norm, 1 for the largest and else 0
    return gaps.max(axis=1) * terms.sum(axis=1) ** (1 / metric.p), terms


def _probed_terms(metric: Metric, x: Array, y: Array) -> tuple[Array, Array]:
    """As `_power_terms`, from the costs of changing one coordinate at a time."""
    lengths, terms = np.empty(len(x)), np.zeros(x.shape)
    for flow, (start, end) in enumerate(zip(x, y, strict=True)):
        checkpoint()
        (changed,) = np.nonzero(start != end)
        steps = np.where(changed[:, None] == np.arange(len(start)), end, start)
        features = _features(metric, np.vstack([start, end, steps]))
        (costs,) = metric.costs(features[:1], features[1:])
        lengths[flow], terms[flow, changed] = costs[0], costs[1:]
    is_square = getattr(metric, "degree", 1) == 2 or isinstance(metric, BinaryMetric)
    return lengths, _relative(terms) ** (1 if is_square else 2)


def _relative(terms: Array) -> Array:
    """Each row over its largest, so that no power of it overflows."""
    relative: Array = terms / np.maximum(terms.max(axis=1, keepdims=True), math.ulp(0))
    return relative


def _features(metric: Metric, points: Array) -> Array:
    return metric.features(Block.of(points, None, np.array([0, len(points)]), ("a",)))


def _difference(left: Array, right: Array) -> Array:
    """``left - right`` as float64, with no large integer rounded first."""
    (left_high, left_low), (right_high, right_low) = halves(left), halves(right)
    return (left_high - right_high) + (left_low - right_low)
