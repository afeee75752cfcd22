"""A seeded sample that runs every kernel beside an oracle, at sizes that fit no lanes evenly.

`make test-checked` runs it with every memory access tested, and `make test-avx2` on narrower
registers. The last test fails if it has missed a kernel.
"""

import importlib
import pkgutil
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.extending import is_jitted
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, directed_hausdorff, pdist
from scipy.stats import wasserstein_distance

import dasksim
from dasksim import learn, metrics, vectors
from tests.intervals import test_intervals as intervals
from tests.metrics import catalogue
from tests.oracle import from_costs, reference

SIZES = [1, 2, 7, 15, 16, 17, 31, 33, 47, 65]
CASES = {name: rest for name, *rest in catalogue._cases()}


def weighted(rng, count, dims):
    return dasksim.PointSet(rng.gamma(2, size=(count, dims)), rng.random(count) + 0.01)


def exact(a, b, metric="euclidean"):
    return reference(a.points, b.points, a.weights, b.weights, metric)[0]


@pytest.mark.parametrize("name", CASES)
def test_ground_distances(rng, name):
    metric, oracle, draw = CASES[name]
    for n, m in (1, 1), (3, 17), (33, 15), (2, 259), (263, 5):
        x, y = draw(rng, n), draw(rng, m)
        assert_allclose(catalogue.costs(metric, x, y), oracle(x, y), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize(("rows", "dims"), [(19, 2), (2101, 3), (1203, 41), (301, 131)])
def test_rows(rng, metric, rows, dims):
    x = rng.normal(size=(rows, dims))
    matrix = cdist(x, x, metric)
    assert_allclose(vectors.cdist(x, metric=metric).compute(), matrix, atol=1e-9)
    nearest = vectors.nearest(x, k=3, metric=metric).distance
    assert_allclose(nearest, np.sort(matrix)[:, 1:4], atol=1e-9)
    nearest = vectors.nearest(x[:3], x, k=7, metric=metric).distance
    assert_allclose(nearest, np.sort(matrix)[:3, :7], atol=1e-9)


@pytest.mark.parametrize("dims", [1, 5, 19])
def test_fitted_metrics(rng, dims):
    x = rng.normal(size=(403, dims))
    assert_allclose(metrics.Mahalanobis.fit(x).covariance.squeeze(), np.cov(x.T), atol=1e-12)
    assert vectors.tri_edge(x, progress=False).largest == pytest.approx(pdist(x).max())


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "canberra"])
@pytest.mark.parametrize("dims", [1, 3, 9])
def test_small_pairs(rng, metric, dims):
    sets = [weighted(rng, count, dims) for count in SIZES]
    sets += [dasksim.PointSet(rng.integers(1, 4, (count, dims))) for count in (17, 17, 40)]
    ground = metric
    if metric == "canberra":
        ground = metrics.Custom(lambda x, y: cdist(x, y, metric), vectorized=True)
    expected = [[exact(a, b, metric) for b in sets] for a in sets]
    assert_allclose(dasksim.pairwise(sets, metric=ground).distance, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("n", "m", "dims"),
    [(33, 17, 2), (301, 257, 2), (5, 4099, 3), (2051, 2307, 2), (2307, 2051, 9), (3001, 2999, 1)],
)
def test_large_pairs(rng, n, m, dims):
    a, b = weighted(rng, n, dims), weighted(rng, m, dims)
    found, costs = dasksim.transport(a, b), cdist(a.points, b.points)
    f, g = found.potentials  # the certificate is a quicker oracle than POT
    assert (costs - f[:, None] - g).min() > -1e-9
    assert f @ a.weights + g @ b.weights == pytest.approx((found.plan * costs).sum(), rel=1e-9)
    assert_allclose(found.plan.sum(axis=1), a.weights, atol=1e-12)
    assert_allclose(found.plan.sum(axis=0), b.weights, atol=1e-12)
    naive = a.weights @ costs @ b.weights
    assert dasksim.distance(a, b) == pytest.approx(found.cost / naive, abs=1e-10)


@pytest.mark.parametrize("metric", ["chebyshev", "cityblock"])
def test_large_pairs_under_other_norms(rng, metric):
    cells = np.argwhere(np.ones((47, 49)))
    for x, y in (cells, cells), (rng.random((1031, 3)), rng.random((1051, 3))):
        a, b = (dasksim.PointSet(points, rng.random(len(points))) for points in (x, y))
        assert dasksim.distance(a, b, metric=metric) == pytest.approx(
            exact(a, b, metric), abs=1e-10
        )


