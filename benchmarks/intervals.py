"""The tables on proven intervals, in the pages on large sets and on their bounds.

python -m benchmarks.intervals SECTION [WORD ...]

The sections are coverage, million, plane, exact, cytometry, scans, streaming, workers, simulation
and check. Words keep only the rows whose titles hold one of them. ``streaming`` writes 4 GB to a
temporary folder; ``scans`` and ``cytometry`` read DASKSIM_DATA.
"""

import math
import os
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import dask
import dask.array as da
import numpy as np

import dasksim
from benchmarks.timing import data_folder, header, peak_megabytes, pot_pair, row, timed
from dasksim.errors import ToleranceError

KINDS = "one distribution", "shifted", "mixtures"
MIXING = (0.3, 0.3, 0.2, 0.1, 0.1), (0.1, 0.2, 0.2, 0.2, 0.3)
CHUNK = 250_000
WORDS = sys.argv[2:]


def wanted(title):
    return not WORDS or any(word in title for word in WORDS)


def draw(kind, side, count, dims, chunk=0):
    """Gaussian points. The second set is shifted by 0.3, or has other shares of five Gaussians."""
    rng = np.random.default_rng([side, chunk])
    points = rng.normal(size=(count, dims))
    if kind == "heavy tails":  # Student's t with 3 degrees of freedom
        return points / np.sqrt(rng.chisquare(3, (count, 1)) / 3) + 0.1 * side
    if kind == "mixtures":
        centres = 3 * np.random.default_rng(9).normal(size=(5, dims))
        return points + centres[rng.choice(5, count, p=MIXING[side])]
    return points + 0.3 * side * (kind == "shifted")


def sizes(count):
    return count, count + count // 16 + 137


def pair(kind, count, dims):
    """Two sets of unequal size."""
    if kind == "uneven weights":
        rng = np.random.default_rng(0)
        return [
            dasksim.PointSet(x, rng.lognormal(size=len(x))) for x in pair("mixtures", count, dims)
        ]
    return [draw(kind, side, n, dims) for side, n in enumerate(sizes(count))]


def stored(folder, kind, count, dims):
    """The same in a store, written a chunk at a time."""
    sides = [
        da.map_blocks(
            lambda block_id, side=side, n=n: draw(
                kind, side, min(CHUNK, n - block_id[0] * CHUNK), dims, block_id[0]
            ),
            chunks=da.core.normalize_chunks((CHUNK, dims), (n, dims)),
            meta=np.empty((0, dims)),
        )
        for side, n in enumerate(sizes(count))
    ]
    with dask.config.set(scheduler="threads"):
        sets = dasksim.from_ragged(da.concatenate(sides), sizes(count))
        return sets.to_zarr(Path(tempfile.mkdtemp(dir=folder)) / "sets.zarr")


def outcome(a, b, **options):
    try:
        found = dasksim.compare(a, b, **options)
    except ToleranceError as error:
        return f"Refused at {str(error).split(' in ')[1].split(', which')[0]}"
    return "Exact" if found.lower == found.upper else f"[{found.lower:.4f}, {found.upper:.4f}]"


def warm():
    """Load every kernel in this process."""
    dasksim.compare(*pair(KINDS[0], 30_000, 2), tolerance=0.015)
    dasksim.compare(*pair(KINDS[0], 9_000, 7), tolerance=0.02)
    dasksim.compare(*pair(KINDS[0], 3_000, 7))


def coverage(folder):
    cases = [(*each, "euclidean") for each in product((300_000, 10**6), (3, 7, 10, 30, 50), KINDS)]
    for dims in 3, 10, 30:
        cases += [(300_000, dims, kind, "euclidean") for kind in ("uneven weights", "heavy tails")]
        cases += [(300_000, dims, "mixtures", m) for m in ("cityblock", "sqeuclidean", "cosine")]
    header("Sets", "Proven", "Processor seconds", "Estimated")
    for count, dims, kind, metric in cases:
        if wanted(title := f"{count:,} x {dims}, {kind}, {metric}"):
            a, b = pair(kind, count, dims)
            guess, start = dasksim.estimate([a], [b], metric=metric), time.process_time()
            row(title, outcome(a, b, metric=metric), time.process_time() - start, guess.core_time)


