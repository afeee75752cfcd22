import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from dask.utils import key_split
from scipy.spatial.distance import squareform

import dasksim
from dasksim.errors import InputError
from tests.engine.helpers import expected, ragged, tiles

EXACT = ["distance", "kantorovich", "naive"]


def assert_right(result, values):
    np.testing.assert_allclose(result[EXACT].to_dataarray(), values, rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(result.lower, result.distance)
    np.testing.assert_array_equal(result.upper, result.distance)


@pytest.mark.parametrize("scheduler", ["synchronous", "threads", "processes"])
def test_local_schedulers(rng, scheduler):
    sets = ragged(rng, 9)
    with tiles(4):
        result = dasksim.pairwise(sets)
    assert_right(result.compute(scheduler=scheduler), expected(sets))


def test_cluster_from_memory_store_and_dask(rng, client, tmp_path):
    sets = ragged(rng, 9)
    stored = dasksim.from_arrays(sets).to_zarr(tmp_path / "sets.zarr")
    lazy = dasksim.from_ragged(da.from_array(np.vstack(sets), 7), [len(s) for s in sets])
    values = expected(sets)
    with tiles(4, time="1us"):
        for source in (sets, stored, lazy):
            assert_right(dasksim.pairwise(source).compute(), values)
        assert_right(dasksim.pairwise(stored[[5, 1]], lazy).compute(), values[:, [5, 1]])


def test_a_store_rewritten_under_a_live_cluster_gives_new_results(rng, client, tmp_path):
    path, kept = tmp_path / "sets.zarr", []
    for _ in range(2):
        sets = ragged(rng, 4, 5, 6)
        kept.append(dasksim.pairwise(dasksim.from_arrays(sets).to_zarr(path, overwrite=True)))
        kept[-1] = kept[-1].persist()
        assert_right(kept[-1].compute(), expected(sets))


def test_query_planning(tmp_path):
    code = """if True:
        import dask, dask.array, dasksim
        assert dask.array.array_expr_enabled()
        dask.config.set({"dasksim.tile-side": 2})
        result = dasksim.pairwise([[0, 2, 3], [0, 2, 4], [2, 3, 4]])
        assert abs(result.compute().distance[2, 0] - 6 / 7) < 1e-12
        assert abs(result.distance[1].compute()[2] - 3 / 5) < 1e-12
        assert abs(result.compute().kantorovich[2, 0] - 4 / 3) < 1e-12
        assert abs(result.distance[0].compute()[2] - 6 / 7) < 1e-12
        one, two = (dasksim.from_arrays([[0.0, x]] * 2).points for x in (1, 2))
        assert (two - one).sum().compute() == 2
        assert dasksim.nearest([[0, 1], [0, 2], [9, 8]], k=1).name[1].compute().item() == 0
        assert dasksim.vectors.cdist([[0], [1], [5]]).compute()[2, 1] == 4
        stored = dasksim.pairwise_to_zarr([[0, 2, 3], [0, 2, 4], [2, 3, 4]], store="out.zarr")
        assert stored.compute().equals(result.compute())
    """
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=tmp_path, check=True)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev"])
def test_cross(rng, metric):
    sets, others = ragged(rng, 3), ragged(rng, 5)
    result = dasksim.pairwise(sets, others, metric=metric).compute()
    assert_right(result, expected(sets, others, metric=metric))
    assert result.attrs["metric"] == metric


@pytest.mark.parametrize(
    "tiling", [{"side": 1}, {"side": 5}, {"side": 7, "time": "1us"}, {"size": 400}, {"time": 1e-4}]
)
def test_any_tiling_gives_the_same_symmetric_matrix(rng, tiling):
    sets = ragged(rng, 13, high=30)
    whole = dasksim.pairwise(sets).compute()
    with tiles(**tiling):
        result = dasksim.pairwise(sets).compute()
    np.testing.assert_allclose(result.to_dataarray(), whole.to_dataarray(), rtol=1e-12)
    assert len(squareform(result.distance.values)) == 13 * 12 // 2
    np.testing.assert_array_equal(result.naive, result.naive.values.T)


def test_building_solves_nothing_and_computing_solves_one_triangle_once(rng, solved):
    def refuse(*args, **kwargs):
        raise AssertionError("computed early")

    with tiles(4), dask.config.set(scheduler=refuse):
        result = dasksim.pairwise(ragged(rng, 10))
        repr(result), result._repr_html_()
    groups = set(map(key_split, result.__dask_graph__()))
    assert {"dasksim-tile-lazy", "dasksim-naive-lazy"} <= groups
    assert not solved
    result.compute()
    assert sorted(solved) == [(i, j) for i in range(10) for j in range(i + 1, 10)]


def test_one_row_solves_one_row_of_tiles(rng, solved):
    with tiles(4):
        dasksim.pairwise(ragged(rng, 12)).distance[5].compute()
    row = [(i, j) for i in range(12) for j in range(i + 1, 12) if 1 in (i // 4, j // 4)]
    assert sorted(solved) == row


def test_names_labels_and_settings(rng, tmp_path):
    sets = dasksim.from_arrays(ragged(rng, 2), names=["007", "Zoë"], labels={"kind": ["x", "y"]})
    others = dasksim.from_arrays(ragged(rng, 3), labels={"age": [5, 6, 7]})
    result = dasksim.pairwise(sets, others, variables=["naive", "distance"], tolerance=0)
    assert list(result.data_vars) == ["distance", "naive"]
    assert result.distance.dims == ("set", "other")
    assert {name: values.values.tolist() for name, values in result.coords.items()} == {
        "set": ["007", "Zoë"],
        "other": [0, 1, 2],
        "kind": ["x", "y"],
        "other_age": [5, 6, 7],
        "counts": sets.counts.tolist(),
        "other_counts": others.counts.tolist(),
    }
    assert result.attrs["tolerance"] == 0
    result.to_netcdf(tmp_path / "result.nc", engine="scipy")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": -1}, "tolerance is -1"),
        ({"tolerance": np.nan}, "tolerance is nan"),
        ({"tolerance": None}, "tolerance is None"),
        ({"seed": 1.5}, "seed is 1.5"),
        ({"variables": ["distanse"]}, "distanse.*choose"),
        ({"variables": []}, "one or more"),
        ({"measure": "nope"}, "unknown measure"),
        ({"solver": "nope"}, "unknown solver"),
        ({"others": [np.ones((2, 3))]}, "same dimension"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(InputError, match=message):
        dasksim.pairwise(ragged(rng, 2), **options)


def test_bad_setting(rng):
    with tiles(time="soon"), pytest.raises(InputError, match=r"dasksim\.tile-time is 'soon'"):
        dasksim.pairwise(ragged(rng, 2))


def test_limits_are_refused_before_anything_is_read():
    many = dasksim.from_ragged(da.zeros((10**6, 2)), np.ones(10**6, int))
    with pytest.raises(InputError, match="tiles, past the limit of 100,000"):
        dasksim.pairwise(many)
    huge = dasksim.from_ragged(da.zeros((10**7, 2)), [5 * 10**6] * 2, names=["a", "b"])
    with pytest.raises(InputError, match=r"'a' and 'b'.*limit"):
        dasksim.pairwise(huge, tolerance=0)
