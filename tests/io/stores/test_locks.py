"""One writer at a time. tests/deploy has the same through two mounts of one folder."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import zarr

import dasksim
from dasksim.errors import StoreError
from dasksim.io.stores.location import LOCK, locate
from dasksim.io.stores.locks import exclusive
from tests.collection.helpers import assert_holds
from tests.io.stores.helpers import files, foreign_lock

WRITES = {
    "collection": lambda store: dasksim.from_arrays([[1]]).to_zarr(store),
    "result": lambda store: dasksim.pairwise_to_zarr([[1], [2]], store=store),
}


@pytest.fixture
def other_machines(monkeypatch):
    """No writer can tell by its process whether another is alive."""
    monkeypatch.setattr("dasksim.io.stores.locks._Holder.is_alive", lambda _: None)
    monkeypatch.setattr("dasksim.io.stores.locks._BEAT", 0.02)
    monkeypatch.setattr("dasksim.io.stores.locks._MISSED", 10**4)


@pytest.mark.parametrize("kind", WRITES)
def test_a_second_writer_is_refused_and_leaves_nothing(path, kind):
    for store in (path, zarr.storage.MemoryStore(memory := {})):
        with exclusive(locate(store)), pytest.raises(StoreError, match="another process"):
            WRITES[kind](store)
    assert not memory
    assert not path.exists()


def test_a_writer_on_another_machine_is_known_by_its_heartbeat(path, other_machines):
    with exclusive(locate(path)), pytest.raises(StoreError, match="another process"):
        WRITES["collection"](path)


def test_a_writer_of_the_same_job_waits(path, other_machines, caplog):
    entered = threading.Event()

    def second():
        with exclusive(locate(path), "job"):
            entered.set()

    with ThreadPoolExecutor() as pool:
        with exclusive(locate(path), "job"):
            waiting = pool.submit(second)
            while "waiting for it" not in caplog.text and not waiting.done():
                time.sleep(0.01)
            assert not entered.is_set()
        waiting.result()
    assert entered.is_set()


def abandon(path, key=LOCK):
    (path / key).parent.mkdir(parents=True, exist_ok=True)
    (path / key).write_bytes(foreign_lock()[1])


def test_only_one_of_many_takes_an_abandoned_lock(path, monkeypatch):
    monkeypatch.setattr("dasksim.io.stores.locks._BEAT", 0.01)
    monkeypatch.setattr("dasksim.io.stores.locks._MISSED", 1)
    abandon(path)
    abandon(path, f"{LOCK}+")  # by a writer that died as it took over
    inside, most = [], []

    def write(_):
        with exclusive(locate(path), "job"):
            inside.append(1)
            time.sleep(0.02)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert most == [1] * 6
    assert not files(path)


def test_a_writer_that_was_taken_for_dead_leaves_the_store_alone(path, other_machines, monkeypatch):
    monkeypatch.setattr("dasksim.io.stores.locks._BEAT", 99)
    monkeypatch.setattr("dasksim.io.stores.locks._MISSED", 0)

    def stall(points):
        dasksim.from_arrays([[2]]).to_zarr(path, overwrite=True)
        return points

    with pytest.raises(StoreError, match="took over"):
        dasksim.from_arrays([[7]], names=["late"]).map(stall, columns=["x"]).to_zarr(path)
    assert_holds(dasksim.open_zarr(path), [[[2]]])


def test_tasks_of_one_job_leave_their_threads_to_each_others_tiles(client, path):
    def solve(_):
        return dasksim.pairwise_to_zarr([[0, 2, 3], [0, 2, 4]], store=path).distance.values[0, 1]

    assert client.gather(client.map(solve, range(4))) == [pytest.approx(0.2)] * 4
