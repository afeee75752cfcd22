import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, permutation_test, wasserstein_distance

import dasksim
from dasksim import PointSet, stats
from dasksim.errors import InputError


def test_agrees_with_every_deal_by_scipy(rng):
    a, b = rng.normal(size=4), rng.normal(1, size=7)
    expected = permutation_test((a, b), wasserstein_distance, alternative="greater")
    found = stats.two_sample_test(a, b, measure="kantorovich")
    assert found.statistic == pytest.approx(expected.statistic)
    assert found.pvalue == pytest.approx(expected.pvalue, rel=0.3, abs=0.01)
    assert found.floor == pytest.approx(expected.null_distribution.mean(), rel=0.1)


@pytest.mark.parametrize("weighted", [False, True])
def test_unequal_counts_are_no_difference(rng, weighted):
    def sample(n):
        return PointSet(rng.normal(size=(n, 5)), rng.random(n) / n if weighted else None)

    found = [stats.two_sample_test(sample(6), sample(60), permutations=49) for _ in range(30)]
    assert kstest([each.pvalue for each in found], "uniform").pvalue > 0.01


def test_a_difference_is_found_with_columns_matched_by_name(rng):
    a, b = (pd.DataFrame(rng.normal([0, 9], size=(n, 2)), columns=["x", "y"]) for n in (20, 100))
    same = stats.two_sample_test(a, b[["y", "x"]])
    assert same.statistic == pytest.approx(dasksim.distance(a, b))
    assert same.pvalue == 100 / same.permutations > 0.1
    assert stats.two_sample_test(a + 1, b, permutations=199).pvalue == 1 / 200


def test_large_sets_are_cut():
    found = stats.two_sample_test(np.arange(500), np.arange(300_000), permutations=3)
    assert found.sizes == (500, 2000)
    assert stats.two_sample_test(range(5), range(50), size=9, permutations=3).sizes == (5, 9)


def test_counts_decide_how_sure_it_is():
    def pvalue(scale):
        a, b = (PointSet([0, 1], scale * np.array(counts)) for counts in ([4, 6], [6, 4]))
        return stats.two_sample_test(a, b, weights="counts", permutations=199).pvalue

    assert pvalue(1) > 0.3
    assert pvalue(50) == 1 / 200


def test_one_point_is_too_few():
    with pytest.raises(InputError, match="set 'b' has 1"):
        stats.two_sample_test([1, 2, 3], [4])