def baseline(x, y):
    """The plain estimate as users make it without dasksim, from points in memory."""
    from benchmarks.features.large import kmeans  # not above: workers would load scikit-learn

    cost, naive = pot_pair(*kmeans(x, 2000), *kmeans(y, 2000))
    return cost / naive


def million(folder):
    header("Sets", "Proven", "Seconds", "Baseline's estimate", "Baseline seconds")
    for dims, kind in product((7, 10, 30), (KINDS[0], KINDS[2])):
        if wanted(title := f"1,000,000 x {dims}, {kind}"):
            sets = stored(folder, kind, 10**6, dims)
            seconds, found = timed(partial(outcome, *sets))
            peer = timed(partial(baseline, *(np.asarray(each.points) for each in sets)))
            row(title, found, seconds, *peer[::-1])


def plane(folder):
    header("Sets", "Proven", "Seconds")
    for (count, dims), kind in product([(10**5, 2), (10**6, 2), (10**6, 3)], KINDS):
        if wanted(title := f"{count:,} x {dims}, {kind}"):
            row(title, *timed(partial(outcome, *stored(folder, kind, count, dims)), 2)[::-1])


def exact(folder):
    header("Sets", "Tolerance", "Outcome", "Seconds", "Seconds with `tolerance=0`")
    cases = {
        (3300, 2): [0.001],
        (20_000, 2): [0.01, 0.0001],
        (20_000, 10): [0.01, 0.002],
        (20_000, 50): [0.01],
    }
    for (count, dims), tolerances in cases.items():
        a, b = pair(KINDS[0], count, dims)
        whole = timed(partial(outcome, a, b, tolerance=0))[0]
        for tolerance in tolerances:
            seconds, found = timed(partial(outcome, a, b, tolerance=tolerance))
            row(f"{count:,} x {dims}", tolerance, found, seconds, whole)


def real(name):
    with np.load(data_folder() / f"{name}.npz") as file:
        return dasksim.from_ragged(file["points"], np.diff(file["offsets"]), names=file["names"])


def matrices(folder, cases):
    header("Sets", "Points in a set", "Pairs", "Tolerance", "Seconds", "Widest interval")
    for title, name, tolerance in cases:
        if wanted(f"{title} {tolerance}"):
            sets, store = real(name), Path(tempfile.mkdtemp(dir=folder)) / "out.zarr"
            options = {"store": store, "tolerance": tolerance, "progress": False}
            seconds, result = timed(partial(dasksim.pairwise_to_zarr, sets, **options))
            counts = f"{min(sets.counts):,} to {max(sets.counts):,}"
            widest = f"{(result.upper - result.lower).values.max():.3f}"
            row(title, counts, math.comb(len(sets), 2), tolerance, seconds, widest)


def scans(folder):
    tiles, rooms = ("LiDAR tiles", "clouds/isprs_lidar"), ("Room scans", "clouds/room_scans")
    matrices(folder, [(*tiles, "auto"), (*rooms, "auto")])


def cytometry(folder):
    matrices(folder, [("HIPC samples", "cytometry/hipc_tcell", each) for each in (0.01, "auto")])


def warm_cluster(workers, **options):
    client = dasksim.local_client(workers, **options)
    dasksim.prepare_cluster(client)
    for worker in client.nthreads():
        client.submit(_warm_worker, workers=[worker], pure=False).result()
    return client


def _warm_worker():
    from benchmarks.intervals import warm

    with dask.config.set(scheduler="sync"):
        warm()


