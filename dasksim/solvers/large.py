"""The optimum for integer masses, by the method that suits the points, to the precision asked."""

from collections.abc import Callable

import numpy as np

from dasksim.core.block import Array
from dasksim.solvers.basis import Optimum, Report
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels.tree import ceiling_of
from dasksim.solvers.line import north_west_corner, optimum_on_line
from dasksim.solvers.multiscale import Resolution
from dasksim.solvers.refine import refine

_HEADROOM = 16  # of a lowered ceiling, over the dearest arc that a plan uses


def optimise(
    geometry: Geometry,
    supply: Array,
    demand: Array,
    precise: Callable[[float, float], bool],
    report: Report,
) -> Optimum:
    """Solve for positive integer masses of equal totals, until ``precise(cost, error)`` holds."""
    if len(supply) < len(demand):
        return optimise(geometry.swapped(), demand, supply, precise, report).swapped()
    found = optimum_on_line(geometry, supply, demand)
    if found and (not found.error or precise(found.arcs.mean_cost, found.error)):
        return found
    rows, columns = geometry.spatial_order(geometry.x), geometry.spatial_order(geometry.y)
    problem = geometry.take(rows, columns), supply[rows], demand[columns]
    return _at_any_scale(*problem, precise, report).unsorted(rows, columns)


def _at_any_scale(
    geometry: Geometry,
    supply: Array,
    demand: Array,
    precise: Callable[[float, float], bool],
    report: Report,
) -> Optimum:
    """Where far points make ticks too coarse, cut off the costs that no good plan pays.

    A plan that is optimal for the lowered costs, and uses none of them, is optimal.
    """
    largest, floor = geometry.largest(), 0.0
    ceiling = ceiling_of(
        min(largest, _HEADROOM * _dearest_outward(geometry, supply, demand) or largest)
    )
    while True:
        level = Resolution(geometry, supply, demand, ceiling, report)
        found = level.optimum()
        dearest = found.arcs.cost.max()
        if not dearest:
            return found._replace(u=np.zeros_like(found.u), v=np.zeros_like(found.v), error=0.0)
        if precise(found.arcs.mean_cost, found.error):
            return found
        if dearest > ceiling:
            ceiling = floor = ceiling_of(min(_HEADROOM * dearest, largest))
        elif (lower := max(ceiling_of(_HEADROOM * dearest), floor)) < ceiling:
            ceiling = lower
        else:
            return refine(level)


def _dearest_outward(geometry: Geometry, supply: Array, demand: Array) -> float:
    """The dearest arc of a plan that ships from the middle outward, and so pairs off outliers."""
    middle = np.median(geometry.x[:: 1 + len(supply) // 100], axis=0)
    rows, columns = (
        abs(side - middle).max(axis=1).argsort(kind="stable") for side in (geometry.x, geometry.y)
    )
    i, j, flow = north_west_corner(supply[rows], demand[columns])
    return float(geometry.costs_of(rows[i[flow > 0]], columns[j[flow > 0]]).max())
