import gc
import pickle
import sys

import dask
import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim.core.extensions import KNOWN
from dasksim.errors import InputError, StoreError
from tests.collection.helpers import assert_holds


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)

    return write_files


@pytest.fixture
def long(rng):
    frame = pd.DataFrame(rng.random((3000, 3)), columns=["x", "y", "w"])
    frame["s"] = rng.choice([f"s{number}" for number in range(40)], len(frame))
    return frame.assign(kind=frame.s.str[-1] + "k")


def assert_groups(sets, frame):
    groups = dict(list(frame.groupby("s")))
    assert sets.names.tolist() == list(groups)
    assert sets.labels["kind"].tolist() == [group.kind.iloc[0] for group in groups.values()]
    assert_holds(
        sets,
        [group[["x", "y"]].to_numpy() for group in groups.values()],
        [group.w for group in groups.values()],
    )
    np.testing.assert_array_equal(
        sets.sel(["s7", "s1"]).points.compute(), pd.concat([groups["s7"], groups["s1"]])[["x", "y"]]
    )


def test_folders_globs_and_names(write):
    files = {"a/007.csv": "x,y\n1,2\n", "a/b.1.TSV": "Y\t X\n4\t3\n", "a/c[1].csv": "5,6\n"}
    write(files | {"a/README.txt": "words", "a/._b.csv": "", "a/x.pdf": "", "z/007.csv": "7,8\n"})
    sets = dasksim.read("a")
    assert sets.names.tolist() == ["007", "b.1", "c[1]"]
    assert_holds(sets, [[[1, 2]], [[3, 4]], [[5, 6]]])
    assert dasksim.read("*/007.csv").names.tolist() == ["a/007", "z/007"]
    assert dasksim.read(["a/c[1].csv", "a/007.csv"]).columns == ("x", "y")


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ("missing.csv", "no file or folder missing.csv"),
        ("x.pdf", "end in .csv"),
        (["a.csv", "./a.csv"], "twice"),
        (["a.csv", "b.csv"], "b.csv has the columns .*'z'.* but a.csv has"),
        (["a.csv", "c.csv"], "c.csv has 3 coordinates but a.csv has 2"),
        (["c.csv", "a.csv"], "a.csv has 2 coordinates but c.csv has 3"),
        ([], "no files"),
        (3, "expected a file"),
    ],
)
def test_files_that_do_not_go_together(write, paths, message):
    write({"a.csv": "x,y\n1,2\n", "b.csv": "x,z\n1,2\n", "c.csv": "1,2,3\n", "x.pdf": ""})
    with pytest.raises(InputError, match=message):
        dasksim.read(paths)


@pytest.mark.parametrize("kept", ["one run", "loaded", "spooled"])
def test_long_tables_in_any_order_and_over_several_files(long, kept, monkeypatch, tmp_path):
    if kept != "one run":
        monkeypatch.setattr("dasksim.collection.reading._RUN_BYTES", 1)
        monkeypatch.setattr("dasksim.io.tables.delimited._BLOCK_BYTES", 1)
    if kept == "spooled":
        monkeypatch.setattr("dasksim.collection.reading._IN_MEMORY", 1)
        monkeypatch.setattr("dasksim.core.digests.SPAN_BYTES", 64)
    long[:20].to_csv("1.csv")
    long[20:2500].to_csv("2.csv.gz", sep=";", decimal=",")
    long[2500:].iloc[:, ::-1].to_parquet("3.parquet")
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        sets = dasksim.read("[123].*", "s", ["x", "y"], "w", labels=["kind"])
    assert_groups(sets, long)
    assert_groups(sets.to_zarr(tmp_path / "sets.zarr"), long)
    del sets
    gc.collect()
    assert not list(tmp_path.glob("dasksim-*"))


def test_spooled_rows_outlive_a_collection_that_was_sent_away(long, monkeypatch, tmp_path):
    monkeypatch.setattr("dasksim.collection.reading._RUN_BYTES", 1)
    monkeypatch.setattr("dasksim.collection.reading._IN_MEMORY", 1)
    long.to_csv("long.csv")
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        sent = pickle.loads(pickle.dumps(dasksim.read("long.csv", "s", ["x"])))
    gc.collect()
    assert len(sent[0]) == (long.s == "s0").sum()
    next(tmp_path.glob("dasksim-*")).unlink()
    with pytest.raises(StoreError, match="store them first"):
        sent[0]


@pytest.mark.parametrize("partitions", [None, 1, 7])
def test_frames(long, partitions):
    frame = long
    if partitions:
        frame = pytest.importorskip("dask.dataframe").from_pandas(long, npartitions=partitions)
    options = {"by": "s", "columns": ["x", "y"], "weight": "w", "labels": ["kind"]}
    assert_groups(dasksim.from_dataframe(frame, **options), long)
    assert_groups(dasksim.from_dataframe(frame.loc[901:], **options), long[901:])
    assert len(dasksim.from_dataframe(frame.set_index("s"), **options)) == 40
    with pytest.raises(InputError, match="'w' cannot be a label, as it varies within set 's"):
        dasksim.from_dataframe(frame, "s", ["x"], labels=["w"])
    with pytest.raises(InputError, match="candidates are 'x', 'y', 'w'"):
        dasksim.from_dataframe(frame, "s")


