"""The tables on hyperclusters, in the page on large sets.

python -m benchmarks.reduction bias|centres
"""

import sys

from scipy.spatial import cKDTree

import dasksim
from benchmarks.features.large import kmeans
from benchmarks.intervals import KINDS, draw
from benchmarks.timing import header, row


def interval(found):
    return f"[{float(found.lower):.4f}, {float(found.upper):.4f}]"


def centres():
    header("Points", "Mean distance to the nearest centre, over that for MiniBatchKMeans")
    for dims, kind in (2, KINDS[2]), (3, KINDS[0]), (10, KINDS[2]):
        x = draw(kind, 0, 10**6, dims)
        found = dasksim.hypercluster(x, clusters=2000)[0].points, kmeans(x, 2000)[0]
        ours, theirs = (cKDTree(each).query(x[-20_000:])[0].mean() for each in found)
        row(f"{dims}-D {'mixture' if kind == KINDS[2] else 'Gaussian'}", f"{ours / theirs:.3f}")


def bias():
    plain = "Plain estimate", "Its interval"
    exact = "One distribution: exact at 1,000 points", "Exact"
    header("Dimensions", *exact, *plain, "Shifted by 1: exact", *plain)
    for dims in 2, 3, 10:
        x, y = (draw(KINDS[0], side, 10_000, dims) for side in (0, 1))
        cells = [f"{dasksim.distance(x[:1000], y[:1000]):.3f}"]
        for other in y, y + 1:
            found = dasksim.compare(*dasksim.hypercluster([x, other], clusters=1000))
            cells += [f"{dasksim.distance(x, other):.3f}", f"{found.distance:.3f}", interval(found)]
        row(dims, *cells)


if __name__ == "__main__":
    {"bias": bias, "centres": centres}[sys.argv[1]]()
