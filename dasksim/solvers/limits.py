"""How large an exact pair may be, and what it costs."""

import numpy as np

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.solvers.kernels.pairs import DENSE_ARCS

EXACT_LIMIT = 16 * 10**10  # n x m, with no matrix held
MATRIX_LIMIT = 4 * 10**8  # n x m, where the costs are held: 3.2 GB, and five times that for POT


def size_limit(dims: int, metric: Metric, solver: str) -> float:
    """The largest n x m that is solved exactly; infinite where sorting solves the pair."""
    if solver == "pot" or not isinstance(metric, FormulaMetric):
        return MATRIX_LIMIT
    return np.inf if metric.is_sorted_optimal(metric.feature_dims(dims)) else EXACT_LIMIT


def check_size(n: int, m: int, dims: int, metric: Metric, solver: str, pair: str) -> None:
    """Refuse a pair past `size_limit`; ``pair`` names its two sets."""
    if n * m <= MATRIX_LIMIT or n * m <= (limit := size_limit(dims, metric, solver)):
        return
    native = solver == "pot" and n * m <= size_limit(dims, metric, "native")
    smaller = "Hypercluster or subsample the sets, or allow a tolerance under d_S or wasserstein"
    advice = "Use solver='native'" if native else smaller
    raise InputError(
        f"{pair}: {n:,} x {m:,} points is past the limit of {limit:.2g} for an exact solve "
        f"with solver={solver!r} under {metric!r}. {advice}."
    )


def pair_seconds(n: Array, m: Array, dims: int, metric: Metric, solver: str) -> Array:
    """Rough time of one exact solve on one core. ``n`` and ``m`` broadcast."""
    arcs, nodes = np.multiply(n, m, dtype=float), np.add(n, m, dtype=float)
    ground = metric.cost_seconds(dims)
    seconds: Array
    if solver == "pot":
        seconds = 2e-4 + arcs * (ground + 7e-8)
    elif np.isinf(size_limit(dims, metric, solver)):
        seconds = 2e-7 + 4e-8 * nodes
    else:
        # Past the size of a matrix, few dimensions leave little to price but for d_NT.
        priced = arcs if dims > 4 else np.minimum(arcs, DENSE_ARCS)
        seconds = 3e-7 + 8e-8 * nodes + 2e-8 * nodes**1.6 + arcs * ground + priced * 2e-9
    return seconds


def pair_bytes(n: int, m: int, dims: int, metric: Metric, solver: str) -> int:
    """Rough peak memory of one exact solve."""
    if solver == "pot":
        return 64 * n * m
    if np.isinf(size_limit(dims, metric, solver)):
        return 200 * max(n, m)
    held = 16 * min(n * m, DENSE_ARCS) + (0 if isinstance(metric, FormulaMetric) else 8 * n * m)
    return held + (n + m) * (1200 + 48 * metric.feature_dims(dims))
