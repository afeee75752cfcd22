import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dasksim
from dasksim.cli import main

READ = "cells.csv --by tube --columns cd4,cd8 --labels arm,site"


@pytest.fixture(autouse=True)
def _files(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    tube = np.repeat(np.arange(12), [20, 90] * 6)
    cells = pd.DataFrame(rng.normal(size=(len(tube), 2)), columns=["cd4", "cd8"])
    cells = cells.assign(cd8=cells.cd8 + 2 * (tube % 2), tube=tube, arm=tube % 2, site=tube // 6)
    cells.to_csv("cells.csv", index=False)
    for number in 0, 1:
        cells[tube == number][["cd4", "cd8"]].to_csv(f"{number}.csv", index=False)


def run(command, status=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_test_of_groups_is_that_of_python():
    command = f"test {READ} --arcsinh 5 --group arm --adjust site --per-coordinate --seed 2"
    found = json.loads(run(f"{command} --json").stdout)
    sets = dasksim.read("cells.csv", by="tube", columns=["cd4", "cd8"], labels=["arm", "site"])
    expected = dasksim.stats.group_test(sets.arcsinh(5), "arm", "site", seed=2)
    assert (found["pvalue"], found["statistic"]) == (expected.pvalue, expected.statistic)
    assert found["pvalue"] < 0.01
    assert [row["coordinate"] for row in found["coordinates"]] == ["cd8", "cd4"]
    assert run(command).stdout.startswith(repr(expected))


def test_the_test_of_two_sets():
    found = json.loads(run("test 0.csv 1.csv --permutations 99 --json").stdout)
    assert (found["pvalue"], found["sizes"]) == (0.01, [20, 90])


def test_maps(tmp_path):
    run(f"map {READ} --label arm --shape site --matrix -o sets.svg")
    run(f"pairwise {READ} -o out.zarr")
    run("map out.zarr --label arm -o stored.svg")
    run(f"map {READ} --label arm --size all -o exact.svg")
    assert all(
        "MDS 1" in (tmp_path / f"{name}.svg").read_text() for name in ("sets", "stored", "exact")
    )
    assert "finished result" in run("map out.zarr --size 5 -o new.svg", 2).stderr


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (f"test {READ}", 2, "--group LABEL"),
        ("test 0.csv 1.csv --adjust site", 2, "go with --group"),
        (f"test {READ} --group arm --adjust arm", 1, "confounded"),
        (f"test {READ} --group arm --size 50", 1, "has 20"),
        (f"test {READ} --group arm --size half", 2, "neither 'all' nor a number"),
        (f"map {READ} --label arms -o map.png", 1, "no label 'arms'"),
        (f"map {READ} -o map.txt", 1, "must end in"),
    ],
)
def test_mistakes(command, status, message):
    assert message in run(command, status).stderr
