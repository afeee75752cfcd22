import numpy as np

import dasksim
from dasksim.cells.survey import now, parts_of
from dasksim.intervals import stages
from dasksim.intervals.pointwise.levels import OrderCache
from dasksim.intervals.policy import Policy
from dasksim.intervals.proof import SetPair
from dasksim.metrics import resolve


def test_sets_whose_weights_only_change_places_are_told_apart(monkeypatch):
    monkeypatch.setattr(SetPair, "is_solvable", False)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3000, 8))
    weights = np.ones((2, len(points)))
    free = np.flatnonzero(np.arange(len(points)) % 64)
    by_x = free[np.argsort(points[free, 0])]
    weights[0, by_x[:1000]] = weights[1, by_x[-1000:]] = 9
    sets = [dasksim.PointSet(points, each) for each in weights]
    a, b = (parts_of(each.block("x"), 0) for each in sets)
    pair = SetPair(Policy(resolve("euclidean"), 0.01), (3000, 3000), 8, ("a", "b"))

    lower, upper = stages.prove(now, pair, a, b, OrderCache())[3:5]
    assert lower <= dasksim.distance(*sets, tolerance=0) <= upper <= lower + 0.02
