"""A search among sets whose pairs are bounded, not solved."""

import dask
import numpy as np
import pytest

import dasksim
from dasksim.cells import survey
from dasksim.errors import ToleranceWarning
from dasksim.intervals import policy, stages
from dasksim.neighbors import narrowing


@pytest.fixture
def sets(rng):
    sizes, shifts = (700, 650, 600, 30, 750, 620, 40), (0, 0.5, -0.52, 0.2, 3, 3.3, 3.1)
    return [rng.normal(size=(n, 5)) + shift for n, shift in zip(sizes, shifts, strict=True)]


def lower_limits(monkeypatch):
    monkeypatch.setattr(policy, "ALWAYS_EXACT", 10**5)
    monkeypatch.setattr(policy.Policy, "limit", lambda self, dims: 10**5)


@pytest.mark.parametrize(("side", "rows", "batches"), [(None, 2**17, 2000), (3, 720, 6)])
@pytest.mark.parametrize("is_self", [True, False])
def test_the_neighbours_are_the_true_ones(is_self, side, rows, batches, sets, monkeypatch):
    inputs = (sets,) if is_self else (sets[:2], sets[2:])
    true = dasksim.nearest(*inputs, k=2).compute()
    lower_limits(monkeypatch)
    monkeypatch.setattr(survey, "_FEWEST_ROWS", rows)
    monkeypatch.setattr(narrowing, "_USUAL_BATCHES", batches)
    with dask.config.set({"dasksim.tile-side": side}):
        found = dasksim.nearest(*inputs, k=2, tolerance=0.02).compute()
    assert np.array_equal(found["index"], true["index"])
    assert np.all((found.lower <= true.distance + 1e-12) & (true.distance <= found.upper + 1e-12))
    assert 0 < (found.upper - found.lower).max() <= 0.04


def test_far_pairs_are_dropped_and_close_calls_narrowed(sets, monkeypatch):
    lower_limits(monkeypatch)
    reached, dear = [], stages.dear_stages
    monkeypatch.setattr(stages, "dear_stages", lambda *args: reached.append(args[1]) or dear(*args))
    query, near = sets[0], sets[1]
    found = dasksim.nearest([query], [near, near[:-1], sets[4]], k=1, tolerance=0.02).compute()
    assert sorted((pair.counts[1], pair.policy.allowed) for pair in reached) == [
        (649, 0.005),
        (649, 0.02),
        (650, 0.005),
        (650, 0.02),
    ]
    assert (found.upper - found.lower).item() <= 0.01


def test_a_neighbour_that_falls_short_is_named(sets, monkeypatch):
    lower_limits(monkeypatch)
    with pytest.warns(ToleranceWarning, match="against candidate 0"):
        found = dasksim.nearest(sets[:1], [sets[1], sets[4]], k=1, tolerance=1e-7).compute()
    assert np.isnan(found.distance.item())
    assert found.lower < found.upper < 1
