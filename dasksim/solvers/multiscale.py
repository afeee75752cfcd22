"""The matrix-free solve: potentials from coarser copies of the sets, then column generation."""

from dataclasses import replace
from itertools import count

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import round_up
from dasksim.metrics.kernels.costs import PANEL
from dasksim.solvers.basis import Basis, Optimum, Report, ignore, optimum_in
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels import network
from dasksim.solvers.line import north_west_corner
from dasksim.solvers.pricing import ANY, Pricer, c_transform, priced

_MERGED = 4  # points in one of the next coarser level
_COARSEST = 100  # points in a set that is not worth coarsening
_STAGES, _SWEEPS, _SHARPER = 4, 24, 0.4
_PRICED_STAGES = 0, 2
_FIRST_BLUR = 0.45  # in gaps
_REACH = 16  # in blurs: the reduced cost up to which an arc is priced between pivots
_FAR = 3  # in gaps: a move of the potentials after which the listed arcs are stale
_DESCENT = 100  # between the slack at one pass over all arcs and at the next
_ARCS_KEPT = 6  # for each node, between passes
_SLACK = 1e-13  # of the cost: what a reduced cost may be below 0, as ties differ by rounding
_MOST_SLACK = 24  # ticks


class Resolution:
    """One resolution of a problem whose points are in spatial order, with the fewer as sinks.

    Once built, it holds a feasible basis that is nearly optimal on its listed arcs. Its ``gap`` is
    the usual number of ticks between a row's best arc and its fifth best: the scale of local
    choices. Its ``blur`` is the last of Sinkhorn's entropic weights.
    """

    def __init__(
        self, geometry: Geometry, supply: Array, demand: Array, ceiling: float, report: Report
    ) -> None:
        self.n, self.m = n, m = geometry.shape
        self.supply, self.demand, self.first = supply, demand, round_up(m, PANEL)
        self.report: Report = lambda status: report(f"{n:,} x {m:,} points, {status}")
        self.basis = Basis(np.r_[-demand, np.zeros(self.first - m, np.int64), supply], ceiling)
        self.sinks, self.sources = self.basis.potential[:m], self.basis.potential[self.first : -1]
        self.geometry = geometry.tabulated()
        if n > _COARSEST:
            self._lift(geometry, report)
        else:
            self._list(*np.divmod(np.arange(n * m), m))
            self._make_feasible()
        self.pricer = Pricer(self.geometry, ceiling)
        self.gap, margin = self._scales()
        # With few sinks, each one's potential is pinned by many sources: they are sharp already.
        self.blur = _FIRST_BLUR * self.gap * (m / n) ** 0.5
        if n > _COARSEST:
            self._sinkhorn(margin)
        self.reach = _REACH * self.blur + 1
        moved = self.basis.route(self.blur, self.reach, self.report, self._list_direct_arcs)
        while moved > _FAR * self.gap:  # the listed arcs were chosen for other potentials
            moved /= _DESCENT
            self.basis.optimise(int(moved), self.reach, self.report, roughly=True)
            self._add_arcs(int(2 * min(moved, self.gap)))

    def _lift(self, geometry: Geometry, report: Report) -> None:
        """Solve a coarser copy. Take c-transforms of its potentials, and list its plan's arcs.

        Those arcs can carry all the mass, which no choice by reduced cost ensures.
        """
        ceiling, run = self.basis.ceiling, 1 if self.m * _MERGED**2 < self.n else _MERGED
        x, supply = _coarsen(geometry, geometry.x, self.supply, _MERGED)
        y, demand = _coarsen(geometry, geometry.y, self.demand, run)
        coarse = Resolution(replace(geometry, x=x, y=y), supply, demand, ceiling, report)
        coarse.prove(int(coarse.reach))  # a stray arc here would mislead every finer level
        forward, back = replace(geometry, y=y), replace(geometry, x=x).swapped()
        self.sources[:] = -c_transform(forward, coarse.sinks, ceiling, self.report)
        self.sinks[:] = c_transform(back, -coarse.sources, ceiling, self.report)
        arcs = coarse.held().arcs
        rows = (arcs.rows[:, None] * _MERGED + np.arange(_MERGED).repeat(run)).ravel()
        columns = (arcs.columns[:, None] * run + np.tile(np.arange(run), _MERGED)).ravel()
        real = (rows < self.n) & (columns < self.m)
        self._list(rows[real], columns[real])

    def _list(self, rows: Array, columns: Array) -> None:
        costs = np.minimum(self.geometry.costs_of(rows, columns), self.basis.ceiling)
        self.basis.pool.add(self.first + rows, columns, costs)

    def _list_direct_arcs(self) -> None:
        """List arcs that could take the place of all artificial ones, so that no path is long."""
        nodes = self.basis.nodes
        flow = np.where(nodes["parent"] == self.basis.root, nodes["flow"], 0)
        tails, heads = np.flatnonzero(flow > 0), np.flatnonzero(flow < 0)
        rows, columns, _ = north_west_corner(flow[tails], -flow[heads])
        self._list(tails[rows] - self.first, heads[columns])

    def _scales(self) -> tuple[int, int]:
        """From a sample: the gap, and a reduced cost below which most rows have five arcs."""
        some = slice(None, None, 1 + self.n // 128)
        sample, ceiling = self.geometry.take(some, slice(None)), self.basis.ceiling
        keys = priced(sample, self.sources[some], self.sinks, ceiling, ANY, ignore)
        best, fifth = np.sort(keys.clip(max=1 << 53))[:, [0, min(4, self.m - 1)]].T
        gap = max(int(np.median(fifth - best)), 16)
        return gap, int(np.quantile(fifth, 0.9)) + gap

    def _sinkhorn(self, margin: int) -> None:
        """List each node's best arcs and balance the potentials on them, ever less blurred.

        A Sinkhorn sweep costs as much as a few pivots, and spares thousands.
        """
        basis = self.basis
        work = np.ones((3, round_up(basis.root, 16)), np.float32)
        work[0, : basis.root] = abs(basis.nodes["flow"][:-1]) / self.supply.mean() + 1e-6
        for stage in range(_STAGES):
            self.blur *= _SHARPER if stage else 1
            if stage in _PRICED_STAGES:
                self._add_arcs(self.gap if stage else margin)
            self._make_feasible()
            self.report("estimating potentials")
            basis.select(16 * self.blur)
            arcs, plan = basis.active.arrays, np.zeros(basis.active.count + 16, np.float32)
            network.sinkhorn_listed(basis.arrays, arcs, self.first, self.blur, _SWEEPS, work, plan)
        self._make_feasible()

    def _make_feasible(self) -> None:
        basis = self.basis
        for heads in (False, True):
            network.transform_listed(basis.arrays, basis.pool.arrays, heads, basis.potential.copy())

    def _add_arcs(self, margin: int) -> bool:
        """Price all arcs, and list the best below ``margin``; say whether there were any."""
        found = self.pricer.price(self.basis.potential, margin, self.report, self.blur) < margin
        if found:
            self.pricer.list_best(self.basis.pool)
        return found

    def prove(self, slack: int) -> None:
        """Add arcs of reduced cost below ``-slack``, until a pass over all finds none."""
        for round_number in count(1):
            self.basis.optimise(slack, self.reach, self.report)
            self.report(f"round {round_number}")
            self.basis.prune(_ARCS_KEPT * self.basis.root)
            if not self._add_arcs(-slack):
                return

    def held(self) -> Optimum:
        """The plan and the potentials that the basis holds now."""
        return optimum_in(self.basis.buffer, self.n, self.m, self.basis.ceiling)

    def optimum(self) -> Optimum:
        """Solve for costs that are rounded to ticks and cut off at the ceiling.

        The result has the costs as they are, and an error that allows for the difference.
        """
        basis, slack = self.basis, np.inf
        # The cost only falls, and the slack that it permits with it.
        while slack > 4 * (fair := int(_SLACK * self.held().arcs.mean_cost / basis.tick)):
            self.prove(slack := min(fair, _MOST_SLACK))
        found = self.held()
        arcs = found.arcs._replace(cost=self.geometry.costs_of(*found.arcs[:2]))
        beyond = arcs._replace(cost=np.maximum(arcs.cost - basis.ceiling, 0)).mean_cost
        return found._replace(arcs=arcs, error=(slack + 1) * basis.tick + beyond)


def _coarsen(geometry: Geometry, points: Array, masses: Array, run: int) -> tuple[Array, Array]:
    starts = np.arange(0, len(points), run)
    return geometry.centres(points, masses, starts), np.add.reduceat(masses, starts)
