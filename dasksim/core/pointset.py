"""One weighted point set."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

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
    is_lazy,
    private,
    read_only,
)
from dasksim.core.block import Block, Fields, counted, title
from dasksim.core.names import Columns, as_columns, column_list, match
from dasksim.core.preprocessing import UNKNOWN, Preprocessing, comparable_order, markers_of
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.core.source import Source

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

    __slots__ = ("_columns", "_fields", "preprocessing", "reduction")
    _fields: Fields
    _columns: Columns
    preprocessing: Preprocessing
    reduction: Mapping[str, Any] | None

    def __init__(
        self, points: Any, weights: Any = None, *, columns: Iterable[str] | None = None
    ) -> None:
        given = as_pointset(points, _UNNAMED, weights, columns)
        self._fields = {field: private(array) for field, array in given._fields.items()}
        self._columns, self.reduction = given.columns, given.reduction
        self.preprocessing = given.preprocessing
        if not self.is_lazy:
            self.block(_UNNAMED)

    @classmethod
    def trusted(
        cls,
        fields: Fields,
        columns: Columns = None,
        like: "PointSet | BaseCollection | None" = None,
    ) -> "PointSet":
        """Wrap arrays whose types and shapes are known to be right, made as those of ``like``."""
        self = object.__new__(cls)
        self._fields, self._columns = fields, columns
        self.reduction = None if like is None else like.reduction
        self.preprocessing = UNKNOWN if like is None else like.preprocessing
        return self

    @property
    def columns(self) -> Columns:
        """The coordinates' names, or None."""
        return self._columns

    @property
    def fields(self) -> Fields:
        """Every array that has a row for each point."""
        return {field: read_only(array) for field, array in self._fields.items()}

    @property
    def points(self) -> MaybeLazy:
        """The coordinates, as they were given."""
        return read_only(self._fields["points"])

    @property
    def raw_weights(self) -> MaybeLazy | None:
        """The weights as they were given, or None."""
        return read_only(self._fields.get("weights"))

    @property
    def extras(self) -> Mapping[str, MaybeLazy]:
        """The per-point summaries of a hyperclustered set."""
        return {key: each for key, each in self.fields.items() if key not in ("points", "weights")}

    def __len__(self) -> int:
        return len(self._fields["points"])

    def __repr__(self) -> str:
        names = f" ({', '.join(self.columns)})" if self.columns else ""
        notes = [
            "weighted" if "weights" in self._fields else "equal weights",
            *["hyperclustered"] * (self.reduction is not None),
            *["lazy"] * self.is_lazy,
        ]
        size = counted(len(self), "point")
        return f"<PointSet: {size} in {self.dims}-D{names}, {', '.join(notes)}>"

    @property
    def dims(self) -> int:
        """The number of coordinates."""
        return int(self._fields["points"].shape[1])

    @property
    def is_lazy(self) -> bool:
        """Whether the values have yet to be read or computed."""
        return is_lazy(self._fields["points"]) or is_lazy(self._fields.get("weights"))

    @property
    def weights(self) -> MaybeLazy:
        """Each point's share of the set."""
        if (given := self._fields.get("weights")) is None:
            return equal_weights(self._fields["points"]) / len(self)
        scaled = given / given.max()  # so that the sum cannot overflow
        return scaled / scaled.sum()

    def block(self, name: Any) -> Block:
        """Load the set as a checked block of one; errors call it ``name``."""
        fields = self._fields
        if self.is_lazy:
            from dask.base import compute

            (fields,) = compute(fields)
            fields = {
                key: as_numbers(each, name, "coordinates" if key == "points" else key)
                for key, each in fields.items()
            }
        points = fields["points"]
        block = Block(fields, np.array((0, len(points))), (name,))
        # The full check costs as much as solving a small pair; the usual case needs few counts.
        if 0 < np.count_nonzero(np.isfinite(points)) == points.size:
            weights = block.weights
            if (
                weights is None
                or 0 < weights[weights.argmin()] <= weights[weights.argmax()] < np.inf
            ):
                return block
        return block.check()

    def aligned_to(self, other: "PointSet", name: Any, other_name: Any) -> "PointSet":
        """This set with its coordinates in the order of ``other``'s."""
        alike = self._columns == other._columns and self.preprocessing is other.preprocessing
        if alike and self.dims == other.dims:
            return self
        order = comparable_order(self, other, (title(name), title(other_name)))
        if order is None:
            return self
        aligned = self._taking(order, other.columns)
        aligned.preprocessing = other.preprocessing
        return aligned

    def _taking(self, order: list[int] | slice, columns: Columns) -> "PointSet":
        fields = {**self._fields, "points": self._fields["points"][:, order]}
        return self.trusted(fields, columns, self)


class BaseCollection(ABC):
    """`dasksim.Collection`, as far as the layers below it need to know it."""

    source: "Source"
    reduction: Mapping[str, Any] | None
    preprocessing: Preprocessing

    @property
    @abstractmethod
    def columns(self) -> Columns: ...

    @abstractmethod
    def __iter__(self) -> Iterator[PointSet]: ...


def as_pointset(value: Any, name: Any, weights: Any = None, columns: Any = None) -> PointSet:
    """Check the types and shapes of one set; `PointSet.block` checks its values.

    Nothing is copied, so the result must not outlive the call that was given ``value``.
    """
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype in PLAIN_DTYPES:
        if weights is None and columns is None and value.size:
            return PointSet.trusted({"points": value})
    elif isinstance(value, PointSet):
        if weights is not None:
            raise InputError(f"{title(name)} is a PointSet, which already has its weights")
        return value if columns is None else _with_columns(value, name, column_list(columns))
    elif isinstance(value, BaseCollection):
        if (count := len(value.source)) != 1:
            raise InputError(
                f"{title(name)} is a collection of {counted(count, 'set')}; choose one, as "
                "in sets[0], or compare them all with pairwise"
            )
        return as_pointset(next(iter(value)), name, weights, columns)
    elif isinstance(value, str | os.PathLike):
        raise InputError(
            f"{title(name)} must be real numbers, not text such as {value!r:.60}; "
            "dasksim.read reads a file"
        )
    points, columns = as_points(value, name, columns)
    if not len(points):
        raise InputError(f"{title(name)} is empty: it needs a point")
    fields = {"points": points}
    if weights is not None:
        weights = for_each_point(weights, value, f"the index of the weights of {title(name)}")
        fields["weights"] = as_weights(weights, len(points), name)
    return PointSet.trusted(fields, columns)


def _with_columns(given: PointSet, name: Any, wanted: list[Any]) -> PointSet:
    if not given.columns:
        return given._taking(slice(None), as_columns(wanted, given.dims))
    order = match(
        wanted, given.columns, title(name), aliases=markers_of(given) or (), advice=RENAMING
    )
    if given.reduction is not None and order != list(range(given.dims)):
        raise InputError(f"{title(name)} is hyperclustered: choose its columns before that")
    return given._taking(order, as_columns([given.columns[k] for k in order], len(order)))
