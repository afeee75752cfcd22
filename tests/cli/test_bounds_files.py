"""The files of bounds beside a matrix never go stale, and never cost the user a file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from dasksim.cli.result_file import ResultFile

pytestmark = pytest.mark.parametrize("kind", ["csv", "npy"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, width, middle=0.5, long=False):
    values = {"distance": middle, "lower": middle - width, "upper": middle + width}
    cells = {name: (("set", "other"), [[value]]) for name, value in values.items()}
    ResultFile(name, long, True).write(xr.Dataset(cells, {"set": ["a"], "other": ["b"]}))


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def value(name):
    return (np.load(name) if name.endswith("npy") else pd.read_csv(name, index_col=0).values).item()


def test_our_own_bounds_are_replaced_or_removed_with_their_matrix(kind):
    for width in 0.25, 0.125:
        write(f"d.{kind}", width)
        assert [value(f"d.{end}.{kind}") for end in ("lower", "upper")] == [
            0.5 - width,
            0.5 + width,
        ]
    write(f"d.{kind}", 0, long=kind == "csv")
    assert list(files()) == [f"d.{kind}"]


@pytest.mark.parametrize("theirs", ["notes", "two notes", "other matrices"])
def test_other_files_of_those_names_are_left_alone(kind, theirs):
    if theirs == "other matrices":
        write(f"d.lower.{kind}", 0, 0.75), write(f"d.upper.{kind}", 0, 0.875)
    else:
        for end in ("lower", "upper")[: len(theirs.split())]:
            Path(f"d.{end}.{kind}").write_text("the lower jaw\n1,2\n")
    before = files()
    for width in 0, 0, 0.25, 0.125:
        write(f"d.{kind}", width)
        assert before.items() <= files().items()
    assert value(f"d.lower-2.{kind}") == 0.375
    write(f"d.{kind}", 0)
    assert files().keys() - before.keys() == {f"d.{kind}"}
