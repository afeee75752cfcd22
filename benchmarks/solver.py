"""All pairs of a collection on one core: `dasksim.pairwise`, a POT loop and `wasserstein`.

python -m benchmarks.solver [tuned|untuned|drawn|plan]

`wasserstein` needs NumPy 1, so it runs in the interpreter WASSERSTEIN_PYTHON, if that is set.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import dasksim
from benchmarks.timing import data_folder, header, pot_pair, row, timed
from benchmarks.workloads import DRAWN, TUNED, UNTUNED


def ours(sets, metric):
    points, weights = zip(*sets, strict=True)
    collection = dasksim.from_arrays(points, weights=weights)
    return dasksim.pairwise(collection, metric=metric).compute(scheduler="synchronous")


def pot_loop(sets, metric):
    shared = [(x, w / w.sum()) for x, w in sets]
    pairs = zip(*np.triu_indices(len(sets), 1), strict=True)
    return np.array([pot_pair(*shared[i], *shared[j], metric) for i, j in pairs]).T


def run_peer(python, script, sets, options):
    """The time and the matrix of costs of a script beside this one. It computes no d_NT."""
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "sets.npz"), Path(folder, "result.npz")
        np.savez(given, *(np.column_stack([w, x]) for x, w in sets))
        script = Path(__file__).with_name(script)
        subprocess.run([python, script, given, taken, json.dumps(options)], check=True)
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
        peer, matrix = run_peer(python, "wasserstein_peer.py", sets, {"norm": True})
        np.testing.assert_allclose(matrix[upper], costs, rtol=1e-7)
    size = f"{np.mean([len(x) for x, _ in sets]):,.0f} x {sets[0][0].shape[1]}"
    each = (time and time / len(costs) * 1e3 for time in (seconds, pot, peer))
    ratios = pot / seconds, peer and peer / seconds
    row(workload.name, size, f"{len(costs):,}", *each, *ratios)
    return ratios


def table(workloads, python):
    peers = "POT", "wasserstein"
    times, ratios = (f"{name} ms" for name in ("dasksim", *peers)), (f"x {p}" for p in peers)
    header("Workload", "Points x dims", "Pairs", *times, *ratios)
    rows = [measure(each, python) for each in workloads if data_folder() or not each.needs_data]
    columns = ([ratio for ratio in column if ratio] for column in zip(*rows, strict=True))
    row("geometric mean", *[None] * 5, *(geometric_mean(c) if c else None for c in columns))


def plans():
    """One call of `transport`, beside SciPy's costs and `ot.emd`."""
    import ot

    header("Points x dims", "transport ms", "ot.emd ms", "x POT")
    rng = np.random.default_rng(0)
    for n in 10, 30, 100, 1000:
        x, y, p, q = rng.random((n, 3)), rng.random((n + 3, 3)), rng.random(n), rng.random(n + 3)
        p, q, repeats = p / p.sum(), q / q.sum(), 3000 // n
        a, b = dasksim.PointSet(x, p), dasksim.PointSet(y, q)
        seconds, found = timed(partial(dasksim.transport, a, b), repeats)
        pot, plan = timed(lambda: ot.emd(p, q, cdist(x, y), numItermax=10**9), repeats)  # noqa: B023
        np.testing.assert_allclose(found.plan.toarray(), plan, atol=1e-12)
        row(f"{n:,} x 3", 1e3 * seconds, 1e3 * pot, pot / seconds)


def main(which="tuned"):
    if not data_folder():
        print("DASKSIM_DATA is not set, so only generated workloads run.")
    pot_pair(np.eye(2), np.full(2, 0.5), np.eye(2), np.full(2, 0.5))  # imports POT
    with threadpool_limits(1):
        if which == "plan":
            return plans()
        workloads = {"tuned": TUNED, "untuned": UNTUNED, "drawn": DRAWN}[which]
        return table(workloads, os.environ.get("WASSERSTEIN_PYTHON"))


if __name__ == "__main__":
    main(*sys.argv[1:])
