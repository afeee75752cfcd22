import dask
import numpy as np
import pytest
from scipy import integrate, stats
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, directed_hausdorff

import dasksim
from dasksim.errors import InputError
from tests.learn.helpers import assert_exhaustive, blobs, matrix
from tests.oracle import reference

COMPARATORS = [
    "kantorovich",
    "hausdorff",
    "directed-hausdorff",
    "procrustes",
    "pyramid-match(cell=0.25)",
    "bhattacharyya",
]


def table(function, sets, others=None):
    return np.array([[function(a, b) for b in others or sets] for a in sets])


@pytest.mark.parametrize("measure", COMPARATORS)
def test_each_gives_one_variable_whatever_the_tiles(rng, measure):
    sets = blobs(rng, 9, sizes=(8, 9))
    whole = dasksim.pairwise(sets, measure=measure).compute()
    assert list(whole) == ["distance"]
    assert whole.measure.startswith(measure)
    assert not whole.distance.values.diagonal().any()
    assert (whole.distance.values == whole.distance.values.T).all() != ("directed" in measure)
    with dask.config.set({"dasksim.tile-side": 4}):
        tiled = matrix(sets, sets, measure=whole.measure)
        assert list(assert_exhaustive(sets, measure=measure)) == ["index", "name", "distance"]
    np.testing.assert_allclose(tiled, whole.distance, atol=1e-12)


def test_a_comparator_on_a_cluster_into_a_store(rng, client, tmp_path):
    sets, measure = blobs(rng, 6), "pyramid-match(cell=0.5)"
    stored = dasksim.pairwise_to_zarr(sets, store=tmp_path / "out.zarr", measure=measure)
    np.testing.assert_allclose(stored.distance, matrix(sets, measure=measure), atol=1e-12)
    with pytest.raises(dasksim.errors.StoreError, match="cell"):
        dasksim.pairwise_to_zarr(sets, store=tmp_path / "out.zarr", measure="pyramid-match")


def test_kantorovich_is_the_transport_cost(rng):
    sets = blobs(rng, 4, weighted=True)
    expected = table(
        lambda a, b: reference(a.points, b.points, a.weights, b.weights, "cityblock")[1], sets
    )
    found = matrix(sets, measure="kantorovich", metric="cityblock")
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("dims", "sizes"), [(1, (1, 9)), (3, (1, 80)), (2, (500, 900)), (40, (9, 40))]
)
def test_hausdorff_agrees_with_scipy(rng, dims, sizes):
    sets = blobs(rng, 6, dims, sizes, spread=0.2)
    directed = table(lambda a, b: directed_hausdorff(a.points, b.points)[0], sets)
    np.testing.assert_allclose(matrix(sets, measure="directed-hausdorff"), directed, rtol=1e-13)
    both = np.maximum(directed, directed.T)
    np.testing.assert_allclose(matrix(sets, measure="hausdorff"), both, rtol=1e-13)


def test_hausdorff_of_large_sets_goes_in_slabs(rng, monkeypatch):
    sets = blobs(rng, 3, sizes=(100, 200))
    whole = matrix(sets, measure="hausdorff")
    monkeypatch.setattr("dasksim.measures.hausdorff._FEATURES_AT_ONCE", 3000)
    np.testing.assert_array_equal(matrix(sets, measure="hausdorff"), whole)


def uphill(x, y):
    return np.abs(x - y).sum() + max(y[0] - x[0], 0)


@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "sqeuclidean", "cosine", uphill])
def test_hausdorff_under_other_metrics(rng, metric):
    def expected(a, b):
        costs = cdist(a.points, b.points, metric)
        return max(costs.min(axis=0).max(), costs.min(axis=1).max())

    sets = blobs(rng, 4, 3)
    found = matrix(sets, measure="hausdorff", metric=metric)
    np.testing.assert_allclose(found, table(expected, sets), atol=1e-12)


def test_hausdorff_at_mixed_scales_and_without_weightless_points():
    arrays = [[0, 1e-200], [0, 4e-200], [0, 1e200], [0, 1e-200, 7]]
    sets = dasksim.from_arrays(arrays, [None, None, None, [1, 5, 0]])
    np.testing.assert_allclose(matrix(sets, measure="hausdorff")[0], [0, 3e-200, 1e200, 0])


@pytest.mark.parametrize("shape", [(12, 1), (12, 3), (4, 9)])
def test_procrustes_agrees_with_scipy(rng, shape):
    sets = list(rng.normal(size=(5, *shape)))
    expected = table(lambda a, b: procrustes(a, b)[2], sets)
    np.testing.assert_allclose(matrix(sets, measure="procrustes"), expected, atol=1e-13)
    scaled = [points * scale for points, scale in zip(sets, [1e-200, 1, 3, 1e200, -1], strict=True)]
    np.testing.assert_allclose(matrix(scaled, measure="procrustes"), expected, atol=1e-13)


