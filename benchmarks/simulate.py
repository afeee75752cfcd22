"""A simulation of 512 workers: the real graphs of `pairwise_to_zarr`, with costs measured here.

python -m benchmarks.simulate

Measured: the solver on a range of set sizes, a task's reading and writing, the scheduler's time
for a task, and the time to plan. Assumed: workers as fast as this machine's cores, and a file
system that keeps up. Tasks are started in Dask's own order, which they have unless a
single pair is more than a task's work.
"""

import heapq
import tempfile
import time
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from dask.core import reverse_dict
from dask.order import order
from scipy.interpolate import RegularGridInterpolator

import dasksim
from benchmarks.cluster import cluster, into_store
from benchmarks.timing import header, row, timed
from dasksim import measures, metrics, solvers
from dasksim.api.filling import writing_graph
from dasksim.api.request import Request
from dasksim.api.resuming import stored_grid
from dasksim.io.stores.location import locate
from dasksim.io.stores.locks import exclusive
from dasksim.io.stores.results import StoredResult
from dasksim.io.stores.tiles import Tiles

WORKERS, DIMS = 512, 3
SIZES = np.array([2, 8, 32, 128, 512, 2048, 8192])
LEVELS = np.geomspace(SIZES[0], SIZES[-1], 73)


def gaussian(counts):
    points = np.random.default_rng(len(counts)).normal(size=(sum(counts), DIMS))
    return dasksim.from_ragged(points, counts)


def pair_costs():
    """Measured seconds for a pair, interpolated to every two of `LEVELS`."""
    seconds, metric = np.empty((len(SIZES), len(SIZES))), metrics.resolve("euclidean")
    for i, j in zip(*np.triu_indices(len(SIZES)), strict=True):
        count = int(np.clip(3e6 / (SIZES[i] * SIZES[j]), 1, 3000) ** 0.5)
        a, b = (
            gaussian([n] * k).source.block(range(k))
            for n, k in zip(SIZES[[i, j]], (count, count + 1), strict=True)
        )
        rows, columns = np.indices((len(a), len(b))).reshape(2, -1)
        taken, _ = timed(partial(solvers.solve_pairs, a, b, rows, columns, metric))
        seconds[i, j] = seconds[j, i] = taken / len(rows)
    surface = RegularGridInterpolator(
        [np.log(SIZES)] * 2, np.log(seconds), bounds_error=False, fill_value=None
    )
    return np.exp(surface(tuple(np.meshgrid(*[np.log(LEVELS)] * 2))))


def task_costs(folder):
    """Seconds of a worker's and of the scheduler's time for a task that solves next to nothing."""
    sets = gaussian([2] * 40).to_zarr(folder / "sets.zarr")
    with cluster(1), dask.config.set({"dasksim.tile-side": 1}):
        into_store(folder, sets[:2])
        busy = time.process_time()  # the client and the scheduler are this process
        taken, _ = into_store(folder, sets)
        return taken / 820, (time.process_time() - busy) / 820


def cell_cost(folder):
    """Seconds to lay out and write one pair's five variables and their mirror images."""
    with dask.config.set({"dasksim.tile-side": 400}):
        dasksim.pairwise_to_zarr(gaussian([1] * 401), store=folder / "cells.zarr", progress=False)
    stored = StoredResult.open(locate(folder / "cells.zarr"))
    values = np.random.default_rng(0).random((5, 400, 400))
    with exclusive(stored.location) as location:
        return timed(lambda: stored.job.tiles(location).write((0, 1), values))[0] / 400**2


def plan(counts):
    sets = dasksim.from_ragged(da.zeros((counts.sum(), DIMS), chunks=-1), counts)
    request = Request.of(sets, None, measures.resolve(tolerance=0))
    tiles = Tiles(locate("unused"), stored_grid(request), (), ())
    return writing_graph(request.job, tiles, tiles.short({}), {})[0]


def solving_times(graph, counts, costs):
    """Each task's seconds in the solver."""
    levels = np.abs(np.log(counts[:, None] / LEVELS)).argmin(axis=1)
    times = {}
    for i, j in graph.grid:
        parts = list(graph.job.planner.split(graph.grid.rect(i, j)))
        times[graph.key("store", i, j)] = 0.0
        for number, part in enumerate(parts):
            rows, columns = (np.bincount(levels[s], minlength=len(LEVELS)) for s in part.within())
            share = graph.job.work(part).pairs / np.prod(part.shape)
            key = graph.key("part", i, j, number) if len(parts) > 1 else graph.key("store", i, j)
            times[key] = rows @ costs @ columns * share
    return times


def makespan(tasks, durations, dispatch, workers=WORKERS):
    """When the last task ends, if one scheduler hands each ready task to the next free worker."""
    priority = order(tasks)
    waiting = {key: set(tasks[key].dependencies) & durations.keys() for key in durations}
    followers = reverse_dict(waiting)
    ready = sorted((priority[key], key) for key, needs in waiting.items() if not needs)
    running, now, scheduler = [], 0.0, 0.0
    while ready or running:
        while ready and len(running) < workers:
            key, scheduler = heapq.heappop(ready)[1], max(scheduler, now) + dispatch
            heapq.heappush(running, (scheduler + durations[key], key))
        now, key = heapq.heappop(running)
        for then in followers[key]:
            waiting[then].remove(key)
            if not waiting[then]:
                heapq.heappush(ready, (priority[then], then))
    return now


def main(folder):
    solvers.warm()
    costs, (task, dispatch), cell = pair_costs(), task_costs(folder), cell_cost(folder)
    spread = np.random.default_rng(0).lognormal(np.log(300), 1, 20_000).clip(2, 8192).astype(int)
    header("Sets, in 3-D", "Tasks", "Seconds", "Efficiency")
    for name, counts in {
        "20,000 of 500 points": np.full(20_000, 500),
        "20,000 of log-normal sizes (median 300, sigma 1)": spread,
        "The same, smallest first": np.sort(spread),
        "The same, largest first": np.sort(spread)[::-1],
        "100,000 of 30 points": np.full(100_000, 30),
    }.items():
        planning, graph = timed(partial(plan, counts))
        solving = solving_times(graph, counts, costs)
        writing = cell * np.prod(graph.grid.side)
        durations = {key: s + task + writing * ("store" in key[0]) for key, s in solving.items()}
        ideal, taken = sum(solving.values()) / WORKERS, makespan(graph.tasks, durations, dispatch)
        row(name, f"{len(durations):,}", taken, f"{ideal / (taken + planning):.0%}")
    row("One task's cost to its worker, as measured", 1, task, None)
    row("One task's cost to the scheduler, as measured", 1, dispatch, None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
