import numpy as np


def assert_holds(sets, arrays, weights=None):
    """The collection has exactly these points and weights, by every way of reading it."""
    assert sets.counts.tolist() == [len(points) for points in arrays]
    flat = np.concatenate(arrays)
    block = sets.source.block(np.arange(len(sets)))
    np.testing.assert_array_equal(block.points, flat)
    np.testing.assert_array_equal(sets.points.compute(), flat)
    assert block.points.dtype == sets.points.dtype
    for found, points in zip(sets, arrays, strict=True):
        np.testing.assert_array_equal(np.asarray(found.points), points)
    if weights is not None:
        np.testing.assert_array_equal(block.weights, np.concatenate(weights))
        np.testing.assert_array_equal(sets.weights.compute(), np.concatenate(weights))


def refuse_to_compute(graph, keys, **options):
    raise AssertionError("something was computed")
