"""Ground distances on one core, beside SciPy, scikit-learn, NumPy and POT.

python -m benchmarks.metrics cdist|nearest|tangent|pairwise

``tangent`` reads digits/usps.npz in the folder DASKSIM_DATA. A slow peer is timed on some of the
rows or pairs, and its time is scaled.
"""

import sys
from collections import defaultdict
from functools import partial

import dask
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import dasksim
from benchmarks.timing import data_folder, header, row, timed
from dasksim import metrics, vectors

RNG = np.random.default_rng(0)
REAL = "euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"
BINARY = "hamming", "jaccard", "dice", "yule", "russellrao", "rogerstanimoto"
# Where SciPy lacks a measure, the peer is the quickest of its own that makes the same counts.
STAND_INS = "binary_correlation", "kulzinsky", "sokalmichener(0.35)", "rogerstanimoto_a(0.5)"


def seconds(call, budget=0.15):
    """The best of as many runs as fit the budget, up to 20; of two at least, unless it is long."""
    first, _ = timed(call)
    return first if first > 1 else min(first, timed(call, min(int(budget / first) + 1, 20))[0])


def sampled(call, x, budget=0.08):
    """The time of ``call(x)``, from as many of the rows as fit the budget."""
    few = max(len(x) // 250, 1)
    guess = seconds(lambda: call(x[:few]), 1e-3) / few
    count = len(x) if guess * len(x) < 3 * budget else max(int(budget / guess), few)
    return seconds(lambda: call(x[:count])) * len(x) / count


def cell(ours, peer):
    """Our milliseconds, and how many times faster that is."""
    figures = (
        f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}" for value in (1e3 * ours, peer / ours)
    )
    return "{} ({}x)".format(*figures)


def normal(n, dims):
    return RNG.normal(size=(n, dims))


def bits(n, dims):
    return RNG.random((n, dims)) < 0.3


def places(n, _dims):
    return RNG.uniform([-90, -180], [90, 180], (n, 2))


def clusters(n, dims):
    centres = 3 * np.random.default_rng(1).normal(size=(30, dims))
    return centres[RNG.integers(30, size=n)] + normal(n, dims)


def real_metrics(dims):
    """(label, metric, peer, maker of points) for each metric on real coordinates."""
    for name in REAL:
        yield name, name, partial(cdist, metric=name), normal
    sample, w = normal(1000, dims), RNG.random(dims)
    scaled, whitened = metrics.Standardized.fit(sample), metrics.Mahalanobis.fit(sample)
    inverse = np.linalg.inv(whitened.covariance)
    for p in (3, 2.5):
        yield (
            f"minkowski({p})",
            metrics.Minkowski(p),
            partial(cdist, metric="minkowski", p=p),
            normal,
        )
    yield "weighted", metrics.WeightedEuclidean(w), partial(cdist, w=w), normal
    yield "seuclidean", scaled, partial(cdist, metric="seuclidean", V=scaled.variances), normal
    yield "mahalanobis", whitened, partial(cdist, metric="mahalanobis", VI=inverse), normal


def binary_metrics():
    for name in (*BINARY, *STAND_INS):
        yield name, name, partial(cdist, metric=name if name in BINARY else "russellrao"), bits


def numpy_haversine(x, y):
    (a, b), (c, d) = np.radians(x).T[:, :, None], np.radians(y).T
    half = np.sin((a - c) / 2) ** 2 + np.cos(a) * np.cos(c) * np.sin((b - d) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(half))


def numpy_tangent(x, x_basis, y, y_basis):
    """Two-sided tangent distances from matrix products and one batched solve."""
    (n, rank, dims), m = x_basis.shape, len(y)
    rows, columns = x_basis.reshape(-1, dims), y_basis.reshape(-1, dims)
    cross = (rows @ columns.T).reshape(n, rank, m, rank).transpose(0, 2, 1, 3)
    u = (x_basis @ x[:, :, None] - (rows @ y.T).reshape(n, rank, m)).transpose(0, 2, 1)
    v = (x @ columns.T).reshape(n, m, rank) - (y_basis @ y[:, :, None])[..., 0]
    rest = u[..., None] - cross @ v[..., None]
    system = np.eye(rank) * (1 + 1e-13) - cross @ cross.swapaxes(2, 3)
    gaps = (x**2).sum(axis=1)[:, None] + (y**2).sum(axis=1) - 2 * x @ y.T
    gained = (v**2).sum(axis=2) + (rest * np.linalg.solve(system, rest)).sum(axis=(2, 3))
    return np.sqrt(np.maximum(gaps - gained, 0))


