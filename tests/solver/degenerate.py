"""Seeded families of degenerate input: ordinary pairs, spoiled as real data is."""

import numpy as np


def _both(change):
    return lambda rng, x, y: (change(x), change(y))


def _onto(rank, change=lambda rng, points: points):
    """Points on a line or a plane, which lies askew in five dimensions."""

    def make(rng, x, y):
        axes = rng.normal(size=(rank, 5))
        return tuple(change(rng, points[:, :rank] @ axes) for points in (x, y))

    return make


def _filled(value, count):
    """The first coordinate of a few points in each set is a fill value."""

    def make(rng, x, y):
        x[:count, 0] = y[:count, 0] = value
        return x, y

    return make


def _one_outlier(rng, x, y):
    x[0] = 1e9
    return x, y


def _circle(points):
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _far_clusters(rng, x, y):
    return tuple(points + 1e6 * (np.arange(len(points)) % 3)[:, None] for points in (x, y))


def _near_copy(rng, x, y):
    return x, x + 1e-6 * rng.normal(size=x.shape)


FAMILIES = {
    "constant column": _both(lambda x: np.c_[x[:, 1:], np.full(len(x), 7.0)]),
    "line": _onto(1),
    "line in float32": _onto(1, lambda rng, x: x.astype(np.float32).astype(float)),
    "noisy line": _onto(1, lambda rng, x: x + 1e-3 * rng.normal(size=x.shape)),
    "plane": _onto(2),
    "circle": _both(_circle),
    "two parallel lines": lambda rng, x, y: (x * [1, 0], y * [1, 0] + [0, 1]),
    "crossing lines": lambda rng, x, y: (x * [1, 0], y * [0, 1]),
    "columns in unlike units": _both(lambda x: x * [1e4, 1]),
    "one coarse column": _both(lambda x: np.c_[x[:, 0], x[:, 1].round()]),
    "rounded to a grid": _both(lambda x: x.round(2)),
    "half zeros": _both(lambda x: x.clip(min=0)),
    "fill value -999999": _filled(-999999, 1),
    "fill value 1e30": _filled(1e30, 1),
    "many fill values": _filled(-9999, 20),
    "one outlier": _one_outlier,
    "log-normal": _both(lambda x: np.exp(3 * x)),
    "Cauchy": _both(lambda x: np.tan(3 * x)),
    "far clusters": _far_clusters,
    "far apart": lambda rng, x, y: (x, y + 1e6),
    "one tiny set": lambda rng, x, y: (x, 1e-6 * y),
    "near copy": _near_copy,
}
METRICS = "euclidean", "sqeuclidean", "cityblock", "chebyshev"


def ordinary(rng, n, m, shift=0.3):
    return rng.normal(size=(n, 2)), rng.normal(size=(m, 2)) + shift


def degenerate(seed, size):
    """A description, and (x, p, y, q, metric) of about ``size`` points a side."""
    rng, family = np.random.default_rng(seed), list(FAMILIES)[seed % len(FAMILIES)]
    others, shift = rng.choice([size, size + 1, size + size // 9]), rng.choice([0, 0.3])
    x, y = FAMILIES[family](rng, *ordinary(rng, size, others, shift))
    weighted, metric = rng.random() < 1 / 3, str(rng.choice(METRICS))
    p, q = (rng.random(len(points)) if weighted else None for points in (x, y))
    return f"{family}, {metric}{', weighted' * weighted}", (x, p, y, q, metric)
