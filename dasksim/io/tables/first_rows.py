"""A table's first rows, and how each of its columns stands beside the others."""

import re
from functools import cache

import numpy as np

from dasksim.core.names import folded
from dasksim.io.tables.behaviour import REMOTE, Column, patterned
from dasksim.io.tables.table import Table

_ROWS = 2**16


class FirstRows:
    """The names and first rows of some columns."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        self.names = {column: folded(table.header[column]) for column in columns}
        self.header = table.header
        self.words = {column: _words(table.header[column]) for column in columns}
        batch = next(table.batches(columns, []), None)
        numbers = np.empty((len(columns), 0)) if batch is None else batch.numbers
        rows = {column: values[:_ROWS] for column, values in zip(columns, numbers, strict=True)}
        self.size = len(rows[columns[0]])
        self.column = cache(lambda column: Column(rows[column]))
        marked = patterned(np.array(list(rows.values()))) if self.size > 1 else np.empty(0)
        self.patterned = {columns[position] for position in np.flatnonzero(marked)}

    def others(self, column: int, columns: list[int]) -> list[Column]:
        """A few dozen are enough to compare with."""
        return [self.column(other) for other in columns[:40] if other != column]

    def stands_out(self, column: int, columns: list[int]) -> bool:
        """Whole numbers among fractions."""
        others = self.others(column, columns)
        return self.column(column).is_whole and not all(other.is_whole for other in others)

    def dominates(self, column: int, columns: list[int]) -> bool:
        spans = [other.span for other in self.others(column, columns)]
        return self.column(column).span > 10 * max(spans, default=0)

    def is_remote(self, column: int, columns: list[int]) -> bool:
        """Far from zero for its range, and alone in that: a map's northings have their eastings."""
        values, others = self.column(column), self.others(column, columns)
        largest = max((max(other.high, -other.low) for other in others), default=np.inf)
        return values.low > max(REMOTE, 3 * values.span, 100 * largest)


def _words(name: str) -> list[str]:
    """Split at capitals, too: ImageNumber is an image's number."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)]
