"""A record that still parses, but is not what was written, is never believed."""

import json

import pytest

import dasksim
from dasksim.errors import StoreError
from dasksim.io.stores.record import RECORD


@pytest.fixture
def store(tmp_path):
    dasksim.from_arrays([[[1, 2]]]).to_zarr(tmp_path / "sets.zarr")
    return tmp_path / "sets.zarr"


def test_a_changed_value_is_damage(store):
    document = json.loads((store / RECORD).read_text())
    document["record"]["contents"]["content"] = "0" * 32
    (store / RECORD).write_text(json.dumps(document))
    with pytest.raises(StoreError, match="its record fails its checksum"):
        dasksim.open_zarr(store)


def test_a_record_of_a_later_format_is_refused(store):
    document = json.loads((store / RECORD).read_text())
    (store / RECORD).write_text(json.dumps(document | {"version": document["version"] + 1}))
    with pytest.raises(StoreError, match="upgrade dasksim"):
        dasksim.open_zarr(store)
