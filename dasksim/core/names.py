"""Matching by name: the one rule for sets, columns, markers, labels and weights.

A name finds the entries that are spelt as it is, a number counting as its text. Failing that,
among the entries that no other name has found, it finds

1. those that differ only in letter case and outer spaces; or else
2. a number or a date where it is text that spells the same, as 7 and "007"; or else
3. a file that a set would be named after, as "tubes/a.fcs" for "a".

Two texts such as "7" and "007" never match, and a name that finds several entries is refused.
"""

import datetime
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any, Protocol, TypeAlias

import numpy as np

from dasksim.core.block import counted
from dasksim.core.extensions import KNOWN
from dasksim.errors import InputError

Columns: TypeAlias = tuple[str, ...] | None
_Keys: TypeAlias = Callable[[Any], Iterable[Hashable]]

_EXTENSION = re.compile("(" + "|".join(map(re.escape, KNOWN)) + r")(\.gz)?$")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.ASCII)
#: Past this many names, looking for a near miss would delay the error.
_MOST_COMPARED = 20_000


class Coordinates(Protocol):
    """What is known of a set's or a collection's coordinates before any point is read."""

    @property
    def dims(self) -> int: ...

    @property
    def columns(self) -> Columns: ...


def match(
    wanted: Iterable[Any],
    names: Sequence[Any],
    owner: str,
    kind: str = "column",
    *,
    aliases: Sequence[str] = (),
    loosely: bool = True,
    advice: str = "",
) -> list[int]:
    """The position among ``names`` of each of ``wanted``, which must find exactly one.

    An error says that ``owner`` has no such ``kind`` of entry, and ends with ``advice``.
    ``aliases`` are second names, such as the markers of channels; "" is none.
    """
    wanted = list(wanted)
    if (spelt := as_spelt(wanted, names)) is not None:
        return spelt
    found = candidates(wanted, names, aliases=aliases, loosely=loosely)
    for name, places in zip(wanted, found, strict=True):
        if len(places) > 1:
            alike = listed([names[place] for place in places], 5)
            raise InputError(
                f"{owner} has {len(places):,} {kind}s called {_plain(name)!r} ({alike}); "
                "rename or remove all but one"
            )
        if not places:
            raise InputError(
                f"{owner} has no {kind} {_missing(name, names, aliases, kind)}{advice}"
            )
    return [places[0] for places in found]


def as_spelt(wanted: Sequence[Any], names: Sequence[Any]) -> list[int] | None:
    """The usual case, quickly: the positions, if ``names`` are distinct and have all ``wanted``."""
    places = dict(zip(map(str, names), range(len(names)), strict=True))
    try:
        return [places[str(name)] for name in wanted] if len(places) == len(names) else None
    except KeyError:
        return None


def candidates(
    wanted: Sequence[Any],
    names: Sequence[Any],
    *,
    aliases: Sequence[str] = (),
    loosely: bool = True,
) -> list[list[int]]:
    """For each of ``wanted``, the positions of all the ``names`` that it finds."""
    first = list(enumerate(names))
    second = [(place, alias) for place, alias in enumerate(aliases) if alias]
    steps: list[tuple[list[tuple[int, Any]], _Keys, _Keys]]
    steps = [(first, _exact, _exact), (second, _exact, _exact)]
    steps += [(first + second, _folded, _folded)] * loosely
    steps += [(first, _value, _other_values)] + [(first, _as_file, _folded)] * loosely
    found: list[list[int]] = [[] for _ in wanted]
    for number, (entries, keys, sought) in enumerate(steps):
        if not (missing := [index for index, places in enumerate(found) if not places]):
            break
        exact = number < 2
        taken = set() if exact else {place for places in found for place in places}
        table = _table((entry for entry in entries if entry[0] not in taken), keys)
        for index in missing:
            found[index] = [p for key in sought(wanted[index]) for p in table.get(key, ())]
        if not exact:
            _drop_contested(found, missing, wanted)
    return found


def column_order(
    these: Coordinates, those: Coordinates, these_title: str, those_title: str
) -> list[int] | None:
    """Which of ``these`` coordinates is each of ``those``; None if they already line up.

    Names decide where both sides have them.
    """
    mine, theirs, order = these.columns, those.columns, None
    if mine and theirs and mine != theirs:
        found = candidates(theirs, mine)
        order = [places[0] for places in found if len(places) == 1]
        if not len(order) == len(mine) == len(theirs):
            odd = [mine[place] for place in sorted(set(range(len(mine))) - set(order))]
            odd += [name for name, places in zip(theirs, found, strict=True) if len(places) != 1]
            raise InputError(
                f"{these_title} has the columns [{listed(mine, 8)}] but {those_title} has "
                f"[{listed(theirs, 8)}]; they are matched by name, and these are on one side "
                f"only: [{listed(sorted(odd), 8)}]"
            )
    if these.dims != those.dims:
        raise InputError(
            f"{these_title} has {counted(these.dims, 'coordinate')} but {those_title} has "
            f"{those.dims}; sets must have the same dimension"
        )
    return None if order is None or order == sorted(order) else order


