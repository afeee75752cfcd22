"""What users add to a store, and the copies that they make of it."""

import http.server
import shutil
import threading
from functools import partial

import numpy as np
import obstore.store
import pytest
import xarray as xr
import zarr
from click.testing import CliRunner

import dasksim
from dasksim.cli import main
from dasksim.collection.stored import verify
from dasksim.errors import StoreError
from tests.collection.helpers import assert_holds
from tests.engine.helpers import expected, tiles
from tests.io.stores.helpers import files

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

ARRAYS = [np.zeros((2, 2)), np.eye(2), np.arange(6.0).reshape(3, 2), np.ones((1, 2))]


def collection(count=3, **labels):
    labels = {"ill": [False] * count} | {name: [value] * count for name, value in labels.items()}
    return dasksim.from_arrays(ARRAYS[:count], labels=labels)


class Collections:
    def write(self, sets, store, **options):
        return sets.to_zarr(store, **options)

    def grow(self, store):
        return collection(4)[3:].to_zarr(store, append=True)

    def check(self, store, count=3):
        assert_holds(stored := dasksim.open_zarr(store), ARRAYS[:count])
        verify(stored.location)
        return stored.labels


class Results:
    def write(self, sets, store, **options):
        with tiles(2):
            return dasksim.pairwise_to_zarr(sets, store=store, **options)

    def grow(self, store):
        return self.write(collection(4), store)

    def check(self, store, count=3):
        result = dasksim.open_result(store)
        np.testing.assert_allclose(result.distance, expected(ARRAYS[:count])[0], atol=1e-12)
        return result.coords


@pytest.fixture(params=[Collections(), Results()], ids=["collection", "result"])
def kind(request, path):
    request.param.write(collection(), path)
    return request.param


def add_alone(store):
    xr.Dataset({"extra": ("mine", [7, 8])}, attrs={"note": "kept"}).to_zarr(store, mode="a")


def add_and_save_all(store):
    whole = xr.open_zarr(store).load().assign(extra=("mine", [7, 8])).assign_attrs(note="kept")
    whole.to_zarr(store, mode="a")


def add_by_zarr(store):
    zarr.create_array(store / "extra", data=np.array([7, 8]), dimension_names=["mine"])
    zarr.open_group(store).attrs["note"] = "kept"


@pytest.mark.parametrize("add", [add_alone, add_and_save_all, add_by_zarr])
def test_additions_outlast_growth_and_overwriting(kind, path, add):
    add(path)
    zarr.open_array(path / "ill").attrs["units"] = "yes or no"
    kind.check(path)
    for count, change in ((4, kind.grow), (2, partial(kind.write, collection(2), overwrite=True))):
        change(path)
        kind.check(path, count)
        plain = xr.open_zarr(path)
        assert plain["extra"].values.tolist() == [7, 8]
        assert (plain.attrs["note"], plain["ill"].attrs["units"]) == ("kept", "yes or no")
        assert "ill" in plain.coords


@pytest.mark.parametrize("label", ["extra", "EXTRA", "notes"])
def test_a_label_never_takes_the_name_of_an_addition(kind, path, label):
    add_by_zarr(path)
    (path / "notes").write_text("mine")
    before = files(path)
    with pytest.raises(StoreError, match="that dasksim did not write"):
        kind.write(collection(**{label: 1}), path, overwrite=True)
    assert files(path) == before


def test_the_name_of_a_dropped_label_is_the_users_again(kind, path):
    kind.write(collection(extra=1), path, overwrite=True)
    kind.write(collection(), path, overwrite=True)
    add_by_zarr(path)
    kind.grow(path)
    assert zarr.open_array(path / "extra")[:].tolist() == [7, 8]


@pytest.mark.parametrize("how", ["saved", "rechunked", "tree"])
def test_a_copy_by_xarray_is_called_that_and_never_overwritten(kind, path, out, how):
    copy = xr.open_datatree(path, engine="zarr") if how == "tree" else xr.open_zarr(path)
    (copy.drop_encoding().chunk(1) if how == "rechunked" else copy).to_zarr(out)
    before = files(out)
    for call in (kind.check, kind.grow, partial(kind.write, collection(2), overwrite=True)):
        with pytest.raises(StoreError, match=r"is a copy .* xarray\.open_zarr"):
            call(out)
    assert files(out) == before


@pytest.mark.parametrize("within", [".", "sets.zarr"], ids=["contents", "folder"])
def test_a_zip_file_opens(kind, path, tmp_path, within):
    root = path if within == "." else tmp_path
    (tmp_path / "zips").mkdir()
    archive = shutil.make_archive(tmp_path / "zips/copy", "zip", root, within)
    kind.check(archive)
    if isinstance(kind, Collections):
        assert CliRunner().invoke(main, ["nearest", archive, "-k1"]).exit_code == 0
    kind.check(zarr.storage.ZipStore(archive))
    with pytest.raises(StoreError, match="read-only"):
        kind.grow(archive)


def test_a_zip_file_is_read_by_workers(path, tmp_path, client):
    collection().to_zarr(path)
    archive = shutil.make_archive(tmp_path / "copy", "zip", path)
    result = dasksim.pairwise(dasksim.open_zarr(archive))
    np.testing.assert_allclose(result.distance, expected(ARRAYS[:3])[0], atol=1e-12)


def test_obstore_reads_and_writes(kind, path):
    store = zarr.storage.ObjectStore(obstore.store.LocalStore(path))
    kind.check(store)
    kind.grow(store)
    kind.check(path, 4)


@pytest.mark.parametrize("listing", [200, 403, 404])
def test_a_web_server_needs_no_listings(kind, path, listing):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def list_directory(self, folder):
            return super().list_directory(folder) if listing == 200 else self.send_error(listing)

        def log_message(self, *_):
            pass

    handler = partial(Handler, directory=path.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            kind.check(f"http://127.0.0.1:{server.server_port}/{path.name}")
        finally:
            server.shutdown()


LABELS = ["Distance", "Points", "ILL", "CD4:CD8", "CD4/CD8", "a?", "..", "zarr.json", "NUL", "x."]
LABELS += ["_dasksim", "_receipts", "long" * 99, "Zoë", "Zoe\u0308", "dose (mg)"]


def test_labels_do_not_depend_on_the_file_systems_names(kind, path):
    sets = collection(**{label: number for number, label in enumerate(LABELS)})
    kind.write(sets, path, overwrite=True)
    found = kind.check(path)
    assert [int(found[label][0]) for label in LABELS] == [*range(len(LABELS))]
    names = [entry.name for entry in path.iterdir()]
    assert len({name.casefold() for name in names}) == len(names)
    assert not any(set(name) & set('<>:"/\\|?*') or len(name) > 99 for name in names)
    plain = xr.open_zarr(path)
    named = {each.attrs.get("long_name", name) for name, each in plain.variables.items()}
    assert {*LABELS} <= named
    assert {"Zoë", "dose (mg)"} <= {*plain.variables}
