"""Which columns of a table are its coordinates."""

import re
from collections.abc import Iterable, Sequence

from dasksim.core.names import folded
from dasksim.errors import InputError
from dasksim.io.tables.table import IF_A_SHEET, Choice, Options, Table, listed

#: Columns that only identify a row.
_INDEX = re.compile(
    r"""
    | unnamed:\ \d+ | (__index_)?level_\d+(__)? | index | idx | \# | no\. | (.*[ _.])?id
    | (row|cell|event|point|file)[ _.]?(id|index|names?|no|num|number|\#)
    """,
    re.VERBOSE,
)
#: The clocks and pulse shapes that cytometers record beside the markers.
_INSTRUMENT = re.compile(
    r"time(stamp|\W.*)?|hdr-.*|(event|cell)_length|center|offset|width|residual|beaddist"
)
#: What a scan holds beside its x and y. Each group counts only if three of it are there.
_NORMALS_AND_COLOURS = (
    {"nx", "ny", "nz"},
    {"normal_x", "normal_y", "normal_z"},
    {"r", "g", "b", "a"},
    {"red", "green", "blue", "alpha"},
)


def choose(table: Table, options: Options) -> Choice:
    """Find the columns that the user named, and pick the coordinates if they did not."""
    by = None if options.by is None else table.find([options.by])[0]
    weight = table.weight if options.weight is None else table.find([options.weight])[0]
    labels = table.find(options.labels)
    if options.columns is not None:
        return Choice(table.find(options.columns), weight, by, labels)
    taken = {by, weight, *labels}
    candidates = [column for column in table.numeric if column not in taken]
    usual = _plausible(table, candidates) if table.usual is None else table.usual
    coordinates = [column for column in usual if column not in taken]
    if not candidates:
        raise InputError(
            f"{table.title} has no column of numbers among {listed(table.header)}{IF_A_SHEET}"
        )
    if (by is not None and not table.explicit) or table.doubt or not coordinates:
        raise InputError(
            f"{table.title}: {table.doubt and f'{table.doubt}; '}say which columns are the "
            f"coordinates, with columns= (--columns). The candidates are "
            f"{listed([table.header[column] for column in candidates])}"
        )
    return Choice(coordinates, weight, by, labels)


def _markers(header: Sequence[str], columns: Iterable[int]) -> list[int]:
    """Those of a cytometer's ``columns`` that measure the cell."""
    names = {column: folded(header[column]) for column in columns}
    return [
        column
        for column, name in names.items()
        if not _INSTRUMENT.fullmatch(name) and not _INDEX.fullmatch(name)
    ]


def _plausible(table: Table, candidates: list[int]) -> list[int]:
    names = {column: folded(table.header[column]) for column in candidates}
    if table.cytometry or any(n.startswith(("fsc", "event_length")) for n in names.values()):
        return _markers(table.header, candidates)  # a table exported from cytometry software
    present, spare = set(names.values()), set()
    if {"x", "y"} <= present:
        spare = {
            name for group in _NORMALS_AND_COLOURS if len(group & present) > 2 for name in group
        }
    return [c for c, name in names.items() if name not in spare and not _INDEX.fullmatch(name)]
