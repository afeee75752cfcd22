import itertools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics.pairwise import haversine_distances

import dasksim
from dasksim.cli import main
from tests import oracle


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, *paths, status=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, paths)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_pack_reports_what_it_read(run, tmp_path):
    (tmp_path / "a.csv").write_text("well,x,y,note\nA1,1,2,\nA1,,3,\na1,4,5,\n")
    result = run("pack a.csv --by well --columns x,y --drop-invalid -o sets.zarr")
    for note in ("coordinates: 'x', 'y'", "not used: 'note'", "left out: 1", "alike: 'A1', 'a1'"):
        assert note in result.stderr
    assert result.stdout.strip() == repr(dasksim.open_zarr("sets.zarr"))


def test_pack_replaces_and_extends_only_when_asked(run, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.csv").write_text("Y,X\n4,3\n")
    run("pack a.csv -o sets.zarr")
    assert "--overwrite" in run("pack b.csv -o sets.zarr", status=1).stderr
    run("pack b.csv -o sets.zarr --append")
    assert dasksim.open_zarr("sets.zarr").points.compute().tolist() == [[1, 2], [3, 4]]
    run("pack sets.zarr -o copy.zarr")
    assert "is a store" in run("pack sets.zarr --weight x -o part.zarr", status=1).stderr
    run("pack b.csv -o sets.zarr --overwrite")
    assert dasksim.open_zarr("sets.zarr").names.tolist() == ["b"]
    run("pack b.csv -o sets.zarr --overwrite --append", status=2)


def test_a_bad_file_leaves_no_store(run, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n3,?\n")
    assert "a.csv, line 3, column 'y'" in run("pack a.csv -o sets.zarr", status=1).stderr
    assert not (tmp_path / "sets.zarr").exists()


@pytest.mark.parametrize(
    ("files", "options", "shape"),
    [
        ("bun*.xyz", "", (2, 3)),
        ("hippo1.ply", "", (1, 3)),
        ("*.la[sz]", "", (2, 3)),
        ("RFP*.fcs", "", (1, 15)),
        ("Gates*.fcs", "", (1, 52)),
        ("*.h5ad", "--by bulk_labels --layer X_pca", (10, 50)),
        ("usgs*.csv", "--by net --columns latitude,longitude", (14, 2)),
    ],
)
def test_every_sample_file_packs_and_compares(run, data, files, options, shape):
    run(f"pack -o sets.zarr {options}", data / "files" / files)
    sets = dasksim.open_zarr("sets.zarr")
    assert (len(sets), sets.dims) == shape
    a, b = sets.subsample(100)[0].points, sets.subsample(90, seed=1)[-1].points
    assert dasksim.distance(a, b) == pytest.approx(oracle.reference(a, b)[0], abs=1e-9)


def test_vowels_in_one_command(run, data):
    file = data / "vowels" / "peterson_barney_1952.csv"
    run("pairwise --by vowel --columns f1,f2 -o out.csv", file)
    found, groups = pd.read_csv("out.csv", index_col=0), pd.read_csv(file).groupby("vowel")
    for (a, x), (b, y) in itertools.combinations(groups[["f1", "f2"]], 2):
        assert found.loc[a, b] == pytest.approx(oracle.reference(x, y)[0], abs=1e-9)


def test_earthquakes_in_one_command(run, data):
    file = data / "files" / "usgs_all_month.csv"
    run("pairwise --by net --columns latitude,longitude --metric haversine -o out.csv", file)
    found, frame = pd.read_csv("out.csv", index_col=0), pd.read_csv(file)
    groups = [
        pair for pair in frame.groupby("net")[["latitude", "longitude"]] if len(pair[1]) < 900
    ]
    for (a, x), (b, y) in itertools.combinations(groups, 2):
        costs = haversine_distances(np.radians(x), np.radians(y))
        assert found.loc[a, b] == pytest.approx(oracle.from_costs(costs)[0], abs=1e-9)
