"""Exact solvers behind one interface."""

from functools import partial

from dasksim.core.block import Array, Block
from dasksim.core.integers import has_large
from dasksim.errors import InputError
from dasksim.metrics import Metric
from dasksim.metrics.precise import PreciseMetric
from dasksim.solvers.base import ONLY, Pairs, Plan
from dasksim.solvers.basis import Report, ignore
from dasksim.solvers.limits import EXACT_LIMIT, check_size, pair_bytes, pair_seconds, size_limit
from dasksim.solvers.native import NativePairs
from dasksim.solvers.pot import PotPairs
from dasksim.solvers.precise import PrecisePairs, Solver
from dasksim.solvers.threads import alone
from dasksim.solvers.warming import warm

__all__ = [
    "EXACT_LIMIT",
    "SOLVERS",
    "Pairs",
    "Plan",
    "Report",
    "check_size",
    "check_solver",
    "ignore",
    "naive_pairs",
    "pair_bytes",
    "pair_seconds",
    "prepare",
    "prepare_with",
    "size_limit",
    "solve_pair",
    "solve_pairs",
    "solve_plan",
    "warm",
]

SOLVERS: dict[str, type[Pairs]] = {"native": NativePairs, "pot": PotPairs}


def check_solver(solver: str) -> str:
    """Refuse an unknown solver name."""
    if not isinstance(solver, str) or solver not in SOLVERS:
        raise InputError(f"unknown solver {solver!r}; choose from {', '.join(SOLVERS)}")
    return solver


def prepare(
    a: Block,
    b: Block,
    metric: Metric,
    solver: str = "native",
    report: Report = ignore,
    *,
    shortcuts: bool = True,
) -> Pairs | PrecisePairs:
    """Two blocks that have passed `Block.check`, ready for any number of solves."""
    return prepare_with(partial(SOLVERS[solver], report=report, shortcuts=shortcuts), a, b, metric)


def prepare_with(solver: Solver, a: Block, b: Block, metric: Metric) -> Pairs | PrecisePairs:
    """`prepare`, for anything that makes `Pairs`."""
    if (metric.rounds or has_large(a.points) or has_large(b.points)) and isinstance(
        metric, PreciseMetric
    ):
        return PrecisePairs(solver, a, b, metric)
    return solver(a, b, metric)


def solve_pairs(
    a: Block, b: Block, rows: Array, columns: Array, metric: Metric, solver: str = "native"
) -> Array:
    """d_S, d_KW and d_NT, as (3, pairs), of set ``rows[k]`` of a against ``columns[k]`` of b."""
    return prepare(a, b, metric, solver).solve(rows, columns)


def solve_pair(
    a: Block, b: Block, metric: Metric, solver: str = "native", report: Report = ignore
) -> list[float]:
    """d_S, d_KW and d_NT between two blocks of one set each."""
    with alone():
        values = prepare(a, b, metric, solver, report).solve(ONLY, ONLY)
    return list(values.ravel().tolist())


def naive_pairs(a: Block, b: Block, rows: Array, columns: Array, metric: Metric) -> Array:
    """d_NT alone: every d_S is above a negative cutoff, so nothing is solved."""
    naive: Array = prepare(a, b, metric).solve(rows, columns, -1.0)[2]
    return naive


def solve_plan(
    a: Block, b: Block, metric: Metric, solver: str = "native", report: Report = ignore
) -> Plan:
    """The optimal plan between two blocks of one set each."""
    with alone():
        return prepare(a, b, metric, solver, report, shortcuts=False).plan()
