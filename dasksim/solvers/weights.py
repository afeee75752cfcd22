"""Weights that 64 bits cannot hold, such as one of 1e-30 on a point that is far away.

They become Python integers. The simplex runs on their leading bits, and then again, scaled up, on
the mass whose route is not yet certain.
"""

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import SolverError
from dasksim.metrics.kernels.costs import SPARE
from dasksim.solvers.basis import Flows, Optimum, Report
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels.proof import error_bound
from dasksim.solvers.large import optimise

_PRECISION = 1e-13  # relative to the total cost


def solve_exactly(geometry: Geometry, p: Array, q: Array, report: Report) -> Flows:
    """Solve for positive weights exactly as given, on any scale."""
    supply, demand = _integers(p), _integers(q)
    supply, demand = supply * demand.sum(), demand * supply.sum()
    whole, largest, cost = supply.sum(), geometry.largest(), 0.0
    parts, first = [], None
    while (left := supply.sum()) and left / whole * largest >= _PRECISION * cost:
        shift = max(0, left.bit_length() - 60)
        rows, columns, optimum = _solve_leading_bits(
            geometry, supply >> shift, demand >> shift, report
        )
        first = first or optimum.flows(1.0).renumbered(rows, columns)
        arcs = optimum.arcs
        # Masses this close to the true ones have an optimal plan this close to a true one.
        doubt = 2 * (len(supply) + len(demand)) if shift else 0
        sure = arcs.flow > doubt
        flow = (arcs.flow[sure] - doubt).astype(object) << shift
        i, j = rows[arcs.rows[sure]], columns[arcs.columns[sure]]
        np.subtract.at(supply, i, flow)
        np.subtract.at(demand, j, flow)
        mass = (flow / whole).astype(float)
        cost += float(np.sum(mass * arcs.cost[sure]))
        parts.append((i, j, mass))
    assert first is not None
    i, j, mass = map(np.concatenate, zip(*parts, strict=True))
    underflow = error_bound(0.0, 0.0, 0.0, geometry.rule.degree)
    if cost * _PRECISION < underflow and _are_apart(geometry, geometry.x[i], geometry.y[j]):
        raise SolverError("its distances span more than the range of float64")
    return first._replace(cost=cost, rows=i, columns=j, mass=mass)


def _are_apart(geometry: Geometry, x: Array, y: Array) -> bool:
    """Whether the arc from some row of ``x`` to the same row of ``y`` should cost anything."""
    real = (x[:, -1] + y[:, -1] == 0) if geometry.rule.formula & SPARE else slice(None)
    return bool((x[real] != y[real]).any())


def _integers(weights: Array) -> Array:
    """Python integers in exactly the proportions of the weights."""
    fraction, exponent = np.frexp(weights)
    digits = np.ldexp(fraction, 53).astype(np.int64).astype(object)
    integers: Array = digits << (exponent - exponent.min()).astype(object)
    return integers // np.gcd.reduce(integers)  # type: ignore[no-any-return]


def _solve_leading_bits(
    geometry: Geometry, supply: Array, demand: Array, report: Report
) -> tuple[Array, Array, Optimum]:
    """The rows and columns that have mass, and their optimum; the heaviest evens the totals."""
    rows, columns = np.flatnonzero(supply), np.flatnonzero(demand)
    supply, demand = supply[rows].astype(np.int64), demand[columns].astype(np.int64)
    surplus = int(supply.sum() - demand.sum())
    heavier = supply if surplus > 0 else demand
    heavier[heavier.argmax()] -= abs(surplus)
    return rows, columns, optimise(geometry.take(rows, columns), supply, demand, _precise, report)


def _precise(cost: float, error: float) -> bool:
    return error <= 100 * _PRECISION * cost
