"""Lower bounds with a cone on every point of the second set, which see noise as well as drift.

With level tips, the lowest cone at a point is its distance to the other set. With tips on a
Lipschitz function at a reduced slope, it also follows where the mass has to go.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dasksim.block import Array
from dasksim.kernels.cones import bound_nodes, lowest_cones, transform_twice
from dasksim.kernels.memory import padded
from dasksim.reduce.cloud import Cloud, joined
from dasksim.reduce.lower import Cones, Mean, difference
from dasksim.reduce.space import Space
from dasksim.reduce.tree import Sapling

_SLOPES = (0.3, 0.7, 0.9, 1.0)
_PROBES = 256
_TIPS_IN_LEAF = 12


def share_of(parts: Sequence[Cloud], share: int, shares: int) -> Cloud:
    """One of several equal slices of each part."""
    ends = ((len(part.mass) * k // shares for k in (share, share + 1)) for part in parts)
    return joined([part.take(slice(*run)) for part, run in zip(parts, ends, strict=True)])


class Search(NamedTuple):
    """Euclidean cones in a tree, where the lowest at a point is found without trying all."""

    tips: Array
    heights: Array
    tree: tuple[Array, Array, Array, Array]
    mean_height: Mean
    budget: int

    def at(self, rows: Array) -> Array:
        return lowest_cones(rows, self.tips, self.heights, *self.tree, self.budget)

    def mean(self, cloud: Cloud) -> Mean:
        return Mean.of(self.at(cloud.rows), cloud.mass, self.heights)


def best_search(
    space: Space,
    a: Sequence[Cloud],
    b: Cloud,
    guides: list[tuple[Cones, float]],
    seed: int,
    budget: int,
) -> tuple[Search, float]:
    """The most promising search of ``b``, of ``budget`` tips a point, and what it may prove."""
    sapling = Sapling(b.rows, b.mass, len(b.mass) // _TIPS_IN_LEAF + 1, seed).grow()
    nodes, splits = sapling.nodes, sapling.splits()
    spans = nodes.start[: len(splits)], nodes.stop[: len(splits)], splits
    probes = _evenly(a, _PROBES)

    def searches() -> Iterator[tuple[Search, float]]:
        for cones, drift in guides:
            values, at_probes = cones.at(space, nodes.rows), cones.at(space, probes)
            for slope in _SLOPES:
                heights = slope * values
                tree = (*spans, bound_nodes(nodes.rows, heights, *spans))
                search = Search(
                    nodes.rows, heights, tree, Mean.of(heights, nodes.weights, heights), budget
                )
                # What the search adds to the function varies far less than either does.
                yield search, float(slope * drift + np.mean(search.at(probes) - slope * at_probes))

    return max(searches(), key=lambda found: found[1])


def _evenly(parts: Sequence[Cloud], count: int) -> Array:
    """Rows at equal steps of mass."""
    marks, rows, before = (np.arange(count) + 0.5) / count, [], 0.0
    for part in (part for part in parts if len(part.mass)):
        ends = before + np.cumsum(part.mass)
        here = marks[(marks >= before) & (marks < ends[-1])]
        rows.append(part.rows[np.searchsorted(ends, here)])
        before = ends[-1]
    return np.concatenate(rows)


class Swept(NamedTuple):
    """What some points of the first set add to a sweep of the whole cost matrix."""

    lowest: Mean
    depths: Array
    naive: float


def sweep(space: Space, a: Cloud, b: Cloud, heights: Array) -> Swept:
    """Try every cone at each point of ``a``, then fit the heights of ``b`` to those."""
    whole = np.arange(padded(len(b.mass), 8)) % len(b.mass)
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
