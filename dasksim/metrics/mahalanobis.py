"""The Mahalanobis distance."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from dasksim.core.arrays import read_only
from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.metrics.doubled import matrix_product
from dasksim.metrics.kernels.matrices import products
from dasksim.metrics.linear import WIDEST_COVARIANCE, LinearMetric, correlation_of
from dasksim.metrics.parameters import as_values, named_values
from dasksim.metrics.specs import write_spec

# Below this eigenvalue of the correlation matrix, rounding in the fit would decide the distances.
_SINGULAR = 1e-11
_WELL_CONDITIONED = 30  # the largest entry of a whitener whose error is under 1e-12


class Mahalanobis(LinearMetric):
    """``sqrt((x - y) @ inv(covariance) @ (x - y))``: correlated coordinates count once.

    Parameters
    ----------
    covariance : (d, d) array or DataFrame
        Symmetric and positive definite; the inverse of SciPy's ``VI``. Use `fit` to measure it.
    mean : (d,) array, optional
        Recorded with the fit. It changes no distance.
    columns : sequence of str, optional
        With names, the data's columns are matched by name. A DataFrame brings its own.

    Attributes
    ----------
    covariance, correlation : (d, d) arrays
    mean, columns

    Examples
    --------
    >>> Mahalanobis.fit([[0, 0], [1, 2], [2, 1]]).correlation
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    def __init__(
        self, covariance: Any, *, mean: Any = None, columns: Iterable[str] | None = None
    ) -> None:
        covariance, columns = named_values(covariance, columns, "the covariance")
        self.covariance = as_values(covariance, "the covariance", 2, signed=True)
        super().__init__(len(self.covariance), columns, mean)
        self._units = 1 / self._deviations(self.covariance.diagonal())
        # Factoring the correlations keeps columns in very different units apart from singularity.
        self.covariance = read_only(self._symmetric())
        inverse = np.linalg.inv(np.linalg.cholesky(self._definite()))
        self._whitener = self._refined(inverse * self._units)
        self._gain = float(np.linalg.norm(inverse))
        # Whitening cancels terms that are up to this many times the largest feature.
        self._cancelling = float(np.sqrt(self.dims) * np.linalg.norm(np.abs(inverse).sum(axis=1)))

    @classmethod
    def fit(cls, x: Any, *, ddof: int = 1) -> Self:
        """Measure the covariance of all the points of ``x``, in one pass and a piece at a time.

        Parameters
        ----------
        x : Collection, list of sets, or (n, d) NumPy, Dask or Zarr array or DataFrame
            Points count by their weights as given, like `numpy.cov`'s ``aweights``.
        ddof : {1, 0}
            Divide by n - 1, as SciPy does, or by n. d_S is the same either way.
        """
        from dasksim.metrics.fitting import measure_spread  # which imports Dask

        mean, covariance, columns = measure_spread(x, ddof, WIDEST_COVARIANCE)
        return cls(covariance, mean=mean, columns=columns)

    @property
    def correlation(self) -> Array:
        return correlation_of(self.covariance)

    @cached_property
    def spec(self) -> str:
        return write_spec(
            "mahalanobis", covariance=self.covariance, mean=self.mean, columns=self.columns
        )

    def rounding(self, largest: float) -> float:
        return super().rounding(largest) * self._cancelling

    def noise(self, dims: int) -> float:
        return 2.0**-51 * self._gain

    def _transform(self, offsets: Array) -> Array:
        return products(offsets, self._whitener)

    def _refined(self, whitener: Array) -> Array:
        """A whitener without the error of factoring, which grows as columns come to depend."""
        units = np.ldexp(1.0, np.frexp(self._units)[1])  # powers of two, which round nothing
        whitener = whitener / units
        if np.abs(whitener).max() > _WELL_CONDITIONED:
            left = whitener @ matrix_product(self.covariance * units * units[:, None], whitener.T)
            whitener = np.linalg.solve(np.linalg.cholesky((left + left.T) / 2), whitener)
        return np.ascontiguousarray(whitener * units)

    def _symmetric(self) -> Array:
        """The covariance, whose upper triangle may differ from the lower by rounding only."""
        if np.abs((given := self._clipped_correlation()) - given.T).max() > 1e-6:
            raise InputError("the covariance must be a symmetric matrix")
        return np.where(np.tri(self.dims, dtype=bool), self.covariance, self.covariance.T)

    def _clipped_correlation(self) -> Array:
        with np.errstate(over="ignore"):
            return np.clip(self.correlation, -2, 2)

    def _definite(self) -> Array:
        """The correlation matrix, if it can be inverted."""
        correlation = self._clipped_correlation()
        values, directions = np.linalg.eigh(correlation)
        if (flat := values < _SINGULAR).any():
            involved = np.abs(directions[:, flat]).max(axis=1) > 1e-4
            fault = "not positive definite" if values[0] < -1e-6 else "singular"
            raise InputError(
                f"the covariance is {fault} in {self._title(involved)}: leave out those that "
                "depend linearly on the others, or fit on more points"
            )
        return correlation
