"""From point sets to the matrices that scikit-learn's precomputed modes take."""

from typing import Any, Literal, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import TransformerMixin

from dasksim.collection import Collection
from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.learn.base import SetEstimator
from dasksim.measures import Comparator, Tolerance
from dasksim.metrics import MetricLike

# How many times each repair takes away a row's part along the negative eigenvectors.
_REPAIRS = {None: 0, "clip": 1, "flip": 2}


class _SetTransformer(TransformerMixin, SetEstimator):  # type: ignore[misc]
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """The matrix of the training sets with themselves, which reads ``X`` only once."""
        matrix: Array = self.fit(X).transform(self.sets_)
        return matrix


class DistanceTransformer(_SetTransformer):
    """Turn each set into its distances to the training sets, for ``metric="precomputed"``.

    Parameters
    ----------
    metric, measure, tolerance, solver, seed
        As for `dasksim.pairwise`. The metrics ``"seuclidean"`` and ``"mahalanobis"`` are fitted
        to the training sets.
    progress : bool
        Show a bar while pairs are solved.

    Attributes
    ----------
    sets_ : Collection
        The training sets.

    Examples
    --------
    >>> DistanceTransformer().fit([[0, 2, 3], [2, 3, 4]]).transform([[0, 2, 4]]).round(3)
    array([[0.2, 0.6]])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the training sets ``X``, a list of (n, d) arrays or a Collection."""
        self._fit_sets(X)
        return self

    def transform(self, X: Any) -> Array:
        """The (sets, training sets) matrix of distances."""
        return self._distances(self._queries(X))


class KernelTransformer(_SetTransformer):
    """Turn each set into ``1 - d_S`` to the training sets, for ``kernel="precomputed"``.

    Parameters
    ----------
    repair : {None, "clip", "flip"}
        ``1 - d_S`` can have negative eigenvalues. "clip" sets those of the training matrix to
        zero, and "flip" makes them positive. Either is one linear map of a row, fitted on the
        training sets and applied to every set alike, and changes nothing if there are none.
    metric, measure, tolerance, solver, seed, progress
        As for `DistanceTransformer`. The measure must lie in [0, 1].

    Attributes
    ----------
    sets_ : Collection
        The training sets.
    negative_eigenvalues_ : array
        Those of the training matrix; only with a repair.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> model = make_pipeline(KernelTransformer(), SVC(kernel="precomputed"))
    >>> model.fit([[0, 1], [0, 2], [7, 9], [8, 9]], list("aabb")).predict([[7, 8, 9]]).tolist()
    ['b']
    """

    def __init__(
        self,
        *,
        repair: Literal["clip", "flip"] | None = None,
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
        self.repair = repair

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the training sets ``X``, a list of (n, d) arrays or a Collection; fit the repair."""
        if self.repair not in list(_REPAIRS):
            raise InputError(f"repair is {self.repair!r}; choose from None, 'clip' and 'flip'")
        self._fit_sets(X)
        if isinstance(self.measure_, Comparator) and not self.measure_.bounded:
            raise InputError(
                f"the measure {self.measure!r} has no upper limit, so one minus it is no kernel; "
                "use DistanceTransformer, and follow it with a function such as exp(-distance)"
            )
        self._negative_axes = np.empty((len(self.sets_), 0))
        if self.repair is not None:
            if not self.measure_.symmetric:
                raise InputError("only a symmetric kernel can be repaired, and this metric is not")
            kernel = self._kernel(self.sets_).T  # the same values, in the order that LAPACK reuses
            rounding = len(kernel) * 1e-12
            found = eigh(kernel, subset_by_value=(-np.inf, -rounding), overwrite_a=True)
            self.negative_eigenvalues_, self._negative_axes = found
        return self

    def transform(self, X: Any) -> Array:
        """The (sets, training sets) kernel matrix."""
        kernel = self._kernel(self._queries(X))
        if (axes := self._negative_axes).size:
            kernel -= _REPAIRS[self.repair] * (kernel @ axes) @ axes.T
        return kernel

    def _kernel(self, sets: Collection) -> Array:
        distances = self._distances(sets)
        return np.subtract(1, distances, out=distances)
