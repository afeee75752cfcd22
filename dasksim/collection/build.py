"""Collections from arrays."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from dasksim.collection.core import Collection
from dasksim.collection.naming import as_labels, as_names
from dasksim.collection.sources import DaskSource, MemorySource, ZarrSource
from dasksim.core.block import Array, Block, counted, title
from dasksim.core.names import as_columns
from dasksim.core.pointset import (
    PointSet,
    as_numbers,
    as_points,
    as_pointset,
    as_weights,
    equal_weights,
    is_lazy,
    is_zarr,
    joined_plainly,
)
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
    names : (k,) sequence, optional
        Distinct numbers or text; 0, 1, ... by default.
    labels : dict of (k,) sequences, optional
    columns : sequence of str, optional
        The coordinates' names. DataFrames bring their own, and are aligned by them.

    Examples
    --------
    >>> from_arrays([[[0, 0], [1, 0]], [[2, 2]]], labels={"kind": ["bar", "dot"]}).counts
    array([2, 1])
    """
    if isinstance(arrays, Mapping):
        if isinstance(weights, Mapping):
            weights = [weights.get(key) for key in arrays]
        arrays, names = list(arrays.values()), list(arrays) if names is None else names
    if getattr(arrays, "ndim", None) == 3:
        return _from_stack(arrays, weights, names, labels, columns)
    arrays = _as_list(arrays)
    if weights is not None and len(weights := list(weights)) != len(arrays):
        raise InputError(
            f"{counted(len(arrays), 'set')} but {counted(len(weights), 'array')} of weights"
        )
    known = as_names(names, len(arrays))
    if plain := joined_plainly(arrays, weights):
        return _collect(_source(*plain, known), names, labels, columns)
    sets = _aligned(list(map(as_pointset, arrays, known, weights or repeat(None))), known)
    source = _source(_joined(sets), np.array([len(each.points) for each in sets]), known)
    found = next((each.columns for each in sets if each.columns), None)
    return _collect(source, names, labels, found if columns is None else columns, sets[0].reduction)


def from_ragged(
    points: Any,
    counts: Any,
    weights: Any = None,
    names: Any = None,
    labels: Any = None,
    *,
    columns: Iterable[str] | None = None,
) -> Collection:
    """Make a collection from sets laid end to end, without copying them.

    Parameters
    ----------
    points : (N, d) or (N,) NumPy, Dask or Zarr array
        Lazy input stays lazy, and its values are checked when they are read.
    counts : (k,) integers that sum to N
    weights : (N,) array, optional
    names, labels, columns
        As for `from_arrays`.

    Examples
    --------
    >>> from_ragged([0, 1, 2, 3, 4], [2, 3])[1].points.ravel()
    array([2, 3, 4])
    """
    flat, found = as_points(points, _FLAT)
    sizes = np.asarray(counts)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or (sizes != np.round(sizes)).any():
        raise InputError(f"counts must be one whole number a set, not {counts!r:.60}")
    known = as_names(names, len(sizes))
    _check_counts(sizes, known, len(flat))
    fields = {"points": flat}
    if weights is not None:
        fields["weights"] = as_weights(weights, len(flat), _FLAT)
    if is_zarr(points) and (weights is None or is_zarr(weights)):
        stored = dict(zip(fields, (points, weights), strict=False))
        source: Source = ZarrSource(stored, sizes.astype(np.int64), known)
    else:
        source = _source(fields, sizes.astype(np.int64), known)
    return _collect(source, names, labels, found if columns is None else columns)


def from_block(
    block: Block,
    *,
    labels: Any = None,
    columns: Iterable[str] | None = None,
    reduction: Mapping[str, Any] | None = None,
) -> Collection:
    """The sets of a block, with its names and extras; ``reduction`` must be JSON-able."""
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
    if any(each.is_lazy for each in sets):
        import dask.array as da

        return {key: da.concatenate(list(map(da.asarray, parts))) for key, parts in fields.items()}
    return {key: np.concatenate(parts) for key, parts in fields.items()}


def _check_counts(counts: Array, names: Array, total: int) -> None:
    if not len(counts):
        raise InputError("a collection needs at least one set")
    if (smallest := counts.min()) < 1:
        cause = "is empty" if smallest == 0 else f"has a count of {smallest}"
        raise InputError(f"{title(names[counts.argmin()])} {cause}: it needs a point")
    if counts.max() > total or counts.sum() != total:
        raise InputError(f"the counts sum to {sum(counts.tolist())} for {counted(total, 'point')}")


def _source(fields: Fields, counts: Array, names: Array) -> Source:
    if any(map(is_lazy, fields.values())):
        import dask.array as da

        arrays = {key: da.asarray(array) for key, array in fields.items()}
        whole_rows = {
            key: array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
            for key, array in arrays.items()
        }
        return DaskSource(whole_rows, counts, names)
    checked_block(fields, counts, names)  # bad values are refused now, not on a worker
    return MemorySource(fields, counts, names)


def _collect(
    source: Source, names: Any, labels: Any, columns: Any, reduction: Any = None
) -> Collection:
    source.counts.flags.writeable = False
    return Collection(
        source,
        as_labels(labels, len(source)),
        None if columns is None else as_columns(columns, source.dims),
        reduction,
        named=names is not None,
    )
