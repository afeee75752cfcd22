"""Pricing all arcs of a large pair, in memory that is linear in its points."""

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import aligned, round_up
from dasksim.metrics.kernels.costs import PANEL
from dasksim.solvers.basis import Report, Shortlist
from dasksim.solvers.geometry import Geometry
from dasksim.solvers.kernels import sweep
from dasksim.solvers.kernels.basis import NEVER

ANY = NEVER >> 2  # above the reduced cost of every real arc, and below that of padding
PADDING = -(NEVER >> 1)  # the potential of a column that only fills a panel
_PATCHES = 3_000_000


class Pricer:
    """Finds each node's best arcs under some potentials, and remembers where none can be."""

    def __init__(self, geometry: Geometry, ceiling: float) -> None:
        n, m = geometry.shape
        self.geometry, self.ceiling, self.first = geometry, ceiling, round_up(m, PANEL)
        self.side = 32
        while n * m > _PATCHES * self.side**2:
            self.side *= 2
        self.patch = aligned((self.side, self.side))
        self.row_starts, self.column_starts = np.arange(0, n, self.side), np.arange(0, m, self.side)
        self.bounds = np.full((len(self.row_starts), len(self.column_starts)), -NEVER)
        self.priced_at: Array | None = None
        by_row, by_column = (n, sweep.ROW_BEST), (sweep.COLUMN_BEST, self.first)
        self.best = sweep.Best(
            aligned(by_row, np.int64),
            aligned(by_row),
            aligned(by_column, np.int64),
            aligned(by_column),
            -(1 << max(n, self.first).bit_length()),
        )
        self.seen = np.empty((n, sweep.SEEN), np.int32)

    @property
    def harvest_size(self) -> int:
        """The most arcs that one `harvest` adds."""
        return self.best.row_keys.size + self.best.column_keys.size

    def price(self, potential: Array, margin: int, report: Report) -> None:
        """Look wherever an arc could have a reduced cost below ``margin`` ticks."""
        if self.priced_at is not None:
            change, m = potential - self.priced_at, self.geometry.shape[1]
            self.bounds += np.minimum.reduceat(change[self.first :], self.row_starts)[:, None]
            self.bounds -= np.maximum.reduceat(change[:m], self.column_starts)
        self.priced_at = potential.copy()
        self.best.row_keys[:] = self.best.column_keys[:] = NEVER
        fixed = self.geometry.packed, potential, self.ceiling, self.bounds, margin
        for top, stop in self.geometry.bands(self.side):
            if top:
                report(f"pricing, {top / len(self.seen):.0%}")
            band = top // self.side, round_up(stop, self.side) // self.side
            sweep.sweep_patches(*fixed, *band, self.best, self.patch)

    def row_minima(self) -> Array:
        """Each row's least reduced cost among those just priced, rounded down."""
        minima: Array = self.best.row_keys.min(axis=1) & self.best.mask
        return minima

    def typical_gap(self) -> int:
        """The ticks between a row's best arc and its fifth best: the scale of local choices."""
        keys = np.sort(self.best.row_keys[:: 1 + len(self.seen) // 200])
        gaps = np.sort(keys[:, min(4, self.geometry.shape[1] - 1)] - keys[:, 0])
        return max(int(gaps[len(gaps) // 2]), -2 * self.best.mask)

    def harvest(self, arcs: Shortlist, limit: int, *, repeats: bool) -> None:
        """List the best arcs below ``limit``; without ``repeats``, none of an earlier harvest."""
        if repeats:
            self.seen[:] = -1
        listed = arcs.buffer, arcs.capacity, arcs.count
        arcs.count = sweep.harvest(self.best, limit, *listed, self.seen)


def best_replies(geometry: Geometry, bids: Array, ceiling: float, report: Report) -> Array:
    """For each source, the least cost less bid over the sinks, in ticks: the c-transform."""
    pricer = Pricer(geometry, ceiling)
    potential = np.zeros(pricer.first + geometry.shape[0], np.int64)
    potential[: len(bids)], potential[len(bids) : pricer.first] = bids, PADDING
    pricer.price(potential, ANY, report)
    return pricer.row_minima()
