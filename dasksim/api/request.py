"""The steps that the calls on many pairs share: validating their input, and labelling results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

from dasksim.collection import Collection, align, as_collection
from dasksim.core.grid import DIMS, Grid, measure_named
from dasksim.engine.job import Job
from dasksim.engine.tiling import check_tiles
from dasksim.errors import InputError
from dasksim.measures import Measure, fitted


@dataclass(frozen=True)
class Request:
    """Collections that have been checked against each other and against a measure."""

    sets: Collection
    others: Collection | None
    job: Job

    @classmethod
    def of(cls, sets: Any, others: Any, measure: Measure) -> "Request":
        """Validate what a user passed. Nothing is read or solved."""
        rows = as_collection(sets)
        columns = None if others is None else align(rows, as_collection(others))
        for side, collection in (("sets", rows), ("others", columns)):
            if collection is not None and not len(collection):
                raise InputError(f"{side} holds no sets: there is nothing to compare")
        other_source = None if columns is None else columns.source
        measure = fitted(measure, rows, rows if columns is None else columns)
        measure.check(rows.source, other_source)
        return cls(rows, columns, Job(rows.source, other_source, measure))

    def grid(self, limit: int, advice: str, *, coarse: bool = False) -> Grid:
        """Choose the tiles, and refuse more of them than a scheduler can be asked to hold."""
        return check_tiles(self.job.planner.grid(coarse=coarse), limit, advice)

    @property
    def coords(self) -> dict[str, tuple[str, Any]]:
        """Names, labels and counts. A label ``kind`` appears as ``kind`` and ``other_kind``."""
        columns = self.sets if self.others is None else self.others
        coords = {"set": ("set", self.sets.names), "other": ("other", columns.names)}
        labels = [
            *((name, "set", values) for name, values in self.sets.labels.items()),
            *((f"other_{name}", "other", values) for name, values in columns.labels.items()),
        ]
        for name, dim, values in labels:
            if name in coords or name in self.job.measure.variables:
                raise InputError(f"the result already has a {name!r}: rename that label")
            coords[name] = (dim, values)
        # Not "count", which xarray's method would shadow. A user's own label comes first.
        coords.setdefault("counts", ("set", self.sets.counts))
        coords.setdefault("other_counts", ("other", columns.counts))
        return coords

    def label(self, matrices: Mapping[str, Any]) -> xr.Dataset:
        """The Dataset of some (sets, others) arrays."""
        held = measure_named(self.job.measure.attrs)
        variables = {name: (DIMS, matrix, held) for name, matrix in matrices.items()}
        return xr.Dataset(variables, self.coords, self.job.measure.attrs)
