import contextlib
import json
import random
import shutil
from collections import namedtuple

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from zarr.storage import MemoryStore

import dasksim
from dasksim.errors import InputError, StoreError
from dasksim.io.stores.record import RECORD
from dasksim.io.stores.tiles import RECEIPTS
from tests.engine.helpers import expected, ragged, tiles
from tests.io.stores.helpers import files, flip_a_bit, receipt

NAMES = ["=1+1", "<script>", "a/b", "007", "Zoë", "", "g"]


@pytest.fixture(autouse=True)
def small_tiles():
    with tiles(3):
        yield


@pytest.fixture
def arrays(rng):
    return ragged(rng, 7)


@pytest.fixture
def done(arrays, out):
    return dasksim.pairwise_to_zarr(arrays, store=out).compute()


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
    times = {name: (out / name).stat().st_mtime_ns for name in files(out)}
    with tiles(5):
        xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)
    assert not solved
    assert times == {name: (out / name).stat().st_mtime_ns for name in files(out)}


class Killed(MemoryStore):
    """It keeps each state that a kill could leave it in."""

    def __init__(self, memory):
        super().__init__(memory)
        self.memory, self.states = memory, []

    async def set(self, key, value):
        await super().set(key, value)
        self.states.append(dict(self.memory))

    async def delete(self, key):
        await super().delete(key)
        self.states.append(dict(self.memory))


@pytest.mark.parametrize("before", [None, slice(4), slice(1, 5)], ids=["new", "grown", "replaced"])
def test_a_run_stopped_at_any_write_resumes(arrays, before):
    want, memory = expected(arrays[:5])[0], {}
    options = {"variables": "distance", "overwrite": before == slice(1, 5)}
    if before:
        dasksim.pairwise_to_zarr(arrays[before], store=MemoryStore(memory), **options)
    dasksim.pairwise_to_zarr(arrays[:5], store=(killed := Killed(memory)), **options)
    assert len(killed.states) > 12
    for store in map(MemoryStore, killed.states):
        with contextlib.suppress(StoreError):
            found = dasksim.open_result(store, partial=True).distance.values
            truth = want if len(found) == 5 else expected(arrays[before])[0]
            assert (np.isnan(found) | np.isclose(found, truth, rtol=0, atol=1e-12)).all()
        result = dasksim.pairwise_to_zarr(arrays[:5], store=store, **options)
        np.testing.assert_allclose(result.distance, want, atol=1e-12)
        xr.testing.assert_identical(xr.open_zarr(store), result)


def test_an_unfinished_run_says_so_and_shows_no_number(arrays, out, done, solved):
    receipt(out, "0.1").unlink()
    with pytest.raises(StoreError, match="unfinished: 12 of 21 pairs"):
        dasksim.open_result(out)
    holed = done.distance.values.copy()
    holed[:3, 3:6] = holed[3:6, :3] = np.nan
    np.testing.assert_array_equal(dasksim.open_result(out, partial=True).distance, holed)
    xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)
    assert sorted(solved) == [(i, j) for i in range(3) for j in range(3, 6)]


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
    with pytest.raises(StoreError, match=r"out\.zarr is damaged: the chunk naive/c/1/0"):
        dasksim.open_result(out).compute()
    xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)
    assert len(solved) == 9


@pytest.mark.parametrize("key", ["set/c/0", f"{RECEIPTS}/*-0.0-*"])
def test_other_damage_is_mended_too(arrays, out, done, key):
    next(out.glob(key)).write_bytes(b"{}")
    with pytest.raises(StoreError, match="damaged"):
        dasksim.open_result(out).compute()
    xr.testing.assert_identical(dasksim.pairwise_to_zarr(arrays, store=out), done)


@pytest.mark.parametrize("key", ["zarr.json", "other/zarr.json", "naive/zarr.json"])
def test_what_only_other_readers_need_is_mended(arrays, out, done, key):
    (out / key).write_bytes(b"{}")
    xr.testing.assert_identical(dasksim.open_result(out), done)
    dasksim.pairwise_to_zarr(arrays, store=out)
    for consolidated in (True, False):
        xr.testing.assert_identical(xr.open_zarr(out, consolidated=consolidated), done)


