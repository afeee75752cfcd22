import pickle
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, squareform

from dasksim import metrics, vectors
from dasksim.errors import InputError
from tests.metrics.catalogue import CASES, every_metric


def tiles_of(side):
    return dask.config.set({"dasksim.tile-side": side})


@every_metric
def test_cdist_agrees_with_the_oracle_however_it_is_computed(case, rng):
    x, y = case.draw(rng, 19), case.draw(rng, 23)
    whole = vectors.cdist(x, y, metric=case.metric).compute()
    assert_allclose(whole, case.oracle(x, y), rtol=1e-11, atol=1e-14)
    with tiles_of(9):
        lazy = vectors.cdist(x, y, metric=case.metric)
    assert_array_equal(lazy.compute(), whole)
    assert_array_equal(dask.compute(lazy)[0], whole)


@every_metric
def test_a_self_comparison_has_just_the_symmetry_of_its_metric(case, rng):
    x = case.draw(rng, 20)
    with tiles_of(7):
        lazy = vectors.cdist(x, metric=case.metric)
    matrix = lazy.compute()
    assert_array_equal(dask.compute(lazy)[0], matrix)
    assert_allclose(matrix, case.oracle(x, x), rtol=1e-11, atol=1e-14)
    if case.metric.symmetric and case.metric.zero_diagonal:
        assert len(squareform(matrix)) == 190


def test_a_matrix_of_several_default_tiles(rng):
    x = rng.normal(size=(2501, 3))
    for y in (None, x[::-1]):
        lazy = vectors.cdist(x, y)
        assert lazy.npartitions > 1
        assert np.abs(np.asarray(lazy) - cdist(x, x if y is None else y)).max() < 1e-14


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize(("few", "dims"), [(1, 1), (2, 3), (3, 7), (8, 33)])
@pytest.mark.parametrize("scale", [1, 1e-120])
def test_a_thin_matrix_has_the_same_bits_as_a_full_one(rng, metric, few, dims, scale):
    x, y = rng.normal(size=(2, 601, dims)) * scale
    full = vectors.cdist(x[:40], y, metric=metric).compute()[:few]
    with tiles_of(310):
        assert_array_equal(vectors.cdist(x[:few], y, metric=metric).compute(), full)
        assert_array_equal(vectors.cdist(y, x[:few], metric=metric).compute(), full.T)


def test_the_matrix_is_held_once(rng):
    x = rng.normal(size=(3000, 2))
    lazy = vectors.cdist(x[:2000], x)
    lazy.compute()
    tracemalloc.start()
    try:
        assert lazy.compute().nbytes * 1.2 > tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_only_the_tiles_that_are_asked_for_are_computed(rng):
    seen = []

    def counted(x, y):
        seen.append(len(x) * len(y))
        return cdist(x, y)

    metric = metrics.Custom(counted, vectorized=True, symmetric=True)
    with tiles_of(10):
        lazy = vectors.cdist(rng.normal(size=(40, 2)), metric=metric)
    assert isinstance(lazy, da.Array)
    assert not seen
    lazy[35].compute()
    assert sum(seen) == 4 * 100
    lazy.compute()
    assert sum(seen) == (4 + 10) * 100


def test_tangents_are_computed_once_a_point(rng):
    seen = []

    def tangents(points):
        seen.append(len(points))
        return points[:, None] ** 2

    with tiles_of(4):
        metric = metrics.Tangent(6, tangents=tangents)
        vectors.cdist(rng.random((12, 6)), rng.random((9, 6)), metric=metric).compute()
    assert sum(seen) == 21


@pytest.mark.parametrize("tile_size", ["32MiB", 200])
def test_every_kind_of_array_gives_the_same(rng, tmp_path, tile_size):
    x = rng.integers(0, 200, (60, 4)).astype(np.uint8)
    stored = zarr.create_array(tmp_path / "x.zarr", data=x, chunks=(7, 3))
    frozen = x.astype(np.float64)
    frozen.flags.writeable = False
    kinds = stored, da.from_array(x, (13, 2)), x.tolist(), np.asfortranarray(x, "f4"), frozen
    with dask.config.set({"dasksim.tile-size": tile_size}):
        for kind in kinds:
            assert_allclose(vectors.cdist(kind, x[:9]).compute(), cdist(x, x[:9]), rtol=1e-15)


