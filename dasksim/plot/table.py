"""The gate for a matrix of distances that is to be drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dasksim.core.block import Array, title
from dasksim.errors import InputError
from dasksim.plot.style import plain

_MOST_CELLS = 10_000**2


@dataclass(frozen=True)
class Table:
    """A matrix in memory, with the names and the chosen label of its rows and of its columns."""

    values: Array
    names: tuple[Array, Array]
    labels: tuple[Array | None, Array | None]
    title: str

    @classmethod
    def of(cls, result: Any, by: Any) -> "Table":
        array = loaded(result)
        rows, columns = (array[dim].values for dim in array.dims)
        if rows.dtype.kind in "iuf" and np.array_equal(rows, _as_numbers(columns)):
            rows = columns  # pandas reads 007 as a number in a CSV's index, but not in its header
        own = None if by is None else _label(array, rows, by)
        other = own if np.array_equal(rows, columns) else None
        if isinstance(by, str) and f"other_{by}" in array.coords:
            other = array[f"other_{by}"].values
        heading = plain([array.name or "distance"])[0]
        return cls(array.values, (rows, columns), (own, other), heading)

    @cached_property
    def is_self(self) -> bool:
        """Whether it looks like sets against themselves; two collections can share names."""
        if not np.array_equal(*self.names):
            return False
        return not self.values.diagonal().any() or np.allclose(self.values, self.values.T)

    def symmetric(self, purpose: str) -> Array:
        """The mean of the two directions, with a zero diagonal."""
        if not self.is_self:
            raise InputError(f"{purpose} needs a collection compared with itself")
        if not np.isfinite(self.values).all():
            raise InputError(f"{purpose} needs every distance, but some are missing")
        values: Array = np.add(self.values, self.values.T, dtype=float)
        values /= 2
        np.fill_diagonal(values, 0)
        return values

    def color_range(self) -> tuple[float | None, float | None]:
        """Stop short of the diagonal's zeros, which would use up the colours."""
        shown = self.values[np.isfinite(self.values) & (self.values != 0)]
        if not shown.size or shown.min() == shown.max():
            return None, None
        return max(shown.min() - 0.15 * np.ptp(shown), 0), shown.max()


def loaded(result: Any) -> xr.DataArray:
    """A result's distances, computed unless they are too many to draw."""
    if isinstance(result, xr.Dataset):
        result = result["distance" if "distance" in result else next(iter(result))]
    is_array = isinstance(result, list | tuple) or hasattr(result, "__array__")
    array = xr.DataArray(result if is_array else None)
    if array.ndim != 2 or "neighbor" in array.dims or array.dtype.kind not in "iuf":
        raise InputError(
            "expected a matrix of distances, such as dasksim.pairwise(sets), "
            "dasksim.open_result(store) or pandas.read_csv(path, index_col=0)"
        )
    if not 0 < array.size <= _MOST_CELLS:
        raise InputError(
            f"cannot draw {array.shape[0]:,} x {array.shape[1]:,} distances: the limit is "
            f"{_MOST_CELLS:,} cells; choose some, as in result.isel(set=some, other=some)"
        )
    return array.compute()


def _as_numbers(names: Array) -> Array:
    return np.asarray(pd.to_numeric(names, errors="coerce"))


def _label(array: xr.DataArray, names: Array, by: Any) -> Array:
    """Each row's value of ``by``: a coordinate's name, values by the sets' names, or values."""
    if isinstance(by, str):
        known = [str(name) for name in array.coords if array[name].dims == array.dims[:1]]
        if by not in known:
            raise InputError(f"the sets have no label {by!r}; choose from {', '.join(known)}")
        return array[by].values
    if _is_keyed(by, names):
        keyed = {str(name): value for name, value in by.items()}
        if len(keyed) < len(by):
            raise InputError("by has more than one value for some name")
        if absent := [name for name in names if str(name) not in keyed]:
            raise InputError(f"by has no value for {title(absent[0])}")
        by = pd.Series([keyed[str(name)] for name in names])
    if (values := np.asarray(by)).shape != names.shape:
        raise InputError(f"there are {len(names)} sets but by has shape {values.shape}")
    return values


def _is_keyed(by: Any, names: Array) -> bool:
    """Whether values go by name. The numbers that index a Series may be just those of its rows."""
    if not isinstance(by, pd.Series) or by.index.dtype.kind not in "iu":
        return isinstance(by, Mapping | pd.Series)
    numbers = _as_numbers(names)
    return bool(np.isin(numbers, by.index).all() and (numbers != np.arange(len(names))).any())
