"""A basis and its shortlist of arcs as NumPy arrays, for the solves that Python steers."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics.kernels.costs import PANEL
from dasksim.solvers.kernels import sparse
from dasksim.solvers.kernels.basis import TREE_ROWS, tree_room
from dasksim.solvers.kernels.shortlist import GRADES

#: Told what a long solve is doing, about once a second.
Report: TypeAlias = Callable[[str], object]

_NODES_A_CALL = 4e9  # pivots times nodes: under a second


def ignore(status: str) -> None:
    """The `Report` of a solve that nobody watches."""


class Arcs(NamedTuple):
    """The arcs of a basis, by source and sink, with their integer flows."""

    rows: Array
    columns: Array
    flow: Array
    cost: Array

    @property
    def mean_cost(self) -> float:
        return float(np.sum(self.flow / self.flow.sum() * self.cost))


class Basis:
    """Views of the buffer that `dasksim.solvers.kernels.basis.tree_in` lays out."""

    def __init__(self, n: int, m: int, ceiling: float, buffer: Array | None = None) -> None:
        room = tree_room(n, m)
        self.n, self.m, self.ceiling, self.first = n, m, ceiling, round_up(m, PANEL)
        self.buffer = aligned((TREE_ROWS * room,), np.int64) if buffer is None else buffer
        nodes = self.first + n
        self.flow, cost, self.potential = self.buffer[: 3 * room].reshape(3, room)[:, :nodes]
        self.cost = cost.view(np.float64)
        links = self.buffer[3 * room : 5 * room].view(np.int32).reshape(4, room)
        self.parent, self.size, self.position = links[:3, :nodes]
        self.order = links[3, : n + m]

    @property
    def tick(self) -> float:
        return self.ceiling * 2.0**-52

    def arcs(self) -> Arcs:
        child = self.order[1:]
        parent = self.parent[child]
        rows, columns = np.maximum(child, parent) - self.first, np.minimum(child, parent)
        return Arcs(rows, columns, self.flow[child], self.cost[child])

    def duals(self) -> tuple[Array, Array]:
        """u and v with ``u[i] + v[j]`` at most the cost, and equal to it on the basis."""
        return self.potential[self.first :] * -self.tick, self.potential[: self.m] * self.tick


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
    """An optimal basis, which numbers the points in its own way.

    Its sources are the caller's ``rows`` and its sinks the caller's ``columns``; or, if it is
    ``swapped``, the other way round. It may miss the optimum by ``slack`` ticks.
    """

    basis: Basis
    rows: Array
    columns: Array
    swapped: bool
    slack: int = 0

    def arcs(self) -> Arcs:
        """The arcs that carry flow, in the caller's numbering."""
        arcs = self.basis.arcs()
        sources, sinks, flow, cost = (values[arcs.flow > 0] for values in arcs)
        ends = (sinks, sources) if self.swapped else (sources, sinks)
        return Arcs(self.rows[ends[0]], self.columns[ends[1]], flow, cost)

    def flows(self, moving: float) -> Flows:
        """The plan, given the share of all mass that the basis moves."""
        arcs, (u, v) = self.arcs(), self.basis.duals()
        plan = arcs.rows, arcs.columns, arcs.flow / arcs.flow.sum() * moving
        duals = (v, u) if self.swapped else (u, v)
        return Flows(arcs.mean_cost * moving, *plan, (self.rows, self.columns), duals)


class Shortlist:
    """Views of the buffer that `dasksim.solvers.kernels.shortlist.shortlist_in` lays out."""

    def __init__(self, basis: Basis, capacity: int) -> None:
        self.basis, self.capacity, self.count = basis, round_up(capacity + 1, 16), 0
        self.buffer = aligned((3 * self.capacity + GRADES,))
        self.cost = self.buffer[: self.capacity]
        ends = self.buffer[self.capacity : 2 * self.capacity].view(np.int32)
        self.source, self.sink = ends.reshape(2, -1)

    @property
    def listed(self) -> sparse.Listed:
        basis = self.basis
        tree = basis.buffer, basis.n, basis.m, basis.ceiling
        return sparse.Listed(*tree, self.buffer, self.capacity, self.count)

    def prune(self, keep: int, blur: float) -> None:
        if self.count > keep:
            sparse.prune_listed(self.listed, keep, blur)
            self.count = keep

    def pivot(self, slack: int, report: Report) -> None:
        """Pivot until no listed arc undercuts the basis by more than ``slack`` ticks."""
        budget = 100 + int(_NODES_A_CALL / (self.basis.n + self.basis.m + 10_000))
        pivots = 0
        while sparse.pivot_listed(self.listed, slack, budget) == budget:
            checkpoint()
            pivots += budget
            report(f"{pivots:,} pivots")
