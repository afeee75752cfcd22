"""Files into a collection."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dasksim.collection import Collection, from_ragged
from dasksim.collection.reading import Reading, Report
from dasksim.core.arrays import refuse_anndata
from dasksim.core.block import counted
from dasksim.core.extensions import FCS, KNOWN, LAYERED, TEXT, WORKBOOKS
from dasksim.core.names import candidates
from dasksim.core.preprocessing import Panel, Preprocessing, identities
from dasksim.errors import DasksimError, InputError
from dasksim.io import npy, paths
from dasksim.io.fcs import open_fcs
from dasksim.io.h5ad import open_h5ad
from dasksim.io.openers import OPENERS
from dasksim.io.parquet import open_parquet
from dasksim.io.tables.sheets import read_sheet
from dasksim.io.tables.table import Options, Table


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
    compensate: bool = False,
    dataset: int | None = None,
) -> Collection:
    """Read files as a collection: one set a file, or one for each value of a column.

    Reads delimited text (gzipped too), Excel, Parquet, NPY, NPZ, PLY, LAS, LAZ, FCS, LMD, h5ad and
    greyscale images. Columns are matched across files by marker or name. Input beyond 128 MiB of
    numbers is kept in a temporary file, so memory stays bounded.

    Parameters
    ----------
    paths : a file, folder or glob, or a list of them
    by : column name, optional
        The column that says which set a row belongs to. Rows may come in any order.
    columns : list of column names, optional
        The coordinates; required with ``by``. By default the columns of numbers, without row
        indices, normals, colours and a cytometer's clock. A table with a doubtful column, such as
        a counter, is refused. The result's ``columns`` shows them.
    weight : column name, optional
    labels : list of column names
        Columns that are constant within each set, to keep as labels.
    drop_invalid : bool
        Leave out rows with a blank or unusable cell, and warn with their number.
    layer : str, optional
        Which matrix of an h5ad file (X, a layer or an obsm key), array of an NPZ file, sheet of a
        workbook, or channel of a TIFF file (from 1).
    header_line, decimal, encoding
        For text that is ambiguous or not UTF-8: the header's line number (0 if there is none),
        the decimal mark, and the encoding.
    sheet : path, optional
        A text table or workbook of labels: a header, and a row for each set with the name of the
        set or of its file. It may lie among the files.
    compensate : bool
        Undo the spillover between the channels of FCS files, each by its own matrix.
    dataset : int, optional
        Which data set of each FCS file, from 1. By default each is a set, named ``file#1`` and
        so on; of a Coulter file that holds the same events twice, the first is read.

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
    options = replace(options, compensate=compensate, dataset=dataset)
    sets, report = read_files(paths, options)
    warn_of_dropped(report.dropped)
    return sets


def read_files(
    given: Any, options: Options, extra: Sequence[str] = (), like: Collection | None = None
) -> tuple[Collection, Report]:
    """`read`, with an account of what it did.

    The ``extra`` columns are read beside the coordinates. Where the options leave a choice, a file
    is read as those of ``like`` were, if it has their columns.
    """
    refuse_anndata(given)
    files, others = paths.expand(given, KNOWN)
    report = Report(passed_over=others)
    if options.sheet is None:
        return _Files(options, report, extra, like).read(files), report
    sheet = Path(options.sheet).expanduser()
    with _blaming(sheet):
        identity = sheet.stat()
        files = [file for file in files if not os.path.samestat(file.stat(), identity)]
    sets = _Files(replace(options, sheet=None), report, extra, like).read(files)
    with _blaming(sheet):
        labels = read_sheet(sheet, options, sets.names.tolist())
    try:
        return sets.with_labels(labels), report
    except InputError as error:
        raise InputError(f"{sheet}: {error}") from None


def warn_of_dropped(count: int) -> None:
    if count:
        rows = counted(count, "row")
        warnings.warn(f"left out {rows} with a blank or unusable cell", stacklevel=3)


class _Files:
    """Opens each file with the reader of its kind."""

    def __init__(
        self, options: Options, report: Report, extra: Sequence[str], like: Collection | None
    ) -> None:
        self.options, self.report, self.extra, self.like = options, report, extra, like
        #: How ``like`` was read, unless the user has said how to read these.
        self.before = (like.preprocessing.reading if like and not options.columns else None) or {}

    @cached_property
    def open_text(self) -> Any:
        from dasksim.io.tables.delimited import TextReader  # Arrow is slow to import

        return TextReader(self.options)

    def read(self, files: list[Path]) -> Collection:
        if len(files) == 1 and paths.suffix(files[0]) == ".npz" and self.options == Options():
            with _blaming(files[0]), npy.load_npz(files[0]) as arrays:
                if npy.is_ragged(arrays):
                    sets = _from_ragged_npz(arrays)
                    self.report.coordinates = [str(column) for column in range(sets.dims)]
                    return replace(sets, preprocessing=Preprocessing(reading={}))
        reading = Reading(self.options, self.report, self.extra)
        for path, name in zip(files, paths.set_names(files), strict=True):
            with _blaming(path):
                tables, options = self._open(path)
                for number, table in enumerate(tables, 1):
                    own = name if len(tables) == 1 else f"{name}#{number}"
                    reading.add(table, self._as_before(table, options), own)
        return reading.collection()

    def _open(self, path: Path) -> tuple[list[Table], Options]:
        suffix, options = paths.suffix(path), self.options
        if options.layer is not None and suffix not in LAYERED:
            raise InputError(f"{path} has no layers; those are for h5ad, NPZ, TIFF and Excel files")
        if suffix in FCS:
            tables, note = open_fcs(path, options)
            self.report.notes += [f"{path}: {note}"] * bool(note)
            return tables, options
        if options.compensate or options.dataset is not None:
            lacking = "spillover matrix to compensate with" if options.compensate else "data sets"
            raise InputError(f"{path} has no {lacking}; only FCS files do")
        if "layer" in self.before and options.layer is None and suffix in {*LAYERED} - {*WORKBOOKS}:
            options = replace(options, layer=self.before["layer"])
        if suffix == ".h5ad":
            columns = options.columns or self.before.get("columns")
            table, options = open_h5ad(path, replace(options, columns=columns))
            return [table], options
        if suffix in TEXT + WORKBOOKS:
            return [self.open_text(path)], options
        return [OPENERS.get(suffix, open_parquet)(path, options)], options  # or a folder

    def _as_before(self, table: Table, options: Options) -> Options:
        """With the columns and the weights that were named for ``like``, if the table has them."""
        if self.like is None or not self.before:
            return options

        def has(names: Sequence[str]) -> bool:
            found = candidates(table.expanded(names), table.header, aliases=table.aliases)
            return all(len(places) == 1 for places in found)

        if options.weight is None and (weight := self.before.get("weight")):
            if has([weight]):
                options = replace(options, weight=weight)
            elif table.weight is None:
                note = f"{table.title}: equal weights, as it lacks the store's column {weight!r}"
                self.report.notes.append(note)
        if options.columns is None and (named := self.before.get("columns")):
            origin = self.like.preprocessing.origin or Panel.of(self.like)
            markers = identities(origin)[: origin.dims - len(self.before.get("extra", ()))]
            return replace(
                options, columns=next((n for n in (markers, named) if n and has(n)), None)
            )
        return options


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
