"""The pruned search beside exhaustive search, on every core.

python -m benchmarks.nearest real|unprunable

Each result is checked against sorting the whole matrix. POT is timed on a sample of pairs on one
core, and credited with perfect scaling to all of them. ``real`` needs DASKSIM_DATA.
"""

import sys

import dask.system
import numpy as np

import dasksim
from benchmarks.timing import header, pot_pair, row, timed
from benchmarks.workloads import pixels, ragged

RNG = np.random.default_rng(0)


def collection(pairs):
    return dasksim.from_arrays(*zip(*pairs, strict=True))


def digits(key, count):
    return collection(pixels("digits/mnist.npz", key, count))


def gaussians(count, points, dims):
    return dasksim.from_arrays(RNG.normal(size=(count, points, dims)))


def exhaustive(sets, others, k, **options):
    distances = dasksim.pairwise(sets, others, variables="distance", **options).distance.values
    if others is None:
        np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def pot_seconds(sets, others, budget=0.5):
    candidates = sets if others is None else others
    pairs = len(sets) * (len(sets) - 1) / 2 if others is None else len(sets) * len(others)
    times = []
    while sum(times[1:]) < budget and len(times) < 400:  # the first call imports POT
        a, b = (side[int(RNG.integers(len(side)))] for side in (sets, candidates))
        arrays = a.points.astype(float), a.weights, b.points.astype(float), b.weights
        times.append(timed(lambda arrays=arrays: pot_pair(*arrays))[0])
    return np.mean(times[1:]) * pairs / dask.system.CPU_COUNT


def race(sets, others, k=5, repeats=1, **options):
    """The seconds of the search and of the exhaustive one."""
    dasksim.nearest(sets[:3], (sets if others is None else others)[:9], 1, **options).compute()
    ours, near = timed(lambda: dasksim.nearest(sets, others, k, **options).compute(), repeats)
    whole, index = timed(lambda: exhaustive(sets, others, k, **options), repeats)
    np.testing.assert_array_equal(near["index"], index)
    return ours, whole


def workloads():
    yield "MNIST, 100 among 10,000", digits("test_images", 100), digits("train_images", 10_000)
    yield "ETH-80, 400 among themselves", collection(ragged("eth80/eth80_dense_sift.npz")), None
    shapes = collection(ragged("clouds/modelnet10_voxels.npz"))
    shapes = shapes[shapes.counts < 2500]
    yield f"ModelNet voxels, 3 among {len(shapes) - 3}", shapes[:3], shapes[3:]
    events = collection(ragged("physics/ee_higgs_events_simulated.npz"))
    yield "Collider events, 100 among themselves", events, None
    yield "1,000 sets of 50 x 10 from one Gaussian", gaussians(1000, 50, 10), None


def real():
    header("Five nearest", "`nearest`, s", "`pairwise`, s", "Ratio", "POT, s", "Ratio")
    for name, sets, others in workloads():
        (ours, whole), pot = race(sets, others), pot_seconds(sets, others)
        row(name, ours, whole, whole / ours, pot, pot / ours)


def unprunable():
    """Every candidate is a copy of one set, so all distances tie; or all are asked for."""
    header("Nothing to prune", "`nearest`, s", "`pairwise`, s", "Ratio")
    for points, dims, count in (10, 2, 10_000), (50, 10, 1500), (150, 2, 200), (256, 128, 100):
        queries, one = gaussians(50, points, dims), gaussians(1, points, dims)[0]
        ours, whole = race(queries, dasksim.from_arrays([one] * count), repeats=2)
        row(f"50 among {count:,} copies, {points} x {dims}", ours, whole, whole / ours)
    ours, whole = race(gaussians(300, 50, 3), None, k=299, repeats=2)
    row("all 299 neighbours of 300 sets, 50 x 3", ours, whole, whole / ours)


if __name__ == "__main__":
    {"real": real, "unprunable": unprunable}[sys.argv[1]]()