@pytest.mark.parametrize(("dims", "scale"), [(1, 1), (2, 30), (12, 1), (2, 1e30)])
def test_pyramid_match_follows_its_formula(rng, dims, scale):
    def expected(a, b):
        kernel = 0
        for level in range(60):
            masses = {}
            for side, each in enumerate((a, b)):
                cells = np.floor(each.points / (0.5 * 2**level))
                for cell, share in zip(map(tuple, cells), each.weights, strict=True):
                    masses.setdefault(cell, [0, 0])[side] += share
            kernel += sum(map(min, masses.values())) / 2 ** (level + 1)
        return 1 - kernel

    arrays = [(rng.normal(size=(n, dims)) + 2).round(1) for n in (5, 9, 14)]
    arrays = [np.r_[x * scale, x[:2]] for x in arrays]
    sets = dasksim.from_arrays(arrays, [rng.random(len(x)) for x in arrays])
    found = matrix(sets, sets[::-1], measure="pyramid-match(cell=0.5)")
    np.testing.assert_allclose(found, table(expected, sets, sets[::-1]), atol=1e-13)


def test_pyramid_match_halves_a_match_at_each_level():
    found = matrix([[0]], [[0.5], [1], [2], [7], [-1]], measure="pyramid-match")
    assert found.tolist() == [[0, 1 / 2, 3 / 4, 7 / 8, 1]]


def test_bhattacharyya_is_the_log_overlap_of_the_fitted_gaussians(rng):
    a, b = sets = blobs(rng, 2, weighted=True)
    p, q = (
        stats.multivariate_normal(
            each.weights @ each.points, np.cov(each.points.T, aweights=each.weights, bias=True)
        )
        for each in sets
    )
    axis = np.linspace(-15, 15, 401)
    grid = np.dstack(np.meshgrid(axis, axis))
    overlap = integrate.trapezoid(
        integrate.trapezoid(np.sqrt(p.pdf(grid) * q.pdf(grid)), axis), axis
    )
    assert matrix([a], [b], measure="bhattacharyya").item() == pytest.approx(-np.log(overlap))


def test_bhattacharyya_ignores_units_and_offsets(rng):
    arrays = list(rng.integers(0, 50, (3, 10, 2)).astype(float))
    expected = matrix(arrays, measure="bhattacharyya")
    for moved in [x * [1e200, 1e-200] for x in arrays], [x + 1e12 for x in arrays]:
        np.testing.assert_allclose(matrix(moved, measure="bhattacharyya"), expected, atol=1e-12)
    assert matrix([[0], [2]], measure="bhattacharyya(ridge=0.25)")[0, 1] == pytest.approx(2)


SQUARE, LINE = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [1, 1], [2, 2], [3, 3]]


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (LINE, {"measure": "hausdorf"}, "unknown measure 'hausdorf'. Did you mean"),
        (LINE, {"measure": "hausdorff", "tolerance": 0.1}, "would ignore tolerance=0.1"),
        (LINE, {"measure": "hausdorff", "solver": "pot"}, "would ignore solver='pot'"),
        (LINE, {"measure": "kantorovich", "seed": 3}, "would ignore seed=3"),
        (LINE, {"measure": "procrustes", "metric": "cityblock"}, "would ignore metric='cityblock'"),
        (LINE, {"measure": "procrustes", "variables": "naive"}, "one or more of distance"),
        (LINE, {"measure": "procrustes(cell=1)"}, "takes no parameters"),
        (LINE, {"measure": "pyramid-match(side=1)"}, r"pyramid-match\(cell=NUMBER\)"),
        (LINE, {"measure": "pyramid-match(cell='a')"}, r"pyramid-match\(cell=NUMBER\)"),
        (LINE, {"measure": "pyramid-match(cell=0)"}, "side of the finest grid"),
        (LINE, {"measure": "pyramid-match(cell=1e-320)"}, "too far out"),
        (LINE, {"measure": "bhattacharyya(ridge=-1)"}, "give a variance"),
        (LINE, {"measure": "bhattacharyya"}, "set 'b' has no Gaussian.*ridge="),
        (LINE[:3], {"measure": "procrustes"}, "set 'a' has 4 and set 'b' has 3"),
        ([[1, 1]] * 4, {"measure": "procrustes"}, "set 'b' has no shape"),
        (
            dasksim.PointSet(LINE, [1, 1, 1, 2]),
            {"measure": "procrustes"},
            "'b' has unequal weights",
        ),
    ],
)
def test_refusals(second, options, message):
    with pytest.raises(InputError, match=message):
        matrix({"a": SQUARE, "b": second}, **options)
