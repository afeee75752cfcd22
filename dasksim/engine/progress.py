"""Progress in pairs: a bar in a terminal or a notebook, and a line now and then in a log."""

import sys
import time
from typing import Any, NamedTuple, Self

from tqdm import tqdm

# A job that ends sooner than this shows nothing.
_QUIET_SECONDS = 1.0
_LOG_SECONDS = 30.0


def is_interactive() -> bool:
    """Whether output goes to a terminal or a notebook, where a line can be redrawn."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return sys.stderr.isatty() or hasattr(shell, "kernel")


class Work(NamedTuple):
    """Some pairs, and their estimated time on one core."""

    pairs: int
    seconds: float

    def __sub__(self, other: "Work") -> "Work":
        return Work(self.pairs - other.pairs, self.seconds - other.seconds)


class Progress:
    """Counts finished pairs. The time left goes by estimated work, as pairs can differ widely.

    ``earlier`` pairs were finished by a previous run.
    """

    def __init__(
        self, todo: Work, *, earlier: int = 0, show: bool = True, unit: str = "pairs"
    ) -> None:
        self.todo, self.earlier, self.show, self.unit = todo, earlier, show, unit
        self.done = Work(0, 0.0)
        self._start = time.monotonic()
        self._next_line = _QUIET_SECONDS
        self._bar: Any = None
        if show and is_interactive():
            from tqdm.auto import tqdm as bar

            self._bar = bar(
                total=earlier + todo.pairs,
                initial=earlier,
                delay=_QUIET_SECONDS,
                bar_format="{percentage:3.0f}%|{bar}| {desc}",
                dynamic_ncols=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self._next_line > _QUIET_SECONDS:
            self._log()

    def __str__(self) -> str:
        elapsed = max(time.monotonic() - self._start, 1e-9)
        rate = self.done.pairs / elapsed
        if self.done.pairs == self.todo.pairs:
            clock = f"took {tqdm.format_interval(elapsed)}"
        else:
            left = elapsed * (self.todo.seconds / max(self.done.seconds, 1e-9) - 1)
            clock = f"{tqdm.format_interval(max(left, 0))} left"
        done, total = self.earlier + self.done.pairs, self.earlier + self.todo.pairs
        return (
            f"{done:,} of {total:,} {self.unit}, "
            f"{rate:{',.0f' if rate >= 100 else '.3g'}} {self.unit}/s, {clock}"
        )

    def advance(self, work: Work) -> None:
        self.done = Work(self.done.pairs + work.pairs, self.done.seconds + work.seconds)
        if self._bar is not None:
            self._bar.set_description_str(str(self), refresh=False)
            self._bar.update(work.pairs)
        elif self.show and self.done.pairs < self.todo.pairs:
            elapsed = time.monotonic() - self._start
            if elapsed >= self._next_line:
                self._next_line = elapsed + _LOG_SECONDS
                self._log()

    def _log(self) -> None:
        print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} dasksim: {self}", file=sys.stderr, flush=True)
