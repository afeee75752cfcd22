"""Files into a collection."""

import os
import uuid
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dasksim.collection import Collection, from_ragged
from dasksim.collection.naming import as_labels, as_names
from dasksim.collection.runs import Run, RunsSource
from dasksim.collection.spool import Spool
from dasksim.core.block import counted
from dasksim.core.names import Columns, as_columns, column_order, folded, listed
from dasksim.errors import DasksimError, InputError
from dasksim.io import formats, paths
from dasksim.io.h5ad import open_h5ad
from dasksim.io.parquet import open_parquet
from dasksim.io.tables.coordinates import Chooser
from dasksim.io.tables.grouping import Grouper, filled
from dasksim.io.tables.sheets import read_sheet
from dasksim.io.tables.table import IF_A_SHEET, Choice, Options, Table

KNOWN = (*paths.TEXT, *paths.WORKBOOKS, *formats.OPENERS, ".h5ad")
#: Rows are sorted this many bytes at a time; a collection up to ``_IN_MEMORY`` is loaded.
_RUN_BYTES, _IN_MEMORY = 2**26, 2**27


def read(
    paths: Any,
    by: Any = None,
    columns: Sequence[Any] | None = None,
    weight: Any = None,
    *,
    labels: Sequence[Any] = (),
    drop_invalid: bool = False,
    layer: str | None = None,
    header_line: int | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: Any = None,
) -> Collection:
    """Read files as a collection: one set a file, or one for each value of a column.

    Reads delimited text (gzipped too), Parquet, NPY, NPZ, PLY, LAS, LAZ, FCS, h5ad and greyscale
    images. Columns are matched across files by name. Input beyond 128 MiB of numbers is kept in
    a temporary file, so memory stays bounded.

    Parameters
    ----------
    paths : a file, folder or glob, or a list of them
    by : column name, optional
        The column that says which set a row belongs to. Rows may come in any order.
    columns : list of column names, optional
        The coordinates; required with ``by``. By default the columns of numbers, without row
        indices, normals, colours and a cytometer's clock. The result's ``columns`` shows them.
    weight : column name, optional
    labels : list of column names
        Columns that are constant within each set, to keep as labels.
    drop_invalid : bool
        Leave out rows with a blank or unusable cell, and warn with their number.
    layer : str, optional
        Which matrix of an h5ad file (X, a layer or an obsm key), or which array of an NPZ file.
    header_line, decimal, encoding
        For text that is ambiguous or not UTF-8: the header's line number (0 if there is none),
        the decimal mark, and the encoding.
    sheet : path, optional
        A text table of labels: a header, and a row for each set that begins with the name of the
        set or of its file. It may lie among the files.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> file = pathlib.Path(folder.name, "cells.csv")
    >>> _ = file.write_text("well;x;y\\n007;1,5;2\\nA1;3;4\\n007;5;6\\n")
    >>> sets = read(file, by="well", columns=["x", "y"])
    >>> sets.names.tolist(), sets[0].points.tolist()
    (['007', 'A1'], [[1.5, 2.0], [5.0, 6.0]])
    >>> folder.cleanup()
    """
    options = Options(
        by, columns, weight, labels, drop_invalid, layer, header_line, decimal, encoding, sheet
    )
    sets, report = read_files(paths, options)
    warn_of_dropped(report.dropped)
    return sets


@dataclass
class Report:
    """What a reading used and left out."""

    coordinates: Sequence[str] = ()
    weight: str | None = None
    unused: Sequence[str] = ()
    passed_over: Sequence[Path] = ()
    dropped: int = 0
    lookalikes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        notes = [
            ("coordinates", listed(self.coordinates, 100)),
            ("weights", self.weight and repr(self.weight)),
            ("columns not used", listed(self.unused, 12)),
            ("not read", listed([path.name for path in self.passed_over], 12)),
            ("rows left out", self.dropped and f"{self.dropped:,}"),
            ("separate sets whose names look alike", listed(self.lookalikes, 12)),
        ]
        return [f"{topic}: {text}" for topic, text in notes if text]


