"""One weighted point set."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dasksim.core.arrays import (
    PLAIN_DTYPES,
    RENAMING,
    MaybeLazy,
    as_numbers,
    as_points,
    as_weights,
    equal_weights,
    for_each_point,
    is_fixed,
    is_lazy,
    read_only,
)
from dasksim.core.block import Array, Block, counted, title
from dasksim.core.names import Columns, as_columns, column_list, match
from dasksim.core.preprocessing import UNKNOWN, Preprocessing, comparable_order, markers_of
from dasksim.errors import InputError

_UNNAMED = "points"


class PointSet:
    """Points in space, each with a weight.

    Parameters
    ----------
    points : (n, d) or (n,) array, DataFrame or nested list
        Real, finite coordinates, which are copied. Dask and Zarr arrays stay lazy, and their
        values are checked when they are read.
    weights : (n,) array, optional
        Non-negative, on any scale. Equal by default. A Series is matched to a DataFrame's index.
    columns : sequence of str, optional
        Which of a DataFrame's columns to take; for a plain array, the coordinates' names.

    Attributes
    ----------
    points : (n, d) read-only NumPy array, or Dask array
    weights : (n,) NumPy or Dask array that sums to 1
    raw_weights : the weights as given, in float64, or None
    columns : tuple of str, or None
    preprocessing : the markers and transforms of the collection that it is from
    extras, reduction : the per-point summaries and the record of a hyperclustered set

    Examples
    --------
    >>> PointSet([[0, 0], [3, 4]], weights=[1, 3]).weights
    array([0.25, 0.75])
    """

    __slots__ = ("_extras", "_points", "_weights", "columns", "preprocessing", "reduction")
    _points: MaybeLazy
    _weights: MaybeLazy | None
    _extras: Mapping[str, MaybeLazy]
    columns: Columns
    preprocessing: Preprocessing
    reduction: Mapping[str, Any] | None

    def __init__(
        self, points: Any, weights: Any = None, *, columns: Iterable[str] | None = None
    ) -> None:
        given = as_pointset(points, _UNNAMED, weights, columns)
        self._points, self._weights = map(_private, (given._points, given._weights))
        self._extras, self.columns, self.reduction = given._extras, given.columns, given.reduction
        self.preprocessing = given.preprocessing
        if not self.is_lazy:
            self.block(_UNNAMED)

    @classmethod
    def trusted(
        cls,
        points: MaybeLazy,
        weights: MaybeLazy | None = None,
        columns: Columns = None,
        extras: Mapping[str, MaybeLazy] | None = None,
        reduction: Mapping[str, Any] | None = None,
        preprocessing: Preprocessing = UNKNOWN,
    ) -> "PointSet":
        """Wrap arrays whose types and shapes are already known to be right."""
        self = object.__new__(cls)
        self._points, self._weights, self._extras = points, weights, extras or {}
        self.columns, self.reduction, self.preprocessing = columns, reduction, preprocessing
        return self

    @property
    def points(self) -> MaybeLazy:
        """The coordinates, as they were given."""
        return read_only(self._points)

    @property
    def raw_weights(self) -> MaybeLazy | None:
        """The weights as they were given, or None."""
        return read_only(self._weights)

    @property
    def extras(self) -> Mapping[str, MaybeLazy]:
        """The per-point summaries of a hyperclustered set."""
        return {key: read_only(values) for key, values in self._extras.items()}

    def __len__(self) -> int:
        return len(self._points)

    def __repr__(self) -> str:
        names = f" ({', '.join(self.columns)})" if self.columns else ""
        notes = [
            "equal weights" if self._weights is None else "weighted",
            *["hyperclustered"] * (self.reduction is not None),
            *["lazy"] * self.is_lazy,
        ]
        size = counted(len(self), "point")
        return f"<PointSet: {size} in {self.dims}-D{names}, {', '.join(notes)}>"

    @property
    def dims(self) -> int:
        """The number of coordinates."""
        return int(self._points.shape[1])

    @property
    def is_lazy(self) -> bool:
        """Whether the values have yet to be read or computed."""
        return type(self._points) is not np.ndarray or is_lazy(self._weights)

    @property
    def weights(self) -> MaybeLazy:
        """Each point's share of the set."""
        if self._weights is None:
            return equal_weights(self._points) / len(self)
        scaled = self._weights / self._weights.max()  # so that the sum cannot overflow
        return scaled / scaled.sum()

    def block(self, name: Any) -> Block:
        """Load the set as a checked block of one; errors call it ``name``."""
        points, weights, extras = self._points, self._weights, self._extras
        if self.is_lazy:
            from dask.base import compute

            points, weights, extras = compute(points, weights, dict(extras))
            points = as_numbers(points, name, "coordinates")
            weights = None if weights is None else as_numbers(weights, name, "weights")
        block = Block(points, weights, np.array((0, len(points))), (name,), extras)
        # The full check costs as much as solving a small pair; the usual case needs one count.
        if weights is None and 0 < np.count_nonzero(np.isfinite(points)) == points.size:
            return block
        return block.check()

    def aligned_to(self, other: "PointSet", name: Any, other_name: Any) -> "PointSet":
        """This set with its coordinates in the order of ``other``'s."""
        alike = self.columns == other.columns and self.preprocessing is other.preprocessing
        if alike and self._points.shape[1] == other._points.shape[1]:
            return self
        order = comparable_order(self, other, (title(name), title(other_name)))
        if order is None:
            return self
        aligned = self._taking(order, other.columns)
        aligned.preprocessing = other.preprocessing
        return aligned

    def _taking(self, order: list[int] | slice, columns: Columns) -> "PointSet":
        points, extras = self._points[:, order], self._extras
        return self.trusted(
            points, self._weights, columns, extras, self.reduction, self.preprocessing
        )