def as_columns(names: Iterable[Any], dims: int) -> tuple[str, ...]:
    """Distinct names for ``dims`` coordinates."""
    columns = tuple(map(str, column_list(names)))
    if len(columns) != dims:
        given = f"{counted(len(columns), 'column name')} {list(columns)}"
        raise InputError(f"{given} for {counted(dims, 'coordinate')}")
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"duplicate column names: {repeated}")
    return columns


def column_list(names: Any) -> list[Any]:
    """What a user gave as ``columns``: one name, or several in an order."""
    if isinstance(names, set | frozenset) or not np.iterable(names):
        raise InputError(f"columns must be a list of the coordinates' names, not {names!r:.60}")
    return [names] if isinstance(names, str) else list(names)


def keys_of(values: Any) -> list[Any] | None:
    """The names that a mapping, or the rows of a pandas or xarray object, carry; else None."""
    if isinstance(values, Mapping):
        return list(values)
    index = index_of(values)
    return None if index is None else list(index.tolist())


def index_of(values: Any) -> Any:
    """The pandas index along the first axis of a pandas or xarray object; else None."""
    if hasattr(values, "indexes") and hasattr(values, "variable") and values.ndim:
        return values.indexes.get(values.dims[0])
    return values.index if hasattr(values, "iloc") and hasattr(values, "iat") else None


def take(values: Any, places: Sequence[int] | Any) -> Any:
    """The entries at ``places`` of something that has `keys_of`."""
    if isinstance(values, Mapping):
        entries = list(values.values())
        return [entries[place] for place in places]
    return values.iloc[places] if hasattr(values, "iloc") else values[places]


def is_numbering(names: Sequence[Any]) -> bool:
    """Whether names are 0, 1, ..., which is what pandas calls things that have none."""
    return all(name == number for number, name in enumerate(names))


def folded(name: str) -> str:
    """A name without what people vary freely: letter case and outer spaces."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def listed(names: Sequence[Any], limit: int = 60) -> str:
    """How a message gives some names."""
    more = f" and {len(names) - limit:,} more" * (len(names) > limit)
    return ", ".join(repr(_plain(name)) for name in names[:limit]) + more


def _plain(name: Any) -> Any:
    return name.item() if isinstance(name, np.number | np.str_ | np.bool_) else name


def _missing(name: Any, names: Sequence[Any], aliases: Sequence[str], kind: str) -> str:
    spellings = {folded(str(each)): _plain(each) for each in [*names, *aliases][:_MOST_COMPARED]}
    near = get_close_matches(folded(str(name)), list(spellings), 1)
    shown = [
        f"{each} ({alias})" if alias and alias != each else each
        for each, alias in zip_longest(names, aliases)
    ]
    hint = f" (is it {spellings[near[0]]!r}?)" if near else ""
    return f"{_plain(name)!r}{hint}; its {kind}s are {listed(shown) or 'none'}"


def _table(entries: Iterable[tuple[int, Any]], keys: _Keys) -> dict[Hashable, list[int]]:
    table: dict[Hashable, dict[int, None]] = {}
    for place, name in entries:
        for key in keys(name):
            table.setdefault(key, {})[place] = None
    return {key: list(places) for key, places in table.items()}


def _drop_contested(found: list[list[int]], indices: list[int], wanted: Sequence[Any]) -> None:
    """An entry that two different names resemble belongs to neither."""
    claims = Counter(p for p, _ in {(p, str(wanted[i])) for i in indices for p in found[i]})
    for index in indices:
        if any(claims[place] > 1 for place in found[index]):
            found[index] = []


def _exact(name: Any) -> tuple[str]:
    return (name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name),)


def _folded(name: Any) -> tuple[str]:
    return (folded(*_exact(name)),)


def _value(name: Any) -> list[tuple[bool, Any]]:
    """Whether a name is text, and the number or date that it spells, if any."""
    text = str(name).strip()
    is_text = not isinstance(name, numbers.Number | datetime.date | np.datetime64)
    if _NUMBER.fullmatch(text.lower()):
        return [(is_text, Decimal(text))]
    try:
        return [(is_text, datetime.datetime.fromisoformat(text))]
    except ValueError:
        return []


def _other_values(name: Any) -> list[tuple[bool, Any]]:
    """The `_value` of each entry that matches. Text matches no other text in this way."""
    return [(kind, value) for is_text, value in _value(name) for kind in {False, not is_text}]


def _as_file(name: Any) -> list[str]:
    """What the set of a file may be called: its name, with any number of its folders."""
    path = folded(str(name)).replace("\\", "/")
    if (stem := _EXTENSION.sub("", path)) == path:
        return []
    splits = stem.split("/"), path.split("/")
    return ["/".join(parts[start:]) for parts in splits for start in range(len(parts))]
