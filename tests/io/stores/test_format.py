"""Stores of format version 1, which every later dasksim must open. Never regenerate them.

The collection is `generated()`, written by `to_zarr` as two sets and an append of the third. The
result is that of `LINE`, in tiles of two sets.
"""

import shutil

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import squareform

import dasksim
from dasksim.collection.stored import verify
from dasksim.errors import StoreError
from tests.collection.helpers import assert_holds
from tests.io.stores.helpers import HERE, files

STORE, RESULT = HERE / "collection-format-1.zarr", HERE / "result-format-1.zarr"
LINE = [[0.0, 2, 3], [0.0, 2, 4], [2.0, 3, 4]]
ARRAYS = [np.arange(2 * count, dtype=np.float32).reshape(-1, 2) / count for count in (2, 8, 4)]
WEIGHTS = [np.arange(1.0, len(points) + 1) for points in ARRAYS]


def generated():
    labels = {"kind": ["p", "q", "p"], "dose": [0.5, 1, 2]}
    return dasksim.from_arrays(ARRAYS, WEIGHTS, ["007", "a/b", "Zoë"], labels, columns=["x", "y"])


def test_version_1_opens_with_the_same_digests():
    stored, expected = dasksim.open_zarr(STORE), generated()
    assert_holds(stored, ARRAYS, WEIGHTS)
    xr.testing.assert_identical(stored.to_xarray(), expected.to_xarray())
    assert verify(stored.location).digests().tolist() == expected.source.digests().tolist()


def add_a_variable(store):
    xr.Dataset({"extra": ("set", [7, 8, 9])}).to_zarr(store, mode="a")


@pytest.mark.parametrize("has_addition", [False, True])
def test_a_collection_is_migrated_by_its_first_append(path, has_addition):
    shutil.copytree(STORE, path)
    if has_addition:
        add_a_variable(path)
    before = files(path)
    xr.testing.assert_identical(dasksim.open_zarr(path).to_xarray(), generated().to_xarray())
    assert files(path) == before
    more = dasksim.from_arrays([[[1, 2]]], names=["d"], labels={"kind": ["q"], "dose": [3]})
    assert_holds(grown := more.to_zarr(path, append=True), [*ARRAYS, [[1, 2]]])
    verify(grown.location)
    plain = xr.open_zarr(path, drop_variables="extra")
    assert plain.attrs == {"dasksim_store": "collection", "dasksim_format_version": 2}
    assert plain.coords["dose"].values.tolist() == [0.5, 1, 2, 3]


def test_a_collection_is_overwritten(path):
    shutil.copytree(STORE, path)
    assert_holds(dasksim.from_arrays([[5]]).to_zarr(path, overwrite=True), [[[5]]])
    assert set(xr.open_zarr(path).variables) == {"points", "counts", "set", "digests", "checksums"}


def line(*more):
    return dasksim.from_arrays([*LINE, *more], names=[*"abcde"][: 3 + len(more)])


def test_a_result_opens_resumes_and_grows(out, solved):
    shutil.copytree(RESULT, out)
    result = dasksim.open_result(out)
    np.testing.assert_allclose(result.distance, squareform([1 / 5, 6 / 7, 3 / 5]))
    assert result.other_kind.values.tolist() == ["x", "y", "x"]
    (out / "_receipts/0.1-2x1").unlink()
    dasksim.pairwise_to_zarr(line(), store=out, variables="distance")
    assert sorted(solved) == [("a", "c"), ("b", "c")]
    solved.clear()
    grown = dasksim.pairwise_to_zarr(line([5.0]), store=out, variables="distance")
    assert sorted(solved) == [("a", "d"), ("b", "d"), ("c", "d")]
    np.testing.assert_allclose(grown.distance, squareform([1 / 5, 6 / 7, 1, 3 / 5, 1, 1]))
    xr.testing.assert_identical(xr.open_zarr(out), grown)


def test_a_result_that_lost_its_attributes_is_called_what_it_is(out):
    add_a_variable(shutil.copytree(RESULT, out))
    before = files(out)
    with pytest.raises(StoreError, match=r"values are whole.*xarray\.open_zarr"):
        dasksim.pairwise_to_zarr(line(), store=out, overwrite=True)
    assert files(out) == before


def test_edited_copies_are_not_ours(path, out):
    for original, copy, name in ((STORE, path, "points"), (RESULT, out, "distance")):
        edited = xr.open_zarr(original).load()
        edited[name][0, 1] = 77
        edited.to_zarr(copy)
    before = files(path.parent)
    with pytest.raises(StoreError, match="a copy of a collection"):
        generated().to_zarr(path, overwrite=True)
    with pytest.raises(StoreError, match="a copy of a result"):
        dasksim.pairwise_to_zarr(line([5.0]), store=out, variables="distance", overwrite=True)
    assert files(path.parent) == before
