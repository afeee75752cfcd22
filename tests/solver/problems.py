"""Seeded transport problems, many of them degenerate, and a check of their certificates."""

import numpy as np
from scipy.spatial.distance import cdist

import dasksim
from tests.oracle import shares

METRICS = {
    "euclidean": {"metric": "euclidean"},
    "sqeuclidean": {"metric": "sqeuclidean"},
    "cityblock": {"metric": "cityblock"},
    "chebyshev": {"metric": "chebyshev"},
    "minkowski(p=1.5)": {"metric": "minkowski", "p": 1.5},
}
POINTS = [
    lambda rng, n, d: rng.normal(size=(n, d)),
    lambda rng, n, d: rng.integers(3, size=(n, d)).astype(float),
    lambda rng, n, d: rng.integers(12, size=(n, d)) / 10,
    lambda rng, n, d: rng.standard_cauchy((n, d)),
    lambda rng, n, d: rng.normal(size=(n, 1)) * np.ones(d),
    lambda rng, n, d: 50 * rng.integers(3, size=(n, 1)) + rng.normal(size=(n, d)),
    lambda rng, n, d: np.tile(rng.integers(2, size=d), (n, 1)).astype(float),
    lambda rng, n, d: rng.normal(size=(n, d)) + 1e3 * rng.normal(size=d),
]
WEIGHTS = [
    lambda rng, n: None,
    lambda rng, n: rng.random(n) + 1e-3,
    lambda rng, n: np.r_[1.0, rng.integers(3, size=n - 1)],
    lambda rng, n: 10.0 ** rng.uniform(-30, 0, n),
    lambda rng, n: np.full(n, 1 / n),
]


def problem(seed, largest=60):
    """(x, p, y, q, metric); one in eight is a set against a slightly changed copy."""
    rng = np.random.default_rng(seed)
    n, m = np.exp(rng.uniform(0, np.log(largest + 1), 2)).astype(int)
    dims = rng.choice([1, 2, 2, 3, 5, 20])
    points, weights = rng.choice(POINTS), rng.choice(WEIGHTS)
    x, p = points(rng, n, dims), weights(rng, n)
    if rng.random() < 1 / 8:
        order = rng.permutation(n)
        y = x[order] + rng.choice([0, 1e-9, 1e-3]) * rng.normal(size=x.shape)
        q = None if p is None else p[order]
    else:
        y, q = points(rng, m, dims), rng.choice([weights, *WEIGHTS])(rng, m)
    scale = rng.choice([1, 1, 1, 2.0**-100, 1e100])
    return x * scale, p, y * scale, q, str(rng.choice(list(METRICS)))


def certify(x, p, y, q, metric):
    """Assert that `transport` is feasible and meets its own dual, and that `compare` agrees."""
    a, b = dasksim.PointSet(x, p), dasksim.PointSet(y, q)
    cost, plan, (u, v) = dasksim.transport(a, b, metric=metric)
    costs, plan = cdist(x, y, **METRICS[metric]), plan.toarray()
    p, q, noise = shares(p, len(x)), shares(q, len(y)), 2e-14 * costs.max()
    assert plan.min() >= 0
    assert abs(plan.sum(axis=1) - p).max() < 1e-14
    assert abs(plan.sum(axis=0) - q).max() < 1e-14
    assert abs((plan * costs).sum() - cost) <= 1e-12 * cost
    assert (u[:, None] + v - costs).max() <= noise
    assert abs(p @ u + q @ v - cost) <= 1e-11 * cost + noise
    result, naive = dasksim.compare(a, b, metric=metric), p @ costs @ q
    assert abs(result.kantorovich - cost) <= 1e-10 * cost
    assert abs(result.naive - naive) <= 1e-12 * naive
    assert abs(result.distance - (cost and cost / naive)) <= 1e-10
    assert 0 <= result.lower == result.distance == result.upper <= 1
