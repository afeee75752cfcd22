"""Real processes for the fault and deployment tests."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np

import dasksim
from dasksim.io.stores.location import locate
from dasksim.io.stores.results import StoredResult
from dasksim.io.stores.tiles import RECEIPTS
from tests.engine.helpers import ragged, tiles

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


class Run:
    """A stored job of many small tiles, and the processes that work on it."""

    def __init__(self, folder, count=44, side=4, points=12):
        self.folder, self.side, self.out = folder, side, folder / "out.zarr"
        arrays = ragged(np.random.default_rng(0), count, points // 2, points)
        self.sets = dasksim.from_arrays(arrays).to_zarr(folder / "sets.zarr")
        self.environment = os.environ | {"DASK_DASKSIM__TILE_SIDE": str(side)}
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop_all()

    def stop_all(self):
        while self.processes:
            process = self.processes.pop()
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def start(self, *command, **environment):
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.folder,
                env=self.environment | environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
                # A shell's background jobs inherit an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.log = log
        self.processes.append(process)
        return process

    def client(self, *options):
        job = ["pairwise", "sets.zarr", "-o", "out.zarr", *options]
        return self.start(sys.executable, "-m", "dasksim", *job)

    def cluster(self, workers):
        """A scheduler and its workers, which clients join by ``--scheduler cluster.json``."""
        (self.folder / "cluster.json").unlink(missing_ok=True)
        dask, common = [sys.executable, "-m", "dask"], [*LOOPBACK, "--scheduler-file=cluster.json"]
        scheduler = self.start(*dask, "scheduler", *common, "--port=0")
        alone = ["--no-nanny", "--nthreads=1"]
        started = [self.start(*dask, "worker", *common, *alone) for _ in range(workers)]
        wait_until(lambda: scheduler.log.read_text().count("Register worker") >= workers)
        return scheduler, started

    def receipts(self):
        """When each finished tile was written."""
        found = {}
        for path in self.out.glob(f"{RECEIPTS}/*x*"):
            if path.suffix != ".partial":
                found[path.name] = path.stat().st_mtime_ns
        return found

    def wait_for(self, count, process=None):
        wait_until(
            lambda: len(self.receipts()) >= count or (process and process.poll() is not None)
        )
        assert len(self.receipts()) >= count, process.log.read_text()

    def is_finished(self):
        return not StoredResult.open(locate(self.out)).short

    def assert_right(self):
        stored, direct = dasksim.open_result(self.out), dasksim.pairwise(self.sets)
        np.testing.assert_allclose(stored.to_dataarray(), direct.to_dataarray(), rtol=1e-12)

    def assert_resumes(self):
        """One repeat gives the right matrix, and leaves the finished tiles alone."""
        before = self.receipts()
        assert not self.is_finished()
        with tiles(), contextlib.chdir(self.folder):
            dasksim.pairwise_to_zarr(self.sets, store="out.zarr", progress=False)
        assert before.items() <= self.receipts().items()
        self.assert_right()
