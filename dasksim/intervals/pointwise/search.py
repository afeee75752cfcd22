"""Finding each point's best partners in the few cells of the other set that look most promising.

A partner that is missed makes a bound weaker, and never wrong.
"""

from typing import NamedTuple

import numpy as np

from dasksim.cells.kernels.cells import group_by
from dasksim.core.block import Array
from dasksim.intervals.pointwise.costs import Partners, PointCosts, padded
from dasksim.intervals.pointwise.levels import Level, evenly

_PILOT_ROWS = 256
# The best few of a group of cells are nearly all in lanes of their own.
_PROBES_A_GROUP = 8
# A cell's members are farther than its centre, by about this share of its spread.
_SPREAD_PENALTY = 0.33
_ROWS_AT_ONCE, _VISITS_AT_ONCE = 2**15, 2**19


class Probing(NamedTuple):
    """How to search a level.

    Attributes
    ----------
    potentials : of its points
    of_cells : the potential of each cell's centre
    probes : how many cells a row visits
    """

    potentials: Array
    of_cells: Array
    probes: int


def choose_probing(
    costs: PointCosts, rows: Level, columns: Level, potentials: Array, loss: float
) -> Probing:
    """The fewest probes with which a pilot's best partners are worse by at most ``loss``."""
    means = np.add.reduceat(potentials, columns.starts[:-1], dtype=float) / np.diff(columns.starts)
    probing = Probing(potentials, means - _SPREAD_PENALTY * columns.spreads, 2)
    picks, shares = evenly(rows.mass, _PILOT_ROWS, np.random.default_rng(0))
    pilot = rows.rows[picks]
    best = costs.best_of_all(pilot, columns.rows, potentials, 1).values[:, 0]
    while shares @ (find_partners(costs, pilot, columns, probing, 1).values[:, 0] - best) > loss:
        if _scans_all(columns, probing):
            break
        probing = probing._replace(probes=max(probing.probes + 1, probing.probes * 4 // 3))
    return probing


def find_partners(
    costs: PointCosts, rows: Array, columns: Level, probing: Probing, count: int
) -> Partners:
    """The best ``count`` partners that each row finds."""
    if _scans_all(columns, probing) or not len(rows):
        return costs.best_of_all(rows, columns.rows, probing.potentials, count)
    potentials, found = padded(probing.potentials), []
    step = max(min(_ROWS_AT_ONCE, _VISITS_AT_ONCE // probing.probes), 256)
    for some in np.array_split(rows, -(-len(rows) // step)):
        chosen = _promising_cells(costs, some, columns, probing)
        order, visits = group_by(chosen.ravel(), len(columns.centres))
        cells = columns.rows, columns.starts, potentials
        found.append(costs.best_in_cells(some, order // chosen.shape[1], visits, *cells, count))
    return Partners.joined(found)


def soft_minimum(found: Partners, mass: Array) -> Array:
    """Potentials for the rows: their c-transform, smoothed over their first few partners."""
    values = found.values[:, :4]
    gaps = values - values[:, :1]
    temperature = np.float32(mass @ gaps[:, -1] / mass.sum() + 1e-30)
    with np.errstate(over="ignore"):
        weights = np.exp(-gaps / temperature) @ np.ones(values.shape[1], np.float32)
    potentials: Array = values[:, 0] - temperature * np.log(weights)
    return potentials


def _scans_all(columns: Level, probing: Probing) -> bool:
    return 2 * probing.probes >= len(columns.centres)


def _promising_cells(costs: PointCosts, rows: Array, columns: Level, probing: Probing) -> Array:
    """For each row, the best cells of each of some interleaved groups."""
    groups, chosen = -(-probing.probes // _PROBES_A_GROUP), []
    for group in range(groups):
        centres, potentials = columns.centres[group::groups].copy(), probing.of_cells[group::groups]
        count = (probing.probes + group) // groups
        chosen.append(costs.best_of_all(rows, centres, potentials, count).columns * groups + group)
    return np.hstack(chosen)
