import json
import random
import shutil
from collections import namedtuple
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import squareform
from zarr.storage import MemoryStore

import dasksim
from dasksim.errors import InputError, StoreError
from dasksim.io.stores.location import Location
from tests.engine.helpers import expected, ragged, tiles

NAMES = ["=1+1", "<script>", "a/b", "007", "Zoë", "", "g"]


@pytest.fixture(autouse=True)
def small_tiles():
    with tiles(3):
        yield


@pytest.fixture
def arrays(rng):
    return ragged(rng, 7)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture
def done(arrays, out):
    return dasksim.pairwise_to_zarr(arrays, store=out).compute()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("cross", [False, True])
@pytest.mark.filterwarnings("error")
def test_the_store_is_the_lazy_result_and_plain_xarray_reads_it(arrays, out, cross):
    labels = {"kind": list("abababa"), "age": range(7), "ill": [False] * 7, "dose": [np.nan] * 7}
    sets = dasksim.from_arrays(arrays, names=NAMES, labels=labels)
    others = arrays[:4] if cross else None
    result = dasksim.pairwise_to_zarr(sets, others, store=out)
    xr.testing.assert_equal(result, dasksim.pairwise(sets, others))
    xr.testing.assert_identical(result, xr.open_zarr(out))
    xr.testing.assert_identical(result, dasksim.open_result(out))
    np.testing.assert_allclose(result.distance, expected(arrays, others)[0], atol=1e-12)


def test_workers_write_it(arrays, out, client, monkeypatch):
    monkeypatch.chdir(out.parent)
    with tiles(3, time="1us"):
        result = dasksim.pairwise_to_zarr(arrays, store=out.name, variables="naive")
    assert list(result.data_vars) == ["naive"]
    np.testing.assert_allclose(result.naive, expected(arrays)[2])


def test_a_store_in_memory_is_for_threads_only(arrays, done):
    xr.testing.assert_equal(dasksim.pairwise_to_zarr(arrays, store=MemoryStore()), done)
    with dask.config.set(scheduler="processes"), pytest.raises(InputError, match="own copies"):
        dasksim.pairwise_to_zarr(arrays, store=MemoryStore())


def test_repeating_a_finished_run_solves_and_writes_nothing(arrays, out, done, solved):
    times = {path: path.stat().st_mtime_ns for path in files(out)}
    with tiles(5):
        xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)
    assert not solved
    assert times == {path: path.stat().st_mtime_ns for path in files(out)}


@pytest.mark.parametrize("growing", [False, True])
def test_a_run_stopped_at_any_write_resumes(arrays, tmp_path, monkeypatch, growing):
    put_all, budget = Location.put_all, [np.inf]

    def failing(self, values):
        for key, value in values.items():
            budget[0] -= 1
            if budget[0] < 0:
                raise StoreError("no space left on device")
            put_all(self, {key: value})

    monkeypatch.setattr(Location, "put_all", failing)
    want, options = expected(arrays[:5])[0], {"variables": "distance"}
    for allowed in range(100):
        store = tmp_path / f"{allowed}.zarr"
        if growing:
            dasksim.pairwise_to_zarr(arrays[:4], store=store, **options)
        budget[0] = allowed
        try:
            with dask.config.set(scheduler="synchronous"):
                dasksim.pairwise_to_zarr(arrays[:5], store=store, **options)
            break
        except StoreError:
            budget[0] = np.inf
        result = dasksim.pairwise_to_zarr(arrays[:5], store=store, **options)
        np.testing.assert_allclose(result.distance, want, atol=1e-12)
    assert 8 < allowed < 99


def test_an_unfinished_run_says_so_and_shows_no_number(arrays, out, done, solved):
    (out / "_receipts/0.1-3x3").unlink()
    with pytest.raises(StoreError, match="unfinished: 12 of 21 pairs"):
        dasksim.open_result(out)
    holed = done.distance.values.copy()
    holed[:3, 3:6] = holed[3:6, :3] = np.nan
    np.testing.assert_array_equal(dasksim.open_result(out, partial=True).distance, holed)
    xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)
    assert sorted(solved) == [(i, j) for i in range(3) for j in range(3, 6)]


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-5]),
    "flipped": flip_a_bit,
    "swapped": lambda path: shutil.copy(path.parents[1] / "0/1", path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_chunk_is_an_error_until_the_call_is_repeated(arrays, out, done, solved, damage):
    DAMAGE[damage](out / "naive/c/1/0")
    with pytest.raises(StoreError, match=r"out\.zarr is damaged: naive/c/1/0"):
        dasksim.open_result(out).compute()
    xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)
    assert len(solved) == 9


@pytest.mark.parametrize("key", ["set/c/0", "other/zarr.json", "_receipts/0.0-3x3"])
def test_other_damage_is_mended_too(arrays, out, done, key):
    (out / key).write_bytes(b"{}")
    with pytest.raises(StoreError, match="damaged"):
        dasksim.open_result(out).compute()
    xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)


def test_fuzzed_metadata_gives_the_same_values_or_a_store_error(out, done):
    draw, originals = random.Random(0), files(out)
    documents = sorted(p for p in originals if p.name == "zarr.json" or "_receipts" in p.parts)
    for _ in range(100):
        path = draw.choice([out / "zarr.json", draw.choice(documents)])
        document = holder = json.loads(originals[path])
        key = draw.choice(list(holder))
        while isinstance(holder[key], dict) and holder[key] and draw.random() < 0.8:
            holder, key = holder[key], draw.choice(list(holder[key]))
        holder[key] = draw.choice([None, -1, 2**70, "", "x", [], [0], [10**12], {}, 1.5, True])
        path.write_text(json.dumps(document)[: draw.choice([None, None, None, 40])])
        try:
            result = dasksim.open_result(out).compute(scheduler="synchronous")
        except StoreError:
            pass
        else:
            xr.testing.assert_identical(result, done)
        path.write_bytes(originals[path])


