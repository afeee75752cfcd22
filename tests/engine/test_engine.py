from os import getpid
from time import monotonic

import dask
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dasksim
from dasksim.core.config import Settings
from dasksim.engine.execute import run_tiles
from dasksim.engine.graph import TileGraph
from dasksim.engine.job import Job
from dasksim.engine.tiling import Planner
from dasksim.neighbors.search import SetSearch
from tests.engine.helpers import Gap, ragged, tiles


def graph_of(sets, others, measure, salt=None):
    sources = (
        None if side is None else dasksim.from_arrays(side).source for side in (sets, others)
    )
    job = Job(*sources, measure)
    return TileGraph(job, job.planner.grid(), salt)


def planner_of(counts, others=None, settings=Settings(0.5, 2**25, None)):  # noqa: B008
    return Planner(
        (np.array(counts), np.array(counts if others is None else others)),
        lambda n, m: 1e-6 + 1e-8 * n * m,
        mirrored=others is None,
        point_bytes=24,
        pair_bytes=40,
        settings=settings,
    )


def parts_of(planner):
    grid = planner.grid()
    return [part for index in grid for part in planner.split(grid.rect(*index))]


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("zero_diagonal", [True, False])
@pytest.mark.parametrize("time", ["1s", "10ms"])
def test_shortcuts_follow_the_declared_properties(rng, symmetric, zero_diagonal, time):
    sets, measure = ragged(rng, 11), Gap(symmetric, zero_diagonal)
    with tiles(4, time):
        matrix = graph_of(sets, None, measure).matrices()["distance"].compute()
    np.testing.assert_array_equal(matrix, measure.matrix(sets))
    assert sorted(measure.asked) == [
        (i, j)
        for i in range(11)
        for j in range(11)
        if not (symmetric and i > j) and not (zero_diagonal and i == j)
    ]


def test_deferred_pairs_come_from_the_measures_own_tasks(rng):
    sets, measure = ragged(rng, 11), Gap(deferred_from=50)

    with tiles(4, "10ms"):
        matrix = graph_of(sets, None, measure).matrices()["distance"].compute()
    counts = np.array([len(points) for points in sets])
    deferred = np.outer(counts, counts) >= 50
    np.testing.assert_array_equal(matrix, np.where(deferred, -1, measure.matrix(sets)))
    assert not any(deferred[pair] for pair in measure.asked)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("cross", [True, False])
@pytest.mark.parametrize(("side", "k"), [(1, 3), (6, 4), (6, 19), (50, 1)])
def test_a_search_breaks_ties_by_index(rng, symmetric, cross, side, k):
    sets, others = ([rng.integers(5, size=(1, 1)) * 1.0 for _ in range(n)] for n in (20, 23))
    others, measure = others if cross else None, Gap(symmetric)
    with tiles(side):
        (best,) = dask.compute(SetSearch(graph_of(sets, others, measure, salt=k), k, {}).lazy())
    matrix = measure.matrix(sets, others)
    if not cross:
        np.fill_diagonal(matrix, np.inf)
    np.testing.assert_array_equal(best["index"], matrix.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(best["distance"], np.sort(matrix, axis=1)[:, :k])


counts = st.lists(st.integers(1, 10) | st.integers(1, 10**5), min_size=1, max_size=25)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(counts, st.none() | counts, st.floats(1e-5, 10), st.integers(100, 10**7))
def test_parts_cover_each_pair_once(rows, columns, time, size):
    planner = planner_of(rows, columns, Settings(time, size, None))
    covered = np.zeros(planner.whole.shape, int)
    for part in (parts := parts_of(planner)):
        covered[part.within()] += 1
    wanted = np.ones_like(covered) if columns else np.triu(np.ones_like(covered))
    np.testing.assert_array_equal(covered * wanted, wanted)
    assert sum(map(planner.pairs, parts)) == wanted.sum()


@pytest.mark.parametrize(
    "sizes",
    [
        [10_000] * 5,
        [10] * 20_000,
        [10] * 500 + [10_000] * 6 + [10] * 500,
        np.sort(np.random.default_rng(0).lognormal(5, 1, 2000)).astype(int) + 1,
    ],
)
def test_no_task_is_heavy_unless_it_is_one_pair(sizes):
    planner = planner_of(sizes)
    parts = parts_of(planner)
    assert 15 <= len(parts) <= 5000
    assert all(planner.seconds(part) <= 0.75 or part.shape == (1, 1) for part in parts)


def test_a_few_queries_read_bounded_blocks():
    planner = planner_of([3], [1000] * 100_000, Settings(100, 2**25, None))
    assert max(planner.columns.nbytes(part.columns) for part in parts_of(planner)) <= 1.5 * 2**25


@pytest.mark.parametrize("on_cluster", [False, True])
def test_tiles_with_very_slow_pairs_start_first(request, on_cluster):
    sets = [np.zeros((count, 1)) for count in [2] * 7 + [3000] + [2] * 32]
    with tiles(1):
        graph = graph_of(sets[:1], sets, Gap())
    refs = {
        index: graph.add("tile", index, lambda: (getpid(), monotonic())) for index in graph.grid
    }
    work, started = {index: graph.job.work(graph.grid.rect(*index)) for index in refs}, {}
    scheduler = request.getfixturevalue("client") if on_cluster else "synchronous"
    with dask.config.set(scheduler=scheduler):
        run_tiles(graph, refs, work, started.__setitem__, False)
    assert started[0, 7] == min(start for start in started.values() if start[0] == started[0, 7][0])
