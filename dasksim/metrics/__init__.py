"""Ground distances between points."""

from dasksim.metrics.base import Metric
from dasksim.metrics.minkowski import Minkowski, SquaredEuclidean
from dasksim.metrics.names import MetricLike, resolve

__all__ = ["Metric", "MetricLike", "Minkowski", "SquaredEuclidean", "resolve"]
