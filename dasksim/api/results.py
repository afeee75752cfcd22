"""The gate for a finished matrix that is to be drawn, tested or converted, and for its labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dasksim.collection.naming import for_each_set
from dasksim.core.block import Array
from dasksim.core.names import match
from dasksim.errors import InputError


def as_matrix(result: Any) -> xr.DataArray:
    """The distances of a result, a frame or an array. They are not computed."""
    if isinstance(result, xr.Dataset):
        name = "distance" if "distance" in result else next(iter(result))
        result = result[name].assign_attrs(result.attrs)
    is_array = isinstance(result, list | tuple) or hasattr(result, "__array__")
    array = xr.DataArray(result if is_array else None)
    if "coordinate" in array.dims:
        raise InputError(
            "this result has a matrix for each coordinate; choose one, as in "
            f"result.sel(coordinate={array['coordinate'].values.tolist()[0]!r})"
        )
    if array.ndim != 2 or "neighbor" in array.dims or array.dtype.kind not in "iuf":
        raise InputError(
            "expected a matrix of distances, such as dasksim.pairwise(sets), "
            "dasksim.open_result(store) or pandas.read_csv(path, index_col=0)"
        )
    rows, columns = (array[dim].values for dim in array.dims)
    numbers = pd.to_numeric(columns, errors="coerce")
    if rows.dtype.kind in "iuf" and rows.dtype != columns.dtype and np.array_equal(rows, numbers):
        # pandas reads 007 as a number in a CSV's index, but not in its header.
        array = array.assign_coords({array.dims[0]: columns})
    return array


def labels_of(array: xr.DataArray) -> dict[str, Array]:
    """The coordinates that have a value for each row."""
    rows = array.dims[:1]
    return {str(name): each.values for name, each in array.coords.items() if each.dims == rows}


def label_values(given: Any, labels: Mapping[str, Array], names: Array, option: str) -> Array:
    """Each set's value of an option: a label's name, values by the sets' names, or values."""
    if isinstance(given, str):
        known = list(labels)
        return labels[known[match([given], known, "the collection", "label")[0]]]
    named = not np.array_equal(names, np.arange(len(names)))
    values = for_each_set(given, names, option, named=named)
    values = np.asarray(pd.Series(values) if isinstance(values, list | tuple) else values)
    if values.shape != names.shape:
        raise InputError(f"there are {len(names)} sets but {option} has shape {values.shape}")
    return values
