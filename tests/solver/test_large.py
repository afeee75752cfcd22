"""Large pairs, their limits, and published optima."""

import csv
import signal
import subprocess
import sys
import time

import dask.array as da
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from dasksim import PointSet, compare, distance, solvers, transport
from dasksim.engine import progress
from dasksim.errors import InputError
from tests.oracle import reference


def test_ten_thousand_points_meet_their_dual(rng):
    x, y = rng.normal(size=(2, 10_000, 3))
    cost, plan, (u, v) = transport(x, y)
    rows, columns = plan.nonzero()
    assert plan.data @ np.linalg.norm(x[rows] - y[columns], axis=1) == pytest.approx(cost, 1e-12)
    np.testing.assert_allclose([plan.sum(axis=0), plan.sum(axis=1)], 1e-4, rtol=1e-12)
    assert u.mean() + v.mean() == pytest.approx(cost, rel=1e-11)
    for i in rng.integers(10_000, size=300):
        assert (np.linalg.norm(x[i] - y, axis=1) - v).min() >= u[i] - 1e-13
    assert compare(x, y).kantorovich == pytest.approx(cost, rel=1e-12)


@pytest.mark.parametrize(("dims", "metric"), [(2, "sqeuclidean"), (100, "euclidean")])
def test_matrix_free_against_pot(rng, dims, metric):
    x, y, p = rng.normal(size=(1300, dims)), rng.normal(size=(1100, dims)), rng.random(1300)
    found = compare(PointSet(x, p), y, metric=metric)
    assert found[:3] == pytest.approx(reference(x, y, p, metric=metric), rel=1e-11)


def test_long_sets_on_a_line(rng):
    for count in (60_000, 300_000):
        (x, y), (p, q) = rng.normal(size=(2, count)), rng.random((2, count))
        a, b = PointSet(x, p), PointSet(y + 0.1, q)
        expected = wasserstein_distance(x, y + 0.1, p, q)
        assert compare(a, b, tolerance=0).kantorovich == pytest.approx(expected, rel=1e-10)
    cost, _, (u, v) = transport(a, b)
    assert cost == pytest.approx(expected, rel=1e-10)
    assert a.weights @ u + b.weights @ v == pytest.approx(expected, rel=1e-9)


def test_a_pair_past_the_limit_is_refused_unread():
    def unread(block):
        raise AssertionError("the points were read")

    side = int(solvers.EXACT_LIMIT**0.5) + 1
    points = da.zeros((side, 2)).map_blocks(unread, meta=np.empty((0, 2)))
    with pytest.raises(InputError, match="400,001 x 400,001 points is past the limit"):
        distance(points, points, tolerance=0)
    with pytest.raises(InputError, match="solver='native'"):
        transport(points[:20_001], points[:20_001], solver="pot")


def test_progress_of_one_pair(rng, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    x, y = rng.normal(size=(2, 3200, 2))
    distance(x, y)
    assert "dasksim:" not in capsys.readouterr().err
    distance(x, y, progress=True)
    assert " dasksim: " in capsys.readouterr().err


def test_ctrl_c_ends_a_long_solve():
    script = """
import signal, dasksim, numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)
x, y = np.random.default_rng(0).normal(size=(2, 200_000, 10))
dasksim.distance(x[:1100], y[:1100])
print(flush=True)
dasksim.distance(x, y, tolerance=0)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_published_optima(data):
    with np.load(data / "dotmark/dotmark_solved.npz") as file:
        parts = (np.split(file[key], file["offsets"][1:-1]) for key in ("points", "weights"))
        sets = [PointSet(*pair) for pair in zip(*parts, strict=True)]
    with open(data / "dotmark/dotmark_solved.csv") as file:
        problems = [line for line in csv.DictReader(file) if line["recomputed_pot"]]
    assert len(problems) == 17
    for line in problems:
        metric = f"minkowski(p={line['minkowski_p']})" if line["minkowski_p"] else line["cost"]
        cost = compare(sets[int(line["a"])], sets[int(line["b"])], metric=metric).kantorovich
        assert cost == pytest.approx(float(line["published_gurobi"]), rel=1e-7)
        assert cost == pytest.approx(float(line["recomputed_pot"]), rel=1e-11)
