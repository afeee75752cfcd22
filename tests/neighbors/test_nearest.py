import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest

import dasksim
from dasksim import metrics
from dasksim.errors import InputError
from dasksim.neighbors import pruning, search
from dasksim.neighbors.bounds import Bounds
from tests.learn.helpers import assert_exhaustive, blobs
from tests.oracle import reference


@pytest.fixture(params=[None, 4], ids=["planned", "small-tiles"])
def tiles(request, monkeypatch):
    monkeypatch.setattr("dasksim.neighbors.search._SHORTEST_PRUNED", 0)
    with dask.config.set({"dasksim.tile-side": request.param}):
        yield


def uphill(x, y):
    """Asymmetric, not zero on the diagonal, and no triangle inequality."""
    return (y[None] - x[:, None]).clip(0).sum(axis=2) ** 3 + 0.1


NORMS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski(p=1.5)", "minkowski(p=7)"]
OTHERS = ["cosine", "minkowski(p=0.5)", "haversine", metrics.Custom(uphill, vectorized=True)]


@pytest.mark.parametrize(
    "metric",
    [*NORMS, *OTHERS, metrics.WeightedEuclidean([9, 0.1])],
    ids=lambda metric: str(metric)[:30],
)
def test_equals_exhaustive_search(rng, tiles, metric):
    sets = blobs(rng, 22, weighted=True)
    assert_exhaustive(sets, metric=metric)
    assert_exhaustive(sets[:3], sets, metric=metric)


@pytest.mark.parametrize("metric", ["yule", "russellrao", "jaccard"])
def test_binary_measures_with_their_many_ties(rng, tiles, metric):
    assert_exhaustive(list(rng.random((18, 3, 6)) < 0.5), metric=metric)


def adversaries(rng):
    plain = [each.points for each in blobs(rng, 20, spread=0.3)]
    grids = list(rng.integers(0, 3, (20, 8, 2)))
    tiny = [10.0 ** rng.integers(-30, 1, len(x)) * (np.arange(len(x)) != 1) for x in plain]
    return {
        "copies": plain[:3] * 7,
        "near copies": [plain[0] + 1e-9 * rng.normal(size=plain[0].shape) for _ in plain],
        "translates": [plain[0] + [step, 0] for step in range(20)],
        "integer grids": grids,
        "single points": list(rng.integers(0, 3, (20, 1, 2))),
        "all at the origin": [np.zeros((7, 2))] * 20,
        "far apart": [x + 1e6 * rng.normal(size=2) for x in plain],
        "offset": [x + 1e9 for x in grids],
        "huge": [x * 1e150 for x in plain],
        "minute": [x * 1e-150 for x in plain],
        "mixed scales": [x * 10.0 ** (30 * (i % 3)) for i, x in enumerate(plain)],
        "outliers": [np.r_[x, [[1e7, i]]] for i, x in enumerate(plain)],
        "tiny weights": dasksim.from_arrays(plain, tiny),
        "on a line": blobs(rng, 20, 1, weighted=True),
        "many dimensions": blobs(rng, 20, 40, (20, 50), spread=0.3),
        "ragged": blobs(rng, 20, 5, (1, 70)),
    }


CASES = list(adversaries(np.random.default_rng(0)))


@pytest.mark.parametrize("case", CASES)
def test_adversarial_data(rng, tiles, case):
    sets = adversaries(rng)[case]
    assert_exhaustive(sets)
    assert_exhaustive(sets[:4], sets, k=2, measure="kantorovich")


@pytest.mark.parametrize("case", CASES)
def test_no_bound_exceeds_its_distance(rng, case):
    sets = dasksim.from_arrays(adversaries(rng)[case])
    block = sets.source.block(np.arange(len(sets)))
    rows, columns = np.indices((len(sets), len(sets))).reshape(2, -1)
    for name in NORMS:
        exact = dasksim.pairwise(sets, metric=name).compute()
        for relative, truth in (True, exact.distance.values), (False, exact.kantorovich.values):
            bounds = Bounds(block, block, metrics.resolve(name), relative)
            assert (bounds.by_projections() <= truth).all()
            if bounds.can_ascend:
                assert (bounds.by_ascent(rows, columns, truth.ravel()) <= truth.ravel()).all()


@pytest.mark.parametrize("dims", [2, 40])
def test_most_pairs_are_never_solved(rng, monkeypatch, dims):
    solved, solve = [], pruning._Cascade._solve

    def counting(self, rows, columns):
        solved.append(len(rows))
        return solve(self, rows, columns)

    monkeypatch.setattr(pruning._Cascade, "_solve", counting)
    shapes = rng.normal(size=(60, 16, dims))
    sets = np.concatenate([shapes + 0.05 * rng.normal(size=shapes.shape) for _ in range(5)])
    with dask.config.set({"dasksim.tile-side": 300}):
        near = dasksim.nearest(sets, k=2).compute()
    assert (near["index"].values % 60 == np.arange(300)[:, None] % 60).all()
    assert sum(solved) < 0.25 * 300 * 299 / 2


