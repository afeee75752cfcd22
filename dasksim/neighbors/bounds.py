"""Proven lower bounds on the distances between two blocks, far cheaper than a cost matrix.

They need costs that are a p-norm of the difference of features, or the square of the Euclidean
one. Each bounds d_KW from below and d_NT from above; none uses a triangle inequality on d_S.
"""

import math
from functools import cache, cached_property

import numpy as np

from dasksim.core.block import Array, Block, offsets_of
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics import Metric, SquaredEuclidean
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels import costs
from dasksim.neighbors.kernels import bounds
from dasksim.neighbors.kernels.ascent import (
    COLUMN_STATE_ROWS,
    COLUMNS,
    ROWS,
    Panels,
    ascend,
    fill_panels,
)
from dasksim.neighbors.kernels.bounds import CELLS, ScaledPoints

_ORDERS = {costs.EUCLIDEAN: 2, costs.SQEUCLIDEAN: 2, costs.CITYBLOCK: 1, costs.CHEBYSHEV: math.inf}
# Projections use up to this many axes. In more dimensions they see little but the centroids.
_AXES, _COSTS_PER_AXIS = 16, 512
# Rows of each block that place the origin and the cells.
_SAMPLE = 128
# Sets smaller than this, on average, are cheaper to solve than to project or pack.
_FEWEST_POINTS = 6
# Passes of dual ascent over a pair's costs, and the most costs that are held between passes.
_PASSES, _HELD_COSTS = 10, 2**21
_VALUES_A_CALL = 2**32
# Sorting along an axis takes as long as this many projections on it.
_SORTING = 32
# How high above the cutoff a ceiling on costs is put, where all the mass stays behind.
_CEILING = 0.8


def norm_order(metric: Metric) -> float | None:
    """The p for which costs are the p-norm of a difference, or its square, if there is one."""
    if not isinstance(metric, FormulaMetric):
        return None
    if metric.formula == costs.MINKOWSKI and metric.parameter >= 1:
        return metric.parameter
    return _ORDERS.get(metric.formula)


