"""The matrix-free solve: a guess from coarser copies of the sets, then column generation."""

from dataclasses import dataclass

import numpy as np

from dasksim.block import Array
from dasksim.kernels import sparse, sweep
from dasksim.kernels.basis import NEVER, ceiling_of
from dasksim.kernels.costs import PANEL, ROWS
from dasksim.kernels.line import solve_line
from dasksim.kernels.memory import aligned, padded
from dasksim.kernels.start import OPEN
from dasksim.solvers.basis import Arcs, Basis, Report, Shortlist
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.pricing import ANY, PADDING, Pricer, best_replies

_MERGED = 4  # points in one of the next coarser level
_COARSEST = 200  # points in a set that is not worth coarsening
_SHARPENINGS, _SWEEPS = 3, 40
_ARCS_KEPT = 6  # for each node, between rounds
_SLACK = 1e-13  # of the cost: what an arc may undercut the basis by, as ties differ by rounding


@dataclass(frozen=True, eq=False)
class Optimum:
    """An optimal basis, which numbers the points in its own way.

    Its sources are the caller's ``rows`` and its sinks the caller's ``columns``; or, if it is
    ``swapped``, the other way round. ``geometry`` is in the basis's numbering.
    """

    basis: Basis
    geometry: Geometry
    rows: Array
    columns: Array
    swapped: bool
    slack: int  # ticks, by which the basis may miss the optimum

    def arcs(self) -> Arcs:
        """The basis in the caller's numbering."""
        sources, sinks, flow, cost = self.basis.arcs()
        ends = (sinks, sources) if self.swapped else (sources, sinks)
        return Arcs(self.rows[ends[0]], self.columns[ends[1]], flow, cost)

    def row_duals(self) -> Array:
        """The potentials of the caller's ``rows``."""
        return self.basis.duals()[self.swapped]


def optimise(geometry: Geometry, supply: Array, demand: Array, report: Report) -> Optimum:
    """Solve a transport problem with positive integer masses of equal totals."""
    rows, columns = geometry.spatial_order(geometry.x), geometry.spatial_order(geometry.y)
    geometry, supply, demand = geometry.take(rows, columns), supply[rows], demand[columns]
    swapped = len(rows) < len(columns)
    if swapped:  # a first basis scans all sinks for each node, so they should be the fewer
        geometry, supply, demand = geometry.swapped(), demand, supply
    if geometry.rule.line:
        basis = Basis(*geometry.shape, 0.0)
        sides = geometry.x, supply, geometry.y, demand
        basis.ceiling = solve_line(basis.buffer, *sides, geometry.rule.degree)
        return Optimum(basis, geometry, rows, columns, swapped, 0)
    level = _Level(geometry, supply, demand, ceiling_of(geometry.largest()), report)
    slack = level.prove()
    return Optimum(level.basis, level.geometry, rows, columns, swapped, slack + 1)