def batched_tangent(metric, x, y):
    bases = (np.linalg.qr(metric.tangents(side).swapaxes(1, 2))[0] for side in (x, y))
    x_basis, y_basis = (np.ascontiguousarray(basis.swapaxes(1, 2)) for basis in bases)
    x_runs, y_runs = ([np.s_[i : i + 128] for i in range(0, len(side), 128)] for side in (x, y))
    return np.block(
        [[numpy_tangent(x[i], x_basis[i], y[j], y_basis[j]) for j in y_runs] for i in x_runs]
    )


def time_cdist(metric, peer, x, y):
    ours = partial(vectors.cdist, metric=metric)
    ours(x[:5], x[:5]).compute()
    np.ones((len(x), len(y)))  # a virtual machine is slow to give fresh memory
    return cell(seconds(lambda: ours(x, y).compute()), sampled(lambda part: peer(part, y), x))


def all_distances():
    header("Metric", "2 or 3 dimensions", "128 dimensions", "784 bits")
    cases = [(dims, case) for dims in (3, 128) for case in real_metrics(dims)]
    cases += [(dims, case) for dims in (3, 128, 784) for case in binary_metrics()]
    cases.append((2, ("haversine", "haversine", numpy_haversine, places)))
    cells = defaultdict(list)
    for dims, (label, metric, peer, draw) in cases:
        cells[label].append(time_cdist(metric, peer, draw(5000, dims), draw(5000, dims)))
    for label, found in cells.items():
        row(f"`{label}`", *found, *[None] * (3 - len(found)))


def time_nearest(x, y):
    vectors.nearest(x[:2000], y[:5000]).compute()
    peer = seconds(lambda: NearestNeighbors().fit(y).kneighbors(x), 0.3)
    return cell(seconds(lambda: vectors.nearest(x, y).compute(), 0.3), peer)


def neighbors():
    header("Rows a side", "Dimensions", "Data", "`nearest`")
    for n, dims, data, draw in [
        (300_000, 3, "Gaussian", normal),
        (20_000, 8, "Gaussian", normal),
        (20_000, 128, "Gaussian", normal),
        (20_000, 128, "30 clusters", clusters),
    ]:
        row(f"{n:,}", dims, data, time_nearest(draw(n, dims), draw(n, dims)))


def tangent():
    with np.load(data_folder() / "digits" / "usps.npz") as file:
        x, y = (file[f"{part}_images"].reshape(-1, 256) / 2000 for part in ("test", "train"))
    metric = metrics.Tangent((16, 16))
    found = vectors.cdist(x[:9], y[:99], metric=metric).compute()
    assert np.allclose(found, batched_tangent(metric, x[:9], y[:99]))
    header("USPS images", "Two-sided `tangent`")
    peer = seconds(lambda: batched_tangent(metric, x, y[:1024])) * len(y) / 1024
    ours = seconds(lambda: vectors.cdist(x, y, metric=metric).compute())
    row(f"{len(x):,} x {len(y):,}", cell(ours, peer))


def set_metrics():
    yield from ((3, *case) for case in real_metrics(3))
    yield from ((128, *case) for case in binary_metrics())
    yield 2, "haversine", "haversine", numpy_haversine, places
    graph = cdist(*[normal(2000, 3)] * 2)
    words = lambda n, _: RNG.integers(2000, size=(n, 1))  # noqa: E731
    yield 1, "precomputed", metrics.Precomputed(graph), lambda x, y: graph[x, y.T], words
    metric = metrics.Tangent((8, 8))
    yield 64, "tangent", metric, partial(batched_tangent, metric), normal


def time_sets(metric, peer, sets, others):
    import ot

    def loop(some):
        for other in some:
            costs = peer(sets[0], other)
            ot.emd2([], [], costs, numItermax=10**9) / costs.mean()

    dasksim.pairwise([sets[0][:50]], [others[0][:50]], metric=metric).compute()
    ours = seconds(lambda: dasksim.pairwise(sets, others, metric=metric).compute())
    return cell(ours / len(sets) / len(others), seconds(lambda: loop(others)) / len(others))


def set_pairs():
    header("Metric", "Dimensions", "100 points", "1,000 points")
    for dims, label, metric, peer, draw in set_metrics():
        sizes = (
            [[draw(points, dims) for _ in range(count)] for _ in "ab"]
            for points, count in ((100, 30), (1000, 3))
        )
        row(f"`{label}`", dims, *(time_sets(metric, peer, *sides) for sides in sizes))


TABLES = {"cdist": all_distances, "nearest": neighbors, "tangent": tangent, "pairwise": set_pairs}

if __name__ == "__main__":
    with dask.config.set(scheduler="sync"), threadpool_limits(1):
        TABLES[sys.argv[1]]()
