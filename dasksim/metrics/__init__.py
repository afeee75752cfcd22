"""Ground distances between points, each defined once for sets and for vectors."""

from dasksim.metrics.angular import Correlation, Cosine, Haversine
from dasksim.metrics.base import Metric
from dasksim.metrics.binary import RogersTanimotoA, SokalMichener
from dasksim.metrics.conversions import to_distance, to_similarity
from dasksim.metrics.custom import Custom, Precomputed
from dasksim.metrics.linear import Standardized, WeightedEuclidean
from dasksim.metrics.mahalanobis import Mahalanobis
from dasksim.metrics.minkowski import Minkowski, SquaredEuclidean
from dasksim.metrics.names import NAMES, MetricLike, resolve, resolve_fitting
from dasksim.metrics.periodic import Periodic
from dasksim.metrics.tangent import Tangent

__all__ = [
    "NAMES",
    "Correlation",
    "Cosine",
    "Custom",
    "Haversine",
    "Mahalanobis",
    "Metric",
    "MetricLike",
    "Minkowski",
    "Periodic",
    "Precomputed",
    "RogersTanimotoA",
    "SokalMichener",
    "SquaredEuclidean",
    "Standardized",
    "Tangent",
    "WeightedEuclidean",
    "resolve",
    "resolve_fitting",
    "to_distance",
    "to_similarity",
]
