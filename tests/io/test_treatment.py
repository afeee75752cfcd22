"""The command line gives files the treatment of the store that they meet."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dasksim
from dasksim.cli import main
from tests.io.fcs_files import spillover, write_fcs

SPILL = np.array([[1, 0.2], [0.1, 1]])


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def low(run, rng):
    """Two tubes, and the first again with its markers on each other's channels."""
    events = [np.c_[:50, rng.random((50, 3)) * scale] for scale in (1000, 9000)]
    for name, values, channels in [
        ("tubes/low", events[0], ["B1", "R1"]),
        ("tubes/high", events[1], ["B1", "R1"]),
        ("again", events[0], ["R1", "B1"]),
    ]:
        header, markers = ["Time", "FSC-A", *channels], ["", "", "CD3", "CD4"]
        keywords = {"SPILL": spillover(channels, SPILL)}
        write_fcs(f"{name}.fcs", values, header, markers, dtype="<f8", keywords=keywords)
    return events[0]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--arcsinh 150",
        "--compensate --arcsinh 150,CD3=5,FSC-A=none --normalize rank",
        "--columns CD4,CD3 --subsample 20 --seed 4 --normalize linear",
        "--columns B1 --where 'CD4 > 100 and Time > 3' --arcsinh 5",
        "--where 'Time > 3' --normalize mean-variance",
    ],
)
def test_files_get_the_treatment_of_a_store(run, low, options):
    run(f"pack tubes -o t.zarr {options}")
    repeated = options.replace("B1", "CD3")
    for given in ("", repeated):
        row = run(f"nearest again.fcs t.zarr -k 1 {given}").stdout.split()[-4:]
        assert row == ["again", "0", "low", "0"]
    run("pairwise t.zarr again.fcs -o out.zarr")
    assert "2 pairs agree" in run("verify out.zarr t.zarr again.fcs").stdout
    found = run(f"compare tubes/low.fcs again.fcs --json {repeated}")
    assert json.loads(found.stdout)["distance"] == 0
    run("pack again.fcs -o t.zarr --append")
    grown = dasksim.open_zarr("t.zarr")
    np.testing.assert_array_equal(grown.sel("again").points, grown.sel("low").points)


def test_the_order_of_the_options_and_what_info_shows(run, low, tmp_path):
    (tmp_path / "sheet.csv").write_text("file,donor\nlow.fcs,ann\nhigh.fcs,bo\n")
    run(
        "pack tubes -o t.zarr --arcsinh 5 --columns CD4 --where 'CD3 > 300' --compensate "
        "--sheet sheet.csv --pool donor"
    )
    true = np.linalg.solve(SPILL.T, low[:, 2:].T).T
    expected = np.arcsinh(true[true[:, 0] > 300, 1:] / 5)
    np.testing.assert_allclose(dasksim.open_zarr("t.zarr").sel("ann").points, expected)
    shown = run("info t.zarr").stdout
    steps = [line.split(None, 1)[1] for line in shown.splitlines() if "transform:" in line]
    assert steps == [
        "compensate", "where(CD3 > 300)", "select_columns(CD4)", "arcsinh(5)", "pool(donor)"
    ]  # fmt: skip


def test_options_that_a_store_has_not_had_apply_to_both_sides(run, low):
    run("pack tubes -o t.zarr")
    run("pack tubes -o n.zarr --normalize linear")
    for line in ("t.zarr --arcsinh 5 --columns CD4 --normalize rank", "n.zarr --columns CD3"):
        assert run(f"nearest again.fcs {line} -k 1").stdout.split()[-2:] == ["low", "0"]


def test_another_treatment_is_refused(run, low):
    run("pack tubes -o t.zarr --arcsinh 150")
    run("pack tubes -o raw.zarr")
    for line, message in [
        ("nearest again.fcs t.zarr --arcsinh 5", "arcsinh(150) already"),
        ("pack again.fcs -o t.zarr --append --arcsinh 5", "arcsinh(150) already"),
        ("pack again.fcs -o raw.zarr --append --arcsinh 5", "not treated alike"),
        ("pack again.fcs -o raw.zarr --append --subsample 5", "not treated alike"),
        ("nearest again.fcs raw.zarr --compensate", "not treated alike"),
        ("nearest again.fcs t.zarr --compensate", "not treated alike"),
        ("nearest raw.zarr t.zarr", "not treated alike"),
    ]:
        assert message in run(line, status=1).stderr
    for text in ("0", "-1", "nan", "x", "", "5,6", "CD3="):
        run(f"pack tubes -o x.zarr --arcsinh '{text}'", status=2)


def test_files_that_have_had_the_treatment(run, low):
    run("pack tubes -o t.zarr --compensate --arcsinh 150")
    points = dasksim.open_zarr("t.zarr").sel("low").points
    pd.DataFrame(points, columns=["FSC-A", "CD3", "CD4"]).to_csv("done.csv", index=False)
    assert "--as-is" in run("nearest done.csv t.zarr -k 1", status=1).stderr
    assert run("nearest done.csv t.zarr -k 1 --as-is").stdout.split()[-2:] == ["low", "0"]


def test_a_store_without_a_record_says_so_and_is_left_alone(run, low):
    dasksim.from_arrays({"low": np.arcsinh(low[:, 1:] / 150)}).to_zarr("old.zarr")
    result = run("nearest tubes/low.fcs old.zarr -k 1 --arcsinh 150")
    assert result.stdout.split()[-2:] == ["low", "0"]
    assert "no record of its transforms" in result.stderr
    assert "give the --arcsinh" in run("nearest tubes/low.fcs old.zarr -k 1", status=1).stderr
    run("nearest tubes/low.fcs old.zarr -k 1 --as-is")


def test_tables_are_read_as_those_of_the_store_were(run, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("x,y,w\n1,2,5\n3,9,1\n")
    run("pack a.csv --columns x --weight w -o t.zarr")
    assert json.loads(run("compare b.csv t.zarr --json").stdout)["distance"] == 0


def test_sets_that_a_gate_empties(run, low):
    gate = "--where 'CD3 > 2000'"
    assert "--drop-empty" in run(f"pack tubes -o t.zarr {gate}", status=1).stderr
    run(f"pack tubes/high.fcs -o t.zarr {gate}")
    assert "--drop-empty" in run("nearest tubes t.zarr -k 1", status=1).stderr
    assert "sets left out: 'low'" in run("nearest tubes t.zarr -k 1 --drop-empty").stderr


def test_the_smallest_set_of_both_inputs_gives_the_size(run):
    np.save("a.npy", [1.0, 2.0, 4.0])
    np.save("b.npy", [0.0])
    found = run("compare a.npy b.npy --subsample smallest --json")
    assert json.loads(found.stdout)["kantorovich"] in (1, 2, 4)


def test_as_is_declares_two_stores_alike(run, rng):
    frame = pd.DataFrame(rng.lognormal(size=(9, 2)), columns=["CD3", "CD4"])
    frame.to_csv("raw.csv")
    np.arcsinh(frame / 5).to_csv("done.csv")
    run("pack raw.csv --arcsinh 5 -o a.zarr")
    run("pack done.csv -o b.zarr")
    assert "--as-is" in run("compare a.zarr b.zarr", 1).output
    assert json.loads(run("compare a.zarr b.zarr --as-is --json").stdout)["distance"] < 1e-12
