"""A store of format version 1, which every later dasksim must open. Never regenerate it.

It is `generated()`, written by `to_zarr` as two sets and an append of the third.
"""

import shutil
from pathlib import Path

import numpy as np
import xarray as xr

import dasksim
from dasksim.io.stores.sets import verify
from tests.collection.helpers import assert_holds

STORE = Path(__file__).parent / "format-1.zarr"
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


def test_version_1_can_be_extended(tmp_path):
    copy = shutil.copytree(STORE, tmp_path / "copy.zarr")
    more = dasksim.from_arrays([[[1, 2]]], names=["d"], labels={"kind": ["q"], "dose": [3]})
    assert_holds(more.to_zarr(copy, append=True), [*ARRAYS, [[1, 2]]])
