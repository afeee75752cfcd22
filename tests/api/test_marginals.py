import dask
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

import dasksim


def by_scipy(sets, others):
    def pair(a, b):
        columns = zip(a.points.T * 1.0, b.points.T * 1.0, strict=True)
        return [wasserstein_distance(x, y, a.weights, b.weights) for x, y in columns]

    return np.array([[pair(a, b) for b in others] for a in sets])


@pytest.mark.parametrize("dtype", [np.float64, np.uint8])
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_scipy(rng, dtype, weighted):
    arrays = [(200 * rng.random((n, 5))).astype(dtype) for n in (1, 7, 14, 30, 11)]
    weights = [np.arange(1, len(x) + 1) % 3 for x in arrays] if weighted else None
    sets = dasksim.from_arrays(arrays, weights)
    with dask.config.set({"dasksim.tile-side": 2}):
        distance = dasksim.per_coordinate(sets).distance
    assert distance.dims == ("set", "other", "coordinate")
    assert distance.chunks is not None
    np.testing.assert_allclose(distance, by_scipy(sets, sets), rtol=1e-11)


def test_two_collections_on_a_cluster_by_column_name(rng, client):
    arrays = [rng.normal(size=(n, 2)) for n in (5, 9, 4)]
    sets = dasksim.from_arrays(arrays, columns=["x", "y"], labels={"kind": [1, 2, 3]})
    others = dasksim.from_arrays([x[:, ::-1] for x in arrays[:2]], columns=["y", "x"])
    result = dasksim.per_coordinate(sets, others).compute()
    assert result.coordinate.values.tolist() == ["x", "y"]
    assert result.kind.values.tolist() == [1, 2, 3]
    np.testing.assert_allclose(result.distance, by_scipy(sets, sets[:2]), atol=1e-12)


def test_large_integers_are_not_rounded():
    sets = [np.array([0, 2]) + 2**62, np.array([1, 5]) + 2**62]
    assert dasksim.per_coordinate(sets).distance.values[0, 1, 0] == 2


def test_a_tiny_weight_far_away_counts():
    sets = dasksim.from_arrays([[0, 1e12], [0]], [[1, 1e-12], [1]])
    assert dasksim.per_coordinate(sets).distance.values[0, 1, 0] == pytest.approx(1, rel=1e-6)
