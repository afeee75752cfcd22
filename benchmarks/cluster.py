"""All pairs on a two-worker LocalCluster: beside POT, beside the bare solver, and at scale.

python -m benchmarks.cluster peer|overhead|memory|queries|submit [SCALE]
"""

import multiprocessing
import os
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import dasksim
from benchmarks.timing import header, peak_megabytes, pot_pair, row, timed
from benchmarks.workloads import pixels, ragged
from dasksim import metrics, solvers

POT_SAMPLE = 2000


@contextmanager
def cluster(workers=2, **options):
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **local, **options) as running,
        Client(running) as client,
    ):
        if workers:
            dasksim.prepare_cluster(client)
        yield client


@contextmanager
def pool():
    """Two processes with one BLAS thread each, as Dask's workers have."""
    single = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, single), ProcessPoolExecutor(2, context) as processes:
        yield processes


def small_sets(count):
    """Weighted sets of about 10 points in 2-D."""
    rng = np.random.default_rng(0)
    counts = rng.integers(8, 13, count)
    return dasksim.from_ragged(rng.random((counts.sum(), 2)), counts, rng.random(counts.sum()))


def real_sets(name, count):
    if name == "MNIST":
        points, weights = zip(*pixels("digits/mnist.npz", "train_images", count), strict=True)
        return dasksim.from_arrays(points, weights)
    return dasksim.from_arrays([x for x, _ in ragged("eth80/eth80_dense_sift.npz")[:count]])


def warm(sets, folder):
    """Let every worker do its imports, as on a cluster that has been running."""
    with dask.config.set({"dasksim.tile-side": 1}):
        into_store(folder, sets[:6])
        lazily(sets[:6])


@cache
def _block(path):
    sets = dasksim.open_zarr(path)
    return sets.source.block(range(len(sets)))


def by_pot(path, pairs):
    block = _block(path)
    weights = np.ones(len(block.points)) if block.weights is None else block.weights

    def side(index):
        rows = block.span(index)
        return block.points[rows], weights[rows] / weights[rows].sum()

    return [np.divide(*pot_pair(*side(i), *side(j))) for i, j in pairs]


def by_solver(path, share, shares):
    """One process's share of the triangle, in square batches, on sets that are already loaded."""
    block, metric = _block(path), metrics.resolve("euclidean")
    runs = np.array_split(np.arange(len(block)), 16)
    blocks = [block.take(run) for run in runs]
    cells = [(i, j) for gap in range(16) for i, j in enumerate(range(gap, 16))]
    start = time.perf_counter()
    for i, j in cells[share::shares]:
        rows, columns = np.divmod(np.flatnonzero(np.less.outer(runs[i], runs[j])), len(runs[j]))
        solvers.solve_pairs(blocks[i], blocks[j], rows, columns, metric)
    return time.perf_counter() - start


def lazily(*sides):
    return timed(lambda: dasksim.pairwise(*sides).compute())


def into_store(folder, *sides):
    store = folder / f"{uuid.uuid4().hex}.zarr"
    return timed(lambda: dasksim.pairwise_to_zarr(*sides, store=store, progress=False))


def beside_pot(name, folder, scale):
    path = folder / f"{name}.zarr"
    sets = real_sets(name, int(400 * scale)).to_zarr(path)
    with cluster():
        warm(sets, folder)
        ours, result = timed(lambda: dasksim.pairwise(dasksim.open_zarr(path)).compute())
    pairs = np.transpose(np.triu_indices(len(sets), 1))
    sample = np.random.default_rng(0).permutation(pairs)[:POT_SAMPLE]
    with pool() as processes:
        list(processes.map(by_pot, [path] * 8, [sample[:30]] * 8))
        batches = np.array_split(sample, 100)
        seconds, values = timed(lambda: list(processes.map(by_pot, [path] * 100, batches)))
    pot = seconds * len(pairs) / len(sample)
    gap = np.abs(np.concatenate(values) - result.distance.values[*sample.T]).max()
    row(name, f"{len(pairs):,}", ours, pot, pot / ours, f"{gap:.0e}")


