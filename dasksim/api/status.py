"""Showing what one long solve is doing. It has no known end, so this is a line and not a bar."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dasksim.solvers import Report

_QUIET_SECONDS = 2.0
_LOG_SECONDS = 30.0


@contextmanager
def status_line() -> Iterator[Report]:
    """A `Report` that rewrites one line in a terminal or notebook, and seldom adds one to a log."""
    start = time.monotonic()
    due, line = _QUIET_SECONDS, None

    def report(status: str) -> None:
        nonlocal due, line
        if (elapsed := time.monotonic() - start) < due:
            return
        from tqdm import tqdm

        from dasksim.engine.progress import is_interactive

        text = f"dasksim: {status} ({elapsed:.0f} s)"
        if not is_interactive():
            print(text, file=sys.stderr, flush=True)
            due = elapsed + _LOG_SECONDS
            return
        if line is None:
            line = stack.enter_context(tqdm(bar_format="{desc}", leave=False))
        line.set_description_str(text)
        due = elapsed + 0.2

    with ExitStack() as stack:
        yield report
