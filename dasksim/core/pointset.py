"""One weighted point set, and the gate through which loose input becomes arrays of numbers.

Dask, Zarr and pandas objects are recognised by their attributes, so that comparing two NumPy
arrays imports none of those libraries.
"""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from dasksim.core.block import Array, Block, counted, title
from dasksim.core.names import Columns, as_columns, column_order
from dasksim.errors import InputError

#: A NumPy array, or a Dask array of known shape.
MaybeLazy: TypeAlias = Any

PLAIN_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQefd")
_UNNAMED = "points"
_NO_EXTRAS: Mapping[str, MaybeLazy] = {}


class PointSet:
    """Points in space, each with a weight.

    Parameters
    ----------
    points : (n, d) or (n,) array, DataFrame or nested list
        Real, finite coordinates. Dask and Zarr arrays stay lazy, and their values are checked
        when they are read.
    weights : (n,) array, optional
        Non-negative, on any scale. Equal by default.
    columns : sequence of str, optional
        The coordinates' names. A DataFrame brings its own.

    Attributes
    ----------
    points : (n, d) NumPy or Dask array
    weights : (n,) NumPy or Dask array that sums to 1
    raw_weights : the weights as given, in float64, or None
    columns : tuple of str, or None
    extras, reduction : the per-point summaries and the record of a hyperclustered set

    Examples
    --------
    >>> PointSet([[0, 0], [3, 4]], weights=[1, 3]).weights
    array([0.25, 0.75])
    """

    __slots__ = ("columns", "extras", "points", "raw_weights", "reduction")
    points: MaybeLazy
    raw_weights: MaybeLazy | None
    columns: Columns
    extras: Mapping[str, MaybeLazy]
    reduction: Mapping[str, Any] | None

    def __init__(
        self, points: Any, weights: Any = None, *, columns: Iterable[str] | None = None
    ) -> None:
        given = as_pointset(points, _UNNAMED, weights)
        for slot in self.__slots__:
            setattr(self, slot, getattr(given, slot))
        if columns is not None:
            self.columns = as_columns(columns, self.dims)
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
    ) -> "PointSet":
        """Wrap arrays whose types and shapes are already known to be right."""
        self = object.__new__(cls)
        self.points = points
        self.raw_weights = weights
        self.columns = columns
        self.extras = extras or _NO_EXTRAS
        self.reduction = reduction
        return self

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        names = f" ({', '.join(self.columns)})" if self.columns else ""
        notes = [
            "equal weights" if self.raw_weights is None else "weighted",
            *["hyperclustered"] * (self.reduction is not None),
            *["lazy"] * self.is_lazy,
        ]
        size = counted(len(self), "point")
        return f"<PointSet: {size} in {self.dims}-D{names}, {', '.join(notes)}>"

    @property
    def dims(self) -> int:
        """The number of coordinates."""
        return int(self.points.shape[1])

    @property
    def is_lazy(self) -> bool:
        """Whether the values have yet to be read or computed."""
        return type(self.points) is not np.ndarray or is_lazy(self.raw_weights)

    @property
    def weights(self) -> MaybeLazy:
        """Each point's share of the set."""
        if self.raw_weights is None:
            return equal_weights(self.points) / len(self)
        scaled = self.raw_weights / self.raw_weights.max()  # so that the sum cannot overflow
        return scaled / scaled.sum()

    def block(self, name: Any) -> Block:
        """Load the set as a checked block of one; errors call it ``name``."""
        points, weights, extras = self.points, self.raw_weights, self.extras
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
        if self.columns == other.columns and self.points.shape[1] == other.points.shape[1]:
            return self
        order = column_order(self, other, title(name), title(other_name))
        if order is None:
            return self
        return PointSet.trusted(
            self.points[:, order], self.raw_weights, other.columns, self.extras, self.reduction
        )


def as_pointset(value: Any, name: Any, weights: Any = None) -> PointSet:
    """Check the types and shapes of one set; `PointSet.block` checks its values."""
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype in PLAIN_DTYPES:
        if weights is None and value.size:
            return PointSet.trusted(value)
    elif isinstance(value, PointSet):
        if weights is not None:
            raise InputError(f"{title(name)} is a PointSet, which already has its weights")
        return value
    elif hasattr(value, "source") and hasattr(value, "counts"):  # a collection
        if len(value) != 1:
            raise InputError(
                f"{title(name)} is a collection of {counted(len(value), 'set')}; choose one, as "
                "in sets[0], or compare them all with pairwise"
            )
        return as_pointset(value[0], name, weights)
    elif isinstance(value, str | os.PathLike):
        raise InputError(
            f"{title(name)} must be real numbers, not text such as {value!r:.60}; "
            "dasksim.read reads a file"
        )
    points, columns = as_points(value, name)
    if not len(points):
        raise InputError(f"{title(name)} is empty: it needs a point")
    if weights is not None:
        weights = as_weights(weights, len(points), name)
    return PointSet.trusted(points, weights, columns)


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
        points = np.concatenate(arrays)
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