def test_a_different_job_is_refused_by_name_and_changes_nothing(arrays, out, done):
    before = files(out)
    for message, change in {
        "metric is 'euclidean' there and 'cityblock' here": {"metric": "cityblock"},
        "tolerance is 'auto' there and 0.0 here": {"tolerance": 0},
        "variables is": {"variables": "distance"},
        "points or weights": {"sets": [arrays[0] + 1e-9, *arrays[1:]]},
        "has 7 sets, and this call only 6": {"sets": arrays[:6]},
        "names are not the same": {"sets": dasksim.from_arrays(arrays, names=NAMES)},
        "columns is None there": {
            "sets": [dasksim.PointSet(a, columns=["x", "y"]) for a in arrays]
        },
        "one collection with itself": {"others": arrays},
    }.items():
        with pytest.raises(StoreError, match=message):
            dasksim.pairwise_to_zarr(**{"sets": arrays} | change, store=out)
    assert files(out) == before


def test_overwriting_replaces_only_what_dasksim_wrote(arrays, out, done):
    (out / "notes.txt").write_text("mine")
    result = dasksim.pairwise_to_zarr(arrays[:2], store=out, variables="naive", overwrite=True)
    xr.testing.assert_identical(result, xr.open_zarr(out))
    np.testing.assert_allclose(result.naive, expected(arrays[:2])[2])
    assert (out / "notes.txt").read_text() == "mine"
    assert not files(out / "distance")


def test_other_folders_are_never_written_to(arrays, tmp_path):
    sets = dasksim.from_arrays(arrays).to_zarr(tmp_path / "sets.zarr")
    before = files(tmp_path)
    for store, message in ((tmp_path, "did not write"), (tmp_path / "sets.zarr", "collection")):
        with pytest.raises(StoreError, match=message):
            dasksim.pairwise_to_zarr(sets, store=store, overwrite=True)
    with pytest.raises(StoreError, match="no store"):
        dasksim.open_result(tmp_path / "typo.zarr")
    assert files(tmp_path) == before


@pytest.mark.parametrize("cross", [False, True])
def test_growth_solves_only_the_new_pairs(rng, tmp_path, out, solved, cross):
    arrays, seen = ragged(rng, 11), set()
    for start, stop in [(0, 2), (2, 4), (4, 5), (5, 11)]:
        new = dasksim.from_arrays(arrays[start:stop], labels={"batch": [start] * (stop - start)})
        sets = new.to_zarr(tmp_path / "sets.zarr", append=start > 0)
        result = dasksim.pairwise_to_zarr(sets, sets if cross else None, store=out)
        pairs = {(i, j) for i in range(stop) for j in range(stop) if i < j or (cross and i != j)}
        assert sorted(solved) == sorted(pairs - seen)
        np.testing.assert_allclose(result.naive, expected(arrays[:stop])[2])
        xr.testing.assert_identical(result, xr.open_zarr(out))
        seen = pairs
        solved.clear()


def test_a_job_that_cannot_fit_its_disk_is_refused(arrays, out, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(StoreError, match=r"needs 1\.91 kiB more.*fewer variables"):
        dasksim.pairwise_to_zarr(arrays, store=out)
    assert not out.exists()


def test_estimate_describes_the_run(arrays, out, solved):
    guess = dasksim.estimate(arrays, variables=["distance", "naive"])
    assert not solved
    dasksim.pairwise_to_zarr(arrays, store=out, variables=["distance", "naive"])
    assert guess.pairs == len(solved) == 21
    assert guess.tiles == len(list((out / "_receipts").glob("*x*"))) == 6
    assert guess.disk == 2 * 8 * 49
    assert 0 < guess.time <= guess.core_time < 1


def uphill(x, y):
    return 1 + np.maximum(y - x, 0).sum()


def test_a_function_resumes_only_under_a_key(arrays, tmp_path, out):
    dasksim.pairwise_to_zarr(arrays[:2], store=tmp_path / "bare.zarr", metric=uphill)
    with pytest.raises(StoreError, match="key="):
        dasksim.pairwise_to_zarr(arrays[:2], store=tmp_path / "bare.zarr", metric=uphill)
    for count in (4, 5):
        metric = dasksim.metrics.Custom(uphill, key="uphill")
        result = dasksim.pairwise_to_zarr(arrays[:count], store=out, metric=metric)
    np.testing.assert_allclose(result.kantorovich, expected(arrays[:5], metric=uphill)[1])


def test_a_store_of_format_1_opens_and_grows(out, solved):
    shutil.copytree(Path(__file__).parent / "result-format-1.zarr", out)
    result = dasksim.open_result(out)
    np.testing.assert_allclose(result.distance, squareform([1 / 5, 6 / 7, 3 / 5]))
    assert result.other_kind.values.tolist() == ["x", "y", "x"]
    sets = dasksim.from_arrays([[0.0, 2, 3], [0.0, 2, 4], [2.0, 3, 4], [5.0]], names=[*"abcd"])
    dasksim.pairwise_to_zarr(sets, store=out, variables="distance")
    assert sorted(solved) == [("a", "d"), ("b", "d"), ("c", "d")]
