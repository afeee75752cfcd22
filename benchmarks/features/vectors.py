"""Rows, not sets: `dasksim.vectors` and the fitted metrics, beside SciPy and scikit-learn.

By hand, a Dask or Zarr array is first read into memory.
"""

from functools import partial

import dask.array as da
import numpy as np
import zarr
from scipy.spatial import distance
from sklearn.neighbors import NearestNeighbors

import dasksim
from benchmarks.features.answers import close, same
from benchmarks.features.race import Race, feature, fresh
from dasksim import metrics, vectors


def on_every_kind(ours, by_hand, rows, folder, check=same):
    """Race two functions of ``rows``, which is given as each kind of array."""
    chunks = min(len(rows), 2**18 // rows.shape[1]), rows.shape[1]
    arrays = {
        "NumPy": rows,
        "Dask": da.from_array(rows, chunks, name=False),
        "Zarr": zarr.create_array(fresh(folder), data=rows, chunks=chunks),
    }
    return Race(
        {kind: partial(ours, array) for kind, array in arrays.items()},
        {kind: lambda a=array: by_hand(np.asarray(a)) for kind, array in arrays.items()},
        check,
    )


def on_numpy(ours, by_hand, *arguments, check=same):
    return Race({"NumPy": partial(ours, *arguments)}, partial(by_hand, *arguments), check)


def our_cdist(x, y=None):
    return vectors.cdist(x, y).compute()


def our_nearest(x, y=None, k=5):
    return vectors.nearest(x, y, k).compute()


def sklearn_nearest(x, y=None, k=5):
    model = NearestNeighbors(n_neighbors=k)
    return model.fit(x).kneighbors() if y is None else model.fit(y).kneighbors(x)


def scipy_nearest(x, y, k=5):
    """For a thin matrix, which no tree pays for."""
    matrix = distance.cdist(x, y)
    if k == 1:
        return matrix.min(axis=1, keepdims=True), matrix.argmin(axis=1, keepdims=True)
    index = matrix.argpartition(k, axis=1)[:, :k]
    return np.take_along_axis(matrix, index, axis=1), index


def same_neighbors(found, expected):
    close(
        np.sort(found["index"]), np.sort(expected[1] if isinstance(expected, tuple) else expected)
    )


def same_inverse(fitted, inverse):
    close(fitted.covariance @ inverse, np.eye(len(inverse)))


@feature("`cdist`, {} rows a side of 16", 1500, 4750)
def cdist_square(size, rng, folder):
    x, y = rng.normal(size=(2, size, 16))
    return on_every_kind(partial(our_cdist, x), partial(distance.cdist, x), y, folder)


@feature("`cdist`, {} rows of 16 with themselves", 1500, 4750)
def cdist_self(size, rng, _folder):
    x = rng.normal(size=(size, 16))
    return on_numpy(our_cdist, lambda x: distance.squareform(distance.pdist(x)), x)


@feature("`cdist`, one row to {} of 3", 300_000, 3_000_000)
def cdist_one_narrow(size, rng, folder):
    x, y = rng.normal(size=(1, 3)), rng.normal(size=(size, 3))
    return on_every_kind(partial(our_cdist, x), partial(distance.cdist, x), y, folder)


@feature("`cdist`, one row to {} of 128", 20_000, 200_000)
def cdist_one_wide(size, rng, _folder):
    return on_numpy(our_cdist, distance.cdist, rng.random((1, 128)), rng.random((size, 128)))


@feature("`cdist`, {} rows of 8 to four", 100_000, 1_000_000)
def cdist_few(size, rng, _folder):
    return on_numpy(our_cdist, distance.cdist, rng.random((size, 8)), rng.random((4, 8)))


@feature("`nearest`, {} rows a side of 3", 10_000, 100_000)
def nearest_narrow(size, rng, folder):
    x, y = rng.normal(size=(2, size, 3))
    return on_every_kind(
        partial(our_nearest, x), partial(sklearn_nearest, x), y, folder, same_neighbors
    )


@feature("`nearest`, {} rows of 64 among themselves", 5000, 15_800)
def nearest_self(size, rng, _folder):
    return on_numpy(our_nearest, sklearn_nearest, rng.normal(size=(size, 64)), check=same_neighbors)


@feature("`nearest`, {} rows among themselves, by a Python function", 100, 316)
def nearest_function(size, rng, _folder):
    def canberra(x, y):
        return np.sum(np.abs(x - y) / (x + y))

    def ours(x):
        return vectors.nearest(x, metric=metrics.Custom(canberra, true_metric=True)).compute()

    def by_hand(x):
        return distance.squareform(distance.pdist(x, canberra)).argsort(axis=1)[:, 1:6]

    return on_numpy(ours, by_hand, rng.random((size, 8)), check=same_neighbors)


@feature("`nearest`, one row among {} of 32", 50_000, 500_000)
def nearest_one(size, rng, folder):
    x, y = rng.random((1, 32)), rng.random((size, 32))
    return on_every_kind(
        partial(our_nearest, x), partial(scipy_nearest, x), y, folder, same_neighbors
    )


@feature("`nearest`, {} rows of 8 among four", 100_000, 1_000_000)
def nearest_few(size, rng, _folder):
    return on_numpy(
        our_nearest,
        scipy_nearest,
        rng.random((size, 8)),
        rng.random((4, 8)),
        1,
        check=same_neighbors,
    )


@feature("`tri_edge`, {} rows of 16", 2000, 6300)
def tri_edge(size, rng, _folder):
    def by_hand(x):
        gaps = distance.pdist(x)
        least, most = gaps.min(where=gaps > 0, initial=np.inf), gaps.max()
        return 2 * least >= most, least, most

    return on_numpy(partial(vectors.tri_edge, progress=False), by_hand, rng.random((size, 16)))


@feature("`Mahalanobis.fit`, {} rows of 20", 100_000, 1_000_000)
def mahalanobis_fit(size, rng, folder):
    def by_hand(x):
        return np.linalg.inv(np.cov(x.T))

    return on_every_kind(
        metrics.Mahalanobis.fit, by_hand, rng.random((size, 20)), folder, same_inverse
    )


@feature("`Mahalanobis.fit`, {} sets of 5 x 3", 5000, 50_000)
def mahalanobis_fit_sets(size, rng, _folder):
    def by_hand(sets):
        return np.linalg.inv(np.cov(np.concatenate(sets).T))

    sets = list(rng.random((size, 5, 3)))
    ours = {"list": sets, "collection": dasksim.from_arrays(sets)}
    calls = {name: partial(metrics.Mahalanobis.fit, each) for name, each in ours.items()}
    return Race(calls, partial(by_hand, sets), same_inverse)


@feature("`Standardized.fit`, {} rows of 200", 10_000, 100_000)
def standardized_fit(size, rng, _folder):
    def by_hand(x):
        """The fit has the covariance as an attribute, too."""
        return np.cov(x.T).diagonal()

    def check(fitted, variances):
        close(fitted.variances, variances)

    return on_numpy(metrics.Standardized.fit, by_hand, rng.random((size, 200)), check=check)
