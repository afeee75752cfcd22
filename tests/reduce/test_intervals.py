"""Every bound holds the exact value. Set DASKSIM_TRIALS for more than the quick subset."""

import os
from dataclasses import replace

import numpy as np
import pytest

import dasksim
from dasksim.reduce import ladder, rungs, survey
from dasksim.reduce.policy import Effort, Policy
from dasksim.reduce.proof import Pair, Proof
from tests.reduce.trials import trial

SEEDS = range(int(os.environ.get("DASKSIM_TRIALS", 120)))
SLACK = 1e-10


def every_rung(case, seed):
    """The proof after each rung, whether or not the ladder would have needed it."""
    rng = np.random.default_rng(seed)
    cells, block = int(rng.choice([2, 16, 60, 500])), int(rng.choice([4, 20, 100]))
    rounds = [Effort(cells, int(rng.choice([1, 4, 30])), 12, block, seed % 3 > 0, 2**14, True)]
    a, b = (survey.parts_of(each.block("x"), 0) for each in (case.a, case.b))
    counts = len(case.a), len(case.b)
    pair = Pair(Policy(case.metric, 1e-300, seed=seed), counts, case.a.dims, ("a", "b"))
    proof = Proof(pair)
    for rung in ladder.rungs_of(pair, rounds):
        if isinstance(rung, rungs.PlanSearch) and proof.work:
            lenient = pair._replace(policy=replace(pair.policy, tolerance=1.0))
            proof = replace(rung.conclude(replace(proof, pair=lenient)), pair=pair)
        elif isinstance(rung, rungs.Draw) and proof.work and proof.naive_doubt:
            found = [[rung.scan(proof, k, part) for part in side] for k, side in enumerate((a, b))]
            proof = rung.conclude(proof, *found)
        else:
            proof = ladder.step(survey.now, rung, proof, a, b)
        yield rung, proof


@pytest.mark.parametrize("seed", SEEDS)
def test_each_rung_of_the_ladder(seed, monkeypatch):
    monkeypatch.setattr(survey, "_FEWEST_ROWS", 64 if seed % 2 else 2**17)  # many parts, or one
    monkeypatch.setattr(rungs.streamed, "_REFINEMENT", 4)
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