@pytest.mark.parametrize("rows", [[0], [39], [5, 6, 30]])
@pytest.mark.parametrize("kind", [np.asarray, lambda x: da.from_array(x, (7, -1, -1)) * 2])
def test_some_rows_of_a_self_search_need_only_their_tiles(rng, monkeypatch, rows, kind):
    tiles, solve = [], search.solve_part

    def recording(measure, a, b, part, is_self):
        tiles.append(part)
        return solve(measure, a, b, part, is_self)

    with dask.config.set({"dasksim.tile-side": 2}):
        lazy = dasksim.nearest(kind(rng.normal(size=(40, 9, 2))), k=3)
    whole = lazy.compute()
    monkeypatch.setattr(search, "solve_part", recording)
    assert lazy.isel(set=rows).compute().identical(whole.isel(set=rows))
    assert len(set(tiles)) == len(tiles) > 0
    assert all({*tile.rows, *tile.columns} & {*rows} for tile in tiles)


def test_some_rows_and_all_rows_at_once_on_a_cluster(rng, client):
    with dask.config.set({"dasksim.tile-side": 8}):
        lazy = dasksim.nearest(blobs(rng, 40), k=3)
    expected = lazy.compute(scheduler="sync")
    some, whole = lazy.isel(set=[9]).persist(), lazy.persist()
    assert whole.compute().identical(expected)
    assert some.compute().identical(expected.isel(set=[9]))


def test_a_search_sends_its_points_once(rng):
    sets = rng.normal(size=(40, 50, 200))
    with dask.config.set({"dasksim.tile-side": 8}):
        assert len(cloudpickle.dumps(dasksim.nearest(sets))) < 1.2 * sets.nbytes


def test_heavy_tiles_are_split(rng):
    sets = blobs(rng, 30)
    with dask.config.set({"dasksim.tile-side": 16, "dasksim.tile-size": 2000}):
        assert_exhaustive(sets)
        assert_exhaustive(sets[:5], sets)


def test_hyperclustered_sets_keep_their_intervals(rng, tiles):
    sets = blobs(rng, 14, sizes=(30, 60))
    small = dasksim.hypercluster(sets, clusters=8)
    for near in assert_exhaustive(small), assert_exhaustive(sets[:3], small):
        assert (near.lower < near.upper).all()


def test_approximate_pairs_among_exact_ones(rng, monkeypatch):
    monkeypatch.setattr("dasksim.intervals.policy.ALWAYS_EXACT", 2000**2)
    sets = [rng.normal(size=(n, 2)) + i for i, n in enumerate([9, 6000, 6000, 12, 7])]
    near = assert_exhaustive(sets, k=2, tolerance=0.1)
    assert ((near.lower < near.upper) == (near["set"] * near["index"] == 2)).all()


def test_every_candidate_with_pot_against_the_oracle(rng, tiles):
    sets = blobs(rng, 7)
    near = assert_exhaustive(sets, k=6, solver="pot")
    expected = sorted(reference(sets[0].points, other.points)[0] for other in sets[1:])
    np.testing.assert_allclose(near.distance[0], expected, atol=1e-10)


def test_real_digits_on_a_cluster(data, client, tmp_path):
    images = np.load(data / "digits/mnist.npz")["test_images"][:200]
    sets = dasksim.from_images(images).to_zarr(tmp_path / "digits.zarr")
    assert_exhaustive(sets[:10], sets[10:], k=5)


def test_real_descriptors(data):
    points = np.load(data / "eth80/eth80_dense_sift.npz")["points"].reshape(400, 256, 128)
    assert_exhaustive(points[::12], k=2)


def test_result_is_lazy_and_labelled(client):
    sets = dasksim.from_arrays(
        [[0, 2, 3], [0, 2, 4], [2, 3, 4]], names=list("abc"), labels={"kind": list("xyz")}
    )
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed early")):
        lazy = dasksim.nearest(sets, k=2)
        repr(lazy)
    near = lazy.compute()
    assert list(near) == ["index", "name", "distance", "lower", "upper"]
    assert near.distance.dims == ("set", "neighbor")
    assert near.name.sel(set="c").values.tolist() == ["b", "a"]
    assert near.other_kind.sel(set="c").values.tolist() == ["y", "x"]
    assert near.kind.values.tolist() == list("xyz")
    np.testing.assert_allclose(near.distance.sel(set="c"), [3 / 5, 6 / 7])
    assert (near.lower == near.distance).all()
    assert (near.upper == near.distance).all()
    assert near.metric == "euclidean"


@pytest.mark.parametrize(
    ("k", "message"),
    [(0, "1 or more"), (1.5, "whole number"), (True, "whole number"), (3, "only 2 to choose")],
)
def test_impossible_k(k, message):
    with pytest.raises(InputError, match=message):
        dasksim.nearest([[0], [1], [2]], k=k)
