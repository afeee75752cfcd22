"""Comparing hyperclustered sets: the plain estimate, and bounds for the sets behind them.

Each hypercluster has two extras, in the units of the metric. Its points lie within a mean cost
``slack`` of points that have the centre as their centroid and ``spread`` as their root-mean-square
distance from it. Only a Euclidean metric gives a spread.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dasksim import solvers
from dasksim.cells.cloud import lift
from dasksim.cells.space import EUCLIDEAN, rows_of_block
from dasksim.core.block import Array, Block
from dasksim.errors import InputError
from dasksim.intervals.bounds import ratio
from dasksim.intervals.policy import Policy
from dasksim.metrics import Metric


def is_reduced(metric: Metric, *reductions: Mapping[str, Any] | None) -> bool:
    """Whether any side is hyperclustered; refuses one whose bounds are in another metric."""
    for reduction in filter(None, reductions):
        if reduction["metric"] != metric.spec:
            raise InputError(
                f"these sets were hyperclustered under the metric {reduction['metric']:.100}, and "
                f"bound nothing under {metric!r}: pass the same metric, or hypercluster again"
            )
    return any(reductions)


def compare(policy: Policy, a: Block, b: Block, rows: Array, columns: Array) -> Array:
    """The `dasksim.intervals.proof.VALUES` of pairs of sets, as a (7, pairs) array."""
    metric = policy.metric
    distance, cost, naive = solvers.solve_pairs(a, b, rows, columns, metric, policy.solver)
    lower, upper = np.zeros(len(rows)), np.ones(len(rows))
    least, most = np.zeros(len(rows)), np.full(len(rows), np.inf)
    if metric.true_metric:
        slack, spread = (
            _mean(a, key)[rows] + _mean(b, key)[columns] for key in ("slack", "spread")
        )
        least, most, most_naive = cost - spread, cost, naive
        if spread.any():
            x, y = _lifted(metric, a, 0), _lifted(metric, b, 1)
            _, most, most_naive = solvers.solve_pairs(x, y, rows, columns, EUCLIDEAN, policy.solver)
            least = np.maximum(least, _centroid_gaps(x, y, rows, columns))
        slack += 2 * (_rounding(metric, a)[rows] + _rounding(metric, b)[columns])
        lower, upper = ratio((least - slack, most + slack), (naive - slack, most_naive + slack))
        blurred = slack + spread > 0
        lower = np.where(blurred, np.minimum(lower, distance), distance)
        upper = np.where(blurred, np.maximum(upper, distance), distance)
        least, most = np.clip(least - slack, 0, cost), np.maximum(most + slack, cost)
    return np.stack([distance, cost, naive, lower, upper, least, most])


def _mean(block: Block, extra: str) -> Array:
    """Each set's mean of an extra, which is 0 for a set that was not reduced."""
    if extra not in block.fields:
        return np.zeros(len(block))
    return np.add.reduceat(block.shares() * block.fields[extra], block.offsets[:-1])


def _rounding(metric: Metric, block: Block) -> Array:
    """How far rounding in features may have moved the points behind each set, on average."""
    sizes = np.abs(rows_of_block(metric, block)).max(axis=1)
    sizes += block.fields.get("spread", 0) + block.fields.get("slack", 0)
    means = np.add.reduceat(block.shares() * sizes, block.offsets[:-1])
    return np.array([metric.rounding(size) for size in means.tolist()])


def _lifted(metric: Metric, block: Block, side: int) -> Block:
    rows = lift(metric.features(block), block.fields.get("spread", np.zeros(1)), side)
    return Block.of(rows, block.weights, block.offsets, block.names)


def _centroid_gaps(x: Block, y: Block, rows: Array, columns: Array) -> Array:
    """The distances between centroids, each found in two steps so that no digit is lost."""
    pivots, offsets = [], []
    for block, chosen in (x, rows), (y, columns):
        shares, points, starts = block.shares(), block.points[:, :-2], block.offsets[:-1]
        pivot = np.add.reduceat(points * shares[:, None], starts)
        gaps = points - np.repeat(pivot, block.counts, axis=0)
        pivots.append(pivot[chosen])
        offsets.append(np.add.reduceat(gaps * shares[:, None], starts)[chosen])
    between = (pivots[0] - pivots[1]) + (offsets[0] - offsets[1])
    return np.hypot.reduce(np.abs(between), axis=1)  # type: ignore[no-any-return]


def withhold(
    policy: Policy, values: Array, a: Block, b: Block, rows: Array, columns: Array
) -> list[str]:
    """Make NaN the estimates that miss a tolerance which was asked for, and say why for each."""
    if policy.tolerance in ("auto", 0):
        return []
    distance, lower, upper = values[0], values[3], values[4]
    short = np.flatnonzero(np.maximum(distance - lower, upper - distance) > policy.allowed)
    values[:2, short] = np.nan
    return [
        f"{a.title(rows[k])} against {b.title(columns[k])}: their hyperclusters prove only that "
        f"d_S lies in [{lower[k]:.4f}, {upper[k]:.4f}], which is too wide for a tolerance of "
        f"{policy.allowed:g}. Pass the original sets with the tolerance, or leave it out to get "
        "the plain estimate"
        for k in short
    ]
