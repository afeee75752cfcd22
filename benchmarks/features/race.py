"""How a feature is raced against its hand-written alternative."""

import io
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.features.answers import Cells, same
from benchmarks.timing import row, timed

PATIENCE = 0.15  # seconds for which a quick call is repeated, or a loop is sampled
LONG = 5  # seconds beside which imports and fresh memory do not count


class Loop(NamedTuple):
    """A hand-written loop of ``step(0)`` to ``step(count - 1)``, to be timed on a sample.

    ``cell(k)`` is where dasksim's matrix holds what ``step(k)`` returns.
    """

    step: Callable
    count: int
    cell: Callable | None = None


class Race(NamedTuple):
    """The calls that do one job.

    ``ours`` maps each interface to a call. ``by_hand`` is a call, a `Loop`, or a list of them that
    add up; or a dict of those by interface, where the interfaces do different jobs.
    ``check(ours, theirs)`` raises if the two answers differ; it too may be a dict by interface.
    """

    ours: dict
    by_hand: object
    check: Callable | dict = same

    def each(self, part):
        return part if isinstance(part, dict) else dict.fromkeys(self.ours, part)

    def check_answers(self):
        for name, call in self.ours.items():
            try:
                self.each(self.check)[name](call(), _answer(self.each(self.by_hand)[name]))
            except AssertionError as error:
                error.add_note(f"The two sides disagree, through the interface {name!r}.")
                raise


class Feature(NamedTuple):
    """``prepare(size, rng, folder)`` gives a `Race`. The last size is ten times the usual job."""

    title: str
    sizes: tuple
    prepare: Callable

    def run(self):
        """Print a row for each interface."""
        usual, tenfold = (self._times(size) for size in self.sizes)
        title = self.title.replace("{}", " / ".join(f"{size:,}" for size in self.sizes))
        for interface in usual:
            cells = (_cell(*times[interface]) for times in (usual, tenfold))
            row(title, interface, *cells, f"{tenfold[interface][0] / usual[interface][0]:.1f}")
            title = None

    def check(self):
        """See that the two sides agree, on a quarter of the usual size."""
        with self._race(max(self.sizes[0] // 4, 3)) as race:
            race.check_answers()
        print("Same answers:", self.prepare.__name__, flush=True)

    @contextmanager
    def _race(self, size):
        with tempfile.TemporaryDirectory() as folder:
            yield self.prepare(size, np.random.default_rng(2027), Path(folder))

    def _times(self, size):
        with self._race(size) as race:
            jobs, known = race.each(race.by_hand), {}  # the interfaces may share steps
            again = size != self.sizes[-1]  # the usual size has imported everything by then
            theirs = {name: _seconds(jobs[name], known, again) for name in race.ours}
            ours = {name: _best(call, again) for name, call in race.ours.items()}
            race.check_answers()
            return {name: (ours[name], theirs[name]) for name in ours}


def feature(title, *sizes):
    """Make a `Feature` of the decorated function. ``{}`` in the title stands for the sizes."""
    return lambda prepare: Feature(title, sizes, prepare)


def command(*arguments):
    """Run ``dasksim ...`` without Python's start-up. Gives its output's path, or what it prints."""
    from dasksim.cli import main

    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        main([str(argument) for argument in arguments], standalone_mode=False)
    return arguments[arguments.index("-o") + 1] if "-o" in arguments else printed.getvalue()


def fresh(folder, suffix=".zarr"):
    """A path that is not in use."""
    return folder / f"{uuid.uuid4().hex}{suffix}"


def _answer(job):
    """Sampled cells if the job has loops over cells; or what its last part gives, if no loop."""
    parts = list(_parts(job))
    loops = [part for part in parts if isinstance(part, Loop) and part.cell and part.count]
    if not loops:
        return parts[-1] if isinstance(parts[-1], Loop) else parts[-1]()
    rng = np.random.default_rng(0)
    steps = ((loop, k) for loop in loops for k in set(rng.integers(loop.count, size=20).tolist()))
    return Cells({loop.cell(k): loop.step(k) for loop, k in steps})


def _parts(job):
    if isinstance(job, list):
        for part in job:
            yield from _parts(part)
    else:
        yield job


def _seconds(job, known, again):
    for part in _parts(job):
        if id(part) not in known:
            known[id(part)] = _sampled(part) if isinstance(part, Loop) else _best(part, again)
    return sum(known[id(part)] for part in _parts(job))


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
