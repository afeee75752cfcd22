import numpy as np
import pytest

import dasksim
from dasksim import stats
from dasksim.errors import InputError
from dasksim.stats.samples import Samples
from tests.stats.cohorts import one_population


def test_one_population_is_at_zero_whatever_the_counts(rng):
    sets = one_population(rng, [60] * 6 + [600] * 6, 30, kind=["small"] * 6 + ["large"] * 6)
    result = stats.corrected(sets)
    distances = result.distance.values
    for part in distances[:6, :6], distances[:6, 6:], distances[6:, 6:]:
        assert abs(part.mean()) < 0.005
    assert (distances == distances.T).all()
    assert not distances.diagonal().any()
    assert not result.error.values.diagonal().any()
    assert result.attrs["size"] == 30
    assert result.counts.values.tolist() == sets.counts.tolist()
    assert result.other_kind.values[-1] == "large"
    floor = dasksim.pairwise(sets[:6].subsample(30)).distance.values.sum() / 30
    np.testing.assert_allclose(result.floor, floor, atol=0.02)


@pytest.mark.parametrize("dims", [1, 7])
def test_the_error_covers_the_value_from_fresh_samples(rng, dims):
    def mean_distance(one, other):
        sets = rng.normal(one, size=(120, 21, dims)), rng.normal(other, size=(120, 21, dims))
        return dasksim.pairwise(*sets).distance.values.mean()

    expected = mean_distance(0, 1) - (mean_distance(0, 0) + mean_distance(1, 1)) / 2
    sets = [rng.normal(shift, size=(n, dims)) for shift in (0, 1) for n in [42, 420] * 7]
    result = stats.corrected(sets).isel(set=slice(14), other=slice(14, None))
    assert result.distance.mean() == pytest.approx(expected, abs=0.05)
    assert (abs(result.distance - expected) <= result.error).mean() >= 0.9
    assert result.error.mean() < 6 * result.distance.std()
    assert result.error[1::2, 1::2].mean() < 0.6 * result.error[::2, ::2].mean()


def test_draws_are_disjoint_while_the_points_last_and_use_all_alike():
    sets = dasksim.from_arrays([np.arange(1000), np.arange(25)])
    large, small = (s.points.reshape(5, 10) for s in Samples.of(sets, "auto").draws(10, 5, 0))
    assert len(np.unique(large)) == 50
    assert [len(set(draw)) for draw in small] == [10] * 5
    assert (np.bincount(small.ravel()) == 2).all()


def test_masses_travel_with_their_points_and_no_mass_is_no_point():
    weights = np.arange(40) % 2 * (np.arange(40) + 0.5)
    samples = Samples.of(dasksim.from_arrays([np.arange(40)], [weights]), "auto")
    assert samples.counts.tolist() == [20]
    drawn = samples.draws(20, 2, 0)[0]
    np.testing.assert_array_equal(drawn.raw_weights, drawn.points.ravel() + 0.5)


def test_counts_are_observations(rng):
    tallies = [rng.multinomial(n, [0.1, 0.2, 0.7]) for n in [100, 5000] * 4]
    sets = dasksim.from_arrays([[0, 1, 2]] * 8, tallies)
    samples = Samples.of(sets, "counts")
    assert samples.counts.tolist() == [100, 5000] * 4
    drawn = samples.draws(100, 1, 0)[0]
    np.testing.assert_array_equal(np.bincount(drawn.points.ravel()), tallies[0])
    assert abs(stats.corrected(sets, weights="counts").distance.mean()) < 0.04
    with pytest.raises(InputError, match=r"weights='counts'.*weights='masses'"):
        stats.corrected(sets)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 11}, "needs 22 points from each set, but set 'tiny' has 20"),
        ({"size": 1}, "size is 1"),
        ({"rounds": 1}, "rounds is 1"),
        ({"weights": "counts"}, "weights of set 'tiny' are not counts"),
        ({"weights": [1, 2]}, "choose 'auto'"),
        ({"measure": "nothing"}, "unknown measure"),
    ],
)
def test_refusals(options, message):
    sets = dasksim.from_arrays({"big": range(50), "tiny": range(20)}, [[1] * 50, [0.5] * 20])
    with pytest.raises(InputError, match=message):
        stats.corrected(sets, **options)
