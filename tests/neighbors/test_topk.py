import numpy as np
import pytest

from dasksim.neighbors.topk import merge, top_k


@pytest.mark.parametrize("k", [1, 4, 30, 50])
def test_merged_tiles_give_the_start_of_a_stable_sort(rng, k):
    distances = rng.choice([0, 0.25, 0.5, np.inf], (9, 37))
    values = np.stack([distances, rng.random(distances.shape)])
    spans = np.split(np.arange(37), [3, 20])[::-1]
    best = merge([top_k(values[:, :, span], span, k) for span in spans], k)
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(best.index, order)
    np.testing.assert_array_equal(best.values, np.take_along_axis(values, order[None], axis=2))


def test_an_unproven_pair_that_might_be_a_neighbour_is_shown():
    distance, lower = [0.3, np.nan, 0.1, np.nan], [0.3, 0.2, 0.1, 0.6]
    best = top_k(np.array([[distance], [lower]]), np.arange(4), 3)
    assert best.index.tolist() == [[2, 1, 0]]
    assert np.isnan(best.values[0, 0, 1])
