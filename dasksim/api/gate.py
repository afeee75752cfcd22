"""What every call on one pair does first, and how it runs an exact solve."""

from collections.abc import Callable
from typing import Any, TypeVar

from dasksim import metrics, solvers
from dasksim.core.block import Block
from dasksim.core.pointset import PointSet, as_pointset
from dasksim.engine.progress import Display

Result = TypeVar("Result")
_BRIEF = 10**7  # arcs of a solve that ends before it could show progress


def admit(a: Any, b: Any, metric: metrics.MetricLike) -> tuple[PointSet, PointSet, metrics.Metric]:
    """Two sets with their coordinates in one order, and the metric for those coordinates."""
    first = as_pointset(a, "a")
    second = as_pointset(b, "b").aligned_to(first, "b", "a")
    return first, second, metrics.resolve(metric).matched(first if first.columns else second)


def run_exactly(
    solve: Callable[[Block, Block, metrics.Metric, str, solvers.Report], Result],
    a: PointSet,
    b: PointSet,
    metric: metrics.Metric,
    solver: str,
    progress: bool,
) -> Result:
    """Refuse a pair that is too large before reading it; else load it and call ``solve``."""
    n, m = len(a), len(b)
    solvers.check_size(n, m, a.dims, metric, solvers.check_solver(solver), "sets 'a' and 'b'")
    if not progress or n * m < _BRIEF:
        return solve(a.block("a"), b.block("b"), metric, solver, solvers.ignore)
    with Display() as display:
        return solve(a.block("a"), b.block("b"), metric, solver, display.report)
