"""From what a user passes as ``metric=`` to a `Metric`."""

import math
from difflib import get_close_matches
from typing import TypeAlias

from dasksim.errors import InputError
from dasksim.metrics.base import Metric
from dasksim.metrics.minkowski import Minkowski, SquaredEuclidean

MetricLike: TypeAlias = str | Metric

_NAMED: dict[str, Metric] = {
    metric.spec: metric
    for metric in (Minkowski(2), SquaredEuclidean(), Minkowski(1), Minkowski(math.inf))
}


def resolve(metric: MetricLike) -> Metric:
    """The metric that a name or an object stands for."""
    if isinstance(metric, Metric):
        return metric
    name = str(metric).strip().lower()
    if name in _NAMED:
        return _NAMED[name]
    close = get_close_matches(name, _NAMED)
    hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
    raise InputError(f"unknown metric {metric!r}. {hint}The names are: {', '.join(_NAMED)}")
