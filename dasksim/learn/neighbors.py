"""Classifying sets by their nearest training sets."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from dasksim.api.request import Request
from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.learn import memory
from dasksim.learn.base import SetEstimator
from dasksim.measures import Tolerance
from dasksim.metrics import MetricLike
from dasksim.neighbors.topk import check_k, top_k

# Up to this much work on one core and this size, the whole matrix is solved, for other folds too.
_MATRIX_SECONDS, _MATRIX_CELLS = 5.0, 2**23


class NeighborsClassifier(ClassifierMixin, SetEstimator):  # type: ignore[misc]
    """Let each set's nearest training sets vote on its class.

    Large problems use the pruned search of `dasksim.nearest`, and never hold the matrix.

    Parameters
    ----------
    n_neighbors : int
    weights : {"uniform", "distance"}
        Equal votes, or votes of one over the distance. A tie goes to the first of ``classes_``.
    metric, measure, tolerance, solver, seed, progress
        As for `DistanceTransformer`.

    Attributes
    ----------
    classes_ : array
    sets_ : Collection
        The training sets.

    Examples
    --------
    >>> model = NeighborsClassifier(1).fit([[0, 1], [0, 2], [7, 9], [8, 9]], list("aabb"))
    >>> model.predict([[7, 8, 9], [0, 1, 2]]).tolist()
    ['b', 'a']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Literal["uniform", "distance"] = "uniform",
        metric: MetricLike = "euclidean",
        measure: str = "similarity-distance",
        tolerance: Tolerance = "auto",
        solver: str = "native",
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        super().__init__(
            metric=metric,
            measure=measure,
            tolerance=tolerance,
            solver=solver,
            seed=seed,
            progress=progress,
        )
        self.n_neighbors = n_neighbors
        self.weights = weights

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training sets ``X``, a list of arrays or a Collection, and their classes."""
        if self.weights not in ("uniform", "distance"):
            raise InputError(f"weights is {self.weights!r}; choose 'uniform' or 'distance'")
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self._fit_sets(X)
        if len(y) != len(self.sets_):
            raise InputError(f"there are {len(self.sets_)} sets but {len(y)} classes in y")
        check_k(self.n_neighbors, len(y), "n_neighbors")
        self.classes_, self._class_indices = np.unique(y, return_inverse=True)
        return self

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[Array, Array]:
        """The (sets, neighbours) distances and indices of the nearest training sets."""
        queries = self._queries(X)
        asked = self.n_neighbors if n_neighbors is None else n_neighbors
        k = check_k(asked, len(self.sets_), "n_neighbors")
        planner = Request.of(queries, self.sets_, self.measure_).job.planner
        cells = len(queries) * len(self.sets_)
        if cells > _MATRIX_CELLS or planner.seconds(planner.whole) > _MATRIX_SECONDS:
            return memory.neighbors(queries, self.sets_, k, self.measure_, self.progress)
        best = top_k(self._distances(queries)[None], np.arange(len(self.sets_)), k)
        return best.values[0], best.index

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the votes: (sets, classes)."""
        distances, index = self.kneighbors(X)
        votes = np.ones_like(distances)
        if self.weights == "distance":  # neighbours at distance 0 outvote all others
            np.divide(distances[:, :1], distances, out=votes, where=distances > 0)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self._class_indices[index]), votes)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Any) -> Array:
        """Each set's class."""
        winners = self.predict_proba(X).argmax(axis=1)
        classes: Array = self.classes_[winners]
        return classes
