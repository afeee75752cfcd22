"""Which pairs are approximated, and how long that takes. All of it follows from the counts."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, TypeAlias

import numpy as np

from dasksim import solvers
from dasksim.core.block import Array
from dasksim.errors import InputError, ToleranceError
from dasksim.metrics import Metric
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels.costs import MINKOWSKI, SQEUCLIDEAN
from dasksim.metrics.raised import Raised

Tolerance: TypeAlias = float | Literal["auto"]

AUTO_TOLERANCE = 0.01
#: The largest n x m that ``tolerance="auto"`` solves exactly.
AUTO_EXACT = 4 * 10**8
#: Up to this n x m an exact solve is about as quick as a proof, whatever the tolerance.
ALWAYS_EXACT = 10**7
#: The chance that sampling gives any one pair a wrong interval.
FAILURE_PROBABILITY = 1e-15

# The largest set that one task holds, in points and in coordinates.
_RESIDENT_POINTS, _RESIDENT_VALUES = 2**21, 2**24


@dataclass(frozen=True)
class Policy:
    """The options that bear on a pair's value, and whether either side is hyperclustered."""

    metric: Metric
    tolerance: Tolerance = "auto"
    solver: str = "native"
    seed: int = 0
    reduced: bool = False

    @property
    def allowed(self) -> float:
        """How far from the true d_S an approximate value may be."""
        return AUTO_TOLERANCE if self.tolerance == "auto" else self.tolerance

    def limit(self, dims: int) -> float:
        """The largest n x m that is solved exactly."""
        return solvers.size_limit(dims, self.metric, self.solver)

    def threshold(self, dims: int) -> float:
        """The n x m beyond which a pair is bounded instead."""
        limit = self.limit(dims)
        if (
            self.tolerance == 0
            or self.reduced
            or not metric_exponent(self.metric)
            or limit == np.inf
        ):
            return np.inf
        return min(limit, AUTO_EXACT if self.tolerance == "auto" else ALWAYS_EXACT)

    def greatest_error(self, n: Array, m: Array, dims: int) -> Array:
        """How far from the true d_S the value of such pairs may be."""
        arcs = np.multiply(n, m, dtype=float)
        if self.reduced:
            return np.full(arcs.shape, np.inf if self.tolerance in ("auto", 0) else self.allowed)
        return np.where(arcs > self.threshold(dims), self.allowed, 0.0)

    def check_size(self, n: int, m: int, dims: int, pair: str) -> None:
        """Refuse a pair that can be neither solved nor approximated; ``pair`` names its sets."""
        if n * m <= self.limit(dims) or n * m > self.threshold(dims):
            return
        if self.tolerance == 0 or self.reduced:
            solvers.check_size(n, m, dims, self.metric, self.solver, pair)
        raise ToleranceError(
            f"{pair}: {n:,} x {m:,} points is past the limit of {self.limit(dims):.2g} for an "
            f"exact solve, and no bound can be proven under {self.metric!r}, which has no formula "
            "and lacks the triangle inequality. Choose another metric, or hypercluster or "
            "subsample the sets"
        )


def check_tolerance(tolerance: object) -> Tolerance:
    """Refuse anything but ``"auto"`` or a number from 0 to 1."""
    if isinstance(tolerance, str) and tolerance == "auto":
        return "auto"
    is_number = isinstance(tolerance, Real) and not isinstance(tolerance, bool)
    if is_number and 0 <= (value := float(tolerance)) <= 1:  # type: ignore[arg-type]
        return value
    raise InputError(f"tolerance is {tolerance!r}; give 'auto' or a number from 0 (exact) to 1")


def check_seed(seed: object) -> int:
    """Refuse anything but a whole number that is not negative."""
    if isinstance(seed, Integral) and int(seed) >= 0:
        return int(seed)
    raise InputError(f"seed is {seed!r}; give a whole number that is not negative")


def metric_exponent(metric: Metric) -> float | None:
    """The q >= 1 for which a cost is the q-th power of a true metric; None if none is known."""
    if metric.true_metric:
        return 1.0
    if isinstance(metric, Raised):
        inner = metric_exponent(metric.metric)
        return inner and inner * metric.power
    if not isinstance(metric, FormulaMetric):
        return None
    return {SQEUCLIDEAN: 2.0, MINKOWSKI: 1 / (metric.parameter or 1)}.get(metric.formula)


def is_resident(count: int, dims: int) -> bool:
    """Whether one task may hold all the points of a set."""
    return count * dims <= _RESIDENT_VALUES and count <= _RESIDENT_POINTS


def search_seconds(n: Array | int, m: Array | int, dims: int, metric: Metric) -> Array:
    """Rough time on one core to find partners for ``n`` points among ``m``, within the default."""
    candidates = np.minimum(np.power(m, 0.5) * (2 + dims**2 / 120), m)
    formula = getattr(metric, "formula", MINKOWSKI)
    cost = 3e-10 + 2.5e-11 * dims if formula < MINKOWSKI else 2 * metric.cost_seconds(dims)
    seconds: Array = n * (2e-7 + candidates * cost)
    return seconds


def interval_seconds(n: Array, m: Array, dims: int, policy: Policy) -> Array:
    """Rough time on one core to prove a pair whose sets overlap."""
    metric, points = policy.metric, np.add(n, m, dtype=float)
    tightness = max(AUTO_TOLERANCE / policy.allowed, 0.3) if policy.allowed else 1.0
    searches = search_seconds(n, m, dims, metric) + search_seconds(m, n, dims, metric)
    seconds: Array = 0.05 + tightness * (3.2 * searches + points * (3e-6 + 1.5e-7 * dims))
    if metric.euclidean and dims <= 3 and tightness <= 1:  # cells are mostly enough
        by_cells = 3e-7 * points if dims < 3 else np.maximum(0.015 * points**0.35, 6e-7 * points)
        seconds = np.minimum(seconds, 0.05 + tightness * by_cells)
    return seconds


def interval_bytes(n: int, m: int, dims: int) -> int:
    """Rough peak memory of a task that bounds a pair."""
    points = n + m if is_resident(max(n, m), dims) else 2**20
    return points * (200 + 14 * dims)
