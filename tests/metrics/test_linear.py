import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import dasksim
from dasksim.errors import InputError
from dasksim.metrics import Mahalanobis, Standardized, WeightedEuclidean, fitting, resolve
from tests.metrics.catalogue import costs


@pytest.fixture
def points(rng):
    return rng.normal(size=(600, 3)) @ rng.normal(size=(3, 3)) * [1e-4, 1, 1e5]


@pytest.fixture
def small_pieces(monkeypatch):
    for name, value in ("_PIECE_VALUES", 300), ("_FEWEST_IN_PIECE", 1), ("_HELD_VALUES", 1):
        monkeypatch.setattr(fitting, name, value)
    monkeypatch.setattr("dasksim.core.digests.SPAN_BYTES", 128)


@pytest.mark.usefixtures("small_pieces")
def test_every_kind_of_input_gives_numpys_moments(points, tmp_path):
    sets = np.split(points, [5, 400])
    collection = dasksim.from_arrays(sets)
    assert len(collection.source.pieces()) > 3
    stored = zarr.create_array(tmp_path / "x.zarr", data=points, chunks=(70, 2))
    kinds = points, points.tolist(), points.reshape(6, 100, 3), da.from_array(points, 77), stored
    for x in (*kinds, sets, collection, collection.to_zarr(tmp_path / "sets.zarr")):
        for fitted in (Mahalanobis.fit(x), Standardized.fit(x)):
            assert_allclose(fitted.covariance, np.cov(points.T), rtol=1e-12)
            assert_allclose(fitted.correlation, np.corrcoef(points.T), rtol=1e-12)
            assert_allclose(fitted.mean, points.mean(axis=0), rtol=1e-11)


def test_a_fit_runs_on_a_cluster(client, points, tmp_path):
    stored = dasksim.from_arrays(np.split(points, 3)).to_zarr(tmp_path / "sets.zarr")
    for x in (stored, da.from_array(points, 200)):
        assert_allclose(Mahalanobis.fit(x).covariance, np.cov(points.T), rtol=1e-12)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("ddof", [0, 1])
def test_points_count_by_their_weights(points, rng, ddof):
    weights = rng.random(600) * (np.arange(600) > 250)
    expected = np.cov(points.T, aweights=weights, ddof=ddof)
    points[0] = 1e30
    sets = (dasksim.PointSet(kind, weights) for kind in (points, da.from_array(points, 170)))
    for x in (*sets, dasksim.from_ragged(points, [600], weights)):
        assert_allclose(Mahalanobis.fit(x, ddof=ddof).covariance, expected, rtol=1e-12)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_a_fit_is_as_good_at_any_offset_or_scale(rng, scale):
    x = rng.integers(0, 9, (500, 2))
    fitted = Mahalanobis.fit((x + 1e12) if scale == 1 else x * scale)
    assert_allclose(fitted.covariance, np.cov(x.T) * scale**2, rtol=1e-12)


def test_sets_on_a_line_and_very_wide_rows(rng):
    assert Standardized.fit([[0, 2, 3], [1, 9]]).variances == pytest.approx([12.5])
    wide = rng.normal(size=(4, 5000))
    fitted = Standardized.fit(wide)
    assert_allclose(fitted.variances, wide.var(axis=0, ddof=1))
    assert fitted.correlation is None
    with pytest.raises(InputError, match="past the limit of 4,096"):
        Mahalanobis.fit(wide)


def test_columns_that_cannot_be_whitened_are_named(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 3)), columns=list("abc"))
    for fit in (Standardized.fit, Mahalanobis.fit):
        with pytest.raises(InputError, match=r"columns \['flat'\] have no positive variance"):
            fit(frame.assign(flat=0.1))
    with pytest.raises(InputError, match=r"singular in the columns \['a', 'c', 'sum'\]"):
        Mahalanobis.fit(frame.assign(sum=frame.a + 3 * frame.c))


def test_named_parameters_follow_the_columns_of_the_data(points):
    frame = pd.DataFrame(points[:30], columns=list("abc"))
    weights = {"a": 1e8, "b": 2, "c": 0}
    named = WeightedEuclidean(weights), WeightedEuclidean(pd.Series(weights))
    fits = (
        Mahalanobis(frame.cov()),
        Standardized(frame.var()),
        Mahalanobis.fit([frame, frame[list("cba")]]),
    )
    for metric in (*named, *fits):
        expected = costs(metric, frame, frame)
        for order in ("bca", "cab", "abc"):  # matching again starts afresh
            data = dasksim.PointSet(frame[list(order)])
            metric = metric.matched(data)
            assert_array_equal(costs(metric, data, data), expected)
        with pytest.raises(InputError, match=r"one side only: \['a', 'z'\]"):
            resolve(metric.spec).matched(dasksim.PointSet(frame.rename(columns={"a": "z"})))


def test_an_explicit_covariance_is_the_inverse_of_scipys(points):
    covariance, x = np.cov(points.T), points[:20]
    expected = cdist(x, x, "mahalanobis", VI=np.linalg.inv(covariance))
    assert_allclose(costs(Mahalanobis(covariance), x, x), expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: WeightedEuclidean([1, -1]), r"entry \[1\] is -1"),
        (lambda: WeightedEuclidean([0, 0]), "all zero"),
        (lambda: WeightedEuclidean(2), "one number for each coordinate"),
        (lambda: costs(WeightedEuclidean([1, 2]), [[1]], [[2]]), "have 1 coordinates, but this"),
        (lambda: costs(WeightedEuclidean([1e300]), [1e300], [2]), "point 0 overflows"),
        (lambda: Mahalanobis([[1, 2], [2, 1]]), "not positive definite"),
        (lambda: Mahalanobis([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: Mahalanobis(np.ones((9, 2))), "square matrix"),
        (lambda: Mahalanobis.fit([[1, 2]]), "at least two points"),
        (lambda: Mahalanobis.fit([[1, 2], [np.nan, 1]]), "point 1: coordinate 0 is nan"),
        (lambda: Standardized.fit([1e300, -1e300]), "overflows"),
        (lambda: Standardized.fit([1, 2], ddof=2), "ddof"),
        (lambda: Standardized.fit([]), "empty"),
        (lambda: Standardized.fit([np.eye(2), np.eye(2) + np.inf]), "set 1, point 0"),
        (lambda: Standardized.fit([np.eye(2), np.eye(2)[:0]]), "set 1 is empty"),
        (lambda: Standardized.fit([np.eye(2), np.eye(3)]), "set 1 has 3 coordinates"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
