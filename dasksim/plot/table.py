"""The gate for a matrix of distances that is to be drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from dasksim.api.results import as_matrix, label_values, labels_of
from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.plot.dots import Label
from dasksim.plot.style import plain
from dasksim.stats import GroupTest

_MOST_CELLS = 10_000**2


@dataclass(frozen=True)
class PlotTable:
    """A matrix in memory, with the names and labels of its rows and of its columns."""

    array: xr.DataArray

    @classmethod
    def of(cls, result: Any) -> "PlotTable":
        """A result's distances, computed unless they are too many to draw."""
        array = as_matrix(result.distance if isinstance(result, GroupTest) else result)
        if not 0 < array.size <= _MOST_CELLS:
            raise InputError(
                f"cannot draw {array.shape[0]:,} x {array.shape[1]:,} distances: the limit is "
                f"{_MOST_CELLS:,} cells; choose some, as in result.isel(set=some, other=some)"
            )
        return cls(array.compute())

    @property
    def values(self) -> Array:
        return self.array.values

    @property
    def names(self) -> tuple[Array, Array]:
        rows, columns = (self.array[dim].values for dim in self.array.dims)
        return rows, columns

    @property
    def title(self) -> str:
        name, measure = self.array.name or "distance", self.array.attrs.get("measure")
        if measure and name in ("distance", "lower", "upper"):
            name = measure if name == "distance" else f"{name} bound on {measure}"
        return plain([name])[0]

    def label(self, given: Any, option: str = "by") -> Label | None:
        """What an option says of each row."""
        if given is None:
            return None
        values = label_values(given, labels_of(self.array), self.names[0], option)
        return Label(given if isinstance(given, str) else "", values)

    def column_label(self, by: Any) -> Label | None:
        """The same for each column, if that can be known."""
        if isinstance(by, str) and f"other_{by}" in self.array.coords:
            return Label(by, self.array[f"other_{by}"].values)
        return self.label(by) if np.array_equal(*self.names) else None

    @cached_property
    def is_self(self) -> bool:
        """Whether it looks like sets against themselves; two collections can share names."""
        if not np.array_equal(*self.names):
            return False
        return not self.values.diagonal().any() or np.allclose(self.values, self.values.T)

    def symmetric(self, purpose: str) -> Array:
        """The mean of the two directions, with a zero diagonal, and nothing below zero."""
        if not self.is_self:
            raise InputError(f"{purpose} needs a collection compared with itself")
        if not np.isfinite(self.values).all():
            raise InputError(f"{purpose} needs every distance, but some are missing")
        values: Array = np.add(self.values, self.values.T, dtype=float)
        values /= 2
        np.fill_diagonal(values, 0)
        return values.clip(0, out=values)  # a corrected distance may fall just short of it

    def color_range(self) -> tuple[float | None, float | None]:
        """Stop short of the diagonal's zeros, which would use up the colours."""
        shown = self.values[np.isfinite(self.values) & (self.values != 0)]
        if not shown.size or shown.min() == shown.max():
            return None, None
        return max(shown.min() - 0.15 * np.ptp(shown), min(shown.min(), 0)), shown.max()
