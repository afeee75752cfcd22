import itertools
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr

import dasksim
from dasksim.collection.stored import verify
from dasksim.core.lazy import Lazy
from dasksim.errors import InputError, StoreError
from dasksim.io.stores.arrays import read_chunks
from dasksim.io.stores.record import RECORD
from tests.collection.helpers import assert_holds
from tests.io.stores.helpers import files, flip_a_bit

AWKWARD_NAMES = ["=1+1", "<script>", "a/b", "007", "Zoë"]


def test_round_trip_and_plain_xarray(sets, arrays, weights, path):
    stored = sets.to_zarr(path)
    assert_holds(dasksim.open_zarr(str(path)), arrays, weights)
    assert stored.source.digests().tolist() == sets.source.digests().tolist()
    assert str(stored.location) in repr(stored)
    verify(stored.location)
    for consolidated in (True, False):
        plain = xr.open_zarr(path, consolidated=consolidated, chunks=None)
        for name, variable in sets.to_xarray().variables.items():
            assert plain[name].dims == variable.dims
            assert plain[name].values.tolist() == variable.values.tolist()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32])
def test_points_keep_their_dtype(dtype, path):
    arrays = [np.eye(3, dtype=dtype), np.ones((1, 3), dtype)]
    stored = dasksim.from_arrays(arrays).to_zarr(path)
    assert_holds(stored, arrays)
    assert stored[0].points.dtype == zarr.open_group(path)["points"][:].dtype == dtype


def test_names_and_labels_stay_as_given(path):
    labels = {"flag": [True] * 5, "dose mg": [0.5] * 5, "n": range(5), "text": AWKWARD_NAMES}
    stored = dasksim.from_arrays([[1]] * 5, names=AWKWARD_NAMES, labels=labels).to_zarr(path)
    assert stored.names.tolist() == xr.open_zarr(path)["set"].values.tolist() == AWKWARD_NAMES
    assert [values.dtype.kind for values in stored.labels.values()] == list("bfiO")
    assert stored.labels["text"].tolist() == AWKWARD_NAMES


