"""The transport measures against POT, and against closed forms where POT runs out of digits."""

import math
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import dasksim
from dasksim import PointSet, metrics
from dasksim.errors import InputError, SolverError
from tests.measures.oracles import ORACLES, around, matrix
from tests.metrics.catalogue import CASES

every_measure = pytest.mark.parametrize("measure", ORACLES)
close = partial(pytest.approx, rel=1e-9, abs=0)
TAU = 2 * math.pi


def assorted(rng, draw):
    """One point, no weights, a weight of zero, and two sets with the same total."""
    sets = [PointSet(draw(n), rng.random(n) * 3) for n in (1, 7, 40, 21)]
    return [*sets, PointSet(draw(6)), PointSet(draw(4), [2, 0, 1, 3])]


@every_measure
@pytest.mark.parametrize("dims", [1, 2, 9])
@pytest.mark.parametrize("solver", ["native", "pot"])
def test_agrees_with_pot(measure, dims, solver, rng):
    sets = assorted(rng, lambda n: rng.normal(size=(n, dims)))
    found = dasksim.pairwise(sets, measure=measure, solver=solver).distance.values
    expected = matrix(measure, sets, sets)
    np.fill_diagonal(expected, 0)
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_any_metric_serves(name, rng):
    case = CASES[name]
    sets, others = (assorted(rng, partial(case.draw, rng))[k::2] for k in (0, 1))
    for measure in "emd", "wasserstein(p=2)", "energy-movers(R=3, beta=0.5)", "partial(mass=0.9)":
        found = dasksim.pairwise(sets, others, metric=case.metric, measure=measure).distance.values
        assert_allclose(found, matrix(measure, sets, others, case.oracle), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize(
    "measure", ["wasserstein(3.5)", "energy-movers(R=0.4, beta=2)", "partial(mass=0.9)"]
)
def test_a_pair_too_large_for_a_matrix(measure, rng):
    a, b = (PointSet(rng.normal(size=(n, 2)) * 2, rng.random(n)) for n in (1700, 640))
    metric, costs = metrics.Periodic([None, TAU]), around([None, TAU])
    found = dasksim.distance(a, b, measure=measure, metric=metric)
    assert found == close(matrix(measure, [a], [b], costs).item())


@pytest.mark.parametrize("p", [1, 1.5, 2, 7])
def test_long_lines_are_sorted(p, rng):
    x, y = rng.normal(size=(2, 100_000))
    expected = np.mean(abs(np.sort(x) - np.sort(y + 1)) ** p) ** (1 / p)
    assert dasksim.distance(x, y + 1, measure=f"wasserstein(p={p})") == close(expected)


def taxi(x, y):
    return float(abs(x - y).sum())


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", taxi])
@pytest.mark.parametrize("dims", [1, 3])
@pytest.mark.parametrize(
    "measure", ["wasserstein(p=2)", "wasserstein(p=5.5)", "wasserstein(p=30)", "partial(0.6)"]
)
def test_any_scale_even_within_one_matrix(measure, dims, metric, rng):
    x, y = rng.normal(size=(6, dims)), rng.normal(size=(9, dims))
    scales = np.array([1, 2.0**-900, 2.0**-300, 2.0**900])
    sides = ([points * scale for scale in scales] for points in (x, y))
    found = dasksim.pairwise(*sides, measure=measure, metric=metric).distance.values.diagonal()
    assert_allclose(found / scales, found[0], rtol=1e-11)


@pytest.mark.parametrize("p", [2, 9, 64])
@pytest.mark.parametrize("offset", [0, 10**9, 2**60])
def test_a_shift_costs_its_length_at_any_offset(p, offset, rng):
    x = rng.integers(1000, size=(30, 2)) + offset
    assert dasksim.distance(x, np.add(x, [3, 4]), measure=f"wasserstein({p})") == close(5)


def test_a_power_that_float64_cannot_hold_is_refused():
    with pytest.raises(SolverError, match="power 64 span more than the range"):
        dasksim.distance([0, 1e15], [1, 1e15], measure="wasserstein(p=64)")


@pytest.mark.parametrize("light", [1e-12, 1e-30, 1e-300])
@pytest.mark.parametrize("beta", [1, 2])
def test_extreme_ratios_of_totals(light, beta, rng):
    """Each light point goes to its nearest heavy one, and R makes that half of the distance."""
    x, y, p = rng.normal(size=(8, 2)), rng.normal(size=(5, 2)), rng.random(8) + 1
    radius = (light * (cdist(x, y).min(axis=0) ** beta).sum() / p.sum()) ** (1 / beta)
    a, b = PointSet(x, p), PointSet(y, np.full(5, light))
    measure = f"energy-movers(R={float(radius)!r}, beta={beta})"
    assert dasksim.distance(a, b, measure=measure) == close(2 * p.sum())
    assert dasksim.distance(b, a, measure=measure) == close(2 * p.sum())


def test_totals_that_differ_by_less_than_their_rounding():
    a, b = PointSet([0, 5], [1, 1e-25]), PointSet([0, 7], [1, 3e-25])
    assert dasksim.distance(a, b, measure="energy-movers") == close(2e-25 + 2e-25)
    assert dasksim.distance(a, a, measure="energy-movers") == 0


def test_weights_count_as_given():
    a, b = PointSet([[0, 0]], [5]), PointSet([[3, 4]], [2])
    assert dasksim.distance(a, b, measure="energy-movers(R=10)") == close(2 * 0.5 + 3)
    assert dasksim.distance([0, 0, 0], [0], measure="energy-movers") == 2
    with pytest.raises(InputError, match="total weight of set 'a' overflows"):
        dasksim.distance(PointSet([0, 1], [1e308] * 2), [0], measure="energy-movers")


@pytest.mark.parametrize("far", [1e3, 1e15, 1e40])
@pytest.mark.parametrize("weight", [1, 0.1])
def test_partial_transport_leaves_out_exactly_the_outliers(far, weight):
    x, weights = np.arange(9.0), np.full(10, weight)
    a, b, c = (PointSet(np.r_[x + s, t], weights) for s, t in [(0, far), (0.25, -far), (0, -far)])
    assert dasksim.distance(a, b, measure="partial(mass=0.9)") == close(0.25)
    assert dasksim.distance(a, c, measure="partial(mass=0.9)") == 0
    assert dasksim.distance(a, c, measure="partial(mass=0.5)") == 0


@pytest.mark.parametrize("mass", [1e-6, 1e-200])
def test_a_tiny_share_moves_between_the_closest_points(mass, rng):
    a, b = (PointSet(rng.normal(size=(n, 3)), rng.random(n) + 0.1) for n in (20, 31))
    found = dasksim.distance(a, b, measure=f"partial({mass})")
    assert found == close(cdist(a.points, b.points).min())


def test_close_sets_under_a_metric_that_rounds():
    x = np.array([[0.0, 0], [64, 0], [0, 64]]) + 1e9
    metric, y = metrics.WeightedEuclidean([1 / 9, 7]), x + np.array([3 * 2.0**-20, 0])
    for measure in "wasserstein(p=2)", "wasserstein(p=3)", "partial(mass=0.5)":
        assert dasksim.distance(x, y, metric=metric, measure=measure) == close(2.0**-20)
