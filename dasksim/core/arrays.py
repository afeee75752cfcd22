"""The gate through which loose input becomes arrays of numbers.

Dask, Zarr and pandas objects are recognised by their attributes, so that comparing two NumPy
arrays imports none of those libraries.
"""

import mmap
import numbers
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, TypeAlias

import numpy as np

from dasksim.core import integers
from dasksim.core.block import Array, counted, title
from dasksim.core.names import (
    Columns,
    as_columns,
    column_list,
    index_of,
    is_numbering,
    keys_of,
    match,
    take,
)
from dasksim.errors import InputError

#: A NumPy array, or a Dask array of known shape.
MaybeLazy: TypeAlias = Any

PLAIN_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQefd")
RENAMING = "; columns= selects among named columns, so to rename them pass a plain array"


def as_points(value: Any, name: Any, columns: Any = None) -> tuple[MaybeLazy, Columns]:
    """An (n, d) array of real numbers, and the coordinates' names.

    ``columns`` selects among the columns that ``value`` names, or else gives them names.
    """
    refuse_anndata(value)
    header, wanted = _header(value), None if columns is None else column_list(columns)
    named = header is not None and not is_numbering(header)
    places = None
    if header and wanted is not None and (named or not any(isinstance(c, str) for c in wanted)):
        places = match(wanted, header, title(name), advice=RENAMING)
        wanted = [header[place] for place in places]
    if header and hasattr(value, "iloc"):
        value = _from_frame(value if places is None else value.iloc[:, places], name)
    elif header and isinstance(value, np.ndarray):
        value = _side_by_side({key: value[key] for key in wanted or header}, name)
    elif places is not None:
        value = value[:, places]
    points = as_numbers(value, name, "coordinates")
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or (len(points) and not points.shape[1]):
        raise InputError(
            f"{title(name)} has shape {points.shape}; a set is an (n, d) or (n,) array of points"
        )
    names = header if wanted is None and named else wanted
    return points, None if names is None else as_columns(names, points.shape[1])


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


def for_each_point(values: Any, points: Any, what: str) -> Any:
    """``values`` in the order of the rows of ``points``, by name where both have an index."""
    rows, theirs = index_of(points), index_of(values)
    if rows is None or (theirs is None and not isinstance(values, Mapping)):
        return values
    if theirs is not None:
        if rows.equals(theirs):
            return values
        if theirs.is_unique and (places := theirs.get_indexer(rows)).min(initial=0) >= 0:
            return take(values, places)
        if len(rows) == len(theirs) and (is_numbering(rows) or is_numbering(theirs)):
            return values
    advice = "; to go by position, pass a plain array"
    return take(values, match(rows, keys_of(values) or [], what, "row", advice=advice))


def as_numbers(value: Any, name: Any, what: str) -> MaybeLazy:
    """A NumPy array of real numbers, or a Dask array of them if ``value`` is lazy."""
    array = value if type(value) is np.ndarray else _as_array(value, name, what)
    dtype = array.dtype
    if dtype in PLAIN_DTYPES:
        return array
    if dtype.kind in "iuf" and dtype.itemsize <= 8:
        return array.astype(dtype.newbyteorder("="))
    if dtype.kind == "f":
        return array.astype(np.float64)
    found = {"c": "complex numbers", "M": "dates", "m": "durations"}.get(dtype.kind, "text")
    if dtype.kind == "O" and not is_lazy(array):
        strays = (item for item in array.flat if not isinstance(item, numbers.Real | np.bool_))
        if (stray := next(strays, array)) is array:
            return (
                array.astype(float)
                if what == "weights"
                else integers.from_objects(array, title(name))
            )
        found = f"{'text such as ' * isinstance(stray, str)}{stray!r:.60}"
    raise InputError(f"{title(name)}: the {what} must be real numbers, not {found}")


def end_to_end(arrays: Sequence[MaybeLazy], where: str) -> MaybeLazy:
    """A new array of all the rows, lazy if any are. No integer is rounded."""
    if not any(map(is_lazy, arrays)):
        return np.concatenate(integers.alike(arrays, where))
    import dask.array as da

    dtype = np.result_type(*{array.dtype for array in arrays})
    return da.concatenate(
        [
            each.map_blocks(
                integers.converted, dtype, where, meta=np.empty((0,) * each.ndim, dtype)
            )
            if each.dtype != dtype
            else each
            for each in map(da.asarray, arrays)
        ]
    )


