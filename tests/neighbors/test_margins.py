"""Where a bound is as good as the distance itself, only its margin keeps a neighbour in."""

import numpy as np
import pytest

import dasksim
from dasksim import metrics, solvers
from dasksim.neighbors.bounds import Bounds


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean"])
def test_bounds_that_are_tight_stay_below_the_distance(rng, name):
    """Each point's partner is its nearest point, so only rounding parts bound and distance."""
    corners = np.array([[0, 0], [9, 0], [0, 9]])
    sets = dasksim.from_arrays(corners + rng.normal(size=(30, 3, 2)))
    block, exact = sets.source.block(np.arange(30)), dasksim.pairwise(sets, metric=name).compute()
    rows, columns = np.triu_indices(30, 1)
    for relative, truth in (True, exact.distance.values), (False, exact.kantorovich.values):
        bounds, truth = Bounds(block, block, metrics.resolve(name), relative), truth[rows, columns]
        floors = bounds.by_ascent(rows, columns, truth)
        assert (floors <= truth).all()
        assert relative or np.median(floors / truth) > 0.8


@pytest.mark.parametrize("step", [1e-11, 1e-7])
def test_a_candidate_that_is_barely_nearer_than_the_cutoff_is_found(rng, monkeypatch, step):
    monkeypatch.setattr("dasksim.neighbors.search._SHORTEST_PRUNED", 0)
    lattice = np.indices((6, 6)).reshape(2, -1).T  # on which the solver's bound is tight
    *queries, other = lattice + 0.2 * rng.normal(size=(7, 36, 2))
    candidates = [other + step * shift for shift in rng.normal(size=(48, 2))]
    matrix = dasksim.pairwise(queries, candidates).distance.values
    found = dasksim.nearest(queries, candidates, k=2).distance.values
    np.testing.assert_allclose(found, np.sort(matrix)[:, :2], rtol=0, atol=1e-14)


def test_the_solver_gives_up_only_on_a_pair_that_is_beyond_its_cutoff(rng):
    lattice = np.indices((6, 6)).reshape(2, -1).T
    sets = dasksim.from_arrays(lattice + 0.2 * rng.normal(size=(12, 36, 2)))
    block, (rows, columns) = sets.source.block(np.arange(12)), np.triu_indices(12, 1)
    pairs = solvers.prepare(block, block, metrics.resolve("euclidean"), "native")
    truth = pairs.solve(rows, columns)[0].copy()
    assert np.isinf(pairs.solve(rows, columns, 0.99 * truth)[0]).any()
    np.testing.assert_array_equal(pairs.solve(rows, columns, truth)[0], truth)
