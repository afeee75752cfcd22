"""Rows in any order into sets, in bounded memory.

Rows are checked, collected into *runs*, and each run is sorted by set. As all runs use one
order, a stretch of sets is one stretch of each run, and nothing more needs to be moved.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dasksim.block import Array, offsets_of, title
from dasksim.errors import InputError
from dasksim.readers.table import Batch, Choice, Keys, Table
from dasksim.source import Fields, Lazy, RaggedSource, join_fields, rows_of


class Run(NamedTuple):
    """``counts[i]`` rows of the set numbered ``sets[i]``, for each ``i`` in turn."""

    sets: Array
    counts: Array
    #: Given ``starts`` and ``stops``, those rows of the run.
    read: Callable[[Array, Array], Lazy]


class Grouper:
    """Numbers the sets that it meets, keeps their labels, and holds rows until they are sorted."""

    def __init__(self, *, sort: bool, drop_invalid: bool) -> None:
        self.sort, self.drop_invalid = sort, drop_invalid
        self.numbers: dict[Any, int] = {}
        self.labels: dict[str, dict[Any, Any]] = {}
        self.dropped = self.held_bytes = 0
        self._held: list[tuple[Array, Fields]] = []
        self._ranks = np.empty(0, np.uint8)

    def add(
        self, table: Table, choice: Choice, batch: Batch, labels: Iterable[str], name: Any = None
    ) -> int:
        """Take a batch's rows, for the set ``name`` unless a column names them; count them."""
        kept = self._usable(table, choice, batch)
        numbers = [values[kept] for values in batch.numbers]
        keys = [Keys(codes[kept], values) for codes, values in batch.keys]
        fields = {"points": np.column_stack(numbers[: len(choice.coordinates)])}
        if choice.weight is not None:
            fields["weights"] = numbers[-1].astype(np.float64)
        if not (count := len(numbers[0])):
            return 0
        sets = Keys(np.zeros(count, np.uint8), [name]) if choice.by is None else keys.pop()
        for label, (codes, values) in zip(labels, keys, strict=True):
            pairs = np.divmod(np.unique(sets.codes * np.int64(len(values)) + codes), len(values))
            found = zip(*(each.tolist() for each in pairs), strict=True)
            self.label(label, ((sets.values[i], values[j]) for i, j in found))
        present = np.flatnonzero(np.bincount(sets.codes))  # a dropped row makes no set
        lookup = np.zeros(len(sets.values), np.int32)
        lookup[present] = self.number([sets.values[code] for code in present.tolist()])
        self._held.append((lookup[sets.codes], fields))
        self.held_bytes += sum(values.nbytes for values in fields.values()) + 16 * count
        return count

    def number(self, names: Iterable[Any]) -> Array:
        numbers = self.numbers
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)

    def label(self, label: str, pairs: Iterable[tuple[Any, Any]]) -> None:
        known = self.labels.setdefault(label, {})
        for name, value in pairs:
            if known.setdefault(name, value) != value:
                raise InputError(
                    f"column {label!r} cannot be a label, as it varies within {title(name)}: "
                    f"it holds both {known[name]!r} and {value!r}"
                )

    def ranks(self) -> Array:
        """Each set's position among those met so far; small integers sort in linear time."""
        if len(self._ranks) != len(self.numbers):
            names = sorted(self.numbers, key=_sort_key) if self.sort else self.numbers
            self._ranks = np.empty(len(names), np.min_scalar_type(len(names)))
            self._ranks[self.number(names)] = np.arange(len(names))
        return self._ranks

    def take_run(self) -> tuple[Array, Array, Fields]:
        """The rows held, sorted by set: the sets' numbers, their counts, and the rows."""
        held, self._held, self.held_bytes = self._held, [], 0
        ranks = self.ranks()
        positions = ranks[np.concatenate([numbers for numbers, _ in held])]
        fields = join_fields([fields for _, fields in held])
        del held
        if (positions[1:] < positions[:-1]).any():
            order = np.argsort(positions, kind="stable")
            fields = {field: values.take(order, axis=0) for field, values in fields.items()}
        counts = np.bincount(positions)
        present = np.flatnonzero(counts)
        return np.argsort(ranks)[present], counts[present], fields

    def catalog(self) -> tuple[list[Any], dict[str, list[Any]]]:
        """The sets' names and labels, in their final order."""
        met = list(self.numbers)
        names = [met[number] for number in np.argsort(self.ranks()).tolist()]
        return names, {
            key: _filled([known[n] for n in names]) for key, known in self.labels.items()
        }

    def _usable(self, table: Table, choice: Choice, batch: Batch) -> Array | slice:
        """The rows to keep."""
        self.dropped += batch.malformed
        sound = dict(zip(choice.numbers, map(np.isfinite, batch.numbers), strict=True))
        if choice.by is not None:
            codes, names = batch.keys[-1]
            named = np.array([name is not None for name in names], bool)[codes]
            sound[choice.by] = sound.get(choice.by, True) & named
        if choice.weight is not None and (negative := batch.numbers[-1] < 0).any():
            place, cell = _place(table, batch, int(negative.argmax()), choice.weight)
            raise InputError(f"{place}: the weight {cell!r} is negative")
        usable: Array = np.logical_and.reduce(list(sound.values()))
        if usable.all():
            return slice(None)
        if self.drop_invalid:
            self.dropped += len(usable) - int(usable.sum())
            return usable
        row = int(usable.argmin())
        column = next(column for column, mask in sound.items() if not mask[row])
        place, cell = _place(table, batch, row, column)
        blank = cell is None or str(cell) in ("", "<NA>") or column not in choice.numbers
        raise InputError(
            f"{place}{' is blank' if blank else f': {cell!r:.60} is not a finite number'}; pass "
            "drop_invalid=True (--drop-invalid) to leave out such rows"
        )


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


def common_meta(metas: Sequence[Fields]) -> Fields:
    """Empty fields that can hold those of every run."""
    return join_fields([{field: values[:0] for field, values in meta.items()} for meta in metas])


def _rows_before(rows: Array, homes: Array, bounds: Array) -> Array:
    """How many of a run's rows precede each of the collection's ``rows``."""
    part = (np.searchsorted(homes, rows, side="right") - 1).clip(min=0)
    counts: Array = np.minimum(bounds[part] + (rows - homes[part]).clip(min=0), bounds[part + 1])
    return counts


def _interleaved(parts: list[Fields], starts: Array, stops: Array, meta: Fields) -> Fields:
    rows = rows_of(starts, stops)
    return {field: values[rows] for field, values in join_fields([meta, *parts]).items()}


def _place(table: Table, batch: Batch, row: int, column: int) -> tuple[str, Any]:
    line, cell = batch.describe(row, column)
    return f"{table.title}, {line}, column {table.header[column]!r}", cell


def _sort_key(name: Any) -> tuple[float, str]:
    """Numbers by value, even as text, and then words."""
    with suppress(ValueError):
        if not math.isnan(value := float(name)):
            return value, str(name).zfill(20)
    return math.inf, str(name)


def _filled(values: list[Any]) -> list[Any]:
    """A label that is missing among numbers is NaN."""
    if any(isinstance(value, str) for value in values):
        return values
    return [math.nan if value is None else value for value in values]