def peer(folder, scale):
    header("Sets", "Pairs", "dasksim s", "POT s", "Ratio", "Largest difference")
    for name in ("ETH-80", "MNIST"):
        beside_pot(name, folder, scale)


def overhead(folder, scale):
    """A machine's speed drifts, so the runs take turns, and each is set beside its own round."""
    path = folder / "sets.zarr"
    sets = real_sets("MNIST", int(1050 * scale)).to_zarr(path)
    runs = "`pairwise`, two workers", "`pairwise_to_zarr`, two workers", "`pairwise`, one worker"
    header("Round", "Bare solver, two processes", *runs)
    for turn in (1, 2):
        with pool() as processes:
            list(processes.map(by_solver, [path] * 4, range(4), [136] * 4))
            # The mean of the two shares: what perfect balance and no overhead at all would give.
            bare = np.mean(list(processes.map(by_solver, [path] * 2, range(2), [2] * 2)))
        with cluster():
            warm(sets, folder)
            times = [lazily(sets)[0], into_store(folder, sets)[0]]
        with cluster(1):
            warm(sets, folder)
            times.append(lazily(sets)[0])
        row(turn, bare, *(f"{seconds:.1f} ({seconds / bare:.2f})" for seconds in times))


def memory(folder, scale):
    sets = small_sets(int(20_000 * scale)).to_zarr(folder / "sets.zarr")
    with cluster() as client:
        seconds, result = into_store(folder, sets)
        workers = max(client.run(peak_megabytes).values())
    header("Sets", "Seconds", "Result GB", "Client and scheduler MB", "Worker MB")
    row(f"{len(sets):,}", seconds, result.nbytes / 1e9, peak_megabytes(), workers)


def spilled_bytes(dask_worker):
    return dask_worker.data.cumulative_metrics["disk-write", "bytes"]


def queries(folder, scale):
    count, points, dims = int(20_000 * scale), 100, 128
    values = da.random.default_rng(0).random((count * points, dims), chunks=(10_000, dims))
    sets = dasksim.from_ragged(values, np.full(count, points)).to_zarr(folder / "sets.zarr")
    with cluster(memory_limit="400MB") as client:
        before = client.run(os.getpid)
        seconds, _ = lazily(sets[:3], sets)
        spilled = int(sum(client.run(spilled_bytes).values()))
        killed = len(set(before.values()) - set(client.run(os.getpid).values()))
        peak = max(client.run(peak_megabytes).values())
    header("Collection GB", "Seconds", "Worker peak MB", "Bytes spilled", "Workers killed")
    row(values.nbytes / 1e9, seconds, peak, spilled, killed)


def submit(folder, scale):
    """From the call until a scheduler with no workers has every task, with the disk not checked."""
    sets = small_sets(int(100_000 * scale)).to_zarr(folder / "sets.zarr")
    header("Sets", "Tasks", "Seconds to plan and submit")
    with cluster(0) as client:

        def stop_once_queued(*_, **__):
            while not (tasks := client.run_on_scheduler(count_tasks)):
                time.sleep(0.05)
            row(f"{len(sets):,}", f"{tasks:,}", time.perf_counter() - start)
            raise InterruptedError

        start = time.perf_counter()
        with (
            mock.patch("distributed.as_completed", stop_once_queued),
            mock.patch("dasksim.api.stored._check_room"),
            suppress(InterruptedError),
        ):
            into_store(folder, sets)


def count_tasks(dask_scheduler):
    return len(dask_scheduler.tasks)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, overhead, memory, queries, submit)}
    with tempfile.TemporaryDirectory() as temporary:
        parts[sys.argv[1]](Path(temporary), float(sys.argv[2]) if sys.argv[2:] else 1)
