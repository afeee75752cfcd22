import os
import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr

import dasksim
from dasksim.collection import align, as_collection, from_fields
from dasksim.core.block import Block
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds, refuse_to_compute


def test_every_source_holds_the_sets(sets, arrays, weights):
    assert_holds(sets, arrays, weights)
    assert_holds(pickle.loads(pickle.dumps(sets))[:3], arrays[:3], weights[:3])
    assert sets[2].columns == ("u", "v", "w")
    np.testing.assert_allclose(sets[-2].weights, weights[-2] / weights[-2].sum())


@pytest.mark.parametrize(
    "key", [slice(2, 6), slice(None, None, -3), [7, 0, 3, -2, 0], np.arange(8) % 3 == 0], ids=str
)
def test_selection(sets, arrays, weights, key):
    chosen = np.arange(8)[key]
    assert_holds(sets[key], [arrays[i] for i in chosen], [weights[i] for i in chosen])
    assert sets[key].names.tolist() == sets.names[chosen].tolist()
    assert sets[key].labels["kind"].tolist() == sets.labels["kind"][chosen].tolist()
    assert_holds(sets[key][::-2], [arrays[i] for i in chosen[::-2]])


def test_selection_by_name_and_mistakes():
    sets = dasksim.from_arrays({"a": [1], "b": [2, 3]})
    assert sets.sel(["b", "a"]).counts.tolist() == [2, 1]
    assert len(sets.sel("b")) == 2
    assert len(sets[:0]) == len(sets[[]].points) == 0
    with pytest.raises(InputError, match="has no set 'c'; its sets are 'a', 'b'"):
        sets.sel(["a", "c"])
    with pytest.raises(InputError, match=r"\.sel"):
        sets["a"]
    for key in (2, -3, [0, 2], [True]):
        with pytest.raises(IndexError):
            sets[key]


def test_a_chunk_is_whole_sets_or_part_of_one(sets):
    assert sets.points.chunks == ((43, 160, 160, 80, 12, 160, 3, 160, 1), (3,))
    assert sets.weights.chunks == sets.points.chunks[:1]


def test_a_large_set_stays_lazy(sets, arrays):
    assert isinstance(sets[2].points, np.ndarray)
    assert isinstance(sets[3].points, np.ndarray if sets.source.in_memory else da.Array)
    np.testing.assert_array_equal(sets[3].block("d").points, arrays[3])


def test_digests_follow_content_alone(sets, arrays, weights):
    digests = sets.source.digests()
    alone = [
        dasksim.from_arrays([p], [w]).source.digests()[0]
        for p, w in zip(arrays, weights, strict=False)
    ]
    assert digests.tolist() == alone
    assert sets[[3, 1]].source.digests().tolist() == [alone[3], alone[1]]
    weights[3][-1] += 1
    changed = dasksim.from_arrays(arrays, weights).source.digests() != digests
    assert np.flatnonzero(changed).tolist() == [3]


def test_building_and_describing_compute_nothing():
    with dask.config.set(scheduler=refuse_to_compute):
        sets = dasksim.from_ragged(da.ones((10, 2), chunks=3), [4, 6], da.ones(10))[::-1]
        assert sets.points.shape == (10, 2)
        assert dict(sets.to_xarray().sizes) == {"point": 10, "coordinate": 2, "set": 2}
        assert "2 sets, 10 points in 2-D" in repr(sets)
        sets.map(np.log).subsample(3).normalize("rank")


def test_a_block_of_dask_input_needs_only_its_chunks():
    def fail_on_last(chunk, block_id=None):
        assert block_id[0] < 3
        return chunk

    points = da.arange(12, chunks=3).map_blocks(fail_on_last, meta=np.empty(0, int))
    assert dasksim.from_ragged(points, [2, 7, 3])[1].points.ravel().tolist() == [*range(2, 9)]


