"""What a caller does to an array afterwards changes no collection, and reaches no kernel."""

import contextlib

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim import PointSet, metrics, vectors
from dasksim.errors import InputError

MAKERS = {
    "ragged": lambda x, w: dasksim.from_ragged(x, [4] * 3, w),
    "frame": lambda x, w: dasksim.from_ragged(pd.DataFrame(x, copy=False), [4] * 3, w),
    "view": lambda x, w: dasksim.from_ragged(np.broadcast_to(x, x.shape), [4] * 3, w),
    "stack": lambda x, w: dasksim.from_arrays(x.reshape(3, 4, 2), w.reshape(3, 4)),
    "list": lambda x, w: dasksim.from_arrays(np.split(x, 3), np.split(w, 3)),
    "dask": lambda x, w: dasksim.from_ragged(da.from_array(x, chunks=(5, 2)), [4] * 3, w),
}


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    return rng.normal(size=(12, 2)), rng.random(12)


def overwrite(array):
    with contextlib.suppress(ValueError):
        array.flags.writeable = True
        array[...] = 7


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_collection_does_not_follow_the_callers_arrays(make, arrays):
    expected = dasksim.pairwise(make(*map(np.copy, arrays))).distance.values
    sets = make(*arrays)
    lazy = dasksim.pairwise(sets)
    arrays[0][0] += 5
    arrays[1][5] *= 9
    assert np.array_equal(lazy.distance.values, expected)
    assert np.array_equal(dasksim.pairwise(sets).distance.values, expected)


def test_nothing_that_a_collection_hands_out_changes_it(arrays):
    sets = MAKERS["list"](*arrays)
    with pytest.raises(ValueError, match="read-only"):
        sets[0].points += 5
    for each in (sets[0], sets[1:][0], *sets):
        for array in (each.points, each.raw_weights, each.weights):
            overwrite(array)
    for lazy in (sets.points, sets.weights):
        overwrite(lazy.compute())
        overwrite(lazy.to_delayed().flat[0].compute())
    assert np.array_equal(sets.points.compute(), arrays[0])
    assert np.array_equal(sets.weights.compute(), arrays[1])
    part = sets.with_labels({"dose": [1, 2, 3]})[[2, 0]].subsample(3)
    assert not any(each.flags.writeable for each in (part.counts, part.names, part.labels["dose"]))


def test_a_point_set_is_a_value(arrays):
    given = PointSet(*arrays)
    before = dasksim.distance(given, [[0, 0], [1, 1]])
    arrays[0][0] = arrays[1][0] = 9
    overwrite(given.points)
    with pytest.raises(AttributeError):
        given.raw_weights = np.ones(3)
    assert dasksim.distance(given, [[0, 0], [1, 1]]) == before


@pytest.mark.parametrize("kind", ["read-only", "file", "delayed"])
def test_what_is_not_copied_is_checked_when_it_is_used(kind, arrays, tmp_path):
    points = given = arrays[0]
    if kind == "read-only":
        points = given[:]
        given.flags.writeable = False
    elif kind == "file":
        points = given = np.memmap(tmp_path / "points", float, "w+", shape=(12, 2))
        points[:] = arrays[0]
    else:
        given = da.from_delayed(dask.delayed(lambda: points)(), points.shape, float)
    sets = dasksim.from_ragged(given, [4] * 3)
    assert kind == "delayed" or np.shares_memory(sets[0].points, points)
    lazy = dasksim.pairwise(sets, metric="cityblock")
    points[5, 1] = np.nan
    with pytest.raises(InputError, match="set 1, point 1: coordinate 1 is nan"):
        lazy.compute()


def test_vectors_are_copied_or_checked(arrays):
    points = arrays[0]
    expected, lazy = vectors.cdist(points).compute(), vectors.cdist(points)
    points[0] = np.nan
    assert np.array_equal(lazy.compute(), expected)
    large = np.zeros((2**20 + 1, 1))
    lazy = vectors.cdist(large, [[1.0]])
    large[3] = np.inf
    with pytest.raises(InputError, match="row 3"):
        lazy.compute()


def test_the_parameters_of_a_metric_stay_as_they_were_checked(arrays):
    table, fitted = metrics.Precomputed([[0, 1], [1, 0]]), metrics.Mahalanobis.fit(arrays[0])
    weighted, scaled = metrics.WeightedEuclidean([1, 2]), metrics.Standardized([1, 2])
    for array in (table.table, fitted.mean, fitted.covariance, weighted.w, scaled.variances):
        overwrite(array)
        assert not (array == 7).any()
    with pytest.raises(AttributeError):
        table.table = np.zeros((1, 1))


def test_assigning_to_a_dask_array_changes_no_set(arrays):
    given = da.from_array(arrays[0], (5, 2))
    sets, single = dasksim.from_ragged(given, [4] * 3), PointSet(given)
    for lazy in (given, sets.points, single.points, sets.to_xarray().points.data):
        lazy[0] = 7
    for kept in (sets, single):
        assert np.array_equal(kept.points.compute(), arrays[0])
