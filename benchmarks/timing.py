"""What the benchmarks share: a stopwatch, the peer's loop, and a Markdown table."""

import os
import sys
import time
from pathlib import Path

import numpy as np


def timed(function, repeats=1):
    """The least wall time of some calls, and the last one's result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return best, result


def pot_pair(x, p, y, q, metric="euclidean", **options):
    """d_KW and d_NT as a user of POT writes them; p and q each sum to 1."""
    import ot
    from scipy.spatial.distance import cdist

    costs = cdist(x, y, metric, **options)
    return ot.emd2(p, q, costs, numItermax=10**9), p @ costs @ q


def data_folder():
    """The folder of real data sets, or None."""
    return Path(os.environ["DASKSIM_DATA"]) if "DASKSIM_DATA" in os.environ else None


def peak_megabytes():
    """The most memory that this process has held."""
    import resource

    status = Path("/proc/self/status")
    if status.exists():  # getrusage would include the peak of the parent that forked us
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    """One line of a table, with numbers to three digits."""
    texts = (_figure(cell) if isinstance(cell, float) else cell for cell in cells)
    print("|", " | ".join("" if text is None else str(text) for text in texts), "|", flush=True)


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
