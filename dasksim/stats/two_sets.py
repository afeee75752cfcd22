"""Whether two sets are samples of one population."""

import math
from typing import Any, NamedTuple

import numpy as np

from dasksim.api.gate import admit
from dasksim.api.shuffling import dealt_again
from dasksim.collection import from_arrays
from dasksim.core.block import Array, Block, join_blocks
from dasksim.core.cancel import checkpoint
from dasksim.core.graph import TaskGraph
from dasksim.core.lazy import compute
from dasksim.core.run import cores, run
from dasksim.engine.progress import Progress, Work
from dasksim.measures import Measure
from dasksim.metrics import MetricLike
from dasksim.stats.resampled import exact_measure, request_for
from dasksim.stats.samples import Samples, Weights, whole_number

# By default the sets are cut until their counts multiply to the first, and none passes the second.
_MOST_ARCS, _MOST_POINTS = 10**6, 5000
# Once this many permutations are as extreme, the p-value is known to a tenth of itself.
_ENOUGH_EXTREMES = 100
# The work to aim for in a task, and the most points that a task holds.
_TASK_SECONDS, _TASK_POINTS = 0.2, 200_000
_TIE = 1e-9


class TwoSampleTest(NamedTuple):
    """The outcome of `two_sample_test`.

    Attributes
    ----------
    statistic : the distance between the two sets, as cut to ``sizes``
    pvalue : how often their points, dealt out again, are as far apart
    floor : the mean distance of those deals, which is what sampling alone gives
    sizes : the points taken from each set
    permutations : how many deals were needed
    """

    statistic: float
    pvalue: float
    floor: float
    sizes: tuple[int, int]
    permutations: int


def two_sample_test(
    a: Any,
    b: Any,
    *,
    size: int | None = None,
    permutations: int = 999,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    weights: Weights = "auto",
    seed: int = 0,
    progress: bool = True,
) -> TwoSampleTest:
    """Test whether two sets are samples of one population, by dealing their points out again.

    Every deal keeps the two counts, so they may be as unequal as they like. The points are the
    replicates: this tells two tubes apart, and only `group_test` can tell two kinds of donor.

    Parameters
    ----------
    a, b : (n, d) or (n,) arrays, DataFrames, nested lists or PointSets
    size : int, optional
        The most points to take from either set. By default the larger, or both, are cut until
        the counts multiply to a million and neither passes 5,000.
    permutations : int
        The most deals. It stops once 100 are as extreme (Besag and Clifford's rule).
    metric, measure, weights, seed, progress
        As for `corrected`. Each side of a deal keeps its set's total weight, which is not tested.

    Returns
    -------
    TwoSampleTest
        With ``statistic`` and ``pvalue``.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> two_sample_test(rng.normal(size=(30, 2)), rng.normal(1, size=(200, 2))).pvalue
    0.001
    """
    first, second, _ = admit(a, b, metric)
    chosen, seed = exact_measure(measure, metric), whole_number(seed, "seed", 0)
    permutations = whole_number(permutations, "permutations", 1)
    samples = Samples.of(from_arrays({"a": first, "b": second}), weights)
    samples.require(2, "the test")
    sizes = _sizes(int(samples.counts[0]), int(samples.counts[1]), size)
    chosen = request_for(samples.sets, chosen, max(sizes)).job.measure
    draws = [samples.draws(n, 1, seed).source.load(i, i + 1) for i, n in enumerate(sizes)]
    pair = join_blocks(compute(draws))

    statistic = float(_distances(chosen, pair)[0])
    least = statistic - _TIE * abs(statistic)
    null = _permuted(chosen, pair, least, permutations, seed, progress)
    extremes = np.flatnonzero(null >= least)
    if len(extremes) >= _ENOUGH_EXTREMES:
        null = null[: extremes[_ENOUGH_EXTREMES - 1] + 1]
        pvalue = _ENOUGH_EXTREMES / len(null)
    else:
        pvalue = (len(extremes) + 1) / (len(null) + 1)
    return TwoSampleTest(statistic, pvalue, float(null.mean()), sizes, len(null))


def _sizes(n: int, m: int, size: int | None) -> tuple[int, int]:
    if size is None:
        size = min(max(_MOST_ARCS // min(n, m), math.isqrt(_MOST_ARCS)), _MOST_POINTS)
    size = whole_number(size, "size", 2)
    return min(n, size), min(m, size)


def _permuted(
    measure: Measure, pair: Block, least: float, count: int, seed: int, progress: bool
) -> Array:
    """The distances of ``count`` deals, or of as many as it takes for enough to reach ``least``."""
    n, m = pair.counts
    seconds = float(measure.seconds(n, m, pair.points.shape[1]))
    most = max(int(min(_TASK_SECONDS / seconds, _TASK_POINTS / (n + m))), 1)
    null, found = np.empty(0), dict[range, Array]()
    with Progress(Work(count, count), show=progress, unit="permutations") as bar:

        def receive(numbers: range, values: Array) -> None:
            found[numbers] = values
            bar.advance(Work(len(numbers), len(numbers)))

        while len(null) < count and (seen := np.count_nonzero(null >= least)) < _ENOUGH_EXTREMES:
            # As many more as the extremes so far suggest. No answer depends on this guess.
            more = math.ceil((_ENOUGH_EXTREMES - seen) * (len(null) + 1) / (seen + 1))
            wave = range(len(null), min(len(null) + max(more, 16, cores()), count))
            step, graph = min(most, math.ceil(len(wave) / cores())), TaskGraph()
            given = graph.share("measure", measure), graph.share("pair", pair), seed
            batches = [wave[start : start + step] for start in range(0, len(wave), step)]
            run(graph, {each: graph.call(_deals, *given, each) for each in batches}, receive)
            null = np.concatenate([null, *(found[each] for each in batches)])
    return null


def _deals(measure: Measure, pair: Block, seed: int, numbers: range) -> Array:
    checkpoint()
    deals = [dealt_again(pair, np.random.default_rng([seed, number])) for number in numbers]
    return _distances(measure, join_blocks(deals))


def _distances(measure: Measure, couples: Block) -> Array:
    """Each set at an even position against the next."""
    rows = np.arange(0, len(couples), 2)
    distances: Array = measure.pairs(couples, couples, rows, rows + 1)[0]
    return distances
