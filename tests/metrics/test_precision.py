"""Values for the coordinates as given, against costs in 80 digits and every assignment."""

from itertools import permutations

import dask.array as da
import dask.dataframe as dd
import mpmath
import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim import PointSet, from_arrays, metrics, vectors
from dasksim.errors import InputError, SolverError

mp = mpmath.mp.clone()
mp.dps = 80
T = 1_800_000_000_000_000_000
W = [0.3, 7.0, 1.1]
MIXED = np.array([[2, 0.7, 0.1], [0.7, 1, -0.2], [0.1, -0.2, 3]])
FLAT = np.array([[1, 1 - 1e-9, 0.3], [1 - 1e-9, 1, 0.3], [0.3, 0.3, 1]]) * np.outer(W, W)


def cosine(x, y):
    return 1 - mp.fdot(x, y) / mp.norm(x) / mp.norm(y)


def quadratic(matrix):
    return lambda x, y: mp.sqrt(((x - y).T * matrix * (x - y))[0])


def haversine(x, y):
    x, y = x * mp.pi / 180, y * mp.pi / 180
    north, east = (mp.sin(gap / 2) ** 2 for gap in x - y)
    return 2 * mp.asin(mp.sqrt(north + mp.cos(x[0]) * mp.cos(y[0]) * east))


CASES = {
    "euclidean": ("euclidean", lambda x, y: mp.norm(x - y)),
    "sqeuclidean": ("sqeuclidean", lambda x, y: mp.norm(x - y) ** 2),
    "cityblock": ("cityblock", lambda x, y: mp.norm(x - y, 1)),
    "minkowski": ("minkowski(3)", lambda x, y: mp.norm(x - y, 3)),
    "cosine": ("cosine", cosine),
    "correlation": ("correlation", lambda x, y: cosine(x - sum(x) / 3, y - sum(y) / 3)),
    "weighted": (metrics.WeightedEuclidean(W), quadratic(mp.diag(W))),
    "standardized": (metrics.Standardized(W, mean=[1, 2, 3]), quadratic(mp.diag(W) ** -1)),
    "mahalanobis": (metrics.Mahalanobis(MIXED), quadratic(mp.matrix(MIXED.tolist()) ** -1)),
    "flat": (metrics.Mahalanobis(FLAT), quadratic(mp.matrix(FLAT.tolist()) ** -1)),
}


def check(a, b, metric, cost, *, solver="native"):
    costs = [[cost(mp.matrix(x), mp.matrix(y)) for y in b.tolist()] for x in a.tolist()]
    orders = permutations(range(len(a)))
    best = min(sum(row[j] for row, j in zip(costs, each, strict=True)) for each in orders) / len(a)
    naive = sum(map(sum, costs)) / len(a) ** 2
    found = dasksim.compare(a, b, metric=metric, solver=solver)
    cell = dasksim.pairwise([a, a[:2]], [b[1:], b], metric=metric).compute().isel(set=0, other=1)
    for values in (found, cell):
        assert abs(float(values.distance) - best / naive) < 1e-10
        assert abs(float(values.kantorovich) / best - 1) < 1e-9
    assert abs(dasksim.transport(a, b, metric=metric).cost / best - 1) < 1e-9


@pytest.mark.parametrize(("metric", "cost"), CASES.values(), ids=CASES)
def test_far_from_the_origin_and_close_together(metric, cost):
    a, b = np.random.default_rng(0).normal(size=(2, 4, 3))
    check(a, b, metric, cost)
    for offset in (1e3, 1e9, np.array([1e9, -3e9, 2e14])):
        check(a + offset, b + offset, metric, cost)
    for gap in (1e-5, 1e-7, 1e-10, 1e-15):
        check(a, (a + gap * b)[::-1], metric, cost)
    check(a + 900, a + 900 + 1e-10 * b, metric, cost)
    check(a + 1e9, b + 1e9, metric, cost, solver="pot")


