"""Every bound holds the exact value. Set DASKSIM_TRIALS for more than the quick subset."""

import os

import numpy as np
import pytest

import dasksim
from dasksim.cells import survey
from dasksim.intervals import policy, stages
from dasksim.intervals.cellwise import stages as cellwise
from dasksim.intervals.pointwise import duality, levels, multiscale
from dasksim.intervals.pointwise import stages as pointwise
from dasksim.intervals.proof import Proof, SetPair
from tests.intervals.trials import trial
from tests.oracle import reference

SEEDS = range(int(os.environ.get("DASKSIM_TRIALS", 60)))
SLACK = 1e-10


def force_every_stage(monkeypatch, seed):
    """Sizes at which a few hundred points have parts, cells, blocks, levels and shards."""
    rng, patch = np.random.default_rng(seed), monkeypatch.setattr
    patch(survey, "_FEWEST_ROWS", 64 if seed % 2 else 2**17)
    patch(policy.Policy, "limit", lambda self, dims: 0)
    patch(cellwise, "_COARSE", int(rng.choice([2, 4, 30])))
    patch(cellwise, "_FINER", 4 * cellwise._COARSE)
    patch(cellwise, "_BLOCK", int(rng.choice([4, 20, 100])))
    for gate in "_USEFUL_RADIUS", "_PROMISING":
        patch(cellwise, gate, 1e300)
    patch(cellwise, "_WORTHWHILE", -1e300)
    patch(levels, "COARSEST", int(rng.choice([4, 16])))
    patch(levels, "_PILOT_ROWS", int(rng.choice([1, 32])))
    patch(levels, "_MANY_CELLS", int(rng.choice([10, 800])))
    patch(duality, "_PEAKS", np.array([1, 4]))
    patch(pointwise, "_SECONDS_A_TASK", rng.choice([1, 5e-5]))
    patch(Proof, "needs_cost", property(lambda self: True))
    patch(Proof, "is_settled", property(lambda self: False))
    patch(levels, "SHARD_POINTS", int(rng.choice([100, 1000])))
    patch(multiscale, "SHARD_POINTS", 20)
    patch(multiscale, "_SHARDS_A_LEFTOVER", 2)
    patch(pointwise, "_SEARCHED_VALUES", int(rng.choice([500, 10**6])))
    patch(pointwise, "_ROUNDS", 2)
    if seed % 3 == 0:
        patch(policy, "_RESIDENT_VALUES", 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_stage(seed, monkeypatch):
    case = trial(seed, any_formula=True)
    force_every_stage(monkeypatch, seed)
    ratio, cost, naive = case.exact
    chosen = policy.Policy(case.metric, [0.002, 0.01, 0.3, 0.03][seed % 4], seed=seed)
    pair = SetPair(chosen, (len(case.a), len(case.b)), case.a.dims, ("a", "b"))
    a, b = (survey.parts_of(each.block("x"), 0) for each in (case.a, case.b))

    def check(function, *args):
        result = function(*args)
        if isinstance(result, Proof):
            lower, upper = result.ends
            assert lower - SLACK <= ratio <= upper + SLACK, function
            noise = 2 * result.frame.noise
            ends = np.add(result.naive, [-noise, noise])
            low, high = result.frame.space.unscaled(ends)
            assert low * (1 - SLACK) <= naive <= high * (1 + SLACK), function
        return result

    *_, low, high = stages.prove(check, pair, a, b, levels.OrderCache())
    assert low - SLACK * naive <= cost <= high + SLACK * naive


@pytest.mark.parametrize("seed", SEEDS)
def test_hyperclusters(seed):
    case, rng = trial(seed), np.random.default_rng(seed)
    ratio, cost, naive = case.exact
    rule = {"clusters": int(rng.choice([1, 3, 20, 100, 1000]))}
    if seed % 3 == 0:
        rule = {"diameter": naive * rng.choice([0, 0.1, 0.5, 3])}
    small = dasksim.hypercluster(
        [case.a, case.b], **rule, shared=seed % 4 == 0, metric=case.metric, seed=seed
    )
    found = dasksim.compare(small[0], case.b if seed % 5 == 0 else small[1], metric=case.metric)
    assert found.lower - SLACK <= ratio <= found.upper + SLACK
    assert found.lower <= found.distance <= found.upper
    assert (
        found.kantorovich_lower - SLACK * naive <= cost <= found.kantorovich_upper + SLACK * naive
    )


def test_gaps_whose_squares_underflow_beside_an_ordinary_coordinate(rng):
    x, y = rng.normal(size=(2, 3300, 3)) * [0, 1, 1]
    y[:, 1] += 1
    exact = dasksim.distance(x, y)
    tiny = [each * 2.0**-600 + [1, 0, 0] for each in (x, y)]
    reduced = dasksim.compare(*dasksim.hypercluster(tiny, clusters=50))
    for found in dasksim.compare(*tiny, tolerance=0.05), reduced:
        assert found.lower < exact < found.upper


def test_hyperclusters_allow_for_points_that_rounding_in_features_has_merged(rng):
    x, y = rng.integers(0, 60, (2, 50, 1)) / 64
    metric = dasksim.metrics.WeightedEuclidean([0.6])
    small = dasksim.hypercluster([x + 1e14, y + 1e14], clusters=50, metric=metric)
    assert len(small[0]) < len(np.unique(x))
    found = dasksim.compare(*small, metric=metric)
    assert found.lower <= reference(x, y)[0] <= found.upper
