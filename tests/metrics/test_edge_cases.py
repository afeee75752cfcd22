"""Degenerate points, and the refusals, of the angular, binary and user-defined metrics."""

import itertools

import dask.array as da
import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from dasksim import metrics, vectors
from dasksim.errors import InputError
from dasksim.metrics import Custom, Haversine, Precomputed
from tests.metrics.catalogue import costs, great_circles

BLANK_FULL_MIXED = [[0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 0, 0]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("jaccard", [[0, 1, 1], [1, 0, 0.75], [1, 0.75, 0]]),
        ("dice", [[0, 1, 1], [1, 0, 0.6], [1, 0.6, 0]]),
        ("yule", np.zeros((3, 3))),
        ("cosine", [[0, 1, 1], [1, 0, 0.5], [1, 0.5, 0]]),
        ("correlation", [[0, 0, 1], [0, 0, 1], [1, 1, 0]]),
        ("binary_correlation", [[0, 0, 0.5], [0, 0, 0.5], [0.5, 0.5, 0]]),
    ],
)
def test_the_rules_for_zero_over_zero(name, expected):
    assert_allclose(costs(name, BLANK_FULL_MIXED, BLANK_FULL_MIXED), expected, rtol=1e-15)


@pytest.mark.parametrize("bits", [1, 63, 64, 65, 784, 70_000])
def test_packing_at_any_length(bits, rng):
    x = rng.random((7, bits)) < 0.9
    for kind in (x, x.astype(np.uint8), np.asfortranarray(x, np.float32)):
        assert_allclose(costs("hamming", kind, kind), cdist(x, x, "hamming"), rtol=1e-15)


@pytest.mark.parametrize("scale", [3, 1e-300, 1e307])
def test_directions_ignore_size(scale, rng):
    x = rng.integers(-9, 9, (20, 6)).astype(float)
    for name in ("cosine", "correlation"):
        assert_allclose(costs(name, x * scale, x), cdist(x, x, name), atol=1e-14)
    assert not costs("cosine", x * 3, x).diagonal().any()
    assert not costs("correlation", x * 3 + 1e9, x).diagonal().any()


def test_cosine_keeps_its_digits_at_small_angles():
    assert_allclose(costs("cosine", [[1, 0]], [[1, 1e-9]]), 5e-19, rtol=1e-14)


def test_large_powers_approach_chebyshev(rng):
    x = rng.normal(size=(9, 4)) * 1e3
    assert_allclose(costs("minkowski(540)", x, x), cdist(x, x, "chebyshev"), rtol=3e-3)
    assert_array_equal(costs("minkowski(p=inf)", x, x), cdist(x, x, "chebyshev"))


def test_the_date_line_the_poles_and_antipodes():
    degrees = Haversine(180 / np.pi)
    x = [[0, 179.9], [10, 180], [90, 5], [-90, 0], [5, -10], [30, 40], [30, 40]]
    y = [[0, -179.9], [10, -180], [90, -77], [-90, 1], [5, 350], [-30, -140], [-30 + 1e-7, -140]]
    expected = [0.2, 0, 0, 0, 0, 180, 180 - 1e-7]
    assert_allclose(costs(degrees, x, y).diagonal(), expected, rtol=1e-13)


def test_places_metres_apart(rng):
    x, y = [48.85, 2.35] + 1e-5 * rng.normal(size=(2, 9, 2))
    assert_allclose(vectors.cdist(x, y, metric="haversine").compute(), great_circles(x, y), 1e-11)


@pytest.mark.parametrize(
    "names", [("lon", "lat"), ("Longitude", "LATITUDE"), ("pickup_lng", "decimalLatitude")]
)
def test_longitude_may_come_first_if_it_is_named(names):
    x = np.array([[10.0, 120], [50, -3]])
    found = vectors.cdist(pd.DataFrame(x[:, ::-1], columns=names), metric="haversine")
    assert_allclose(found.compute(), great_circles(x, x))


