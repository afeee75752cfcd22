"""Large sets: tolerances and hyperclusters, beside MiniBatchKMeans and POT.

By hand, a set of over 1,000 points is reduced to 1,000 centres before POT sees it, which proves
nothing. The hand-written side always starts from points in memory.
"""

from pathlib import Path

import numpy as np
import ot
from scipy.spatial import KDTree
from scipy.stats import wasserstein_distance
from sklearn.cluster import Birch, MiniBatchKMeans

import dasksim
from benchmarks.features.answers import same, values
from benchmarks.features.race import Loop, Race, command, feature, fresh
from benchmarks.timing import pot_pair

CENTRES = 1000


def samples(rng, sets, points, dims):
    """Skewed mixtures of the same six components, in each set's own proportions."""
    centres = 2 * rng.normal(size=(6, dims))
    picks = (rng.choice(6, points, p=rng.dirichlet([8] * 6)) for _ in range(sets))
    return [centres[each] + rng.gamma(4, 0.5, (points, dims)) for each in picks]


def kmeans(points, clusters=CENTRES):
    """Centres and their shares."""
    if len(points) <= clusters:
        return points, ot.unif(len(points))
    model = MiniBatchKMeans(clusters, n_init=1, random_state=0).fit(points)
    return model.cluster_centers_, np.bincount(model.labels_, minlength=clusters) / len(points)


def reduced_and_solved(arrays):
    """Reduce each set and solve each pair. The first few points stand in for the centres."""
    some = [(each[:CENTRES], ot.unif(len(each[:CENTRES]))) for each in arrays]
    pairs = np.transpose(np.triu_indices(len(arrays), 1))
    return [
        Loop(lambda k: kmeans(arrays[k]), len(arrays)),
        Loop(lambda k: pot_pair(*some[pairs[k, 0]], *some[pairs[k, 1]]), len(pairs)),
    ]


def error_of(centres, points):
    """The mean distance from a point to its nearest centre."""
    return KDTree(centres).query(points)[0].mean()


def agrees_with_centres(arrays, tolerance):
    """A check of the first pair. Centres change d_KW and d_NT by their `error_of` at most."""

    def check(found, _):
        sides = [kmeans(each) for each in arrays[:2]]
        slack = sum(error_of(side[0], each) for side, each in zip(sides, arrays, strict=False))
        cost, naive = pot_pair(*sides[0], *sides[1])
        value = values(found.distance if isinstance(found, tuple) else found)
        value = value[0, 1] if np.ndim(value) else value
        assert (cost - slack) / (naive + slack) - tolerance <= value
        assert value <= (cost + slack) / (naive - slack) + tolerance

    return check


def as_good(points):
    """A check that the first set's hyperclusters are about as many and as close as by hand."""

    def check(found, expected):
        ours = (dasksim.open_zarr(found) if isinstance(found, Path) else found)[0].points
        theirs = (expected.step(0) if isinstance(expected, Loop) else expected)[0]
        assert len(ours) <= 1.5 * len(theirs), (len(ours), len(theirs))
        errors = error_of(ours, points), error_of(theirs, points)
        assert errors[0] <= 1.2 * errors[1], errors

    return check


def one_pair(a, b, folder, tolerance):
    sets = dasksim.from_arrays([a, b]).to_zarr(folder / "sets.zarr")
    np.save(folder / "a.npy", a)
    np.save(folder / "b.npy", b)
    files = folder / "a.npy", folder / "b.npy"
    return {
        "function": lambda: dasksim.compare(a, b, tolerance=tolerance),
        "store": lambda: dasksim.compare(sets[0], sets[1], tolerance=tolerance),
        "command": lambda: command("compare", *files, "--tolerance", tolerance),
    }


def reductions(arrays, folder, *flags, **rule):
    sets = dasksim.from_arrays(arrays).to_zarr(path := folder / "sets.zarr")
    return {
        "function": lambda: dasksim.hypercluster(arrays, **rule),
        "store": lambda: dasksim.hypercluster(sets, **rule),
        "command": lambda: command("hypercluster", path, "-o", fresh(folder), *flags),
    }


@feature("`compare` within 0.01: {} points in 3-D", 30_000, 300_000)
def compare(size, rng, folder):
    arrays = samples(rng, 2, size, 3)
    return Race(
        one_pair(*arrays, folder, 0.01),
        reduced_and_solved(arrays),
        agrees_with_centres(arrays, 0.01),
    )


