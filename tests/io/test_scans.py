from pathlib import Path

import laspy
import numpy as np
import plyfile
import pytest

import dasksim
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def points(rng):
    return rng.integers(9999, size=(50, 3)) / 4


def survey_of(points, point_format=3):
    survey = laspy.create(point_format=point_format)
    survey.header.scales = [0.25] * 3
    survey.x, survey.y, survey.z = points.T
    return survey


@pytest.mark.parametrize("form", [{"text": True}, {"byte_order": ">"}])
@pytest.mark.parametrize("encoding", ["ascii", "utf-8", "cp1252"])
def test_ply_with_any_comment(points, form, encoding):
    names = ["nx", "z", "y", "x", "red"]
    vertices = np.rec.fromarrays([np.ones(50), *points.T[::-1], np.ones(50)], names=names)
    element = plyfile.PlyElement.describe(vertices, "vertex")
    plyfile.PlyData([element], comments=["size"], **form).write("a.ply")
    comment = "Größe".encode(encoding, "replace")
    Path("a.ply").write_bytes(Path("a.ply").read_bytes().replace(b"size", comment, 1))
    assert_holds(dasksim.read("a.ply"), [points])


def test_las(points):
    survey = survey_of(points)
    survey.write("b.las")
    survey.write("c.laz")
    assert_holds(dasksim.read("."), [points] * 2)
    assert dasksim.read("b.las", columns=["X", "Y"])[0].points.tolist() == points[:, :2].tolist()
    Path("b.las").write_bytes(Path("b.las").read_bytes()[: -survey.point_format.size])
    with pytest.raises(InputError, match=r"b\.las"):
        dasksim.read("b.las")


@pytest.mark.parametrize("point_format", [0, 6])
def test_withheld_points_are_deleted_in_every_batch(points, point_format, rng, monkeypatch):
    survey, withheld = survey_of(points, point_format), rng.random(50) < 0.4
    withheld[:8] = True
    survey.withheld = withheld
    survey.write("a.las")
    monkeypatch.setattr("dasksim.io.las.batch_rows", lambda _: 8)
    assert_holds(dasksim.read("a.las"), [points[~withheld]])


def test_ply_faces_are_not_parsed_but_lines_are_counted():
    header = "ply\nformat ascii 1.0\nelement vertex {}\nproperty float x\nproperty bool seen\n"
    rest = (
        "element face 1\nproperty list uchar int corners\nend_header\n5 1\n7 0\n3 0 1 0 extra\n\n"
    )
    Path("a.ply").write_text(header.format(2) + rest)
    assert_holds(dasksim.read("a.ply"), [[[5], [7]]])
    Path("a.ply").write_text(header.format(1) + rest)
    with pytest.raises(InputError, match="declares 2 vertices and faces, but has 3"):
        dasksim.read("a.ply")