DAMAGE = {
    "deleted": Path.unlink,
    "emptied": lambda chunk: chunk.write_bytes(b""),
    "truncated": lambda chunk: chunk.write_bytes(chunk.read_bytes()[:-9]),
    "flipped": flip_a_bit,
    "swapped": lambda chunk: shutil.copy(str(chunk).replace("/c/1", "/c/2"), chunk),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("chunk", ["points/c/1/0", "weights/c/1"])
@pytest.mark.parametrize("dtype", [float, int])
def test_damage_names_the_store_and_the_sets(small_chunks, rng, path, damage, chunk, dtype):
    points = rng.integers(999, size=(5, 8, 3)).astype(dtype)
    stored = dasksim.from_arrays(points, rng.random((5, 8)), list("abcde")).to_zarr(path)
    DAMAGE[damage](path / chunk)
    for read in (stored.points.compute, lambda: verify(stored.location)):
        with pytest.raises(StoreError, match=f"{path} is damaged: .*{chunk}.*set 'b', set 'c'$"):
            read()
    np.testing.assert_array_equal(stored[4].points, points[4])


def test_a_chunk_of_zeros_is_data(small_chunks, path):
    assert_holds(dasksim.from_arrays([np.zeros((35, 3))]).to_zarr(path), [np.zeros((35, 3))])


def test_a_value_changed_through_zarr_is_noticed(path):
    for name in ("points", "counts"):
        dasksim.from_arrays([[1, 2], [3]]).to_zarr(path, overwrite=True)
        zarr.open_array(path / name, mode="r+")[0] = 7
        with pytest.raises(StoreError, match="not the one that was written"):
            dasksim.open_zarr(path)[0]


def test_opening_what_is_not_a_collection(path):
    with pytest.raises(StoreError, match="there is no store"):
        dasksim.open_zarr(path)
    assert not path.exists()
    zarr.create_group(path)
    with pytest.raises(StoreError, match="not a dasksim store"):
        dasksim.open_zarr(path)


def test_a_later_format_is_neither_read_nor_replaced(path):
    sets = dasksim.from_arrays([[1]]).to_zarr(path)
    zarr.open_group(path).attrs["dasksim_format_version"] = 3
    for call in (lambda: dasksim.open_zarr(path), lambda: sets.to_zarr(path, overwrite=True)):
        with pytest.raises(StoreError, match="format version 3"):
            call()


@pytest.mark.parametrize("options", [{}, {"overwrite": True}, {"append": True}], ids=str)
def test_other_peoples_files_are_never_touched(tmp_path, options):
    (tmp_path / "notes.txt").write_text("mine")
    zarr.create_group(tmp_path / "theirs.zarr")
    before = files(tmp_path)
    for target in (tmp_path, tmp_path / "notes.txt", tmp_path / "theirs.zarr"):
        with pytest.raises(StoreError):
            dasksim.from_arrays([[1]]).to_zarr(target, **options)
    assert files(tmp_path) == before


def test_overwriting_needs_asking_and_removes_only_what_was_ours(sets, path):
    old = sets.to_zarr(path)
    new = dasksim.from_arrays([[1, 2]])
    with pytest.raises(StoreError, match="overwrite=True"):
        new.to_zarr(path)
    (path / "points" / "notes.txt").write_text("mine")
    zarr.create_array(path / "theirs", data=np.ones(1))
    assert new.to_zarr(path, overwrite=True).source.token != old.source.token
    assert {"points/notes.txt", "theirs/c/0"} < set(files(path))
    assert sorted(each.name for each in (path / "points").iterdir())[1:] == [
        "notes.txt",
        "zarr.json",
    ]
    assert not (path / "weights").exists()
    with pytest.raises(StoreError, match="changed since it was opened"):
        old[0]
    with pytest.raises(StoreError, match="'theirs' that dasksim did not write"):
        dasksim.from_arrays([[1]], labels={"theirs": [2]}).to_zarr(path, overwrite=True)


def test_overwriting_its_own_source(sets, arrays, path):
    assert_holds(sets.to_zarr(path)[::-1].to_zarr(path, overwrite=True), arrays[::-1])


def test_a_store_rewritten_under_a_cluster_gives_new_values(client, path):
    kept = []
    for value in (1, 2, 3):
        kept.append(dasksim.from_arrays([[value]]).to_zarr(path, overwrite=True).points.persist())
        assert kept[-1].compute().item() == value


def test_a_memory_store_under_a_cluster(client):
    stored = dasksim.from_ragged(da.arange(5), [2, 3]).to_zarr(zarr.storage.MemoryStore())
    assert stored.points.sum().compute() == 10


def test_a_relative_path_survives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(dasksim.from_arrays([[4]]).to_zarr("sets.zarr"))
    monkeypatch.chdir(tmp_path.parent)
    assert pickle.loads(sent)[0].points.item() == 4


def test_bad_values_leave_no_store(small_chunks, path):
    with pytest.raises(InputError, match="set 1 has zero total weight"):
        dasksim.from_ragged(da.ones(999), [1, 998], np.arange(999) < 1).to_zarr(path)
    assert not path.exists()


def test_appending_in_steps_equals_writing_at_once(sets, arrays, weights, path):
    first = sets[:1].to_zarr(path, append=True)
    for part in (slice(1, 2), slice(2, 5), slice(5, 8)):
        grown = sets[part].to_zarr(path, append=True)
    assert_holds(grown, arrays, weights)
    assert_holds(first, arrays[:1])
    assert grown.labels["kind"].tolist() == sets.labels["kind"].tolist()
    assert grown.source.digests().tolist() == sets.source.digests().tolist()
    np.testing.assert_array_equal(xr.open_zarr(path).points, np.concatenate(arrays))
    verify(grown.location)


def test_an_append_rewrites_only_the_end_of_the_catalog(path, monkeypatch):
    monkeypatch.setattr("dasksim.io.stores.catalog._STEP", 4)
    doses = [*range(12), 0.5]
    parts = [
        dasksim.from_arrays([[n] for n in doses[a:b]], labels={"dose": doses[a:b]})
        for a, b in [(0, 6), (6, 8), (8, 12), (12, 13)]
    ]
    first = parts[0].map(np.copy).to_zarr(path)
    chunk = (path / "digests/c/0").stat().st_ino
    for part in parts[1:]:
        grown = part.to_zarr(path, append=True)
    assert (path / "digests/c/0").stat().st_ino == chunk
    assert grown.names.tolist() == [*range(13)]
    assert grown.labels["dose"].tolist() == xr.open_zarr(path).dose.values.tolist() == doses
    assert first.source.digests().tolist() == verify(grown.location).digests()[:6].tolist()


@pytest.mark.parametrize("split", [1, 2, 4, 5])
def test_weighted_sets_join_a_store_without_weights(small_chunks, arrays, weights, path, split):
    arrays[0] = np.tile(arrays[0], (2, 1))  # which ends with a chunk
    old = dasksim.from_arrays(arrays[:split]).to_zarr(path)
    dasksim.from_arrays(arrays[split:7], weights[split:7]).to_zarr(path, append=True)
    grown = dasksim.from_arrays(arrays[7:]).to_zarr(path, append=True)
    expected = [w if split <= i < 7 else np.ones(len(arrays[i])) for i, w in enumerate(weights)]
    assert_holds(grown, arrays, expected)
    assert_holds(old, arrays[:split])
    np.testing.assert_array_equal(xr.open_zarr(path).weights, np.concatenate(expected))
    assert verify(grown.location).digests()[:split].tolist() == old.source.digests().tolist()


def test_a_result_grows_with_a_store_that_gains_weights(arrays, weights, path, tmp_path):
    options = {"store": tmp_path / "out.zarr", "progress": False}
    dasksim.pairwise_to_zarr(dasksim.from_arrays(arrays[:2]).to_zarr(path), **options)
    grown = dasksim.from_arrays(arrays[2:3], weights[2:3]).to_zarr(path, append=True)
    expected = dasksim.distance(arrays[0], dasksim.PointSet(arrays[2], weights[2]))
    assert dasksim.pairwise_to_zarr(grown, **options).distance[0, 2].values == pytest.approx(
        expected
    )


def test_appended_sets_are_aligned_converted_and_numbered(path):
    dasksim.from_arrays([np.float32([[1, 2]])], [[5]], columns=["x", "y"]).to_zarr(path)
    grown = dasksim.from_arrays([[[4, 3]]], columns=["y", "x"]).to_zarr(path, append=True)
    assert_holds(grown, [[[1, 2]], [[3, 4]]], [[5], [1]])
    assert grown.names.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"names": ["a"]}, "duplicate set names: 'a'"),
        ({"names": [1]}, "numbers and text"),
        ({"labels": None}, "labels"),
        ({"columns": ["y"]}, "matched by name"),
        ({"arrays": [[0.5]]}, "set 'b', point 0.*int64.*0.5"),
        ({"arrays": [[[1, 2]]], "columns": None}, "same dimension"),
    ],
)
def test_appends_that_do_not_fit(path, change, message):
    given = {"arrays": [[1]], "names": ["a"], "labels": {"k": [1]}, "columns": ["x"]}
    dasksim.from_arrays(**given).to_zarr(path)
    before = files(path)
    with pytest.raises(InputError, match=message):
        dasksim.from_arrays(**given | {"names": ["b"]} | change).to_zarr(path, append=True)
    assert files(path) == before


