"""Distances with the sampling floor taken off, and their sampling error."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from dasksim.core.block import Array, Block
from dasksim.core.grid import DIMS
from dasksim.errors import InputError
from dasksim.measures import Measure
from dasksim.measures.comparator import each_once
from dasksim.metrics import MetricLike
from dasksim.stats.resampled import OnDraws, check_count, exact_measure, request_for
from dasksim.stats.samples import Samples, Weights, whole_number

_SMALLEST_DRAW, _LARGEST_DEFAULT = 4, 500
_CONFIDENCE = 0.95


def corrected(
    sets: Any,
    size: int | None = None,
    *,
    rounds: int = 8,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    weights: Weights = "auto",
    seed: int = 0,
    progress: bool = True,
) -> xr.Dataset:
    """Distances between all the sets that do not depend on how many points each has.

    Every set is cut to draws of ``size`` points. From the mean distance between draws of two
    sets is taken half of each one's *floor*: the distance between two disjoint draws of itself.
    Two samples of one population are then at 0 on average, and may come out just below it.

    Parameters
    ----------
    sets : Collection, or list of (n, d) arrays
    size : int, optional
        The points in a draw; each set needs twice as many. By default it is half the smallest
        set, up to 500. Larger draws resolve finer differences, so compare only values of one size.
    rounds : int
        How many pairs of draws are made from each set.
    metric, measure
        As for `dasksim.pairwise`.
    weights : {"auto", "masses", "counts"}
        With "masses" a point is one observation, and keeps its weight in a draw. With "counts" a
        weight is a number of observations. "auto" is "masses", but refuses whole numbers.
    seed : int
    progress : bool

    Returns
    -------
    xarray.Dataset
        In memory, labelled as by `dasksim.pairwise`. ``distance`` ± ``error`` is a 95% interval,
        wider if anything, for the mean over fresh samples of the two populations. ``floor`` is
        each set's own.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sets = [rng.normal(size=(200, 5)), rng.normal(size=(2000, 5)), rng.normal(1, 1, (900, 5))]
    >>> result = corrected(sets)
    >>> (result.distance > result.error).values[0].tolist()
    [False, False, True]
    """
    chosen, seed = exact_measure(measure, metric), whole_number(seed, "seed", 0)
    rounds, samples = whole_number(rounds, "rounds", 2), Samples.of(sets, weights)
    check_count(len(samples.counts))
    size = _draw_size(samples, size)
    request = request_for(samples.sets, chosen, size)
    if taken := {"error", "floor"} & {*request.coords}:
        raise InputError(f"the result already has a {taken.pop()!r}: rename that label")

    values = _Crossed(request.job.measure, size, rounds).solve(samples, seed, progress)
    floors = values.diagonal(axis1=1, axis2=2).copy()
    for matrix, floor in zip(values[:-1], floors[:-1], strict=True):
        matrix -= np.add.outer(floor, floor) / 2
    estimates, contrasts = np.split(values[:-1], 2)
    variables = {
        "distance": (DIMS, estimates.mean(axis=0)),
        "error": (DIMS, _error(estimates, contrasts, values[-1], 2 * size / samples.counts)),
        "floor": (DIMS[0], floors[:rounds].mean(axis=0)),
    }
    settings = {"size": size, "rounds": rounds, "seed": seed, "confidence": _CONFIDENCE}
    return xr.Dataset(variables, request.coords, request.job.measure.attrs | settings)


def _draw_size(samples: Samples, size: int | None) -> int:
    if size is None:
        samples.require(2 * _SMALLEST_DRAW, "the correction")
        return min(int(samples.counts.min()) // 2, _LARGEST_DEFAULT)
    size = whole_number(size, "size", _SMALLEST_DRAW)
    samples.require(2 * size, f"to make two draws of {size:,}, the correction", ", or lower size")
    return size


def _error(estimates: Array, contrasts: Array, gaps: Array, shares: Array) -> Array:
    """Half the width of the interval, given what `_Crossed` found. A round takes ``shares``.

    The spread between rounds misses the chance in the sets themselves, all of it where a round
    takes a whole set. But a round's two halves are independent samples however small the set is,
    so a quarter of their squared difference is the variance of a round. The ``gaps`` see that at
    the true size but without the floors, and the ``contrasts`` with the floors but at half the
    size. Each of the three can fall short, so the largest is taken. By Hoeffding's bound on a
    U-statistic, averaging over rounds leaves at most the share of it that a round takes.
    """
    rounds = len(estimates)
    halves = np.maximum((contrasts**2).mean(axis=0), gaps) / 4
    variance = np.maximum(halves, estimates.var(axis=0, ddof=1))
    variance *= np.maximum(np.maximum.outer(shares, shares), 1 / rounds)
    np.fill_diagonal(variance, 0)
    error: Array = stdtrit(rounds, (1 + _CONFIDENCE) / 2) * np.sqrt(variance)
    return error


class _Crossed(OnDraws):
    """For each round, the mean distance from either draw of one set to the other draw of another.

    A set against itself thus gives its floor. After those come the rounds' contrasts: the same
    within their first draws, cut in two, less that within their second. Last comes the mean
    squared gap between a round's two distances.
    """

    solves = 3

    def __init__(self, inner: Measure, size: int, rounds: int) -> None:
        super().__init__(inner, size, rounds)
        kinds = "estimate", "contrast"
        self.variables = (*(f"{kind} {n}" for kind in kinds for n in range(rounds)), "gap")

    def solve(self, samples: Samples, seed: int, progress: bool) -> Array:
        return self._solve(samples.draws(2 * self.size, self.rounds, seed), progress)

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        one, other = self._crossed(a, b, rows, columns, self.rounds)
        halved = each_once(self._even, a, b)
        halves = self._crossed(*halved, rows, columns, 2 * self.rounds).mean(axis=0)
        gaps = ((one - other) ** 2).mean(axis=0)
        return np.vstack([(one + other) / 2, halves[::2] - halves[1::2], gaps])

    def _crossed(self, a: Block, b: Block, rows: Array, columns: Array, couples: int) -> Array:
        """The two distances of each couple of draws: (2, couples, pairs)."""
        values = self._matched(a, b, rows, columns, np.arange(2 * couples) ^ 1)
        return np.array([values[::2], values[1::2]])

    def _even(self, block: Block) -> Block:
        """The block with an even number of points in each draw."""
        even = self.size // 2 * 2
        kept = np.arange(len(block.points)) % self.size < even
        weights = None if block.weights is None else block.weights[kept]
        return Block.of(block.points[kept], weights, block.offsets // self.size * even, block.names)
