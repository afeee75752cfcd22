"""The tables of the page on large sets, on every core.

python -m benchmarks.reduction tolerances|million|streaming|scans|cytometry|bias|centres

``streaming`` writes 3 GB to a temporary folder. ``scans`` and ``cytometry`` read DASKSIM_DATA.
"""

import math
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from scipy.spatial import cKDTree

import dasksim
from benchmarks.timing import data_folder, header, peak_megabytes, pot_pair, row, timed
from dasksim.errors import ToleranceError
from dasksim.intervals.policy import AUTO_EXACT
from dasksim.solvers import EXACT_LIMIT

KINDS = "one distribution", "shifted by 0.3", "two mixtures"
MIXING = (0.3, 0.3, 0.2, 0.1, 0.1), (0.1, 0.2, 0.2, 0.2, 0.3)
CHUNK = 500_000


def interval(found):
    return f"[{float(found.lower):.4f}, {float(found.upper):.4f}]"


def draw(kind, side, count, dims, chunk=0):
    """Gaussian points; a mixture has five unit Gaussians whose centres have a spread of 3."""
    rng = np.random.default_rng([side, chunk])
    points = rng.normal(size=(count, dims))
    if kind == KINDS[2]:
        centres = 3 * np.random.default_rng(9).normal(size=(5, dims))
        return points + centres[rng.choice(5, count, p=MIXING[side])]
    return points + 0.3 * side * (kind == KINDS[1])


