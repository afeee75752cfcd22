"""Error and time against the number of hyperclusters, with the intervals that they prove.

    python examples/hypercluster_error.py figure.png

This redraws Figure 3 of Coen, Ansari and Fillmore, "Learning from Spatial Overlap" (AAAI 2011):
two sets of 1,000 points from one distribution, and two that overlap poorly. It needs Matplotlib.
"""

import argparse
import time

import numpy as np
from matplotlib.figure import Figure

import dasksim

CLUSTERS = 10, 20, 50, 100, 200, 400, 700, 1000
SHIFTS = {"One distribution": 0.0, "Poor overlap": 3.5}


def one_run(shift: float, seed: int) -> np.ndarray:
    """For each number of clusters: the estimate and its two ends less the exact value, and ms."""
    sets = np.random.default_rng(seed).normal(size=(2, 1000, 2))
    sets[1, :, 0] += shift
    exact, rows = dasksim.distance(*sets), []
    for clusters in CLUSTERS:
        start = time.perf_counter()
        found = dasksim.compare(*dasksim.hypercluster(sets, clusters=clusters, seed=seed))
        milliseconds = 1000 * (time.perf_counter() - start)
        rows.append([*np.subtract([found.distance, found.lower, found.upper], exact), milliseconds])
    return np.array(rows)


def main(path: str, runs: int) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey="row").T
    for (title, shift), (top, bottom) in zip(SHIFTS.items(), panels, strict=True):
        results = np.array([one_run(shift, seed) for seed in range(runs)])
        error, lower, upper, _ = results.mean(axis=0).T
        top.fill_between(CLUSTERS, lower, upper, alpha=0.25, label="proven interval")
        top.plot(CLUSTERS, error, marker="o", label="plain estimate")
        top.axhline(0, color="black", linewidth=0.8, label="exact")
        top.set(title=title, xscale="log")
        bottom.plot(CLUSTERS, np.median(results[..., 3], axis=0), marker="o")
        bottom.set(xlabel="hyperclusters a set")
        print(f"{title}: mean error {error[CLUSTERS.index(200)]:+.4f} at 200 clusters")
    panels[0, 0].set(ylabel="difference from the exact $d_S$")
    panels[0, 1].set(ylabel="milliseconds to reduce and compare", ylim=(0, None))
    panels[1, 0].legend()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="where to save the figure")
    parser.add_argument("--runs", type=int, default=30, help="pairs of sets to average over")
    main(**vars(parser.parse_args()))
