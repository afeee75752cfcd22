"""A set, or its cells, as the bounds see it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dasksim.cells.kernels.cells import add_moments, group_by, most_central
from dasksim.cells.space import Space
from dasksim.core.block import Array
from dasksim.core.ranges import rows_of

# A variance is a difference of two sums, and is raised by this much of them to cover rounding,
# which does not average out over millions of equal points.
_VARIANCE_GUARD = 1e-9


class Cloud(NamedTuple):
    """Weighted rows that stand for a set, in the order of a tree's cells.

    The set is within a transport cost ``slack`` of one in which the points of each row have that
    row as their centroid and ``spread`` as their root-mean-square distance from it.

    Attributes
    ----------
    rows : (n, d) features
    mass : (n,) positive shares that sum to 1
    cell : (n,) the first of the tree's cells that each row covers, never decreasing
    spread : (n,), or None if there is none. Only Euclidean cells have one.
    slack : float
    """

    rows: Array
    mass: Array
    cell: Array
    spread: Array | None = None
    slack: float = 0.0

    @property
    def blur(self) -> float:
        """A bound on the transport cost between the set and the bare rows."""
        return self.slack + (0.0 if self.spread is None else float(self.mass @ self.spread))

    def reach(self, space: Space, pivot: Array) -> Array:
        """A bound on the mean cost from each row's points to a pivot, but for the slack."""
        costs = space.paired(self.rows, pivot)
        return costs if self.spread is None else costs + self.spread

    def lifted(self, side: int) -> Array:
        return self.rows if self.spread is None else lift(self.rows, self.spread, side)

    def take(self, picks: Array | slice) -> "Cloud":
        """Some of the rows."""
        rows = self.rows[picks] if isinstance(picks, slice) else self.rows.take(picks, axis=0)
        spread = None if self.spread is None else self.spread[picks]
        return Cloud(rows, self.mass[picks], self.cell[picks], spread)


def joined(parts: Sequence[Cloud]) -> Cloud:
    """Several clouds end to end, which leaves their cells out of order."""
    if len(parts) == 1:
        return parts[0]
    rows, mass, cell, spread, _ = zip(*parts, strict=True)
    spreads = None if spread[0] is None else np.concatenate(spread)
    return Cloud(np.concatenate(rows), np.concatenate(mass), np.concatenate(cell), spreads)


def inside(parts: Sequence[Cloud], coarse: Cloud, chosen: Array) -> tuple[Cloud, Array]:
    """The rows of a cloud's parts that some rows of a coarser one cover, and where each's start."""
    ends = np.append(coarse.cell, np.iinfo(np.int32).max).astype(parts[0].cell.dtype)
    found, parents = [], []
    for part in parts:
        start, stop = (np.searchsorted(part.cell, ends[k]) for k in (chosen, chosen + 1))
        found.append(part.take(rows_of(start, stop)))
        parents.append(np.repeat(np.arange(len(chosen), dtype=np.int32), stop - start))
    order, starts = group_by(np.concatenate(parents), len(chosen))
    return joined(found).take(order), starts


def lift(rows: Array, spread: Array, side: int) -> Array:
    """Rows with two more coordinates, of which side 0 uses one and side 1 the other.

    The distance between lifted rows of opposite sides is sqrt(gap² + spread² + spread²), which by
    Jensen's inequality is at least the mean distance between the points that they stand for.
    """
    lifted = np.zeros((len(rows), rows.shape[1] + 2))
    lifted[:, :-2], lifted[:, side - 2] = rows, spread
    return lifted


def tally(space: Space, rows: Array, mass: Array, cells: Array, origins: Array) -> Array:
    """Sums for each cell that add up over the parts of a set.

    The columns are the gaps from the cell's origin, then their squares (in a Euclidean space) or
    their costs (in any other), then the mass.
    """
    sums = np.zeros((len(origins), rows.shape[1] + 2))
    add_moments(rows, mass, cells, origins, sums)
    if not space.metric.euclidean and len(rows):
        costs = space.paired(rows, origins[cells])
        sums[:, -2] = np.bincount(cells, mass * costs, len(origins))
    return sums


def centred(
    space: Space, sums: Array, origins: Array, centres: Array | None = None
) -> tuple[Array, Array | None, Array]:
    """The centre, spread and slack of cells that have mass, from their `tally`.

    Euclidean centres are the centroids unless others are given; any other is the cell's origin.
    """
    means = sums[:, :-1] / sums[:, -1:]
    gaps, second = means[:, :-1], means[:, -1]
    if not space.metric.euclidean:
        return origins, None, second
    variance = second * (1 + _VARIANCE_GUARD) - np.einsum("ij,ij->i", gaps, gaps)
    centres = origins + gaps if centres is None else centres
    # Far from zero a centroid is rounded by much more than its gap from the origin is.
    return centres, np.sqrt(np.maximum(variance, 0)), space.paired(centres - origins, gaps)


def cloud_of(space: Space, sums: Array, origins: Array, cell: Array | None = None) -> Cloud:
    """The cells of a tally that have any mass."""
    held = np.flatnonzero(sums[:, -1])
    rows, spread, slack = centred(space, sums[held], origins[held])
    mass = sums[held, -1]
    return Cloud(rows, mass, held if cell is None else cell[held], spread, float(mass @ slack))


def coarsen(space: Space, cloud: Cloud, starts: Array) -> Cloud:
    """A cloud with one row for each run of cells; the runs begin at ``starts``."""
    bounds = np.append(np.searchsorted(cloud.cell, starts), len(cloud.cell))
    held = np.flatnonzero(np.diff(bounds))
    first, last = bounds[held], bounds[held + 1]
    runs = np.repeat(np.arange(len(held), dtype=np.int32), last - first)
    shares = cloud.mass / np.add.reduceat(cloud.mass, first)[runs]
    centroids = np.add.reduceat(cloud.rows * shares[:, None], first)
    origins = cloud.rows[most_central(cloud.rows, first, last, centroids)]
    sums = tally(space, cloud.rows, cloud.mass, runs, origins)
    if cloud.spread is not None:
        sums[:, -2] += np.add.reduceat(cloud.mass * cloud.spread**2, first)
    coarse = cloud_of(space, sums, origins, starts[held])
    return coarse._replace(slack=coarse.slack + cloud.slack)
