"""Rows in any order into sets, in bounded memory.

Rows are checked, collected into *runs*, and each run is sorted by set. As all runs use one
order, a stretch of sets is one stretch of each run, and nothing more needs to be moved.
"""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.block import Array, Fields, title
from dasksim.errors import InputError
from dasksim.io.tables.rows import Precision, Rows, placed, usable_rows
from dasksim.io.tables.table import Batch, Choice, Keys, Table


class _Held(NamedTuple):
    """``counts[i]`` of the ``rows`` have the code ``i``, and are of the set ``numbers[i]``."""

    rows: Rows
    numbers: list[int]
    counts: list[int]


class Grouper:
    """Numbers the sets that it meets, keeps their labels, and holds rows until they are sorted."""

    def __init__(self, *, sort: bool, drop_invalid: bool) -> None:
        self.sort, self.drop_invalid = sort, drop_invalid
        self.numbers: dict[str, int] = {}
        self.names: list[Any] = []
        self.precision = Precision()
        self.labels: dict[str, dict[Any, Any]] = {}
        self.dropped = self.held_bytes = 0
        self._held: list[_Held] = []
        self._ranks = np.empty(0, np.uint8)

    def add(
        self, table: Table, choice: Choice, batch: Batch, labels: Iterable[str], name: Any = None
    ) -> int:
        """Take a batch's rows, for the set ``name`` unless a column names them; count them."""
        rows = usable_rows(table, choice, batch, drop_invalid=self.drop_invalid)
        self.dropped += batch.malformed + len(batch.numbers[0]) - rows.size
        if not rows.size:
            return 0
        self.precision.note(rows, table, choice)
        if choice.by is None:
            sets, counts = Keys(np.zeros(1, np.uint8), [name]), [rows.size]
        else:
            sets = rows.keys[-1]
            counts = np.bincount(sets.codes, minlength=len(sets.values)).tolist()
        for label, (codes, values) in zip(labels, rows.keys, strict=False):
            pairs = np.divmod(np.unique(sets.codes * np.int64(len(values)) + codes), len(values))
            found = zip(*(each.tolist() for each in pairs), strict=True)
            self.label(label, ((sets.values[i], values[j]) for i, j in found))
        # A name whose rows were all dropped makes no set.
        numbers = [self._number(n) if c else 0 for n, c in zip(sets.values, counts, strict=True)]
        self._held.append(_Held(rows._replace(keys=[sets]), numbers, counts))
        self.held_bytes += rows.nbytes + 16 * rows.size * self.sort
        return rows.size

    def number(self, names: Iterable[Any]) -> Array:
        return np.fromiter(map(self._number, names), np.int32)

    def label(self, label: str, pairs: Iterable[tuple[Any, Any]]) -> None:
        known = self.labels.setdefault(label, {})
        for name, value in pairs:
            first = known.setdefault(_as_text(name), value)
            if first != value and _as_text(first) != _as_text(value):
                raise InputError(
                    f"column {label!r} cannot be a label, as it varies within {title(name)}: "
                    f"it holds both {first!r} and {value!r}"
                )

    def ranks(self) -> Array:
        """Each set's position among those met so far; small integers sort in linear time."""
        if len(self._ranks) != len(self.numbers):
            names = sorted(self.numbers, key=_sort_key) if self.sort else self.numbers
            self._ranks = np.empty(len(names), np.min_scalar_type(len(names)))
            self._ranks[self.number(names)] = np.arange(len(names))
        return self._ranks

    def take_run(self, *, rows: bool = True) -> tuple[Array, Array, Fields]:
        """The rows held, sorted by set: the sets' numbers, their counts, and if asked the rows."""
        held, self._held, self.held_bytes = self._held, [], 0
        ranks = self.ranks()
        numbers = np.fromiter(chain.from_iterable(each.numbers for each in held), np.int64)
        sizes = np.fromiter(chain.from_iterable(each.counts for each in held), np.int64)
        counts = np.bincount(ranks[numbers], sizes).astype(np.int64)
        present, parts = np.flatnonzero(counts), [each.rows for each in held]
        meta = self.precision.meta()
        fields = placed(parts, meta, self._places(held)) if rows else meta
        return np.argsort(ranks)[present], counts[present], fields

    def catalog(self) -> tuple[list[Any], dict[str, list[Any]]]:
        """The sets' names and labels, in their final order."""
        order, keys = np.argsort(self.ranks()).tolist(), list(self.numbers)
        labels = {key: [known[keys[n]] for n in order] for key, known in self.labels.items()}
        return [self.names[number] for number in order], labels

    def _number(self, name: Any) -> int:
        number = self.numbers.setdefault(_as_text(name), len(self.numbers))
        if number == len(self.names):
            self.names.append(name)
        return number

    def _places(self, held: list[_Held]) -> Array | None:
        """Where each row goes; None if they are in order."""
        if not self.sort:
            return None
        ranks = self.ranks()
        positions = np.concatenate([ranks[h.numbers].take(h.rows.keys[0].codes) for h in held])
        if (positions[1:] >= positions[:-1]).all():
            return None
        places = np.empty(len(positions), np.min_scalar_type(len(positions)))
        places[np.argsort(positions, kind="stable")] = np.arange(len(places), dtype=places.dtype)
        return places


def _as_text(name: Any) -> str:
    """One spelling for a value that one file holds as text, and another as a number or a day."""
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return str(name).removesuffix(" 00:00:00")


def _sort_key(name: str) -> tuple[float, str, str]:
    """Numbers by value, even as text, and then words."""
    try:
        value = float(name)
    except ValueError:
        value = math.nan
    return (math.inf, name, "") if math.isnan(value) else (value, name.zfill(20), name)


def filled(labels: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """A label that is missing among numbers is NaN."""
    return {
        key: values
        if any(isinstance(value, str) for value in values)
        else [math.nan if value is None else value for value in values]
        for key, values in labels.items()
    }
