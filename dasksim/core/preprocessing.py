"""What is known of where a collection's values came from, and which values may be compared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from dasksim.core.names import Columns, Coordinates, candidates, column_order, folded
from dasksim.errors import InputError

#: The steps that change values in a known way. The others choose points or columns, or are `map`.
SCALES = ("compensate", "arcsinh", "normalize")
WAY_FORWARD = (
    "`files.prepared_like(other)` gives files the other side's treatment; with apply=False "
    "(--as-is) it declares that they have had it already"
)


class Step(NamedTuple):
    """One transform: the method's name, and its JSON-able ``settings``.

    ``fit`` is the rule of a normalisation, which has a ``digest`` and a ``record``.
    """

    name: str
    settings: Mapping[str, Any]
    fit: Any = None

    def __str__(self) -> str:
        parts = [_shown(value) for value in self.settings.values()]
        parts[1:] = map("{}={}".format, list(self.settings)[1:], parts[1:])
        text = ", ".join(parts)
        return f"{self.name}({text:.200}{'...' * (len(text) > 200)})" if text else self.name

    def same_as(self, other: "Step") -> bool:
        """Whether it treats points alike. A seed, or what becomes of empty sets, is no matter."""
        mine, theirs = ({**step.settings, "seed": 0, "drop_empty": 0} for step in (self, other))
        if (self.name, mine) != (other.name, theirs):
            return False
        return self.fit is other.fit or bool(self.fit.digest == other.fit.digest)


@dataclass(frozen=True)
class Preprocessing:
    """How a collection was made.

    Attributes
    ----------
    steps : the transforms, in order
    markers : the marker of each column that has one
    reading : for sets from files, the options that chose their values; else None. Only then is
        it known that ``steps`` are all that was done since the files were written
    origin : the coordinates before the first step
    stored : how many of the steps are those of a store; None if the sets are not from one
    """

    steps: tuple[Step, ...] = ()
    markers: Mapping[str, str] = field(default_factory=dict)
    reading: Mapping[str, Any] | None = None
    origin: "Panel | None" = None
    stored: int | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return ", then ".join(map(str, self.steps)) or "no transform"

    @property
    def is_known(self) -> bool:
        """Whether anything is on record."""
        return bool(self.steps or self.markers) or self.reading is not None

    @property
    def is_complete(self) -> bool:
        """Whether all that happened to the values is known."""
        return self.reading is not None and not self.named("map")

    def named(self, *names: str) -> list[Step]:
        return [step for step in self.steps if step.name in names]

    def scales(self, column: str | None) -> list[Step]:
        """The steps that changed one coordinate, with only its own cofactor."""
        found = []
        for step in self.named(*SCALES):
            if isinstance(cofactors := step.settings.get("cofactor"), Mapping):
                if cofactors.get(column) is None:
                    continue
                step = step._replace(settings={"cofactor": cofactors[column]})
            found.append(step)
        return found


UNKNOWN = Preprocessing()


class Prepared(Coordinates, Protocol):
    """A set or a collection."""

    @property
    def preprocessing(self) -> Preprocessing: ...


class Panel(NamedTuple):
    """Coordinates without their points."""

    dims: int
    columns: Columns
    preprocessing: Preprocessing = UNKNOWN

    @classmethod
    def of(cls, sets: Prepared) -> "Panel":
        return cls(sets.dims, sets.columns, Preprocessing(markers=sets.preprocessing.markers))

    def taken(self, places: Sequence[int]) -> "Panel":
        """Some of the coordinates."""
        columns = self.columns and tuple(self.columns[place] for place in places)
        return self._replace(dims=len(places), columns=columns)


def markers_of(sets: Prepared) -> Columns:
    """A marker or "" for each coordinate; None if there are none."""
    if not (known := sets.preprocessing.markers):
        return None
    markers = tuple(known.get(column, "") for column in sets.columns or ())
    return markers if any(markers) else None


def as_markers(columns: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    """Each column's marker, unless that only repeats its name."""
    pairs = zip(columns, given, strict=False)
    return {name: marker for name, marker in pairs if folded(marker) not in ("", folded(name))}


def identities(sets: Prepared) -> list[str]:
    """What each named coordinate measures: its marker, if no other has it, or else its name."""
    columns = sets.columns or ()
    markers = markers_of(sets) or [""] * len(columns)
    tally = Counter(map(folded, [*columns, *markers]))
    return [m if m and tally[folded(m)] == 1 else c for c, m in zip(columns, markers, strict=True)]


