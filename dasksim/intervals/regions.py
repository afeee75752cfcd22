"""A pair cut into smaller pairs, each of which gets as many cells as the whole had.

Any way of splitting both sets' mass into matching shares gives a feasible plan: the shares' plans
laid together. A coarse plan says how to split them so that little is lost.
"""

from typing import NamedTuple

import numpy as np

from dasksim.cells.tree import Tree
from dasksim.core.block import Array
from dasksim.intervals.upper import Plan

REGIONS = 6


class Regions(NamedTuple):
    """How the mass of two sets is split, and what the regions have cost so far.

    Attributes
    ----------
    tree : the cells of the whole pair
    runs : for each set, the run that each cell is in
    shares : for each set, the (regions, runs) share of each run's mass that each region takes
    moved : the mass of the region at hand
    cost
    """

    tree: Tree
    runs: tuple[Array, ...]
    shares: tuple[Array, ...]
    moved: float = 0.0
    cost: float = 0.0

    @classmethod
    def along(cls, plan: Plan, tree: Tree) -> "Regions":
        """Cut a plan's arcs, in the order of their sources, into runs of equal flow."""
        order = np.lexsort((plan.targets, plan.sources))
        ends = np.append(0, np.cumsum(plan.flow[order]))
        cuts = np.linspace(0, ends[-1], REGIONS + 1)[:, None]
        flows = np.diff(np.clip(ends, cuts[:-1], cuts[1:]))
        runs, shares = [], []
        for cloud, rows in (plan.a, plan.sources[order]), (plan.b, plan.targets[order]):
            taken = np.array([np.bincount(rows, flow, len(cloud.mass)) for flow in flows])
            taken[0, ~taken.any(axis=0)] = 1  # too light for the plan to have served
            shares.append(taken / taken.sum(axis=0))
            runs.append(np.searchsorted(cloud.cell, np.arange(tree.size), side="right") - 1)
        return cls(tree, tuple(runs), tuple(shares))

    def within(self, region: int, role: int, rows: Array, mass: Array) -> tuple[Array, Array]:
        """Those of a set's rows that have mass in a region, and that mass."""
        mass = mass * self.shares[role][region][self.runs[role]][self.tree.locate(rows)]
        held = np.flatnonzero(mass)
        return rows.take(held, axis=0), mass[held]
