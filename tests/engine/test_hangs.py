"""Calls from inside a Dask task, and from a forked child, finish."""

import multiprocessing
import sys

import numpy as np
import pytest

import dasksim
from dasksim import learn, vectors
from tests.engine.helpers import expected, ragged

SECONDS = 300  # a worker may have to compile first


def stored(sets, folder):
    return dasksim.pairwise_to_zarr(sets, store=folder / "out.zarr").distance.values


def saved(sets, folder):
    return lazy(dasksim.from_ragged(*as_dask(sets)).to_zarr(folder / "sets.zarr"), folder)


def lazy(sets, _folder):
    return dasksim.pairwise(sets).compute().distance.values


def reduced(sets, folder):
    return lazy(dasksim.hypercluster(sets, clusters=20), folder)


def as_dask(sets):
    import dask.array as da

    return da.from_array(np.concatenate(sets), chunks=(9, -1)), [len(each) for each in sets]


CALLS = [stored, saved, lazy, reduced]


@pytest.mark.parametrize("call", CALLS)
def test_tasks_that_fill_every_thread_of_a_cluster(call, rng, client, tmp_path):
    sets = ragged(rng, 4)
    futures = [client.submit(call, sets, tmp_path / name) for name in "ab"]
    try:
        for future in futures:
            np.testing.assert_allclose(future.result(SECONDS), expected(sets)[0], atol=1e-9)
    finally:
        client.cancel(futures)


def test_estimators_under_joblibs_dask_backend(rng, client):
    joblib = pytest.importorskip("joblib")
    sets = [rng.normal(size=(6, 2)) + 9 * (i % 2) for i in range(8)]

    def score(k):
        model = learn.NeighborsClassifier(n_neighbors=k).fit(sets[:6], np.arange(6) % 2)
        return model.score(sets[6:], [0, 1])

    with joblib.parallel_config(backend="dask", client=client):
        scores = joblib.Parallel(timeout=SECONDS)(joblib.delayed(score)(k) for k in (1, 2, 3))
    assert scores == [1, 1, 1]


def everything(sets, folder):
    for call in CALLS:
        found = call(sets, folder / call.__name__)
        np.testing.assert_allclose(found, expected(sets)[0], atol=1e-9)
    assert dasksim.nearest(sets, k=1).compute().sizes["set"] == len(sets)
    assert vectors.cdist(sets[0]).compute().trace() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_forked_child(on_cluster, rng, tmp_path, request):
    if on_cluster:
        request.getfixturevalue("client")
    sets = ragged(rng, 4)
    everything(sets, tmp_path / "parent")
    child = multiprocessing.get_context("fork").Process(target=everything, args=(sets, tmp_path))
    child.start()
    child.join(SECONDS)
    child.kill()
    assert child.exitcode == 0
