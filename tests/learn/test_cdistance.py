import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim import cdistance
from dasksim.errors import InputError
from tests.oracle import from_costs, reference


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [((0, 0.8), 0.086066815852), ((0.8, 0.85), 0.005860533920), ((0.85, 0), 0.091357665640)],
)
def test_published_values(shifts, expected):
    first, second = (
        [(2, 10), (3, 9), (4, 10), (5, 3 + s), (6, 2 + s), (7, 3 + s), (6, 1)] for s in shifts
    )
    labels = [1, 1, 1, 2, 2, 2, 2]
    assert cdistance(first, labels, labels, second) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("solver", ["native", "pot"])
def test_weighted_points_against_the_oracle(rng, solver):
    x, w = rng.normal(size=(60, 3)), rng.random(60)
    ours, theirs = rng.integers(-1, 3, 60), rng.integers(0, 5, 60)
    rows, columns = ([labels == c for c in np.unique(labels)] for labels in (ours, theirs))
    costs = [[reference(x[i], x[j], w[i], w[j], "cityblock")[1] for j in columns] for i in rows]
    expected = from_costs(np.array(costs), np.dot(rows, w), np.dot(columns, w))[0]
    found = cdistance(dasksim.PointSet(x, w), ours, theirs, metric="cityblock", solver=solver)
    assert found == pytest.approx(expected, abs=1e-10)


def test_only_the_grouping_matters(rng):
    frame, labels = pd.DataFrame(rng.normal(size=(30, 2)), columns=["x", "y"]), np.arange(30) % 3
    renamed = pd.Series(labels).map({0: "c", 1: "a", 2: "b"}).astype("category")
    assert cdistance(frame, labels, renamed[::-1], frame[["y", "x"]][::-1]) == 0
    assert cdistance(frame, [0] * 30, [7] * 30) == 0
    assert cdistance(frame, [0] * 30, labels) == pytest.approx(1)


def test_noise_is_left_out_of_its_own_clustering_only():
    points, ours, theirs = [0, 1, 10, 11, 50], [0, 0, 1, 1, -1], [0, 0, 1, 1, 1]
    without = cdistance(points[:4], ours[:4], theirs, points)
    assert cdistance(points, ours, theirs, noise=-1) == without
    assert cdistance(points, ours, theirs) == cdistance(points, [0, 0, 1, 1, 2], theirs) != without


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], r"3 points but other_labels has shape \(2,\)"),
        ([0, np.nan, 1], "no label for point 1"),
        (["a", "b", np.nan], "no label for point 2"),
        ([-1, -1, -1], "every point is noise"),
    ],
)
def test_refusals(labels, message):
    with pytest.raises(InputError, match=message):
        cdistance([0, 1, 2], [0, 0, 1], labels, noise=-1)
