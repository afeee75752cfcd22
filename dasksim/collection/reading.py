"""Tables in turn, their columns matched and their rows gathered into one collection."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dasksim.collection import Collection, from_fields
from dasksim.collection.naming import as_labels, as_names
from dasksim.collection.runs import Run, RunsSource
from dasksim.collection.spool import Spool
from dasksim.core.names import as_columns, folded, listed
from dasksim.core.preprocessing import (
    Panel,
    Preprocessing,
    Step,
    as_markers,
    described,
    marker_order,
    markers_of,
)
from dasksim.errors import InputError
from dasksim.io.tables.coordinates import Chooser
from dasksim.io.tables.grouping import Grouper, filled
from dasksim.io.tables.table import IF_A_SHEET, Choice, Options, Table

#: Rows are sorted this many bytes at a time; a collection up to ``_IN_MEMORY`` is loaded.
_RUN_BYTES, _IN_MEMORY = 2**26, 2**27
_NOTES_SHOWN = 5


@dataclass
class Report:
    """What a reading used and left out. ``extra`` columns were read only for a condition."""

    coordinates: Sequence[str] = ()
    extra: Sequence[str] = ()
    weight: str | None = None
    unused: Sequence[str] = ()
    passed_over: Sequence[Path] = ()
    dropped: int = 0
    cytometry: bool = False
    lookalikes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        more = len(self.notes) - _NOTES_SHOWN
        topics = [
            ("coordinates", listed(self.coordinates, 100)),
            ("read for the condition", listed(self.extra)),
            ("weights", self.weight and repr(self.weight)),
            ("columns not used", listed(self.unused, 12)),
            ("not read", listed([path.name for path in self.passed_over], 12)),
            ("rows left out", self.dropped and f"{self.dropped:,}"),
            ("separate sets whose names look alike", listed(self.lookalikes, 12)),
        ]
        found = [f"{topic}: {text}" for topic, text in topics if text] + self.notes[:_NOTES_SHOWN]
        return found + [f"and notes on {more:,} more files"] * (more > 0)


class Reading:
    """Rows gathered into sorted runs. The ``extra`` columns come after the coordinates."""

    def __init__(self, options: Options, report: Report, extra: Sequence[str] = ()) -> None:
        self.options, self.report, self.extra = options, report, extra
        self.grouper = Grouper(sort=options.by is not None, drop_invalid=options.drop_invalid)
        self.chooser = Chooser()
        self.runs: list[Run] = []
        self._known: tuple[Choice, Choice] | None = None
        #: The title, the coordinates and the presence of weights, which all tables must share.
        self._first: tuple[str, Panel, bool] | None = None

    @cached_property
    def spool(self) -> Spool:
        return Spool()

    def add(self, table: Table, options: Options, name: Any = None) -> None:
        """Take a table's rows, for the set ``name`` unless a column names their sets."""
        chosen = self.chooser(table, options)
        if self._known is None or self._known[0] is not chosen:
            self._known = chosen, self._aligned(table, chosen)
        choice, count = self._known[1], 0
        for batch in table.batches(choice.numbers, choice.keys):
            if not count:
                self.chooser.review(table, options, batch)
            count += self.grouper.add(table, choice, batch, map(str, options.labels), name)
            if self.grouper.held_bytes > _RUN_BYTES:
                self._spill()
        if not count and options.by is None:
            raise InputError(f"{table.title} has no usable rows, and a set needs a point")

    def collection(self) -> Collection:
        if not self.grouper.numbers or self._first is None:
            raise InputError("the input has no usable rows")
        self.report.dropped = self.grouper.dropped
        panel = self._first[1]
        known = replace(panel.preprocessing, reading=self._record)
        if self.options.compensate:
            known = replace(known, steps=(Step("compensate", {}),), origin=Panel.of(panel))
        return replace(self._sets(), _columns=panel.columns, preprocessing=known)

    @property
    def _record(self) -> dict[str, Any]:
        """The options that chose the values, which other files can then be read with."""
        options = self.options
        found = {
            "columns": options.columns and list(map(str, options.columns)),
            "extra": list(self.report.extra),
            "weight": options.weight is not None and str(options.weight),
            "layer": options.layer is not None and str(options.layer),
        }
        return {key: value for key, value in found.items() if value}

    def _sets(self) -> Collection:
        grouper = self.grouper
        known, labels = grouper.catalog()
        labels = filled(labels)
        if self.options.by is not None:
            self.report.lookalikes = _lookalikes(known)
        if not self.runs:
            _, counts, fields = grouper.take_run()
            return from_fields(fields, counts, known, labels)
        if grouper.held_bytes:
            self._spill()
        names, meta = as_names(known, len(known)), grouper.precision.meta()
        source = RunsSource(self.runs, grouper.ranks(), names, meta, uuid.uuid4().hex)
        source.in_memory = True  # on this machine, at least
        if source.offsets[-1] * source.row_bytes > _IN_MEMORY:
            return Collection(source, as_labels(labels, len(names)))
        block = source.block(np.arange(len(source)))
        return from_fields(block.fields, block.counts, known, labels)

    def _aligned(self, table: Table, choice: Choice) -> Choice:
        """The choice with the extra columns, and all in the first table's order."""
        asked = dict(zip(table.find(self.extra), self.extra, strict=True))
        extra = [column for column in asked if column not in choice.coordinates]
        names = [*choice.names, *(table.header[column] for column in extra)]
        choice = choice._replace(coordinates=choice.coordinates + extra)
        if table.named and len(set(names)) < len(names):
            table.find(names)  # says which name the file repeats
        markers = as_markers(names, [table.aliases[c] for c in choice.coordinates if table.aliases])
        columns = as_columns(names, len(names)) if table.named else None
        panel = Panel(len(names), columns, Preprocessing(markers=markers, reading=self._record))
        weighted = choice.weight is not None
        if self._first is None:
            self._describe(table, choice, described(panel) or names, [asked[c] for c in extra])
            self._first = table.title, panel, weighted
        title, first, first_weighted = self._first
        order = _order(panel, first, (table.title, title))
        if weighted != first_weighted:
            raise InputError(f"only one of {table.title} and {title} has weights")
        if columns and not first.columns:
            self._first = table.title, panel, weighted
        elif markers:
            self._first = title, self._merged(first, panel, order), weighted
        return choice._replace(coordinates=[choice.coordinates[place] for place in order])

    def _merged(self, first: Panel, panel: Panel, order: Sequence[int]) -> Panel:
        """With the markers of one more file. Channels that were asked for may hold several."""
        olds, news = (markers_of(each) or [""] * first.dims for each in (first, panel))
        pairs = zip(olds, [news[place] for place in order], strict=True)
        if self.options.columns is None:
            merged = [old or new for old, new in pairs]
        else:
            merged = [old if folded(new) in ("", folded(old)) else "" for old, new in pairs]
        known = replace(first.preprocessing, markers=as_markers(first.columns or (), merged))
        return first._replace(preprocessing=known)

    def _describe(self, table: Table, choice: Choice, shown: list[str], extra: list[str]) -> None:
        report, used = self.report, {*choice.numbers, *choice.keys}
        report.coordinates, report.extra = shown[: len(shown) - len(extra)], extra
        report.cytometry = table.cytometry
        report.weight = None if choice.weight is None else table.header[choice.weight]
        report.unused = [n or "(unnamed)" for i, n in enumerate(table.header) if i not in used]

    def _spill(self) -> None:
        self.runs.append(self.spool.add(*self.grouper.take_run()))


def _order(panel: Panel, first: Panel, titles: tuple[str, str]) -> Sequence[int]:
    """Refuse a table that does not measure what the first does."""
    try:
        return marker_order(panel, first, titles) or range(panel.dims)
    except InputError as error:
        advice = f"; choose the ones to compare with columns= (--columns){IF_A_SHEET}"
        raise InputError(f"{error}{advice * ('--columns' not in str(error))}") from None


def _lookalikes(names: list[Any]) -> list[str]:
    """Names that differ only as slips of typing do. They may be meant, as "i" and "I" are."""
    plain = {name: folded(name).rstrip(".") for name in names if isinstance(name, str)}
    tally = Counter(plain.values())
    return sorted((name for name in plain if tally[plain[name]] > 1), key=plain.__getitem__)
