"""Euclidean distance after a linear map: weighted and standardised."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from dasksim.core.arrays import read_only
from dasksim.core.block import Array, Block
from dasksim.core.names import Columns, Coordinates, as_columns
from dasksim.core.preprocessing import UNKNOWN, Panel, marker_order
from dasksim.errors import InputError
from dasksim.metrics.base import check_dims
from dasksim.metrics.centered import CenteredMetric
from dasksim.metrics.kernels.costs import EUCLIDEAN
from dasksim.metrics.parameters import as_values, named_values
from dasksim.metrics.specs import write_spec

WIDEST_COVARIANCE = 4096


class LinearMetric(CenteredMetric):
    """The Euclidean distance between points whose coordinates are rescaled, and perhaps mixed."""

    formula = EUCLIDEAN
    norm = euclidean = affine = True
    _order: list[int] | None = None  # the data's column for each of ours

    def __init__(self, dims: int, columns: Iterable[str] | None, mean: Any = None) -> None:
        self.dims = dims
        self.columns: Columns = None if columns is None else as_columns(columns, dims)
        mean, names = named_values(mean, self.columns, "the mean")
        if names and not self.columns:
            self.columns = as_columns(names, dims)
        if mean is not None:
            mean = read_only(as_values(mean, "the mean", 1, signed=True))
        self.mean: Array | None = mean
        if self.mean is not None and len(self.mean) != dims:
            raise InputError(f"the mean has {len(self.mean)} values for {dims} coordinates")
        self._origin = np.zeros(dims) if self.mean is None else self.mean.copy()

    @abstractmethod
    def _transform(self, offsets: Array) -> Array:
        """The features of offsets from the origin, whose columns are in this metric's order."""

    def matched(self, data: Coordinates) -> Self:
        self._check_dims(data.dims)
        given = Panel(data.dims, data.columns, getattr(data, "preprocessing", UNKNOWN))
        order = marker_order(given, Panel(self.dims, self.columns), ("the data", "the metric"))
        if order == self._order or not data.columns:
            return self
        ours = self._order or slice(None)
        theirs = slice(None) if order is None else np.argsort(order)
        matched = copy.copy(self)
        matched._order = order
        matched._origin, matched._units = self._origin[ours][theirs], self._units[ours][theirs]
        return matched

    def features(self, block: Block) -> Array:
        self._check_dims(block.points.shape[1])
        with np.errstate(over="ignore"):
            return self._mapped(block.floats() - self._origin, block.locate)

    def slope(self) -> float | None:
        return float(self._units[0]) if self.dims == 1 else None

    def positions(self, block: Block) -> Array:
        self._check_dims(block.points.shape[1])
        positions: Array = super().positions(block) * (self._units > 0)
        return positions

    def seen_from(self, anchor: Array, positions: Array) -> Array:
        gaps = super().seen_from(anchor, positions)
        return self._mapped(gaps, lambda _: "a distance")

    def _mapped(self, offsets: Array, locate: Callable[[int], str]) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            features = self._transform(offsets[:, self._order] if self._order else offsets)
        if not (finite := np.isfinite(features)).all():
            row = int(finite.all(axis=1).argmin())
            raise InputError(f"{locate(row)} overflows float64 under {self!r}")
        return np.ascontiguousarray(features)

    def rescaled(self, coordinate: float) -> float:
        """A bound on the features before any mixing, given one on the coordinates."""
        return float(((coordinate + np.abs(self._origin)) * self._units).max())

    def rounding(self, largest: float) -> float:
        return 1e-15 * self.dims * largest

    def _check_dims(self, dims: int) -> None:
        names = f" ({', '.join(self.columns)})" if self.columns else ""
        check_dims(dims, self.dims, f"this {type(self).__name__} is for {self.dims:,}{names}")

    def _title(self, chosen: Array) -> str:
        """How an error message refers to the columns in a mask."""
        names = [self.columns[k] if self.columns else k for k in np.flatnonzero(chosen).tolist()]
        more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
        return f"the columns {names[:20]}{more}"

    def _deviations(self, variances: Array) -> Array:
        if not (varies := variances > 0).all():
            raise InputError(
                f"{self._title(~varies)} have no positive variance to divide by: "
                "leave constant columns out"
            )
        return np.sqrt(variances)


