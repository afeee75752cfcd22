"""Lines, outliers and lattices: right answers, and work that stays in proportion."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dasksim import PointSet, compare
from dasksim.solvers import basis, geometry, lattice, threads
from tests.oracle import reference, shares
from tests.solver.degenerate import FAMILIES, degenerate, ordinary
from tests.solver.problems import certify


@pytest.fixture
def pivots(monkeypatch):
    """A list that grows by the pivots of each kernel call."""
    made, pivot_arcs = [], basis.network.pivot_arcs

    def counted(*arguments):
        outcome = pivot_arcs(*arguments)
        made.append(outcome[0])
        return outcome

    monkeypatch.setattr(basis.network, "pivot_arcs", counted)
    return made


def test_certificates_of_every_family(path):
    for seed in range(2 * len(FAMILIES)):
        certify(*degenerate(seed, 45)[1])


@pytest.mark.parametrize("family", FAMILIES)
def test_no_family_takes_many_pivots(family, pivots):
    certify(*degenerate(list(FAMILIES).index(family), 1100)[1])
    assert sum(pivots) < 2 * 30 * 2200  # two solves, and 30 for each point


@pytest.mark.parametrize("family", ["constant column", "line"])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock"])
def test_a_line_is_sorted_not_solved(rng, family, metric, pivots):
    x, y = FAMILIES[family](rng, *ordinary(rng, 1300, 900))
    certify(x, None, y, rng.random(900), metric)
    assert not pivots


def _grids(rng):
    for shape in (17, 23), (1, 9, 14), (7, 6, 5), (2, 90):
        cells = np.argwhere(np.ones(shape))
        yield cells * 1.0
        yield cells * rng.random(len(shape)) + 1e3
        yield np.exp(cells / 3)


@pytest.mark.parametrize("path", ["matrix-free"], indirect=True)
def test_cityblock_on_lattices(rng, path, monkeypatch):
    solved, solve = [], lattice._solve_grid
    monkeypatch.setattr(lattice, "_solve_grid", lambda *a: solved.append(1) or solve(*a))
    for points in _grids(rng):
        solved.clear()
        p, q = rng.random((2, len(points))) * (rng.random((2, len(points))) < 0.7)
        found = compare(PointSet(points, p), PointSet(points, q), metric="cityblock")
        assert found[:3] == pytest.approx(reference(points, points, p, q, "cityblock"), rel=1e-10)
        assert solved


def test_grid_potentials_are_feasible_when_refined(rng):
    """Otherwise a cycle of artificial arcs could carry any amount of flow at a gain."""
    excess, places = rng.integers(-99, 99, (31, 40)), [np.arange(k) * 2.0**44 for k in (31, 40)]
    excess[0, 0] -= excess.sum()
    potential = lattice._coarse_potentials(excess, places, basis.ignore)
    assert max(abs(np.diff(potential, axis=k)).max() for k in range(2)) <= 2**44 + 8


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "sqeuclidean", "cityblock"])
@pytest.mark.parametrize("path", ["matrix-free"], indirect=True)
def test_naive_cost_without_a_pass(rng, metric, path, monkeypatch):
    monkeypatch.setattr(lattice, "_CONVOLVED_ARCS", 0)
    points = np.argwhere(np.ones((25, 22))) / 8 + 1e6
    spike = np.r_[1.0, np.full(len(points) - 1, 1e-14)]
    for p, q in rng.random((2, len(points))), (spike, spike * rng.random(len(points))):
        expected = shares(p, len(p)) @ cdist(points, points, metric) @ shares(q, len(q))
        found = compare(PointSet(points, p), PointSet(points, q), metric=metric)
        assert found.naive == pytest.approx(expected, rel=1e-12, abs=0)


def test_threads_change_nothing(rng, monkeypatch):
    x, y = ordinary(rng, 1500, 1400)
    monkeypatch.setattr(geometry, "_WORK_A_THREAD", 1e4)
    found = []
    for count in 1, 3:
        monkeypatch.setattr(geometry, "thread_count", lambda count=count: count)
        found.append([compare(x, y, metric=metric) for metric in ("euclidean", "cityblock")])
    assert found[0] == found[1]


def test_only_a_lone_pair_on_the_main_thread_takes_more_cores(monkeypatch):
    monkeypatch.setattr("dask.system.cpu_count", lambda: 4)
    monkeypatch.setattr("multiprocessing.parent_process", lambda: None)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.thread_count() == 1
    with threads.alone():
        assert threads.spread(lambda *_: threads.thread_count(), range(2), 2) == [4, 1]
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
        assert threads.thread_count() == 2
