"""A lower bound on the reduced costs between two clusters of points, in time linear in them.

A convex cost lies above its tangent plane at the clusters' centres. The plane is a sum of a term
for the source and a term for the sink, so each cluster is searched on its own. The bound is tight
to second order, since good potentials have the plane's slope wherever mass moves.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import step
from dasksim.jit.simd import Pointer, advance, fma, least, load, minimum, pointer, splat
from dasksim.metrics.kernels.costs import CHEBYSHEV, CITYBLOCK, EUCLIDEAN, PANEL, SQEUCLIDEAN

CONVEX = EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV


class ClusterArrays(NamedTuple):
    """One side's points in ``panels``, cut into runs of ``length``.

    A row of ``boxes`` is a run's centre and then its width; without boxes there are no bounds.
    ``terms`` is what each point adds to the costs of its arcs, and infinite for padding.
    """

    panels: Array
    terms: Array
    boxes: Array
    length: int


class Clusters(NamedTuple):
    """`ClusterArrays`, as pointers."""

    panels: Pointer
    terms: Pointer
    boxes: Pointer
    length: int
    points: int
    dims: int


@step
def clusters_of(side: ClusterArrays) -> Clusters:
    arrays = pointer(side.panels), pointer(side.terms), pointer(side.boxes)
    return Clusters(*arrays, side.length, len(side.terms), side.boxes.shape[1] - 1)


@step
def _tangent(formula: int, x: Pointer, y: Pointer, dims: int, slope: Pointer) -> float:
    """The cost from x to y, and in ``slope`` a subgradient of it with respect to x."""
    cost, widest = 0.0, 0
    for k in range(dims):
        slope[k] = gap = x[k] - y[k]
        cost += gap * gap if formula <= SQEUCLIDEAN else abs(gap)
        widest = k if abs(gap) > abs(slope[widest]) else widest
    if formula <= SQEUCLIDEAN:
        if formula == EUCLIDEAN:
            cost = math.sqrt(cost) if cost > 1e-280 else 0.0
        factor = 2.0 if formula == SQEUCLIDEAN else 1 / cost if cost else 0.0
        for k in range(dims):
            slope[k] *= factor
        return cost
    cost = cost if formula == CITYBLOCK else abs(slope[widest])
    for k in range(dims):
        slope[k] = np.sign(slope[k]) if formula == CITYBLOCK or k == widest else 0.0
    return cost


@step
def _lowest(side: Clusters, run: int, slope: Pointer, sign: float) -> float:
    """The least over a run of points of their term plus the plane's rise from the centre."""
    dims, lowest = side.dims, splat(np.inf)
    centre = advance(side.boxes, run * (dims + 1))
    for j in range(run * side.length, min((run + 1) * side.length, side.points), PANEL):
        panel = advance(side.panels, j * dims)
        low, high = load(side.terms, j), load(side.terms, j + 8)
        for k in range(dims):
            low = fma(load(panel, k * PANEL) - centre[k], sign * slope[k], low)
            high = fma(load(panel, k * PANEL + 8) - centre[k], sign * slope[k], high)
        lowest = minimum(lowest, minimum(low, high))
    return float(least(lowest))


@step
def tangent_bound(
    formula: int, sources: Clusters, i: int, sinks: Clusters, j: int, slope: Pointer
) -> float:
    """A lower bound between run i of the sources and run j of the sinks, rounding allowed for."""
    dims = sources.dims
    if dims < 0:
        return -np.inf
    x, y = advance(sources.boxes, i * (dims + 1)), advance(sinks.boxes, j * (dims + 1))
    cost, steepness = _tangent(formula, x, y, dims, slope), 0.0
    for k in range(dims):
        steepness += abs(slope[k])
    low, high = _lowest(sources, i, slope, 1.0), _lowest(sinks, j, slope, -1.0)
    size = cost + steepness * (x[dims] + y[dims]) + abs(low) + abs(high)
    return float(cost + low + high - size * (dims + 4) * 2.0**-51)
