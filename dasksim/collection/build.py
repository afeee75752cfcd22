"""Collections from arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dasksim.collection.core import Collection
from dasksim.collection.naming import as_names, by_name, for_each_set, labels_for
from dasksim.collection.sources import ArraySource
from dasksim.core.arrays import (
    as_numbers,
    as_points,
    as_weights,
    for_each_point,
    is_fixed,
    is_lazy,
    is_zarr,
    private,
    refuse_anndata,
)
from dasksim.core.block import Array, Block, Fields, counted, title
from dasksim.core.joining import join_sets
from dasksim.core.names import as_columns, index_of, keys_of
from dasksim.core.pointset import PointSet
from dasksim.errors import InputError

_FLAT = "points"


def from_arrays(
    arrays: Any,
    weights: Any = None,
    names: Any = None,
    labels: Any = None,
    *,
    columns: Iterable[str] | None = None,
) -> Collection:
    """Make a collection from one array a set.

    Parameters
    ----------
    arrays : sequence of (n, d) arrays, DataFrames or PointSets; or a (k, n, d) array
        A dict gives the names too. Dask and Zarr arrays stay lazy.
    weights : sequence of (n,) arrays or None, optional
        Or a dict of them, with each set's exact name.
    names : (k,) sequence, optional
        Distinct numbers or text; 0, 1, ... by default.
    labels : dict of (k,) sequences, or a DataFrame, optional
        A frame, Series or dict that is indexed by the sets' names is matched by them.
    columns : sequence of str, optional
        Which of the DataFrames' columns to take; for plain arrays, the coordinates' names.

    Examples
    --------
    >>> from_arrays([[[0, 0], [1, 0]], [[2, 2]]], labels={"kind": ["bar", "dot"]}).counts
    array([2, 1])
    """
    refuse_anndata(arrays)
    labels = _unindexed(labels, names)
    arrays, keys, names = by_name(arrays, names, "arrays")
    stacked = getattr(arrays, "ndim", None) == 3
    arrays = arrays if stacked else _as_list(arrays)
    known = as_names(names, arrays.shape[0] if stacked else len(arrays))
    if keys_of(weights) is not None:
        own = as_names(keys, len(known))
        weights = for_each_set(weights, own, "weights", named=keys is not None, loosely=False)
        weights = weights.to_numpy() if hasattr(weights, "to_numpy") else weights
    if stacked:
        return _from_stack(arrays, weights, names, labels, columns)
    if weights is not None and len(weights := list(weights)) != len(arrays):
        raise InputError(
            f"{counted(len(arrays), 'set')} but {counted(len(weights), 'array')} of weights"
        )
    fields, counts, lead = join_sets(arrays, known, weights, columns)
    return from_fields(fields, counts, names, labels, lead.columns, lead.reduction)


def from_ragged(
    points: Any,
    counts: Any,
    weights: Any = None,
    names: Any = None,
    labels: Any = None,
    *,
    columns: Iterable[str] | None = None,
) -> Collection:
    """Make a collection from sets laid end to end.

    Parameters
    ----------
    points : (N, d) or (N,) NumPy, Dask or Zarr array
        A NumPy array is copied, unless it is read-only or a mapped file. Lazy input stays lazy,
        and its values are checked when they are read.
    counts : (k,) integers that sum to N
        A dict, or a Series indexed by name, gives the names too.
    weights : (N,) array, optional
    names, labels, columns
        As for `from_arrays`.

    Examples
    --------
    >>> from_ragged([0, 1, 2, 3, 4], [2, 3])[1].points.ravel()
    array([2, 3, 4])
    """
    labels = _unindexed(labels, names)
    flat, found = as_points(points, _FLAT, columns)
    counts, _, names = by_name(counts, names, "counts")
    sizes = np.asarray(counts)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or (sizes != np.round(sizes)).any():
        raise InputError(f"counts must be one whole number a set, not {counts!r:.60}")
    _check_counts(sizes, names, len(flat))
    fields = {"points": flat}
    if weights is not None:
        weights = for_each_point(weights, points, "the index of the weights")
        fields["weights"] = as_weights(weights, len(flat), _FLAT)
    if is_zarr(points) and (weights is None or is_zarr(weights)):
        fields = dict(zip(fields, (points, weights), strict=False))
    elif not any(map(is_lazy, fields.values())):  # or else Dask makes the copies
        fields = {field: private(array) for field, array in fields.items()}
    return from_fields(fields, sizes, names, labels, found)


def from_fields(
    fields: Fields,
    counts: Array,
    names: Any = None,
    labels: Any = None,
    columns: Iterable[str] | None = None,
    reduction: Mapping[str, Any] | None = None,
) -> Collection:
    """The sets in flat arrays of the right shapes, which are kept as they are."""
    borrowed = not any(map(is_lazy, fields.values())) and any(map(is_fixed, fields.values()))
    source = ArraySource(
        fields, counts.astype(np.int64), as_names(names, len(counts)), borrowed=borrowed
    )
    if source.in_memory:  # bad values are refused now, not on a worker
        Block(fields, source.offsets, source.names).check()
    return Collection(
        source,
        labels_for(labels, source.names, named=names is not None),
        None if columns is None else as_columns(columns, source.dims),
        reduction,
        named=names is not None,
    )


def as_collection(value: Any) -> Collection:
    """A collection as it is, or one made from a list of sets."""
    return value if isinstance(value, Collection) else from_arrays(value)


def _as_list(arrays: Any) -> list[Any]:
    ragged = getattr(arrays, "ndim", None) == 1 and arrays.dtype == object
    if isinstance(arrays, PointSet) or (hasattr(arrays, "shape") and not ragged):
        shape = f" of shape {arrays.shape}" if hasattr(arrays, "shape") else ""
        raise InputError(
            f"expected a collection or a list of sets, not one {type(arrays).__name__}{shape}; "
            "for a single set write [points]"
        )
    if isinstance(arrays, str | bytes) or not np.iterable(arrays):
        raise InputError(
            f"expected a collection or a list of sets, not {arrays!r:.60}; "
            "dasksim.open_zarr opens a store, and dasksim.read reads files"
        )
    if not (sets := list(arrays)):
        raise InputError("a collection needs at least one set")
    return sets


def _from_stack(stack: Any, weights: Any, names: Any, labels: Any, columns: Any) -> Collection:
    """Sets of one size along the first axis, without a step a set."""
    if hasattr(stack, "coords") and (header := as_points(stack[0], _FLAT)[1]):  # xarray
        columns = as_points(stack[0], _FLAT, columns)[1] or header
        stack = stack[:, :, list(map(header.index, columns))]
    stack = as_numbers(stack, _FLAT, "coordinates")
    count, size, _dims = stack.shape
    if weights is not None:
        weights = as_numbers(weights, _FLAT, "weights")
        if weights.shape != (count, size):
            raise InputError(
                f"a stack of shape {stack.shape} needs weights of shape {(count, size)}, "
                f"not {weights.shape}"
            )
        weights = _flattened(weights)
    return from_ragged(_flattened(stack), [size] * count, weights, names, labels, columns=columns)


def _flattened(stack: Any) -> Any:
    """The first two axes as one."""
    if not is_lazy(stack):
        return _flatten_chunk(stack)
    stack = stack.rechunk(dict.fromkeys(range(1, stack.ndim), -1))
    rows = tuple(count * stack.shape[1] for count in stack.chunks[0])
    return stack.map_blocks(
        _flatten_chunk, drop_axis=1, chunks=(rows, *stack.chunks[2:]), dtype=stack.dtype
    )


def _flatten_chunk(stack: Array) -> Array:
    return stack.reshape(stack.shape[0] * stack.shape[1], *stack.shape[2:])


def _unindexed(labels: Any, names: Any) -> Any:
    """Labels that were cut from the same frame as ``names`` are in their order already."""
    if (rows := index_of(names)) is None:
        return labels
    if isinstance(labels, Mapping):
        return {key: _in_order(values, rows) for key, values in labels.items()}
    if getattr(labels, "ndim", None) == 2 and rows.equals(index_of(labels)):
        return {key: values.to_numpy() for key, values in labels.items()}
    return labels


def _in_order(values: Any, rows: Any) -> Any:
    return values.to_numpy() if rows.equals(index_of(values)) else values


def _check_counts(counts: Array, names: Any, total: int) -> None:
    if not len(counts):
        raise InputError("a collection needs at least one set")
    if (smallest := counts.min()) < 1:
        cause = "is empty" if smallest == 0 else f"has a count of {smallest}"
        name = as_names(names, len(counts))[counts.argmin()]
        raise InputError(f"{title(name)} {cause}: it needs a point")
    if counts.max() > total or counts.sum() != total:
        raise InputError(f"the counts sum to {sum(counts.tolist())} for {counted(total, 'point')}")