@feature("`compare` within 0.05: {} points in 10-D", 10_000, 100_000)
def compare_wide(size, rng, folder):
    arrays = samples(rng, 2, size, 10)
    ours = {"function": lambda: dasksim.compare(*arrays, tolerance=0.05)}
    return Race(ours, reduced_and_solved(arrays), agrees_with_centres(arrays, 0.05))


@feature("`compare`, exact: {} points on a line", 200_000, 2_000_000)
def compare_on_a_line(size, rng, folder):
    a, b = (each.ravel() for each in samples(rng, 2, size, 1))

    def by_hand():
        ordered = np.sort(b)
        below, sums = np.searchsorted(ordered, a), np.append(0, ordered.cumsum())
        naive = np.mean(a * (2 * below - size) + sums[-1] - 2 * sums[below]) / size
        return wasserstein_distance(a, b) / naive

    def check(found, expected):
        same(getattr(found, "distance", found), expected)

    return Race(one_pair(a, b, folder, 0.01), by_hand, check)


@feature("`pairwise` within 0.02: {} pairs of 10,000 points in 3-D", 10, 105)
def pairwise(size, rng, folder):
    arrays = samples(rng, int(np.sqrt(2 * size)) + 1, 10_000, 3)
    dasksim.from_arrays(arrays).to_zarr(path := folder / "sets.zarr")
    ours = {
        "lazy": lambda: dasksim.pairwise(arrays, tolerance=0.02).compute(),
        "store": lambda: dasksim.pairwise_to_zarr(
            dasksim.open_zarr(path), store=fresh(folder), tolerance=0.02
        ),
        "command": lambda: command("pairwise", path, "-o", fresh(folder), "--tolerance", 0.02),
    }
    return Race(ours, reduced_and_solved(arrays), agrees_with_centres(arrays, 0.02))


@feature("`hypercluster` to 100: a set of {} points in 5-D", 200_000, 2_000_000)
def hypercluster(size, rng, folder):
    arrays = samples(rng, 1, size, 5)
    ours = reductions(arrays, folder, "--clusters", 100, clusters=100)
    return Race(ours, lambda: kmeans(arrays[0], 100), as_good(arrays[0]))


@feature("`hypercluster` to 20: {} sets of 300 points", 300, 3000)
def hypercluster_many(size, rng, folder):
    arrays = samples(rng, size, 300, 3)
    ours = reductions(arrays, folder, "--clusters", 20, clusters=20)
    return Race(ours, Loop(lambda k: kmeans(arrays[k], 20), size), as_good(arrays[0]))


@feature("`hypercluster`, shared, to 200: {} sets of 2,000 points", 50, 500)
def hypercluster_shared(size, rng, folder):
    arrays = samples(rng, size, 2000, 5)

    def by_hand():
        model = MiniBatchKMeans(200, n_init=1, random_state=0).fit(np.concatenate(arrays))
        counts = [np.bincount(each, minlength=200) for each in np.split(model.labels_, size)]
        return model.cluster_centers_, counts

    flags = "--clusters", 200, "--shared"
    return Race(
        reductions(arrays, folder, *flags, clusters=200, shared=True), by_hand, as_good(arrays[0])
    )


@feature("`hypercluster` by diameter, beside Birch: {} points in 3-D", 20_000, 200_000)
def hypercluster_diameter(size, rng, folder):
    arrays = samples(rng, 1, size, 3)
    ours = reductions(arrays, folder, "--diameter", 2, diameter=2)
    # Birch bounds only a cluster's root-mean-square radius. This one gives about as many clusters.
    birch = Birch(threshold=0.65, n_clusters=None)
    return Race(ours, lambda: (birch.fit(arrays[0]).subcluster_centers_,), as_good(arrays[0]))


@feature("`pairwise` on hyperclusters: {} pairs of 200 centres", 105, 1035)
def pairwise_reduced(size, rng, folder):
    small = dasksim.hypercluster(samples(rng, int(np.sqrt(2 * size)) + 1, 2000, 5), clusters=200)
    sides = [(each.points, each.weights / each.weights.sum()) for each in small]
    pairs = np.transpose(np.triu_indices(len(small), 1))

    def solve(k):
        return np.divide(*pot_pair(*sides[pairs[k, 0]], *sides[pairs[k, 1]]))

    by_hand = Loop(solve, len(pairs), lambda k: tuple(pairs[k]))
    return Race({"lazy": lambda: dasksim.pairwise(small).compute()}, by_hand)
