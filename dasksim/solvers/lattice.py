"""Sets that lie on one lattice, such as images and voxels.

Under cityblock, mass may as well travel from cell to neighbouring cell, so a few arcs a cell stand
for all. Under any norm, d_NT is a convolution.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.metrics.kernels.costs import CITYBLOCK
from dasksim.solvers.basis import Basis, Report
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels.tangents import CONVEX

_CELLS_A_POINT = 8  # the most in a lattice that is worth filling in
_MOST_DIMS = 4
_EVEN = 1e-13  # of an axis's length: how far from evenly spaced its values may be
_PENALTY, _REACH = 0.5, 1  # in steps of the grid
_COARSEST = 64  # cells
_CONVOLVED_ARCS = 10**7  # the fewest that repay a Fourier transform


class Lattice(NamedTuple):
    """The values along each axis, counted from its first, and the cell of each source and sink."""

    axes: list[Array]
    sources: Array
    sinks: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))


def lattice_of(geometry: Geometry) -> Lattice | None:
    """The product of the values that each coordinate takes, unless most of it is empty."""
    n, m = geometry.shape
    if geometry.x.shape[1] > _MOST_DIMS:
        return None
    axes, cells = [], np.zeros(n + m, np.int64)
    for x, y in zip(geometry.x.T, geometry.y.T, strict=True):
        values, places = np.unique(np.r_[x, y], return_inverse=True)
        axes.append(values - values[0])
        if math.prod(map(len, axes)) > _CELLS_A_POINT * (n + m):
            return None
        cells = cells * len(values) + places
    return Lattice(axes, cells[:n], cells[n:])


def _evened(axis: Array) -> tuple[Array, float]:
    """The evenly spaced values that an axis would have, and how far it is from them."""
    even = np.linspace(0, axis[-1], len(axis))
    return even, float(abs(even - axis).max())


def naive_on_lattice(geometry: Geometry, p: Array, q: Array) -> float | None:
    """d_NT from the weight of each displacement; None unless that is quick and right to 1e-12."""
    if geometry.rule.formula not in CONVEX or math.prod(geometry.shape) < _CONVOLVED_ARCS:
        return None
    if not (lattice := lattice_of(geometry)):
        return None
    axes, strays = zip(*map(_evened, lattice.axes), strict=True)
    shape, every = lattice.shape, range(len(axes))
    padded = [2 * length for length in shape]
    a, b = (
        np.fft.rfftn(np.bincount(cells, weights, math.prod(shape)).reshape(shape), padded, every)
        for cells, weights in ((lattice.sources, p), (lattice.sinks, q))
    )
    weights = np.fft.irfftn(a * b.conj(), padded, every)
    gaps = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    from_corner = replace(geometry, x=gaps[:1], y=gaps)
    costs = next(from_corner.strips())[1].reshape(shape)
    costs = costs[np.ix_(*(np.r_[:length, 0, length - 1 : 0 : -1] for length in shape))]
    naive = float(np.sum(weights * costs))
    # The transforms' error is relative to Euclidean norms, which these bound.
    rounding = 2.0**-50 * math.log2(costs.size) * np.linalg.norm(costs / (naive or 1.0)) * naive
    rounding *= max(np.linalg.norm(a) / math.sqrt(a.size), np.linalg.norm(b) / math.sqrt(b.size))
    return naive if 0 < rounding + 2 * sum(strays) <= 1e-12 * naive else None


def cost_on_lattice(
    geometry: Geometry, supply: Array, demand: Array, report: Report
) -> tuple[float, float] | None:
    """The least mean cityblock cost and a bound on its error; None if there is no lattice."""
    if geometry.rule.formula != CITYBLOCK or not (lattice := lattice_of(geometry)):
        return None
    axes = [axis for axis in lattice.axes if len(axis) > 1]
    if len(axes) < 2:
        return None
    # A tick that divides the first axis's step keeps ties between equal steps exact.
    step = axes[0][-1] / (len(axes[0]) - 1)
    tick = math.ldexp(step, math.frexp(sum(axis[-1] for axis in axes) / step)[1] - 52)
    places = [_in_ticks(axis, tick) for axis in axes]
    error = 2 * sum(
        abs(at * tick - axis).max() + tick for at, axis in zip(places, axes, strict=True)
    )
    excess = np.zeros(math.prod(lattice.shape), np.int64)
    np.add.at(excess, lattice.sources, supply)
    np.subtract.at(excess, lattice.sinks, demand)
    nodes = _solve_grid(excess.reshape([len(axis) for axis in axes]), places, report).nodes
    return float(np.sum(abs(nodes["flow"]) / supply.sum() * nodes["cost"])) * tick, error


def _in_ticks(axis: Array, tick: float) -> Array:
    if _evened(axis)[1] <= _EVEN * axis[-1]:
        return np.arange(len(axis)) * float(np.rint(axis[-1] / (len(axis) - 1) / tick))
    return np.rint(axis / tick)


def _solve_grid(excess: Array, places: list[Array], report: Report) -> Basis:
    """The least-cost flow between neighbouring cells, from the potentials of a coarser grid."""
    basis = Basis(excess.ravel(), 2.0**52)
    cells = np.arange(excess.size).reshape(excess.shape)
    for k, at in enumerate(places):
        along = np.moveaxis(cells, k, -1)
        low, high = along[..., :-1], along[..., 1:]
        costs = np.broadcast_to(np.diff(at), low.shape).ravel()
        basis.pool.add(low.ravel(), high.ravel(), costs)
        basis.pool.add(high.ravel(), low.ravel(), costs)
    if excess.size > _COARSEST:
        basis.potential[:-1] = _coarse_potentials(excess, places, report).ravel()
    step = float(np.median(basis.pool.cost[: basis.pool.count])) + 256  # well above rounding
    basis.route(_PENALTY * step, _REACH * step, report)
    basis.optimise(0, _REACH * step, report)
    return basis


def _coarse_potentials(excess: Array, places: list[Array], report: Report) -> Array:
    """Merge cells in twos along each axis, solve, and interpolate the potentials.

    They stay feasible but for rounding, so no cycle through artificial arcs has a negative cost.
    """
    centres = []
    for k, at in enumerate(places):
        starts = np.arange(0, len(at), 2)
        excess = np.add.reduceat(excess, starts, axis=k)
        centres.append(np.floor((at[starts] + at[np.minimum(starts + 1, len(at) - 1)]) / 2))
    potential = _solve_grid(excess, centres, report).potential[:-1].reshape(excess.shape)
    potential = (potential - potential.min()).astype(float)
    for k, (at, known) in enumerate(zip(places, centres, strict=True)):
        if len(known) == 1:
            potential = potential.repeat(len(at), axis=k)
            continue
        low = (np.arange(len(at)) - 1).clip(0, 2 * len(known) - 3) // 2
        share = ((at - known[low]) / np.maximum(known[low + 1] - known[low], 1)).clip(0, 1)
        along = np.moveaxis(potential, k, -1)
        potential = np.moveaxis(along[..., low] + share * np.diff(along)[..., low], -1, k)
    rounded: Array = np.rint(potential)
    return rounded
