"""Stores through two mounts of one folder, as two nodes see it: `make test-deploy`.

Each mount has its own locks, and remembers names, missing names and sizes for a minute.
"""

import multiprocessing
import os
import random
import subprocess
import time
from collections import Counter
from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import dasksim
from dasksim.collection.stored import verify
from dasksim.errors import StoreError
from dasksim.io.stores import locks
from tests.engine.helpers import ragged, tiles
from tests.engine.processes import LOOPBACK
from tests.io.stores.helpers import files

pytestmark = [
    pytest.mark.skipif("DASKSIM_SANDBOX" not in os.environ, reason="run by `make test-deploy`"),
    pytest.mark.timeout(1800),
]

ROUNDS, REFUSED = 30, 3
FORK = multiprocessing.get_context("fork")
SETS = {
    name: dasksim.from_arrays(
        ragged(np.random.default_rng(seed), 6, 300, 600), names=[f"{name}{i}" for i in range(6)]
    )
    for seed, name in enumerate("oab")
}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The folder itself, and then its two mounts."""
    monkeypatch.setattr("dasksim.core.digests.SPAN_BYTES", 4000)  # many chunks
    monkeypatch.setattr(locks, "_BEAT", 0.1)
    real, *mounts = folders = [tmp_path / name for name in ("real", "one", "two")]
    remembering = "attr_timeout=60,entry_timeout=60,negative_timeout=60"
    for folder in folders:
        folder.mkdir()
    for mount in mounts:
        subprocess.run(["bindfs", "-o", remembering, real, mount], check=True)
    dasksim.distance([[0, 0], [1, 1]], [[1, 0], [0, 1]])  # loads the kernels for every child
    with tiles(2):
        yield folders
    for mount in mounts:
        subprocess.run(["umount", "--lazy", mount], check=True)


def joined(names):
    return dasksim.from_arrays({n: SETS[x].sel(n) for x in names for n in SETS[x].names})


def pack(names, store, **options):
    joined(names).to_zarr(store, **options)


def solve(names, store, **options):
    dasksim.pairwise_to_zarr(joined(names), store=store, variables="distance", **options)


def on_node(node, write, store, delay=0.0):
    def main():
        locks._machine = lambda: f"node {node}"
        time.sleep(delay)
        try:
            write(store)
        except StoreError as error:
            print(error)
            os._exit(REFUSED)

    (process := FORK.Process(target=main)).start()
    return process


def held(store):
    """Which of `SETS` a store holds, after checking every value, also as plain xarray reads it."""
    if store.name.startswith("sets"):
        stored = dasksim.open_zarr(store)
        verify(stored.location)
        names, found, plain = stored.names, stored.points, xr.open_zarr(store).points
    else:
        result = dasksim.open_result(store)
        names, found, plain = result.set.values, result.distance, xr.open_zarr(store).distance
    sets = joined(which := "".join(name[0] for name in names[::6]))
    truth = sets.points if store.name.startswith("sets") else dasksim.pairwise(sets).distance
    assert names.tolist() == sets.names.tolist()
    np.testing.assert_allclose([found, plain], [np.asarray(truth)] * 2, rtol=0, atol=1e-12)
    return which


#: What is there at first, the two writers, and what may be there if each or both succeed.
APPEND, OVERWRITE = partial(pack, append=True), partial(pack, overwrite=True)
RACES = [
    ("sets", pack, partial(APPEND, "a"), partial(APPEND, "b"), ["oa"], ["ob"], ["oab", "oba"]),
    ("sets", pack, partial(APPEND, "a"), partial(OVERWRITE, "b"), ["oa"], ["b"], ["b", "ba"]),
    ("sets", None, partial(APPEND, "a"), partial(APPEND, "b"), ["a"], ["b"], ["ab", "ba"]),
    ("out", solve, partial(solve, "oa"), partial(solve, "ob"), ["oa"], ["ob"], []),
    ("out", None, partial(solve, "oa"), partial(solve, "oa"), [], [], ["oa"]),
]


def test_two_writers_race_through_two_mounts(folders):
    (real, *mounts), draw, outcomes = folders, random.Random(0), Counter()
    for number in range(ROUNDS):
        kind, first, *writers, one, two, both = RACES[number % len(RACES)]
        name = f"{kind}{number}.zarr"
        if first:
            first("o", real / name)
        for mount in mounts:  # so that each remembers the store as it was
            assert (mount / name).exists() == bool(first) == bool(files(mount / name))
        delays = [0, draw.choice([0, draw.uniform(0, 0.6)])]
        draw.shuffle(delays)
        nodes = [on_node(k, writers[k], mounts[k] / name, delays[k]) for k in (0, 1)]
        codes = tuple(node.join() or node.exitcode for node in nodes)
        assert held(real / name) in {(0, REFUSED): one, (REFUSED, 0): two, (0, 0): both}[codes]
        outcomes[codes] += 1
    print(outcomes)


#: What is there at first, the write that is killed, and what it leads to.
KILLS = [
    ("sets", None, partial(pack, "a"), "a"),
    ("sets", pack, partial(APPEND, "a"), "oa"),
    ("sets", pack, partial(OVERWRITE, "ab"), "ab"),
    ("out", None, partial(solve, "oa"), "oa"),
    ("out", solve, partial(solve, "oa"), "oa"),
    ("out", solve, partial(solve, "ab", overwrite=True), "ab"),
]


def test_a_writer_is_killed_at_random_and_another_node_goes_on(folders):
    (real, *mounts), draw, seconds, outcomes = folders, random.Random(0), {}, Counter()
    for number in range(10 * ROUNDS):
        kind, first, write, after = KILLS[case := number % len(KILLS)]
        store = real / f"{kind}{number}.zarr"
        if first:
            first("o", store)
        start, node = time.monotonic(), on_node(0, write, mounts[0] / store.name)
        node.join(draw.uniform(0.1, 1) * seconds[case] if case in seconds else None)
        node.kill()
        if node.join() or node.exitcode == 0:
            seconds[case] = time.monotonic() - start
            continue
        state = "unfinished"
        if first and kind == "sets":
            state = "".join(name[0] for name in dasksim.open_zarr(store).names[::6])
            np.testing.assert_array_equal(dasksim.open_zarr(store).points, joined(state).points)
            assert state in ("o", after)
        again = partial(OVERWRITE, after) if kind == "sets" and state != "o" else write
        node = on_node(1, again, mounts[1] / store.name)
        assert (node.join() or node.exitcode, held(store)) == (0, after)
        outcomes[kind, state] += 1
        if outcomes.total() == ROUNDS:
            break
    assert outcomes.total() == ROUNDS
    print(outcomes)


def test_a_node_that_looked_for_a_store_finds_it_and_what_is_added(folders):
    _, one, two = (folder / "sets.zarr" for folder in folders)
    with pytest.raises(StoreError, match="no store"):
        dasksim.open_zarr(one)
    for names, write in (("o", pack), ("a", APPEND), ("b", OVERWRITE)):
        write(names, two)
        stored = dasksim.open_zarr(one)
        np.testing.assert_array_equal(stored[-6:].points, SETS[names].points)


def test_workers_on_another_node_make_a_first_write(folders):
    """They see the second mount where the client sees the first."""
    _, one, two = folders
    script = f"mount --bind {two} {one} && exec dask worker $0 --nthreads=1 --no-nanny $@"
    sets = dasksim.from_ragged(
        da.from_array(SETS["o"].points.compute(), chunks=700), SETS["o"].counts
    )
    with LocalCluster(0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        command = ["unshare", "--mount", "sh", "-c", script, cluster.scheduler_address, *LOOPBACK]
        with subprocess.Popen(command) as worker, Client(cluster):
            try:
                for options in ({}, {"overwrite": True}):
                    stored = sets.to_zarr(one / "sets.zarr", **options)
                    result = dasksim.pairwise_to_zarr(stored, store=one / "out.zarr").compute()
            finally:
                worker.kill()
    np.testing.assert_array_equal(stored.points, sets.points)
    np.testing.assert_allclose(result.distance, dasksim.pairwise(sets).distance, atol=1e-12)
