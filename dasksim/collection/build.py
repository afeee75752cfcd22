"""Collections from arrays."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from dasksim.collection.core import Collection
from dasksim.collection.naming import as_names, by_name, for_each_set, labels_for
from dasksim.collection.sources import BorrowedSource, DaskSource, MemorySource, ZarrSource
from dasksim.core.arrays import (
    as_numbers,
    as_points,
    as_weights,
    end_to_end,
    equal_weights,
    for_each_point,
    is_fixed,
    is_lazy,
    is_zarr,
    refuse_anndata,
)
from dasksim.core.block import Array, Block, counted, title
from dasksim.core.names import as_columns, column_list, index_of, keys_of
from dasksim.core.pointset import PointSet, as_pointset, joined_plainly
from dasksim.core.source import Fields, Source, checked_block, fields_of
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
    if plain := joined_plainly(arrays, weights):
        return _collect(_source(*plain, known), names, labels, columns)
    columns = None if columns is None else column_list(columns)
    given = map(as_pointset, arrays, known, weights or repeat(None), repeat(columns))
    sets = _aligned(list(given), known)
    source = _source(_joined(sets), np.array(list(map(len, sets))), known)
    found = next((each.columns for each in sets if each.columns), None)
    return _collect(source, names, labels, found, sets[0].reduction)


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
    known = as_names(names, len(sizes))
    _check_counts(sizes, known, len(flat))
    fields = {"points": flat}
    if weights is not None:
        weights = for_each_point(weights, points, "the index of the weights")
        fields["weights"] = as_weights(weights, len(flat), _FLAT)
    if is_zarr(points) and (weights is None or is_zarr(weights)):
        stored = dict(zip(fields, (points, weights), strict=False))
        source: Source = ZarrSource(stored, sizes.astype(np.int64), known)
    else:
        source = _source(fields, sizes.astype(np.int64), known, borrowed=True)
    return _collect(source, names, labels, found)


def from_block(
    block: Block,
    *,
    labels: Any = None,
    columns: Iterable[str] | None = None,
    reduction: Mapping[str, Any] | None = None,
) -> Collection:
    """The sets of a block that no user holds, with no copy; ``reduction`` must be JSON-able."""
    known = as_names(block.names, len(block))
    source = _source(fields_of(block), block.counts, known)
    return _collect(source, known, labels, columns, reduction)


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


def _aligned(sets: list[PointSet], names: Array) -> list[PointSet]:
    """All the sets with the coordinates of the first that names them."""
    lead = next((index for index, each in enumerate(sets) if each.columns), 0)
    for each, name in zip(sets, names, strict=True):
        if each.reduction != sets[0].reduction:
            raise InputError(
                f"{title(name)} and {title(names[0])} were not hyperclustered in the same way, "
                "so they cannot share a collection"
            )
    return [
        each.aligned_to(sets[lead], name, names[lead])
        for each, name in zip(sets, names, strict=True)
    ]


def _joined(sets: Sequence[PointSet]) -> Fields:
    fields = {"points": [each.points for each in sets]}
    if any(each.raw_weights is not None for each in sets):
        fields["weights"] = [
            equal_weights(each.points) if each.raw_weights is None else each.raw_weights
            for each in sets
        ]
    fields |= {extra: [each.extras[extra] for each in sets] for extra in sets[0].extras}
    return {key: end_to_end(parts, "among sets of other dtypes") for key, parts in fields.items()}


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


def _check_counts(counts: Array, names: Array, total: int) -> None:
    if not len(counts):
        raise InputError("a collection needs at least one set")
    if (smallest := counts.min()) < 1:
        cause = "is empty" if smallest == 0 else f"has a count of {smallest}"
        raise InputError(f"{title(names[counts.argmin()])} {cause}: it needs a point")
    if counts.max() > total or counts.sum() != total:
        raise InputError(f"the counts sum to {sum(counts.tolist())} for {counted(total, 'point')}")


def _source(fields: Fields, counts: Array, names: Array, *, borrowed: bool = False) -> Source:
    """A source of checked arrays. The user may still hold ``borrowed`` ones."""
    if any(map(is_lazy, fields.values())):
        import dask.array as da

        arrays = {key: da.asarray(array) for key, array in fields.items()}
        whole_rows = {
            key: array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
            for key, array in arrays.items()
        }
        return DaskSource(whole_rows, counts, names)
    if borrowed:
        fields = {key: each if is_fixed(each) else each.copy() for key, each in fields.items()}
    checked_block(fields, counts, names)  # bad values are refused now, not on a worker
    kind = BorrowedSource if any(map(is_fixed, fields.values())) else MemorySource
    return kind(fields, counts, names)


def _collect(
    source: Source, names: Any, labels: Any, columns: Any, reduction: Any = None
) -> Collection:
    return Collection(
        source,
        labels_for(labels, source.names, named=names is not None),
        None if columns is None else as_columns(columns, source.dims),
        reduction,
        named=names is not None,
    )