def test_the_result_behaves_as_a_dask_array(rng):
    x = rng.normal(size=(12, 2))
    lazy, expected = vectors.cdist(x), cdist(x, x)
    for same in (pickle.loads(pickle.dumps(lazy)), lazy.copy(), lazy.persist(), lazy.rechunk(5)):
        assert_allclose(same.compute(), expected)
    both = xr.Dataset({"ours": (("i", "j"), lazy), "plain": (("i", "j"), da.ones((12, 12)))})
    assert_allclose(both.compute().ours, expected)
    lazy[0, 0] = expected[0, 0] = 7
    assert_allclose(lazy.compute(), expected)


def test_columns_are_matched_by_name(rng):
    x = pd.DataFrame(rng.normal(size=(9, 3)), columns=list("abc"))
    fitted = metrics.Mahalanobis.fit(x)
    expected = vectors.cdist(x.to_numpy(), metric=fitted).compute()
    for a, b in [(x[list("bca")], x[list("cba")]), (x[list("cab")], None)]:
        assert_allclose(vectors.cdist(a, b, metric=fitted).compute(), expected, atol=1e-14)
    with pytest.raises(InputError, match="one side only"):
        vectors.cdist(x, x.rename(columns={"a": "z"}))


@pytest.mark.parametrize("name", ["weighted", "seuclidean", "mahalanobis"])
def test_a_large_offset_costs_no_digits(name, rng):
    case = CASES[name]
    x, y = case.draw(rng, 12) + 1e9, case.draw(rng, 9) + 1e9
    with tiles_of(4):
        found = vectors.cdist(x, y, metric=case.metric).compute()
    assert_allclose(found, case.oracle(x, y), rtol=1e-12)


def test_a_bad_row_is_named_by_its_place_in_the_array():
    x = np.zeros((50, 2))
    x[43, 1] = np.nan
    with tiles_of(10):
        with pytest.raises(InputError, match="y, row 43: coordinate 1 is nan"):
            vectors.cdist(x[:3], x)
        lazy = vectors.cdist(da.from_array(np.nan_to_num(x, nan=2), 7), metric="jaccard")
    with pytest.raises(InputError, match=r"x, row 43: coordinate 1 is 2\.0; jaccard takes only"):
        lazy.compute()


def test_a_large_array_is_checked_as_it_is_used():
    x = np.zeros((600_000, 2))
    x[-3, 1] = np.inf
    for lazy in vectors.cdist(x[:1], x), vectors.nearest(x[:1], x):
        with pytest.raises(InputError, match="y, row 599997: coordinate 1 is inf"):
            lazy.compute()


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.zeros((3, 2)), np.zeros((3, 4)), "y has 4 coordinates but x has 2"),
        (np.zeros((0, 2)), None, "x has no rows"),
        (np.zeros((3, 4, 4)), None, "flatten images"),
        ([["a"]], None, "real numbers"),
        (da.zeros((10**8, 2), chunks=10**7), None, "past the limit"),
    ],
)
def test_refusals(x, y, message):
    with pytest.raises(InputError, match=message):
        vectors.cdist(x, y)


def test_on_a_cluster(client, rng):
    scale = 3.0
    cases = [CASES[name] for name in ("mahalanobis", "jaccard", "tangent1", "precomputed")]
    own = lambda x, y: scale * abs(x - y).sum()  # noqa: E731
    cases.append((own, lambda x, y: cdist(x, y, own), CASES["euclidean"].draw))
    with tiles_of(8):
        for metric, oracle, draw in cases:
            x, y = draw(rng, 12), draw(rng, 10)
            expected = oracle(x, y)
            assert_allclose(vectors.cdist(x, y, metric=metric).compute(), expected, rtol=1e-11)
            near = vectors.nearest(x, y, k=2, metric=metric).compute()
            assert_allclose(near.distance, np.sort(expected)[:, :2], rtol=1e-11)
        assert not vectors.tri_edge(x)
