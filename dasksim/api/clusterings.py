"""Comparing two clusterings by where their clusters lie."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from dasksim.api.matrix import pairwise
from dasksim.collection import Collection, from_ragged
from dasksim.core.arrays import for_each_point
from dasksim.core.block import Array, Block
from dasksim.core.pointset import as_pointset
from dasksim.errors import InputError
from dasksim.metrics import MetricLike, Precomputed
from dasksim.solvers import solve_pairs


def cdistance(
    points: Any,
    labels: Any,
    other_labels: Any,
    other_points: Any = None,
    *,
    noise: Hashable = None,
    metric: MetricLike = "euclidean",
    solver: str = "native",
) -> float:
    """CDistance (Coen, Ansari and Fillmore 2010): how far apart two clusterings are in space.

    Each clustering becomes a set of clusters, weighted by their shares of the points. The result
    is d_S between those two sets, with the exact d_KW between two clusters as the ground distance.
    Unlike an index that counts pairs, it tells a point moved to the next cluster from one moved
    far away, and it can compare clusterings of different points.

    Parameters
    ----------
    points : (n, d) array, DataFrame or PointSet
    labels : (n,) numbers or text
        Each point's cluster. Only the grouping matters, not the labels' values.
    other_labels : (m,) numbers or text
    other_points : (m, d) array, DataFrame or PointSet, optional
        What ``other_labels`` labels; by default, ``points``.
    noise : label, optional
        The label of points that are in no cluster, such as DBSCAN's -1. They are left out of the
        clustering that gives them that label. By default every label is a cluster.
    metric, solver
        As for `pairwise`.

    Returns
    -------
    float
        From 0, for the same clusters, to 1. A single cluster is at 1 from any other clustering.

    Examples
    --------
    >>> points = [0, 1, 2, 10, 11, 12]
    >>> cdistance(points, [0, 0, 0, 1, 1, 1], list("bbbaaa"))
    0.0
    >>> round(cdistance(points, [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1]), 3)
    0.5
    """
    ours, our_masses = _clusters(points, labels, noise, "points", "labels")
    named = (points, "points") if other_points is None else (other_points, "other_points")
    theirs, their_masses = _clusters(named[0], other_labels, noise, named[1], "other_labels")
    costs = pairwise(ours, theirs, measure="kantorovich", metric=metric, solver=solver)
    return _between_clusters(costs.distance.values, our_masses, their_masses, solver)


def _clusters(
    points: Any, labels: Any, noise: Hashable, name: str, labels_name: str
) -> tuple[Collection, Array]:
    """A set for each label, and each one's share of the weight."""
    whole = as_pointset(points, name)
    block = whole.block(name)
    values = np.asarray(for_each_point(labels, points, f"the index of {labels_name}"), object)
    if values.shape != (len(whole),):
        raise InputError(
            f"{name} has {len(whole)} points but {labels_name} has shape {values.shape}; "
            "give one label a point"
        )
    if (missing := pd.isna(values)).any():
        raise InputError(
            f"{labels_name} has no label for point {missing.argmax()}; "
            "give such points a label, and pass it as noise= to leave them out"
        )
    weights = np.ones(len(whole)) if block.weights is None else block.weights / block.weights.max()
    kept = np.flatnonzero((weights > 0) & (values != noise))
    if not len(kept):
        raise InputError(f"{labels_name} has no cluster: every point is noise ({noise!r})")
    clusters, _ = pd.factorize(values[kept])
    order = kept[np.argsort(clusters, kind="stable")]
    sets = from_ragged(
        block.points[order],
        np.bincount(clusters),
        None if block.weights is None else weights[order],
        columns=whole.columns,
    )
    return sets, np.bincount(clusters, weights[kept])


def _between_clusters(costs: Array, ours: Array, theirs: Array, solver: str) -> float:
    """d_S between two weighted sets whose ground distances are given."""
    count, size = len(ours), len(ours) + len(theirs)
    table = np.ones((size, size))  # only the corner from our clusters to theirs is read
    table[:count, count:] = costs
    weights, offsets = np.concatenate([ours, theirs]), np.array([0, count, size])
    both = Block.of(np.arange(size)[:, None], weights, offsets, ("labels", "other_labels"))
    solved = solve_pairs(both, both, np.array([0]), np.array([1]), Precomputed(table), solver)
    return float(solved[0, 0])
