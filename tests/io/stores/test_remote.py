"""Stores on an S3-compatible server, on loopback."""

import logging
import traceback

import numpy as np
import pytest
import s3fs
import xarray as xr
import zarr

import dasksim
from dasksim.collection.stored import verify
from dasksim.errors import StoreError
from dasksim.io.stores.location import LOCK, locate
from dasksim.io.stores.locks import exclusive
from tests.collection.helpers import assert_holds
from tests.engine.helpers import expected, ragged, tiles
from tests.io.stores.helpers import KEY, SECRET, foreign_lock


def test_write_extend_replace_and_damage(bucket, arrays, client, caplog):
    caplog.set_level(logging.INFO)
    files, root, remote = bucket
    url, sets = f"{root}/sets.zarr", dasksim.from_arrays(arrays)
    sets[:3].to_zarr(url, **remote)
    grown = sets[3:].to_zarr(url, append=True, **remote)
    assert_holds(grown, arrays)
    stored = grown[::-1].to_zarr(url, overwrite=True, **remote)
    verify(stored.location)
    assert xr.open_zarr(url, **remote)["set"].values.tolist() == [*range(7, -1, -1)]
    assert [key.rpartition("/points/")[2] for key in files.find(f"{url}/points")] == [
        "c.0.0",
        "zarr.json",
    ]

    files.rm(f"{url}/points/c.0.0")
    with pytest.raises(StoreError, match=f"{url} is damaged.*is missing") as damage:
        stored.points.compute()
    contents = b"".join(files.cat(files.find(root)).values()).decode("latin-1")
    shown = [stored, stored._repr_html_(), dict(stored.points.__dask_graph__()), damage.value]
    for secret in (KEY, SECRET):
        assert secret not in contents + repr(shown) + caplog.text


def test_a_store_object_that_remembers_listings(bucket, arrays):
    _, root, remote = bucket
    store = zarr.storage.FsspecStore.from_url(f"{root}/sets.zarr", **remote)
    for part in (arrays[:3], arrays[3:]):
        grown = dasksim.from_arrays(part).to_zarr(store, append=True)
    assert_holds(grown, arrays)
    assert SECRET not in repr(grown)


def test_one_writer_at_a_time_and_none_for_ever(bucket, monkeypatch):
    files, root, remote = bucket
    url, sets = f"{root}/sets.zarr", dasksim.from_arrays([[1]])
    monkeypatch.setattr("dasksim.io.stores.locks._BEAT", 0.1)
    with exclusive(locate(url, **remote)), pytest.raises(StoreError, match="another process"):
        sets.to_zarr(url, **remote)
    monkeypatch.setattr("dasksim.io.stores.locks._MISSED", 2)
    files.pipe(f"{url}/{LOCK}", foreign_lock()[1])
    assert_holds(sets.to_zarr(url, **remote), [[[1]]])
    assert not files.exists(f"{url}/{LOCK}")


def test_other_objects_are_left_alone(bucket):
    files, root, remote = bucket
    files.pipe(f"{root}/data/deep/notes.txt", b"mine")
    with pytest.raises(StoreError, match="did not write"):
        dasksim.from_arrays([[1]]).to_zarr(f"{root}/data", overwrite=True, **remote)
    with pytest.raises(StoreError, match="there is no store"):
        dasksim.open_zarr(f"{root}/dat", **remote)
    assert len(files.find(root)) == 1


def test_a_failure_that_quotes_a_credential_does_not_repeat_it(bucket, monkeypatch):
    _, root, remote = bucket

    async def refuse(*args, **kwargs):
        raise PermissionError(f"the key {KEY} may not sign with {SECRET}")

    monkeypatch.setattr(s3fs.S3FileSystem, "_cat_file", refuse)
    with pytest.raises(StoreError, match=r"the key \*\*\* may not") as failure:
        dasksim.open_zarr(f"{root}/sets.zarr", **remote)
    assert SECRET not in "".join(traceback.format_exception(failure.value))


def test_credentials_in_a_url_are_not_shown():
    location = locate("http://ann:pass/word@127.0.0.1/sets.zarr?signature=abc")
    assert str(location) == "http://127.0.0.1/sets.zarr"


def test_a_run_on_object_storage_resumes_and_keeps_its_credentials(
    rng, bucket, options, client, caplog
):
    caplog.set_level(logging.INFO)
    files, root, _ = bucket
    arrays, out = ragged(rng, 5), f"{root}/out.zarr"
    sets = dasksim.from_arrays(arrays).to_zarr(f"{root}/sets.zarr", storage_options=options)
    call = {"store": out, "storage_options": options, "variables": "distance"}
    with tiles(3):
        result = dasksim.pairwise_to_zarr(sets, **call)
    np.testing.assert_allclose(result.distance, expected(arrays)[0], atol=1e-12)

    files.rm(f"{out}/distance/c/1/0")
    with pytest.raises(StoreError, match="is missing") as damage:
        dasksim.open_result(out, storage_options=options).compute()
    result = dasksim.pairwise_to_zarr(sets, **call)
    xr.testing.assert_identical(result, xr.open_zarr(out, storage_options=options))

    stored = b"".join(files.cat(files.find(root)).values()).decode("latin-1")
    tasks = repr(dict(result.__dask_graph__()))
    seen = stored + tasks + repr(result) + result._repr_html_() + caplog.text + str(damage.value)
    assert KEY not in seen
    assert SECRET not in seen


@pytest.mark.parametrize("pattern", ["plate[1]", "plate*", "plate?"])
def test_a_path_is_never_a_glob(bucket, rng, pattern):
    files, root, remote = bucket
    old, new = ragged(rng, 2), ragged(rng, 3)
    for folder, versions in (("plate1", [old]), (pattern, [old, new])):
        for arrays in versions:
            options = {"overwrite": True, **remote}
            sets = dasksim.from_arrays(arrays).to_zarr(f"{root}/{folder}/s.zarr", **options)
            dasksim.pairwise_to_zarr(
                sets, store=f"{root}/{folder}/r.zarr", variables="naive", **options
            )
    for folder, arrays in (("plate1", old), (pattern, new)):
        assert_holds(dasksim.open_zarr(f"{root}/{folder}/s.zarr", **remote), arrays)
        result = dasksim.open_result(f"{root}/{folder}/r.zarr", **remote)
        np.testing.assert_allclose(result.naive, expected(arrays)[2])
    assert not files.exists(f"{root}/{pattern}/s.zarr/points/c/0/0")
