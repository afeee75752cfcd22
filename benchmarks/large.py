"""Single large exact pairs, each in a new process so that its memory is its own.

python -m benchmarks.large peer|assignment|largest|published
"""

import csv
import os
import pickle
import subprocess
import sys
from unittest.mock import patch

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import dasksim
from benchmarks.timing import data_folder, header, peak_megabytes, pot_pair, row, timed
from benchmarks.workloads import ragged

PEER = [(6000, 2, 0.3), (6000, 3, 0.0), (6000, 10, 0.2)]
LARGEST = [(100_000, 2, 0.3), (100_000, 3, 0.0), (50_000, 10, 0.2)]


def gaussians(count, dims, shift, more=137, weighted=False):
    """Two sets of (points, weights). Equal sizes and weights would flatter the solver."""
    rng = np.random.default_rng(0)
    sets = rng.normal(size=(count, dims)), rng.normal(size=(count + more, dims)) + shift
    return [(points, rng.random(len(points)) if weighted else None) for points in sets]


def exact(a, b, metric="euclidean", cores=1):
    """The seconds that `compare` takes, and d_KW."""
    a, b = dasksim.PointSet(*a), dasksim.PointSet(*b)
    with patch.dict(os.environ, OMP_NUM_THREADS=str(cores)):
        seconds, result = timed(lambda: dasksim.compare(a, b, metric=metric, tolerance=0))
    return seconds, result.kantorovich


def ours(a, b, metric="euclidean", cores=1):
    exact(*gaussians(1100, 2, 0.3), cores=cores)  # loads the kernels
    return exact(a, b, metric, cores)


def pot(a, b, metric="euclidean"):
    p, q = (np.full(len(x), 1 / len(x)) if w is None else w / w.sum() for x, w in (a, b))
    pot_pair(np.eye(2), np.full(2, 0.5), np.eye(2), np.full(2, 0.5))  # imports POT
    seconds, (cost, _) = timed(lambda: pot_pair(a[0], p, b[0], q, metric))
    return seconds, cost


def alone(function, *arguments):
    """A function's results and its peak memory, from a program of its own."""
    job = pickle.dumps((function.__name__, arguments))
    command = sys.executable, "-m", "benchmarks.large", "child"
    return pickle.loads(
        subprocess.run(command, input=job, stdout=subprocess.PIPE, check=True).stdout
    )


def child():
    name, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump((*globals()[name](*arguments), peak_megabytes()), sys.stdout.buffer)


def published():
    """The six largest problems of DOTmark's solved list, beside their published optima."""
    sets = ragged("dotmark/dotmark_solved.npz")
    header("Metric", "Seconds", "d_KW", "Relative to the published optimum")
    with open(data_folder() / "dotmark/dotmark_solved.csv") as file:
        problems = [line for line in csv.DictReader(file) if not line["recomputed_pot"]]
    for line in problems:
        p = line["minkowski_p"]
        metric = f"minkowski(p={p})" if p else line["cost"]
        seconds, cost = ours(sets[int(line["a"])], sets[int(line["b"])], metric)
        row(metric, seconds, f"{cost:.12f}", f"{cost / float(line['published_gurobi']) - 1:.1e}")


def peer():
    header("Points x dims", "dasksim s", "dasksim MB", "POT s", "POT MB", "x POT")
    for count, dims, shift in PEER:
        pair = gaussians(count, dims, shift, weighted=True)
        seconds, cost, memory = alone(ours, *pair)
        pot_seconds, pot_cost, pot_memory = alone(pot, *pair)
        np.testing.assert_allclose(cost, pot_cost, rtol=1e-9)
        name = f"{count:,} x {dims}, shifted {shift}"
        row(name, seconds, memory, pot_seconds, pot_memory, pot_seconds / seconds)


def largest():
    pairs = {f"{n:,} x {d}, shifted {shift}": gaussians(n, d, shift) for n, d, shift in LARGEST}
    if data_folder():
        scans = (np.loadtxt(data_folder() / f"files/bun{angle}.xyz") for angle in ("000", "045"))
        pairs["two bunny scans, 40,000 x 3"] = [(points, None) for points in scans]
    header("Points x dims", "One core s", "Two cores s", "MB")
    for name, pair in pairs.items():
        one, two = (alone(ours, *pair, "euclidean", cores) for cores in (1, 2))
        assert one[1] == two[1]
        row(name, one[0], two[0], max(one[2], two[2]))


def assignment():
    """Equal sizes and weights, which solvers of the assignment problem can take too."""
    import lap

    def by_lap(costs):
        return lap.lapjv(costs)[0] / len(costs), costs.mean()

    def by_scipy(costs):
        return costs[linear_sum_assignment(costs)].mean(), costs.mean()

    header("Points x dims", "dasksim ms", "lap ms", "SciPy ms", "x the faster")
    for count, dims in (100, 2), (100, 50), (1000, 2), (1000, 50), (3000, 10):
        (x, _), (y, _) = gaussians(count, dims, 0.2, more=0)
        repeats = 1 + 3000 // count
        seconds, cost = min(exact((x, None), (y, None)) for _ in range(repeats))
        peers = [timed(lambda: f(cdist(x, y)), repeats) for f in (by_lap, by_scipy)]  # noqa: B023
        np.testing.assert_allclose([found[0] for _, found in peers], cost, rtol=1e-9)
        times = [1e3 * time for time in (seconds, peers[0][0], peers[1][0])]
        row(f"{count:,} x {dims}", *times, min(times[1:]) / times[0])


if __name__ == "__main__":
    {f.__name__: f for f in (peer, assignment, largest, published, child)}[sys.argv[1]]()
