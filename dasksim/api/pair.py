"""Comparing two sets."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dasksim import solvers
from dasksim.api.gate import admit, run_exactly
from dasksim.core.block import Array, title
from dasksim.core.pointset import PointSet
from dasksim.engine.progress import Display
from dasksim.errors import ToleranceError
from dasksim.intervals.policy import ALWAYS_EXACT, Policy, Tolerance, check_seed, check_tolerance
from dasksim.metrics import MetricLike
from dasksim.solvers.base import ONLY

if TYPE_CHECKING:
    from dasksim.measures import Measure, TransportMeasure


class _Fields(NamedTuple):
    distance: float
    kantorovich: float
    naive: float
    lower: float
    upper: float


class Comparison(_Fields):
    """The similarity distance of two sets, and what it is made of: a tuple of the first five.

    Attributes
    ----------
    distance : d_S, in [0, 1]
    kantorovich : d_KW, the least cost of moving one set onto the other
    naive : d_NT, the mean cost between a point of one set and a point of the other
    lower, upper : proven bounds on d_S, both equal to it for an exact pair. Otherwise the first
        three are estimates. For hyperclustered sets, the bounds are for the original sets.
    kantorovich_lower, kantorovich_upper : the same for d_KW
    measure : the name of the measure. Under any but d_S, ``distance``, ``lower`` and ``upper`` are
        that measure's, and d_KW and d_NT are NaN.
    """

    measure = "similarity-distance"
    _cost_bounds: tuple[float, float] | None = None

    @classmethod
    def _of(cls, values: Array) -> "Comparison":
        *fields, low, high = values.tolist()
        found = cls(*fields)
        found._cost_bounds = low, high
        return found

    @property
    def kantorovich_lower(self) -> float:
        return self._kantorovich_bounds()[0]

    @property
    def kantorovich_upper(self) -> float:
        return self._kantorovich_bounds()[1]

    def _kantorovich_bounds(self) -> tuple[float, float]:
        unknown = (self.kantorovich,) * 2 if self.lower == self.upper else (0.0, math.inf)
        return self._cost_bounds or unknown

    def __repr__(self) -> str:
        bounds = () if self.lower == self.upper else ("kantorovich_lower", "kantorovich_upper")
        names: tuple[str, ...] = (*self._fields, *bounds)
        if self.measure != Comparison.measure:
            names = "measure", "distance", "lower", "upper"
        shown = (f"{name}={getattr(self, name)!r}" for name in names)
        return f"Comparison({', '.join(shown)})"


def compare(
    a: Any,
    b: Any,
    *,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
    progress: bool = False,
) -> Comparison:
    """Compare two weighted point sets.

    Parameters
    ----------
    a, b : (n, d) or (n,) arrays, DataFrames, nested lists or PointSets
        Use `PointSet` to give weights. Named columns are matched by name.
    metric : str, Metric or callable
        The ground distance between points; see `dasksim.metrics`.
    measure : str
        d_S, or another way of comparing two sets, such as ``"emd"``, ``"wasserstein(p=2)"``,
        ``"energy-movers(R=0.4)"`` or ``"partial(mass=0.9)"``.
    tolerance : "auto" or float
        How far ``distance`` may be from either end of its proven interval; 0 is exact.
        "auto" is exact up to 20,000 points a side and in one dimension, and 0.01 beyond.
        Under ``"wasserstein"`` it is the same tolerance, on d_S under the costs ``c ** p``.
    solver : "native" or "pot"
    seed : int
        For the reduction of large sets.
    progress : bool
        Show what a long solve is doing.

    Examples
    --------
    >>> result = compare([[0, 0], [10, 0], [0, 20]], [[3, 4], [10, 5], [0, 32]])
    >>> round(result.kantorovich, 4), round(result.naive, 4), round(result.distance, 4)
    (7.3333, 15.675, 0.4678)
    >>> compare([0, 0], [1, 7], measure="wasserstein(p=2)")
    Comparison(measure='wasserstein(p=2.0)', distance=5.0, lower=5.0, upper=5.0)
    """
    if not isinstance(measure, str) or measure != Comparison.measure:
        from dasksim import measures

        options: dict[str, Any] = {"tolerance": tolerance, "solver": solver, "seed": seed}
        chosen = measures.resolve(measure, metric=metric, **options)
        if not isinstance(chosen, measures.Similarity):
            return _under(chosen, *admit(a, b, metric)[:2], progress)
    a, b, metric = admit(a, b, metric)
    tolerance, seed = check_tolerance(tolerance), check_seed(seed)
    reduced = a.reduction is not None or b.reduction is not None
    if reduced or len(a) * len(b) > ALWAYS_EXACT:
        policy = Policy(metric, tolerance, solvers.check_solver(solver), seed, reduced)
        policy.check_size(len(a), len(b), a.dims, "sets 'a' and 'b'")
        if reduced:
            return Comparison._of(_between_hyperclusters(policy, a, b))
        if len(a) * len(b) > policy.threshold(a.dims):
            with Display(show=progress) as display:
                return Comparison._of(_within_tolerance(policy, a, b, display.report))
    ratio, kantorovich, naive = run_exactly(solvers.solve_pair, a, b, metric, solver, progress)
    return Comparison(ratio, kantorovich, naive, ratio, ratio)


def distance(
    a: Any,
    b: Any,
    *,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
    progress: bool = False,
) -> float:
    """The similarity distance d_S of two sets: 0 if they coincide, near 1 if they lie far apart.

    It is the ``distance`` of `compare`, which describes the parameters. ``measure`` chooses
    another distance.

    Examples
    --------
    >>> round(distance([0, 2, 3], [0, 2, 4]), 12)
    0.2
    >>> round(distance([0, 2, 3], [0, 2, 6], measure="emd"), 12)
    1.0
    """
    options: dict[str, Any] = {"tolerance": tolerance, "solver": solver, "seed": seed}
    return compare(a, b, metric=metric, measure=measure, progress=progress, **options).distance


# These import what they need, so that a small exact pair never loads Dask.


def _under(measure: "Measure", a: PointSet, b: PointSet, progress: bool) -> Comparison:
    """The comparison under any measure but d_S."""
    from dasksim import measures

    if isinstance(measure := measures.fitted(measure, a, b), measures.TransportMeasure):
        values = _transported(measure, a, b, progress)
    else:
        from dasksim.api.matrix import pairwise_now

        values = pairwise_now({"a": a}, {"b": b}, measure, progress=progress).distance.values[0]
    distance, lower, upper = np.broadcast_to(values, 3).tolist()
    found = Comparison(distance, math.nan, math.nan, lower, upper)
    found.measure = str(measure.attrs["measure"])
    return found


def _transported(measure: "TransportMeasure", a: PointSet, b: PointSet, progress: bool) -> Array:
    from dasksim.intervals.proof import VALUES
    from dasksim.measures.wasserstein import SOURCES, Wasserstein

    policy, arcs = measure.similarity.policy, len(a) * len(b)
    policy.check_size(len(a), len(b), a.dims, "sets 'a' and 'b'")
    if isinstance(measure, Wasserstein) and measure.reduced and measure.p == 1:
        values = _between_hyperclusters(policy, a, b)
    elif arcs > policy.threshold(a.dims):
        with Display(show=progress) as display:
            values = _within_tolerance(policy, a, b, display.report)
    elif progress and arcs > ALWAYS_EXACT:
        with Display() as display:
            return measure.pairs(a.block("a"), b.block("b"), ONLY, ONLY, display.report)[:, 0]
    else:
        return measure.pairs(a.block("a"), b.block("b"), ONLY, ONLY)[:, 0]
    assert isinstance(measure, Wasserstein)
    return measure.from_costs(values[[VALUES.index(name) for name in SOURCES]])


def _between_hyperclusters(policy: Policy, a: PointSet, b: PointSet) -> Array:
    from dasksim.hyperclusters import summaries

    summaries.is_reduced(policy.metric, a.reduction, b.reduction)
    sets = a.block("a"), b.block("b"), ONLY, ONLY
    values = summaries.compare(policy, *sets)
    for message in summaries.withhold(policy, values, *sets):
        raise ToleranceError(message)
    return values[:, 0]


def _within_tolerance(policy: Policy, a: PointSet, b: PointSet, report: solvers.Report) -> Array:
    from dasksim.cells.survey import now, parts_of
    from dasksim.intervals.pointwise.levels import OrderCache
    from dasksim.intervals.proof import SetPair, shortfall
    from dasksim.intervals.stages import is_brief, prove

    pair = SetPair(policy, (len(a), len(b)), a.dims, (title("a"), title("b")))
    values: Array
    if not a.is_lazy and not b.is_lazy and is_brief(len(a), len(b), a.dims):
        parts = parts_of(a.block("a"), 0), parts_of(b.block("b"), 0)
        values = prove(now, pair, *parts, OrderCache(), watch=report)
    else:
        from dasksim.collection import from_arrays
        from dasksim.intervals.tasks import prove_now

        sets = (from_arrays({"a": a}).source, 0), (from_arrays({"b": b}).source, 0)
        values = prove_now(pair, *sets, report)
    if math.isnan(values[0]):
        raise ToleranceError(shortfall(pair, values))
    return values
