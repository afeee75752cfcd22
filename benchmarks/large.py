"""Single large exact pairs on one core, each in a new process so that its memory is its own.

python -m benchmarks.large peer|published

POT needs about two minutes and 5 GB.
"""

import csv
import multiprocessing
import sys

import numpy as np

import dasksim
from benchmarks.timing import data_folder, header, peak_megabytes, pot_pair, row, timed
from benchmarks.workloads import ragged

GAUSSIANS = [(10_000, 2, 0.3), (10_000, 3, 0.0), (10_000, 10, 0.2), (100_000, 2, 0.3)]


def gaussians(count, dims, shift):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, dims)), rng.normal(size=(count, dims)) + shift


def ours(a, b, metric="euclidean"):
    dasksim.compare(*gaussians(1000, 2, 0.3))  # loads the kernels
    seconds, result = timed(lambda: dasksim.compare(a, b, metric=metric, tolerance=0))
    return seconds, peak_megabytes(), result.kantorovich


def pot(x, y):
    equal = np.full(len(x), 1 / len(x))
    pot_pair(np.eye(2), np.full(2, 0.5), np.eye(2), np.full(2, 0.5))  # imports POT
    seconds, (cost, _) = timed(lambda: pot_pair(x, equal, y, equal))
    return seconds, peak_megabytes(), cost


def alone(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def published():
    """The six largest problems of DOTmark's solved list, beside their published optima."""
    sets = [dasksim.PointSet(*pair) for pair in ragged("dotmark/dotmark_solved.npz")]
    header("Metric", "Seconds", "d_KW", "Relative to the published optimum")
    with open(data_folder() / "dotmark/dotmark_solved.csv") as file:
        problems = [line for line in csv.DictReader(file) if not line["recomputed_pot"]]
    for line in problems:
        p = line["minkowski_p"]
        metric = f"minkowski(p={p})" if p else line["cost"]
        seconds, _, cost = ours(sets[int(line["a"])], sets[int(line["b"])], metric)
        row(metric, seconds, f"{cost:.12f}", f"{cost / float(line['published_gurobi']) - 1:.1e}")


def peer():
    header("Points x dims", "dasksim s", "dasksim MB", "POT s", "POT MB", "x POT")
    for count, dims, shift in GAUSSIANS:
        pair, theirs = gaussians(count, dims, shift), [None] * 3
        seconds, memory, cost = alone(ours, *pair)
        if count <= 10_000:
            pot_seconds, pot_memory, pot_cost = alone(pot, *pair)
            np.testing.assert_allclose(cost, pot_cost, rtol=1e-9)
            theirs = pot_seconds, pot_memory, pot_seconds / seconds
        row(f"{count:,} x {dims}, shifted {shift}", seconds, memory, *theirs)
    if data_folder():
        scans = [np.loadtxt(data_folder() / f"files/bun{angle}.xyz") for angle in ("000", "045")]
        row("two bunny scans, 40,000 x 3", *alone(ours, *scans)[:2], None, None, None)


if __name__ == "__main__":
    {"peer": peer, "published": published}[sys.argv[1]]()
