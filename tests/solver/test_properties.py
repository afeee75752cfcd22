"""Seeded properties of exact solves."""

import numpy as np
import pytest

from dasksim import PointSet, compare, solvers
from dasksim.core.block import Block, offsets_of
from dasksim.metrics import resolve
from dasksim.solvers.native import NativePairs
from tests.oracle import reference
from tests.solver.problems import certify, problem


def test_certificates(path):
    for seed in range(600 if path == "compiled loop" else 120):
        certify(*problem(seed))


def test_certificates_of_larger_problems():
    for seed in range(1000, 1040):
        certify(*problem(seed, largest=1500))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "sqeuclidean"])
def test_invariances(seed, metric, path):
    rng = np.random.default_rng(seed)
    (x, y), (p, q) = rng.normal(size=(2, 40, 1 + seed)), rng.random((2, 40))
    order, offset = rng.permutation(40), 100 * rng.normal(size=1 + seed)

    def ratio(x, p, y, q):
        return compare(PointSet(x, p), PointSet(y, q), metric=metric).distance

    expected = ratio(x, p, y, q)
    assert expected == pytest.approx(reference(x, y, p, q, metric)[0], abs=1e-12)
    assert ratio(x[order], p[order], y, q) == expected
    for changed in (y, q, x, p), (7 * x, p, 7 * y, 3 * q), (x + offset, p, y + offset, q):
        assert ratio(*changed) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "hamming"])
def test_a_cutoff_drops_only_pairs_above_it(rng, metric):
    counts = rng.integers(20, 90, size=30)
    odds = np.repeat(rng.random((30, 8)), counts, axis=0)
    points = (rng.random(odds.shape) < odds).astype(float)
    block = Block.of(points, rng.random(len(points)), offsets_of(counts), range(30))
    rows, columns = np.triu_indices(30, 1)
    pairs = solvers.prepare(block, block, resolve(metric))
    exact = pairs.solve(rows, columns)
    np.testing.assert_array_equal(pairs.solve(rows, columns, exact[0]), exact)
    cutoff = np.quantile(exact[0], 0.2)
    cut = pairs.solve(rows, columns, cutoff)
    dropped = np.isinf(cut[0])
    assert dropped.mean() > 0.3
    assert (exact[0, dropped] > cutoff).all()
    np.testing.assert_array_equal(cut[:, ~dropped], exact[:, ~dropped])
    naive = solvers.naive_pairs(block, block, rows, columns, resolve(metric))
    np.testing.assert_allclose(naive, exact[2], rtol=1e-13)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_sets_from_one_vocabulary(rng, metric):
    vectors, counts = rng.normal(size=(40, 30)), rng.integers(1, 30, size=16)
    words, weights = rng.integers(40, size=counts.sum()), rng.random(counts.sum())
    block = Block.of(vectors[words], weights, offsets_of(counts), range(16))
    rows, columns = np.indices((16, 16)).reshape(2, -1)
    pairs = NativePairs(block, block.take(np.arange(16)), resolve(metric))
    assert pairs._costs_repeat(rows, columns)
    alone = [pairs.solve(rows[k : k + 1], columns[k : k + 1]) for k in range(len(rows))]
    np.testing.assert_allclose(pairs.solve(rows, columns), np.hstack(alone), rtol=1e-13)
