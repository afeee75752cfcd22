import dask
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import f_oneway, kstest

import dasksim
from dasksim import stats
from dasksim.errors import InputError
from tests.stats.cohorts import cohort, one_population


@pytest.fixture(scope="module")
def sets():
    return cohort()


# From vegan 2.7.5: the last term of adonis2(d ~ adjust + by, by = "terms", strata = strata).
# The first is also scikit-bio's permanova. With covariates vegan permutes in another way.
@pytest.mark.parametrize(
    ("model", "statistic", "r2", "df", "pvalue"),
    [
        (["arm"], 1.1924967535, 0.137186908125, (2, 15), 0.198),
        (["arm", None, "site"], 1.1924967535, 0.137186908125, (2, 15), 0.0885),
        (["arm", "site"], 1.12857864039, 0.114818210889, (2, 13), None),
        (["arm", "age"], 1.14221822105, 0.128883996583, (2, 14), None),
        (["arm", ["site", "age"]], 1.14368674693, 0.108173669973, (2, 12), None),
        (["linear(age)", "arm"], 1.29314516971, 0.0729570385775, (1, 14), None),
    ],
)
def test_agrees_with_vegan(sets, model, statistic, r2, df, pvalue):
    found = stats.group_test(sets, *model)
    assert (found.statistic, found.r2) == pytest.approx((statistic, r2), rel=1e-9)
    assert found.df == df
    assert pvalue is None or found.pvalue == pytest.approx(pvalue, abs=0.03)


def test_on_a_line_it_is_the_analysis_of_variance(rng):
    values, groups = rng.normal(size=60), np.arange(60) % 3
    found = stats.group_test(squareform(pdist(values[:, None])), groups, size="all")
    expected = f_oneway(*(values[groups == g] for g in range(3)))
    assert found.statistic == pytest.approx(expected.statistic)
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.02)


def test_sets_of_one_count_are_tested_on_their_exact_distances(sets):
    result = dasksim.pairwise(sets)
    found = stats.group_test(sets, "arm")
    np.testing.assert_allclose(found.distance, result.distance, atol=1e-12)
    assert stats.group_test(result, "arm").pvalue == found.pvalue


def test_unequal_counts_are_no_difference(rng):
    pvalues = []
    for seed in range(25):
        sets = one_population(rng, [12] * 4 + [120] * 6, arm=[0] * 4 + [1] * 6)
        pvalues.append(stats.group_test(sets, "arm", permutations=199, seed=seed).pvalue)
    assert kstest(pvalues, "uniform").pvalue > 0.01
    assert stats.group_test(sets, "arm", size="all").pvalue < 0.02


def test_sorted_rows_do_not_make_sets_of_one_count_alike(rng):
    arrays = [np.sort(rng.normal(size=2000)) for _ in range(8)]
    sets = [*arrays, *(rng.normal(size=20) for _ in range(8))]
    distances = stats.group_test(sets, [0] * 8 + [1] * 8).distance.values
    assert distances[:8, :8].mean() > 0.6 * distances[8:, 8:].mean()


@pytest.mark.parametrize("adjust", ["age", "site", ["age", "site"]])
def test_a_high_floor_costs_a_model_neither_its_level_nor_its_power(rng, adjust):
    def pvalue(effect):
        arm = np.arange(20) % 2
        frame = pd.DataFrame({"age": arm + rng.normal(size=20), "site": np.arange(20) % 6 < 3})
        known = frame[np.atleast_1d(adjust)]
        places = np.c_[known.astype(float), effect * arm] + 0.1 * rng.normal(
            size=(20, known.shape[1] + 1)
        )
        matrix = squareform(np.hypot(pdist(places), 10))
        options = {"size": "all", "permutations": 199, "seed": rng.integers(2**32)}
        return stats.group_test(matrix, arm, known, **options).pvalue

    assert kstest([pvalue(0) for _ in range(100)], "uniform").pvalue > 0.01
    assert max(pvalue(0.5) for _ in range(10)) < 0.02


