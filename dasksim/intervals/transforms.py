"""Lower bounds with a cone on every point of the second set, which see noise as well as drift.

With level tips, the lowest cone at a point is its distance to the other set. With tips on a
Lipschitz function at a reduced slope, it also follows where the mass has to go.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dasksim.cells.cloud import Cloud, joined
from dasksim.cells.kernels.cells import group_by
from dasksim.cells.space import Space
from dasksim.cells.tree import Tree
from dasksim.core.block import Array, offsets_of
from dasksim.intervals.kernels.cones import PANEL, enclose, search_tiles, transform_twice
from dasksim.intervals.lower import Cones, Mean, difference, lowest_cones
from dasksim.jit.memory import round_up

_SLOPES = (0.3, 0.7, 0.9, 1.0)
_PROBES, _DRIFT_PROBES = 256, 8192
_TIPS_IN_TILE, _ROWS_IN_RUN = 128, 64


def share_of(parts: Sequence[Cloud], share: int, shares: int) -> Cloud:
    """One of several equal slices of each part."""
    ends = ((len(part.mass) * k // shares for k in (share, share + 1)) for part in parts)
    return joined([part.take(slice(*run)) for part, run in zip(parts, ends, strict=True)])


def best_cones(
    space: Space, a: Sequence[Cloud], b: Cloud, guides: list[Cones]
) -> tuple[Cones, float]:
    """The most promising cones on ``b``, of those on each guide at each slope, and their hope."""
    heights = np.array([guide.at(space, b.rows) for guide in guides])
    many, probes = _evenly(a, _DRIFT_PROBES), _evenly(a, _PROBES)
    lowest = lowest_cones(space, probes, b.rows, heights, _SLOPES).mean(axis=0)
    # What the cones add to a guide varies far less than either does, so it needs few probes.
    missed = [guide.at(space, many).mean() - guide.at(space, probes).mean() for guide in guides]
    hopes = lowest.reshape(len(guides), -1) + np.outer(missed - heights @ b.mass, _SLOPES)
    guide, slope = np.unravel_index(hopes.argmax(), hopes.shape)
    return Cones(b.rows, _SLOPES[slope] * heights[guide], 1.0), float(hopes.max())


def _evenly(parts: Sequence[Cloud], count: int) -> Array:
    """Rows at equal steps of mass."""
    marks, rows, before = (np.arange(count) + 0.5) / count, [], 0.0
    for part in (part for part in parts if len(part.mass)):
        ends = before + np.cumsum(part.mass)
        here = marks[(marks >= before) & (marks < ends[-1])]
        rows.append(part.rows[np.searchsorted(ends, here)])
        before = ends[-1]
    return np.concatenate(rows)


class Tiles(NamedTuple):
    """Cones in compact tiles, as `dasksim.intervals.kernels.cones.search_tiles` takes them."""

    panels: Array
    offsets: Array
    balls: Array

    @classmethod
    def of(cls, b: Cloud, heights: Array, tree: Tree) -> "Tiles":
        """The cones with these heights on the rows of ``b``."""
        order, runs = _compact_runs(b, tree, len(heights) // _TIPS_IN_TILE)
        lowest, counts = np.minimum.reduceat(heights[order], runs[:-1]), np.diff(runs)
        balls = np.column_stack([enclose(b.rows, order, runs), lowest])
        # A tile's last cone is repeated to fill its last panel.
        fillers = np.repeat(runs[1:], -counts % PANEL)
        picks = np.insert(order, fillers, order[fillers - 1]).reshape(-1, PANEL)
        panels = np.empty((len(picks), b.rows.shape[1] + 1, PANEL))
        for k, column in enumerate([*b.rows.T, heights]):
            panels[:, k] = column[picks]
        return cls(panels, offsets_of(-(-counts // PANEL)), balls)

    def mean(self, a: Cloud, tree: Tree, count: int) -> Mean:
        """The mean of the lowest cone over some of a set's ``count`` rows."""
        order, runs = _compact_runs(a, tree, count // _ROWS_IN_RUN)
        balls = enclose(a.rows, order, runs)
        lowest = search_tiles(a.rows.take(order, axis=0), runs, balls, *self)
        return Mean.of(lowest, a.mass[order], self.panels[:, -1])


def _compact_runs(cloud: Cloud, tree: Tree, regions: int) -> tuple[Array, Array]:
    """An order for the rows, and the offsets of their runs in about so many of a tree's regions."""
    order, offsets = group_by(cloud.cell, tree.size)
    return order, np.unique(np.append(offsets[tree.starts(regions + 1)], len(order)))


class Swept(NamedTuple):
    """What some points of the first set add to a sweep of the whole cost matrix."""

    lowest: Mean
    depths: Array
    naive: float


def sweep(space: Space, a: Cloud, b: Cloud, heights: Array) -> Swept:
    """Try every cone at each point of ``a``, then fit the heights of ``b`` to those."""
    whole = np.arange(round_up(len(b.mass), 8)) % len(b.mass)
    heights, mass, depths = heights[whole], b.mass[whole], np.full(len(whole), np.inf)
    mass[len(b.mass) :] = 0
    found = np.empty((2, len(a.mass)))
    for run, costs in space.strips(a.rows, b.rows[whole]):
        found[:, run] = transform_twice(costs, heights, mass, depths)
    return Swept(Mean.of(found[0], a.mass, heights), depths[: len(b.mass)], a.mass @ found[1])


def swept_bounds(results: Sequence[Swept], b: Cloud) -> tuple[float, float]:
    """A lower bound on d_KW, and d_NT itself."""
    heights = -np.min([each.depths for each in results], axis=0)
    bound = difference([each.lowest for each in results], [Mean.of(heights, b.mass, heights)])
    return bound, float(sum(each.naive for each in results))
