"""Potentials and a feasible plan on the arcs between points and their best partners."""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.intervals.kernels import plans
from dasksim.intervals.pointwise.costs import Partners

# The first regularisation, as a share of the gap between a point's first and fifth partners.
_FIRST_EPSILON = 0.3
_FEWEST_STAGES, _MOST_STAGES = 2, 6  # each halves the regularisation
# A potential may rise by this share of the gap between the point's first and last partners. Much
# further, and arcs that are not listed would be cheaper.
_HEADROOM = 0.8


class Candidates(NamedTuple):
    """One side's partners, the other side's potentials that they were found under, and its mass."""

    partners: Partners
    potentials: Array
    mass: Array

    @property
    def depths(self) -> Array:
        """How much worse each point's last partner is than its first."""
        depths: Array = self.partners.values[:, -1] - self.partners.values[:, 0]
        return depths

    @property
    def gap(self) -> float:
        values = self.partners.values
        return float(self.mass @ (values[:, 4] - values[:, 0]) / self.mass.sum())


class SparsePlan(NamedTuple):
    """An entropic plan, whose flow on an arc is in proportion to ``u[row] * gibbs`` in its column.

    Attributes
    ----------
    arcs : the starts of the rows, and the column and cost of each arc
    gibbs, u
    f, g : the potentials of rows and columns
    """

    arcs: tuple[Array, Array, Array]
    gibbs: Array
    u: Array
    f: Array
    g: Array

    def rounded(self, a: Array, b: Array) -> tuple[float, Array, Array]:
        """The cost of a plan that keeps within these masses, and what it leaves of each."""
        a, b = a.copy(), b.copy()
        return plans.round_plan(*self.arcs, self.gibbs, self.u, a, b), a, b


def balance(rows: Candidates, columns: Candidates, finest: float, sweeps: int) -> SparsePlan:
    """Sinkhorn's iteration on both sides' arcs, down to a regularisation of about ``finest``."""
    arcs = plans.join_arcs(*rows.partners, rows.potentials, *columns.partners, columns.potentials)
    g = columns.partners.values[:, 0].copy()
    f = plans.row_minima(*arcs, g)
    epsilon = _FIRST_EPSILON * max(rows.gap, columns.gap, 1e-3 * finest, 1e-30)
    stages = np.clip(1 + math.ceil(math.log2(epsilon / finest)), _FEWEST_STAGES, _MOST_STAGES)
    ceilings = [
        potentials + np.maximum(np.float32(_HEADROOM) * side.depths, np.float32(epsilon))
        for potentials, side in ((f, rows), (g, columns))
    ]
    a, b = (
        np.maximum(s.mass * (len(f) / s.mass.sum()), 1e-12).astype(np.float32)
        for s in (rows, columns)
    )
    gibbs = np.zeros(0, np.float32)
    for stage in range(stages):
        step = np.float32(epsilon / 2**stage)
        del gibbs  # the largest array, so not held twice
        gibbs = plans.exponents(*arcs, f, g, 1 / step)
        np.exp(gibbs, out=gibbs)
        with np.errstate(over="ignore"):
            room = ((top - now) / step for top, now in zip(ceilings, (f, g), strict=True))
            limits = tuple(np.exp(np.clip(each, -15, 15)) for each in room)
        u, v = np.ones_like(a), np.ones_like(b)
        for count, relaxed in (2, False), *[(4, True)] * (sweeps // 4), (2, False):
            checkpoint()
            plans.sinkhorn(*arcs[:2], gibbs, a, b, u, v, limits, count, relaxed)
        f, g = f + step * np.log(u), g + step * np.log(v)
    # Potentials that were found apart, as in regions, must stay level with each other.
    drift = np.float32(columns.mass @ (g - rows.potentials) / columns.mass.sum())
    return SparsePlan(arcs, gibbs, u * a, f + drift, g - drift)
