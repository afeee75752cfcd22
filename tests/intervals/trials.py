"""Seeded pairs of awkward sets, with their exact values from POT."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from dasksim import PointSet, metrics
from tests.oracle import from_costs, shares


class Trial(NamedTuple):
    a: PointSet
    b: PointSet
    metric: metrics.Metric
    #: d_S, d_KW and d_NT
    exact: tuple[float, float, float]


def _points(rng, shape, count, centres):
    dims = centres.shape[1]
    if shape == "heavy":
        return rng.standard_t(1.5, (count, dims))
    if shape == "grid":
        return rng.integers(0, 4, (count, dims)).astype(float)
    points = rng.normal(size=(count, dims))
    if shape == "mixture":
        return (
            points + centres[rng.choice(len(centres), count, p=rng.dirichlet([1] * len(centres)))]
        )
    if shape == "duplicates":
        return points[rng.integers(0, count // 10 + 1, count)]
    if shape == "outliers":
        points[:3] *= 10 ** rng.uniform(1, 5)
    return points


def _weights(rng, count):
    kind = rng.choice(["equal", "equal", "uneven", "zeros", "steep"])
    if kind == "equal":
        return None
    weights = 10 ** rng.uniform(-30, 0, count) if kind == "steep" else rng.exponential(size=count)
    weights[1:] *= rng.random(count - 1) > (0.5 if kind == "zeros" else 0)
    return weights


def _metric(rng, dims, any_formula):
    """One of ours, and the same in SciPy's terms."""
    others = ["cityblock", "chebyshev", "weighted", "minkowski", "mahalanobis"]
    others += ["sqeuclidean", "sqeuclidean", "concave"] if any_formula else []
    name = rng.choice(["euclidean"] * 5 + others)
    if name == "minkowski":
        return metrics.Minkowski(3), {"metric": name, "p": 3}
    if name == "concave":
        return metrics.Minkowski(0.6), {"metric": "minkowski", "p": 0.6}
    if name == "mahalanobis":
        mixing = rng.normal(size=(dims, dims + 1))
        covariance = mixing @ mixing.T
        return metrics.Mahalanobis(covariance), {"metric": name, "VI": np.linalg.inv(covariance)}
    if name != "weighted":
        return metrics.resolve(name), {"metric": name}
    w = rng.uniform(0.1, 10, dims)
    return metrics.WeightedEuclidean(w), {"w": w}


def _without_norm(rng, x, y):
    """The points, as fits one of the true metrics that are no norm; that metric; and its costs."""
    name = rng.choice(["haversine", "haversine", "hamming", "jaccard", "rogerstanimoto", "capped"])
    if name == "capped":  # a table of the distances between 40 places, cut off at 2
        places = rng.normal(size=(40, 2))
        table = np.minimum(cdist(places, places), 2)
        x, y = (np.floor(5 * each[:, :1]).astype(int) % 40 for each in (x, y))
        return x, y, metrics.Precomputed(table, true_metric=True), table[x, y.T]
    if name != "haversine":
        x, y = x > 0.5, y > 0.5
        return x, y, metrics.resolve(name), cdist(x, y, name)
    centre, size = rng.uniform([-60, -180], [60, 180]), rng.choice([25, 1e-3, 1e-10])
    x, y = (centre + size * np.tanh(each[:, [0, -1]] / 3) for each in (x, y))
    north, east = np.sin(np.radians(x[:, None] - y) / 2).transpose(2, 0, 1) ** 2
    parallels = np.outer(np.cos(np.radians(x[:, 0])), np.cos(np.radians(y[:, 0])))
    return x, y, metrics.Haversine(1), 2 * np.arcsin(np.sqrt(north + parallels * east))


def _exact(costs, p, q):
    """POT's tolerances are absolute, so it is given costs near 1."""
    unit = shares(p, len(costs)) @ costs @ shares(q, costs.shape[1]) or 1
    ratio, cost, naive = from_costs(costs / unit, p, q)
    return ratio, cost * unit, naive * unit


def trial(seed, largest=400, *, any_formula=False):
    """With ``any_formula``, the metric may lack the triangle inequality."""
    rng = np.random.default_rng([4, seed])
    dims = int(rng.choice([1, 2, 2, 3, 3, 5, 10, 30]))
    shape = rng.choice(["normal", "mixture", "heavy", "duplicates", "outliers", "grid"])
    n, m = (int(rng.choice([1, 5, *rng.integers(20, largest, 10)])) for _ in range(2))
    centres = rng.normal(size=(4, dims)) * 4
    x, y = _points(rng, shape, n, centres), _points(rng, shape, m, centres)
    p, q = _weights(rng, n), _weights(rng, m)
    if rng.random() < 0.2:  # the same set, or a translate of it: bounds are at their tightest
        order = rng.permutation(n)
        y, q = x[order], None if p is None else p[order]
    y = y + rng.choice([0, 0, 1e-6, 0.1, 1, 10, 1e4]) * rng.normal(size=dims)

    if rng.random() < 0.2:
        x, y, metric, costs = _without_norm(rng, x, y)
        return Trial(PointSet(x, p), PointSet(y, q), metric, _exact(costs, p, q))

    if any_formula and dims > 2 and rng.random() < 0.1:
        name = rng.choice(["cosine", "correlation"])
        x, y = (
            each + rng.choice([0, 10]) * np.arange(dims) + 0.1 * np.eye(dims)[0] for each in (x, y)
        )
        u, v = (each - (name == "correlation") * each.mean(1, keepdims=True) for each in (x, y))
        u, v = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (u, v))
        exact = _exact(cdist(u, v, "sqeuclidean") / 2, p, q)
        return Trial(PointSet(x, p), PointSet(y, q), metrics.resolve(name), exact)

    offset, scale = rng.choice([0, 0, 0, 1e6, 1e9]), 2.0 ** rng.choice([0, 0, 0, 0, -600, 600])
    x, y = x + offset, y + offset
    metric, named = _metric(rng, dims, any_formula)
    degree = metric.degree
    scale **= 1 / degree
    ratio, cost, naive = _exact(cdist(x - offset, y - offset, **named), p, q)
    exact = ratio, cost * scale**degree, naive * scale**degree
    return Trial(PointSet(x * scale, p), PointSet(y * scale, q), metric, exact)
