"""Stores on an S3-compatible server, on loopback."""

import logging
import uuid

import numpy as np
import pytest
import xarray as xr

import dasksim
from dasksim.errors import StoreError
from tests.engine.helpers import expected, ragged, tiles

s3fs = pytest.importorskip("s3fs")
moto_server = pytest.importorskip("moto.server")
KEY, SECRET = "dummy-key-id", "dummy-secret-value"


@pytest.fixture(scope="module")
def options():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = moto_server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        yield {"key": KEY, "secret": SECRET, "endpoint_url": endpoint}
        server.stop()


def test_a_run_on_object_storage_resumes_and_keeps_its_credentials(rng, options, client, caplog):
    caplog.set_level(logging.INFO)
    files, bucket = s3fs.S3FileSystem(**options, use_listings_cache=False), uuid.uuid4().hex
    files.mkdir(bucket)
    arrays, out = ragged(rng, 5), f"s3://{bucket}/out.zarr"
    sets = dasksim.from_arrays(arrays).to_zarr(f"s3://{bucket}/sets.zarr", storage_options=options)
    call = {"store": out, "storage_options": options, "variables": "distance"}
    with tiles(3):
        result = dasksim.pairwise_to_zarr(sets, **call)
    np.testing.assert_allclose(result.distance, expected(arrays)[0], atol=1e-12)

    files.rm(f"{out}/distance/c/1/0")
    with pytest.raises(StoreError, match="is missing") as damage:
        dasksim.open_result(out, storage_options=options).compute()
    result = dasksim.pairwise_to_zarr(sets, **call)
    xr.testing.assert_identical(result, xr.open_zarr(out, storage_options=options))

    stored = b"".join(files.cat(files.find(bucket)).values()).decode("latin-1")
    tasks = repr(dict(result.__dask_graph__()))
    seen = stored + tasks + repr(result) + result._repr_html_() + caplog.text + str(damage.value)
    assert KEY not in seen
    assert SECRET not in seen