@pytest.mark.parametrize("seed", range(12))
def test_intervals(monkeypatch, seed):
    intervals.test_each_stage(seed, monkeypatch)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize(
    "rule", [{"clusters": 13}, {"diameter": 2}, {"clusters": 21, "shared": True}]
)
def test_hyperclusters(rng, metric, rule):
    a, b = weighted(rng, 301, 3), weighted(rng, 407, 3)
    small = dasksim.hypercluster([a, b], metric=metric, **rule)
    found = dasksim.compare(small[0], small[1], metric=metric)
    assert found.lower - 1e-9 <= exact(a, b, metric) <= found.upper + 1e-9


@pytest.mark.parametrize("dims", [2, 9])
def test_nearest_sets(rng, dims):
    sets = [rng.normal(size=(n, dims)) + rng.normal(size=dims) for n in rng.integers(9, 50, 131)]
    matrix, near = dasksim.pairwise(sets).distance.values, dasksim.nearest(sets, k=3).compute()
    assert_allclose(near.distance, np.sort(matrix)[:, 1:4], atol=1e-12)
    graph = learn.neighbors_graph(near, symmetric=True).tocoo()
    assert_allclose(graph.data, matrix[graph.row, graph.col], atol=1e-12)


def test_a_compiled_metric(rng):
    x, gap = rng.normal(size=(7, 1)), numba.njit(lambda a, b: abs(a[0] - b[0]))
    assert_allclose(vectors.cdist(x, metric=gap).compute(), cdist(x, x))


def test_powers_and_periods(rng):
    a, b = weighted(rng, 33, 3), weighted(rng, 17, 3)
    p, q, costs = a.weights, b.weights, cdist(a.points, b.points)
    found = dasksim.distance(a, b, measure="wasserstein(p=1.5)")
    assert found == pytest.approx(from_costs(costs**1.5, p, q)[1] ** (1 / 1.5))
    found = dasksim.distance(a, b, measure="partial(mass=0.9)")
    assert 0 < found < from_costs(costs, p, q)[1]
    gaps = (a.points[:, None] - b.points + 1) % 2 - 1
    found = dasksim.distance(a, b, metric=metrics.Periodic([2, 2, 2]))
    assert found == pytest.approx(from_costs(np.linalg.norm(gaps, axis=2), p, q)[0])


@pytest.mark.parametrize("measure", ["wasserstein(p=2)", "partial(mass=0.9)"])
def test_a_search_under_another_measure(rng, measure):
    sets = [weighted(rng, count, 3) for count in SIZES * 3]
    matrix = dasksim.pairwise(sets, measure=measure).distance.values
    near = dasksim.nearest(sets, k=3, measure=measure)
    assert_allclose(near.distance, np.sort(matrix)[:, 1:4], atol=1e-12)


def test_a_large_pair_under_another_norm(rng):
    a, b = weighted(rng, 2307, 3), weighted(rng, 131, 3)
    assert dasksim.distance(a, b, metric="cityblock") == pytest.approx(exact(a, b, "cityblock"))


@pytest.mark.parametrize("equal", [True, False])
def test_each_coordinate(rng, equal):
    sets = [weighted(rng, count, 2) for count in SIZES]
    sets = [dasksim.PointSet(each.points) for each in sets] if equal else sets
    expected = [
        [wasserstein_distance(a.points[:, 1], b.points[:, 1], a.weights, b.weights) for b in sets]
        for a in sets
    ]
    assert_allclose(dasksim.per_coordinate(sets).distance[..., 1], expected, atol=1e-12)


def test_other_measures(rng):
    sets = [rng.normal(size=(count, 3)) for count in SIZES]
    expected = [[directed_hausdorff(a, b)[0] for b in sets] for a in sets]
    assert_allclose(dasksim.pairwise(sets, measure="directed-hausdorff").distance, expected)
    pyramid = dasksim.pairwise([[0.5], [1.5], [0.5, 3.5]], measure="pyramid-match").distance
    assert_allclose(pyramid[0], [0, 0.5, 0.375])


def test_every_kernel_has_run():
    missed = []
    for folder in Path(dasksim.__file__).parent.glob("*/kernels"):
        for found in pkgutil.iter_modules([str(folder)], f"dasksim.{folder.parent.name}.kernels."):
            missed += [
                f"{found.name}.{name}"
                for name, member in vars(importlib.import_module(found.name)).items()
                if is_jitted(member) and member.__module__ == found.name and not member.signatures
                if not member.targetoptions.get("no_cpython_wrapper")  # which is a step
            ]
    assert not missed, " ".join(missed)