class Bounds:
    """Lower bounds between the sets of two blocks: on d_S, or on d_KW unless ``relative``.

    ``metric`` has a `norm_order`. With a ``power``, they are on the root of the least mean of that
    power of the costs, which must come to a power of the norm from 1 up. That rises with the power,
    so the bounds here are those for the first or the second.
    """

    def __init__(
        self, a: Block, b: Block, metric: Metric, relative: bool, power: float = 1
    ) -> None:
        order = norm_order(metric)
        assert order is not None
        assert isinstance(metric, FormulaMetric)
        self._order, self._relative = order, relative
        self._degree = 2 if metric.formula == costs.SQEUCLIDEAN else 1
        self._squared = order == 2 and self._degree * power >= 2
        # Each list below has an entry for a, at 0, and for b, at -1.
        blocks = [a] if a is b else [a, b]
        features = [np.require(metric.features(each), np.float64, ["C", "W"]) for each in blocks]
        largest = max(max(x.max(), -x.min()) for x in features)
        self._scale = 2.0 ** min(-math.frexp(largest)[1], 1000)
        sample = np.concatenate([x[:: -(-len(x) // _SAMPLE)] for x in features]) * self._scale
        origin = np.median(sample, axis=0)
        self._sample, self._dims = sample - origin, len(origin)
        self._sides = [
            ScaledPoints(x, block.shares(), np.array(block.offsets), self._scale, origin)
            for x, block in zip(features, blocks, strict=True)
        ]
        self._moments = [_moments(side) for side in self._sides]
        self._largest_shape = (
            round_up(int(a.counts.max()), ROWS),
            round_up(int(b.counts.max()), COLUMNS),
        )
        self._has_shape = min(a.counts.mean(), b.counts.mean()) >= _FEWEST_POINTS
        self._costs_per_set = len(a.points) * len(b.points) // (len(a) + len(b))

    @property
    def pairs_a_call(self) -> int:
        """How many pairs `by_ascent` gets through in well under a second."""
        return max(_VALUES_A_CALL // (math.prod(self._largest_shape) * (self._dims + _PASSES)), 1)

    @property
    def can_ascend(self) -> bool:
        """Whether `by_ascent` holds, and is cheap beside a solve."""
        return self._order == 2 and self._dims > 1 and self._has_shape

    def by_projections(self, staying: tuple[Array, Array] | None = None) -> Array:
        """Every pair's bound from transport along axes, or from centroids in high dimensions.

        A plan costs at least the norm of what it costs along each axis. The Euclidean norm is the
        same in any rotated frame, so there the best of several frames counts. ``staying`` has, for
        each side of each pair, the mass that stays behind over the mass that moves.
        """
        squared = self._squared and staying is None
        if self._has_shape and self._dims <= _AXES:
            profiles = self._profiles(squared)
        else:
            profiles = [means[:, None, :, None] for means, _ in self._moments]
        shares = [min(1.0, self._dims ** (1 / self._order - 1 / r)) for r in (1, 2)]
        least = _least_costs(profiles[0], profiles[-1], squared, *shares)
        return self._floor(least - self._leeway(*staying) if staying else least, self._most_naive)

    def by_ascent(
        self, rows: Array, columns: Array, cutoffs: Array, staying: Array | float = 0.0
    ) -> Array:
        """Some pairs' bounds from nearest points, raised by dual ascent to pass their cutoffs.

        Where ``staying`` times as much mass stays as moves, costs are cut off at a ceiling. Moving
        that mass too would add at most the ceiling for each unit of it, which is taken off again.
        """
        a, b = self._panels
        height, width = self._largest_shape
        room = max(min(height * width, _HELD_COSTS), ROWS * width)
        passes = _PASSES if height * width <= room else max(1, _PASSES * 8 // (self._dims + 6))
        most, missed = self._most_naive[rows, columns], np.full(len(rows), np.inf)
        if not self._squared:
            # Each squared cost is too small by at most twice the doubt that was taken off it.
            squares = self._mean_squares[0][rows] + self._mean_squares[-1][columns]
            missed = np.sqrt(2 * self._doubt * squares)
        rounding, power = (height + 16) * 2.0**-23, 1 + self._squared
        factors = np.maximum(cutoffs, 0) ** (1 / self._degree) * (1 + 3 * rounding)
        goals, ceilings = np.array([factors, most, missed, np.inf + most]) ** power, 0.0
        if not self._relative:
            # Scaled costs are far below 1e9, and the more of the mass moves, the farther some goes.
            aims, stays = np.minimum(factors * self._scale, 1e9) ** power, 1 - 1 / (1 + staying)
            ceilings = aims * (1 + _CEILING / np.sqrt(stays + 1e-12)) ** power
            goals[0], goals[1], goals[2] = aims + stays * (ceilings - aims), 1, np.inf
            goals[3] = np.where(stays > 0, ceilings, np.inf)
        least, naive = found = np.empty((2, len(rows)))
        work = aligned((COLUMN_STATE_ROWS * width + room,), np.float32)
        ascend(a, b, np.array([rows, columns]), goals, passes, work, found)
        least *= 1 - 2.0**-20
        least = np.maximum(least + staying * (least - ceilings), 0) ** (1 / power)
        return self._floor(least, np.fmin(most, (naive + missed) * (1 + rounding)))

    def _leeway(self, ours: Array, theirs: Array) -> Array:
        """How much lower each pair's mean norm can be, for the mass that stays behind.

        If r times as much stays as moves, the Cauchy-Schwarz inequality puts the part that moves
        within ``sqrt(r)`` standard deviations of the whole set, in transport cost.
        """
        spread, other_spread = (self._moments[side][1].sum(axis=1) for side in (0, -1))
        widening = max(1.0, self._dims ** (1 / self._order - 1 / 2)) * (1 + 1e-9)
        return np.asarray(
            widening * (np.sqrt(spread[:, None] * ours) + np.sqrt(other_spread * theirs))
        )

    def _floor(self, least: Array, most: Array) -> Array:
        """The bound itself, lowered by more than its own rounding and the solver's."""
        slack = self._dims * (max(self._largest_shape) + 64) * 2.0**-44
        least = np.maximum(least - slack, 0)
        floor: Array
        if self._relative:
            floor = (least / (most + slack)) ** self._degree - 1e-9
        else:
            with np.errstate(over="ignore", under="ignore"):
                floor = (least / self._scale) ** self._degree * (1 - 1e-8) - 1e-300
        return floor

    @cached_property
    def _mean_squares(self) -> list[Array]:
        """For each side, each set's mean squared distance from the origin."""
        return [(means**2 + spread).sum(axis=1) for means, spread in self._moments]

    @cached_property
    def _most_naive(self) -> Array:
        """An upper bound on every d_NT, by Jensen's inequality on the mean squared gaps."""
        (ours, our_spread), (theirs, their_spread) = self._moments[0], self._moments[-1]
        if self._order >= 2:
            spread = our_spread.sum(axis=1)[:, None] + their_spread.sum(axis=1)
            return np.asarray(np.sqrt(SquaredEuclidean().costs(ours, theirs) + spread))
        most = np.zeros((len(ours), len(theirs)))
        for k in range(self._dims):
            spread = our_spread[:, k, None] + their_spread[:, k]
            most += ((ours[:, k, None] - theirs[:, k]) ** 2 + spread) ** (self._order / 2)
        most **= 1 / self._order
        return most

    def _profiles(self, squared: bool) -> list[Array]:
        # Projecting a set must cost little beside the cost matrices that it could spare.
        affordable = min(self._costs_per_set // (_COSTS_PER_AXIS * _SORTING**squared), _AXES)
        frames = _frames(self._dims, max(affordable // self._dims, 1) if self._order == 2 else 1)
        axes = frames.reshape(-1, self._dims)
        positions = np.sort(axes @ self._sample.T, axis=1)
        edges = positions.take(np.arange(CELLS + 1) * (positions.shape[1] - 1) // CELLS, axis=1)
        edges[:, 0], edges[:, -1] = -np.inf, np.inf
        profiles = [np.empty((len(side.offsets) - 1, len(axes), CELLS)) for side in self._sides]
        for side, out in zip(self._sides, profiles, strict=True):
            if squared:
                bounds.fill_quantiles(side, axes, out)
            else:
                bounds.fill_profiles(side, axes, edges, out)
        return [each.reshape(len(each), *frames.shape[:2], CELLS) for each in profiles]

    @property
    def _doubt(self) -> float:
        """The float32 error of a squared cost, relative to its two points' squared lengths."""
        return (self._dims + 16) * 2.0**-23

    @cached_property
    def _panels(self) -> tuple[Panels, Panels]:
        shrink = 1 - self._doubt  # so that no cost comes out too large
        options = shrink, self._squared
        return _pack(self._sides[0], ROWS, *options), _pack(self._sides[-1], COLUMNS, *options)


@cache
def _frames(dims: int, count: int) -> Array:
    """Orthonormal (frames, dims, dims): the coordinate axes, and fixed rotations of them."""
    if dims == 1:
        return np.ones((1, 1, 1))
    if dims == 2:
        angles = np.arange(count) * np.pi / 2 / count
        cos, sin = np.cos(angles), np.sin(angles)
        return np.stack([cos, sin, -sin, cos], axis=1).reshape(count, 2, 2)
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(count, dims, dims))).Q
    turned[0] = np.eye(dims)
    return np.ascontiguousarray(turned)


def _least_costs(a: Array, b: Array, squared: bool, sum_share: float, root_share: float) -> Array:
    """`bounds.fill_least_costs`, with the smaller side laid across the lanes."""
    if len(b) > len(a):
        return _least_costs(b, a, squared, sum_share, root_share).T
    groups = np.arange(round_up(len(b), 8)).reshape(-1, 8).clip(max=len(b) - 1)
    across_lanes = np.ascontiguousarray(np.moveaxis(b[groups], 1, -1))
    least = np.empty((len(a), groups.size))
    bounds.fill_least_costs(
        np.ascontiguousarray(a), across_lanes, squared, sum_share, root_share, least
    )
    return least[:, : len(b)]


def _moments(points: ScaledPoints) -> tuple[Array, Array]:
    means, variances = np.zeros((2, len(points.offsets) - 1, len(points.origin)))
    bounds.fill_moments(points, means, variances)
    return means, variances


def _pack(points: ScaledPoints, width: int, shrink: float, squared: bool) -> Panels:
    offsets = offsets_of(-(-np.diff(points.offsets) // width) * width)
    size = int(offsets[-1])
    shapes = (size, len(points.origin)), (size,), (size,)
    features, squares, shares = (aligned(shape, np.float32) for shape in shapes)
    panels = Panels(features, squares, shares, offsets, squared)
    fill_panels(points, width, shrink, panels)
    return panels
