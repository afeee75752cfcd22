import numpy as np
import pytest

import dasksim
from dasksim import metrics
from dasksim.cells import survey
from dasksim.cells.survey import now
from dasksim.intervals import policy, stages
from dasksim.intervals.cellwise import stages as cellwise
from dasksim.intervals.proof import SetPair


@pytest.mark.parametrize("counts", [(3000, 3400), (3400, 3000)])
def test_sets_too_large_for_a_task_are_still_solved_in_blocks_of_points(counts, rng, monkeypatch):
    monkeypatch.setattr(survey, "_FEWEST_ROWS", 1000)
    monkeypatch.setattr(policy, "_RESIDENT_POINTS", 0)
    monkeypatch.setattr(cellwise, "finest_cells", lambda pair: 200)
    for name, value in {"_COARSE": 30, "_USEFUL_RADIUS": 1e9, "_PROMISING": 1e9}.items():
        monkeypatch.setattr(cellwise, name, value)
    sets = [dasksim.PointSet(rng.random((count, 2))) for count in counts]
    parts = [survey.parts_of(each.block("x"), 0) for each in sets]
    held = []

    def call(function, *args):
        result = now(function, *args)
        if function is cellwise._solve_blocks and args[0].finest is None:
            guide, a, b, *share = args
            whole = ([cellwise._gather(guide, k, part) for part in parts[k]] for k in (0, 1))
            assert result == function(guide, *whole, *share)
            held.append(sum(len(cloud.mass) for cloud in a + b))
        return result

    pair = SetPair(policy.Policy(metrics.resolve("euclidean"), 1e-3), counts, 2, ("a", "b"))
    proof, _ = stages.quick_stages(call, pair, *parts, np.inf, None)
    assert 0 < max(held) < sum(counts) / 3
    assert proof.ends[0] <= dasksim.distance(*sets) <= proof.ends[1] < 0.06
