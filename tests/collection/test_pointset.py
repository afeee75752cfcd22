import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

from dasksim import PointSet
from dasksim.core.pointset import as_pointset
from dasksim.errors import InputError
from tests.collection.helpers import refuse_to_compute

POINTS = np.array([[1, 2], [3, 4], [5, 6]])
FRAME = pd.DataFrame(POINTS, columns=["x", "y"])


@pytest.mark.parametrize(
    ("value", "columns"),
    [
        (POINTS.tolist(), None),
        (POINTS.astype(">f4"), None),
        (POINTS.astype(np.longdouble), None),
        (POINTS.astype(object), None),
        (np.ma.array(POINTS), None),
        (da.from_array(POINTS, chunks=2), None),
        (da.from_array(POINTS, chunks=2)[da.ones(3, chunks=2) > 0], None),
        (zarr.array(POINTS), None),
        (pd.DataFrame(POINTS), None),
        (FRAME, ("x", "y")),
        (FRAME.convert_dtypes(), ("x", "y")),
        (FRAME.to_records(index=False), ("x", "y")),
        (dd.from_pandas(FRAME, npartitions=2), ("x", "y")),
        (xr.DataArray(POINTS, {"axis": ["x", "y"]}, ("row", "axis")), ("x", "y")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_loose_input_gives_the_same_points(value, columns):
    points = as_pointset(value, "a")
    np.testing.assert_array_equal(points.block("a").points, POINTS)
    assert points.columns == columns


@pytest.mark.parametrize(
    ("points", "weights", "cause"),
    [
        ([[0, np.nan]], None, "point 0: coordinate 1 is nan"),
        (np.array([[0], [np.inf]]), None, "point 1: coordinate 0 is inf"),
        (da.from_array(np.array([0, np.nan])), None, "is nan"),
        ([1, 2], [1, np.nan], "weight is nan"),
        ([1, 2], [1, np.inf], "weight is inf"),
        ([1, 2], [1, -1], "weight is -1"),
        ([1, 2], [0, 0], "zero total weight"),
        ([], None, "empty"),
        (np.empty((0, 2)), None, "empty"),
        (np.empty((2, 0)), None, r"shape \(2, 0\)"),
        (np.ones(101), np.ones(100), "101 points but 100 weights"),
        (np.ones((2, 2)), np.ones((2, 2)), "weights of shape"),
        (np.ones((2, 2, 2)), None, "shape"),
        (3.0, None, "shape"),
        ([[1, 2], [3]], None, "differ in length"),
        (np.ma.masked_equal([1, 2], 2), None, "masked coordinates"),
        ([np.ma.masked_equal([1, 2], 2)], None, "masked coordinates"),
        (da.ma.masked_equal(da.arange(3), 2), None, "masked coordinates"),
        ([1, 2], np.ma.masked_equal([1, 2], 2), "masked weights"),
        (["1", "2"], None, "not text"),
        ([1j], None, "complex"),
        ([1, None], None, "None"),
        (pd.DataFrame({"x": [1], "id": ["p"]}), None, "column 'id'"),
        (pd.DataFrame({"x": [1, None]}, dtype="Int64"), None, "nan|NA"),
    ],
)
def test_refusals_name_the_set_and_the_cause(points, weights, cause):
    with pytest.raises(InputError, match=f"set 'scan'.*({cause})"):
        as_pointset(points, "scan", weights).block("scan")


def test_bad_values_in_memory_are_refused_at_once():
    with pytest.raises(InputError, match="finite"):
        PointSet([np.nan])


def test_users_see_shares_and_the_solver_sees_the_weights_as_given():
    points = PointSet([0, 1], [1e308, 1e308])
    assert points.weights.tolist() == [0.5, 0.5]
    assert points.block("a").weights.tolist() == [1e308, 1e308]
    assert PointSet([0, 1]).block("a").weights is None


@pytest.mark.parametrize("lazy", [da.from_array, zarr.array])
def test_lazy_input_stays_lazy(lazy):
    with dask.config.set(scheduler=refuse_to_compute):
        points = PointSet(lazy(POINTS), [1, 1, 2])
        assert isinstance(points.points, da.Array)
        assert "lazy" in repr(points)


def test_columns_are_aligned_by_name_or_refused():
    first = PointSet(FRAME)
    aligned = PointSet(FRAME[["y", "x"]]).aligned_to(first, "b", "a")
    np.testing.assert_array_equal(aligned.points, POINTS)
    with pytest.raises(InputError, match=r"one side only: \['y', 'z'\]"):
        PointSet(POINTS, columns=["x", "z"]).aligned_to(first, "b", "a")
    with pytest.raises(InputError, match="set 'b' has 1 coordinate but set 'a' has 2"):
        PointSet([1, 2]).aligned_to(first, "b", "a")
    with pytest.raises(InputError, match="duplicate column"):
        PointSet(POINTS, columns=["x", "x"])


def test_numpy_input_imports_no_heavy_library():
    code = (
        "import sys, dasksim; dasksim.PointSet([[1, 2]], [3]);"
        "assert not {'dask', 'zarr', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
