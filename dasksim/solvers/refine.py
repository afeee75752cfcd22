"""Exact answers where 52 bits of cost are too few: a little mass goes very far, and the rest not.

The same simplex runs again on the reduced costs, which are computed exactly and scaled up.
"""

from collections.abc import Iterator

import numpy as np

from dasksim.core.block import Array
from dasksim.solvers.basis import Arcs, Optimum
from dasksim.solvers.kernels.tree import ceiling_of
from dasksim.solvers.multiscale import Resolution

_PRECISION = 1e-13  # relative to each arc's cost
_LIMB_BITS = 26  # so that sums along any path of the tree stay within 53
_ARCS_A_ROW = 8


def refine(level: Resolution) -> Optimum:
    """Make the basis of a solved level optimal for the costs as they are."""
    basis = level.basis
    # An artificial arc keeps the cost that its potential implies.
    artificial = np.append(basis.potential[:-1] - level.sinks.max(), 0) * basis.tick
    while found := list(_violations(level, limbs := _exact_potentials(level, artificial))):
        level.report("refining")
        _pivot_on(level, *map(np.concatenate, zip(*found, strict=True)))
    rows, columns, flow, _ = level.held().arcs
    arcs, exact = (
        Arcs(rows, columns, flow, level.geometry.costs_of(rows, columns)),
        limbs.sum(axis=0),
    )
    return Optimum(arcs, -exact[level.first : -1], exact[: level.m], _PRECISION * arcs.mean_cost)


def _tree_arcs(level: Resolution) -> tuple[Array, Array, Array]:
    """The nodes that hang by a real arc, and that arc's source and sink."""
    parents = level.basis.nodes["parent"][:-1]
    child = np.flatnonzero(parents != level.basis.root)
    return child, np.maximum(child, parents[child]), np.minimum(child, parents[child])


def _exact_potentials(level: Resolution, artificial: Array) -> Array:
    """The potentials by node, as rows of *limbs* whose differences float64 holds exactly."""
    nodes, rest, (child, tails, heads) = level.basis.nodes, artificial.copy(), _tree_arcs(level)
    rest[child] = np.where(child == heads, 1, -1) * level.geometry.costs_of(
        tails - level.first, heads
    )
    starts, count = nodes["slot"] - nodes["lead"], len(nodes) + 1
    limbs: list[Array] = []
    while not limbs or rest.any():
        unit = max(ceiling_of(abs(rest).max()) * 2.0**-_LIMB_BITS, 5e-324)
        part = np.trunc(rest / unit) * unit if unit > 1e-280 else rest
        rest = rest - part
        # An arc's cost reaches the potentials of its subtree, which is one slice of the order.
        steps = np.bincount(starts, part, count) - np.bincount(starts + nodes["size"], part, count)
        limbs.append(steps.cumsum()[nodes["slot"]])
    return np.array(limbs)


def _violations(level: Resolution, limbs: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, columns and exact reduced costs of each row's worst violating arcs."""
    rough = limbs.sum(axis=0)
    noise = 1e-14 * abs(limbs).sum(axis=0).max()
    sources, sinks = limbs[:, level.first :], limbs[:, : level.m]
    for band, costs in level.geometry.strips():
        reduced = costs - rough[: level.m]
        reduced += rough[level.first :][band, None]
        i, j = np.nonzero(reduced < noise)
        # From the top limb down, a partial sum is either exact or dwarfs all that follows.
        gap = sum(u[band][i] - v[j] for u, v in zip(sources, sinks, strict=True))
        reduced[i, j] = exact = gap + costs[i, j] * (1 + _PRECISION)
        if (exact < 0).any():
            j = np.argpartition(reduced, min(_ARCS_A_ROW, level.m - 1))[:, :_ARCS_A_ROW]
            i, rank = np.nonzero(np.take_along_axis(reduced, j, axis=1) < 0)
            yield i + band.start, j[i, rank], reduced[i, j[i, rank]]


def _pivot_on(level: Resolution, rows: Array, columns: Array, reduced: Array) -> None:
    """Improve the basis, with reduced costs for costs."""
    basis, (_, tails, heads) = level.basis, _tree_arcs(level)
    # Adding one number to every cost changes no plan, and makes them all positive.
    basis.ceiling, basis.pool.count = 2.0, 0
    basis.potential[: level.first], basis.potential[level.first :] = 1 << 51, 0
    basis.pool.add(level.first + rows, columns, 1 - reduced / reduced.min())
    basis.pool.add(tails, heads, 1.0)
    basis.optimise(1 << 20, 2.0**60, level.report)