def is_fixed(array: Array) -> bool:
    """Whether an array is worth keeping without a copy: a mapped file, or read-only throughout."""
    owner: Any = array
    writeable = False
    while isinstance(owner, np.ndarray):
        writeable, owner = writeable or owner.flags.writeable, owner.base
    return isinstance(owner, mmap.mmap) or (isinstance(owner, bytes | None) and not writeable)


def private(array: MaybeLazy) -> MaybeLazy:
    """A user's array for keeping: a copy, unless it is lazy or `is_fixed`."""
    return array if is_lazy(array) or is_fixed(array) else array.copy()


def read_only(array: MaybeLazy) -> MaybeLazy:
    """A view for users, whose ``writeable`` flag cannot be turned on; of a Dask array, a copy."""
    if type(array) is not np.ndarray:
        return copy(array)
    owner = getattr(array.base, "base", None)
    if type(owner) is memoryview and owner.readonly:  # a slice of such a view; ten times quicker
        return array.view()
    return np.asarray(array.data.toreadonly())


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


def is_anndata(value: Any) -> bool:
    return hasattr(type(value), "obsm") and hasattr(type(value), "var_names")


def refuse_anndata(value: Any) -> None:
    if is_anndata(value):
        raise InputError(
            "an AnnData holds the cells of many sets: make them a collection with "
            'dasksim.from_anndata(adata, by="sample"). dasksim.to_anndata turns a result into one'
        )


def _header(value: Any) -> list[Any] | None:
    """The names of a frame's, a DataArray's or a structured array's columns."""
    if hasattr(value, "columns") and hasattr(value, "dtypes"):
        return list(value.columns)
    if hasattr(value, "coords") and len(getattr(value, "dims", ())) == 2:
        header = value.coords[value.dims[1]].values
        return header.tolist() if header.dtype.kind in "OUT" else None
    if isinstance(value, np.ndarray) and value.dtype.names and value.ndim == 1:
        return list(value.dtype.names)
    return None


def _as_array(value: Any, name: Any, what: str) -> MaybeLazy:
    refuse_anndata(value)
    if hasattr(value, "coords") and hasattr(value, "variable"):  # xarray
        value = value.data
    if hasattr(value, "to_dask_array"):
        value = value.to_dask_array()
    if hasattr(value, "__dask_graph__") and hasattr(value, "chunks"):
        value = copy(value)  # assigning to a Dask array changes its graph in place
        return value.compute_chunk_sizes() if np.isnan(value.shape).any() else value
    if is_zarr(value):
        import dask.array as da

        # A random name: a Zarr array's token stays the same when its data is rewritten.
        return da.from_array(value, chunks=value.chunks, name=False, inline_array=True)
    if hasattr(value, "toarray"):  # SciPy sparse
        value = value.toarray()
    is_list = isinstance(value, list | tuple)
    if any(
        hasattr(row, "_mask") and np.ma.is_masked(row) for row in (value if is_list else [value])
    ):
        raise InputError(f"{title(name)} has masked {what}: drop those points, or fill them")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(
            f"{title(name)}: the {what} do not form an array; do the rows differ in length?"
        ) from error
    if is_list and array.dtype == np.float64 and np.abs(array).max(initial=0) >= integers.EXACT:
        return np.array(value, object)  # NumPy may have rounded integers to go with floats
    return array


def _from_frame(frame: Any, name: Any) -> Any:
    if hasattr(frame, "to_dask_array"):
        dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes]
        for key, dtype in zip(frame.columns, dtypes, strict=True):
            if dtype.kind not in "biuf":
                raise InputError(f"{title(name)}: column {key!r} holds {dtype}, not real numbers")
        return frame.map_partitions(_of_one_dtype, np.result_type(*dtypes), title(name))
    values: Array = frame.to_numpy()
    rounded = values.dtype.kind == "f" and any(dtype.kind != "f" for dtype in frame.dtypes)
    if values.dtype in PLAIN_DTYPES and not rounded:
        return values
    as_columns(frame.columns, frame.shape[1])
    return _side_by_side(dict(frame.items()), name)


def _of_one_dtype(partition: Any, dtype: Any, where: str) -> Any:
    for _, column in partition.items():
        integers.converted(column.to_numpy(), dtype, where)
    return partition.astype(dtype)


def _side_by_side(columns: Mapping[Any, Any], name: Any) -> Array:
    parts = [as_numbers(each, name, f"values of column {key!r}") for key, each in columns.items()]
    return np.column_stack(integers.alike(parts, title(name)))
