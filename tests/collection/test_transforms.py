import numpy as np
import pytest
from scipy.stats import rankdata, zscore

import dasksim
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds

ORACLES = {
    "linear": lambda x: (x - x.min(axis=0)) / np.ptp(x, axis=0),
    "mean-variance": zscore,
    "rank": lambda x: (rankdata(x, axis=0) - 1) / (len(x) - 1),
}


def test_map_sees_whole_sets(sets, arrays, weights):
    def centre(points):
        points -= points.mean(axis=0)
        return points

    centred = sets.map(centre)
    assert_holds(centred, [points - points.mean(axis=0) for points in arrays], weights)
    assert centred.columns == sets.columns
    assert_holds(sets, arrays)


def test_map_can_change_the_dimension():
    sets = dasksim.from_arrays([np.full((2, 2), 200, np.uint8)], columns=["x", "y"])
    assert sets.map(lambda x: x.sum(axis=1))[0].points.tolist() == [[400], [400]]
    assert sets.map(lambda x: x[:, 0]).columns == ("x",)
    assert sets.map(lambda x: x[:, 1], columns=["y"]).columns == ("y",)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[:1], "map turned set 'b'"),
        (lambda x: x @ x.T, "map turned set 'b'"),
        (lambda x: np.where(x > 2, np.inf, x), "after map, set 'b', point 1"),
    ],
)
def test_bad_maps(function, message):
    with pytest.raises(InputError, match=message):
        dasksim.from_arrays({"a": [1], "b": [2, 3]}).map(function).points.compute()


def test_a_sample_depends_on_the_set_and_seed_alone(sets, arrays, weights, monkeypatch):
    sample = list(sets.subsample(20, seed=1))
    assert [len(each) for each in sample] == [min(20, len(points)) for points in arrays]
    monkeypatch.undo()
    for found, points, given in zip(sample, arrays, weights, strict=True):
        rows = [points.tolist().index(point) for point in found.points.tolist()]
        assert rows == sorted(set(rows))
        np.testing.assert_array_equal(found.raw_weights, given[rows])
        alone = dasksim.from_arrays([points], [given]).subsample(20, seed=1)[0]
        np.testing.assert_array_equal(alone.points, found.points)


def test_all_sets_to_one_size_by_draws_of_their_own():
    sets = dasksim.from_arrays({"a": np.arange(500), "b": np.arange(500), "c": np.arange(40)})
    a, b, c = sets.subsample("smallest")
    assert len(a) == len(b) == len(c) == 40
    assert len(np.intersect1d(a.points, b.points)) < 12
    np.testing.assert_array_equal(sets[::-1].subsample("smallest").sel("a").points, a.points)


def test_samples_are_uniform_and_prefer_points_with_weight():
    sets = dasksim.from_arrays([np.arange(10)], [[1] * 8 + [0] * 2])
    drawn = np.concatenate([sets.subsample(2, seed=seed)[0].points for seed in range(400)])
    tally = np.bincount(drawn.ravel(), minlength=10)
    assert not tally[8:].any()
    assert abs(tally[:8] - 100).max() < 35


@pytest.mark.parametrize("method", ORACLES)
def test_normalize_over_the_collection(sets, arrays, method):
    found = sets.normalize(method)
    expected = ORACLES[method](np.concatenate(arrays))
    np.testing.assert_allclose(found.points.compute(), expected, atol=1e-12)
    np.testing.assert_allclose(found[[2]][0].points, expected[6:43], atol=1e-12)


@pytest.mark.parametrize("method", ORACLES)
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_normalize_each_set_with_ties_and_a_constant(rng, method, scale):
    varied = [rng.integers(6, size=(count, 2)) for count in (30, 50)]
    sets = dasksim.from_arrays([np.c_[each, np.full(len(each), 0.1)] * scale for each in varied])
    for found, points in zip(sets.normalize(method, scope="set"), varied, strict=True):
        np.testing.assert_allclose(found.points[:, :2], ORACLES[method](points), atol=1e-12)
        assert (found.points[:, 2] == (0.5 if method == "rank" else 0)).all()


@pytest.mark.parametrize("method", ORACLES)
@pytest.mark.parametrize("scope", ["set", "collection"])
def test_points_of_zero_weight_do_not_move_the_others(method, scope):
    sets = dasksim.from_arrays([[1, 2, 7, 1e9]], [[1, 1, 1, 0]])
    found = sets.normalize(method, scope=scope)[0].points[:3, 0]
    np.testing.assert_allclose(found, ORACLES[method](np.array([1, 2, 7])))


def test_ranks_beyond_the_table_keep_order_and_stay_close(rng, monkeypatch):
    monkeypatch.setattr("dasksim.collection.normalizing._TABLE_SIZE", 1)
    values = np.r_[rng.lognormal(sigma=3, size=40_000), np.ones(10_000)][:, None]
    found = dasksim.from_arrays([values]).normalize("rank")[0].points
    np.testing.assert_array_equal(rankdata(found), rankdata(values))
    assert abs(found - ORACLES["rank"](values)).max() < 1 / 4000


def test_transforms_chain_on_a_cluster(client, arrays, tmp_path):
    def chain(sets):
        return sets.map(lambda x: np.arcsinh(x / 5)).subsample(30).normalize("rank")

    sets = dasksim.from_arrays(arrays)
    stored = chain(sets.to_zarr(tmp_path / "a.zarr")).to_zarr(tmp_path / "b.zarr")
    np.testing.assert_array_equal(stored.points.compute(), chain(sets).points.compute())


@pytest.mark.parametrize(
    "call",
    [
        lambda sets: sets.normalize("zscore"),
        lambda sets: sets.normalize("rank", scope="all"),
        lambda sets: sets.subsample(0),
        lambda sets: sets.subsample(0.5),
        lambda sets: sets.subsample(1, seed=None),
        lambda sets: sets.map("log"),
    ],
)
def test_bad_options(call):
    with pytest.raises(InputError):
        call(dasksim.from_arrays([[1]]))


@pytest.mark.parametrize("scope", ["set", "collection"])
def test_a_range_past_float64_is_refused(scope):
    sets = dasksim.from_arrays([[-1e308, 1e308]], names=["wide"])
    with np.errstate(all="ignore"), pytest.raises(InputError, match=r"set 'wide'.*float64"):
        sets.normalize("linear", scope=scope)[0]
