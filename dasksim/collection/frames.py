"""Long data frames, from pandas or Dask, into a collection."""

import uuid
from collections.abc import Sequence, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dasksim.collection import Collection, from_fields
from dasksim.collection.files import warn_of_dropped
from dasksim.collection.naming import as_labels, as_names
from dasksim.collection.runs import Run, RunsSource
from dasksim.core.arrays import refuse_anndata
from dasksim.core.block import Array, Fields, take_fields
from dasksim.core.lazy import DaskChunks, Lazy, compute, token_of
from dasksim.core.names import as_columns
from dasksim.core.ranges import rows_of
from dasksim.errors import InputError
from dasksim.io.tables.coordinates import choose
from dasksim.io.tables.grouping import Grouper, filled
from dasksim.io.tables.rows import Precision
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import columns_table


class _Grouped(NamedTuple):
    """One frame or partition, sorted by set."""

    names: list[Any]
    counts: Array
    labels: dict[str, list[Any]]
    dropped: int
    fields: Fields
    precision: Precision


def from_dataframe(
    frame: Any,
    by: Any,
    columns: Sequence[Any] | None = None,
    weight: Any = None,
    *,
    labels: Sequence[Any] = (),
    drop_invalid: bool = False,
) -> Collection:
    """Make a collection from a long table: a row a point, in any order.

    Sets are sorted by name. A Dask frame is read once, to count its sets, and stays lazy.

    Parameters
    ----------
    frame : pandas or Dask DataFrame
    by : name of a column, or of the index
        Which set each row belongs to.
    columns : list of column names
        The coordinates.
    weight : column name, optional
    labels : list of column names
        Columns that are constant within each set, to keep as labels.
    drop_invalid : bool
        Leave out rows with a missing or unusable value, and warn with their number.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"well": ["b", "a", "b"], "x": [1, 2, 3], "dose": [9, 5, 9]})
    >>> sets = from_dataframe(frame, by="well", columns=["x"], labels=["dose"])
    >>> sets.counts, sets.labels["dose"]
    (array([1, 2]), array([5, 9]))
    """
    refuse_anndata(frame)
    if not (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        raise InputError(f"expected a pandas or Dask DataFrame, not {type(frame).__name__}")
    if by is None:
        raise InputError("by must name the column that says which set each row belongs to")
    options = Options(by, columns, weight, labels, drop_invalid)
    lazy = hasattr(frame, "to_delayed")
    table = _table(frame._meta if lazy else frame)
    choice = choose(table, options)
    header = [table.header[column] for column in choice.coordinates]
    if lazy:
        used = [c for c in sorted({*choice.numbers, *choice.keys}) if c < len(frame.columns)]
        sets, dropped = _from_dask(frame[list(frame.columns[used])], options, header)
    else:
        names, counts, found, dropped, fields, _ = _group(frame, options)
        _refuse_none(names)
        sets = from_fields(fields, counts, names, filled(found), header)
    warn_of_dropped(dropped)
    return sets


def _table(frame: Any) -> Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    arrays = [values for _, values in frame.items()]
    arrays += [frame.index.get_level_values(name) for name in levels]
    return columns_table("the frame", [*frame.columns, *levels], arrays)


def _group(frame: Any, options: Options, rows: bool = True) -> _Grouped:
    table, grouper = _table(frame), Grouper(sort=True, drop_invalid=options.drop_invalid)
    choice = choose(table, options)
    for batch in table.batches(choice.numbers, choice.keys):
        grouper.add(table, choice, batch, map(str, options.labels))
    _, counts, fields = grouper.take_run(rows=rows) if grouper.numbers else (None, np.empty(0), {})
    names, labels = grouper.catalog()
    return _Grouped(names, counts, labels, grouper.dropped, fields, grouper.precision)


def _refuse_none(names: Sized) -> None:
    if not names:
        raise InputError("the frame has no usable rows")


def _from_dask(frame: Any, options: Options, header: list[str]) -> tuple[Collection, int]:
    """Each partition is a run: a set is put together from slices, with no shuffle."""
    token, partitions = uuid.uuid4().hex, DaskChunks(frame.optimize())
    reads = list(map(partitions.one, range(len(partitions.keys))))
    parts = compute([read.then(_group, options, False) for read in reads], name="count-rows")
    grouper, runs = Grouper(sort=True, drop_invalid=options.drop_invalid), []
    for number, (read, part) in enumerate(zip(reads, parts, strict=True)):
        for label, values in part.labels.items():
            grouper.label(label, zip(part.names, values, strict=True))
        if part.names:
            grouper.precision.merge(part.precision)
            grouped = read.then(_group, options).shared((f"group-rows-{token}", number))
            slices = partial(_slices, grouped, _signature(part))
            runs.append(Run(grouper.number(part.names), part.counts, slices))
    _refuse_none(runs)
    known, labels = grouper.catalog()
    names, meta = as_names(known, len(known)), grouper.precision.meta()
    source = RunsSource(runs, grouper.ranks(), names, meta, token)
    source.local = False
    sets = Collection(
        source, as_labels(filled(labels), len(names)), as_columns(header, source.dims)
    )
    return sets, sum(part.dropped for part in parts)


def _signature(part: _Grouped) -> str:
    return token_of(part.counts, part.names[:1], part.names[-1:])


def _slices(grouped: Lazy, signature: str, starts: Array, stops: Array) -> Lazy:
    """A task of its own, so that only these rows leave the worker that has the partition."""
    key = f"take-rows-{token_of(grouped.node.key, starts, stops)}"
    return grouped.then(_take, signature, starts, stops).shared(key)


def _take(part: _Grouped, signature: str, starts: Array, stops: Array) -> Fields:
    if _signature(part) != signature:
        raise InputError(
            "the Dask frame no longer has the rows that from_dataframe counted; if it is random "
            "or its files change, persist it first"
        )
    return take_fields(part.fields, rows_of(starts, stops))
