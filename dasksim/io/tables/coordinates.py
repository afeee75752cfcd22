"""Which columns of a table are its coordinates.

What the user or the format says is followed. Otherwise a column of numbers is taken, or left out
as surely no coordinate, or is doubtful, and then the table is refused. The evidence is what a
column does in the first rows; its name only tips the balance where those are too few to tell.
"""

import csv
import io
import shlex
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from dasksim.core.names import listed
from dasksim.errors import InputError
from dasksim.io.tables.behaviour import rising
from dasksim.io.tables.judging import BESIDE, Verdict, judge
from dasksim.io.tables.table import IF_A_SHEET, Batch, Choice, Options, Table


class Chooser:
    """`choose` for files in turn. Two with one header are judged, and others if they differ."""

    def __init__(self) -> None:
        self.traits: Any = None
        self.judged: list[Choice] = []
        self.cleared: set[Any] = set()

    def __call__(self, table: Table, options: Options) -> Choice:
        traits = table.header, table.numeric, table.usual, table.aliases, table.doubt, table.scan
        if traits != self.traits:
            self.traits, self.judged, self.cleared = traits, [], set()
        if len(self.judged) < 2:
            self.judged.append(choose(table, options))
        return self.judged[-1]

    def review(self, table: Table, options: Options, first: Batch) -> None:
        """Judge a file after all if one of its columns rises as it has in none before."""
        if options.columns is not None or table.usual is not None or len(self.judged) < 2:
            return
        if (found := rising(first.numbers)) <= self.cleared:
            return
        self.cleared |= found
        names = choose(table, options).names
        if lost := [name for name in self.judged[-1].names if name not in names]:
            raise InputError(
                f"{table.title}: {listed(lost)} runs like a clock here, but not in the files "
                f"before; to leave it out of all, pass {columns_option(names)}"
            )


def choose(table: Table, options: Options) -> Choice:
    """Find the columns that the user named, and pick the coordinates if they did not."""
    by = None if options.by is None else table.find([options.by])[0]
    weight = table.weight if options.weight is None else table.find([options.weight])[0]
    labels = table.find(options.labels)
    if options.columns is not None:
        names = table.expanded(options.columns)
        return Choice(table.find(names), weight, by, labels, names)
    taken = {by, weight, *labels}
    candidates = [column for column in table.numeric if column not in taken]
    if not candidates:
        raise InputError(
            f"{table.title} has no column of numbers among {listed(table.header)}{IF_A_SHEET}"
        )
    if table.usual is None:
        with np.errstate(over="ignore", invalid="ignore"):  # steps between the largest floats
            verdict = judge(table, candidates)
    else:
        verdict = Verdict([column for column in table.usual if column not in taken], {})
    unasked = by is not None and not table.explicit
    if unasked or table.doubt or verdict.doubts or not verdict.coordinates:
        raise InputError(_refusal(table, verdict, candidates, weight is not None))
    names = [table.header[column] for column in verdict.coordinates]
    return Choice(verdict.coordinates, weight, by, labels, names)


def _refusal(table: Table, verdict: Verdict, candidates: list[int], is_weighted: bool) -> str:
    doubtful: dict[str, list[str]] = {}
    for column, reason in verdict.doubts.items():
        doubtful.setdefault(reason, []).append(table.header[column])
    reasons = [table.doubt] if table.doubt else []
    reasons += [
        f"{'each of ' if len(names) > 1 else 'column '}{listed(names, 8)} {reason}"
        for reason, names in doubtful.items()
    ]
    likely = verdict.coordinates or candidates
    tally = Counter(table.header)
    names = [table.header[c] for c in likely if table.header[c] and tally[table.header[c]] == 1]
    if repeated := sorted({table.header[c] for c in likely} - {"", *names}):
        reasons.append(f"several columns are called {listed(repeated, 3)}, and need new names")
    which = "those that are not in doubt" if len(names) < len(candidates) else "all"
    weighs = list(doubtful) == [BESIDE] and len(doubtful[BESIDE]) == 1 and not is_weighted
    advice = (
        f". If it weighs the points, pass --weight={shlex.quote(doubtful[BESIDE][0])}"
        if weighs
        else ""
    )
    advice += f". To take {which}, pass {columns_option(names)}"
    return (
        f"{table.title}: {''.join(f'{reason}; ' for reason in reasons)}say which columns are the "
        "coordinates (columns= in Python). The candidates are "
        f"{listed([table.header[column] for column in candidates], 30)}{advice * bool(names)}"
    )


def columns_option(names: Iterable[str]) -> str:
    """The option that names these columns, ready for a shell."""
    row = io.StringIO()
    csv.writer(row).writerow(names)
    value = row.getvalue().removesuffix("\r\n")
    return f"--columns{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"
