"""What the estimators share: the training sets, and the measure that compares sets with them."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dasksim import measures
from dasksim.collection import Collection, align, as_collection
from dasksim.collection.sources import ArraySource
from dasksim.core.block import Array
from dasksim.learn import memory
from dasksim.measures import Tolerance
from dasksim.metrics import MetricLike, resolve_fitting


class SetEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose samples are point sets."""

    def __init__(
        self,
        *,
        metric: MetricLike = "euclidean",
        measure: str = "similarity-distance",
        tolerance: Tolerance = "auto",
        solver: str = "native",
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.metric = metric
        self.measure = measure
        self.tolerance = tolerance
        self.solver = solver
        self.seed = seed
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "sets_" in state:
            state["sets_"] = _in_memory(self.sets_)
        return state

    def _fit_sets(self, X: Any) -> None:
        sets = as_collection(X)
        is_text = isinstance(self.metric, str)
        self.measure_ = measures.resolve(
            self.measure,
            metric=resolve_fitting(str(self.metric), sets) if is_text else self.metric,
            tolerance=self.tolerance,
            solver=self.solver,
            seed=self.seed,
            variables="distance",
        )
        self.sets_ = sets

    def _queries(self, X: Any) -> Collection:
        check_is_fitted(self, "sets_")
        return align(self.sets_, as_collection(X), ("the training data", "X"))

    def _distances(self, queries: Collection) -> Array:
        return memory.distances(queries, self.sets_, self.measure_, self.progress)


def _in_memory(sets: Collection) -> Collection:
    """The same sets, with no trace of where they came from: files, credentials or other sets."""
    block = sets.source.block(np.arange(len(sets)))
    source = ArraySource(block.fields, sets.counts, sets.names)
    return replace(sets, source=source, _columns=sets.columns, location=None)
