"""Pricing all arcs of a large pair, in memory that is linear in its points."""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics.kernels.costs import PANEL
from dasksim.solvers.basis import ArcPool, Report
from dasksim.solvers.geometry import Geometry, panels_of
from dasksim.solvers.kernels import sweep
from dasksim.solvers.kernels.sweep import TILE
from dasksim.solvers.kernels.tangents import CONVEX, ClusterArrays
from dasksim.solvers.kernels.tree import NEVER
from dasksim.solvers.threads import spread

ANY = NEVER >> 2  # above the reduced cost of every real arc, and below that of padding
_PADDING = -(NEVER >> 1)  # the potential of a column that only fills a panel
_PATCHES = 3_000_000
_FEW_PATCHES, _FEW_DIMS = 200_000, 4  # in few dimensions, tangent planes clear large patches
_TANGENT_DIMS = 8  # in more, they clear nothing
_THINNED = 16


class Pricer:
    """Finds each node's best arcs under some potentials, and remembers where none can be.

    Potentials are by node: the sinks, padded to ``first``, and then the sources.
    """

    def __init__(self, geometry: Geometry, ceiling: float) -> None:
        (n, m), dims = geometry.shape, geometry.x.shape[1]
        self.geometry, self.ceiling, self.first = geometry, ceiling, round_up(m, PANEL)
        self.convex = geometry.rule.formula in CONVEX and dims <= _TANGENT_DIMS and n * m > 10**5
        self.side = TILE
        while (
            n * m > (_FEW_PATCHES if self.convex and dims <= _FEW_DIMS else _PATCHES) * self.side**2
        ):
            self.side *= 2
        self.starts = np.arange(0, n, self.side), np.arange(0, m, self.side)
        self.bounds = np.full(tuple(map(len, self.starts)), -NEVER)
        self.at: sweep.Prices | None = None
        self.noise = np.random.default_rng(0).integers(NEVER, size=self.first + n)
        self.threads = geometry.threads
        by_row, by_column = (n, sweep.ROW_BEST), (self.threads, sweep.COLUMN_BEST, self.first)
        self.row_keys, self.row_ends = aligned(by_row, np.int64), aligned(by_row, np.int64)
        self.column_keys, self.column_ends = (aligned(by_column, np.int64) for _ in range(2))
        self.scratch = [aligned((TILE * TILE + dims,)) for _ in range(self.threads)]
        self.terms = np.full(round_up(n, PANEL), np.inf), np.full(self.first, np.inf)
        panels = panels_of(geometry.x if self.convex else geometry.x[:1]), geometry.packed.panels
        sides = list(zip((geometry.x, geometry.y), panels, self.terms, strict=True))

        def clusters(length: int) -> tuple[ClusterArrays, ClusterArrays]:
            sources, sinks = (
                ClusterArrays(packed, terms, self._boxes(points, length), length)
                for points, packed, terms in sides
            )
            return sources, sinks

        self.clusters = clusters(self.side), clusters(TILE)

    def _boxes(self, points: Array, length: int) -> Array:
        if not self.convex:
            return np.empty((0, 0))
        starts = np.arange(0, len(points), length)
        low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
        return np.column_stack([(low + high) / 2, (high - low).max(axis=1)])

    def _best(self, thread: int) -> sweep.BestArcs:
        columns = self.column_keys[thread], self.column_ends[thread]
        return sweep.BestArcs(self.row_keys, self.row_ends, *columns)

    def price(self, potential: Array, margin: int, report: Report, jitter: float = 0) -> int:
        """Find arcs of reduced cost below ``margin``, ranked with about ``jitter`` ticks of noise.

        Returns a lower bound on all reduced costs, which is attained if it is below the margin.
        """
        at = self._prices(potential, margin, jitter)
        self.row_keys[:] = self.column_keys[:] = NEVER

        def price_band(thread: int, rows: tuple[int, int]) -> None:
            if rows[0] and not thread:
                report(f"pricing, {rows[0] / len(self.row_keys):.0%}")
            band = rows[0] // self.side, -(-rows[1] // self.side)
            mine = self._best(thread), self.scratch[thread]
            sweep.price_patches(packed, at, self.bounds, band, *self.clusters, *mine)

        packed = self.geometry.packed
        spread(price_band, self.geometry.bands(self.side), self.threads)
        keys, ends = self.column_keys[0], self.column_ends[0]
        for other_keys, other_ends in zip(self.column_keys[1:], self.column_ends[1:], strict=True):
            # A tie goes to the first row, as it does on one thread.
            better = (other_keys < keys) | ((other_keys == keys) & (other_ends < ends))
            np.copyto(keys, other_keys, where=better)
            np.copyto(ends, other_ends, where=better)
        return int(self.bounds.min())

    def _prices(self, potential: Array, margin: int, jitter: float) -> sweep.Prices:
        """Take up new potentials, and lower each patch's bound by the most that they can."""
        (n, m), first = self.geometry.shape, self.first
        potential = potential[: first + n].copy()
        potential[m:first] = _PADDING
        if self.at is not None:
            change = potential - self.at.potential
            self.bounds += np.minimum.reduceat(change[first:], self.starts[0])[:, None]
            self.bounds -= np.maximum.reduceat(change[:m], self.starts[1])
        level = potential[m // 2]
        exact = potential[first:] - level - margin, level - potential[:m]
        for terms, ticks in zip(self.terms, exact, strict=True):
            # A little too low, so that no rounding in float64 can hide an arc.
            terms[: len(ticks)] = (ticks - (abs(ticks) >> 50) - 1) * (self.ceiling * 2.0**-52)
        noise = self.noise & ((1 << int(jitter).bit_length()) - 1)
        self.at = sweep.Prices(potential, noise, self.ceiling, margin)
        return self.at

    def list_best(self, pool: ArcPool) -> None:
        """Add the arcs just found to a pool."""
        assert self.at is not None
        pool.reserve(self.row_keys.size + self.column_keys[0].size)
        seen = np.full((len(self.noise), sweep.SEEN), -1, np.int32)
        pool.count = sweep.list_best(self._best(0), self.at, pool.arrays, seen)


def priced(
    geometry: Geometry, sources: Array, sinks: Array, ceiling: float, margin: int, report: Report
) -> Array:
    """Each source's least reduced costs, one for each lane, or NEVER where none is below margin."""
    pricer = Pricer(geometry, ceiling)
    padding = np.zeros(pricer.first - len(sinks), np.int64)
    pricer.price(np.concatenate([sinks, padding, sources]), margin, report)
    return pricer.row_keys


def c_transform(geometry: Geometry, sinks: Array, ceiling: float, report: Report) -> Array:
    """For each source, the least over the sinks of cost less potential, in ticks.

    The same over a few of the sinks is an upper bound, which leaves little to look at.
    """
    n, m = geometry.shape
    if m <= 4 * _THINNED:
        upper = np.full(n, (1 << 52) - sinks.max())  # no cost counts for more than the ceiling
    else:
        few = slice(None, None, _THINNED)
        upper = c_transform(geometry.take(slice(None), few), sinks[few], ceiling, report)
    least: Array = upper + priced(geometry, -upper, sinks, ceiling, 0, report).min(1, initial=0)
    return least
