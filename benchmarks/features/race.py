"""How a feature is raced against its hand-written alternative."""

import io
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import row, timed

PATIENCE = 0.15  # seconds for which a quick call is repeated, or a loop is sampled
LONG = 5  # seconds beside which imports and fresh memory do not count


class Loop(NamedTuple):
    """A hand-written loop of ``step(0)`` to ``step(count - 1)``, to be timed on a sample."""

    step: Callable
    count: int


class Race(NamedTuple):
    """The calls that do one job.

    ``ours`` maps each interface to a call. ``by_hand`` is a call, a `Loop`, or a list of them that
    add up; or a dict of those by interface, where the interfaces do different jobs.
    """

    ours: dict
    by_hand: object


class Feature(NamedTuple):
    """``prepare(size, rng, folder)`` gives a `Race`. The last size is ten times the usual job."""

    title: str
    sizes: tuple
    prepare: Callable

    def run(self):
        """Print a row for each interface."""
        tiny, usual, tenfold = (self._times(size) for size in self.sizes)
        title = self.title.replace("{}", " / ".join(f"{size:,}" for size in self.sizes))
        for interface in tiny:
            cells = (_cell(*times[interface]) for times in (tiny, usual, tenfold))
            row(title, interface, *cells, f"{tenfold[interface][0] / usual[interface][0]:.1f}")
            title = None

    def _times(self, size):
        with tempfile.TemporaryDirectory() as folder:
            ours, by_hand = self.prepare(size, np.random.default_rng(2027), Path(folder))
            jobs = by_hand if isinstance(by_hand, dict) else dict.fromkeys(ours, by_hand)
            known = {}  # the interfaces may share steps
            again = size != self.sizes[-1]  # the smaller sizes have imported everything by then
            theirs = {name: _seconds(jobs[name], known, again) for name in ours}
            return {name: (_best(call, again), theirs[name]) for name, call in ours.items()}


def feature(title, *sizes):
    """Make a `Feature` of the decorated function. ``{}`` in the title stands for the sizes."""
    return lambda prepare: Feature(title, sizes, prepare)


def command(*arguments):
    """Run ``dasksim ...`` in this process, which leaves Python's start-up out."""
    from dasksim.cli import main

    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        main([str(argument) for argument in arguments], standalone_mode=False)


def fresh(folder, suffix=".zarr"):
    """A path that is not in use."""
    return folder / f"{uuid.uuid4().hex}{suffix}"


def _seconds(job, known, again):
    if isinstance(job, list):
        return sum(_seconds(step, known, again) for step in job)
    if id(job) not in known:
        known[id(job)] = _sampled(job) if isinstance(job, Loop) else _best(job, again)
    return known[id(job)]


def _best(call, again=False):
    """The least time of as many calls as patience allows, after a first one that may be slowed.

    A first call of over a second is repeated only if ``again``, and a long one never is.
    """
    times = [timed(call)[0]]
    while sum(times[again or times[0] < 1 :]) < PATIENCE and times[0] < LONG:
        times.append(timed(call)[0])
    return min(times)


def _sampled(loop):
    loop.step(0)
    rng, steps, start = np.random.default_rng(0), 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < 2 * PATIENCE:
        for index in rng.integers(loop.count, size=max(steps, 1)).tolist():
            loop.step(index)
            steps += 1
    return spent / steps * loop.count


def _cell(ours, theirs):
    duration = f"{ours:.3g} s" if ours >= 0.9995 else f"{ours * 1e3:.3g} ms"
    ratio = theirs / ours
    return f"{duration} ({ratio:,.0f}x)" if ratio >= 9.95 else f"{duration} ({ratio:.2g}x)"
