"""Ways of comparing two sets, and the gate from a user's options to one of them."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real

from dasksim import metrics
from dasksim.errors import InputError
from dasksim.measures.base import Measure
from dasksim.measures.similarity import VARIABLES, Similarity, Tolerance
from dasksim.solvers import check_solver

__all__ = ["Measure", "Similarity", "Tolerance", "resolve"]

MEASURES = (Similarity.name,)


def resolve(
    measure: str = Similarity.name,
    *,
    metric: metrics.MetricLike = "euclidean",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
    variables: str | Iterable[str] | None = None,
) -> Measure:
    """The measure that a name and the common options stand for."""
    if measure not in MEASURES:
        raise InputError(f"unknown measure {measure!r}; choose from {', '.join(MEASURES)}")
    return Similarity(
        metrics.resolve(metric),
        check_tolerance(tolerance),
        check_solver(solver),
        check_seed(seed),
        check_variables(variables, VARIABLES),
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


def check_variables(given: str | Iterable[str] | None, offered: Sequence[str]) -> tuple[str, ...]:
    """The variables asked for, in their standard order."""
    if given is None:
        return tuple(offered)
    asked = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not asked or any(name not in offered for name in asked):
        raise InputError(f"variables is {given!r}; choose one or more of {', '.join(offered)}")
    return tuple(name for name in offered if name in asked)
