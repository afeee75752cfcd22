import numpy as np
import pytest

import dasksim
from dasksim import metrics
from dasksim.intervals import policy
from dasksim.intervals.proof import SetPair


@pytest.mark.parametrize("p", [2, 3])
@pytest.mark.parametrize("weight", [1e-7, 3e5])
def test_bounds_on_a_power_allow_for_rounded_features(p, weight, monkeypatch):
    rng = np.random.default_rng(p)
    a = 1e12 + np.rint(rng.normal(0, 1e3, (400, 3)))
    b = a[:350] + np.array([9e3, 0, 0])
    options = {"measure": f"wasserstein(p={p})"}
    exact = dasksim.distance(a - 1e12, b - 1e12, **options) * weight**0.5

    monkeypatch.setattr(policy, "ALWAYS_EXACT", 0)
    monkeypatch.setattr(SetPair, "is_solvable", False)
    metric = metrics.WeightedEuclidean([weight] * 3)
    found = dasksim.compare(a, b, metric=metric, tolerance=0.05, **options)
    assert 0.9 * exact < found.lower < exact < found.upper < 1.1 * exact
