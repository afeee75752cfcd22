"""After Ctrl-C, or a failure, the tasks that had started stop too."""

import os
import signal
import threading
import time
from pathlib import Path

import dask
import numpy as np
import pytest

import dasksim
from dasksim import metrics, vectors
from tests.engine.processes import wait_until


class Slow:
    """A metric that leaves a mark for each call. A task would make hundreds of calls."""

    def __init__(self, path):
        self.path = path

    def __call__(self, x, y):
        with Path(self.path).open("a") as file:
            file.write(".")
        time.sleep(0.01)
        return abs(x - y).sum()

    def calls(self):
        return self.path.stat().st_size if self.path.exists() else 0


def calls_after_ctrl_c(call, slow):
    """How often the metric is called from the signal until all is still."""
    before = []

    def press():
        wait_until(lambda: slow.calls() > 10)
        before.append(slow.calls())
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        signal.signal(signal.SIGINT, previous)
    last = None
    while last != (last := slow.calls()):
        time.sleep(0.2)
    return last - before[0]


CALLS = {
    "lazy": lambda sets, metric, _: dasksim.pairwise(sets, metric=metric).compute(),
    "derived": lambda sets, metric, _: float(dasksim.pairwise(sets, metric=metric).distance.mean()),
    "stored": lambda sets, metric, out: dasksim.pairwise_to_zarr(sets, metric=metric, store=out),
    "nearest": lambda sets, metric, _: dasksim.nearest(sets, k=1, metric=metric).compute(),
    "cdist": lambda sets, metric, _: vectors.cdist(*sets, metric=metric).compute(),
    "rows": lambda sets, metric, _: vectors.nearest(*sets, metric=metric).compute(),
    "tri_edge": lambda sets, metric, _: vectors.tri_edge(sets[0], metric=metric),
}


@pytest.mark.parametrize(
    ("call", "on_cluster"),
    [*((call, False) for call in CALLS), ("lazy", True), ("stored", True)],
)
def test_work_stops_after_ctrl_c(call, on_cluster, rng, tmp_path, request):
    if on_cluster:
        request.getfixturevalue("client")
    sets, slow = rng.random((2, 25, 2)), Slow(tmp_path / "calls")
    metric = metrics.Custom(slow, symmetric=True, zero_diagonal=True)
    with dask.config.set({"dasksim.tile-side": 25}):
        late = calls_after_ctrl_c(lambda: CALLS[call](sets, metric, tmp_path / "out.zarr"), slow)
    assert late < 200  # two seconds of them


def test_a_lazy_result_computes_after_it_was_interrupted(rng, tmp_path, client):
    sets, slow = rng.random((2, 9, 2)), Slow(tmp_path / "calls")
    lazy = dasksim.pairwise(sets[:1], sets[1:], metric=slow)
    for scheduler in client, "threads":
        slow.path.unlink(missing_ok=True)
        calls_after_ctrl_c(lambda get=scheduler: lazy.compute(scheduler=get), slow)
        found = lazy.compute(scheduler=scheduler).distance.item()
        assert np.isclose(found, dasksim.distance(*sets, metric="cityblock"))