def stored(folder, kind, count, dims):
    """A store of two sets."""
    path = folder / f"{KINDS.index(kind)}-{count}-{dims}.zarr"
    rows = min(count, CHUNK)
    points = da.map_blocks(
        lambda block_id: draw(kind, block_id[0] * rows // count, rows, dims, block_id[0]),
        chunks=((rows,) * (2 * count // rows), (dims,)),
        meta=np.empty((0, dims)),
    )
    dasksim.from_ragged(points, [count, count]).to_zarr(path)
    return path


def kmeans(points):
    from benchmarks.features import large  # not above: workers would load scikit-learn and POT

    return large.kmeans(points, 2000)


def baseline(x, y):
    """The plain estimate as users make it today, from points that are already in memory."""
    cost, naive = pot_pair(*kmeans(x), *kmeans(y))
    return cost / naive


def compare_stored(path, **options):
    sets = dasksim.open_zarr(path)
    return dasksim.compare(sets[0], sets[1], **options)


def warm():
    """Load every kernel in this process."""
    x, y = (draw(KINDS[0], side, 30_000, 3) for side in (0, 1))
    dasksim.compare(x, y, tolerance=0.02)
    dasksim.compare(x[:3000], y[:3000])


def tolerances(folder):
    def outcome(x, y, tolerance):
        try:
            found = dasksim.compare(x, y, tolerance=tolerance)
        except ToleranceError:
            return "Refused"
        return "Solved exactly" if found.lower == found.upper else interval(found)

    header("Sets", "Tolerance", "Outcome", "Seconds", "Seconds with `tolerance=0`")
    cases = {
        (3300, 2): [0.001],
        (21_000, 2): [0.01, 0.0015, 0.0001],
        (21_000, 10): [0.05, 0.01],
        (300_000, 10): [0.05, 0.01],
    }
    for (count, dims), allowed in cases.items():
        x, y = (draw(KINDS[0], side, count, dims) for side in (0, 1))
        solvable = count**2 <= EXACT_LIMIT
        exact = timed(partial(outcome, x, y, 0))[0] if solvable else "Past the limit"
        for tolerance in allowed:
            seconds, found = timed(partial(outcome, x, y, tolerance))
            row(f"{count:,} x {dims}", tolerance, found, seconds, exact)


def million(folder):
    header("Sets", "Proven", "Seconds", "Baseline's estimate", "Baseline seconds")
    for count, dims in (10**5, 2), (10**6, 2), (10**6, 3):
        for kind in KINDS:
            path, peer = stored(folder, kind, count, dims), (None, None)
            seconds, found = timed(partial(compare_stored, path))
            if kind == KINDS[0]:
                sides = (np.asarray(each.points) for each in dasksim.open_zarr(path))
                peer = timed(partial(baseline, *sides))[::-1]
            row(f"{count:,} x {dims}, {kind}", interval(found), seconds, *peer)


def centres(folder):
    header("Points", "Mean distance to the nearest centre, over that for MiniBatchKMeans")
    for dims, kind in (2, KINDS[2]), (3, KINDS[0]), (10, KINDS[2]):
        x = draw(kind, 0, 10**6, dims)
        found = dasksim.hypercluster(x, clusters=2000)[0].points, kmeans(x)[0]
        ours, theirs = (cKDTree(each).query(x[-20_000:])[0].mean() for each in found)
        row(f"{dims}-D {'mixture' if kind == KINDS[2] else 'Gaussian'}", f"{ours / theirs:.3f}")


def bias(folder):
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


def real(name):
    with np.load(data_folder() / f"{name}.npz") as file:
        return dasksim.from_ragged(file["points"], np.diff(file["offsets"]), names=file["names"])


def all_pairs(sets):
    return dasksim.pairwise(sets).compute()


def scans(folder):
    header("Sets", "Points in a set", "Pairs", "Seconds", "Widest interval")
    for title, name in ("LiDAR tiles", "isprs_lidar"), ("Room scans", "room_scans"):
        sets = real(f"clouds/{name}")
        seconds, result = timed(partial(all_pairs, sets))
        sizes, widest = f"{min(sets.counts):,} to {max(sets.counts):,}", result.upper - result.lower
        row(title, sizes, math.comb(len(sets), 2), seconds, f"{widest.max().item():.3f}")


def cytometry(folder):
    from scipy.stats import spearmanr

    def reduced(shared):
        return all_pairs(dasksim.hypercluster(sets, clusters=1000, shared=shared))

    sets, store = real("cytometry/hipc_tcell"), folder / "hipc.zarr"
    methods = {
        "Default settings, to a store": partial(dasksim.pairwise_to_zarr, sets, store=store),
        "`hypercluster(clusters=1000)`": partial(reduced, False),
        "The same with `shared=True`": partial(reduced, True),
    }
    pairs, proven = np.triu_indices(len(sets), 1), None
    small = (np.outer(sets.counts, sets.counts)[pairs] <= AUTO_EXACT).sum()
    accuracy = "Widest interval", "Less the default's value", "Rank correlation with it"
    header("Method", "Seconds", "Exact pairs", *accuracy)
    for method, call in methods.items():
        seconds, result = timed(call)
        values, width = result.distance.values[pairs], (result.upper - result.lower).values[pairs]
        exact, compared = (width == 0).sum(), (None, None)
        if proven is None:
            proven, exact = values, f"{small} by their size, {exact - small} that no bound closed"
        else:
            gaps = f"{(values - proven).min():+.3f} to {(values - proven).max():+.3f}"
            compared = gaps, f"{spearmanr(values, proven).statistic:.3f}"
        row(method, seconds, exact, f"{width.max():.3f}", *compared)


def streaming(folder):
    from distributed import Client

    cases = (5 * 10**6, KINDS[2], 0.02), (5 * 10**6, KINDS[0], 0.01), (5 * 10**7, KINDS[0], 0.02)
    paths = [stored(folder, kind, count, 3) for count, kind, _ in cases]
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, memory_limit="500MB", **local) as client:
        dasksim.prepare_cluster(client)
        compare_stored(stored(folder, KINDS[2], 10**5, 3), tolerance=0.02)  # loads the kernels
        workers = set(client.run(os.getpid).values())
        header("Sets", "Tolerance", "Proven", "Seconds", "Peak of a worker so far", "Workers lost")
        for (count, kind, tolerance), path in zip(cases, paths, strict=True):
            seconds, found = timed(partial(compare_stored, path, tolerance=tolerance))
            peak = f"{max(client.run(peak_megabytes).values()):.0f} MB"
            lost = len(workers - set(client.run(os.getpid).values()))
            row(f"{count:,} x 3, {kind}", tolerance, interval(found), seconds, peak, lost)


if __name__ == "__main__":
    sections = tolerances, million, streaming, scans, cytometry, bias, centres
    section = {each.__name__: each for each in sections}[sys.argv[1]]
    warm()
    with tempfile.TemporaryDirectory() as scratch:
        section(Path(scratch))
