import dask
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dasksim
from dasksim.cli import main
from tests.learn.helpers import blobs

READING = "--by", "sample", "--columns", "x"


def run(*arguments):
    return CliRunner().invoke(main, ["nearest", *map(str, arguments)])


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "points.csv"
    samples = np.repeat(["a", "=1+1", "c"], 3)
    pd.DataFrame({"sample": samples, "x": [0, 2, 3, 0, 2, 4, 2, 3, 4]}).to_csv(path, index=False)
    return path


def test_prints_a_table(table):
    lines = [line.split() for line in run(table, *READING, "-k", 1).stdout.splitlines()]
    assert lines[0] == ["set", "neighbor", "name", "distance"]
    expected = [["=1+1", "0", "a", "0.2"], ["a", "0", "=1+1", "0.2"], ["c", "0", "=1+1", "0.6"]]
    assert sorted(lines[1:]) == expected


def test_names_stay_text_and_nothing_is_overwritten(table, tmp_path):
    arguments = table, *READING, "-k", 2, "-o", tmp_path / "near.csv"
    assert run(*arguments).exit_code == 0
    assert set(pd.read_csv(tmp_path / "near.csv")["name"]) == {"a", "'=1+1", "c"}
    assert "--overwrite" in run(*arguments).stderr


@pytest.mark.parametrize("measure", ["similarity-distance", "hausdorff"])
def test_stores_give_what_the_function_gives(rng, tmp_path, measure):
    queries, library = (blobs(rng, n).to_zarr(tmp_path / f"{n}.zarr") for n in (7, 12))
    with dask.config.set({"dasksim.tile-side": 3}):
        run(
            tmp_path / "7.zarr",
            tmp_path / "12.zarr",
            "--measure",
            measure,
            "-o",
            tmp_path / "n.csv",
        )
    expected = dasksim.nearest(queries, library, measure=measure).to_dataframe().reset_index()
    expected = expected.drop(columns=["counts", "other_counts"])
    if measure != "similarity-distance":
        expected["measure"] = measure
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "n.csv"), expected, check_like=True)


def test_shows_the_bounds_of_approximate_pairs(rng, tmp_path):
    dasksim.hypercluster(blobs(rng, 3), clusters=3).to_zarr(tmp_path / "small.zarr")
    assert run(tmp_path / "small.zarr", "-k", 1).stdout.split()[4:6] == ["lower", "upper"]


def test_too_many_neighbours_is_one_line(table):
    result = run(table, *READING)
    assert result.exit_code == 1
    assert result.stderr.endswith("Error: k is 5, but each set has only 2 to choose from\n")
