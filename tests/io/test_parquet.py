import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dasksim
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_saved_index_is_left_out():
    pd.DataFrame({"u": [1.5, 2], "v": [3, 4]}, pd.Index([9, 4], name="n")).to_parquet("a.parquet")
    assert dasksim.read("a.parquet").columns == ("u", "v")


@pytest.mark.parametrize("folder", ["cells.parquet", "cells"])
def test_a_partitioned_folder_is_one_table(folder, tmp_path):
    frame = pd.DataFrame({"day": 1, "sample": ["7", "007", "a/b c", "7"], "x": [1.0, 2, 3, 4]})
    frame.to_parquet(folder, partition_cols=["day", "sample"])
    (tmp_path / folder / "_SUCCESS").touch()
    for given in (folder, f"{folder}/**/*.parquet"):
        sets = dasksim.read(given, "sample", ["x"], labels=["day"])
        assert sets.names.tolist() == ["007", "7", "a/b c"]
        assert_holds(sets, [[[2]], [[1], [4]], [[3]]])
    whole = dasksim.read(folder)
    assert (whole.names.tolist(), whole.columns, whole.counts.tolist()) == (["cells"], ("x",), [4])


def test_one_day_in_any_unit_is_one_set():
    day = np.array(["2020-01-02"], "datetime64[D]")
    for unit in ("D", "ms", "us", "ns"):
        table = pa.table({"day": day.astype(f"datetime64[{unit}]"), "x": [1.0]})
        pq.write_table(table, f"{unit}.parquet")
    sets = dasksim.read("*", "day", ["x"])
    assert (sets.names.tolist(), sets.counts.tolist()) == (["2020-01-02"], [4])


def test_lists_are_coordinates():
    pq.write_table(pa.table({"s": ["a", "b"], "v": [[1.0, 2], [3, 4]]}), "a.parquet")
    assert dasksim.read("a.parquet").columns == ("v_0", "v_1")
    assert_holds(dasksim.read("a.parquet", "s", ["v"]), [[[1, 2]], [[3, 4]]])
    pq.write_table(pa.table({"n": [5, 3], "v": [None, [3.0, 4]]}), "b.parquet")
    with pytest.raises(InputError, match="row 0, column 'v_0'"):
        dasksim.read("b.parquet", columns=["v"])
    pq.write_table(pa.table({"v": [[1.0, 2], [3.0]]}), "c.parquet")
    with pytest.raises(InputError, match="lists of 2 and of 1 numbers"):
        dasksim.read("c.parquet")


def test_text_columns_as_names_and_as_numbers():
    pd.DataFrame({"s": ["b", "a", None, "b"], "x": ["1.5", "2", "3", "n"]}).to_parquet("a.parquet")
    with pytest.raises(InputError, match="row 2, column 's' is blank"):
        dasksim.read("a.parquet", "s", ["x"])
    with pytest.warns(UserWarning, match="left out 2 rows"):
        assert_holds(dasksim.read("a.parquet", "s", ["x"], drop_invalid=True), [[[2]], [[1.5]]])