@pytest.mark.parametrize("mode", ["overwrite", "append"])
@pytest.mark.filterwarnings("ignore:Failed to open Zarr store with consolidated")
def test_stopping_after_any_write_leaves_the_old_or_the_new(small_chunks, monkeypatch, mode):
    old = dasksim.from_arrays([np.arange(45)], names=["a"], labels={"k": ["p"]})
    new = dasksim.from_arrays([np.arange(45, 99)], names=["b"], labels={"k": ["q"]})
    memory, states = {}, []
    old.to_zarr(zarr.storage.MemoryStore(memory))

    class Watched(zarr.storage.MemoryStore):
        async def set(self, key, value):
            await super().set(key, value)
            states.append(dict(memory))

        async def delete(self, key):
            await super().delete(key)
            states.append(dict(memory))

    new.to_zarr(Watched(memory), **{mode: True})
    seen = []
    for store in map(zarr.storage.MemoryStore, states):
        found = dasksim.open_zarr(store)
        points = found.points.compute().ravel().tolist()
        plain = xr.open_zarr(store, chunks=None, consolidated=None).points.values.ravel().tolist()
        assert plain in (points, [*range(45)])
        seen.append((found.labels["k"].tolist(), points))
        if found.names.tolist() == ["a"]:
            verify(new.to_zarr(store, **{mode: True}).location)
    after = (["p", "q"], [*range(99)]) if mode == "append" else (["q"], [*range(45, 99)])
    assert [state for state, _ in itertools.groupby(seen)] == [(["p"], [*range(45)]), after]


