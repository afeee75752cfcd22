"""Sets whose rows lie in several sorted runs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array, Fields, join_fields, offsets_of, take_fields
from dasksim.core.lazy import Lazy
from dasksim.core.ranges import rows_of
from dasksim.core.source import RaggedSource


class Run(NamedTuple):
    """``counts[i]`` rows of the set numbered ``sets[i]``, for each ``i`` in turn."""

    sets: Array
    counts: Array
    #: Given ``starts`` and ``stops``, those rows of the run.
    read: Callable[[Array, Array], Lazy]


class RunsSource(RaggedSource):
    """Sets whose rows lie in several runs, and are put together when they are read."""

    def __init__(
        self, runs: Sequence[Run], ranks: Array, names: Array, meta: Fields, token: str
    ) -> None:
        self.names, self.token, self._meta = names, token, meta
        self.counts = np.zeros(len(names), np.int64)
        before = []
        for run in runs:
            positions = ranks[run.sets]
            before.append(self.counts[positions])
            self.counts[positions] += run.counts
        # For each run, where each of its parts begins in the collection, and where in the run.
        self._runs = [
            (self.offsets[ranks[run.sets]] + earlier, offsets_of(run.counts), run.read)
            for run, earlier in zip(runs, before, strict=True)
        ]

    @property
    def meta(self) -> Fields:
        return self._meta

    def gather(self, starts: Array, stops: Array, names: Array) -> Lazy:
        reads, owners, sizes = [], [], []
        for homes, bounds, read in self._runs:
            low, high = (_rows_before(rows, homes, bounds) for rows in (starts, stops))
            if len(found := np.flatnonzero(high > low)):
                reads.append(read(low[found], high[found]))
                owners.append(found)
                sizes.append((high - low)[found])
        ends = offsets_of(np.concatenate(sizes))
        order = np.argsort(np.concatenate(owners), kind="stable")
        return Lazy.all(reads).then(_interleaved, ends[order], ends[order + 1], self.meta)


def _rows_before(rows: Array, homes: Array, bounds: Array) -> Array:
    """How many of a run's rows precede each of the collection's ``rows``."""
    part = (np.searchsorted(homes, rows, side="right") - 1).clip(min=0)
    counts: Array = np.minimum(bounds[part] + (rows - homes[part]).clip(min=0), bounds[part + 1])
    return counts


def _interleaved(parts: list[Fields], starts: Array, stops: Array, meta: Fields) -> Fields:
    alike = [{key: part[key].astype(meta[key].dtype, copy=False) for key in meta} for part in parts]
    return take_fields(join_fields([meta, *alike]), rows_of(starts, stops))