def as_points(value: Any, name: Any) -> tuple[MaybeLazy, Columns]:
    """An (n, d) array of real numbers, and the coordinates' names if ``value`` has any."""
    columns = None
    if hasattr(value, "columns") and hasattr(value, "dtypes"):
        value, columns = _from_frame(value, name)
    elif hasattr(value, "coords") and len(getattr(value, "dims", ())) == 2:
        header = value.coords[value.dims[1]].values
        columns = header if header.dtype.kind in "OUT" else None
    elif isinstance(value, np.ndarray) and value.dtype.names and value.ndim == 1:
        columns = value.dtype.names
        value = np.column_stack(
            [as_numbers(value[key], name, f"{key!r} values") for key in columns]
        )
    points = as_numbers(value, name, "coordinates")
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or (len(points) and not points.shape[1]):
        raise InputError(
            f"{title(name)} has shape {points.shape}; a set is an (n, d) or (n,) array of points"
        )
    return points, None if columns is None else as_columns(columns, points.shape[1])


def as_weights(value: Any, count: int, name: Any) -> MaybeLazy:
    """A float64 weight for each of ``count`` points."""
    weights = as_numbers(value, name, "weights")
    if weights.ndim != 1:
        raise InputError(
            f"{title(name)} has weights of shape {weights.shape}; give one number a point"
        )
    if len(weights) != count:
        raise InputError(
            f"{title(name)} has {counted(count, 'point')} but {counted(len(weights), 'weight')}"
        )
    return weights.astype(np.float64, copy=False)


def as_numbers(value: Any, name: Any, what: str) -> MaybeLazy:
    """A NumPy array of real numbers, or a Dask array of them if ``value`` is lazy."""
    array = value if type(value) is np.ndarray else _as_array(value, name, what)
    dtype = array.dtype
    if dtype in PLAIN_DTYPES:
        return array
    if dtype.kind in "iuf":  # another byte order, or extended precision
        return array.astype(dtype.newbyteorder("=") if dtype.itemsize <= 8 else np.float64)
    found = {"c": "complex numbers", "M": "dates", "m": "durations"}.get(dtype.kind, "text")
    if dtype.kind == "O" and not is_lazy(array):
        strays = (item for item in array.flat if not isinstance(item, numbers.Real | np.bool_))
        if (stray := next(strays, array)) is array:
            return array.astype(np.float64)
        found = f"{'text such as ' * isinstance(stray, str)}{stray!r:.60}"
    raise InputError(f"{title(name)}: the {what} must be real numbers, not {found}")


def equal_weights(points: MaybeLazy) -> MaybeLazy:
    """A weight of 1 for each point, lazy if the points are."""
    if not is_lazy(points):
        return np.ones(len(points))
    import dask.array as da

    return da.ones(len(points), chunks=points.chunks[:1])


def is_lazy(array: MaybeLazy | None) -> bool:
    """Whether an array that has passed the gate is a Dask array."""
    return array is not None and type(array) is not np.ndarray


def is_zarr(value: Any) -> bool:
    return hasattr(value, "store_path") and hasattr(value, "shape")


def _as_array(value: Any, name: Any, what: str) -> MaybeLazy:
    if hasattr(value, "coords") and hasattr(value, "variable"):  # xarray
        value = value.data
    if hasattr(value, "to_dask_array"):
        value = value.to_dask_array()
    if hasattr(value, "__dask_graph__") and hasattr(value, "chunks"):
        return value.copy().compute_chunk_sizes() if np.isnan(value.shape).any() else value
    if is_zarr(value):
        import dask.array as da

        # A random name: a Zarr array's token stays the same when its data is rewritten.
        return da.from_array(value, chunks=value.chunks, name=False, inline_array=True)
    if hasattr(value, "toarray"):  # SciPy sparse
        value = value.toarray()
    rows = value if isinstance(value, list | tuple) else [value]
    if any(hasattr(row, "_mask") and np.ma.is_masked(row) for row in rows):
        raise InputError(f"{title(name)} has masked {what}: drop those points, or fill them")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(
            f"{title(name)}: the {what} do not form an array; do the rows differ in length?"
        ) from error


def _from_frame(frame: Any, name: Any) -> tuple[MaybeLazy, list[Any] | None]:
    header = list(frame.columns)
    named = header != list(range(len(header)))  # pandas numbers the columns that have no names
    if not header or not hasattr(frame, "iloc"):
        return frame, header or None
    if hasattr(frame, "to_dask_array"):
        dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes]
        for key, dtype in zip(header, dtypes, strict=True):
            if dtype.kind not in "biuf":
                raise InputError(f"{title(name)}: column {key!r} holds {dtype}, not real numbers")
        return frame.astype(np.result_type(*dtypes)), header if named else None
    values: Array = frame.to_numpy()
    if values.dtype not in PLAIN_DTYPES:
        parts = [
            as_numbers(column, name, f"values of column {key!r}") for key, column in frame.items()
        ]
        values = np.column_stack(parts)
    return values, header if named else None