class WeightedEuclidean(LinearMetric):
    """``sqrt(sum(w * (x - y) ** 2))``, for coordinates of known importance.

    Parameters
    ----------
    w : (d,) array, or a mapping or Series from column names to weights
        Not negative. Weights with names are matched to the data's columns by name.
    columns : sequence of str, optional
        The names that go with an array, or which of the named weights to take.

    Examples
    --------
    >>> WeightedEuclidean({"height": 1, "width": 4})
    <metric weighted_euclidean(w=[1.0, 4.0], columns=('height', 'width'))>
    """

    def __init__(self, w: Any, *, columns: Iterable[str] | None = None) -> None:
        w, columns = named_values(w, columns, "the weights")
        self.w = read_only(as_values(w, "the weights", 1))
        if not self.w.any():
            raise InputError("the weights are all zero: at least one must be positive")
        super().__init__(len(self.w), columns)
        self._units = self._factors = np.sqrt(self.w)

    @cached_property
    def spec(self) -> str:
        return write_spec("weighted_euclidean", w=self.w, columns=self.columns)

    def _transform(self, offsets: Array) -> Array:
        return np.multiply(offsets, self._factors, out=offsets)


class Standardized(LinearMetric):
    """The Euclidean distance with each coordinate divided by its standard deviation.

    Parameters
    ----------
    variances : (d,) array, or a mapping or Series from column names to variances
        SciPy's ``V``. Use `fit` to measure them.
    mean : (d,) array, optional
        Recorded with the fit. It changes no distance.
    columns : sequence of str, optional
        With names, the data's columns are matched by name.

    Attributes
    ----------
    variances, mean, columns
    covariance, correlation : (d, d) arrays, after a `fit` in up to 4,096 dimensions; else None

    Examples
    --------
    >>> Standardized.fit([[0, 0], [1, 10], [2, 20]]).variances
    array([  1., 100.])
    """

    covariance: Array | None = None

    def __init__(
        self, variances: Any, *, mean: Any = None, columns: Iterable[str] | None = None
    ) -> None:
        variances, columns = named_values(variances, columns, "the variances")
        self.variances = read_only(as_values(variances, "the variances", 1))
        super().__init__(len(self.variances), columns, mean)
        self._units = self._factors = 1 / self._deviations(self.variances)

    @classmethod
    def fit(cls, x: Any, *, ddof: int = 1) -> Self:
        """Measure the variances of all the points of ``x``, as `Mahalanobis.fit` does."""
        from dasksim.metrics.fitting import measure_spread  # which imports Dask

        mean, spread, columns = measure_spread(x, ddof, WIDEST_COVARIANCE, diagonal_beyond=True)
        fitted = cls(spread if spread.ndim == 1 else spread.diagonal(), mean=mean, columns=columns)
        fitted.covariance = spread if spread.ndim == 2 else None
        return fitted

    @property
    def correlation(self) -> Array | None:
        return None if self.covariance is None else correlation_of(self.covariance)

    @cached_property
    def spec(self) -> str:
        return write_spec(
            "seuclidean", variances=self.variances, mean=self.mean, columns=self.columns
        )

    def _transform(self, offsets: Array) -> Array:
        return np.multiply(offsets, self._factors, out=offsets)


def correlation_of(covariance: Array) -> Array:
    deviations = np.sqrt(covariance.diagonal())
    correlation: Array = covariance / np.outer(deviations, deviations)
    np.fill_diagonal(correlation, 1.0)
    return correlation
