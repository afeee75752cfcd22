import uuid

import pytest

from tests.collection.conftest import arrays, sets, small_chunks, weights  # noqa: F401
from tests.engine.conftest import solved  # noqa: F401
from tests.io.stores.helpers import KEY, SECRET


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sets.zarr"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture(scope="module")
def options():
    """Those of an S3-compatible server, on loopback."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = pytest.importorskip("moto.server").ThreadedMotoServer(
            "127.0.0.1", 0, verbose=False
        )
        server.start()
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        yield {"key": KEY, "secret": SECRET, "endpoint_url": endpoint}
        server.stop()


@pytest.fixture
def bucket(options):
    files = pytest.importorskip("s3fs").S3FileSystem(**options, use_listings_cache=False)
    files.mkdir(name := uuid.uuid4().hex)
    return files, f"s3://{name}", {"storage_options": options}
