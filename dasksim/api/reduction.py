"""Hyperclustering: each set as a few weighted points that remember what they stand for."""

import math
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from dasksim import metrics
from dasksim.collection import Collection, as_collection, from_arrays, from_fields
from dasksim.core.block import Block, join_blocks
from dasksim.core.graph import TaskGraph
from dasksim.core.pointset import PointSet
from dasksim.core.source import Source
from dasksim.engine.execute import run_with_progress
from dasksim.engine.progress import Work
from dasksim.errors import InputError
from dasksim.hyperclusters.codebook import Recipe
from dasksim.hyperclusters.tasks import add_reduction
from dasksim.intervals.policy import check_seed


def hypercluster(
    sets: Any,
    *,
    clusters: int | None = None,
    diameter: float | None = None,
    shared: bool = False,
    metric: metrics.MetricLike = "euclidean",
    seed: int = 0,
    progress: bool = True,
) -> Collection:
    """Reduce each set to weighted centres by recursive 2-means.

    Comparing the reduced sets gives the plain estimate of Coen, Ansari and Fillmore, which is too
    high for sets that overlap. Its ``lower`` and ``upper`` bound d_S for the *original* sets. For
    a value that is proven to be close, give the originals and a ``tolerance`` instead.

    This runs at once, on the current scheduler. A large set is read a part at a time.

    Parameters
    ----------
    sets : Collection, list of sets, or one (n, d) array or PointSet
    clusters : int, optional
        The most hyperclusters in a set. A set with few distinct points gets fewer.
    diameter : float, optional
        Instead of ``clusters``: split until no two points of a cluster are further apart.
    shared : bool
        Fit one codebook to the whole collection, so that sets differ only in their weights.
    metric : str or Metric
        The ground distance, which the reduced sets must then be compared under.
    seed : int
    progress : bool
        Show how many sets are done, if that takes more than a second.

    Returns
    -------
    Collection
        In memory, with the same names, labels and columns. A centre's weight is the sum of its
        points' weights. It can be indexed and stored, but not mapped.

    Examples
    --------
    >>> import dasksim
    >>> small = dasksim.hypercluster([[0, 1, 10, 11, 12], [0, 2, 11, 13]], clusters=2)
    >>> sorted(small[0].points.ravel().tolist())
    [0.5, 11.0]
    >>> result = dasksim.pairwise(small).compute().sel(set=0, other=1)
    >>> bool(result.lower < result.distance < result.upper)
    True
    """
    given = _as_sets(sets)
    ground = metrics.resolve(metric).matched(given)
    recipe = Recipe(
        ground, *_check_rule(clusters, diameter, ground), check_seed(seed), bool(shared)
    )
    block = replace(_reduce(recipe, given.source, progress), names=given.names)
    small = from_fields(
        block.fields, block.counts, block.names, given.labels, given.columns, recipe.record
    )
    return replace(small, named=given.named, preprocessing=given.preprocessing)


def _reduce(recipe: Recipe, source: Source, progress: bool) -> Block:
    """The hyperclusters of every set, in order and with no names."""
    graph, ends = TaskGraph(), source.offsets
    refs = add_reduction(graph, recipe, source)
    work = {sets: Work(len(sets), float(ends[sets.stop] - ends[sets.start])) for sets in refs}
    blocks = run_with_progress(graph, refs, work, show=progress, unit="sets")
    return join_blocks(list(blocks.values()))


def _as_sets(sets: Any) -> Collection:
    single = isinstance(sets, PointSet) or getattr(sets, "ndim", None) == 2
    numbers = getattr(sets, "ndim", None) == 1 and sets.dtype != object
    given = from_arrays([sets]) if single or numbers else as_collection(sets)
    if not len(given):
        raise InputError("the collection holds no sets: there is nothing to hypercluster")
    if given.reduction is not None:
        raise InputError("these sets are hyperclustered already: reduce the original sets instead")
    return given


def _check_rule(
    clusters: Any, diameter: Any, metric: metrics.Metric
) -> tuple[int | None, float | None]:
    if (clusters is None) == (diameter is None):
        raise InputError("give either clusters (how many a set) or diameter (how wide each may be)")
    if diameter is None:
        if isinstance(clusters, bool) or not isinstance(clusters, Integral) or int(clusters) < 1:
            raise InputError(f"clusters is {clusters!r}; give a whole number, 1 or more")
        return int(clusters), None
    if (
        isinstance(diameter, bool)
        or not isinstance(diameter, Real)
        or not 0 <= float(diameter) < math.inf
    ):
        raise InputError(f"diameter is {diameter!r}; give a finite distance that is not negative")
    if not metric.true_metric:
        raise InputError(
            f"a diameter needs the triangle inequality, which {metric!r} lacks: give clusters"
        )
    return None, float(diameter)