def read_files(given: Any, options: Options) -> tuple[Collection, Report]:
    """`read`, with an account of what it did."""
    files, others = paths.expand(given, KNOWN)
    if options.sheet is None:
        return _read_sets(files, others, options)
    sheet = Path(options.sheet).expanduser()
    with _blaming(sheet):
        identity = sheet.stat()
        files = [file for file in files if not os.path.samestat(file.stat(), identity)]
    sets, report = _read_sets(files, others, replace(options, sheet=None))
    with _blaming(sheet):
        labels = read_sheet(sheet, options, sets.names.tolist())
    try:
        return sets.with_labels(labels), report
    except InputError as error:
        raise InputError(f"{sheet}: {error}") from None


def _read_sets(
    files: list[Path], others: list[Path], options: Options
) -> tuple[Collection, Report]:
    if len(files) == 1 and paths.suffix(files[0]) == ".npz" and options == Options():
        with _blaming(files[0]), formats.open_npz(files[0]) as arrays:
            if formats.is_ragged(arrays):
                sets = _from_ragged_npz(arrays)
                return sets, Report([str(column) for column in range(sets.dims)])
    reading = _Reading(options, Report(passed_over=others))
    for path, name in zip(files, paths.set_names(files), strict=True):
        with _blaming(path):
            reading.add(path, name)
    return reading.collection(), reading.report


def warn_of_dropped(count: int) -> None:
    if count:
        rows = counted(count, "row")
        warnings.warn(f"left out {rows} with a blank or unusable cell", stacklevel=3)


@dataclass
class _Coordinates:
    """The coordinates that a file has, in the form that `column_order` compares."""

    title: str
    columns: Columns
    dims: int
    aliases: Sequence[str]
    weighted: bool


class _Reading:
    """Files in turn, their rows gathered into sorted runs."""

    def __init__(self, options: Options, report: Report) -> None:
        self.options, self.report = options, report
        self.grouper = Grouper(sort=options.by is not None, drop_invalid=options.drop_invalid)
        self.first: _Coordinates | None = None
        self.known: tuple[Any, Choice] | None = None
        self.runs: list[Run] = []
        self.chooser = Chooser()

    @cached_property
    def spool(self) -> Spool:
        return Spool()

    @cached_property
    def open_text(self) -> Any:
        from dasksim.io.tables.delimited import TextReader  # Arrow is slow to import

        return TextReader(self.options)

    def add(self, path: Path, name: str) -> None:
        table, options = self._open(path)
        chosen = self.chooser(table, options)
        if self.known is None or self.known[0] is not chosen:
            self.known = chosen, self._aligned(table, chosen, options)
        choice, count = self.known[1], 0
        for batch in table.batches(choice.numbers, choice.keys):
            count += self.grouper.add(table, choice, batch, map(str, options.labels), name)
            if self.grouper.held_bytes > _RUN_BYTES:
                self._spill()
        if not count and options.by is None:
            raise InputError(f"{path} has no usable rows, and a set needs a point")

    def collection(self) -> Collection:
        grouper = self.grouper
        if not grouper.numbers or self.first is None:
            raise InputError("the files have no usable rows")
        known, labels = grouper.catalog()
        labels = filled(labels)
        self.report.dropped = grouper.dropped
        if self.options.by is not None:
            self.report.lookalikes = _lookalikes(known)
        if self.runs:
            if grouper.held_bytes:
                self._spill()
            names, meta = as_names(known, len(known)), grouper.precision.meta()
            source = RunsSource(self.runs, grouper.ranks(), names, meta, uuid.uuid4().hex)
            source.in_memory = True  # on this machine, at least
            if source.offsets[-1] * source.row_bytes > _IN_MEMORY:
                return Collection(source, as_labels(labels, len(names)), self.first.columns)
            block = source.block(np.arange(len(source)))
            points, counts, weights = block.points, block.counts, block.weights
        else:
            _, counts, fields = grouper.take_run()
            points, weights = fields["points"], fields.get("weights")
        return from_ragged(points, counts, weights, known, labels, columns=self.first.columns)

    def _open(self, path: Path) -> tuple[Table, Options]:
        suffix, options = paths.suffix(path), self.options
        if suffix == ".h5ad":
            return open_h5ad(path, options)
        if options.layer is not None and suffix not in (".npz", *paths.WORKBOOKS):
            raise InputError(f"{path} has no layers; those are for h5ad, NPZ and Excel files")
        if suffix in paths.TEXT + paths.WORKBOOKS:
            return self.open_text(path), options
        return formats.OPENERS.get(suffix, open_parquet)(path, options), options  # or a folder

    def _aligned(self, table: Table, choice: Choice, options: Options) -> Choice:
        """The choice with its coordinates in the first file's order."""
        aliases = [table.aliases[column] for column in choice.coordinates if table.aliases]
        names = choice.names
        if options.columns is not None:
            aliases = []
        if table.named and len(set(names)) < len(names):
            table.find(names)  # says which name the file repeats
        columns = as_columns(names, len(names)) if table.named else None
        these = _Coordinates(table.title, columns, len(names), aliases, choice.weight is not None)
        if self.first is None:
            used = {*choice.numbers, *choice.keys}
            self.report.coordinates = names
            self.report.weight = None if choice.weight is None else table.header[choice.weight]
            self.report.unused = [
                name or "(unnamed)" for i, name in enumerate(table.header) if i not in used
            ]
        if self.first is None or (columns and not self.first.columns):
            _check_alike(these, self.first or these)
            self.first = these
        order = _check_alike(these, self.first)
        return choice._replace(coordinates=[choice.coordinates[column] for column in order])

    def _spill(self) -> None:
        sets, counts, fields = self.grouper.take_run()
        self.runs.append(self.spool.add(sets, counts, fields))


