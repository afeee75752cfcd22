import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist, pdist

import dasksim
from dasksim import PointSet, hypercluster, metrics
from dasksim.cells import survey
from dasksim.errors import InputError, ToleranceError
from dasksim.hyperclusters import codebook
from tests.oracle import reference


def assert_same(one, other):
    for field, values in one.fields.items():
        np.testing.assert_array_equal(values, other.fields[field], err_msg=field)


@pytest.fixture
def streamed(monkeypatch):
    """Sets of a few thousand points are read in parts, and their cells fitted to a sample."""
    monkeypatch.setattr(survey, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(codebook, "_FEWEST_POINTS", 100)
    monkeypatch.setattr(codebook, "_MOST_VALUES", 2000)


def test_duplicates_are_merged_and_nothing_is_lost(rng):
    distinct = rng.normal(size=(9, 2))
    points = distinct[np.r_[:9, :8]]
    small = hypercluster(points, clusters=10)
    order = np.argsort(small[0].points[:, 0])
    assert np.array_equal(small[0].points[order], distinct[np.argsort(distinct[:, 0])])
    assert sorted(small[0].raw_weights) == pytest.approx([1] + [2] * 8)
    other = rng.normal(size=(5, 2))
    found = dasksim.compare(small[0], other)
    assert (
        found.lower == found.distance == found.upper == pytest.approx(reference(points, other)[0])
    )


@pytest.mark.parametrize("count", [400, 4000])
def test_weight_and_centroid_are_kept(count, rng, streamed):
    points, weights = rng.normal(size=(count, 3)), rng.exponential(size=count)
    weights[: count // 2] = 0  # whole parts have no weight
    points[0] = 1e6
    small = hypercluster(PointSet(points, weights), clusters=12)[0]
    assert len(small) == 12
    assert small.raw_weights.sum() == pytest.approx(weights.sum())
    assert small.weights @ small.points == pytest.approx(np.average(points, 0, weights))


def test_centres_are_nearly_as_good_as_those_of_kmeans(rng):
    from sklearn.cluster import KMeans

    points = rng.normal(size=(5000, 3)) + 4 * rng.integers(0, 2, (5000, 3))
    ours = hypercluster(points, clusters=50)[0].points
    theirs = KMeans(50, n_init=1, random_state=0).fit(points).cluster_centers_
    mine, best = (cKDTree(centres).query(points)[0].mean() for centres in (ours, theirs))
    assert mine < 1.1 * best


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("count", [450, 3000])
@pytest.mark.parametrize("shared", [False, True])
def test_no_cluster_is_wider_than_the_diameter(metric, count, shared, rng, streamed):
    # With powers of two for weights, a cluster's weight says which of 40 marked points it holds.
    for _ in range(5):
        points, weights = rng.normal(size=(count, 2)), np.full(count, 2.0**-30)
        marked = rng.choice(count, 40, replace=False)
        weights[marked] = 2.0 ** np.arange(40)
        options = {"diameter": 1.5, "metric": metric, "shared": shared}
        small = hypercluster(PointSet(points, weights), **options)[0]
        assert len(small) < count / 3
        for weight in np.rint(small.raw_weights).astype(np.int64):
            members = points[marked[(weight >> np.arange(40)) & 1 == 1]]
            assert pdist(members, metric).max(initial=0) <= 1.5


def test_a_set_is_split_only_if_its_diameter_is_too_large(rng):
    points = rng.normal(size=(300, 6))
    widest = pdist(points).max()
    assert hypercluster(points, diameter=widest * 1.0001).counts == [1]
    assert hypercluster(points, diameter=widest * 0.9999).counts > [1]
    assert hypercluster(np.r_[points, points], diameter=0).counts == [300]


def test_a_shared_codebook_serves_every_set(rng, streamed):
    sets = [rng.normal(size=(count, 2)) + k for k, count in enumerate([50, 3000, 300, 20])]
    small = hypercluster(sets, clusters=30, shared=True)
    assert len(np.unique(small.points.compute(), axis=0)) == 30
    assert [each.raw_weights.sum() for each in small] == pytest.approx([50, 3000, 300, 20])


def test_only_content_and_seed_matter(rng, tmp_path, client):
    points = rng.normal(size=(300_000, 2)).astype(np.float32)
    with dask.config.set(scheduler="sync"):
        alone = hypercluster(points, clusters=40)[0]
        assert not np.array_equal(hypercluster(points, clusters=40, seed=1)[0].points, alone.points)
        stored = dasksim.from_arrays([points[:9], points]).to_zarr(tmp_path / "sets.zarr")
    assert_same(hypercluster(stored, clusters=40)[1], alone)
    chunked = da.from_array(points, chunks=(77_777, 1)).astype(np.float64)
    assert_same(hypercluster(chunked, clusters=40)[0], alone)


def test_summaries_survive_indexing_and_storing(rng, tmp_path):
    frames = [pd.DataFrame(rng.normal(size=(200, 2)) + k, columns=["x", "y"]) for k in range(3)]
    sets = dasksim.from_arrays(frames, names=list("abc"), labels={"kind": [1, 1, 2]})
    small = hypercluster(sets, clusters=20)
    stored = small.to_zarr(tmp_path / "small.zarr")
    assert stored.reduction == {"metric": "euclidean", "clusters": 20, "shared": False, "seed": 0}
    assert stored.columns == ("x", "y")
    whole, exact = (dasksim.pairwise(each).compute() for each in (small, sets))
    part = dasksim.pairwise(stored.sel(["c", "a"])).compute()
    assert part.kind.values.tolist() == [2, 1]
    for name in "distance", "lower", "upper":
        assert part[name][0, 1].item() == pytest.approx(whole[name][0, 2].item(), abs=1e-12)
    assert ((whole.lower <= exact.distance) & (exact.distance <= whole.upper)).all()
    assert whole.lower[0, 1] < whole.upper[0, 1]
    plain = reference(small[0].points, small[1].points, small[0].weights, small[1].weights)
    assert whole.distance[0, 1].item() == pytest.approx(plain[0])


def test_where_a_mean_is_no_point_the_centres_are_points_of_the_set(rng):
    sets = [rng.random((150, 12)) < share for share in (0.3, 0.6)]
    small = hypercluster(sets, clusters=25, metric="hamming")
    assert cdist(small[0].points, sets[0]).min(axis=1).max() == 0
    found = dasksim.compare(*small, metric="hamming")
    assert 0 < found.lower <= reference(*sets, metric="hamming")[0] <= found.upper


def test_a_metric_without_the_triangle_inequality_bounds_nothing(rng):
    small = hypercluster(rng.normal(size=(2, 99, 2)), clusters=9, metric="sqeuclidean")
    found = dasksim.compare(*small, metric="sqeuclidean")
    assert (found.lower, found.upper) == (0, 1)


def test_summaries_refuse_what_would_void_their_bounds(rng):
    small = hypercluster(rng.normal(size=(2, 99, 2)), clusters=9)
    for compare in dasksim.compare, lambda a, b, **options: dasksim.pairwise([a], [b], **options):
        with pytest.raises(InputError, match="under the metric euclidean"):
            compare(*small, metric="cityblock")
    with pytest.raises(InputError, match="hypercluster"):
        small.map(np.negative)
    with pytest.raises(InputError, match="already"):
        hypercluster(small, clusters=3)
    with pytest.raises(ToleranceError, match="original sets"):
        dasksim.distance(*small, tolerance=0.01)
    assert dasksim.distance(*small, tolerance=0.9) == dasksim.distance(*small)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either clusters"),
        ({"clusters": 2, "diameter": 1}, "either clusters"),
        ({"clusters": 0}, "clusters is 0"),
        ({"clusters": 2.5}, "clusters is 2.5"),
        ({"diameter": -1}, "diameter is -1"),
        ({"diameter": np.nan}, "diameter is nan"),
        ({"diameter": 1, "metric": "cosine"}, "triangle inequality"),
        ({"clusters": 2, "seed": -1}, "seed is -1"),
        ({"clusters": 2, "metric": metrics.WeightedEuclidean([1, 2, 3])}, "coordinates"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        hypercluster([np.eye(2)], **options)


def test_a_large_set_with_no_weight_is_named(rng, streamed):
    points, weights = da.from_array(rng.normal(size=(2000, 2))), da.zeros(2000)
    with pytest.raises(InputError, match="set 'void' has zero total weight"):
        hypercluster(dasksim.from_ragged(points, [2000], weights, names=["void"]), clusters=3)
