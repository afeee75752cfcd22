"""Every bound holds the exact value. Set DASKSIM_TRIALS for more than the quick subset."""

import os
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import dasksim
from dasksim.cells import survey
from dasksim.cells.cloud import Cloud
from dasksim.cells.tree import Sapling
from dasksim.intervals import ladder, levels, transforms
from dasksim.intervals.policy import Effort, Policy
from dasksim.intervals.proof import Pair, Proof
from dasksim.intervals.rungs import Draw, Step
from tests.oracle import reference
from tests.reduce.trials import trial

SEEDS = range(int(os.environ.get("DASKSIM_TRIALS", 120)))
SLACK = 1e-10


def every_rung(case, seed):
    """The proof after each rung, whether or not the ladder would have needed it."""
    rng = np.random.default_rng(seed)
    cells, block = int(rng.choice([2, 16, 60, 500])), int(rng.choice([4, 20, 100]))
    coarse, resident = int(rng.choice([1, 4, 30])), seed % 3 > 0
    rounds = [Effort(cells, coarse, 12, block, resident, 2**14, sweeps=np.inf if resident else 0)]
    a, b = (survey.parts_of(each.block("x"), 0) for each in (case.a, case.b))
    counts = len(case.a), len(case.b)
    pair = Pair(Policy(case.metric, 1e-300, seed=seed), counts, case.a.dims, ("a", "b"))
    proof = Proof(pair)
    for rung in ladder.rungs_of(pair, rounds):
        if isinstance(rung, Step) and proof.work:  # these decide whether later rungs are worthwhile
            lenient = pair._replace(policy=replace(pair.policy, tolerance=1.0))
            proof = replace(rung.conclude(replace(proof, pair=lenient)), pair=pair)
        elif isinstance(rung, Draw) and proof.work and proof.naive_doubt:
            found = [[rung.scan(proof, k, part) for part in side] for k, side in enumerate((a, b))]
            proof = rung.conclude(proof, *found)
        else:
            proof = ladder.step(survey.now, rung, proof, a, b, shares=1 + seed % 7)
        yield rung, proof


@pytest.mark.parametrize("seed", SEEDS)
def test_each_rung_of_the_ladder(seed, monkeypatch):
    monkeypatch.setattr(survey, "_FEWEST_ROWS", 64 if seed % 2 else 2**17)  # many parts, or one
    monkeypatch.setattr(levels, "_REFINEMENT", 4)
    monkeypatch.setattr(transforms, "_TIPS_IN_TILE", 8)
    monkeypatch.setattr(transforms, "_ROWS_IN_RUN", 8)
    case = trial(seed)
    ratio, _, naive = case.exact
    for rung, proof in every_rung(case, seed):
        lower, upper = proof.ends
        assert lower - SLACK <= ratio <= upper + SLACK, rung
        (low, high), noise = proof.naive, 2 * proof.frame.noise
        assert (low - noise) * (1 - SLACK) <= naive * proof.space.scale, rung
        assert naive * proof.space.scale <= (high + noise) * (1 + SLACK), rung


@pytest.mark.parametrize("seed", SEEDS)
def test_hyperclusters(seed):
    case, rng = trial(seed), np.random.default_rng(seed)
    ratio, _, naive = case.exact
    rule = {"clusters": int(rng.choice([1, 3, 20, 100, 1000]))}
    if seed % 3 == 0:
        rule = {"diameter": naive * rng.choice([0, 0.1, 0.5, 3])}
    small = dasksim.hypercluster(
        [case.a, case.b], **rule, shared=seed % 4 == 0, metric=case.metric, seed=seed
    )
    found = dasksim.compare(small[0], case.b if seed % 5 == 0 else small[1], metric=case.metric)
    assert found.lower - SLACK <= ratio <= found.upper + SLACK
    assert found.lower <= found.distance <= found.upper


@pytest.mark.parametrize("dims", [1, 3, 12])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_search_skips_no_lowest_cone(dims, slope, rng):
    x, y = rng.standard_t(3, (2, 3000, dims))
    mass, heights = np.full(3000, 1 / 3000), slope * y[:, 0]
    tree = Sapling(y, mass, 200, seed=0).grow().tree()
    a, b = (Cloud(rows, mass, tree.locate(rows)) for rows in (x, y))
    found = transforms.Tiles.of(b, heights, tree).mean(a, tree, len(x))
    assert found.value == pytest.approx((cdist(x, y) + heights).min(axis=1).mean(), abs=1e-13)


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
