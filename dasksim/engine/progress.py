"""Progress: a bar in a terminal or a notebook, and a line now and then in a log."""

import sys
import time
from collections.abc import Collection
from typing import Any, NamedTuple, Self

from tqdm import tqdm

# A job that ends sooner than this shows nothing.
_QUIET_SECONDS = 1.0
_LOG_SECONDS = 30.0


class Display:
    """One line of text on stderr, after a bar if it is given a ``total``."""

    def __init__(self, *, show: bool = True, total: int | None = None, initial: int = 0) -> None:
        self._show, self._start, self._logged = show, time.monotonic(), False
        self._due = _QUIET_SECONDS
        self._bar: Any = None
        if show and _can_redraw():
            from tqdm.auto import tqdm as bar  # in a notebook, this loads the widgets

            self._bar = bar(
                total=total,
                initial=initial,
                delay=_QUIET_SECONDS,
                miniters=0,
                bar_format="{desc}" if total is None else "{percentage:3.0f}%|{bar}| {desc}",
                leave=total is not None,
                dynamic_ncols=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def elapsed(self) -> float:
        return max(time.monotonic() - self._start, 1e-9)

    def report(self, status: str) -> None:
        """Say what one long solve, which has no known end, is doing."""
        self._update(f"{status} ({self.elapsed:.0f} s)")

    def _update(self, text: str, steps: int = 0, *, last: bool = False) -> None:
        if self._bar is not None:
            self._bar.set_description_str(text, refresh=False)
            self._bar.update(steps)
        elif self._show and (self._logged if last else self.elapsed >= self._due):
            self._due, self._logged = self.elapsed + _LOG_SECONDS, True
            clock = time.strftime("%Y-%m-%d %H:%M:%S")
            print(f"{clock} dasksim: {text}", file=sys.stderr, flush=True)


class Work(NamedTuple):
    """Some pairs, and their estimated time on one core."""

    pairs: int
    seconds: float

    @classmethod
    def total(cls, parts: Collection["Work"]) -> "Work":
        return cls(sum(part.pairs for part in parts), sum(part.seconds for part in parts))

    def __sub__(self, other: "Work") -> "Work":
        return Work(self.pairs - other.pairs, self.seconds - other.seconds)


class Progress(Display):
    """Counts finished pairs. The time left goes by estimated work, as pairs can differ widely.

    ``earlier`` pairs were finished by a previous run.
    """

    def __init__(
        self, todo: Work, *, earlier: int = 0, show: bool = True, unit: str = "pairs"
    ) -> None:
        super().__init__(show=show and todo.pairs > 0, total=earlier + todo.pairs, initial=earlier)
        self.todo, self.earlier, self.unit = todo, earlier, unit
        self.done = Work(0, 0.0)

    def __str__(self) -> str:
        rate = self.done.pairs / (elapsed := self.elapsed)
        if self.done.pairs == self.todo.pairs:
            clock = f"took {tqdm.format_interval(elapsed)}"
        else:
            left = elapsed * (self.todo.seconds / max(self.done.seconds, 1e-9) - 1)
            clock = f"{tqdm.format_interval(max(left, 0))} left"
        done, total = self.earlier + self.done.pairs, self.earlier + self.todo.pairs
        return (
            f"{done:,} of {total:,} {self.unit}, "
            f"{rate:{',.0f' if rate >= 100 else '.3g'}} {self.unit.split()[0]}/s, {clock}"
        )

    def advance(self, work: Work) -> None:
        self.done = Work(self.done.pairs + work.pairs, self.done.seconds + work.seconds)
        if work.pairs:
            self._update(str(self), work.pairs, last=self.done.pairs == self.todo.pairs)


def _can_redraw() -> bool:
    """Whether output goes to a terminal or a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return sys.stderr.isatty() or hasattr(shell, "kernel")
