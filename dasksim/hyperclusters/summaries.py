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
from dasksim.errors import InputError, ToleranceError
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
    """distance, kantorovich, naive, lower and upper for pairs of sets, as a (5, pairs) array."""
    metric = policy.metric
    distance, cost, naive = solvers.solve_pairs(a, b, rows, columns, metric, policy.solver)
    lower, upper = np.zeros(len(rows)), np.ones(len(rows))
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
    values = np.stack([distance, cost, naive, lower, upper])
    if policy.tolerance not in ("auto", 0):
        _check_tolerance(policy.allowed, values, a, b, rows, columns)
    return values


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


def _check_tolerance(
    allowed: float, values: Array, a: Block, b: Block, rows: Array, columns: Array
) -> None:
    distance, _, _, lower, upper = values
    errors = np.maximum(distance - lower, upper - distance)
    if len(errors) and errors[worst := errors.argmax()] > allowed:
        raise ToleranceError(
            f"{a.title(rows[worst])} against {b.title(columns[worst])}: their hyperclusters prove "
            f"only that d_S lies in [{lower[worst]:.4f}, {upper[worst]:.4f}], which is too wide "
            f"for a tolerance of {allowed:g}. Pass the original sets with the tolerance, or leave "
            "it out to get the plain estimate"
        )
