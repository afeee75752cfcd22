"""Degenerate input beside an ordinary pair of its size, on one core.

python -m benchmarks.cliffs known
python -m benchmarks.cliffs search [COUNT [POINTS [FIRST SEED]]]

The search draws seeded problems from ``tests/solver/degenerate.py`` and prints the slowest.
"""

import sys
import time
from functools import cache

import numpy as np

from benchmarks.large import exact, gaussians, pot
from benchmarks.timing import header, row
from tests.solver.degenerate import FAMILIES, degenerate, ordinary

_MOST_FOR_POT = 6000


def _outlier(rng, x, y):
    x[0] = y[0] = 1e12
    return x, y


KNOWN = [
    ("one constant column", FAMILIES["constant column"], 20_000, 20_137, "euclidean"),
    ("a line in 5-D", FAMILIES["line"], 40_000, 11_000, "euclidean"),
    ("-999999 in each set", FAMILIES["fill value -999999"], 6000, 6000, "sqeuclidean"),
    ("-999999 in each set", FAMILIES["fill value -999999"], 6000, 6137, "sqeuclidean"),
    ("1e30 in each set", FAMILIES["fill value 1e30"], 2000, 2000, "euclidean"),
    ("exp(3 x normal)", FAMILIES["log-normal"], 6000, 6137, "sqeuclidean"),
    ("an outlier of 1e12 in both", _outlier, 6000, 6000, "sqeuclidean"),
]


def seconds(x, p, y, q, metric):
    """Processor time, which other programs disturb less than they do the clock."""
    start = time.process_time()
    exact((x, p), (y, q), metric, cores=1)
    return time.process_time() - start


@cache
def ordinary_seconds(n, m, metric):
    x, y = ordinary(np.random.default_rng(0), n, m)
    return seconds(x, None, y, None, metric)


def known():
    header("Input", "Points", "Metric", "Seconds", "x an ordinary pair", "POT s")
    for name, spoil, n, m, metric in KNOWN:
        rng = np.random.default_rng(0)
        x, y = spoil(rng, *ordinary(rng, n, m))
        ours, usual = seconds(x, None, y, None, metric), ordinary_seconds(n, m, metric)
        peer = pot((x, None), (y, None), metric)[0] if n <= _MOST_FOR_POT else None
        row(name, f"{n:,} x {m:,}", metric, ours, ours / usual, peer)


def search(count=220, size=4000, first=0):
    found = []
    for seed in range(first, first + count):
        name, problem = degenerate(seed, size)
        taken, usual = seconds(*problem), ordinary_seconds(size, size + size // 9, problem[-1])
        found.append((taken / usual, taken, seed, name))
        print(seed, name, f"{taken:.2f} s, {taken / usual:.1f} times", file=sys.stderr)
    found.sort(reverse=True)
    header(f"Of {count} problems of {size:,} points", "Seed", "Seconds", "x an ordinary pair")
    for ratio, taken, seed, name in found[:5]:
        row(name, seed, taken, ratio)
    row("the median", None, *(float(np.median([f[k] for f in found])) for k in (1, 0)))


if __name__ == "__main__":
    exact(*gaussians(1100, 2, 0.3), cores=1)  # loads the kernels
    {"known": known, "search": search}[sys.argv[1]](*map(int, sys.argv[2:]))
