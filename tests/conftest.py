import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "DASKSIM_DATA" not in os.environ:
        pytest.skip("set DASKSIM_DATA to the folder of real data sets")
    return Path(os.environ["DASKSIM_DATA"])


@pytest.fixture(scope="session")
def client_pool():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(client_pool):
    """A real two-process cluster, the default scheduler for one test."""
    import dask

    with dask.config.set(scheduler=client_pool), client_pool.as_current():
        yield client_pool
