"""Upper bounds on d_KW: feasible plans, refined from coarse cells to fine ones and to points.

A plan between coarse cells says which mass belongs together. The first set is cut into compact
blocks, the second is dealt to them as the plan says, and each block is solved exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dasksim import solvers
from dasksim.cells.cloud import Cloud, inside
from dasksim.cells.kernels.cells import group_by
from dasksim.cells.space import Space
from dasksim.core.block import Array, Block, offsets_of
from dasksim.core.ranges import rows_of
from dasksim.intervals.kernels.dealing import deal, line_up, pair_off


class CellPlan(NamedTuple):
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
    a, b : the two sides of each problem; ``extras["row"]`` says which row each entry is part of
    mass : the share of the sets that each problem moves
    strays : the cost of the little that they leave out
    """

    a: Block
    b: Block
    mass: Array
    strays: float


def coarse_plan(space: Space, a: Cloud, b: Cloud) -> CellPlan:
    """The best plan between two small clouds."""
    plan = space.plan(a.lifted(0), a.mass, b.lifted(1), b.mass)
    return CellPlan(a, b, plan.rows, plan.columns, plan.mass, plan.cost + a.slack + b.slack)


def finer_plan(space: Space, guide: CellPlan, a: Cloud, b: Cloud, size: int) -> CellPlan:
    """A plan between finer clouds of the sets of ``guide``, from blocks of about ``size`` rows."""
    blocks = _cut(space, guide, [a], [b], size, np.arange(len(guide.a.mass)))
    x, y, arcs, cost = blocks.a, blocks.b, [], blocks.strays + a.slack + b.slack
    assert x.weights is not None
    assert y.weights is not None
    for index, mass in enumerate(blocks.mass):
        i, j = x.span(index), y.span(index)
        plan = space.plan(x.points[i], x.weights[i], y.points[j], y.weights[j])
        ends = x.fields["row"][i][plan.rows], y.fields["row"][j][plan.columns]
        arcs.append((*ends, plan.mass * mass))
        cost += mass * plan.cost
    sources, targets, flow = map(np.concatenate, zip(*arcs, strict=True))
    return CellPlan(a, b, sources, targets, flow, cost)


def finer_cost(
    space: Space, guide: CellPlan, a: Sequence[Cloud], b: Sequence[Cloud], size: int, region: Array
) -> float:
    """What a run of the guide's sources adds to the cost of a finer plan, but for any slack.

    The finer clouds come in parts. Regions need nothing of each other, so tasks can share them out.
    """
    blocks = _cut(space, guide, a, b, size, region)
    each = np.arange(len(blocks.mass))
    costs = solvers.solve_pairs(blocks.a, blocks.b, each, each, space.ground, space.solver)[1]
    return float(blocks.mass @ costs) + blocks.strays


def _cut(
    space: Space, guide: CellPlan, a: Sequence[Cloud], b: Sequence[Cloud], size: int, region: Array
) -> Blocks:
    """Cut a region of ``a``, and what it is dealt of ``b``, into blocks of about ``size`` rows."""
    x, x_starts = inside(a, guide.a, region)
    y, y_starts, y_rows = _dealt(guide, b, region)
    masses = _block_masses((x.mass, y.mass), (x_starts, y_starts), size)
    pieces = pair_off(x.mass, masses), pair_off(y.mass, masses)
    entries = [(row, block, _shortened(mass)) for row, block, mass in pieces]

    # From here on nothing trusts the guide: what a block cannot match goes by way of a pivot.
    totals = [np.bincount(block, mass, len(masses)) for _, block, mass in entries]
    moved, pivot = np.minimum(*totals), guide.a.rows[[guide.a.mass.argmax()]]
    sides, strays = [], 0.0
    for side, (cloud, (row, block, mass)) in enumerate(zip((x, y), entries, strict=True)):
        used = mass * (moved[block] / totals[side][block])
        astray = np.abs(cloud.mass - np.bincount(row, used, len(cloud.mass)))
        strays += float(astray @ cloud.reach(space, pivot))
        kept = moved[block] > 0
        row, offsets = row[kept], np.searchsorted(block[kept], np.flatnonzero(moved))
        points, extras = cloud.lifted(side).take(row, axis=0), {"row": y_rows[row] if side else row}
        offsets = np.append(offsets, len(row))
        sides.append(Block.of(points, mass[kept], offsets, range(len(offsets) - 1), extras))
    return Blocks(sides[0], sides[1], moved[moved > 0], strays)


def _shortened(mass: Array) -> Array:
    """Masses rounded so that those which should be equal are, and cancel at a shared point."""
    mantissa, exponent = np.frexp(mass)
    shortened: Array = np.ldexp(np.rint(mantissa * 2.0**30), exponent - 30)
    return shortened


def _arcs(guide: CellPlan) -> tuple[Array, Array, Array]:
    """Sources, targets and flows. A cell too light to have been served goes to the first source."""
    unserved = np.flatnonzero(np.bincount(guide.targets, minlength=len(guide.b.mass)) == 0)
    sources, flow = (np.append(each, 0 * unserved) for each in (guide.sources, guide.flow))
    return sources, np.append(guide.targets, unserved).astype(np.int32), flow


def served_cells(guide: CellPlan, region: Array) -> Array:
    """The cells of the second set that a region's sources get any of."""
    sources, targets, _ = _arcs(guide)
    return np.unique(targets[np.isin(sources, region)])


def _dealt(guide: CellPlan, b: Sequence[Cloud], region: Array) -> tuple[Cloud, Array, Array]:
    """The pieces of ``b`` that a region's sources get, where each source's start, and their rows.

    A cell is dealt in the same way whichever region asks, so each piece goes to exactly one.
    """
    (sources, targets, flow), cells = _arcs(guide), served_cells(guide, region)
    by_target, bounds = group_by(targets, len(guide.b.mass))
    arcs = by_target[rows_of(bounds[cells], bounds[cells + 1])]
    arc_starts = offsets_of(np.diff(bounds)[cells])

    y, starts = inside(b, guide.b, cells)
    origins = guide.a.rows.take(sources[arcs], axis=0)
    points, order = line_up(y.rows, y.mass, starts, origins, flow[arcs], arc_starts)
    point, arc, mass = deal(y.mass[points], starts, flow[arcs[order]], arc_starts)
    source = sources[arcs[order]][arc] - region[0]
    ours = np.flatnonzero((source >= 0) & (source < len(region)))
    by_source, source_starts = group_by(source[ours].astype(np.int32), len(region))
    rows = points[point[ours[by_source]]]
    return y.take(rows)._replace(mass=mass[ours[by_source]]), source_starts, rows


def _block_masses(masses: tuple[Array, Array], starts: tuple[Array, Array], size: int) -> Array:
    """The mass of each block: a run of whole coarse cells, or a slice of a crowded one."""
    load = (starts[0] + starts[1]) // (2 * size)
    firsts = starts[0][np.flatnonzero(np.diff(load, prepend=-1))]
    whole = np.add.reduceat(masses[0], firsts[firsts < len(masses[0])])
    for side in masses:
        row, block, mass = pair_off(side, whole)
        counts = np.bincount(block, minlength=1)
        if counts.max() > 2 * size:
            place = np.arange(len(row)) - (np.cumsum(counts) - counts)[block]
            cuts = (place == 0) | ((counts[block] > 2 * size) & (place % size == 0))
            whole = np.add.reduceat(mass, np.flatnonzero(cuts))
    return whole
