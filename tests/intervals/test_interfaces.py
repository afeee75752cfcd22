"""The command line and the examples."""

import json
import runpy
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import dasksim
from tests.test_cli import cli

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def sets(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arrays = {"near": rng.normal(size=(4000, 2)), "far": rng.normal(size=(3000, 2)) + 2}
    for name, points in arrays.items():
        np.save(f"{name}.npy", points)
    return dasksim.from_arrays(arrays).to_zarr("sets.zarr")


def test_the_hypercluster_command(sets):
    said = cli("hypercluster sets.zarr -o small.zarr --clusters 50 --seed 3")
    assert "2 sets, 7,000 points as 100 hyperclusters" in said
    small, expected = (
        dasksim.open_zarr("small.zarr"),
        dasksim.hypercluster(sets, clusters=50, seed=3),
    )
    assert np.array_equal(small[1].points, expected[1].points)
    assert small.reduction == expected.reduction
    assert "out.lower.csv" in cli("pairwise small.zarr -o out.csv")

    assert "--overwrite" in cli("hypercluster sets.zarr -o small.zarr --clusters 9", status=1)
    assert "either" in cli("hypercluster sets.zarr -o small.zarr", status=2)
    cli("hypercluster far.npy -o small.zarr --diameter 1 --shared --metric cityblock --overwrite")
    assert dasksim.open_zarr("small.zarr").reduction["diameter"] == 1


def test_a_tolerance_on_the_command_line(sets):
    found = json.loads(cli("compare near.npy far.npy --tolerance 0.02 --json").splitlines()[-1])
    assert found["lower"] < dasksim.distance(*sets) < found["upper"] <= found["lower"] + 0.04
    cli("pairwise sets.zarr -o out.zarr --tolerance 0.02")
    assert dasksim.open_result("out.zarr").upper[0, 1] == found["upper"]


def test_the_figure_example(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    runpy.run_path(EXAMPLES / "hypercluster_error.py")["main"](tmp_path / "figure.png", runs=1)
    assert (tmp_path / "figure.png").stat().st_size > 10_000
    assert "Poor overlap: mean error" in capsys.readouterr().out


def test_the_million_point_example(client, capsys):
    main = runpy.run_path(EXAMPLES / "million_points.py")["main"]
    main.__globals__["Client"] = lambda **_: nullcontext()  # the fixture's cluster serves
    main(points=20_000, tolerance=0.02)
    assert capsys.readouterr().out.count("proven in [0.") == 2
