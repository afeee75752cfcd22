"""A large basis and its arcs as NumPy arrays, for the solves that Python steers."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.errors import SolverError
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics.kernels.costs import PANEL
from dasksim.solvers.kernels import network
from dasksim.solvers.kernels.pieces import pieces_room
from dasksim.solvers.kernels.tree import NEVER, NODE, TREE_ROWS, tree_room

#: Told what a long solve is doing, about once a second.
Report: TypeAlias = Callable[[str], object]

_VISITS_A_CALL = 10**8  # of arcs and nodes: about half a second
_SCALING = 6  # between one penalty, or one slack, and the next
_MOST_RISES = 64  # far more than lead from one tick to past every cost
_PATIENCE = 20  # visits for a pivot, over the root of the nodes, at which a rough round ends
_RUN = 0.3  # arcs priced for a pivot, over the root of the nodes


def ignore(status: str) -> None:
    """The `Report` of a solve that nobody watches."""


class Arcs(NamedTuple):
    """Arcs by source and sink, with their integer flows."""

    rows: Array
    columns: Array
    flow: Array
    cost: Array

    @property
    def mean_cost(self) -> float:
        return float(np.sum(self.flow / self.flow.sum() * self.cost))


class Flows(NamedTuple):
    """A plan in shares of all mass, its cost, and the ``duals`` of the ``priced`` points."""

    cost: float
    rows: Array
    columns: Array
    mass: Array
    priced: tuple[Array, Array]
    duals: tuple[Array, Array]

    def renumbered(self, rows: Array, columns: Array) -> "Flows":
        priced = rows[self.priced[0]], columns[self.priced[1]]
        return self._replace(rows=rows[self.rows], columns=columns[self.columns], priced=priced)


class Optimum(NamedTuple):
    """The arcs that carry flow, and potentials with ``u[i] + v[j]`` at most the cost.

    The mean cost of the arcs is within ``error`` of the least.
    """

    arcs: Arcs
    u: Array
    v: Array
    error: float

    def swapped(self) -> "Optimum":
        rows, columns, flow, cost = self.arcs
        return Optimum(Arcs(columns, rows, flow, cost), self.v, self.u, self.error)

    def unsorted(self, rows: Array, columns: Array) -> "Optimum":
        """The same, for a problem whose points were taken in these orders."""
        u, v = np.empty_like(self.u), np.empty_like(self.v)
        u[rows], v[columns] = self.u, self.v
        arcs = self.arcs._replace(rows=rows[self.arcs.rows], columns=columns[self.arcs.columns])
        return Optimum(arcs, u, v, self.error)

    def flows(self, moving: float) -> Flows:
        """The plan, given the share of all mass that the arcs move."""
        arcs, priced = self.arcs, (np.arange(len(self.u)), np.arange(len(self.v)))
        plan = arcs.rows, arcs.columns, arcs.flow / arcs.flow.sum() * moving
        return Flows(arcs.mean_cost * moving, *plan, priced, (self.u, self.v))


def tree_views(buffer: Array, sources: int, sinks: int) -> tuple[Array, Array, Array]:
    """The nodes, the potentials and the order that `kernels.tree.tree_in` lays out."""
    room = tree_room(sources, sinks)
    order = buffer[5 * room : 6 * room].view(np.int32)[room:]
    return buffer[: 4 * room].view(NODE), buffer[4 * room : 5 * room], order


def optimum_in(buffer: Array, n: int, m: int, ceiling: float) -> Optimum:
    """What a tree of n sources and m sinks holds."""
    (nodes, potential, _), first = tree_views(buffer, n, m), round_up(m, PANEL)
    child = np.r_[:m, first : first + n]
    child = child[nodes["flow"][child] != 0]
    parent, tick = nodes["parent"][child], ceiling * 2.0**-52
    ends = np.maximum(child, parent) - first, np.minimum(child, parent)
    arcs = Arcs(*ends, abs(nodes["flow"][child]), nodes["cost"][child])
    level = potential[:m].max()
    u, v = (level - potential[first : first + n]) * tick, (potential[:m] - level) * tick
    return Optimum(arcs, u, v, 0.0)


class ArcPool:
    """A list of arcs that can grow. Costs are at most the ceiling."""

    def __init__(self) -> None:
        self.cost, self.tail, self.head = np.empty(0), np.empty(0, np.int32), np.empty(0, np.int32)
        self.count = 0

    @property
    def arrays(self) -> network.ArcArrays:
        return network.ArcArrays(self.cost, self.tail, self.head, self.count)

    def reserve(self, more: int) -> None:
        if (needed := self.count + more + 1) > len(self.cost):
            kept: tuple[Array, ...] = self.cost, self.tail, self.head
            grown = [np.empty(2 * needed, old.dtype) for old in kept]
            for new, old in zip(grown, kept, strict=True):
                new[: self.count] = old[: self.count]
            self.cost, self.tail, self.head = grown

    def add(self, tail: Array, head: Array, cost: Array | float) -> None:
        self.reserve(len(tail))
        new = slice(self.count, self.count + len(tail))
        self.cost[new], self.tail[new], self.head[new], self.count = cost, tail, head, new.stop


class Basis:
    """A spanning tree over nodes with some ``excess`` of supply, and the arcs that may enter it.

    At first every node hangs from an extra root by an artificial arc.
    """

    def __init__(self, excess: Array, ceiling: float) -> None:
        self.root, self.ceiling, self.pivots = len(excess), ceiling, 0
        self.buffer = aligned((TREE_ROWS * tree_room(self.root, 0),), np.int64)
        views = (view[: self.root + 1] for view in tree_views(self.buffer, self.root, 0))
        self.nodes, self.potential, self.order = views
        self.pieces = np.zeros(pieces_room(self.root + 1), np.int64)
        self.pool, self.active = ArcPool(), ArcPool()
        self.nodes[:-1], self.nodes[-1] = (0, 0.0, self.root, 1, 0, 0), (0, 0.0, 0, 0, 0, 0)
        self.nodes["flow"][:-1], self.potential[:] = excess, 0
        self.nodes["size"][-1], self.nodes["lead"][-1] = self.root + 1, self.root
        self.nodes["slot"] = self.order[:] = np.arange(self.root + 1)

    @property
    def tick(self) -> float:
        return self.ceiling * 2.0**-52

    @property
    def arrays(self) -> network.TreeArrays:
        return network.TreeArrays(self.buffer, self.pieces, self.root, self.ceiling)

    def select(self, limit: float) -> int:
        """Activate the arcs of reduced cost below ``limit``; return the least in the pool."""
        self.active.count = 0
        self.active.reserve(self.pool.count)
        arcs = self.pool.arrays, int(limit), self.active.arrays
        self.active.count, lowest = network.select_arcs(self.arrays, *arcs)
        return lowest

    def prune(self, keep: int) -> None:
        """Cut the pool to about its ``keep`` arcs of least reduced cost."""
        pool, potential = self.pool, self.potential
        if pool.count > 1.5 * keep:
            some = slice(0, pool.count, pool.count // 1000 | 1)
            gaps = potential[pool.tail[some]] - potential[pool.head[some]]
            self.select(np.quantile(pool.cost[some] / self.tick + gaps, keep / pool.count) + 1)
            self.pool, self.active = self.active, pool

    def route(
        self, penalty: float, reach: float, report: Report, widen: Callable[[], object] = list
    ) -> float:
        """Drive the flow off the artificial arcs, which the pool must be able to replace.

        They grow dearer by ``penalty`` ticks, and then by ever more, so good potentials move only
        as far as they must. That takes several times fewer pivots than a start from a greedy
        plan. Once the rise passes the ceiling, ``widen`` is asked for more direct arcs. Returns
        the last rise, which is also the slack that the pool's arcs were left.
        """
        rise = max(int(penalty), 1)
        for _ in range(_MOST_RISES):
            if not network.raise_penalty(self.arrays, rise):
                return rise / _SCALING
            if rise < 1 << 52:
                self._pivot_roughly(rise, reach, report)
            else:
                widen()
                self.optimise(rise, 2.0**60, report)
            rise = min(_SCALING * rise, 1 << 53)
        raise SolverError("no feasible plan was found")

    def optimise(self, slack: int, reach: float, report: Report, *, roughly: bool = False) -> None:
        """Pivot until no arc of the pool has a reduced cost below ``-slack`` ticks.

        The worst arcs go first (cost scaling), since their pivots undo all finer work. Only arcs
        below ``reach`` are priced between one look at the whole pool and the next.
        """
        worst = -self.select(-NEVER)
        while (worst := worst // _SCALING) > max(slack, reach / 16):
            self._pivot_roughly(worst, reach, report)
        if roughly:
            self._pivot_roughly(slack, reach, report)
        while not roughly and self.select(reach) < -slack:
            self._pivot(slack, _VISITS_A_CALL, 0, report)
            reach = min(2 * reach, 2.0**60)

    def _pivot_roughly(self, slack: int, reach: float, report: Report) -> None:
        """Leave the last few arcs below ``-slack``, which take long to find, to a later round."""
        if self.select(reach + slack) < -slack:
            visits = min(8 * self.active.count + 10_000, _VISITS_A_CALL)
            self._pivot(slack, visits, int(visits / (_PATIENCE * self.root**0.5)), report)

    def _pivot(self, slack: int, visits: int, fewest: int, report: Report) -> None:
        """Pivot on the active arcs until none is left, or ``visits`` yield too few pivots."""
        run, done, pivots = int(_RUN * self.root**0.5) + 16, False, fewest
        while not done and pivots >= fewest:
            checkpoint()
            pivots, done = network.pivot_arcs(self.arrays, self.active.arrays, run, slack, visits)
            self.pivots += pivots
            report(f"{self.pivots:,} pivots")
