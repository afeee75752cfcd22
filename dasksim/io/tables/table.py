"""What every format is read as: a header, and batches of rows."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any, NamedTuple

from dasksim.core.block import Array
from dasksim.core.names import folded
from dasksim.errors import InputError

IF_A_SHEET = (
    ". If a file describes the sets, pass it as sheet= (--sheet), or leave it out with a glob"
)


@dataclass(frozen=True)
class Options:
    """The options of `dasksim.read`."""

    by: Any = None
    columns: Sequence[Any] | None = None
    weight: Any = None
    labels: Sequence[Any] = ()
    drop_invalid: bool = False
    layer: str | None = None
    header_line: int | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: Any = None

    def __post_init__(self) -> None:
        for option in ("columns", "labels"):
            if (names := getattr(self, option)) is not None:
                several = isinstance(names, Iterable) and not isinstance(names, str)
                object.__setattr__(self, option, tuple(names) if several else (names,))
        object.__setattr__(self, "labels", self.labels or ())
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        except (LookupError, TypeError):
            raise InputError(f"unknown text encoding {self.encoding!r}") from None
        if not isinstance(self.sheet, str | os.PathLike | None):
            raise InputError("sheet is the path of a text table; with_labels takes a DataFrame")
        if self.columns == ():
            raise InputError("columns is empty: name at least one")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if not isinstance(self.header_line, int | None) or (self.header_line or 0) < 0:
            raise InputError(f"header_line is a line number, or 0; not {self.header_line!r}")
        for option, name in (("by", self.by), ("weight", self.weight)):
            if isinstance(name, Iterable) and not isinstance(name, str):
                raise InputError(f"{option} is the name of one column, not {name!r:.60}")

    @property
    def mentioned(self) -> list[Any]:
        """Every column that the options name."""
        names = [self.by, self.weight, *(self.columns or ()), *self.labels]
        return [name for name in names if name is not None]


class Keys(NamedTuple):
    """A column of names: row ``i`` holds ``values[codes[i]]``, which is None if it is blank."""

    codes: Array
    values: list[Any]


class Batch(NamedTuple):
    """Some rows of the columns that were asked for.

    ``numbers`` may be one (columns, rows) array, and a cell that is not a number is NaN.
    ``describe(row, column)`` gives a cell's place and content, for an error. ``malformed`` rows
    were left out already, under ``drop_invalid``.
    """

    numbers: list[Array] | Array
    keys: list[Keys]
    describe: Callable[[int, int], tuple[str, Any]]
    malformed: int = 0


@dataclass(frozen=True)
class Table:
    """An opened file or frame. Columns are referred to by their position in ``header``.

    Attributes
    ----------
    batches : given the columns wanted as numbers and those wanted as keys, the rows
    numeric : the columns that hold numbers
    named : False if ``header`` only numbers the columns
    usual : the coordinates, if the format says which they are
    explicit : whether the user has chosen ``usual`` by some other option than ``columns``
    weight : the weights, if the format says which they are
    aliases : a second name for each column, or ""
    doubt : why no coordinates can be chosen for the user, if so
    cytometry : whether the format says that the rows are a cytometer's events
    """

    title: str
    header: Sequence[str]
    batches: Callable[[list[int], list[int]], Iterator[Batch]]
    numeric: Sequence[int]
    named: bool = True
    usual: Sequence[int] | None = None
    explicit: bool = False
    weight: int | None = None
    aliases: Sequence[str] = ()
    doubt: str = ""
    cytometry: bool = False

    def find(self, names: Iterable[Any]) -> list[int]:
        """The column of each name; letter case and outer spaces matter only to break a tie."""
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for spellings in (self.header, self.aliases):
            known = set(exact)
            for column, spelling in enumerate(spellings):
                if spelling not in known:
                    exact.setdefault(spelling, []).append(column)
                    loose.setdefault(folded(spelling), []).append(column)
        columns = []
        for name in map(str, names):
            found = exact.get(name) or loose.get(folded(name), [])
            if len(found) != 1:
                raise InputError(self._not_found(name, len(found)))
            columns.append(found[0])
        return columns

    def _not_found(self, name: str, matches: int) -> str:
        if matches:
            return f"{self.title} has {matches} columns called {name!r}; rename all but one"
        near = get_close_matches(name, [*self.header, *self.aliases], 1)
        shown = [
            f"{column} ({alias})" if alias and alias != column else column
            for column, alias in zip_longest(self.header, self.aliases)
        ]
        return (
            f"{self.title} has no column {name!r}{f' (is it {near[0]!r}?)' if near else ''}; "
            f"{'' if self.named else 'it has no header, so '}its columns are {listed(shown)}"
        )


class Choice(NamedTuple):
    """The part that each column of one table plays."""

    coordinates: list[int]
    weight: int | None
    by: int | None
    labels: list[int]

    @property
    def numbers(self) -> list[int]:
        return self.coordinates + ([] if self.weight is None else [self.weight])

    @property
    def keys(self) -> list[int]:
        return self.labels + ([] if self.by is None else [self.by])


def listed(names: Sequence[Any], limit: int = 60) -> str:
    more = f" and {len(names) - limit:,} more" * (len(names) > limit)
    return ", ".join(map(repr, names[:limit])) + more