def test_a_shuffled_dask_frame_on_a_cluster(client, long, tmp_path):
    frame = pytest.importorskip("dask.dataframe").from_pandas(long, npartitions=4).shuffle("w")
    for each in (frame, frame.persist()):
        stored = dasksim.from_dataframe(each, "s", ["x"]).to_zarr(tmp_path / "s", overwrite=True)
        assert sorted(stored.sel("s3").points.ravel()) == sorted(long.x[long.s == "s3"])


def test_types_and_gaps_in_frames():
    frame = pd.DataFrame(
        {
            "n": [10, 2, 10, 2],
            "day": pd.to_datetime(["2020-01-02", None, "2020-01-02", "2020-01-01"]),
            "kind": pd.Categorical(list("abab"), categories=list("abc")),
            "x": np.float32([1, 2, 3, 4]),
            "gappy": pd.array([1, 2, None, 4], "Int64"),
        },
        index=list("pqrs"),
    )
    sets = dasksim.from_dataframe(frame, "n", ["x"])
    assert (sets.names.tolist(), sets.points.dtype) == ([2, 10], np.float32)
    assert dasksim.from_dataframe(frame, "kind", "x").names.tolist() == ["a", "b"]
    for by, column, message in [
        ("day", "x", "row q, column 'day' is blank"),
        ("n", "gappy", "row r, column 'gappy'"),
        ("n", "kind", "row p, column 'kind': 'a'"),
        ("n", "day", "not real numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            dasksim.from_dataframe(frame, by, [column])
    with pytest.warns(UserWarning, match="left out 2 rows"):
        assert len(dasksim.from_dataframe(frame, "day", ["gappy"], drop_invalid=True)) == 2
    with pytest.raises(InputError, match="no usable rows"):
        dasksim.from_dataframe(frame[:0], "n", ["x"])


def test_numpy_files(rng):
    x, w = rng.integers(9, size=(5, 2), dtype=np.uint8), rng.random(5)
    np.save("a.npy", x)
    np.savez("b.npz", anything=x)
    np.savez("c.npz", x=x[:, 0], y=x[:, 1])
    assert_holds(dasksim.read("*"), [x] * 3)
    np.savez("d.npz", points=x, weights=w)
    assert_holds(dasksim.read("d.npz"), [x], [w])
    np.savez("e.npz", points=x, offsets=[0, 2, 5], labels=[1, 0], label_names=["p", "q"])
    assert_holds(dasksim.read("e.npz"), [x[:2], x[2:]])
    assert dasksim.read("e.npz").labels["label"].tolist() == ["q", "p"]
    np.savez("f.npz", first=x, second=x[:2])
    assert_holds(dasksim.read("f.npz", layer="second"), [x[:2]])
    with pytest.raises(InputError, match="'first', 'second'; choose one"):
        dasksim.read("f.npz")


def test_pickles_are_never_loaded():
    np.save("a.npy", np.array([{}], object))
    np.savez("b.npz", points=np.array([{}], object))
    for name in ("a.npy", "b.npz"):
        with pytest.raises(InputError, match="allow_pickle"):
            dasksim.read(name)


@pytest.mark.parametrize("suffix", [*KNOWN, ".csv.gz"])
def test_a_file_of_noise_is_an_error_that_names_it(rng, tmp_path, suffix):
    (tmp_path / f"noise{suffix}").write_bytes(rng.bytes(500))
    with pytest.raises(InputError, match="noise"):
        dasksim.read(f"noise{suffix}")


def test_a_missing_extra_says_what_to_install(write, monkeypatch):
    write({"a.laz": ""})
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(InputError, match=r"pip install 'dasksim\[las\]'"):
        dasksim.read("a.laz")


def test_arrays_of_another_byte_order_or_layout(rng):
    points = rng.random((5, 3))
    for name, array in enumerate([points.astype(">f8"), np.asfortranarray(points)]):
        np.save(f"{name}.npy", array)
    assert_holds(dasksim.read("*.npy"), [points, points])


def test_a_file_that_was_read_serves_as_a_set(write):
    write({"a.csv": "x\n0\n2\n", "b.csv": "x\n0\n2\n"})
    assert dasksim.distance(dasksim.read("a.csv"), dasksim.read("b.csv")) == 0
    with pytest.raises(InputError, match="'a' is a collection of 2 sets"):
        dasksim.distance(dasksim.read("*.csv"), [1])
    with pytest.raises(InputError, match=r"dasksim\.read reads a file"):
        dasksim.distance("a.csv", "b.csv")
