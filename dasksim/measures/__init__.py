"""Ways of comparing two sets, and the gate from a user's options to one of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from dasksim import metrics
from dasksim.errors import InputError
from dasksim.hyperclusters.summaries import is_reduced
from dasksim.intervals.policy import Tolerance, check_seed, check_tolerance
from dasksim.measures.base import Measure
from dasksim.measures.bhattacharyya import Bhattacharyya
from dasksim.measures.comparator import Comparator
from dasksim.measures.hausdorff import DirectedHausdorff, Hausdorff
from dasksim.measures.procrustes import Procrustes
from dasksim.measures.pyramid import PyramidMatch
from dasksim.measures.similarity import OFFERED, VARIABLES, Similarity
from dasksim.measures.transport import EnergyMovers, Kantorovich, Partial, TransportMeasure
from dasksim.measures.wasserstein import Wasserstein
from dasksim.metrics.specs import read_spec
from dasksim.solvers import check_solver

__all__ = [
    "Comparator",
    "Measure",
    "Similarity",
    "Tolerance",
    "TransportMeasure",
    "Wasserstein",
    "fitted",
    "resolve",
]

_COMPARATORS: dict[str, type[Comparator]] = {
    kind.name: kind
    for kind in (
        *(Wasserstein, EnergyMovers, Partial, Kantorovich),
        *(Hausdorff, DirectedHausdorff, Procrustes, PyramidMatch, Bhattacharyya),
    )
}
MEASURES = (Similarity.name, *_COMPARATORS)
_SPELLINGS = {name.replace("-", ""): name for name in MEASURES} | {
    "emd": Wasserstein.name,
    "earthmovers": Wasserstein.name,
}

# The values with which an option asks nothing of a measure that has no use for it.
_IDLE: dict[str, list[object]] = {
    "metric": ["euclidean"],
    "tolerance": ["auto", 0],
    "solver": ["native"],
    "seed": [0],
}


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
        return Similarity(
            **options,
            variables=check_variables(VARIABLES if variables is None else variables, OFFERED),
        )
    kind = _COMPARATORS[name]
    chosen = check_variables(variables, kind.variables)
    if kind is Wasserstein:
        options["variables"] = chosen
    used = {field.name: options.pop(field.name) for field in fields(kind) if field.name in options}
    for option, value in options.items():
        if (shown := getattr(value, "spec", value)) not in _IDLE[option]:
            raise InputError(f"the measure {name!r} would ignore {option}={shown!r}: leave it out")
    return kind(**used, **parameters)


def _parse(measure: object) -> tuple[str, dict[str, float]]:
    """The name and the parameters in text such as ``"pyramid-match(cell=0.5)"``."""
    given, positional, named = read_spec(str(measure), what="measure")
    if (spelling := re.sub(r"[\s_'-]", "", given.lower())) not in _SPELLINGS:
        raise InputError(
            f"unknown measure {measure!r:.80}. {_hint(spelling)}Choose from {', '.join(MEASURES)}"
        )
    name = _SPELLINGS[spelling]
    known = _COMPARATORS[name].parameters if name in _COMPARATORS else ()
    parameters = dict(zip(known, positional, strict=False))
    cased = {key.lower(): key for key in known}
    parameters |= {cased.get(key, key): value for key, value in named.items()}
    if len(parameters) != len(positional) + len(named) or not all(
        key in known and type(value) in (int, float) for key, value in parameters.items()
    ):
        inside = ", ".join(f"{key}=NUMBER" for key in known)
        usage = f"write '{name}({inside})'" if known else f"{name} takes no parameters"
        raise InputError(f"cannot read the measure {measure!r:.80}: {usage}")
    return name, {key: float(str(value)) for key, value in parameters.items()}


def _hint(spelling: str) -> str:
    """The measures that an unknown name may have meant."""
    if numbered := re.fullmatch(r"(?:w|wasserstein)(\d)|(\d)wasserstein", spelling):
        return f"Did you mean 'wasserstein(p={numbered[1] or numbered[2]})'? "
    near = get_close_matches(spelling[:40], _SPELLINGS)
    near += [each for each in _SPELLINGS if len(spelling) > 2 and each.startswith(spelling)]
    names = dict.fromkeys(repr(_SPELLINGS[each]) for each in near)
    return f"Did you mean {' or '.join(names)}? " if names else ""


def fitted(measure: Measure, a: Any, b: Any) -> Measure:
    """The measure with its metric matched to the columns of two sets or collections.

    It also learns whether either is hyperclustered.
    """
    if (metric := measure.ground) is None:
        return measure
    changes: dict[str, Any] = {"metric": metric.matched(a if a.columns else b)}
    if isinstance(measure, Similarity | Wasserstein):
        changes["reduced"] = is_reduced(changes["metric"], a.reduction, b.reduction)
    return replace(measure, **changes)  # type: ignore[type-var]


def check_variables(given: str | Iterable[str] | None, offered: Sequence[str]) -> tuple[str, ...]:
    """The variables asked for, in their standard order."""
    if given is None:
        return tuple(offered)
    asked = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not asked or any(name not in offered for name in asked):
        raise InputError(f"variables is {given!r}; choose one or more of {', '.join(offered)}")
    return tuple(name for name in offered if name in asked)
