"""Comparing two sets."""

from typing import Any, NamedTuple

from dasksim import solvers
from dasksim.api.gate import admit, run_exactly
from dasksim.core.block import Array
from dasksim.core.pointset import PointSet
from dasksim.engine.progress import Display
from dasksim.intervals.policy import ALWAYS_EXACT, Policy, Tolerance, check_seed, check_tolerance
from dasksim.metrics import MetricLike
from dasksim.solvers.base import ONLY


class Comparison(NamedTuple):
    """The similarity distance of two sets, and what it is made of.

    Attributes
    ----------
    distance : d_S, in [0, 1]
    kantorovich : d_KW, the least cost of moving one set onto the other
    naive : d_NT, the mean cost between a point of one set and a point of the other
    lower, upper : proven bounds on d_S, both equal to it for an exact pair. Otherwise the first
        three are estimates. For hyperclustered sets, the bounds are for the original sets.
    """

    distance: float
    kantorovich: float
    naive: float
    lower: float
    upper: float


def compare(
    a: Any,
    b: Any,
    *,
    metric: MetricLike = "euclidean",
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
    tolerance : "auto" or float
        How far ``distance`` may be from either end of its proven interval; 0 is exact.
        "auto" is exact up to 20,000 points a side and in one dimension, and 0.01 beyond.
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
    """
    a, b, metric = admit(a, b, metric)
    tolerance, seed = check_tolerance(tolerance), check_seed(seed)
    reduced = a.reduction is not None or b.reduction is not None
    if reduced or len(a) * len(b) > ALWAYS_EXACT:
        policy = Policy(metric, tolerance, solvers.check_solver(solver), seed, reduced)
        policy.check_size(len(a), len(b), a.dims, "sets 'a' and 'b'")
        if reduced:
            return Comparison(*_between_hyperclusters(policy, a, b).tolist())
        if len(a) * len(b) > policy.threshold(a.dims):
            with Display(show=progress) as display:
                return Comparison(*_within_tolerance(policy, a, b, display.report).tolist())
    ratio, kantorovich, naive = run_exactly(solvers.solve_pair, a, b, metric, solver, progress)
    return Comparison(ratio, kantorovich, naive, ratio, ratio)


def distance(
    a: Any,
    b: Any,
    *,
    metric: MetricLike = "euclidean",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
    progress: bool = False,
) -> float:
    """The similarity distance d_S of two sets: 0 if they coincide, near 1 if they lie far apart.

    It is the ``distance`` of `compare`, which describes the parameters.

    Examples
    --------
    >>> round(distance([0, 2, 3], [0, 2, 4]), 12)
    0.2
    """
    return compare(
        a, b, metric=metric, tolerance=tolerance, solver=solver, seed=seed, progress=progress
    ).distance


# These two import what they need, so that a small exact pair never loads Dask.


def _between_hyperclusters(policy: Policy, a: PointSet, b: PointSet) -> Array:
    from dasksim.hyperclusters import summaries

    summaries.is_reduced(policy.metric, a.reduction, b.reduction)
    return summaries.compare(policy, a.block("a"), b.block("b"), ONLY, ONLY)[:, 0]


def _within_tolerance(policy: Policy, a: PointSet, b: PointSet, report: solvers.Report) -> Array:
    from dasksim.intervals.ladder import climb_now, is_brief

    if not a.is_lazy and not b.is_lazy and is_brief(len(a), len(b), a.dims):
        return climb_now(policy, a.block("a"), b.block("b"), report=report)

    from dasksim.collection import from_arrays
    from dasksim.core.graph import TaskGraph
    from dasksim.core.run import run
    from dasksim.intervals.tasks import add_proof

    graph, refs, found = TaskGraph(), list[Any](), []
    first, second = from_arrays({"a": a}).source, from_arrays({"b": b}).source
    proof = add_proof(graph, policy, (first, 0), (second, 0), False, refs.append)

    def receive(line: int | None, result: Any) -> None:
        found.append(result.values()) if line is None else report(result)

    run(graph, {**dict(enumerate(refs)), None: proof}, receive)
    return found[0]  # type: ignore[no-any-return]
