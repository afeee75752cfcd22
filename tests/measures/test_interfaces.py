"""Every call that compares sets takes every measure, and says which one its result holds."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import dasksim
from dasksim import PointSet, learn, measures, metrics, stats
from dasksim.cli import main
from dasksim.errors import InputError
from tests.measures.oracles import around, matrix

NAMES = {
    "kantorovich": "kantorovich",
    "wasserstein(p=2)": "wasserstein(p=2.0)",
    "energy-movers(R=0.4, beta=2)": "energy-movers(R=0.4, beta=2.0)",
    "partial(mass=0.9)": "partial(mass=0.9)",
}
PERIODS = [None, 2 * math.pi]
AZIMUTH = metrics.Periodic(PERIODS)
each_kind = pytest.mark.parametrize("measure", NAMES)


@pytest.fixture
def events(rng):
    sets = [PointSet(3 * rng.normal(size=(n, 2)), rng.random(n)) for n in (1, 5, 12, 30, 9)]
    return dasksim.from_arrays(sets, names=list("abcde"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def oracle(measure, sets):
    return matrix(measure, sets, sets, around(PERIODS)) * (1 - np.eye(len(sets)))


@each_kind
def test_functions_agree(measure, events, tmp_path):
    options, expected = {"measure": measure, "metric": AZIMUTH}, oracle(measure, events)
    found = dasksim.compare(events[1], events[3], **options)
    assert found.lower == found.distance == found.upper == pytest.approx(expected[1, 3], rel=1e-9)
    assert found.measure == NAMES[measure]
    stored = dasksim.pairwise_to_zarr(events, store=tmp_path / "out.zarr", **options)
    for result in dasksim.pairwise(events, **options), stored:
        assert_allclose(result.distance, expected, rtol=1e-9)
        assert result.attrs["measure"] == NAMES[measure]
    near = dasksim.nearest(events, k=2, **options).compute()
    assert_allclose(near.distance, np.sort(expected)[:, 1:3], rtol=1e-9)
    assert_allclose(learn.DistanceTransformer(**options).fit_transform(events), expected, rtol=1e-9)
    assert dasksim.estimate(events, **options).pairs == 10


def test_workers_agree(events, client):
    for measure in NAMES:
        found = dasksim.pairwise(events, measure=measure, metric=AZIMUTH).distance.values
        assert_allclose(found, oracle(measure, events), rtol=1e-9)


@each_kind
def test_commands_agree_and_verify(measure, events, run):
    events.to_zarr("sets.zarr")
    events[1:2].to_zarr("b.zarr"), events[3:4].to_zarr("d.zarr")
    options = "--measure", measure, "--metric", AZIMUTH.spec
    found = json.loads(run("compare", "b.zarr", "d.zarr", "--json", *options))
    assert found["distance"] == pytest.approx(oracle(measure, events)[1, 3], rel=1e-9)
    assert found["measure"] == NAMES[measure]
    assert NAMES[measure] in run("compare", "b.zarr", "d.zarr", *options)
    run("pairwise", "sets.zarr", "-o", "out.zarr", *options)
    assert "20 pairs agree, 0 disagree" in run("verify", "out.zarr")


def test_files_and_plots_name_their_measure(events, run):
    from matplotlib.figure import Figure

    from dasksim import plot

    events.to_zarr("sets.zarr")
    name, option = "wasserstein(p=2.0)", ("--measure", "wasserstein(2)")
    run("pairwise", "sets.zarr", "-o", "out.zarr", *option)
    run("pairwise", "sets.zarr", "-o", "d.csv", *option)
    run("export", "out.zarr", "-o", "long.csv", "--long")
    run("export", "out.zarr", "-o", "e.csv")
    assert {pd.read_csv(f"{file}.csv", index_col=0).index.name for file in "de"} == {name}
    assert set(pd.read_csv("long.csv").measure) == {name}
    assert name in run("nearest", "sets.zarr", "-k", "1", *option)
    for result in dasksim.open_result("out.zarr"), dasksim.pairwise(events, measure=name).distance:
        assert plot.matrix(result, ax=Figure().add_subplot()).child_axes[0].get_ylabel() == name
        for draw in plot.dendrogram, plot.embedding:
            assert name in draw(result, ax=Figure().add_subplot()).get_xlabel()


@each_kind
def test_statistics_tell_shifted_samples_apart(measure, rng):
    sets = [rng.normal(size=(20, 2)) + 3 * (k > 3) for k in range(8)]
    assert stats.two_sample_test(sets[0], sets[7], measure=measure).pvalue < 0.01
    assert stats.group_test(sets, by=list("aaaabbbb"), measure=measure).pvalue < 0.05
    result = stats.corrected(sets, measure=measure)
    assert result.distance[0, 7] > 3 * abs(result.distance[0, 1])
    assert result.attrs["measure"] == NAMES[measure]


def test_a_store_is_solved_again_for_a_tighter_tolerance(rng, run):
    sets = dasksim.from_arrays([rng.normal(size=(3300, 2)) + k for k in (0, 1)]).to_zarr("s.zarr")
    rough = dasksim.pairwise_to_zarr(
        sets, store="out.zarr", measure="emd", tolerance=0.05
    ).compute()
    exact = dasksim.pairwise_to_zarr(sets, store="out.zarr", measure="emd", tolerance=0).compute()
    assert rough.lower[0, 1] < exact.lower[0, 1] == exact.upper[0, 1] < rough.upper[0, 1]


def test_verify_finds_a_wrong_value(events, run, monkeypatch):
    events.to_zarr("sets.zarr")
    with monkeypatch.context() as patch:
        patch.setattr(
            measures.transport.Partial, "distance_of", lambda _, roots, amounts: roots * 1.000001
        )
        run("pairwise", "sets.zarr", "-o", "out.zarr", "--measure", "partial(0.5)")
    assert "POT finds" in run("verify", "out.zarr", status=1)


def test_the_other_measures_compare_one_pair_too():
    found = dasksim.compare([0, 1], [0, 4], measure="hausdorff")
    assert (found.distance, found.measure) == (3, "hausdorff")
    assert math.isnan(found.kantorovich)
    assert dasksim.compare([0, 1], [0, 4], measure="Similarity_Distance").naive == 2


def test_the_settings_of_kantorovich_are_those_that_stores_hold():
    settings = {"measure": "kantorovich", "metric": "euclidean", "solver": "native"}
    assert measures.resolve("kantorovich").attrs == settings


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("EMD", "wasserstein(p=1.0)"),
        ("Wasserstein(2)", "wasserstein(p=2.0)"),
        ("energy mover's (r=2)", "energy-movers(R=2.0, beta=1.0)"),
        ("energy_movers(0.4, 2)", "energy-movers(R=0.4, beta=2.0)"),
    ],
)
def test_spellings(text, name):
    assert measures.resolve(text).attrs["measure"] == name
    assert measures.resolve(name).attrs["measure"] == name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "wasserstien"}, "Did you mean 'wasserstein'"),
        ({"measure": "w2"}, r"Did you mean 'wasserstein\(p=2\)'"),
        ({"measure": "energy"}, "Did you mean 'energy-movers'"),
        ({"measure": "wasserstein(p=0.5)"}, "p must be a number from 1 to 64"),
        ({"measure": "wasserstein(p=inf)"}, "p must be"),
        ({"measure": f"wasserstein(p={10**400})"}, "p must be"),
        ({"measure": "wasserstein(q=2)"}, r"wasserstein\(p=NUMBER\)"),
        ({"measure": "partial"}, "mass is missing"),
        ({"measure": "partial(mass=0)"}, "mass is 0.0"),
        ({"measure": "partial(mass=90)"}, "mass is 90.0"),
        ({"measure": "energy-movers(R=0)"}, "R must be positive"),
        ({"measure": "energy-movers(beta=-1)"}, "beta must be"),
        ({"measure": "energy-movers", "tolerance": 0.01}, "would ignore tolerance"),
        ({"metric": "periodic([None, 0])"}, "period of coordinate 1 must be a positive"),
        ({"metric": "periodic(-1)"}, "period must be a positive"),
        ({"metric": "periodic([1, 2, 3])"}, "have 2 coordinates"),
        ({"metric": "periodic({'phi': 1})"}, "no column names"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        dasksim.distance([[0, 1]], [[1, 2]], **options)


@pytest.mark.parametrize("measure", ["energy-movers", "partial(0.9)", "kantorovich"])
def test_huge_pairs_are_refused_where_there_is_no_tolerance(measure):
    points = np.zeros((450_000, 2))
    for call in dasksim.distance, lambda a, b, **given: dasksim.pairwise([a, b], **given):
        with pytest.raises(InputError, match=r"past the limit of .*subsample"):
            call(points, points, measure=measure)


def test_periods_follow_the_names_of_columns():
    a = PointSet([[359, 0]], columns=["Phi", "y"])
    b = PointSet([[4, 722]], columns=["y", "Phi"])
    for pair in (a, b), (b, a):
        assert dasksim.distance(*pair, metric=metrics.Periodic({"phi": 360}), measure="emd") == 5


def test_no_digit_is_lost_across_the_seam():
    x, y = 0.5 - 2.0**-54, -0.5 + 2.0**-53
    assert dasksim.distance([x], [y], metric="periodic(1)", measure="emd") == 3 * 2.0**-54


@pytest.mark.parametrize("p", [1, 2, 3])
def test_large_pairs_are_bounded_in_the_units_of_the_distance(p, rng):
    x, y = 100 * rng.normal(size=(3300, 3)), 100 * rng.normal(size=(3400, 3)) + [80, 0, 0]
    options = {"measure": f"wasserstein({p})", "tolerance": 0.03}
    exact = dasksim.distance(x, y, measure=options["measure"], tolerance=0)
    found = dasksim.compare(x, y, **options)
    assert found.lower * (1 - 1e-12) <= exact <= found.upper * (1 + 1e-12) < 1.5 * exact
    assert found.lower <= found.distance <= found.upper
    result = dasksim.pairwise([x, y], **options).compute()
    for name in "distance", "lower", "upper":
        assert_allclose(result[name], getattr(found, name) * (1 - np.eye(2)), rtol=1e-12)


def test_bounds_for_hyperclusters_hold_for_the_original_sets(rng):
    x, y = rng.normal(size=(300, 2)), rng.normal(size=(400, 2)) + 1
    a, b = (dasksim.hypercluster(points, clusters=20) for points in (x, y))
    for measure in "emd", "wasserstein(2)":
        found = dasksim.compare(a, b, measure=measure)
        assert 0 < found.lower < dasksim.distance(x, y, measure=measure) < found.upper
        near = dasksim.nearest(dasksim.hypercluster([x, y], clusters=20), k=1, measure=measure)
        assert (near.lower < near.upper).all()


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "periodic(5)"])
@pytest.mark.parametrize(
    "measure",
    [*NAMES, "wasserstein(3)", "energy-movers", "energy-movers(beta=0.5)", "partial(mass=0.5)"],
)
def test_nearest_is_exhaustive_search(measure, metric, rng):
    sizes = rng.integers(1, 30, 60)
    points = [rng.normal(size=(n, 2)) * rng.random() + rng.normal(size=2) for n in sizes]
    weights = [rng.dirichlet(np.ones(n)) * rng.uniform(1, 1.3) for n in sizes]
    sets = dasksim.from_arrays([*points, points[3]], [*weights, weights[3]])
    whole = dasksim.pairwise(sets, measure=measure, metric=metric).distance.values
    np.fill_diagonal(whole, np.inf)
    near = dasksim.nearest(sets, k=3, measure=measure, metric=metric).compute()
    assert_allclose(near.distance, np.sort(whole)[:, :3], rtol=1e-12)
    assert_array_equal(np.take_along_axis(whole, near["index"].values, 1), np.sort(whole)[:, :3])
