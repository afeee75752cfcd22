"""One table gives one collection, however it is split into files, partitions and formats."""

import csv

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim.errors import InputError

NAMES = ["7", "007", "07", "7.0", "1e3", "1000", "-0", "0", "nan", "NA", "inf", "a", "A", "a b"]
NAMES += ["a,b", "a;b", 'say "x"', "#1", "Zoë", "样本", "a/b", "x=1", "2020-01-02", "True", "1,5"]
LARGE = 1_800_000_000_000_000_001

WRITERS = {
    ".csv": lambda part, path: part.to_csv(path),
    ".tsv": lambda part, path: part.to_csv(path, sep="\t", index=False),
    ".csv.gz": lambda part, path: part.to_csv(path, sep=";", decimal=",", index=False),
    ".txt": lambda part, path: part.to_csv(
        path, sep=" ", index=False, quoting=csv.QUOTE_NONNUMERIC
    ),
    ".xlsx": lambda part, path: part.to_excel(path, index=False),
    ".parquet": lambda part, path: part.to_parquet(path),
    ".pq": lambda part, path: part.to_parquet(path, partition_cols=["s"]),
}


def contents(sets):
    rows = [np.column_stack([each.points, each.raw_weights]).tolist() for each in sets]
    return list(zip(sets.names.tolist(), sets.labels["kind"].tolist(), rows, strict=True))


@pytest.mark.parametrize("seed", range(25))
def test_any_split_gives_the_same_collection(seed, tmp_path):
    rng = np.random.default_rng(seed)
    names = rng.choice(rng.choice(NAMES, 8), 60).tolist()
    frame = pd.DataFrame(rng.normal(size=(60, 2)).round(6), columns=["u", "v"])
    frame = frame.assign(s=names, w=rng.integers(1, 9, 60), kind=[f"k{len(n)}" for n in names])
    options = {"by": "s", "columns": ["u", "v"], "weight": "w", "labels": ["kind"]}
    whole = contents(dasksim.from_dataframe(frame, **options))
    assert sorted(whole) == [
        (name, rows.kind.iloc[0], rows[["u", "v", "w"]].to_numpy().tolist())
        for name, rows in frame.groupby("s")
    ]
    cuts = [0, *np.unique(rng.integers(1, 60, 5)), 60]
    for number, part in enumerate(map(slice, cuts, cuts[1:])):
        suffix = rng.choice(list(WRITERS))
        WRITERS[suffix](frame[part][rng.permutation(frame.columns)], tmp_path / f"{number}{suffix}")
    assert contents(dasksim.read(tmp_path, **options)) == whole
    lazy = dd.from_pandas(frame, npartitions=int(rng.integers(2, 9)))
    with dask.config.set(scheduler="sync"):
        sets = dasksim.from_dataframe(lazy, **options)
        assert sets.names.tolist() == [name for name, _, _ in whole]
        expected = [row[:2] for _, _, rows in whole for row in rows]
        assert sets.points.compute().tolist() == expected


def test_names_that_tie_as_numbers_in_a_dask_frame():
    frame = pd.DataFrame({"s": ["7", "007", "007", "7"], "x": [1, 20, 30, 4]})
    sets = dasksim.from_dataframe(dd.from_pandas(frame, npartitions=2), "s", ["x"])
    assert [sets.sel(name).points.ravel().tolist() for name in ("7", "007")] == [[1, 4], [20, 30]]


def test_a_name_that_is_a_number_in_one_file_and_text_in_another(tmp_path):
    frame = pd.DataFrame({"s": [10, 9], "x": [1.5, 2], "dose": [5, 6]})
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "b.parquet")
    sets = dasksim.read(tmp_path, "s", ["x"], labels=["dose"])
    assert (sets.names.tolist(), sets.counts.tolist()) == (["9", "10"], [2, 2])


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".txt", ".parquet"])
def test_large_integers_lose_nothing(suffix, tmp_path):
    frame = pd.DataFrame({"t": pd.array([LARGE, None, -LARGE], "Int64"), "u": [1, 2, 3]})
    WRITERS[suffix](frame.dropna(), tmp_path / f"a{suffix}")
    WRITERS[suffix](frame, tmp_path / f"b{suffix}")
    (tmp_path / "c.csv").write_text("t,u\n5,6\n")
    with pytest.warns(UserWarning, match="left out 1 row"):
        points = dasksim.read(tmp_path, columns=["t", "u"], drop_invalid=True).points.compute()
    assert points.tolist() == [[LARGE, 1], [-LARGE, 3]] * 2 + [[5, 6]]
    (tmp_path / "c.csv").write_text("t,u\n5,6.5\n")
    with pytest.raises(InputError, match=r"'t' has integers beyond 2\^53.*c\.csv, column 'u'"):
        dasksim.read(tmp_path, columns=["t", "u"], drop_invalid=True)


def test_large_integers_in_some_partitions_of_a_dask_frame():
    frame = pd.DataFrame({"s": list("abab"), "t": [1, 2, LARGE, 4], "u": [1.0, 2, 3, 4]})
    sets = dasksim.from_dataframe(dd.from_pandas(frame, npartitions=2), "s", ["t", "u"])
    assert sets.points.compute().tolist() == [[1, 1], [LARGE, 3], [2, 2], [4, 4]]
