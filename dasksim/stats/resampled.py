"""A measure applied to draws from the sets, as a job of the tile engine."""

from abc import abstractmethod
from typing import Any

import numpy as np
import xarray as xr

from dasksim import measures
from dasksim.api.matrix import pairwise_now
from dasksim.api.request import Request
from dasksim.collection import Collection
from dasksim.core.block import Array, Block
from dasksim.errors import InputError
from dasksim.measures import Measure
from dasksim.metrics import MetricLike
from dasksim.stats.samples import Samples, cut

MOST_SETS = 5_000


def exact_measure(measure: str, metric: MetricLike) -> Measure:
    """The measure that the options name, exact and with only its distance."""
    return measures.resolve(measure, metric=metric, tolerance=0, variables="distance")


def check_count(sets: int) -> None:
    """Refuse too few sets to compare, or more than a matrix in memory should hold."""
    if not 2 <= sets <= MOST_SETS:
        advice = "; pool them by a label, or choose some" * (sets > 2)
        raise InputError(f"these statistics take 2 to {MOST_SETS:,} sets, not {sets:,}{advice}")


def request_for(sets: Collection, measure: Measure, size: int) -> Request:
    """The sets' names, labels and counts, with the measure checked for draws of ``size``."""
    job = Request.of(sets.subsample(size), None, measure).job
    return Request(sets, None, job)


class OnDraws(Measure):
    """A function of the distances under ``inner`` between draws of ``size`` points."""

    #: Solves for each round of a pair, counted as if all were of ``size`` points.
    solves = 1

    def __init__(self, inner: Measure, size: int, rounds: int) -> None:
        self.inner, self.size, self.rounds = inner, size, rounds
        self.symmetric = inner.symmetric

    @property
    def attrs(self) -> dict[str, Any]:
        own = {"resampling": type(self).__name__, "size": self.size, "rounds": self.rounds}
        return self.inner.attrs | own

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        size = np.full(np.broadcast_shapes(np.shape(n), np.shape(m)), self.size)
        return self.solves * self.rounds * self.inner.seconds(size, size, dims)

    def workspace(self, n: int, m: int, dims: int) -> int:
        return self.inner.workspace(self.size, self.size, dims)

    @abstractmethod
    def solve(self, samples: Samples, seed: int, progress: bool) -> Array:
        """Draw from the sets and compare them all: (variables, sets, sets)."""

    def _solve(self, draws: Collection, progress: bool) -> Array:
        found: xr.Dataset = pairwise_now(draws, None, self, progress=progress)
        return np.array([found[name].values for name in self.variables])

    def _matched(self, a: Block, b: Block, rows: Array, columns: Array, partners: Array) -> Array:
        """With each set cut into ``len(partners)`` runs: run r against run ``partners[r]``."""
        runs = len(partners)
        first = cut(a, int(a.counts[0]) // runs)
        second = first if b is a else cut(b, int(b.counts[0]) // runs)
        i, j = rows * runs + np.arange(runs)[:, None], columns * runs + partners[:, None]
        values = self.inner.pairs(first, second, i.ravel(order="F"), j.ravel(order="F"))
        return values.reshape(i.shape, order="F")


class MeanOfDraws(OnDraws):
    """The distance, averaged over disjoint draws."""

    zero_diagonal = True

    def solve(self, samples: Samples, seed: int, progress: bool) -> Array:
        return self._solve(samples.draws(self.size, self.rounds, seed), progress)

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        values = self._matched(a, b, rows, columns, np.arange(self.rounds))
        mean: Array = values.mean(axis=0, keepdims=True)
        return mean
