import itertools

import dask
import pytest

from dasksim import vectors
from dasksim.errors import InputError
from tests.metrics.catalogue import every_metric

CUBE = list(itertools.product([0, 1], repeat=3))


def test_the_cube_of_the_slides():
    assert vectors.tri_edge(CUBE) == (True, 1, pytest.approx(3**0.5))
    assert vectors.tri_edge(CUBE, metric="hamming") == (False, 1 / 3, 1)
    assert not vectors.tri_edge(CUBE, metric="hamming")


def test_equality_holds_despite_rounding():
    assert vectors.tri_edge([0.1, 0.2, 0.3])


@every_metric
def test_the_extremes_leave_out_only_equal_rows(case, rng):
    x = case.draw(rng, 12)[[*range(12), 0, 5]]
    table = case.oracle(x, x)
    with dask.config.set({"dasksim.tile-side": 5}):
        found = vectors.tri_edge(x, metric=case.metric)
    differ = (x[:, None] != x).any(axis=2)
    assert found[1:] == pytest.approx((table[differ].min(), table.max()), rel=1e-11)


def test_rows_that_are_all_equal_are_refused():
    with pytest.raises(InputError, match="two rows that differ"):
        vectors.tri_edge([[0.0], [-0.0]])
