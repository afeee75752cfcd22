"""Exact solvers behind one interface."""

import numpy as np

from dasksim.block import Array, Block
from dasksim.errors import InputError
from dasksim.metrics import Metric

SOLVERS = ("native", "pot")
EXACT_LIMIT = 4 * 10**10


def check_solver(solver: str) -> str:
    """Refuse an unknown solver name."""
    if solver not in SOLVERS:
        raise InputError(f"unknown solver {solver!r}; choose from {', '.join(SOLVERS)}")
    return solver


def size_limit(dims: int, metric: Metric, solver: str) -> float:
    """The largest n x m that is solved exactly; infinite where sorting solves the pair."""
    return np.inf if dims == 1 else EXACT_LIMIT


def check_size(n: int, m: int, dims: int, metric: Metric, solver: str, pair: str) -> None:
    """Refuse a pair past `size_limit`; ``pair`` names its two sets."""
    if n * m > size_limit(dims, metric, solver):
        raise InputError(f"{pair}: {n:,} x {m:,} points is past the limit for an exact solve")


def pair_seconds(n: Array, m: Array, dims: int, metric: Metric, solver: str) -> Array:
    """Rough time of one exact solve on one core. ``n`` and ``m`` broadcast."""
    arcs = np.multiply(n, m, dtype=float)
    return 5e-7 + 1e-7 * np.add(n, m) + arcs * (5e-9 + 2e-11 * dims)


def pair_bytes(n: int, m: int, dims: int, metric: Metric, solver: str) -> int:
    """Rough peak memory of one exact solve."""
    return (n + m) * (1000 + 32 * dims) + 8 * min(n * m, 4_000_000)


def warm() -> None:
    """Compile or load the kernels."""


def solve_pairs(
    a: Block, b: Block, rows: Array, columns: Array, metric: Metric, solver: str = "native"
) -> Array:
    """Solve set ``rows[k]`` of ``a`` against set ``columns[k]`` of ``b``, for each k.

    Both blocks have passed `Block.check`. Returns a (3, pairs) array: d_S, d_KW and d_NT.
    """
    import ot

    x, y = metric.features(a), metric.features(b)
    values = np.empty((3, len(rows)))
    for k, (i, j) in enumerate(zip(rows, columns, strict=True)):
        costs = metric.costs(x[a.span(i)], y[b.span(j)])
        p = np.ones(costs.shape[0]) if a.weights is None else a.weights[a.span(i)]
        q = np.ones(costs.shape[1]) if b.weights is None else b.weights[b.span(j)]
        p, q = p / p.sum(), q / q.sum()
        cost, naive = ot.emd2(p, q, costs, numItermax=10**9), p @ costs @ q
        values[:, k] = cost / naive if naive else 0, cost, naive
    return values
