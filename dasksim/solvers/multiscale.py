"""The matrix-free solve: a guess from coarser copies of the sets, then column generation."""

from dataclasses import replace
from itertools import count

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics.kernels.costs import PANEL, ROWS
from dasksim.solvers.basis import Basis, Optimum, Report, Shortlist
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels import sparse, sweep
from dasksim.solvers.kernels.basis import NEVER, ceiling_of
from dasksim.solvers.kernels.line import solve_line
from dasksim.solvers.kernels.start import OPEN
from dasksim.solvers.pricing import ANY, PADDING, Pricer, best_replies

_MERGED = 4  # points in one of the next coarser level
_COARSEST = 200  # points in a set that is not worth coarsening
_STAGES, _SWEEPS = 4, 24
_ARCS_KEPT = 16  # for each node, between rounds
_SLACK = 1e-13  # of the cost: what an arc may undercut the basis by, as ties differ by rounding


def optimise(
    geometry: Geometry, supply: Array, demand: Array, report: Report
) -> tuple[Optimum, Geometry]:
    """Solve for positive integer masses of equal totals. The geometry is numbered as the basis."""
    rows, columns = geometry.spatial_order(geometry.x), geometry.spatial_order(geometry.y)
    geometry, supply, demand = geometry.take(rows, columns), supply[rows], demand[columns]
    swapped = len(rows) < len(columns)
    if swapped:  # a first basis scans all sinks for each node, so they should be the fewer
        geometry, supply, demand = geometry.swapped(), demand, supply
    if geometry.rule.line:
        basis = Basis(*geometry.shape, 0.0)
        sides = geometry.x, supply, geometry.y, demand
        basis.ceiling = solve_line(basis.buffer, *sides, geometry.rule.degree)
        return Optimum(basis, rows, columns, swapped), geometry
    level = _Level(geometry, supply, demand, ceiling_of(geometry.largest()), report)
    slack = None
    # The cost only falls, and the slack that it permits with it.
    while slack is None or slack > 4 * level.fair_slack():
        slack = level.fair_slack()
        level.prove(slack)
    return Optimum(level.basis, rows, columns, swapped, slack + 1), level.geometry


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
        self.arcs = Shortlist(self.basis, _STAGES * self.pricer.harvest_size)
        self.blur = self._sharpen()
        self._first_basis()
        self.arcs.pivot(256, self.report)

    def _guess(self, geometry: Geometry, report: Report) -> None:
        """Give each point its best reply to the potentials of the other side, coarsened."""
        basis, ceiling = self.basis, self.basis.ceiling
        few_sinks = basis.m * _MERGED**2 < basis.n
        x, supply = _coarsen(geometry, geometry.x, self.supply, _MERGED)
        y, demand = _coarsen(geometry, geometry.y, self.demand, 1 if few_sinks else _MERGED)
        level = _Level(replace(geometry, x=x, y=y), supply, demand, ceiling, report)
        level.prove(int(4 * level.blur))  # a stray arc here would mislead every finer level
        coarse = level.basis
        sinks, sources = coarse.potential[: coarse.m], coarse.potential[coarse.first :]
        forward, back = replace(geometry, y=y), replace(geometry, x=x).swapped()
        basis.potential[basis.first :] = -best_replies(forward, sinks, ceiling, self.report)
        basis.potential[: basis.m] = best_replies(back, -sources, ceiling, self.report)

    def _sharpen(self) -> float:
        """List each node's best arcs and balance the guess on them, ever less blurred.

        A Sinkhorn sweep costs as much as a few pivots, and spares thousands. Returns the last blur.
        """
        basis, pricer = self.basis, self.pricer
        work = np.ones((3, round_up(len(basis.potential), 16)), np.float32)
        masses = np.r_[self.demand, np.zeros(basis.first - basis.m), self.supply]
        work[0, : len(masses)] = masses / self.supply.mean() + 1e-6
        pricer.price(basis.potential, ANY, self.report)
        gap = pricer.typical_gap()
        # With few sinks, each one's potential is pinned by many sources: the guess is sharp.
        blurs = 0.45 * gap * (basis.m / basis.n) ** 0.5 * 0.4 ** np.arange(_STAGES)
        for stage, blur in enumerate(blurs):
            if stage:
                pricer.price(basis.potential, 4 * gap, self.report)
            pricer.harvest(self.arcs, ANY, repeats=not stage)
            self.report("guessing")
            sparse.sharpen_listed(self.arcs.listed, blur, _SWEEPS, work)
        return float(blurs[-1])

    def _first_basis(self) -> None:
        """Ship on the shortlist, and what it cannot carry on the best arcs that are left."""
        basis = self.basis
        sparse.begin_listed(self.arcs.listed, self.supply, self.demand, self.blur)
        rows = np.flatnonzero(basis.position[basis.first :] == OPEN)
        sinks = np.flatnonzero(basis.position[: basis.m] == OPEN).astype(np.int32)
        if len(rows):
            rest = self.geometry.take(rows, sinks)
            bids = np.full(round_up(len(sinks), PANEL), -NEVER)
            bids[: len(sinks)] = basis.potential[sinks]
            strip = aligned((ROWS, len(bids)))
            fixed = basis.buffer, basis.n, basis.m, rest.packed, basis.first + rows, sinks, bids
            for band in rest.bands(ROWS):
                sweep.ship_rest(*fixed, basis.ceiling, *band, strip)
        sparse.finish_listed(self.arcs.listed)

    def fair_slack(self) -> int:
        """The ticks that make no difference to the present cost."""
        return int(_SLACK * self.basis.arcs().mean_cost / self.basis.tick)

    def prove(self, slack: int) -> None:
        """Add arcs that undercut the basis by over ``slack``, until a pass over all finds none."""
        basis = self.basis
        for round_number in count(1):
            self.report(f"round {round_number}")
            shifted = basis.potential.copy()
            shifted[basis.first :] += slack  # so that a negative key is a violation, exactly
            self.pricer.price(shifted, 0, self.report)
            if self.pricer.row_minima().min() >= 0:
                return
            room = self.arcs.capacity - self.pricer.harvest_size - 1
            self.arcs.prune(min(_ARCS_KEPT * (basis.n + basis.m), room), self.blur)
            self.pricer.harvest(self.arcs, 0, repeats=True)
            self.arcs.pivot(slack, self.report)


def _coarsen(geometry: Geometry, points: Array, masses: Array, run: int) -> tuple[Array, Array]:
    starts = np.arange(0, len(points), run)
    return geometry.centres(points, masses, starts), np.add.reduceat(masses, starts)
