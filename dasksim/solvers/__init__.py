"""Exact solvers behind one interface."""

from dasksim.core.block import Array, Block
from dasksim.errors import InputError
from dasksim.metrics import Metric
from dasksim.solvers.base import ONLY, Pairs, Plan
from dasksim.solvers.basis import Report, ignore
from dasksim.solvers.limits import EXACT_LIMIT, check_size, pair_bytes, pair_seconds, size_limit
from dasksim.solvers.native import NativePairs
from dasksim.solvers.pot import PotPairs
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
    a: Block, b: Block, metric: Metric, solver: str = "native", report: Report = ignore
) -> Pairs:
    """Two blocks that have passed `Block.check`, ready for any number of solves."""
    return SOLVERS[solver](a, b, metric, report)


def solve_pairs(
    a: Block, b: Block, rows: Array, columns: Array, metric: Metric, solver: str = "native"
) -> Array:
    """d_S, d_KW and d_NT, as (3, pairs), of set ``rows[k]`` of a against ``columns[k]`` of b."""
    return prepare(a, b, metric, solver).solve(rows, columns)


def solve_pair(
    a: Block, b: Block, metric: Metric, solver: str = "native", report: Report = ignore
) -> list[float]:
    """d_S, d_KW and d_NT between two blocks of one set each."""
    values: list[float] = prepare(a, b, metric, solver, report).solve(ONLY, ONLY).ravel().tolist()
    return values


def naive_pairs(a: Block, b: Block, rows: Array, columns: Array, metric: Metric) -> Array:
    """d_NT alone: every d_S is above a negative cutoff, so nothing is solved."""
    naive: Array = NativePairs(a, b, metric).solve(rows, columns, -1.0)[2]
    return naive


def solve_plan(
    a: Block, b: Block, metric: Metric, solver: str = "native", report: Report = ignore
) -> Plan:
    """The optimal plan between two blocks of one set each."""
    return SOLVERS[solver](a, b, metric, report, shortcuts=False).plan()
