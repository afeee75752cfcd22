"""Every metric against its oracle, and against what it declares."""

import json
import pickle

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from dasksim import metrics
from dasksim.core.pointset import as_pointset
from tests.metrics.catalogue import costs, every_metric


@every_metric
def test_costs_agree_with_the_oracle(case, rng):
    x, y = case.draw(rng, 23), case.draw(rng, 37)
    assert_allclose(costs(case.metric, x, y), case.oracle(x, y), rtol=1e-11, atol=1e-14)


@every_metric
def test_a_cost_does_not_depend_on_its_place_in_the_matrix(case, rng):
    x, y = case.draw(rng, 70), case.draw(rng, 150)
    whole = costs(case.metric, x, y)
    for rows, columns in (np.s_[3:4, 149:], np.s_[1:69, 5:37], np.s_[64:, :]):
        assert_array_equal(costs(case.metric, x[rows], y[columns]), whole[rows, columns])


@every_metric
def test_declared_properties_hold(case, rng):
    metric, x = case.metric, case.draw(rng, 40)
    table = costs(metric, x, x)
    assert table.min() >= 0
    assert metric.symmetric == np.allclose(table, table.T, rtol=1e-12, atol=0)
    assert metric.zero_diagonal == (not table.diagonal().any())
    if metric.true_metric:
        assert (table <= (table[:, :, None] + table).min(axis=1) * (1 + 1e-12)).all()
    features = metric.features(as_pointset(x, "x").block("x"))
    assert features.shape == (40, metric.feature_dims(x.shape[1]))
    assert features.dtype == np.float64
    assert features.flags.c_contiguous
    if metric.euclidean:
        assert_allclose(np.linalg.norm(features[:, None] - features, axis=2), table)


@every_metric
def test_a_metric_survives_its_spec_and_a_pickle(case, rng):
    metric, x = case.metric, case.draw(rng, 5)
    copies = [pickle.loads(pickle.dumps(metric))]
    if metric.resumable:
        copies.append(metrics.resolve(json.loads(json.dumps(metric.spec))))
    for copy in copies:
        assert copy.spec == metric.spec
        assert_array_equal(costs(copy, x, x), costs(metric, x, x))
