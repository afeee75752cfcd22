"""Every metric beside its oracle, and a maker of points that it accepts."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dasksim import metrics
from dasksim.core.pointset import as_pointset
from tests.measures.oracles import around


class Case(NamedTuple):
    metric: metrics.Metric
    oracle: Callable
    draw: Callable


def costs(metric, x, y):
    metric = metrics.resolve(metric)
    x, y = (metric.features(as_pointset(side, "a").block("a")) for side in (x, y))
    return metric.costs(x, y)


def reals(rng, n):
    return rng.normal(size=(n, 5)) * [1, 2, 0.1, 5, 1] + 0.5


def bits(rng, n):
    return rng.random((n, 70)) < 0.3


def places(rng, n):
    return rng.uniform([-90, -180], [90, 180], (n, 2))


def images(rng, n):
    return rng.random((n, 30))


def indices(rng, n):
    return rng.integers(0, 40, (n, 1))


def from_counts(formula):
    """An oracle from the slides' table, in terms of S11, S00, S10 and S01."""

    def oracle(x, y):
        x, y = np.asarray(x, float), np.asarray(y, float)
        return formula(x @ y.T, (1 - x) @ (1 - y).T, x @ (1 - y).T, (1 - x) @ y.T, x.shape[1])

    return oracle


def great_circles(x, y, radius=6371.0088):
    """Vincenty's formula for a sphere, in extended precision."""
    x, y = np.asarray(x, np.longdouble)[:, None], np.asarray(y, np.longdouble)
    a, b, turn = np.radians(x[..., 0]), np.radians(y[..., 0]), np.radians(x[..., 1] - y[..., 1])
    north = np.cos(a) * np.sin(b) - np.sin(a) * np.cos(b) * np.cos(turn)
    along = np.sin(a) * np.sin(b) + np.cos(a) * np.cos(b) * np.cos(turn)
    return (radius * np.arctan2(np.hypot(np.cos(b) * np.sin(turn), north), along)).astype(float)


def least_squares(metric, x, y):
    out = np.empty((len(x), len(y)))
    tx, ty = metric.tangents(x), metric.tangents(y)
    for i, j in np.ndindex(out.shape):
        plane = np.vstack([tx[i], ty[j]] if metric.sides == 2 else [ty[j]]).T
        gap = (x[i] - y[j])[: len(plane)]
        out[i, j] = np.linalg.norm(gap - plane @ np.linalg.lstsq(plane, gap, rcond=1e-11)[0])
    return out


def uphill(x, y):
    return float(np.maximum(y - x, 0).sum() + 0.1)


def _cases():
    rng = np.random.default_rng(1)
    sample, w, table = reals(rng, 50), [1, 0, 3, 0.5, 2], rng.random((40, 40))
    for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"):
        yield name, name, partial(cdist, metric=name), reals
    for name in ("hamming", "jaccard", "dice", "yule", "russellrao", "rogerstanimoto"):
        yield name, name, partial(cdist, metric=name), bits
    for p in (0.5, 3):
        yield f"p={p}", metrics.Minkowski(p), partial(cdist, metric="minkowski", p=p), reals
    yield "weighted", metrics.WeightedEuclidean(w), partial(cdist, w=w), reals
    scaled = partial(cdist, metric="seuclidean", V=sample.var(axis=0, ddof=1))
    yield "seuclidean", metrics.Standardized.fit(sample), scaled, reals
    whitened = partial(cdist, metric="mahalanobis", VI=np.linalg.inv(np.cov(sample.T)))
    yield "mahalanobis", metrics.Mahalanobis.fit(sample), whitened, reals
    periods = [None, 2.5, None, 0.3, 100]
    yield "periodic", metrics.Periodic(periods), around(periods), reals
    yield "haversine", "haversine", great_circles, places
    formulas = {
        "binary_correlation": lambda a, d, b, c, n: (
            0.5 - (a * d - b * c) / (2 * np.sqrt((b + a) * (c + d) * (a + c) * (d + b)))
        ),
        "kulzinsky": lambda a, d, b, c, n: (b + c - a + n) / (b + c + n),
        "sokalmichener": lambda a, d, b, c, n: 1 - (a + d) / n,
        "sokalmichener(0.35)": lambda a, d, b, c, n: 1 - (a + 0.35 * d) / n,
        "rogerstanimoto_a(0.5)": lambda a, d, b, c, n: 2 * (n - a - d / 2) / (2 * n - a - d / 2),
    }
    for name, formula in formulas.items():
        yield name, name, from_counts(formula), bits
    for sides in (1, 2):
        tangent = metrics.Tangent((5, 6), sides)
        yield f"tangent{sides}", tangent, partial(least_squares, tangent), images
    yield "precomputed", metrics.Precomputed(table), lambda x, y: table[x, y.T], indices
    yield "callable", uphill, partial(cdist, metric=uphill), reals


CASES = {name: Case(metrics.resolve(metric), *rest) for name, metric, *rest in _cases()}
every_metric = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
