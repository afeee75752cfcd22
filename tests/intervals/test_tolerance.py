import pickle
import time

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from scipy.spatial.distance import cdist, squareform

import dasksim
from dasksim import PointSet, metrics
from dasksim.api import pair
from dasksim.cells import survey
from dasksim.errors import InputError, ToleranceError, ToleranceWarning
from dasksim.intervals import policy, stages, tasks
from dasksim.intervals.pointwise import indexing, levels
from dasksim.intervals.pointwise import stages as pointwise
from tests.oracle import reference

FIELDS = "distance", "kantorovich", "naive", "lower", "upper"


def values(found):
    return [float(getattr(found, name)) for name in FIELDS]


def assert_proves(found, exact, tolerance):
    assert np.all(found.lower <= exact.distance + 1e-10)
    assert np.all(exact.distance <= found.upper + 1e-10)
    assert np.all(found.distance - found.lower <= tolerance)
    assert np.all(found.upper - found.distance <= tolerance)
    assert np.all(abs(found.naive - exact.naive) <= 0.1 * exact.naive)


@pytest.fixture
def low_limits(monkeypatch):
    """Sets of a few hundred points are bounded, and those over a thousand are read in parts."""
    for module in policy, pair:
        monkeypatch.setattr(module, "ALWAYS_EXACT", 10**5)
    monkeypatch.setattr(survey, "_FEWEST_ROWS", 1000)


@pytest.fixture
def no_exact(monkeypatch):
    monkeypatch.setattr(policy.Policy, "limit", lambda self, dims: 10**6)


def test_auto_is_exact_up_to_20_000_points_a_side_and_on_a_line(rng):
    auto = policy.Policy(metrics.resolve("euclidean"))
    assert auto.threshold(2) == 20_000**2
    x, y = rng.normal(size=(2, 30_000, 2))
    on_a_line, in_a_plane = dasksim.compare(x[:, 0], y[:, 0] + 1), dasksim.compare(x, y + 1)
    assert on_a_line.lower == on_a_line.upper
    assert 0 < in_a_plane.upper - in_a_plane.lower <= 0.02


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "mahalanobis", "haversine"])
@pytest.mark.parametrize("resident", [True, False])
def test_a_tolerance_is_met_without_an_exact_solve(
    metric, resident, rng, low_limits, no_exact, monkeypatch
):
    monkeypatch.setattr(policy, "_RESIDENT_POINTS", 10**6 if resident else 1000)
    x, y = rng.normal(size=(2500, 2)), rng.normal(size=(1500, 2)) * [1.5, 1] + 0.5
    a = PointSet(x, rng.random(2500))
    metric = metrics.Mahalanobis.fit(y) if metric == "mahalanobis" else metric
    found = dasksim.compare(a, y, metric=metric, tolerance=0.02)
    monkeypatch.undo()
    assert found.lower < found.upper
    assert_proves(found, dasksim.compare(a, y, metric=metric, tolerance=0), 0.02)


@pytest.mark.parametrize("counts", [(6000, 5000), (6000, 40)])
def test_a_pair_too_large_to_hold_is_solved_a_shard_at_a_time(
    counts, rng, low_limits, no_exact, monkeypatch
):
    monkeypatch.setattr(policy, "_RESIDENT_POINTS", 1000)
    monkeypatch.setattr(levels, "SHARD_POINTS", 1500)
    monkeypatch.setattr(policy.Policy, "limit", lambda self, dims: 10**5)
    monkeypatch.setattr(pointwise, "_SEARCHED_VALUES", 15_000)
    x, y = rng.normal(size=(counts[0], 5)), rng.normal(size=(counts[1], 5)) + 0.3
    found = dasksim.compare(x, y, tolerance=0.01)
    assert values(dasksim.compare(y, x, tolerance=0.01)) == values(found)
    monkeypatch.undo()
    assert_proves(found, dasksim.compare(x, y), 0.01)


@pytest.mark.parametrize(
    ("dims", "metric"),
    [
        (3, "cityblock"),
        (10, "euclidean"),
        (30, "sqeuclidean"),
        (7, "cosine"),
        (4, "minkowski(p=0.5)"),
        (40, "hamming"),
    ],
)
def test_overlapping_sets_are_proven_in_any_dimension(
    dims, metric, rng, low_limits, no_exact, monkeypatch
):
    x, y = rng.standard_t(4, (2100, dims)), rng.standard_t(4, (1700, dims)) + 0.2
    x, y = (x > 0, y > 0) if metric == "hamming" else (x, y)
    a = PointSet(x, rng.lognormal(size=len(x)))
    found = dasksim.compare(a, y, metric=metric, tolerance=0.01)
    monkeypatch.undo()
    exact = dasksim.compare(a, y, metric=metric, tolerance=0)
    assert found.lower < exact.distance < found.upper <= found.lower + 0.02
    assert found.kantorovich_lower < exact.kantorovich < found.kantorovich_upper
    assert found.kantorovich_lower <= found.kantorovich <= found.kantorovich_upper