def test_a_killed_first_write_is_unfinished_and_can_be_repeated(path):
    code = """if True:
        import os, sys, dasksim
        dasksim.from_arrays([[1]]).map(lambda x: os._exit(9), columns=["x"]).to_zarr(sys.argv[1])
    """
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 9
    with pytest.raises(StoreError, match="unfinished"):
        dasksim.open_zarr(path)
    assert len(dasksim.from_arrays([[1]]).to_zarr(path)) == 1


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_stored_sets_are_replaced_only_by_what_is_on_the_disk(path, monkeypatch, mode):
    sets = dasksim.from_arrays([[1, 2]])
    sets.to_zarr(path)
    synced, renamed, rename = set(), [], os.replace

    def watched(old, new):
        renamed.append((Path(new).relative_to(path).as_posix(), os.stat(old).st_ino in synced))
        rename(old, new)

    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino))
    monkeypatch.setattr(os, "replace", watched)
    sets.to_zarr(path, **{mode: True})
    committed = renamed[: renamed.index((RECORD, True))]
    committed = [(name, is_synced) for name, is_synced in committed if ".partial" not in name]
    assert len(committed) == 5
    assert all(is_synced for _, is_synced in committed)
    assert {(path / name).parent.stat().st_ino for name, _ in committed} <= synced


def watch_reads(monkeypatch):
    asked = []

    def watched(location, wanted):
        asked.extend(each.array.key(each.position) for each in wanted)
        return read_chunks(location, wanted)

    monkeypatch.setattr("dasksim.collection.stored.read_chunks", watched)
    return asked


def test_the_blocks_of_a_shuffled_store_share_their_reads(small_chunks, rng, path, monkeypatch):
    monkeypatch.setattr("dasksim.collection.views._PIECES_IN_BATCH", 5)
    points, weights, order = rng.random((1000, 1, 3)), rng.random((1000, 1)), rng.permutation(1000)
    shuffled = dasksim.from_arrays(points, weights).to_zarr(path)[order]
    assert_holds(shuffled, points[order], weights[order])
    asked = watch_reads(monkeypatch)
    blocks = Lazy.all([shuffled.source.load(i, i + 30) for i in range(0, 780, 30)]).evaluate()
    assert np.concatenate([block.names for block in blocks]).tolist() == order[:780].tolist()
    assert 0 < len(asked) == len(set(asked))


def test_scattered_small_sets_read_each_chunk_once(small_chunks, rng, path, monkeypatch):
    points = rng.random((100, 2, 3))
    stored, order = dasksim.from_arrays(points).to_zarr(path), rng.permutation(100)
    asked = watch_reads(monkeypatch)
    np.testing.assert_array_equal(stored.source.block(order).points, np.concatenate(points[order]))
    assert len(asked) == len(set(asked)) == 20
