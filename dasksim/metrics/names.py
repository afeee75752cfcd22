"""From what a user passes as ``metric=`` to a `Metric`."""

import inspect
import math
import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, TypeAlias

from dasksim.core.block import Array
from dasksim.core.pointset import BaseCollection
from dasksim.errors import InputError
from dasksim.metrics import binary
from dasksim.metrics.angular import Correlation, Cosine, Haversine
from dasksim.metrics.base import Metric
from dasksim.metrics.custom import Custom, Precomputed
from dasksim.metrics.linear import Standardized, WeightedEuclidean
from dasksim.metrics.mahalanobis import Mahalanobis
from dasksim.metrics.minkowski import Minkowski, SquaredEuclidean
from dasksim.metrics.periodic import Periodic
from dasksim.metrics.specs import read_spec
from dasksim.metrics.tangent import Tangent

MetricLike: TypeAlias = str | Metric | Callable[[Array, Array], Any]

_REAL = Minkowski(2), SquaredEuclidean(), Minkowski(1), Minkowski(math.inf), Cosine(), Correlation()
_FIXED: dict[str, Metric] = {metric.spec: metric for metric in (*_REAL, *binary.FIXED)}
_FITTED: dict[str, type[Standardized | Mahalanobis]] = {
    "seuclidean": Standardized,
    "mahalanobis": Mahalanobis,
}
_FAMILIES: dict[str, Callable[..., Metric]] = {
    "minkowski": Minkowski,
    "weighted_euclidean": WeightedEuclidean,
    **_FITTED,
    "haversine": Haversine,
    "periodic": Periodic,
    "sokalmichener": binary.SokalMichener,
    "rogerstanimoto_a": binary.RogersTanimotoA,
    "tangent": Tangent,
    "precomputed": Precomputed,
}
#: Every metric that can be given as text.
NAMES = (*_FIXED, *_FAMILIES)
_ALIASES = {
    "l1": "cityblock",
    "l2": "euclidean",
    "manhattan": "cityblock",
    "squaredeuclidean": "sqeuclidean",
    "pearson": "correlation",
    "tanimoto": "jaccard",
    "kulsinski": "kulzinsky",
    "standardized": "seuclidean",
    "standardised": "seuclidean",
    **{name.replace("_", ""): name for name in NAMES},
}


def resolve(metric: MetricLike) -> Metric:
    """The metric that a name, a text with parameters, an object or a callable stands for.

    Examples
    --------
    >>> resolve("Manhattan"), resolve("minkowski(p=3)")
    (<metric cityblock>, <metric minkowski(p=3.0)>)
    """
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, str):
        return _FIXED.get(metric) or _from_text(metric)
    if isinstance(metric, type) and issubclass(metric, Metric):
        call = ".fit(sets)" if metric in _FITTED.values() else "(...)"
        raise InputError(f"metric is a class; pass an object, such as {metric.__name__}{call}")
    if callable(metric):
        return Custom(metric)
    raise InputError(
        f"metric is {metric!r:.60}; give a name, a function of two points or an object from "
        "dasksim.metrics, such as Precomputed(table)"
    )


def resolve_fitting(text: str, sets: Any, frozen: str | None = None) -> Metric:
    """`resolve` for the command line, where a bare name that needs a fit is fitted on ``sets``.

    ``frozen`` is the spec in the store that a run continues. If it is such a fit, it is kept,
    and so is the one that hyperclustered ``sets``.
    """
    name, values, named = _read(text)
    if name not in _FITTED or values or named:
        return resolve(text)
    reduction = sets.reduction if isinstance(sets, BaseCollection) else None
    for spec in (frozen, (reduction or {}).get("metric")):
        if isinstance(spec, str) and spec.startswith(f"{name}("):
            return resolve(spec)
    return _FITTED[name].fit(sets)


def _read(text: str) -> tuple[str, list[Any], dict[str, Any]]:
    """`read_spec`, with the name in its standard spelling."""
    given, values, named = read_spec(text)
    name = re.sub(r"[\s_-]", "", given.lower())
    if name == "custom" or (name == "tangent" and named.keys() & {"key", "unkeyed"}):
        raise InputError(
            f"{text!r:.120} stands for a function, which text cannot hold; pass the metric "
            "object, in Python"
        )
    if name not in _ALIASES:
        close = dict.fromkeys(_ALIASES[each] for each in get_close_matches(name[:40], _ALIASES))
        hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
        raise InputError(f"unknown metric {given!r:.60}. {hint}The names are: {', '.join(NAMES)}")
    return _ALIASES[name], values, named


def _from_text(text: str) -> Metric:
    name, values, named = _read(text)
    if name in _FIXED:
        if values or named:
            raise InputError(f"the metric {name} takes no parameters")
        return _FIXED[name]
    family = _FAMILIES[name]
    if name in _FITTED and not (values or named):
        raise InputError(
            f"{name} needs a fit, and a hidden one would make a pair's value depend on the rest "
            f"of the data. Write: metric=dasksim.metrics.{family.__name__}.fit(sets)"
        )
    signature = inspect.signature(family)
    try:
        signature.bind(*values, **named)
    except TypeError as error:
        raise InputError(
            f"cannot make the metric {text!r:.80}: {error}. Write {name}(...) or "
            f"dasksim.metrics.{family.__name__}(...), with: {', '.join(signature.parameters)}"
        ) from None
    return family(*values, **named)
