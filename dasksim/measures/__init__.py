"""Ways of comparing two sets, and the gate from a user's options to one of them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

from dasksim import metrics
from dasksim.errors import InputError
from dasksim.measures.base import Measure
from dasksim.measures.bhattacharyya import Bhattacharyya
from dasksim.measures.comparator import Comparator
from dasksim.measures.hausdorff import DirectedHausdorff, Hausdorff
from dasksim.measures.kantorovich import Kantorovich
from dasksim.measures.procrustes import Procrustes
from dasksim.measures.pyramid import PyramidMatch
from dasksim.measures.similarity import VARIABLES, Similarity, Tolerance
from dasksim.solvers import check_solver

__all__ = ["Comparator", "Measure", "Similarity", "Tolerance", "resolve"]

_COMPARATORS: dict[str, type[Comparator]] = {
    kind.name: kind
    for kind in (Kantorovich, Hausdorff, DirectedHausdorff, Procrustes, PyramidMatch, Bhattacharyya)
}
MEASURES = (Similarity.name, *_COMPARATORS)

# The values with which an option asks nothing of a measure that has no use for it.
_IDLE = {"metric": ["euclidean"], "tolerance": ["auto", 0], "solver": ["native"], "seed": [0]}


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
    name, parameters = _parse(measure)
    options: dict[str, Any] = {
        "metric": metrics.resolve(metric),
        "tolerance": check_tolerance(tolerance),
        "solver": check_solver(solver),
        "seed": check_seed(seed),
    }
    if name == Similarity.name:
        return Similarity(**options, variables=check_variables(variables, VARIABLES))
    kind = _COMPARATORS[name]
    check_variables(variables, kind.variables)
    used = {field.name: options.pop(field.name) for field in fields(kind) if field.name in options}
    for option, value in options.items():
        if (shown := getattr(value, "spec", value)) not in _IDLE[option]:
            raise InputError(f"the measure {name!r} would ignore {option}={shown!r}: leave it out")
    return kind(**used, **parameters)


def _parse(measure: object) -> tuple[str, dict[str, float]]:
    """The name and the parameter in text such as ``"pyramid-match(cell=0.5)"``."""
    match = re.fullmatch(r"([^(]*)(?:\((.*)\))?", str(measure).strip().lower())
    name = re.sub(r"[_ ]", "-", match[1].strip()) if match else None
    if match is None or name not in MEASURES:
        raise InputError(f"unknown measure {measure!r}; choose from {', '.join(MEASURES)}")
    if not match[2]:
        return name, {}
    known = _COMPARATORS[name].parameters if name in _COMPARATORS else ()
    key, _, value = (part.strip() for part in match[2].partition("="))
    with suppress(ValueError):
        if key in known:
            return name, {key: float(value)}
    usage = f"write '{name}({known[0]}=NUMBER)'" if known else f"{name} takes no parameters"
    raise InputError(f"cannot read the measure {measure!r}: {usage}")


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
