import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import dasksim
from dasksim import PointSet, metrics


@pytest.mark.parametrize(
    "metric",
    [
        *("euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski(p=3)", "cosine"),
        metrics.Mahalanobis([[2, 1, 0], [1, 2, 0], [0, 0, 1]]),
        lambda x, y: np.abs(x - y).sum() + 1,
    ],
    ids=lambda metric: str(metric)[:12],
)
def test_the_parts_sum_to_the_cost(rng, metric):
    a, b = (PointSet(rng.normal(size=(n, 3)), np.arange(n) % 4) for n in (17, 30))
    result = dasksim.explain(a, b, metric=metric)
    assert result.cost == pytest.approx(dasksim.compare(a, b, metric=metric).kantorovich)
    for parts in (result.by_coordinate, *result.by_point):
        assert parts.sum() == pytest.approx(result.cost, rel=1e-11)
        assert parts.min() >= 0
    assert [len(parts) for parts in result.by_point] == [17, 30]
    assert not result.by_point[0][::4].any()


def test_the_parts_are_those_of_the_plan(rng):
    a, b = rng.normal(size=(9, 3)), rng.normal(size=(14, 3))
    plan, costs = dasksim.transport(a, b).plan.toarray(), cdist(a, b)
    result = dasksim.explain(a, b)
    expected = np.einsum("ij,ijk->k", plan / costs, (a[:, None] - b) ** 2)
    np.testing.assert_allclose(result.by_coordinate, expected)
    np.testing.assert_allclose(result.by_point[1], (plan * costs).sum(axis=0))
    np.testing.assert_allclose(result.shift, b.mean(axis=0) - a.mean(axis=0))
    scaled = dasksim.explain(
        a / [1, 2, 3], b / [1, 2, 3], metric=metrics.WeightedEuclidean([1, 4, 9])
    )
    np.testing.assert_allclose(scaled.by_coordinate, expected)


def test_the_floor_tells_what_differs_from_what_is_noisy(rng):
    a, b = (pd.DataFrame(rng.normal(0, [1, 3, 3, 3], (300, 4)), columns=[*"xpqr"]) for _ in "ab")
    table = dasksim.explain(a, b.assign(x=b.x + 1).iloc[:, ::-1]).to_dataframe()
    assert table.index[0] == "x"
    assert (table.cost > 1.5 * table.floor).tolist() == [True, False, False, False]


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 2**62)])
def test_any_scale_or_offset(scale, offset):
    a, b = (np.array([point]) * scale + offset for point in ([0, 0], [3, 4]))
    np.testing.assert_allclose(dasksim.explain(a, b).by_coordinate / scale, [1.8, 3.2])
    assert not dasksim.explain(a, a).by_coordinate.any()