def test_strata_find_an_effect_that_donors_hide(rng):
    labels = {"donor": np.arange(16) // 2, "treated": np.arange(16) % 2}
    shifts = 0.7 * labels["donor"] + 0.6 * labels["treated"]
    sets = dasksim.from_arrays([rng.normal(s, size=200) for s in shifts], labels=labels)
    assert stats.group_test(sets, "treated", measure="kantorovich").pvalue > 0.2
    assert stats.group_test(sets, "treated", strata="donor", measure="kantorovich").pvalue < 0.02


def test_the_order_of_sets_and_labels_changes_no_statistic(sets, rng):
    named = dasksim.from_arrays(list(sets), names=[f"s{n}" for n in range(18)], labels=sets.labels)
    arm = pd.Series(sets.labels["arm"], named.names)
    given = stats.group_test(named, "ARM", "age", size=10)
    shuffled = stats.group_test(named[rng.permutation(18)], arm, ["age"], size=10)
    assert shuffled.statistic == pytest.approx(given.statistic)


def test_numbers_are_levels_only_if_they_look_like_codes(sets):
    coded = sets.with_labels({"batch": np.arange(18) // 5, "years": np.arange(18) * 7 % 13})
    model = stats.group_test(coded, "arm", ["batch", "years"]).model
    assert model == "arm (3 levels), adjusted for batch (4 levels), years (linear)"
    assert "batch (linear)" in stats.group_test(coded, "arm", "linear(batch)").model


def test_large_sets_are_compared_in_several_draws(rng):
    found = stats.group_test(one_population(rng, [2500, 9000, 3000, 4000], 1), [0, 0, 1, 1])
    assert (found.size, found.distance.attrs["rounds"]) == (2499, 3)
    assert "no p below about 0.3" in repr(found)


def test_a_set_that_holds_the_others_back_is_named(rng):
    found = stats.group_test(one_population(rng, [5, *[60] * 11]), [0, 1] * 6)
    assert found.size == 5
    assert "set 0 holds all sets" in repr(found)


def test_identical_sets_do_not_differ():
    found = stats.group_test([[1, 2, 3]] * 6, [0, 1] * 3)
    assert (found.pvalue, found.statistic, found.r2) == (1, 0, 0)


@pytest.mark.parametrize("measure", ["kantorovich", "directed-hausdorff", "bhattacharyya"])
def test_other_measures(sets, measure):
    exact = dasksim.pairwise(sets, measure=measure).distance.values
    found = stats.group_test(sets, "arm", measure=measure, seed=3)
    np.testing.assert_allclose(found.distance, (exact + exact.T) / 2, atol=1e-9)


def test_the_coordinates_behind_a_difference(rng):
    arm = np.arange(12) % 2
    arrays = [rng.normal([0, a, 0, 0], [1, 1, 1 + a, 0], (100 + 900 * a, 4)) for a in arm]
    sets = dasksim.from_arrays(arrays, labels={"arm": arm}, columns=["same", "up", "wide", "flat"])
    table = stats.coordinate_test(sets, "arm")
    assert set(table.index[:2]) == set(table.index[table.adjusted < 0.05]) == {"up", "wide"}
    assert (table.adjusted >= table.pvalue).all()
    assert table.pvalue["flat"] == 1
    alone = stats.group_test(sets.select_columns(["up"]), "arm", measure="kantorovich")
    assert table.statistic["up"] == pytest.approx(alone.statistic)


def test_the_same_answer_on_a_cluster(rng, client, tmp_path):
    sets = one_population(rng, [30, 90, 200, 40, 55, 300], 3, arm=[0, 1] * 3)

    def everything(sets):
        pair = stats.two_sample_test(sets[0], sets[2])
        values = stats.group_test(sets, "arm").distance, *stats.corrected(sets).values()
        return [*pair[:3], pair.permutations, *np.concatenate([v.values.ravel() for v in values])]

    with dask.config.set({"scheduler": "synchronous", "dasksim.tile-side": 2}):
        expected = everything(sets)
    np.testing.assert_allclose(everything(sets.to_zarr(tmp_path / "s.zarr")), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: (s, "arm", s.labels["arm"] == "a", "arm"), "confounded with the strata.*pool"),
        (lambda s: (s, s.labels["site"] == "p", "site"), r"confounded with site \(3 levels\)"),
        (lambda s: (s, "age"), r"too few.*linear\(age\)"),
        (lambda s: (s, [1] * 18), "nothing to compare"),
        (lambda s: (s, "arms"), "no label 'arms'"),
        (lambda s: (s, "arm", "linear(site)"), "not all numbers"),
        (lambda s: (s, ["a", "b", None] * 6), "set 2 has no value"),
        (lambda s: (s, "arm", [1.5, np.nan] * 9), "set 1 has no value"),
        (lambda s: (s, [0, 1]), "18 sets but by has shape"),
        (lambda s: (s[:1], "arm"), "2 to 5,000 sets"),
        (lambda s: (stats.corrected(s[:6]), "arm"), "noisier for smaller sets"),
        (lambda s: (dasksim.pairwise([[1], [2], [3, 4], [5]]), [0, 1] * 2), "are 1 to 2"),
        (lambda s: (1 - np.eye(4), [0, 1] * 2), "are unknown"),
        (lambda s: (dasksim.pairwise(s, s[:3]), "arm"), "compared with itself"),
        (lambda s: ([[1, 2], [2], [3, 4], [5, 6]], [0, 1] * 2), "set 1 has 1"),
        (lambda s: (dasksim.hypercluster(s, clusters=3), "arm"), "pass the original sets"),
    ],
)
def test_refusals(sets, call, message):
    with pytest.raises(InputError, match=message):
        stats.group_test(*call(sets))


@pytest.mark.parametrize(
    "option",
    [{"size": 26}, {"size": 2.5}, {"size": "most"}, {"permutations": 0}, {"seed": None}],
    ids=str,
)
def test_bad_options(sets, option):
    with pytest.raises(InputError, match=next(iter(option))):
        stats.group_test(sets, "arm", **option)


@pytest.mark.parametrize("measure", ["wasserstein(p=2)", "energy-movers(R=3)", "partial(mass=0.9)"])
def test_transport_measures_see_a_shift_and_not_a_count(rng, measure):
    counts, shifts = [30, 300] * 6, np.repeat([0, 1.5], 6)
    arrays = [rng.normal(shift, size=(n, 2)) for n, shift in zip(counts, shifts, strict=True)]
    sets = dasksim.from_arrays(arrays, [rng.random(n) / n for n in counts])
    assert stats.group_test(sets, shifts, measure=measure).pvalue < 0.01
    assert stats.group_test(sets, "counts", measure=measure).pvalue > 0.05
    result = stats.corrected(sets[[0, 1, 7]], measure=measure)
    assert (result.distance > result.error).values[1].tolist() == [False, False, True]
    same, other = (
        stats.two_sample_test(sets[0], sets[n], measure=measure, permutations=99) for n in (1, 7)
    )
    assert other.pvalue == 0.01 < same.pvalue