def streaming(folder):
    header(
        "Sets", "Tolerance", "Memory limit", "Proven", "Seconds", "Peak of a worker", "Workers lost"
    )
    cases = [
        (10**6, 7, KINDS[2], 0.01, "1GB"),
        (10**7, 7, KINDS[2], 0.01, "1GB"),
        (5 * 10**6, 3, KINDS[2], 0.02, "500MB"),
        (5 * 10**6, 3, KINDS[0], 0.01, "1GB"),
        (5 * 10**7, 3, KINDS[0], 0.02, "500MB"),
    ]
    for count, dims, kind, tolerance, limit in cases:
        if wanted(title := f"{count:,} x {dims}, {kind}"):
            sets = stored(folder, kind, count, dims)
            with warm_cluster(2, memory_limit=limit) as client:
                before = set(client.run(os.getpid).values())
                seconds, found = timed(partial(outcome, *sets, tolerance=tolerance))
                peak = f"{max(client.run(peak_megabytes).values()):.0f} MB"
                lost = len(before - set(client.run(os.getpid).values()))
                row(title, tolerance, limit, found, seconds, peak, lost)


def workers(folder):
    header("Sets", "Seconds on one worker", "On two", "Ratio", "Same value")
    for count, dims, kind in (10**6, 10, KINDS[0]), (300_000, 30, KINDS[0]):
        if wanted(title := f"{count:,} x {dims}, {kind}"):
            sets, runs = stored(folder, kind, count, dims), []
            for size in 1, 2:
                with warm_cluster(size):
                    runs.append(timed(partial(dasksim.compare, *sets)))
            (one, first), (two, second) = runs
            row(title, one, two, one / two, first == second)


def simulation(folder):
    """The pair's real tasks, timed here one at a time, and then laid out on more workers."""
    from dask.callbacks import Callback
    from dask.sizeof import sizeof

    from benchmarks.simulate import makespan

    header("Sets", "Seconds on one core", "Simulated on 2 workers", "On 8", "On 64")
    for count, dims, kind in (10**6, 10, KINDS[0]), (10**6, 30, KINDS[0]):
        if not wanted(title := f"{count:,} x {dims}, {kind}"):
            continue
        graphs, seconds, sent, sets = [], {}, {}, stored(folder, kind, count, dims)

        def started(key, *_, seconds=seconds):
            seconds[key] = -time.process_time()

        def ended(key, result, *_, seconds=seconds, sent=sent):
            seconds[key], sent[key] = seconds[key] + time.process_time(), sizeof(result)

        timing = Callback(start=graphs.append, pretask=started, posttask=ended)
        with dask.config.set(scheduler="sync"), timing:
            dasksim.compare(*sets)
        spans = np.zeros(3)
        for graph in graphs:
            # Every task that does any work fetches all its inputs at 1 GB/s.
            taken = {
                key: seconds[key]
                + (seconds[key] > 1e-3) * sum(sent.get(k, 0) for k in task.dependencies) / 1e9
                for key, task in graph.items()
                if key in seconds
            }
            spans += [makespan(graph, taken, 5e-4, size) for size in (2, 8, 64)]
        row(title, sum(seconds.values()), *spans.tolist())


def check(folder):
    """Intervals beside the exact solver, on pairs as large as it solves in good time."""
    kinds = (*KINDS, "uneven weights", "heavy tails")
    metrics = "euclidean", "sqeuclidean", "cityblock", "cosine"
    header("Sets", "Proven", "Exact", "Inside")
    for k, count in enumerate([30_000] * 12 + [40_000] * 5 + [50_000, 70_000, 100_000]):
        dims, kind, metric = (7, 3, 10, 30, 5, 15, 4)[k % 7], kinds[k % 5], metrics[k % 4]
        if wanted(title := f"{count:,} x {dims}, {kind}, {metric}"):
            a, b = pair(kind, count, dims)
            found, true = (dasksim.compare(a, b, metric=metric, tolerance=t) for t in (0.01, 0))
            inside = found.lower <= true.distance <= found.upper
            inside &= found.kantorovich_lower <= true.kantorovich <= found.kantorovich_upper
            row(title, f"[{found.lower:.4f}, {found.upper:.4f}]", f"{true.distance:.4f}", inside)


if __name__ == "__main__":
    sections = (
        coverage,
        million,
        plane,
        exact,
        cytometry,
        scans,
        streaming,
        workers,
        simulation,
        check,
    )
    section = {each.__name__: each for each in sections}[sys.argv[1]]
    warm()
    with tempfile.TemporaryDirectory() as scratch:
        section(Path(scratch))