class _Level:
    """One resolution of a problem, solved on the arcs that its guess singles out."""

    def __init__(
        self, geometry: Geometry, supply: Array, demand: Array, ceiling: float, report: Report
    ) -> None:
        n, m = geometry.shape
        self.supply, self.demand = supply, demand
        self.report: Report = lambda status: report(f"{n:,} x {m:,} points, {status}")
        self.basis = Basis(n, m, ceiling)
        self.basis.potential[:] = 0
        self.basis.potential[m : self.basis.first] = PADDING
        if n > _COARSEST:
            self._guess(geometry, report)
        self.geometry = geometry.tabulated()
        self.pricer = Pricer(self.geometry, ceiling)
        self.arcs = Shortlist(self.basis, _SHARPENINGS * self.pricer.harvest_size)
        self._sharpen()
        self._first_basis()
        self.arcs.pivot(256, self.report)

    def _guess(self, geometry: Geometry, report: Report) -> None:
        """Give each point its best reply to the potentials of the other side, coarsened."""
        basis, ceiling = self.basis, self.basis.ceiling
        x, supply = _coarsen(geometry, geometry.x, self.supply)
        y, demand = _coarsen(geometry, geometry.y, self.demand)
        rule, table = geometry.rule, geometry.table
        coarse = _Level(Geometry(rule, x, y, table), supply, demand, ceiling, report).basis
        sinks, sources = coarse.potential[: coarse.m], coarse.potential[coarse.first :]
        forward, back = Geometry(rule, geometry.x, y, table), Geometry(rule, geometry.y, x, table)
        basis.potential[basis.first :] = -best_replies(forward, sinks, ceiling, self.report)
        basis.potential[: basis.m] = best_replies(back, -sources, ceiling, self.report)

    def _sharpen(self) -> None:
        """List each node's best arcs and balance the guess on them, a few times over.

        A Sinkhorn sweep costs as much as a few pivots, and spares thousands.
        """
        basis, pricer = self.basis, self.pricer
        work = np.ones((3, padded(len(basis.potential), 16)), np.float32)
        mean = self.supply.mean()
        work[0, : basis.m], work[0, basis.first :][: basis.n] = self.demand / mean, self.supply / mean
        work[0] += 1e-6
        pricer.price(basis.potential, ANY, self.report)
        keys = np.sort(pricer.best.row_keys[:: 1 + basis.n // 500])
        gap = max(int(np.median(keys[:, min(4, basis.m - 1)] - keys[:, 0])), 1 << 16)
        for stage in range(_SHARPENINGS):
            if stage:
                pricer.price(basis.potential, 4 * gap, self.report)
            pricer.harvest(self.arcs, ANY, repeats=not stage)
            self.report("guessing")
            sparse.sharpen_listed(self.arcs.listed, 0.35 * gap / 2**stage, _SWEEPS, work)

    def _first_basis(self) -> None:
        """Ship on the shortlist, and what it cannot carry on the best arcs that are left."""
        basis = self.basis
        sparse.begin_listed(self.arcs.listed, self.supply, self.demand)
        rows = np.flatnonzero(basis.position[basis.first :] == OPEN)
        sinks = np.flatnonzero(basis.position[: basis.m] == OPEN).astype(np.int32)
        if len(rows):
            rest = self.geometry.take(rows, sinks)
            bids = np.full(padded(len(sinks), PANEL), -NEVER)
            bids[: len(sinks)] = basis.potential[sinks]
            strip = aligned((ROWS, len(bids)))
            fixed = basis.buffer, basis.n, basis.m, rest.packed, basis.first + rows, sinks, bids
            for band in rest.bands(ROWS):
                sweep.ship_rest(*fixed, basis.ceiling, *band, strip)
        sparse.finish_listed(self.arcs.listed)

    def prove(self) -> int:
        """Add violating arcs until a pass over all finds none; return the ticks of slack allowed."""
        basis, rounds = self.basis, 0
        slack = int(_SLACK * basis.arcs().mean_cost / basis.tick)
        while True:
            rounds += 1
            self.report(f"round {rounds}")
            shifted = basis.potential.copy()
            shifted[basis.first :] += slack  # so that a negative key is a violation, exactly
            self.pricer.price(shifted, 0, self.report)
            self.arcs.prune(_ARCS_KEPT * (basis.n + basis.m))
            if self.pricer.harvest(self.arcs, 0, repeats=True):
                self.arcs.pivot(slack, self.report)
            elif slack <= (fair := int(_SLACK * basis.arcs().mean_cost / basis.tick)) * 4:
                return slack
            else:
                slack = fair


def _coarsen(geometry: Geometry, points: Array, masses: Array) -> tuple[Array, Array]:
    starts = np.arange(0, len(points), _MERGED if len(points) > _COARSEST // _MERGED else 1)
    return geometry.centres(points, masses, starts), np.add.reduceat(masses, starts)
