"""What every format is read as: a header, and batches of rows."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dasksim.core.block import Array
from dasksim.core.names import folded, match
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
    compensate: bool = False
    dataset: int | None = None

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
            raise InputError(
                "sheet is the path of a text table or a workbook; with_labels takes a DataFrame"
            )
        if self.dataset is not None and (not isinstance(self.dataset, int) or self.dataset < 1):
            raise InputError(f"dataset is the number of a data set, from 1; not {self.dataset!r}")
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

    ``numbers`` may be one (columns, rows) array, and a cell that is not a number is NaN, or
    masked among integers.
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
    scan : whether the format says that a row begins with a position, whatever its names
    groups : names that stand for several columns, such as that of a column of lists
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
    scan: bool = False
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def expanded(self, names: Iterable[Any]) -> list[str]:
        """The names, with each of ``groups`` replaced by those of its columns."""
        groups = {folded(name): members for name, members in self.groups.items()}
        return [each for name in map(str, names) for each in groups.get(folded(name), [name])]

    def find(self, names: Iterable[Any]) -> list[int]:
        """The column of each name; letter case and outer spaces matter only to break a tie."""
        advice = "" if self.named else "; it has no header"
        wanted = list(map(str, names))
        return match(wanted, self.header, self.title, aliases=self.aliases, advice=advice)


class Choice(NamedTuple):
    """The part that each column of one table plays; ``names`` are those of the coordinates."""

    coordinates: list[int]
    weight: int | None
    by: int | None
    labels: list[int]
    names: list[str]

    @property
    def numbers(self) -> list[int]:
        return self.coordinates + ([] if self.weight is None else [self.weight])

    @property
    def keys(self) -> list[int]:
        return self.labels + ([] if self.by is None else [self.by])
