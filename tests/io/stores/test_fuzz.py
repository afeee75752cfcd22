"""Whatever a store's metadata says, reading it gives its data or a StoreError, in little memory."""

import json
import tracemalloc
from collections import Counter

import google_crc32c
import numpy as np
import pytest
import zarr

import dasksim
from dasksim.collection.stored import verify
from dasksim.errors import StoreError
from dasksim.io.stores.location import locate
from dasksim.io.stores.record import RECORD, fingerprint

POINTS, WEIGHTS = np.arange(48.0).reshape(16, 3), np.arange(1.0, 17)
ODD = [None, True, -1, 0, 1, 2, 7, 1.5, 2**31, 2**40, 2**70, float("nan"), "", "x", "../x", "."]
ODD += ["string", "object", "int64", "V999999999", "points", "weights", "set", "counts"]
ODD += [[], [0], [2**40], [16, 2**27], [2**40, 3], [[]], ["points"], ["set"], {}, {"a": 1}]


def pick(rng, options):
    return options[rng.integers(len(options))]


def change_bytes(rng, data):
    at = rng.integers(len(data))
    new = pick(rng, [b"", b"9", b'"', b"{", b"\xff", b"-1"])
    return data[:at] + new + data[at + rng.integers(1, 3) :]


def change_value(rng, document):
    """Replace, remove or repeat one value at any depth."""
    slots, open_nodes = [], [document]
    for node in open_nodes:
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            slots.append((node, key))
            open_nodes += [node[key]] * isinstance(node[key], dict | list)
    (node, key), action = pick(rng, slots), rng.random()
    if action < 0.1:
        del node[key]
    elif action < 0.2 and isinstance(node, list):
        node.append(node[key])
    elif action < 0.2:
        node[str(pick(rng, ODD))] = node[key]
    else:
        node[key] = pick(rng, ODD)
    return document


def signed(files, change):
    """The record changed, and its digest made to fit."""
    document = json.loads(files[RECORD])
    change(document["record"])
    return json.dumps(document | {"digest": fingerprint(document["record"])}).encode()


def any_bytes(rng, files):
    name = pick(rng, [RECORD, pick(rng, list(files))])
    return {name: change_bytes(rng, files[name])}


def any_attribute(rng, files):
    document = json.loads(files["zarr.json"])
    change_value(rng, pick(rng, [document, document["attributes"]]))
    return {"zarr.json": json.dumps(document).encode()}


def record_with_its_digest(rng, files):
    return {RECORD: signed(files, lambda entries: change_value(rng, entries))}


MUTATIONS = [any_bytes, any_attribute, record_with_its_digest]


def make_store(path):
    labels = {"kind": ["p", "q", "p"], "dose": [1, 2, 3]}
    dasksim.from_ragged(POINTS, [2, 9, 5], WEIGHTS, list("abc"), labels, columns=[*"xyz"]).to_zarr(
        path
    )
    found = sorted(file for file in path.rglob("*") if file.is_file())
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in found}


def outcome(path):
    try:
        sets = dasksim.open_zarr(path)
        shown, block = repr(sets), sets.source.block([0, 1, 2])
        verify(locate(path))  # only the digests can tell of a type that was signed anew
    except StoreError:
        return "refused"
    assert "3 sets, 16 points" in shown
    assert (sets.names.tolist(), sets.columns) == (["a", "b", "c"], ("x", "y", "z"))
    assert {k: v.tolist() for k, v in sets.labels.items()} == {"kind": [*"pqp"], "dose": [1, 2, 3]}
    assert (block.points.tolist(), block.weights.tolist()) == (POINTS.tolist(), WEIGHTS.tolist())
    return "right"


def fuzz(path, mutation, rounds, seed):
    """How often each outcome came, and the most memory that was ever asked for."""
    files, rng, outcomes = make_store(path), np.random.default_rng(seed), Counter()
    tracemalloc.start()
    try:
        for _ in range(rounds):
            ((name, data),) = mutation(rng, files).items()
            (path / name).write_bytes(data)
            outcomes[outcome(path)] += 1
            (path / name).write_bytes(files[name])
        return outcomes, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_changed_metadata_gives_the_data_or_a_store_error(small_chunks, tmp_path, mutation):
    outcomes, peak = fuzz(tmp_path / "sets.zarr", mutation, 40, seed=0)
    assert set(outcomes) == {"right", "refused"}
    assert peak < 2**25


@pytest.mark.parametrize("counts", [[2, 9, 6], [0, 11, 5], [-2, 13, 5], [2**63 - 1] * 2 + [18]])
def test_counts_that_do_not_fit_the_points(tmp_path, counts):
    files = make_store(path := tmp_path / "sets.zarr")
    zarr.open_array(path / "counts", mode="r+")[:] = values = np.array(counts)
    sums = {"counts": [google_crc32c.value(values.tobytes())]}
    (path / RECORD).write_bytes(signed(files, lambda r: r["contents"]["checksums"].update(sums)))
    with pytest.raises(StoreError, match="counts do not add up"):
        dasksim.open_zarr(path)


def test_a_record_cannot_lead_an_overwrite_out_of_its_store(tmp_path):
    files = make_store(path := tmp_path / "sets.zarr")
    make_store(tmp_path / "other")
    (path / RECORD).write_bytes(signed(files, lambda r: r["arrays"][-1].update(name="../other")))
    with pytest.raises(StoreError, match="malformed"):
        dasksim.from_arrays([[1]]).to_zarr(path, overwrite=True)
    assert outcome(tmp_path / "other") == "right"