def test_persisted_input_on_a_cluster(client, arrays, tmp_path):
    points = da.from_array(np.concatenate(arrays), chunks=300).persist()
    sets = dasksim.from_ragged(points, [len(each) for each in arrays])
    assert_holds(sets[[3, 0]], [arrays[3], arrays[0]])
    assert_holds(sets.to_zarr(tmp_path / "sets.zarr"), arrays)


def test_dask_arrays_under_query_planning(tmp_path):
    code = """if True:
        import dask.array as da, dasksim, numpy as np
        sets = dasksim.from_ragged(da.arange(10, chunks=3), [4, 6])
        for each in (sets, sets.to_zarr("sets.zarr")):
            assert (each[::-1].points[:, 0].compute() == np.r_[4:10, 0:4]).all()
            assert each.weights.sum().compute() == 10
        assert dasksim.from_images(da.ones((3, 2, 2), chunks=2)).points.sum().compute() == 12
    """
    environment = {**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment, cwd=tmp_path)


def test_lists_of_mixed_things(rng):
    x = rng.random((4, 2))
    frame = pd.DataFrame(x, columns=["a", "b"])
    given = [x, frame, frame[["b", "a"]], dasksim.PointSet(x, [1, 2, 3, 4]), da.from_array(x)]
    sets = as_collection(given)
    assert sets.columns == ("a", "b")
    assert_holds(sets, [x] * 5, [np.ones(4)] * 3 + [np.arange(1, 5), np.ones(4)])


@pytest.mark.parametrize("wrap", [np.asarray, zarr.array, lambda x: da.from_array(x, chunks=2)])
def test_a_stack_of_equal_sets(rng, wrap):
    stack, weights = rng.integers(9, size=(5, 4, 3), dtype=np.uint8), rng.random((5, 4))
    sets = dasksim.from_arrays(wrap(stack), wrap(weights))
    assert_holds(sets, list(stack), list(weights))
    assert sets.points.dtype == np.uint8


def test_collections_are_aligned_by_name(sets, arrays):
    first = dasksim.from_arrays([np.ones((1, 3))], columns=["w", "u", "v"])
    assert_holds(align(first, sets), [points[:, [2, 0, 1]] for points in arrays])
    with pytest.raises(InputError, match="same dimension"):
        align(dasksim.from_arrays([[1]]), sets)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        (np.ones((3, 2)), {}, r"for a single set write \[points\]"),
        (pd.DataFrame({"x": [1]}), {}, "not one DataFrame"),
        ("sets.zarr", {}, "open_zarr"),
        ([], {}, "at least one set"),
        ([[1], []], {"names": ["a", "b"]}, "set 'b' is empty"),
        ([[1], [2, np.nan]], {"names": ["a", "b"]}, "set 'b', point 1"),
        ([[1], [2]], {"weights": [[1], [0]]}, "set 1 has zero total weight"),
        ([[1], [2]], {"weights": [[1]]}, "2 sets but 1 array of weights"),
        ([[[1, 2]], [[1, 2, 3]]], {}, "set 1 has 3 coordinates but set 0 has 2"),
        ([[1], [2]], {"names": ["a", "a"]}, "duplicate set names: 'a'"),
        ([[1], [2]], {"names": ["a"]}, "names must be one a set, not 1 for 2 sets"),
        ([[1], [2]], {"names": "ab"}, "one value a set"),
        ([[1], [2]], {"labels": ["x", "y"]}, "labels must map"),
        ([[1], [2]], {"labels": {"kind": [1]}}, "'kind' must be one a set, not 1 for 2 sets"),
        ([[1]], {"labels": {"distance": [1]}}, "'distance' would clash"),
        ([[1]], {"labels": {"kind": [1], "other_kind": [1]}}, "'other_kind' would clash"),
    ],
)
def test_refusals(arrays, options, message):
    with pytest.raises(InputError, match=message):
        dasksim.from_arrays(arrays, **options)


