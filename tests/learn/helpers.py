import numpy as np

import dasksim


def blobs(rng, count, dims=2, sizes=(6, 20), weighted=False, spread=1.0):
    """Gaussian sets of many sizes, places and shapes."""
    arrays = [
        rng.normal(size=(rng.integers(*sizes), dims)) * rng.uniform(0.5, 1.5, dims)
        + spread * rng.normal(size=dims)
        for _ in range(count)
    ]
    weights = [rng.random(len(points)) ** 3 for points in arrays] if weighted else None
    return dasksim.from_arrays(arrays, weights)


def matrix(sets, others=None, **options):
    return dasksim.pairwise(sets, others, **options).distance.values


def assert_exhaustive(sets, others=None, k=3, **options):
    """The search finds what sorting the whole matrix finds, ties included."""
    whole = dasksim.pairwise(sets, others, **options).compute()
    distances = whole.distance.values
    if others is None:
        np.fill_diagonal(distances, np.inf)
    index = np.argsort(distances, axis=1, kind="stable")[:, :k]
    near = dasksim.nearest(sets, others, k, **options).compute()
    np.testing.assert_array_equal(near["index"], index)
    for name in set(near) & set(whole):
        np.testing.assert_array_equal(near[name], np.take_along_axis(whole[name].values, index, 1))
    if others is None:
        last = dasksim.nearest(sets, k=k, **options).isel(set=-1).compute()
        assert last.identical(near.isel(set=-1))
    return near
