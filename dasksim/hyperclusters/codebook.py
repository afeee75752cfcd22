"""Fitting the cells that become hyperclusters."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.kernels.cells import add_moments
from dasksim.cells.space import Space, one_set, rows_of_block
from dasksim.cells.survey import WeightedSample
from dasksim.cells.tree import CellTree, TreeBuilder
from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.core.ranges import rows_of
from dasksim.metrics import Metric

# Cells are fitted to this many points for each cluster, but no fewer than this many in all...
_POINTS_A_CLUSTER, _FEWEST_POINTS = 48, 2**17
# ...unless that is more than this many values.
_MOST_VALUES = 2**23
# On a sample, cells are made this much smaller than allowed, so that few other points overhang.
_MARGIN = 0.85
# A cell with more outlying points than this is split instead of being measured pair by pair.
_MOST_OUTLYING = 8192


@dataclass(frozen=True)
class Recipe:
    """How to hypercluster: by the number of ``clusters``, or else by ``diameter``."""

    metric: Metric
    clusters: int | None
    diameter: float | None
    seed: int = 0
    shared: bool = False

    @property
    def record(self) -> dict[str, Any]:
        """What a hyperclustered collection says of itself."""
        rule = {"clusters": self.clusters} if self.clusters else {"diameter": self.diameter}
        return {"metric": self.metric.spec, **rule, "shared": self.shared, "seed": self.seed}

    def fraction(self, count: int, dims: int) -> float:
        """What share of ``count`` points the cells are fitted to; 1 or more is all."""
        most = _MOST_VALUES // dims
        if self.clusters is None:
            return 1.0 if count <= most else most / 2 / count
        wanted = max(_POINTS_A_CLUSTER * self.clusters, _FEWEST_POINTS)
        return max(min(wanted, most), 4 * self.clusters) / count


class Codebook(NamedTuple):
    """Cells, and a centre for each as coordinates and as a row of ``space``.

    A point further than ``radius`` from the centre of its cell may not join it.
    """

    space: Space
    tree: CellTree
    points: Array
    rows: Array
    radius: float


def fit(recipe: Recipe, sample: WeightedSample, largest: float, complete: bool) -> Codebook:
    """Cells for a sample, which is ``complete`` if it has every point that they will take."""
    space, radius = Space.around(recipe.metric, largest), np.inf
    limit = recipe.clusters or len(sample.rows)
    builder = TreeBuilder(space.scaled(sample.rows), sample.mass, limit, recipe.seed)
    if recipe.diameter is None:
        builder.grow()
    elif complete:
        builder.grow_while(partial(_too_wide, space, builder, recipe.diameter * space.scale))
    else:
        radius = recipe.diameter * space.scale / 2
        builder.grow_while(lambda cells: _radii(space, builder, cells)[2] > _MARGIN * radius)
    points = _centres(space, builder, sample.points)
    rows = space.scaled(rows_of_block(space.metric, one_set(points)))
    return Codebook(space, builder.tree(), points, rows, radius)


def mean_points(points: Array, mass: Array, cells: Array, origins: Array) -> Array:
    """Sums for each cell, from which `moved_to_mean` finds its centroid."""
    sums = np.zeros((len(origins), points.shape[1] + 2))
    add_moments(np.require(points, np.float64, ["C", "W"]), mass, cells, origins, sums)
    return sums


def moved_to_mean(origins: Array, sums: Array) -> Array:
    return origins + sums[:, :-2] / sums[:, -1:]


def _centres(space: Space, builder: TreeBuilder, points: Array) -> Array:
    """Each cell's centroid if that is a point under the metric, and else its most central point."""
    nodes, leaves = builder.nodes, builder.leaves()
    central = points[nodes.order[builder.central_rows(leaves)]].astype(np.float64)
    if not space.metric.affine:
        return central
    cells = np.repeat(np.arange(len(leaves), dtype=np.int32), (nodes.stop - nodes.start)[leaves])
    sums = mean_points(points.take(nodes.order, axis=0), nodes.weights, cells, central)
    return moved_to_mean(central, sums)


def _radii(space: Space, builder: TreeBuilder, cells: Array) -> tuple[Array, Array, Array]:
    """Costs from some nodes' points to their centres, where each node's start, and their maxima."""
    nodes = builder.nodes
    start, stop = nodes.start[cells], nodes.stop[cells]
    centres = nodes.centre[cells] if space.metric.norm else nodes.rows[builder.central_rows(cells)]
    costs = space.paired(nodes.rows[rows_of(start, stop)], np.repeat(centres, stop - start, axis=0))
    firsts = np.cumsum(stop - start) - (stop - start)
    return costs, firsts, np.maximum.reduceat(costs, firsts)


def _too_wide(space: Space, builder: TreeBuilder, diameter: float, cells: Array) -> Array:
    """Which nodes have two points further apart than ``diameter``."""
    nodes = builder.nodes
    costs, firsts, radii = _radii(space, builder, cells)
    wide: Array = radii > diameter
    # A diameter is between one and two radii. In between, only outlying points can tell.
    for k in np.flatnonzero(~wide & (2 * radii > diameter)):
        checkpoint()
        rows = nodes.rows[nodes.start[cells[k]] : nodes.stop[cells[k]]]
        reach = costs[firsts[k] : firsts[k] + len(rows)]
        outlying = np.flatnonzero(reach > diameter - radii[k])
        rows = rows[outlying[np.argsort(-reach[outlying])]]
        wide[k] = len(rows) > _MOST_OUTLYING or any(
            strip.max() > diameter for _, strip in space.strips(rows, rows)
        )
    return wide
