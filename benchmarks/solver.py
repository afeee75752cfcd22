"""All pairs of a collection on one core: `dasksim.pairwise`, a POT loop and `wasserstein`."""

import argparse
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from threadpoolctl import threadpool_limits

import dasksim
from benchmarks.timing import data_folder, header, pot_pair, row, timed
from benchmarks.workloads import TUNED, UNTUNED


def ours(sets, metric):
    points, weights = zip(*sets, strict=True)
    collection = dasksim.from_arrays(points, weights=weights)
    return dasksim.pairwise(collection, metric=metric).compute(scheduler="synchronous")


def pot_loop(sets, metric):
    shared = [(x, w / w.sum()) for x, w in sets]
    pairs = zip(*np.triu_indices(len(sets), 1), strict=True)
    return np.array([pot_pair(*shared[i], *shared[j], metric) for i, j in pairs]).T


def wasserstein_loop(sets, python):
    """Its time and its matrix of d_KW. It does not compute d_NT, which we do."""
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "sets.npz"), Path(folder, "result.npz")
        np.savez(given, *(np.column_stack([w, x]) for x, w in sets))
        script = Path(__file__).with_name("wasserstein_peer.py")
        subprocess.run([python, script, given, taken], check=True)
        with np.load(taken) as result:
            return float(result["seconds"]), result["costs"]


def measure(workload, python):
    """Print one row, and return how many times faster we are than each peer."""
    sets = workload.sets()
    upper = np.triu_indices(len(sets), 1)
    seconds, result = timed(lambda: ours(sets, workload.metric), repeats=3)
    pot, (costs, naive) = timed(lambda: pot_loop(sets, workload.metric))
    np.testing.assert_allclose(result.kantorovich.values[upper], costs, rtol=1e-9)
    np.testing.assert_allclose(result.distance.values[upper], costs / naive, atol=1e-10)
    peer = None
    if python and workload.metric == "euclidean":
        peer, matrix = wasserstein_loop(sets, python)
        np.testing.assert_allclose(matrix[upper], costs, rtol=1e-7)
    size = f"{np.mean([len(x) for x, _ in sets]):,.0f} x {sets[0][0].shape[1]}"
    each = (time and time / len(costs) * 1e3 for time in (seconds, pot, peer))
    ratios = pot / seconds, peer and peer / seconds
    row(workload.name, size, f"{len(costs):,}", *each, *ratios)
    return ratios


def table(title, workloads, python):
    peers = "POT", "wasserstein"
    times, ratios = (f"{name} ms" for name in ("dasksim", *peers)), (f"x {p}" for p in peers)
    header(title, "Points x dims", "Pairs", *times, *ratios)
    rows = [measure(each, python) for each in workloads if data_folder() or not each.needs_data]
    columns = ([ratio for ratio in column if ratio] for column in zip(*rows, strict=True))
    row("geometric mean", *[None] * 5, *(geometric_mean(c) if c else None for c in columns))


def one_call():
    rng = np.random.default_rng(0)
    pairs, equal = rng.random((500, 2, 30, 3)), np.full(30, 1 / 30)
    seconds, _ = timed(lambda: [dasksim.distance(x, y) for x, y in pairs], repeats=5)
    pot, _ = timed(lambda: [pot_pair(x, equal, y, equal) for x, y in pairs], repeats=5)
    header("One call", "dasksim ms", "POT ms", "x POT")
    row("`distance` on two 30-point arrays", seconds * 2, pot * 2, pot / seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wasserstein", metavar="PYTHON", help="an interpreter that has it")
    parser.add_argument("--only", choices=["tuned", "untuned", "call"])
    options = parser.parse_args()
    if not data_folder():
        print("DASKSIM_DATA is not set, so only generated workloads run.")
    pot_pair(np.eye(2), np.full(2, 0.5), np.eye(2), np.full(2, 0.5))  # imports POT
    with threadpool_limits(1):
        if options.only in (None, "tuned"):
            table("Workload", TUNED, options.wasserstein)
        if options.only in (None, "untuned"):
            table("Untuned workload", UNTUNED, options.wasserstein)
        if options.only in (None, "call"):
            one_call()


if __name__ == "__main__":
    main()
