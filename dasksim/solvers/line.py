"""Sets on a line, or within rounding of one, where shipping in sorted order is optimal."""

import numpy as np

from dasksim.core.block import Array
from dasksim.metrics.kernels.costs import SQEUCLIDEAN
from dasksim.solvers.basis import Arcs, Optimum
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels.tangents import CONVEX

_STRAIGHT = 1e-12  # of the line's length: the most that a point may lie off it


def optimum_on_line(geometry: Geometry, supply: Array, demand: Array) -> Optimum | None:
    """The sorted plan, or None unless the points lie on one line and the cost is convex."""
    if geometry.rule.line:
        return _in_order(geometry, geometry.x[:, 0], supply, geometry.y[:, 0], demand)
    if geometry.rule.formula not in CONVEX:
        return None
    n, points = len(supply), np.concatenate([geometry.x, geometry.y])
    along = points[:, np.ptp(points, axis=0).argmax()]
    low, high = points[along.argmin()], points[along.argmax()]
    if not (length := np.ptp(along)):
        return None
    shares = (along - along.min()) / length
    for some in slice(None, None, 1 + len(points) // 32), slice(None):  # a few refute most sets
        off = abs(points[some] - low - shares[some, None] * (high - low))
        if off.max() > _STRAIGHT * length:
            return None
    # Moving the points onto the line changes the cost of any plan by no more than this.
    moved = 2 * float(np.sum(off.max(axis=0) + 2.0**-50 * abs(high - low)))
    if np.count_nonzero(np.ptp(points, axis=0)) == 1:
        moved = 0.0
    found = _in_order(geometry, along[:n], supply, along[n:], demand)
    if geometry.rule.formula == SQEUCLIDEAN:
        moved *= 2 * found.arcs.mean_cost**0.5 + 3 * moved
    return found._replace(error=2 * moved)


def _in_order(geometry: Geometry, x: Array, supply: Array, y: Array, demand: Array) -> Optimum:
    rows, columns = x.argsort(kind="stable"), y.argsort(kind="stable")
    geometry = geometry.take(rows, columns)
    return staircase(geometry, supply[rows], demand[columns]).unsorted(rows, columns)


def north_west_corner(supply: Array, demand: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and flows of shipping in order. Each arc is one step from the last."""
    levels = np.r_[supply.cumsum()[:-1], demand.cumsum()[:-1]]
    order = levels.argsort(kind="stable")
    down = order < len(supply) - 1
    flow = np.diff(np.r_[0, levels[order], supply.sum()])
    return np.r_[0, down.cumsum()], np.r_[0, (~down).cumsum()], flow


def staircase(geometry: Geometry, supply: Array, demand: Array) -> Optimum:
    """The north-west corner plan. Each step's change in cost is the change in one potential."""
    rows, columns, flow = north_west_corner(supply, demand)
    costs, down, used = geometry.costs_of(rows, columns), np.diff(rows) > 0, flow > 0
    steps = np.diff(costs)
    u, v = np.r_[0, steps[down]].cumsum(), np.r_[costs[0], steps[~down]].cumsum()
    return Optimum(Arcs(rows[used], columns[used], flow[used], costs[used]), u, v, 0.0)
