import dask.array as da
import numpy as np
import pytest
import zarr

import dasksim


@pytest.fixture
def small_chunks(monkeypatch):
    """Chunks of ten 3-D points and pieces of 160, so that small data has many of both."""
    monkeypatch.setattr("dasksim.core.digests.SPAN_BYTES", 240)


@pytest.fixture
def arrays(rng):
    return [rng.normal(size=(count, 3)) for count in (5, 1, 37, 400, 12, 160, 3, 161)]


@pytest.fixture
def weights(rng, arrays):
    return [rng.random(len(points)) for points in arrays]


@pytest.fixture(params=["numpy", "dask", "zarr", "store"])
def sets(request, small_chunks, arrays, weights, tmp_path):
    """The same named, labelled collection from each kind of source."""
    flat = [np.concatenate(arrays), np.concatenate(weights)]
    if request.param == "dask":
        flat = [da.from_array(flat[0], chunks=(97, 2)), da.from_array(flat[1], chunks=251)]
    if request.param == "zarr":
        flat = [zarr.array(values, chunks=333) for values in flat]
    sets = dasksim.from_ragged(
        flat[0],
        [len(points) for points in arrays],
        flat[1],
        names=list("abcdefgh"),
        labels={"kind": list("xxyyxxyy")},
        columns=["u", "v", "w"],
    )
    return sets.to_zarr(tmp_path / "fixture.zarr") if request.param == "store" else sets
