"""The searches and the sampled bounds, at sizes where they do skip points."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dasksim import metrics
from dasksim.cells.space import Space
from dasksim.cells.survey import now
from dasksim.intervals.kernels import partners
from dasksim.intervals.pointwise import duality
from dasksim.intervals.pointwise.costs import PointCosts

FORMULAS = {
    "euclidean": partners.ROOT_OF_SQUARES,
    "sqeuclidean": partners.SUM_OF_SQUARES,
    "cityblock": partners.SUM_OF_SIZES,
    "chebyshev": partners.LARGEST_SIZE,
}


def costs_of(name, formula, dims):
    return PointCosts(Space(metrics.resolve(name)), formula, np.zeros((1, dims)))


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("columns", "dims"), [(3, 1), (5003, 3), (1001, 90)])
@pytest.mark.parametrize("fast", [True, False])
def test_the_best_partner_is_the_least_of_all(name, columns, dims, fast, rng):
    dtype = np.float32 if fast else np.float64
    x, y = (rng.standard_t(3, (n, dims)).astype(dtype) for n in (101, columns))
    g = y[:, 0].astype(np.float32)
    found = costs_of(name, FORMULAS[name] if fast else None, dims).best_of_all(x, y, g, 5)
    values = cdist(x, y, name) - g
    np.testing.assert_allclose(found.values[:, 0], values.min(axis=1), rtol=1e-5, atol=1e-4)
    named = np.take_along_axis(values, found.columns, axis=1)
    np.testing.assert_allclose(found.values, named, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("wrong", [0.0005, 0.02, 1])
def test_the_dual_bound_holds_however_wrong_the_rough_values(wrong, rng, monkeypatch):
    monkeypatch.setattr(duality, "_PEAKS", np.array([4]))
    x, y = (rng.standard_t(3, (n, 2)).astype(np.float32) for n in (20_000, 300))
    a, b, g = rng.dirichlet(np.ones(len(x))), np.full(len(y), 1 / len(y)), 0.5 * y[:, 0]
    exact = (cdist(x, y) - g).min(axis=1)
    rough = (exact + 10 * (rng.random(len(x)) < wrong)).astype(np.float32)
    xs = [duality.Priced(x, a, rough).take(slice(k, k + 10_000)) for k in (0, 10_000)]
    costs, true = costs_of("euclidean", partners.ROOT_OF_SQUARES, 2), a @ exact + b @ g
    for seed in range(20):
        task = duality.Transforming(0.05, (seed,))
        bound = duality.dual_bound(now, costs, task, xs, [duality.Priced(y, b, g)])
        assert true - 0.6 < bound < true


def test_a_bound_on_a_mean_fails_no_more_often_than_it_may(rng, monkeypatch):
    monkeypatch.setattr(duality, "LOG_ODDS", np.log(3 / 0.05))
    for chance in 0.001, 0.02, 0.5:
        draws = (rng.random((2000, 1000)) < chance).astype(float)
        assert np.mean([duality.largest_mean(each) < 1000 * chance for each in draws]) <= 0.05