def test_a_tighter_tolerance_takes_more_rounds(rng, low_limits, no_exact):
    x, y = rng.normal(size=(2500, 8)), rng.normal(size=(2200, 8))
    found = dasksim.compare(x, y, tolerance=0.002)
    assert found.lower < reference(x, y)[0] < found.upper <= found.lower + 0.004


def test_a_comparison_is_five_values_with_bounds_on_the_cost(rng, low_limits, no_exact):
    x = rng.normal(size=(1500, 6))
    found = dasksim.compare(x, x + np.eye(6)[0] * 10, tolerance=0.05)
    assert list(found) == values(found)
    assert found.kantorovich_lower <= 10 <= found.kantorovich_upper
    assert "kantorovich_lower=" in repr(pickle.loads(pickle.dumps(found)))
    names = "kantorovich_lower", "kantorovich_upper"
    sets = [x, x + np.eye(6)[0] * 10, x[:9]]
    matrix = dasksim.pairwise(sets, tolerance=0.05, variables=["kantorovich", *names]).compute()
    assert [matrix[name][0, 1] for name in names] == [getattr(found, name) for name in names]
    assert all(matrix[name][0, 2] == matrix.kantorovich[0, 2] for name in names)


@pytest.mark.parametrize(("largest", "error"), [(10**7, 1e-12), (0, 0.02)])
def test_the_naive_cost_on_the_diagonal_is_computed_or_else_sampled(
    largest, error, rng, low_limits, monkeypatch
):
    monkeypatch.setattr(stages, "AUTO_EXACT", largest)
    x = rng.normal(size=(1500, 5))
    found = dasksim.pairwise([x], tolerance=0.01).compute().squeeze()
    assert found.distance == found.upper == 0
    assert found.naive.item() == pytest.approx(cdist(x, x).mean(), rel=error)


def test_a_set_is_at_zero_from_a_shuffled_copy(rng, low_limits):
    x = rng.normal(size=(3000, 2))
    found = dasksim.compare(x, rng.permutation(x), tolerance=0.05)
    assert found.lower == found.distance == 0


def test_a_pair_that_no_bound_settles_is_solved_exactly(rng, low_limits):
    x, y = rng.normal(size=(2, 1200, 10))
    found, exact = (dasksim.compare(x, y, tolerance=t) for t in (0.001, 0))
    assert values(found) == values(exact)


def test_past_the_limit_it_is_refused_with_an_interval(rng, low_limits, no_exact):
    x, y = rng.normal(size=(2, 1300, 10))
    message = r"set 'a' against set 'b': d_S is proven to lie in \[0\.\d+, 0\.\d+\]"
    with pytest.raises(ToleranceError, match=message) as caught:
        dasksim.compare(x, y, tolerance=1e-6)
    advised = float(str(caught.value).split("a tolerance of about ")[1].split(",")[0])
    assert dasksim.compare(x, y, tolerance=advised).upper < 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": "yule"}, ToleranceError, "triangle inequality"),
        ({"tolerance": 0}, ValueError, "limit"),
    ],
)
def test_what_cannot_be_approximated_is_refused_before_any_reading(options, error, message):
    never = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (10**7, 2), float)
    with pytest.raises(error, match=message):
        dasksim.distance(never, never + 1, **options)
    with pytest.raises(error, match=message):
        dasksim.pairwise([never, never + 1], **options)


def test_a_matrix_of_small_and_large_sets(rng, low_limits, tmp_path):
    sizes = 30, 400, 2500, 600, 1500
    sets = dasksim.from_arrays([rng.normal(size=(n, 2)) + k / 2 for k, n in enumerate(sizes)])
    found = dasksim.pairwise(sets, tolerance=0.03).compute()
    assert_proves(found, dasksim.pairwise(sets, tolerance=0).compute(), 0.03)
    assert (found.lower < found.upper).values[1:, 1:].sum() == 12
    assert squareform(found.distance.values).shape == (10,)
    assert found.attrs["failure_probability"] < 1e-9

    with dask.config.set({"dasksim.tile-side": 2}):
        stored = dasksim.pairwise_to_zarr(sets, store=tmp_path / "out.zarr", tolerance=0.03)
        few = dasksim.pairwise(sets[::-1], tolerance=0.03, variables="distance").compute()
    assert stored.compute().equals(found)
    np.testing.assert_allclose(few.distance[::-1, ::-1], found.distance, rtol=0, atol=1e-12)
    alone = dasksim.compare(sets[4], sets[2], tolerance=0.03)
    assert values(alone) == values(found.isel(set=2, other=4))
    near = dasksim.nearest(sets, k=1, tolerance=0.03).compute()
    expected = found.distance.where(found.set != found.other).min("other")
    np.testing.assert_allclose(near.distance[:, 0], expected, rtol=0, atol=0.03)