@pytest.mark.parametrize(("metric", "cost"), CASES.values(), ids=CASES)
def test_large_integers(metric, cost):
    rng = np.random.default_rng(1)
    a, b = rng.integers(0, 1000, (2, 4, 3))
    offset = np.array([T, T // 3, 5])
    check(a + offset, b + offset, metric, cost)
    check(a + offset, (b + offset).astype(float), metric, cost)
    check(
        a.astype("u8") + np.uint64(2**64 - 1001),
        b.astype("u8") + np.uint64(2**64 - 1001),
        metric,
        cost,
    )
    wide = rng.integers(-(2**63) + 9999, 2**63 - 9999, (4, 3))
    check(wide, wide + b, metric, cost)
    check(abs(wide), (abs(wide) + b).astype("u8"), metric, cost)


def test_places_that_are_close_together():
    a, b = np.random.default_rng(2).uniform(-80, 80, (2, 4, 2))
    for gap in (1e-6, 1e-12):
        check(a, a + gap * b, metrics.Haversine(1), haversine)


def test_the_same_directions_are_at_zero():
    points = np.random.default_rng(3).integers(-9, 9, (50, 4))
    for metric, other in (("cosine", 3 * points), ("correlation", 3 * points + T)):
        assert dasksim.compare(points, other[::-1], metric=metric).kantorovich == 0


def test_large_integers_through_every_way_in(tmp_path):
    t = np.array([0, 10, 20]) + T
    frame = pd.DataFrame({"t": t, "x": 0.0})
    assert dasksim.distance(t, t + 100) == 1
    assert dasksim.compare(t.tolist(), [float(T), T + 10, T + 23]).kantorovich == 1
    assert dasksim.compare(frame, frame + [3, 0]).kantorovich == pytest.approx(3)  # noqa: RUF005
    for others in ((t + 3).astype("u8"), da.from_array(t + 3, 2), PointSet(t + 3, [1, 1, 1])):
        sets = from_arrays([t, others]).subsample(3)[[1, 0]]
        stored = sets.to_zarr(tmp_path / "sets.zarr", overwrite=True)
        assert dasksim.pairwise(stored).kantorovich.values[0, 1] == pytest.approx(3)
    assert from_arrays([t, [1.0]])[0].points.ravel().tolist() == t.tolist()
    nearest = dasksim.nearest([t], [t + 9, t + 2, t + 5], k=1)
    assert nearest["index"].values.tolist() == [[1]]


def test_what_would_round_an_integer_is_refused(tmp_path):
    t = np.array([0, 10, 20]) + T
    sets, frame = from_arrays([t, t + 1]), pd.DataFrame({"t": t, "x": 0.5})
    from_arrays([[0.5]]).to_zarr(tmp_path / "floats.zarr")
    attempts = [
        lambda: PointSet(frame),
        lambda: PointSet([T + 1, 0.5]),
        lambda: PointSet([2**70 + 1]),
        lambda: dasksim.distance(dd.from_pandas(frame, 1), [[0, 0]]),
        lambda: from_arrays([t, [0.5]]),
        lambda: from_arrays([da.from_array(t), [0.5]])[0],
        lambda: sets.map(lambda x: x - T)[0],
        lambda: sets.normalize("linear")[0],
        lambda: sets.normalize("rank", scope="set")[0],
        lambda: sets.to_zarr(tmp_path / "floats.zarr", append=True),
        lambda: metrics.Standardized.fit(sets),
        lambda: dasksim.distance(t, t + 1, metric=lambda x, y: abs(x - y)),
        lambda: dasksim.hypercluster(sets, clusters=2)[0],
        lambda: vectors.cdist(t[:, None]).compute(),
        *(
            lambda measure=measure: dasksim.pairwise(sets, measure=measure).compute()
            for measure in ("hausdorff", "procrustes", "bhattacharyya", "pyramid-match")
        ),
    ]
    for attempt in attempts:
        with pytest.raises(InputError, match=r"would be rounded|cannot hold"):
            attempt()


@pytest.mark.parametrize(("metric", "offset"), [("euclidean", T), ("cosine", 2.0**50)])
def test_a_search_prunes_nothing_that_rounding_hides(metric, offset):
    points = np.random.default_rng(4).integers(0, 9, (14, 8, 3))
    sets = from_arrays(points + offset)
    known = from_arrays(points) if metric == "euclidean" else sets
    everything = dasksim.pairwise(known[:2], known[2:], metric=metric).distance.values
    found = dasksim.nearest(sets[:2], sets[2:], k=2, metric=metric).distance.values
    assert np.allclose(found, np.sort(everything)[:, :2], 0, 1e-10)


def test_close_sets_on_a_line_have_no_limit():
    x = np.random.default_rng(5).normal(size=25_000)
    for a, b in ((x, x.astype("f4")), ((1e9 * x).astype(int) + T, (1e9 * x).astype(int) + T + 1)):
        expected = np.abs(np.sort(a) - np.sort(b)).mean() * 3**0.5
        found = dasksim.compare(a, b, metric=metrics.WeightedEuclidean([3])).kantorovich
        assert found == pytest.approx(expected, rel=1e-9, abs=0)
    cost = dasksim.transport(x[:9], x[:9] + 2.0**-40, metric=metrics.Standardized([4])).cost
    assert cost == pytest.approx(2.0**-41, rel=1e-9, abs=0)


def test_a_close_pair_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("dasksim.solvers.precise.MATRIX_LIMIT", 99)
    a, metric = np.random.default_rng(6).normal(size=(10, 3)), metrics.WeightedEuclidean(W)
    assert dasksim.distance(a, a[::-1], metric=metric) == 0
    with pytest.raises(SolverError, match="too close"):
        dasksim.distance(a, a + 1e-10, metric=metric)


def test_conditions_on_large_integers():
    sets = from_arrays([np.array([0, 10, 20]) + T], columns=["t"])
    assert sets.where(f"t > {T + 15}").counts == 1
    assert sets.where("t > 1.8e18").counts == 2