def _check_alike(these: _Coordinates, first: _Coordinates) -> Sequence[int]:
    """Refuse a file that does not measure what the first does; return its columns' order."""
    advice = "; choose the ones to compare with columns= (--columns)"
    try:
        order = column_order(these, first, these.title, first.title) or range(these.dims)
    except InputError as error:
        raise InputError(f"{error}{advice}{IF_A_SHEET}") from None
    if these.weighted != first.weighted:
        raise InputError(f"only one of {these.title} and {first.title} has weights")
    if these.aliases and first.aliases and first.columns:
        for column, name, theirs in zip(order, first.columns, first.aliases, strict=True):
            if (mine := these.aliases[column]) and theirs and _differ(mine, theirs, name):
                raise InputError(
                    f"the channel {name!r} is {mine!r} in {these.title} but {theirs!r} in "
                    f"{first.title}{advice}, which takes markers or channels"
                )
    return order


def _differ(marker: str, other: str, channel: str) -> bool:
    return len({name.strip().casefold() for name in (marker, other)} - {channel.casefold()}) > 1


def _lookalikes(names: list[Any]) -> list[str]:
    """Names that differ only as slips of typing do. They may be meant, as "i" and "I" are."""
    plain = {name: folded(name).rstrip(".") for name in names if isinstance(name, str)}
    tally = Counter(plain.values())
    return sorted((name for name in plain if tally[plain[name]] > 1), key=plain.__getitem__)


def _from_ragged_npz(arrays: Any) -> Collection:
    counts = arrays["counts"] if "counts" in arrays else np.diff(arrays["offsets"])
    labels = {"label": arrays["labels"]} if "labels" in arrays else {}
    if labels and "label_names" in arrays:
        labels["label"] = arrays["label_names"][labels["label"]]
    return from_ragged(arrays["points"], counts, arrays.get("weights"), arrays.get("names"), labels)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Each library has its own errors for a file that it cannot read, and few name the file."""
    try:
        yield
    except (DasksimError, MemoryError):
        raise
    except Exception as error:
        reason = str(error) or type(error).__name__
        if isinstance(error, UnicodeError) or "invalid UTF8" in reason:
            reason = (
                "it is not in the expected text encoding; save it as UTF-8, or name its "
                "encoding with encoding= (--encoding), such as cp1252 or utf-16"
            )
        raise InputError(f"cannot read {path}: {reason}") from error