def test_a_settled_pair_reads_nothing_more(rng, low_limits, tmp_path, monkeypatch):
    x = rng.normal(size=(3000, 2))
    sets = dasksim.from_arrays([x, x + 30]).to_zarr(tmp_path / "sets.zarr")
    reads, load = [], survey.SetPart.load
    monkeypatch.setattr(survey.SetPart, "load", lambda *args: reads.append(1) or load(*args))
    monkeypatch.setattr(stages, "as_one_set", None)
    lazy = dasksim.pairwise(sets[:1], sets[1:], tolerance=0.01)
    assert not reads
    lazy.compute()
    assert len(reads) == 2 * 2 * 3  # two passes over two sets of three parts


def test_one_pair_uses_every_worker_and_gives_the_same_answer(rng, tmp_path, client):
    from distributed import get_task_stream

    x, y = rng.normal(size=(2, 270_000, 2))
    y[::3] += 1
    with dask.config.set(scheduler="sync"):
        expected = dasksim.compare(x, y)
        sets = dasksim.from_arrays([x, y]).to_zarr(tmp_path / "sets.zarr")
    with get_task_stream(client) as stream:
        found = dasksim.pairwise(sets[1:], sets[:1]).compute()
    assert values(found.squeeze()) == values(expected)
    assert len({task["worker"] for task in stream.data if "dasksim" in str(task["key"])}) == 2
    plain = zarr.create_array(tmp_path / "x.zarr", data=x, chunks=(50_001, 2))
    persisted = da.from_array(y, chunks=(99_999, 2)).persist()
    assert values(dasksim.compare(plain, persisted)) == values(expected)


def test_points_that_change_between_passes_are_refused(low_limits, monkeypatch):
    monkeypatch.setattr(policy, "_RESIDENT_POINTS", 1000)
    chunk = dask.delayed(lambda: np.random.default_rng().normal(size=(1000, 2)))
    restless = da.concatenate([da.from_delayed(chunk(), (1000, 2), float) for _ in range(3)])
    with pytest.raises(InputError, match="read again"):
        dasksim.distance(restless, np.eye(2).repeat(99, axis=0), tolerance=0.01)


def test_blocks_may_be_solved_by_pot(rng, low_limits):
    x, y = rng.normal(size=(2, 800, 2))
    found = dasksim.compare(x, y + 1, tolerance=0.02, solver="pot")
    assert found.lower < found.upper
    assert_proves(found, dasksim.compare(x, y + 1), 0.02)


@pytest.mark.parametrize("many", [0, 128])  # pairs in turn within a task, or each shared out
def test_a_pair_that_falls_short_costs_no_other(
    many, rng, low_limits, no_exact, monkeypatch, tmp_path
):
    monkeypatch.setattr(tasks, "_MANY_PAIRS", many)
    x, y = rng.normal(size=(2, 1300, 10))
    sets = dasksim.from_arrays({"small": x[:20], "left": x, "right": y})
    with pytest.warns(ToleranceWarning, match="set 'left' against set 'right'"):
        found = dasksim.pairwise_to_zarr(
            sets, store=tmp_path / "out.zarr", tolerance=1e-6
        ).compute()
    assert np.argwhere(np.isnan(found.distance.values)).tolist() == [[1, 2], [2, 1]]
    assert found.lower[1, 2] < reference(x, y)[0] < found.upper[1, 2] < found.lower[1, 2] + 0.02


def test_a_cluster_tells_the_client_of_a_pair_that_falls_short(rng, client):
    small = dasksim.hypercluster(list(rng.normal(size=(2, 200, 3))), clusters=5)
    deadline = time.monotonic() + 60
    with pytest.warns(ToleranceWarning, match="hyperclusters prove only") as caught:  # noqa: PT031
        found = dasksim.pairwise(small, tolerance=0.001).compute()
        while not caught and time.monotonic() < deadline:
            time.sleep(0.01)
    assert np.isnan(found.distance[0, 1])


def test_a_matrix_sorts_each_set_into_cells_once(rng, low_limits, no_exact, monkeypatch):
    sorted_sets, sort = [], indexing.cell_orders
    monkeypatch.setattr(indexing, "cell_orders", lambda *args: sorted_sets.append(1) or sort(*args))
    dasksim.pairwise(list(rng.normal(size=(4, 1300, 8))), tolerance=0.02).compute()
    assert len(sorted_sets) == 4