def test_fuzzed_metadata_gives_the_same_values_or_a_store_error(out, done):
    draw, originals = random.Random(0), {out / name: data for name, data in files(out).items()}
    documents = sorted(p for p in originals if p.suffix == ".json" or "receipts" in p.parts)
    for _ in range(30):
        path = draw.choice([out / RECORD, draw.choice(documents)])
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
        "seed is 0 there and 1 here": {"seed": 1},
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
    assert guess.tiles == len(list((out / RECEIPTS).glob("*x*"))) == 6
    assert guess.files == len(files(out))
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


def grow(sets, out, **options):
    return dasksim.pairwise_to_zarr(sets, store=out, **options).distance.values


@pytest.mark.parametrize("start", [5, 6], ids=["within a tile", "at an edge"])
def test_a_backup_copied_over_a_grown_store_takes_none_of_its_tiles(rng, out, tmp_path, start):
    old, first, second = ragged(rng, start), ragged(rng, 5), ragged(rng, 5)
    grow(old, out)
    backup = shutil.copytree(out, tmp_path / "backup")
    grow(old + first, out)
    shutil.copytree(backup, out, dirs_exist_ok=True)
    np.testing.assert_allclose(grow(old + second, out), expected(old + second)[0], atol=1e-12)


def test_tiles_of_a_copy_that_grew_by_other_sets_are_never_data(rng, out, tmp_path):
    old, first, second = ragged(rng, 3), ragged(rng, 3), ragged(rng, 3)
    grow(old, out)
    grow(old + second, other := shutil.copytree(out, tmp_path / "other"))
    grow(old + first, out)
    for folder in (RECEIPTS, "distance"):
        shutil.copytree(other / folder, out / folder, dirs_exist_ok=True)
    with pytest.raises(StoreError, match="not the one that was written"):
        dasksim.open_result(out).compute()
    np.testing.assert_allclose(grow(old + first, out), expected(old + first)[0], atol=1e-12)


def fussy(x, y):
    if x[0] > 100 or y[0] > 100:
        return np.nan
    return np.abs(x - y).sum()


def broken(x, y):
    raise ZeroDivisionError


@pytest.mark.parametrize("metric", ["jaccard", "haversine", fussy, broken])
def test_an_overwrite_that_is_refused_leaves_the_old_result(arrays, out, done, metric):
    before = files(out)
    sets = dasksim.from_arrays([*arrays, [[500.0, 500.0]]], labels={"kind": range(8)})
    with pytest.raises((InputError, ZeroDivisionError)):
        dasksim.pairwise_to_zarr(sets, store=out, metric=metric, overwrite=True)
    xr.testing.assert_identical(dasksim.open_result(out), done)
    xr.testing.assert_identical(xr.open_zarr(out), done)
    assert files(out).keys() == before.keys()


def test_growth_that_is_refused_leaves_the_old_result(arrays, out):
    before = grow(arrays, out, metric="haversine")
    with pytest.raises(InputError, match="latitude"):
        grow([*arrays, [[500.0, 500.0]]], out, metric="haversine")
    np.testing.assert_array_equal(dasksim.open_result(out).distance, before)


def test_a_killed_overwrite_can_be_taken_back(arrays, out, done, solved, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("dasksim.api.filling.fill", interrupt)
        with pytest.raises(KeyboardInterrupt):
            grow(arrays[::-1], out, overwrite=True)
    with pytest.raises(StoreError, match="unfinished"):
        dasksim.open_result(out)
    np.testing.assert_array_equal(grow(arrays, out, overwrite=True), done.distance)
    assert not solved


def test_heavy_pairs_do_not_make_many_files():
    with tiles(time="2s"):
        size = dasksim.estimate(da.zeros((300, 20_000, 7)))
    assert 2 * size.files < 20_000  # an overwrite holds two results for a while


@pytest.mark.parametrize("cross", [False, True])
def test_a_result_that_outgrows_its_tiles_is_copied_into_larger_ones(
    rng, out, solved, monkeypatch, cross
):
    monkeypatch.setattr("dasksim.io.stores.jobs.MOST_FILES", 100)
    arrays = ragged(rng, 20)
    for count in (8, 20):
        solved.clear()
        sets = arrays[:count], arrays[:count] if cross else None
        result = dasksim.pairwise_to_zarr(*sets, store=out)
        assert len(files(out)) <= 100
    assert all(max(pair) >= 8 for pair in solved)
    np.testing.assert_allclose(result.distance, expected(arrays)[0], atol=1e-12)
    xr.testing.assert_identical(xr.open_zarr(out), result)
