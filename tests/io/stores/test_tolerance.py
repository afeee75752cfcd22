"""A stored result under another tolerance, and with pairs that cannot be proven."""

import numpy as np
import pytest

import dasksim
from dasksim.errors import ToleranceWarning
from dasksim.intervals import tasks
from tests.engine.helpers import expected, ragged, tiles


@pytest.fixture
def arrays(rng, monkeypatch):
    """Five small sets, and three whose pairs count as large: two that overlap, and one far off."""
    monkeypatch.setattr("dasksim.intervals.policy.ALWAYS_EXACT", 10**5)
    large = [rng.normal(shift, 1, (n, 2)) for shift, n in ((0, 900), (0.2, 1000), (1e4, 800))]
    with tiles(3):
        yield [*ragged(rng, 5), *large]


@pytest.fixture
def bounded(monkeypatch):
    """The sizes of the pairs of different sets that are given an interval."""
    seen, prove = [], tasks.prove

    def spy(call, pair, *args, **options):
        seen.extend([pair.counts] * (pair.counts[0] != pair.counts[1]))
        return prove(call, pair, *args, **options)

    monkeypatch.setattr(tasks, "prove", spy)
    return seen


def test_another_tolerance_redoes_only_the_pairs_that_need_it(arrays, out, solved, bounded):
    truth = expected(arrays)[0]
    loose = dasksim.pairwise_to_zarr(arrays, store=out, tolerance=0.3).compute()
    assert (loose.upper - loose.lower)[5, 6] > 0.02
    for tolerance, by_interval, exactly in (
        (0.5, [], []),
        (0.005, [(900, 1000)], []),
        (0, [], [(5, 6), (5, 7), (6, 7)]),
        (0.3, [], []),
    ):
        solved.clear(), bounded.clear()
        result = dasksim.pairwise_to_zarr(arrays, store=out, tolerance=tolerance).compute()
        assert (bounded, sorted(solved)) == (by_interval, exactly)
        assert result.attrs["tolerance"] == tolerance
        assert np.abs(result.distance - truth).max() <= tolerance + 1e-12
        np.testing.assert_array_equal(result.distance, result.distance.values.T)


def test_a_pair_that_falls_short_costs_no_other_and_can_be_redone(arrays, out, solved, monkeypatch):
    dasksim.pairwise_to_zarr(arrays[:6], store=out, tolerance=1e-9)
    monkeypatch.setattr("dasksim.intervals.policy.Policy.limit", lambda *_: 10**5)
    sets, truth = arrays[:7], expected(arrays[:7])[0]
    for _ in range(2):
        with pytest.warns(ToleranceWarning, match="set 5 against set 6") as told:
            result = dasksim.pairwise_to_zarr(sets, store=out, tolerance=1e-9).compute()
    assert "has 1 pair that could not be proven" in str(told[-1].message)
    assert np.argwhere(np.isnan(result.distance.values)).tolist() == [[5, 6], [6, 5]]
    assert result.lower[5, 6] <= truth[5, 6] <= result.upper[5, 6]
    solved.clear()
    result = dasksim.pairwise_to_zarr(sets, store=out, tolerance=0.05)
    assert not solved
    np.testing.assert_allclose(result.distance, truth, atol=0.05)
