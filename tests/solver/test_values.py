"""Inputs that have broken other tools, on every path of the native solver."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from dasksim import PointSet, compare, distance, transport
from dasksim.metrics import Minkowski, Precomputed
from tests.oracle import from_costs, reference

pytestmark = pytest.mark.usefixtures("path")

A = np.array([[0.0, 0], [10, 0], [0, 20]])
B = np.array([[3.0, 4], [10, 5], [0, 32]])
A_TO_B = (0.467835316042538, 22 / 3, 15.675031537521951)


def exactly(expected):
    return approx(expected, rel=1e-11, abs=0)


def test_three_points():
    result = compare(A, B)
    assert result[:3] == exactly(A_TO_B)
    assert result.lower == result.distance == result.upper


def test_square_and_its_bytes():
    low, high = np.array([[0, 0], [1, 0]]), np.array([[0, 1], [1, 1]])
    assert distance(low, high) == exactly(2 / (1 + 2**0.5))
    result = compare((255 * low).astype(np.uint8), (255 * high).astype(np.uint8))
    assert result[:2] == exactly((2 / (1 + 2**0.5), 255))


@pytest.mark.parametrize(
    ("p", "q"), [((0.2, 0.8), (0.8, 0.2)), (np.float32([1, 4]), (400, 100)), ((1e308,) * 2, None)]
)
def test_weights_on_any_scale(p, q):
    expected = (15 / 17, 0.6) if q else (0, 0)
    assert compare(PointSet([0, 1], p), PointSet([0, 1], q))[:2] == exactly(expected)


def test_no_triangle_inequality():
    first, second, third = [0, 2, 3], [0, 2, 4], [2, 3, 4]
    found = distance(first, second), distance(second, third), distance(first, third)
    assert found == exactly((1 / 5, 3 / 5, 6 / 7))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e-20, 1e150, 1e300])
def test_extreme_scales(rng, scale, metric):
    x, y = rng.normal(size=(60, 2)), rng.normal(size=(50, 2))
    ratio, cost, _ = reference(x, y, metric=metric)
    result = compare(x * scale, y * scale, metric=metric)
    assert result.distance == exactly(ratio)
    if metric == "euclidean":
        assert result.kantorovich == exactly(cost * scale)


def test_large_offset_in_many_dimensions():
    a, b = (np.pad(points, ((0, 0), (0, 126))) + 1e9 for points in (A, B))
    assert compare(a, b)[:3] == exactly(A_TO_B)


@pytest.mark.parametrize("far", [1e16, 1e40, 1e200])
def test_a_far_pair_of_points(rng, far):
    assert compare([*A, [far, 0]], [*B, [far, 8]]).kantorovich == exactly(7.5)
    x, y = rng.normal(size=(2, 80, 2))
    expected = (80 * reference(x, y)[1] + 8) / 81
    assert compare([*x, [far, 0]], [*y, [far, 8]]).kantorovich == exactly(expected)
    assert transport([*x, [far, 0]], [*y, [far, 8]]).cost == exactly(expected)


def test_two_far_clusters_with_weights(rng):
    x, y, p = rng.integers(50, size=(2, 40, 2)), rng.integers(50, size=(2, 40, 2)), rng.random(40)
    expected = np.mean([reference(x[k], y[k], p, p[::-1])[1] for k in range(2)])
    a, b = (np.r_[points[0], points[1] + 2.0**50] for points in (x, y))
    found = compare(PointSet(a, np.r_[p, p]), PointSet(b, np.r_[p[::-1], p[::-1]]))
    assert found.kantorovich == exactly(expected)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("dims", [1, 2, 128])
def test_a_set_against_itself_shuffled(rng, dims, metric):
    x, order = rng.normal(size=(70, dims)), rng.permutation(70)
    for p in (np.ones(70), rng.random(70)):
        assert compare(PointSet(x, p), PointSet(x[order], p[order]), metric=metric)[:2] == (0, 0)


def test_nearly_identical_sets(rng):
    x, p = rng.normal(size=(90, 3)), rng.random(90)
    y = x + 1e-12 * rng.normal(size=x.shape)
    expected = np.average(np.linalg.norm(x - y, axis=1), weights=p)
    assert compare(PointSet(x, p), PointSet(y, p)).kantorovich == exactly(expected)


def test_one_point(rng):
    assert compare([[1, 2]], [[1, 2]])[:3] == compare([[1, 2]], [[1, 2]] * 5)[:3] == (0, 0, 0)
    assert distance([[1, 2]], rng.normal(size=(9, 2))) == approx(1, abs=1e-14)
    assert distance([[1, 2], [1, 3]], [[1, 2]]) == approx(1, abs=1e-14)


def test_weightless_and_split_points_change_nothing():
    padded = PointSet([[1e9, 7], *A, A[0]], [0, 1, 2, 2, 1])
    assert compare(padded, B)[:3] == exactly(A_TO_B)
    plan = transport(padded, B).plan.toarray()
    assert plan * 6 == approx(np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 2], [1, 0, 0]]))


def test_weights_over_thirty_orders_of_magnitude(rng):
    x, y = rng.normal(size=(2, 100, 2))
    p, q = np.logspace(-30, 0, 100), np.logspace(0, -30, 100)
    assert compare(PointSet(x, p), PointSet(y, q))[:3] == exactly(reference(x, y, p, q))


@pytest.mark.parametrize("dims", [1, 2])
def test_a_feather_counts_when_it_is_far_or_alone(dims):
    def at(*places):
        return np.pad(np.array(places, float)[:, None], ((0, 0), (0, dims - 1)))

    assert compare(PointSet(at(0, 1), [1, 1e-30]), at(0))[:2] == exactly((1, 1e-30))
    assert compare(PointSet(at(0, 2, 1e30), [1, 1, 2e-30]), at(1, 3)).kantorovich == exactly(2)
    light, heavy = (PointSet(at(k, 1e30), [1, (k + 1) * 1e-30]) for k in range(2))
    assert compare(light, heavy).kantorovich == exactly(2)


def test_weights_that_barely_differ():
    p, q = [0.1, 0.7, 0.2], [0.1 + 1e-12, 0.7, 0.2 - 1e-12]
    left = [
        Fraction(w) / sum(map(Fraction, p)) - Fraction(v) / sum(map(Fraction, q))
        for w, v in zip(p, q, strict=True)
    ]
    expected = float(abs(left[0]) + abs(left[0] + left[1]))
    points = [[0, 0], [1, 0], [2, 0]]
    assert compare(PointSet(points, p), PointSet(points, q)).kantorovich == exactly(expected)


@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "sqeuclidean"])
def test_ties(rng, metric):
    grid = np.argwhere(np.ones((12, 12)))
    for x, y in (
        (grid, grid + 3),
        (grid, rng.integers(12, size=(100, 2))),
        ([[0, 0]] * 9, [[1, 2]] * 7),
    ):
        assert compare(x, y, metric=metric)[:3] == exactly(reference(x, y, metric=metric))


def test_five_against_many(path):
    for seed in range(100 if path == "compiled loop" else 4):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(5, 2)), rng.normal(size=(960, 2))
        assert compare(x, y)[:3] == exactly(reference(x, y))


def test_two_against_fifty_thousand(rng):
    x, y = rng.normal(size=(2, 2)), rng.normal(size=(50_000, 2))
    first, second = np.linalg.norm(y - x[:, None], axis=2)
    preference = np.argsort(first - second)
    expected = (first[preference[:25_000]].sum() + second[preference[25_000:]].sum()) / 50_000
    assert compare(x, y).kantorovich == exactly(expected)


def test_high_powers(rng):
    x, y = 1e3 * rng.normal(size=(2, 30, 4))
    chebyshev = reference(x, y, metric="chebyshev")
    assert compare(x, y, metric=Minkowski(np.inf))[:3] == exactly(chebyshev)
    assert compare(x, y, metric=Minkowski(540))[:3] == approx(chebyshev, rel=1e-3)


def test_frames_are_aligned_by_name():
    a, b = pd.DataFrame(A, columns=["x", "y"]), pd.DataFrame(B, columns=["x", "y"])
    assert compare(a, b[["y", "x"]])[:3] == exactly(A_TO_B)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e300])
@pytest.mark.parametrize("sizes", [(30, 45), (45, 30)])
def test_an_asymmetric_table(rng, sizes, scale):
    table = rng.random((50, 50))
    i, j = (rng.integers(50, size=size) for size in sizes)
    ratio, cost, _ = from_costs(table[np.ix_(i, j)])
    metric = Precomputed(table * scale)
    assert compare(i, j, metric=metric)[:2] == exactly((ratio, cost * scale))
    assert transport(i, j, metric=metric).cost == exactly(cost * scale)


def test_copies_of_one_point_far_from_the_origin(rng):
    a, b = (PointSet(np.full((count, 2), 1e100), rng.random(count)) for count in (260, 90))
    assert transport(a, b, metric="cityblock").cost == 0
