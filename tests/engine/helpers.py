import dask
import numpy as np

from dasksim.core.grid import Patch
from dasksim.measures import Measure
from tests.oracle import reference


def ragged(rng, count, low=2, high=12, dims=2):
    return [rng.normal(size=(n, dims)) for n in rng.integers(low, high, count)]


def expected(sets, others=None, **options):
    """(3, sets, others): d_S, d_KW and d_NT from POT."""
    others = sets if others is None else others
    values = [[reference(a, b, **options) for b in others] for a in sets]
    return np.moveaxis(np.array(values), 2, 0)


def tiles(side=None, time="0.5s", size="32MiB"):
    names = ("dasksim.tile-side", "dasksim.tile-time", "dasksim.tile-size")
    return dask.config.set(dict(zip(names, (side, time, size), strict=True)))


class Gap(Measure):
    """A cheap measure with any properties, which notes the pairs that it is asked for."""

    def __init__(self, symmetric=True, zero_diagonal=True, deferred_from=np.inf):
        self.symmetric, self.zero_diagonal = symmetric, zero_diagonal
        self.deferred_from = deferred_from
        self.asked = []

    @property
    def attrs(self):
        return {"measure": f"gap {self.symmetric} {self.zero_diagonal} {self.deferred_from}"}

    def seconds(self, n, m, dims):
        return 1e-4 * n * m

    def deferred(self, n, m, dims):
        return n * m >= self.deferred_from

    def deferred_tasks(self, graph, rows, columns, i, j, task_seconds):
        return [graph.call(Patch, i, j, np.full((1, len(i)), -1.0))]

    def value(self, x, y):
        return (np.abs(x - y) if self.symmetric else np.abs(x - y) + (x > y)) + (
            not self.zero_diagonal
        )

    def pairs(self, a, b, rows, columns):
        self.asked += [(a.names[i], b.names[j]) for i, j in zip(rows, columns, strict=True)]
        return self.value(a.points[a.offsets[rows], 0], b.points[b.offsets[columns], 0])[None]

    def matrix(self, sets, others=None):
        x, y = (np.array([s[0, 0] for s in side]) for side in (sets, others or sets))
        return self.value(x[:, None], y)
