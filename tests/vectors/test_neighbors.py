import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from dasksim import metrics, vectors
from dasksim.core.pointset import as_pointset
from dasksim.errors import InputError
from dasksim.metrics.rows import RowFeatures
from dasksim.neighbors import rows as search
from tests.metrics.catalogue import CASES, costs, every_metric, places


def assert_nearest(near, matrix):
    k = near.sizes["neighbor"]
    assert_array_equal(near["index"], np.argsort(matrix, axis=1, kind="stable")[:, :k])
    assert_array_equal(near["distance"], np.sort(matrix, axis=1)[:, :k])


def without_self(matrix):
    np.fill_diagonal(matrix, np.inf)
    return matrix


def side(metric, x):
    return RowFeatures.of(metrics.resolve(metric), as_pointset(x, "x").block("x"))


def clustered(rng, n, dims):
    centres = np.random.default_rng(5).normal(size=(8, dims)) * 10
    return centres[rng.integers(8, size=n)] + rng.normal(size=(n, dims))


@every_metric
def test_nearest_is_the_start_of_each_sorted_row(case, rng):
    x, y = case.draw(rng, 21), case.draw(rng, 34)
    with dask.config.set({"dasksim.tile-side": 16}):
        for k in (3, 20):
            near = vectors.nearest(x, y, k=k, metric=case.metric).compute()
            assert_nearest(near, costs(case.metric, x, y))
        near = vectors.nearest(x, k=20, metric=case.metric).compute()
    assert_nearest(near, without_self(vectors.cdist(x, metric=case.metric).compute()))
    assert near.attrs == {"metric": case.metric.spec}


@pytest.mark.parametrize("kind", ["scattered", "grid", "few", "huge", "tiny"])
@pytest.mark.parametrize(
    "metric",
    ["l2", "sqeuclidean", "l1", "chebyshev", "minkowski(3)", "minkowski(1.5)", "minkowski(0.5)",
     "cosine", "haversine"],
)  # fmt: skip
def test_every_search_finds_the_same_rows(metric, kind, rng):
    x = places(rng, 400)
    x = {"grid": x.round(-1), "few": np.sign(x), "tiny": x * 1e-120}.get(kind, x)
    x = x * 1e120 if kind == "huge" and metric != "haversine" else x
    rows, expected = side(metric, x), without_self(costs(metric, x, x))
    searches = [search.ScanSearch(rows), search.TreeSearch(rows)]
    if metric in ("l2", "sqeuclidean", "cosine") and kind not in ("huge", "tiny"):
        searches.append(search.SieveSearch(rows))
    if metric != "minkowski(0.5)":
        searches.append(search.GroupSearch(rows, rows.features[:9]))
    for each in searches:
        found = each.nearest(rows, 4, np.arange(400))
        assert_array_equal(found.indices, np.argsort(expected, axis=1, kind="stable")[:, :4])
        assert_array_equal(found.costs, np.sort(expected, axis=1)[:, :4])


@pytest.mark.parametrize("spread", [1, 1e-2, 1e-3, 1e-4, 1e-9])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_single_precision_never_decides(spread, scale, rng):
    x, y = (rng.choice([-1, 1], (n, 1)) + spread * rng.normal(size=(n, 41)) for n in (60, 300))
    for queries in (x * scale, x * scale * 1e20):
        found = search.SieveSearch(side("l2", y * scale)).nearest(
            side("l2", queries), 3, np.full(60, -1)
        )
        expected = np.argsort(costs("l2", queries, y * scale), axis=1, kind="stable")[:, :3]
        assert_array_equal(found.indices, expected)


def test_the_search_suits_the_metric_and_the_data(rng):
    blobs = clustered(rng, 4000, 200)
    for metric, x, queries, expected in [
        ("euclidean", blobs[:, :3], 4000, search.TreeSearch),
        ("euclidean", blobs[:, :3], 2, search.ScanSearch),
        ("euclidean", blobs, 4000, search.GroupSearch),
        ("cosine", blobs, 4000, search.GroupSearch),
        ("euclidean", rng.normal(size=blobs.shape), 4000, search.SieveSearch),
        ("cityblock", rng.normal(size=blobs.shape), 4000, search.ScanSearch),
        ("jaccard", blobs > 0, 10**5, search.GroupSearch),
        ("yule", blobs > 0, 10**5, search.ScanSearch),
    ]:
        assert type(search.choose_search(side(metric, x), queries, 5)) is expected


def test_the_rules_skip_most_pairs_of_clustered_rows(rng):
    x, y, seen = clustered(rng, 1500, 20), clustered(rng, 3000, 20), []
    metric = counting(seen, true_metric=True)
    assert_nearest(vectors.nearest(x, y, metric=metric).compute(), cdist(x, y))
    assert sum(seen) < 0.3 * 1500 * 3000


def counting(seen, **properties):
    def counted(a, b):
        seen.append(len(a) * len(b))
        return cdist(a, b)

    metric = metrics.Custom(counted, vectorized=True, **properties)
    metric.cost_seconds = lambda dims: 1e-6
    return metric


@pytest.mark.parametrize(
    ("data", "properties", "share"),
    [("noise", "symmetric", 0.55), ("noise", "true_metric", 0.6), ("blobs", "true_metric", 0.3)],
)
def test_a_slow_self_search_makes_no_cost_twice(rng, data, properties, share):
    x, seen = rng.normal(size=(1500, 20)) if data == "noise" else clustered(rng, 1500, 20), []
    near = vectors.nearest(x, metric=counting(seen, **{properties: True})).compute()
    assert_nearest(near, without_self(cdist(x, x)))
    assert sum(seen) < share * 1500**2


def test_a_single_tile_is_still_one_triangle(rng):
    x, seen = rng.normal(size=(130, 2)), []
    metric = counting(seen, symmetric=True)
    assert_array_equal(vectors.cdist(x, metric=metric).compute(), cdist(x, x))
    assert vectors.tri_edge(x, metric=metric).largest == cdist(x, x).max()
    assert sum(seen) < 2 * 0.55 * 130**2


def test_lazy_rows_in_many_blocks_far_from_the_origin(rng):
    case = CASES["weighted"]
    x, y = case.draw(rng, 40) + 1e9, case.draw(rng, 500) + 1e9
    with dask.config.set({"dasksim.tile-size": 1000}):
        near = vectors.nearest(da.from_array(x, 7), da.from_array(y, 90), 2, metric=case.metric)
    assert near.distance.chunks
    assert_allclose(near.distance, np.sort(case.oracle(x, y))[:, :2], rtol=1e-12)


@pytest.mark.parametrize("k", [0, 3, 1.5, True, "2"])
def test_k_must_be_possible(k):
    with pytest.raises(InputError, match=r"1 or more|each row has only 2 to choose"):
        vectors.nearest([[0], [1], [2]], k=k)
