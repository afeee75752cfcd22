"""Whatever a store's metadata says, reading it gives its data or a StoreError, in little memory."""

import hashlib
import json
import tracemalloc
from collections import Counter

import google_crc32c
import numpy as np
import pytest
from numcodecs import Blosc

import dasksim
from dasksim.errors import StoreError
from dasksim.io.stores.location import locate
from dasksim.io.stores.sets import verify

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


def signed(root, change):
    """The group's metadata with its manifest changed, and the digest made to fit."""
    document = json.loads(root)
    manifest = json.loads(document["attributes"]["dasksim_manifest"])
    change(manifest)
    digest = hashlib.sha256((text := json.dumps(manifest)).encode()).hexdigest()[:32]
    document["attributes"] |= {"dasksim_manifest": text, "dasksim_digest": digest}
    return json.dumps(document).encode()


def sealed(packed):
    return packed + google_crc32c.value(packed).to_bytes(4, "little")


def small_chunk(rng, files):
    return pick(rng, [n for n in files if "/c/" in n and not n.startswith(("points", "weights"))])


def any_bytes(rng, files):
    name = pick(rng, ["zarr.json", pick(rng, list(files))])
    return {name: change_bytes(rng, files[name])}


def any_attribute(rng, files):
    document = json.loads(files["zarr.json"])
    change_value(rng, pick(rng, [document, document["attributes"]]))
    return {"zarr.json": json.dumps(document).encode()}


def manifest_with_its_digest(rng, files):
    return {"zarr.json": signed(files["zarr.json"], lambda entries: change_value(rng, entries))}


def header_with_its_checksum(rng, files):
    """A size in the compressor's header, or in the rows of a chunk, is changed."""
    name, size = small_chunk(rng, files), pick(rng, [0, 1, 99, 2**20, 2**30, 2**31 - 99, 2**32 - 1])
    inside, codec = rng.random() < 0.5, Blosc("lz4", 5, Blosc.SHUFFLE)
    data = bytearray(codec.decode(files[name][:-4]) if inside else files[name][:-4])
    at = 4 * rng.integers(min(6, len(data) // 4))
    data[at : at + 4] = size.to_bytes(4, "little")
    return {name: sealed(codec.encode(data) if inside else bytes(data))}


MUTATIONS = [any_bytes, any_attribute, manifest_with_its_digest, header_with_its_checksum]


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
    outcomes, peak = fuzz(tmp_path / "sets.zarr", mutation, 60, seed=0)
    assert set(outcomes) == {"right", "refused"}
    assert peak < 2**25


@pytest.mark.parametrize("counts", [[2, 9, 6], [0, 11, 5], [-2, 13, 5], [2**63 - 1] * 2 + [18]])
def test_counts_that_do_not_fit_the_points(tmp_path, counts):
    files = make_store(path := tmp_path / "sets.zarr")
    values, array = np.array(counts), dasksim.open_zarr(path).source.manifest.arrays["counts"]
    (path / array.key(0)).write_bytes(array.encode(values))
    sums = {"counts": [google_crc32c.value(values.tobytes())]}
    (path / "zarr.json").write_bytes(
        signed(files["zarr.json"], lambda m: m["checksums"].update(sums))
    )
    with pytest.raises(StoreError, match="counts do not add up"):
        dasksim.open_zarr(path)


def test_a_manifest_cannot_lead_an_overwrite_out_of_its_store(tmp_path):
    def rename(manifest):
        manifest["arrays"]["../other"] = manifest["arrays"].pop("dose") | {"name": "../other"}
        manifest["checksums"]["../other"] = manifest["checksums"].pop("dose")
        manifest["labels"][1] = "../other"

    files = make_store(path := tmp_path / "sets.zarr")
    make_store(tmp_path / "other")
    (path / "zarr.json").write_bytes(signed(files["zarr.json"], rename))
    dasksim.from_arrays([[1]]).to_zarr(path, overwrite=True)
    assert outcome(tmp_path / "other") == "right"