def test_every_form_of_function_agrees(rng):
    x = rng.normal(size=(6, 1))
    compiled = numba.njit(lambda a, b: abs(a[0] - b[0]))
    for metric in (lambda a, b: abs(a - b), compiled, Custom(cdist, vectorized=True)):
        assert_allclose(costs(metric, x, x[:4]), cdist(x, x[:4]))


def test_a_function_cannot_change_the_callers_points():
    x = np.ones((2, 2))
    costs(lambda a, b: np.subtract(a, b, out=a).sum() ** 2, x, x)
    assert x.all()


def test_only_a_key_makes_two_functions_the_same():
    assert Custom(max).spec != Custom(max).spec
    assert not Custom(max).resumable
    assert Custom(max, key="k").spec == Custom(min, key="k").spec
    assert Custom(max, key="k").spec != Custom(max, key="k", symmetric=True).spec


def test_a_table_is_copied_and_examined():
    table = np.array([[0.0, 2], [2, 0]])
    metric = Precomputed(table)
    table[0, 1] = 9
    assert (metric.symmetric, metric.zero_diagonal, metric.true_metric) == (True, True, False)
    assert_array_equal(costs(metric, [0], [1, 0]), [[2, 0]])


@pytest.mark.parametrize(
    ("metric", "x", "message"),
    [
        ("dice", [[0, 1], [1, 255]], "point 1: coordinate 1 is 255; dice takes only 0 and 1"),
        ("hamming", [[0.5]], "is 0.5"),
        ("haversine", [[0, 0], [90.5, 0]], r"point 1: coordinate 0 is 90.5; .*\(latitude, long"),
        ("haversine", [[0, 4e5]], "coordinate 1 is 400000"),
        ("haversine", [[0, 0, 0]], "3 coordinates, but haversine takes two"),
        ("sqeuclidean", [1e200, -1e200], "overflows"),
        *[(Precomputed(np.eye(3)), [index], "whole number, 0 to 2") for index in (3, -1, 0.5)],
        (Precomputed(np.eye(3)), [[0, 1]], "one index"),
        (lambda a, b: np.nan, [1], "returned nan"),
        (lambda a, b: a[0] - b[0], [1, 2], r"returned -1.0 for the points \[1.\] and \[2.\]"),
        (lambda a, b: None, [1], "real numbers"),
        (lambda a, b: a - b, [[1, 2]], "shape"),
        (Custom(lambda a, b: a, vectorized=True), [1, 2], r"shape \(2, 2\) were needed"),
    ],
)
def test_refusals(metric, x, message):
    with pytest.raises(InputError, match=message):
        costs(metric, x, x)


@pytest.mark.parametrize("rule", ["linear", "sqrt"])
def test_conversions_invert_each_other_on_any_array(rule):
    s = np.array([1, 0.5, -1])
    expected = {"linear": [0, 0.5, 2], "sqrt": [0, 1, 2]}[rule]
    for kind in (s, da.from_array(s, 2), pd.Series(s), xr.DataArray(da.from_array(s, 2))):
        distance = metrics.to_distance(kind, rule=rule)
        assert type(distance) is type(kind)
        assert_allclose(distance, expected)
        assert_allclose(metrics.to_similarity(distance, rule=rule), s)
    assert metrics.to_distance(1 + 1e-15, rule=rule) == 0


def test_conversions_refuse_what_has_no_meaning():
    with pytest.raises(InputError, match="at most 1, but one is 2"):
        metrics.to_distance(da.from_array(np.array([0, 2]))).compute()
    with pytest.raises(InputError, match="not negative"):
        metrics.to_similarity(-1)
    with pytest.raises(InputError, match="unknown rule"):
        metrics.to_distance(1, rule="square")


def test_the_slides_identities_hold_on_every_pair_of_six_bits():
    x = list(itertools.product([0, 1], repeat=6))
    for one, other in [
        ("sokalmichener(1)", "hamming"),
        ("sokalmichener(0)", "russellrao"),
        ("rogerstanimoto_a(1)", "rogerstanimoto"),
    ]:
        assert_array_equal(costs(one, x, x), costs(other, x, x))
    assert_allclose(2 * costs("binary_correlation", x, x), costs("correlation", x, x), atol=1e-15)