def marker_order(
    these: Prepared, those: Prepared, titles: tuple[str, str], *, spare: bool = False
) -> list[int] | None:
    """`column_order`, by marker first and then by channel; ``spare`` allows more of ``these``."""
    mine, theirs = these.columns, those.columns
    markers = markers_of(these), markers_of(those)
    if not (mine and theirs) or not (any(markers) or spare):
        return column_order(these, those, *titles)
    if mine == theirs and markers[0] == markers[1]:
        return None
    order = [p[0] if len(p) == 1 else -1 for p in candidates(identities(those), identities(these))]
    free = sorted(set(range(len(mine))) - set(order))
    lacking = [index for index, place in enumerate(order) if place < 0]
    by_channel = candidates([theirs[index] for index in lacking], [mine[place] for place in free])
    for index, places in zip(lacking, by_channel, strict=True):
        if len(places) == 1:
            order[index] = free[places[0]]
            _check_marker(these, those, titles, order[index], index)
    if -1 in order or (len(mine) > len(theirs) and not spare):
        column_order(_described(these), _described(those), *titles)
        raise InputError(f"the columns of {titles[0]} cannot be paired with those of {titles[1]}")
    return None if order == list(range(len(mine))) else order


def comparable_order(these: Prepared, those: Prepared, titles: tuple[str, str]) -> list[int] | None:
    """`marker_order` for values that will be compared, which must have been treated alike."""
    order = marker_order(these, those, titles)
    mine, theirs = these.preprocessing, those.preprocessing
    if not (mine.steps or theirs.steps):
        return order
    columns = these.columns and [these.columns[place] for place in order or range(these.dims)]
    unnamed = [None] * these.dims
    pairs = set(zip(columns or unnamed, those.columns or unnamed, strict=True))
    if any(
        _lacks(mine, my_column, theirs, column) or _lacks(theirs, column, mine, my_column)
        for my_column, column in pairs
    ):
        raise differently_treated(mine, theirs, titles)
    return order


def differently_treated(
    mine: Preprocessing, theirs: Preprocessing, titles: tuple[str, str]
) -> InputError:
    refit = " (a normalisation that was fitted to other sets is another one)"
    both = bool(mine.named("normalize") and theirs.named("normalize"))
    return InputError(
        f"{titles[0]} and {titles[1]} were not treated alike: the one had {mine}, and the other "
        f"{theirs}{refit * both}. {WAY_FORWARD}"
    )


def _lacks(one: Preprocessing, column: Any, other: Preprocessing, its_column: Any) -> bool:
    """Whether ``one`` is known not to have had what ``other`` had.

    Gates may differ on purpose, and a function may be the very thing that is studied. But files
    that were just read cannot have been meant to miss those of a store.
    """
    if not one.is_complete:
        return False
    had = iter(one.scales(column))
    if not all(any(map(step.same_as, had)) for step in other.scales(its_column)):
        return True
    stored = {step.name for step in other.steps[: other.stored or 0]}
    missed = "map" in stored or ("where" in stored and not one.named("where"))
    return one.stored is None and missed


def _check_marker(
    these: Prepared, those: Prepared, titles: tuple[str, str], place: int, index: int
) -> None:
    """A channel must hold one marker, unless it was asked for by name on both sides."""
    mine, theirs = markers_of(these), markers_of(those)
    if not (mine and theirs and mine[place] and theirs[index]):
        return
    asked = all("columns" in (side.preprocessing.reading or ()) for side in (these, those))
    if folded(mine[place]) != folded(theirs[index]) and not asked:
        raise InputError(
            f"the channel {(those.columns or ())[index]!r} is {mine[place]!r} in {titles[0]} but "
            f"{theirs[index]!r} in {titles[1]}; to compare them all the same, name the channels "
            "on both sides with columns= (--columns)"
        )


def described(sets: Prepared) -> list[str]:
    """Each column's name, with its marker."""
    columns = sets.columns or ()
    markers = markers_of(sets) or [""] * len(columns)
    return [f"{c} ({m})" if m else c for c, m in zip(columns, markers, strict=True)]


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={each}" for key, each in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value)


def _described(sets: Prepared) -> Panel:
    return Panel(sets.dims, tuple(described(sets)))
