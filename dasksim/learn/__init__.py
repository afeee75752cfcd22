"""Point sets in scikit-learn.

The estimators take a list of arrays or a `Collection` as ``X``. They remember the pairs that they
have solved, by the sets' content, so cross-validation and parameter searches solve each pair once.
"""

from dasksim.learn.graphs import neighbors_graph
from dasksim.learn.memory import forget
from dasksim.learn.neighbors import NeighborsClassifier
from dasksim.learn.transformers import DistanceTransformer, KernelTransformer

__all__ = [
    "DistanceTransformer",
    "KernelTransformer",
    "NeighborsClassifier",
    "forget",
    "neighbors_graph",
]
