"""d_NT of a large pair: from moments, by sorting or by convolution if possible, else arc by arc."""

import math

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics.kernels.costs import CITYBLOCK, EUCLIDEAN, PANEL, SQEUCLIDEAN
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels.naive import NAIVE_ROOM
from dasksim.solvers.kernels.rectangles import naive_rows
from dasksim.solvers.kernels.roots import rooted_rows
from dasksim.solvers.lattice import naive_on_lattice
from dasksim.solvers.threads import spread


def naive_cost(geometry: Geometry, p: Array, q: Array, threads: int) -> float:
    """The mean cost between points, for weights that each sum to 1."""
    columns = zip(geometry.x.T, geometry.y.T, strict=True)
    if geometry.rule.formula == SQEUCLIDEAN:
        return math.fsum(_mean_square(x, p, y, q) for x, y in columns)
    if geometry.rule.formula == CITYBLOCK and min(geometry.shape) > 500:
        return math.fsum(_mean_gap(x, p, y, q) for x, y in columns)
    if (convolved := naive_on_lattice(geometry, p, q)) is not None:
        return convolved
    shares, packed = aligned((round_up(len(q), PANEL),)), geometry.packed
    shares[: len(q)], shares[len(q) :] = q, 0

    rows = rooted_rows if packed.formula == EUCLIDEAN else naive_rows
    if packed.formula == EUCLIDEAN:
        packed = packed._replace(formula=SQEUCLIDEAN)

    def part(thread: int, band: tuple[int, int]) -> float:
        return rows(packed, p, *band, shares, aligned((NAIVE_ROOM,)))

    return math.fsum(spread(part, geometry.bands(PANEL), threads))


def _mean_square(x: Array, p: Array, y: Array, q: Array) -> float:
    """Both variances and the squared gap of the means, from an origin at which nothing cancels."""
    heaviest = x[p.argmax()]
    origin = heaviest + np.sum(p * (x - heaviest))
    x, y = x - origin, y - origin
    here, there = np.sum(p * x), np.sum(q * y)
    return float(np.sum(p * (x - here) ** 2) + np.sum(q * (y - there) ** 2) + (here - there) ** 2)


def _mean_gap(x: Array, p: Array, y: Array, q: Array) -> float:
    """Each gap between sorted values, times the weight of the arcs that cross it."""
    values = np.r_[x, y]
    order = values.argsort()
    p, q = (w[order].astype(np.longdouble) for w in (np.r_[p, 0 * q], np.r_[0 * p, q]))
    crossing = (
        p.cumsum()[:-1] * q[::-1].cumsum()[-2::-1] + q.cumsum()[:-1] * p[::-1].cumsum()[-2::-1]
    )
    return float(np.sum(crossing * np.diff(values[order])))