def as_pointset(value: Any, name: Any, weights: Any = None, columns: Any = None) -> PointSet:
    """Check the types and shapes of one set; `PointSet.block` checks its values.

    Nothing is copied, so the result must not outlive the call that was given ``value``.
    """
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype in PLAIN_DTYPES:
        if weights is None and columns is None and value.size:
            return PointSet.trusted(value)
    elif isinstance(value, PointSet):
        if weights is not None:
            raise InputError(f"{title(name)} is a PointSet, which already has its weights")
        return value if columns is None else _with_columns(value, name, column_list(columns))
    elif hasattr(value, "source") and hasattr(value, "counts"):  # a collection
        if len(value) != 1:
            raise InputError(
                f"{title(name)} is a collection of {counted(len(value), 'set')}; choose one, as "
                "in sets[0], or compare them all with pairwise"
            )
        return as_pointset(value[0], name, weights, columns)
    elif isinstance(value, str | os.PathLike):
        raise InputError(
            f"{title(name)} must be real numbers, not text such as {value!r:.60}; "
            "dasksim.read reads a file"
        )
    points, columns = as_points(value, name, columns)
    if not len(points):
        raise InputError(f"{title(name)} is empty: it needs a point")
    if weights is not None:
        weights = for_each_point(weights, value, f"the index of the weights of {title(name)}")
        weights = as_weights(weights, len(points), name)
    return PointSet.trusted(points, weights, columns)


def _with_columns(given: PointSet, name: Any, wanted: list[Any]) -> PointSet:
    if not given.columns:
        return given._taking(slice(None), as_columns(wanted, given.dims))
    order = match(
        wanted, given.columns, title(name), aliases=markers_of(given) or (), advice=RENAMING
    )
    if given.reduction is not None and order != list(range(given.dims)):
        raise InputError(f"{title(name)} is hyperclustered: choose its columns before that")
    return given._taking(order, as_columns([given.columns[k] for k in order], len(order)))


def _private(array: MaybeLazy | None) -> MaybeLazy | None:
    return array.copy() if type(array) is np.ndarray and not is_fixed(array) else array


def joined_plainly(
    arrays: list[Any], weights: list[Any] | None
) -> tuple[dict[str, Array], Array] | None:
    """Sets end to end, and their counts, if they are NumPy arrays of numbers whose shapes fit.

    This usual case takes no step a set. Anything else gives None, and is for `as_pointset`.
    """
    if {*map(type, arrays), *map(type, weights or ())} != {np.ndarray}:
        return None
    try:
        counts = np.fromiter(map(len, arrays), np.int64, len(arrays))
        points = np.concatenate(arrays, casting="no")
        if points.dtype not in PLAIN_DTYPES or points.ndim > 2 or not points.size:
            return None
        fields = {"points": points.reshape(len(points), -1)}
        if weights is not None:
            if list(map(len, weights)) != counts.tolist():
                return None
            fields["weights"] = as_weights(np.concatenate(weights), len(points), _UNNAMED)
    except (TypeError, ValueError):
        return None
    return fields, counts
