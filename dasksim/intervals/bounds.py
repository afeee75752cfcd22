"""What is proven of a pair, and the bounds that follow from its cells alone."""

import math
from typing import NamedTuple

import numpy as np

from dasksim.cells.cloud import Cloud
from dasksim.cells.space import Space
from dasksim.core.block import Array
from dasksim.intervals.policy import FAILURE_PROBABILITY

#: Minus the log of each sampled bound's chance to fail. A pair has at most 32 of them, counting
#: as two each end of d_NT, and as three each c-transform.
LOG_ODDS = math.log(32 / FAILURE_PROBABILITY)


class Interval(NamedTuple):
    """Two ends between which a cost lies."""

    low: float = 0.0
    high: float = np.inf

    def narrowed(self, low: float = 0.0, high: float = np.inf) -> "Interval":
        """The interval after another proof. A bound that overflowed to NaN proves nothing."""
        return Interval(float(np.fmax(self.low, low)), float(np.fmin(self.high, high)))

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


def ratio(cost: tuple[Array, Array], naive: tuple[Array, Array]) -> tuple[Array, Array]:
    """The two ends of d_S, from those of d_KW and d_NT. 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        lower = np.where(cost[0] > 0, np.divide(cost[0], naive[1]), 0.0)
        upper = np.where(cost[1] > 0, np.divide(cost[1], np.maximum(naive[0], 0)), 0.0)
    upper = np.minimum(upper, 1.0)
    return np.minimum(lower, upper), upper


def centroid_gap(space: Space, a: Cloud, b: Cloud) -> tuple[Array, float]:
    """Under a norm: from the centroid of ``b`` to that of ``a``, and the bound on d_KW it gives."""
    pivot = a.rows[a.mass.argmax()]
    x, y = a.rows - pivot, b.rows - pivot
    gap = (a.mass @ x - b.mass @ y)[None]
    rounding = 1e-13 * (a.mass @ np.abs(x) + b.mass @ np.abs(y))[None]
    length, error = (float(space.paired(each, 0 * each)[0]) for each in (gap, rounding))
    return gap, length - error - a.slack - b.slack


def naive_bounds(space: Space, a: Cloud, b: Cloud) -> Interval:
    """d_NT lies between its values for the bare centres and for the lifted ones."""

    def mean_cost(x: Array, y: Array) -> float:
        return float(sum(a.mass[run] @ (costs @ b.mass) for run, costs in space.strips(x, y)))

    low = mean_cost(a.rows, b.rows)
    high = low if a.spread is None else mean_cost(a.lifted(0), b.lifted(1))
    slack = a.slack + b.slack
    return Interval().narrowed(low - slack, high + slack)
