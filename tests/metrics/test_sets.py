"""Every metric inside d_S, against POT on the oracle's costs."""

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dasksim
from dasksim import metrics
from tests.metrics.catalogue import CASES, every_metric, great_circles, least_squares
from tests.oracle import from_costs


def values(result):
    return np.stack([result[name] for name in ("distance", "kantorovich", "naive")], axis=-1)


@every_metric
def test_one_pair(case, rng):
    x, y, p, q = case.draw(rng, 21), case.draw(rng, 17), rng.random(21), rng.random(17)
    a, b = dasksim.PointSet(x, p), dasksim.PointSet(y, q)
    expected = from_costs(case.oracle(x, y), p, q)
    for solver in ("native", "pot"):
        found = dasksim.compare(a, b, metric=case.metric, solver=solver)
        assert_allclose((found.distance, found.kantorovich, found.naive), expected, rtol=1e-10)


@every_metric
def test_a_self_comparison_computes_what_it_cannot_assume(case, rng):
    sets = [case.draw(rng, n) for n in (9, 1, 6)]
    sets.append(np.concatenate([sets[0][:4], sets[2][:3]]))
    with dask.config.set({"dasksim.tile-side": 3}):
        result = dasksim.pairwise(sets, metric=case.metric).compute()
    expected = [[from_costs(case.oracle(a, b).round(14)) for b in sets] for a in sets]
    assert_allclose(values(result), expected, rtol=1e-10, atol=1e-13)
    assert result.attrs["metric"] == case.metric.spec


@pytest.mark.parametrize("name", ["weighted", "seuclidean", "mahalanobis"])
def test_sets_at_several_large_offsets(name, rng):
    case = CASES[name]
    sets = [case.draw(rng, 8) + offset for offset in (0, 0, 1e9, 1e9, -1e12, -1e12)]
    expected = np.array([[from_costs(case.oracle(a, b)) for b in sets] for a in sets])
    assert_allclose(values(dasksim.pairwise(sets, metric=case.metric).compute()), expected, 1e-11)
    assert_allclose(dasksim.distance(*sets[4:], metric=case.metric), expected[4, 5, 0], 1e-11)
    assert_allclose(dasksim.transport(*sets[4:], metric=case.metric).cost, expected[4, 5, 1], 1e-11)


def test_a_weighted_line_is_sorted_at_any_offset(rng):
    a, b = rng.normal(size=(2, 30_000)) + 1e9
    plain, weighted = (dasksim.compare(a, b, metric=m) for m in ("l2", "weighted_euclidean([3])"))
    assert_allclose(weighted.kantorovich, plain.kantorovich * 3**0.5, rtol=1e-11)


def test_sets_with_the_users_own_tangents(rng):
    metric = metrics.Tangent(9, tangents=lambda x: np.stack([np.ones_like(x), x**2], axis=1))
    a, b = rng.normal(size=(2, 8, 9))
    expected = from_costs(least_squares(metric, a, b))[0]
    assert_allclose(dasksim.pairwise([a], [b], metric=metric).distance, expected, rtol=1e-10)


def test_tracks_a_few_centimetres_across(rng):
    a, b = [-33.9, 151.2] + 1e-7 * rng.normal(size=(2, 6, 2))
    flat = metrics.WeightedEuclidean([1, np.cos(np.radians(33.9)) ** 2])
    found = dasksim.distance(a, b, metric="haversine")
    assert_allclose(found, from_costs(great_circles(a, b))[0], rtol=1e-10)
    assert_allclose(found, dasksim.distance(a, b, metric=flat), rtol=1e-8)


def test_a_fit_follows_named_columns_through_every_call(rng):
    frames = [
        pd.DataFrame(rng.normal(size=(9, 3)) * [1, 9, 99], columns=list("abc")) for _ in "123"
    ]
    metric = metrics.Mahalanobis.fit(frames)
    expected = dasksim.pairwise(frames, metric=metric).distance.values
    turned = [frame[list("bca")] for frame in frames]
    assert_allclose(dasksim.pairwise(turned, metric=metric).distance, expected)
    assert_allclose(dasksim.distance(turned[0], frames[1], metric=metric), expected[0, 1])
    assert_allclose(
        dasksim.distance(turned[0].to_numpy(), turned[1], metric=metric), expected[0, 1]
    )
    cost = dasksim.transport(*frames[:2], metric=metric).cost
    assert_allclose(dasksim.transport(*turned[:2], metric=metric).cost, cost)
    assert_allclose(dasksim.nearest(turned, k=2, metric=metric).distance, np.sort(expected)[:, 1:])


def test_a_function_on_a_cluster(client, rng):
    power = 1.5
    own = lambda x, y: np.abs(x - y).sum() ** power  # noqa: E731
    a, b = rng.normal(size=(2, 7, 2))
    expected = from_costs(np.abs(a[:, None] - b).sum(axis=2) ** power)[0]
    assert_allclose(dasksim.pairwise([a, b], metric=own).distance, [[0, expected], [expected, 0]])
