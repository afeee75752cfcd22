"""Upper bounds on d_KW: feasible plans, refined from coarse cells to fine ones and to points.

A plan between coarse cells says which mass belongs together. The first set is cut into compact
blocks, the second is dealt to them as the plan says, and each block is solved exactly.
"""

from typing import NamedTuple

import numpy as np

from dasksim import solvers
from dasksim.block import Array, Block
from dasksim.kernels.cells import group_by
from dasksim.kernels.dealing import line_up, pair_off
from dasksim.reduce.cloud import Cloud
from dasksim.reduce.space import Space


class Plan(NamedTuple):
    """Arcs between the rows of two clouds, and a bound on the cost for the sets themselves."""

    a: Cloud
    b: Cloud
    sources: Array
    targets: Array
    flow: Array
    cost: float


class Blocks(NamedTuple):
    """Small transport problems whose plans, laid together, move one set onto the other.

    Attributes
    ----------
    a, b : the two sides of each problem; ``extras["row"]`` is each entry's row in its cloud
    mass : the share of the sets that each problem moves
    overhead : what a bound for the sets adds to the problems' costs
    """

    a: Block
    b: Block
    mass: Array
    overhead: float

    def cost(self, space: Space, which: Array) -> float:
        """The summed cost of some of the problems."""
        if not len(which):
            return 0.0
        a, b, each = self.a.take(which), self.b.take(which), np.arange(len(which))
        costs = solvers.solve_pairs(a, b, each, each, space.ground, space.solver)[1]
        return float(self.mass[which] @ costs)


def coarse_plan(space: Space, a: Cloud, b: Cloud) -> Plan:
    """The best plan between two small clouds."""
    plan = space.plan(a.lifted(0), a.mass, b.lifted(1), b.mass)
    return Plan(a, b, plan.rows, plan.columns, plan.mass, plan.cost + a.slack + b.slack)


def finer_plan(space: Space, guide: Plan, a: Cloud, b: Cloud, size: int) -> Plan:
    """A plan between finer clouds of the sets of ``guide``, from blocks of about ``size`` rows."""
    blocks = cut_blocks(space, guide, a, b, size)
    x, y, arcs, cost = blocks.a, blocks.b, [], blocks.overhead
    for index, mass in enumerate(blocks.mass):
        i, j = x.span(index), y.span(index)
        plan = space.plan(x.points[i], x.weights[i], y.points[j], y.weights[j])  # type: ignore[index]
        ends = x.extras["row"][i][plan.rows], y.extras["row"][j][plan.columns]
        arcs.append((*ends, plan.mass * mass))
        cost += mass * plan.cost
    sources, targets, flow = map(np.concatenate, zip(*arcs, strict=True))
    return Plan(a, b, sources, targets, flow, cost)


def cut_blocks(space: Space, guide: Plan, a: Cloud, b: Cloud, size: int) -> Blocks:
    """Cut finer clouds of the sets of ``guide`` into blocks of about ``size`` rows a side."""
    dealt, dealt_mass, dealt_starts = _deal(guide, b)
    starts = a.parents(guide.a)
    masses = _block_masses((a.mass, dealt_mass), (starts, dealt_starts), size)
    rows, block_a, mass_a = pair_off(a.mass, masses)
    pieces, block_b, mass_b = pair_off(dealt_mass, masses)

    # From here on nothing trusts the dealing: what a block cannot match is paid for in full.
    totals = np.bincount(block_a, mass_a, len(masses)), np.bincount(block_b, mass_b, len(masses))
    moved, pivot = np.minimum(*totals), guide.a.rows[[guide.a.mass.argmax()]]
    sides, overhead = [], a.slack + b.slack
    entries = (a, rows, block_a, mass_a), (b, dealt[pieces], block_b, mass_b)
    for side, (cloud, row, block, mass) in enumerate(entries):
        used = mass * (moved[block] / totals[side][block])
        overhead += _stray_cost(space, cloud, np.bincount(row, used, len(cloud.mass)), pivot)
        kept = moved[block] > 0
        row, offsets = row[kept], np.searchsorted(block[kept], np.flatnonzero(moved))
        points, names = cloud.lifted(side).take(row, axis=0), range(len(offsets))
        sides.append(Block(points, mass[kept], np.append(offsets, len(row)), names, {"row": row}))
    return Blocks(sides[0], sides[1], moved[moved > 0], overhead)


def _deal(guide: Plan, b: Cloud) -> tuple[Array, Array, Array]:
    """Pieces of ``b``'s rows in the order of their sources: row, mass, and each source's start."""
    by_target, arc_starts = group_by(guide.targets.astype(np.int32), len(guide.b.mass))
    sources, flow = guide.sources[by_target], guide.flow[by_target]
    origins = guide.a.rows.take(sources, axis=0)
    points, arcs = line_up(b.rows, b.mass, b.parents(guide.b), origins, flow, arc_starts)
    point, arc, mass = pair_off(b.mass[points], flow[arcs])
    by_source, starts = group_by(sources[arcs][arc].astype(np.int32), len(guide.a.mass))
    return points[point[by_source]], mass[by_source], starts


def _block_masses(masses: tuple[Array, Array], starts: tuple[Array, Array], size: int) -> Array:
    """The mass of each block: a run of whole coarse cells, or a slice of a crowded one."""
    load = (starts[0] + starts[1]) // (2 * size)
    firsts = starts[0][np.flatnonzero(np.diff(load, prepend=-1))]
    whole = np.add.reduceat(masses[0], firsts[firsts < len(masses[0])])
    for side in masses:
        row, block, mass = pair_off(side, whole)
        counts = np.bincount(block)
        if counts.max() > 2 * size:
            place = np.arange(len(row)) - (np.cumsum(counts) - counts)[block]
            cuts = (place == 0) | ((counts[block] > 2 * size) & (place % size == 0))
            whole = np.add.reduceat(mass, np.flatnonzero(cuts))
    return whole


def _stray_cost(space: Space, cloud: Cloud, used: Array, pivot: Array) -> float:
    """The cost of sending to a pivot whatever a plan takes too little or too much of."""
    reach = space.paired(cloud.rows, pivot)
    if cloud.spread is not None:
        reach += cloud.spread
    return float(np.abs(cloud.mass - used) @ reach)