@pytest.mark.parametrize(
    ("counts", "message"),
    [([2, 2], "sum to 4 for 5 points"), ([5, 0], "set 1 is empty"), ([2.5, 2.5], "whole")],
)
def test_bad_counts(counts, message):
    with pytest.raises(InputError, match=message):
        dasksim.from_ragged(np.ones(5), counts)


@pytest.mark.parametrize("wrap", [da.from_array, zarr.array])
def test_bad_lazy_values_are_refused_when_read(wrap, small_chunks):
    points = np.ones(2000)
    points[[3, 1500]] = np.nan
    sets = dasksim.from_ragged(wrap(points), [2, 3, 1995], names=["a", "b", "c"])
    with pytest.raises(InputError, match="set 'b', point 1"):
        sets[1]
    with pytest.raises(InputError, match=r"set 'c', point 1495"):
        sets[2].block("c")


@pytest.mark.parametrize("wrap", [np.asarray, list, zarr.array, lambda x: da.from_array(x, 2)])
@pytest.mark.parametrize("ndim", [2, 3])
def test_images(rng, wrap, ndim):
    images = rng.integers(3, size=(5, *[4] * ndim))
    assert_holds(
        dasksim.from_images(wrap(images), ndim),
        [np.argwhere(image) for image in images],
        [image[image > 0] for image in images],
    )


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.ones((2, 4, 4, 3)), "colour images"),
        ([np.ones((4, 4)), np.ones((4, 4, 3))], "set 1 .* colour images"),
        (np.ones((4, 4)), r"\[image\]"),
        ([np.ones((2, 2)), np.zeros((3, 3))], "set 1 is empty: every pixel"),
        (-np.ones((1, 2, 2)), "set 0.*not negative"),
        (np.full((1, 2, 2), np.nan), "set 0.*nan"),
    ],
)
def test_bad_images(images, message):
    with pytest.raises(InputError, match=message):
        dasksim.from_images(images)


def test_summaries_survive_indexing_and_storing(rng, tmp_path):
    extras = {"spread": rng.random(5), "moments": rng.random((5, 2))}
    block = Block.of(rng.random((5, 2)), rng.random(5), np.array([0, 2, 5]), ["a", "b"], extras)
    record = {"metric": "euclidean", "clusters": 3}
    stored = from_fields(block.fields, block.counts, block.names, reduction=record)[::-1].to_zarr(
        tmp_path / "small.zarr"
    )
    for sets in (stored, as_collection([stored[0]])):
        assert sets.reduction == sets[0].reduction == record
        np.testing.assert_array_equal(sets[0].extras["moments"], extras["moments"][2:])
    for change in (lambda s: s.map(abs), lambda s: s.subsample(1), lambda s: s.normalize("rank")):
        with pytest.raises(InputError, match="hyperclustered"):
            change(stored)
    with pytest.raises(InputError, match="hyperclustered"):
        as_collection([stored[0], np.ones((2, 2))])


def test_users_text_stays_text_in_html():
    text = "<script>"
    sets = dasksim.from_arrays([[1]], names=[text], labels={text: [text]}, columns=[text])
    assert text not in sets._repr_html_()
    assert sets._repr_html_().count("&lt;script&gt;") == 4


def test_labels_from_a_frame_go_by_name():
    sets = dasksim.from_arrays([[1], [2]], labels={"kind": ["p", "q"], "dose": [0, 0]})
    sheet = pd.DataFrame({"dose": [5, 9, 1]}, index=["1", "0", "x"])
    labels = sets.with_labels(sheet).labels
    assert {k: v.tolist() for k, v in labels.items()} == {"kind": ["p", "q"], "dose": [9, 5]}
    with pytest.raises(InputError, match="has no set 1"):
        sets.with_labels(sheet[1:])
    with pytest.raises(InputError, match="would clash"):
        sets.with_labels({"other_kind": [1, 2]})
