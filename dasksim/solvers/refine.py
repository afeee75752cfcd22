"""Exact answers where 64 bits are too few: a far outlier, a feather of a weight, near-twin sets.

The same simplex runs again on what its last run could not resolve, scaled up: first on the
reduced costs, computed exactly, and then on the mass that is not yet certain of its route.
"""

from collections.abc import Iterator

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import SolverError
from dasksim.solvers.basis import Basis, Flows, Optimum, Report, Shortlist
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels.basis import ceiling_of
from dasksim.solvers.kernels.proof import error_bound
from dasksim.solvers.multiscale import optimise

_PRECISION = 1e-13  # relative: of each arc's cost, and of the total
_LIMB_BITS = 26  # so that sums along any path of the tree stay within 53
_ARCS_A_ROW = 8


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
        arcs = optimum.arcs()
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
    if cost * _PRECISION < underflow and (geometry.x[i] != geometry.y[j]).any():
        raise SolverError("its distances span more than the range of float64")
    return first._replace(cost=cost, rows=i, columns=j, mass=mass)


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
    optimum, solved = optimise(geometry.take(rows, columns), supply, demand, report)
    basis = optimum.basis
    if optimum.slack * basis.tick > 100 * _PRECISION * basis.arcs().mean_cost > 0:
        while _pivot_on_exact_costs(basis, solved, report):
            report("refining")
    return rows, columns, optimum


def _exact_potentials(basis: Basis) -> Array:
    """The potentials by node, as rows of *limbs* whose differences float64 holds exactly."""
    rest = np.where(basis.order < basis.first, 1, -1) * basis.cost[basis.order]
    slots = np.arange(len(rest))
    ends = slots + basis.size[basis.order]
    limbs: list[Array] = []
    while not limbs or rest.any():
        unit = max(ceiling_of(abs(rest).max()) * 2.0**-_LIMB_BITS, 5e-324)
        part = np.trunc(rest / unit) * unit if unit > 1e-280 else rest
        rest = rest - part
        # An arc's cost reaches the potentials of its subtree, which is one slice of the order.
        limb = np.zeros(len(basis.potential))
        limb[basis.order] = np.cumsum(part - np.bincount(ends, part, len(rest) + 1)[:-1])
        limbs.append(limb)
    return np.array(limbs)


def _violations(basis: Basis, geometry: Geometry) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Rows, columns, costs and exact reduced costs of each row's worst violating arcs."""
    limbs = _exact_potentials(basis)
    rough = limbs.sum(axis=0)
    noise = 1e-14 * abs(limbs).sum(axis=0).max()
    sources, sinks = limbs[:, basis.first :], limbs[:, : basis.m]
    for band, costs in geometry.strips():
        reduced = costs - rough[: basis.m]
        reduced += rough[basis.first :][band, None]
        i, j = np.nonzero(reduced < noise)
        # From the top limb down, a partial sum is either exact or dwarfs all that follows.
        gap = sum(u[band][i] - v[j] for u, v in zip(sources, sinks, strict=True))
        reduced[i, j] = exact = gap + costs[i, j] * (1 + _PRECISION)
        if (exact < 0).any():
            j = np.argpartition(reduced, min(_ARCS_A_ROW, basis.m - 1))[:, :_ARCS_A_ROW]
            i, rank = np.nonzero(np.take_along_axis(reduced, j, axis=1) < 0)
            j = j[i, rank]
            yield i + band.start, j, costs[i, j], reduced[i, j]


def _pivot_on_exact_costs(basis: Basis, geometry: Geometry, report: Report) -> bool:
    """Improve the basis with reduced costs for costs; say whether any arc violated it."""
    if not (found := list(_violations(basis, geometry))):
        exact = _exact_potentials(basis).sum(axis=0)
        basis.potential[:] = exact / basis.tick
        return False
    rows, columns, costs, reduced = map(np.concatenate, zip(*found, strict=True))
    before, ceiling = basis.arcs(), basis.ceiling
    rows, columns = np.r_[rows, before.rows], np.r_[columns, before.columns]
    costs, reduced = np.r_[costs, before.cost], np.r_[reduced, np.zeros(len(before.cost))]

    # Adding one number to every cost changes no plan, and makes them all positive.
    basis.ceiling = 2.0
    basis.cost[:], basis.potential[: basis.first], basis.potential[basis.first :] = 1.0, 1 << 51, 0
    arcs = Shortlist(basis, len(rows))
    arcs.count = count = len(rows)
    arcs.source[:count], arcs.sink[:count] = basis.first + rows, columns
    arcs.cost[:count] = 1 - reduced / reduced.min()
    arcs.pivot(1 << 20, report)

    after, keys = basis.arcs(), rows.astype(np.int64) * basis.m + columns
    order = np.argsort(keys)
    places = np.searchsorted(
        keys, after.rows.astype(np.int64) * basis.m + after.columns, sorter=order
    )
    basis.cost[basis.order], basis.ceiling = np.r_[0.0, costs[order[places]]], ceiling
    return True
