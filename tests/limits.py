"""A call just past each limit in docs/limits.md.

``python -m tests.limits`` tries them all under a cap on memory and on processor time, and prints
the seconds and the refusal of each as a line of JSON.
"""

import json
import resource
import signal
import sys
import tempfile
import time

import dask
import dask.array as da
import numpy as np

import dasksim
from dasksim import measures, metrics, plot, vectors
from dasksim.api.matrix import pairwise_now
from dasksim.errors import DasksimError

MEMORY, SECONDS = 2 * 2**30, 120  # time enough to compile kernels


def _unreadable(*shape):
    """An array that fails if any of it is computed."""

    def fail(_block):
        raise AssertionError("a point was read")

    return da.zeros(shape, chunks=-1).map_blocks(fail, meta=np.empty((0,) * len(shape)))


def _pair(count, **options):
    return dasksim.distance(_unreadable(count + 1, 2), _unreadable(count, 2), **options)


def _sets(count, points=3):
    return dasksim.from_ragged(_unreadable(count * points, 2), np.full(count, points))


def _in_tiles_of_ten(call, *sets, **options):
    with dask.config.set({"dasksim.tile-side": 10}):
        return call(*sets, **options)


def _stored(*sets):
    with tempfile.TemporaryDirectory() as folder:
        return dasksim.pairwise_to_zarr(*sets, store=f"{folder}/out.zarr")


CASES = {
    "exact pair": lambda: _pair(400_000, tolerance=0),
    "exact pair in a matrix": lambda: dasksim.pairwise(_sets(3, 400_001), tolerance=0),
    "exact pair in a search": lambda: dasksim.nearest(_sets(3, 400_001), k=1, tolerance=0),
    "plan": lambda: dasksim.transport(_unreadable(400_001, 2), _unreadable(400_000, 2)),
    "kantorovich": lambda: dasksim.pairwise(_sets(2, 400_001), measure="kantorovich"),
    "cdistance": lambda: dasksim.cdistance(np.ones((800_002, 2)), *[np.arange(800_002) % 2] * 2),
    "no triangle inequality": lambda: _pair(20_000, metric="yule"),
    "POT": lambda: _pair(20_000, solver="pot", tolerance=0),
    "function": lambda: _pair(20_000, metric=lambda x, y: 1.0, tolerance=0),
    "range of float64": lambda: dasksim.distance([[1e200, 0]], [[1e200, 1e-200]]),
    "unproven": lambda: dasksim.distance(
        *np.random.default_rng(0).normal(size=(2, 400_001, 2)), tolerance=1e-6
    ),
    "memory": lambda: pairwise_now(_sets(400_000), None, measures.resolve(), progress=False),
    "lazy tiles": lambda: _in_tiles_of_ten(dasksim.pairwise, _sets(1_010), _sets(10_000)),
    "lazy sets": lambda: dasksim.pairwise(_sets(420_000)),
    "search tiles": lambda: _in_tiles_of_ten(dasksim.nearest, _sets(1_010), _sets(10_000)),
    "stored tiles": lambda: _in_tiles_of_ten(_stored, _sets(10_010), _sets(10_000)),
    "disk": lambda: _stored(_sets(1_000_000)),
    "vectors": lambda: _in_tiles_of_ten(
        vectors.cdist, _unreadable(1_010, 2), _unreadable(10_000, 2)
    ),
    "Mahalanobis": lambda: metrics.Mahalanobis.fit(_unreadable(5_000, 4_097)),
    "tangents": lambda: metrics.Tangent((4, 4), tangents=257),
    "metric text": lambda: metrics.resolve("minkowski(p=" + " " * 5_898_240 + "3)"),
    "picture": lambda: plot.matrix(_unreadable(10_001, 10_000)),
    "dendrogram": lambda: plot.dendrogram(_unreadable(10_001, 10_001)),
}


def attempt(call):
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, SECONDS)  # its signal ends the process
    try:
        call()
    except DasksimError as error:
        return time.process_time() - start, f"{type(error).__name__}: {error}"
    return time.process_time() - start, "not refused"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for name in sys.argv[1:] or CASES:
        print(json.dumps([name, *attempt(CASES[name])]), flush=True)
