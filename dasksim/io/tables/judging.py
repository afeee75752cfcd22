"""The verdict on each column of numbers, where neither the user nor the format gives one."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from dasksim.core.names import folded
from dasksim.io.tables.behaviour import FEW, MANY, grid_axes
from dasksim.io.tables.first_rows import FirstRows
from dasksim.io.tables.table import Table

#: What pandas and R call the row names that they save.
SAVED_INDEX = re.compile(r"|unnamed: \d+|(__index_)?level_\d+(__)?|\.\.\.1")
_IDENTIFIER = re.compile(
    r"index|idx|#|no\.|(.*[ _.])?id|(row|cell|event|point|file)[ _.]?(id|index|names?|#)"
)
#: This may as well be how many there are.
_NUMBER_OF = re.compile(r"(row|cell|event|point|file)[ _.]?(no|num|number)")
#: Words for time anywhere in a name, and words for numbering at its end.
_TIME = frozenset({"time", "timestamp", "clock"})
_NUMBERING = frozenset({"frame", "event", "label", "number", "num", "id", "index"})
#: What cytometers record beside the markers, and nothing in its values gives away.
_INSTRUMENT = re.compile(r"hdr-.*|(event|cell)_length|center|offset|width|residual|beaddist")
#: A detector's area, height or width, a mass channel, or a marker.
_DETECTOR = re.compile(r".*-[ahw]|(fsc?|ssc?|fl ?\d+)\b.*|.*\d\)?d[id]|cd\d.*")
_GEOGRAPHIC = re.compile(r".*(latitude|longitude)|lat|lon|long|lng|easting|northing")
#: What a scan holds beside its x and y, each group if its first three are there.
_NORMALS_AND_COLOURS = (
    ("nx", "ny", "nz"),
    ("normal_x", "normal_y", "normal_z"),
    ("r", "g", "b", "a"),
    ("red", "green", "blue", "alpha"),
)
_COUNTS, _CLOCK = "counts the rows, so it may be an index", "runs like a clock"
_CONSTANT = "is the same in every row, so it may identify the file"
_NAMED = "is named like an index"
BESIDE = "stands beside x and y as something else"


class Verdict(NamedTuple):
    """``doubts`` says what each doubtful column does."""

    coordinates: list[int]
    doubts: dict[int, str]


def judge(table: Table, candidates: list[int]) -> Verdict:
    """Sort ``candidates`` into coordinates, doubtful columns, and those left out."""
    names = [folded(table.header[column]) for column in candidates]
    if sorted(names) in (["x", "y"], ["x", "y", "z"]):
        return Verdict(candidates, {})
    sample = FirstRows(table, candidates)
    columns = [column for column in candidates if not _is_index(sample, column)]
    doubts: dict[int, str] = {}
    if nameless := [column for column in columns if not sample.names[column]]:
        doubts = dict.fromkeys(nameless, "holds numbers but has no name in the header")
        return Verdict([column for column in columns if column not in doubts], doubts)
    if table.cytometry or looks_like_cytometry(names):
        columns, doubts = _channels(table, sample, columns)
    elif position := _position(sample, columns):
        is_whole_scan = table.scan and len(position) == 3
        beside = set(columns) - set(position) - _normals_and_colours(sample)
        columns, doubts = position, {} if is_whole_scan else dict.fromkeys(sorted(beside), BESIDE)
    elif table.scan and len(columns) > 3:
        skipped = _precedes_position(sample, columns)
        doubts = {columns[0]: "may stand before the position"} if skipped else {}
        columns = columns[skipped : skipped + 3]
    elif len(columns) > 1 and not table.scan:
        doubts = _doubts(table, sample, columns)
    return Verdict([column for column in columns if column not in doubts], doubts)


def looks_like_cytometry(names: Iterable[str]) -> bool:
    """Whether these are the channels of a table exported from cytometry software."""
    return any(
        re.match(r"(fsc|ssc)([^a-z\d]|$)|(event|cell)_length", folded(name)) for name in names
    )


def _is_index(sample: FirstRows, column: int) -> bool:
    """Named as an index, and with the values of one: a current may be called Id, too."""
    name = sample.names[column]
    if not name:  # further in, it has only lost its name
        return not any(sample.header[:column])
    if _IDENTIFIER.fullmatch(name):
        return sample.column(column).is_whole
    if _NUMBER_OF.fullmatch(name):
        values = sample.column(column)
        return values.is_whole and (not values.falls or values.numbers_rows)
    return bool(SAVED_INDEX.fullmatch(name))


def _position(sample: FirstRows, columns: list[int]) -> list[int]:
    """The columns x, y and z; or the only ones whose names differ in just that, as pos_x, pos_y."""
    groups: dict[tuple[str, ...], dict[str, list[int]]] = {}
    for column in columns:
        words = sample.words[column]
        for axis in {"x", "y", "z"}.intersection(words):
            rest = tuple("" if word == axis else word for word in words)
            groups.setdefault(rest, {}).setdefault(axis, []).append(column)
    found = {rest: axes for rest, axes in groups.items() if {"x", "y"} <= set(axes)}
    axes = next(iter(found.values())) if len(found) == 1 else found.get(("",), {})
    return sorted(column for same in axes.values() for column in same)


def _normals_and_colours(sample: FirstRows) -> set[int]:
    present = set(sample.names.values())
    spare = {name for group in _NORMALS_AND_COLOURS if set(group[:3]) <= present for name in group}
    return {column for column, name in sample.names.items() if name in spare}


def _precedes_position(sample: FirstRows, columns: list[int]) -> bool:
    """Whether a scan's rows may begin with a point's number or time."""
    first, *rest = map(sample.column, columns[:4])
    if first.is_whole and first.span and not any(values.is_whole for values in rest):
        return True
    named = _named_doubt(sample, columns[0], columns)
    return bool(named) or first.numbers_rows or sample.is_remote(columns[0], columns)


def _doubts(table: Table, sample: FirstRows, columns: list[int]) -> dict[int, str]:
    """For a plain table. Without names, up to three columns are as likely a position as not."""
    judged = [column for column in columns if not _GEOGRAPHIC.fullmatch(sample.names[column])]
    doubts = {c: reason for c in judged if (reason := _named_doubt(sample, c, columns))}
    hinted, is_position = set(doubts), not table.named and len(columns) <= 3
    for column in sorted(sample.patterned.intersection(judged) - hinted):
        worded = table.named and len(sample.names[column]) > 1
        if _counts(sample, column, columns, worded):
            doubts[column] = _COUNTS
        elif sample.is_remote(column, columns):
            doubts[column] = "is huge and hardly varies, as times and serial numbers do"
        elif not sample.column(column).span:
            if not is_position and _is_constant(sample, column, columns, worded):
                doubts[column] = _CONSTANT
        elif _ticks(sample, column, columns) and not (
            is_position and _is_axis(sample, column, columns)
        ):
            doubts[column] = _CLOCK
    if doubts and len(columns) <= 5:
        for column in grid_axes({column: sample.column(column) for column in columns}) - hinted:
            doubts.pop(column, None)
    if not table.named and not doubts and _is_scan(sample, columns):
        return dict.fromkeys(columns[3:], "follows three coordinates as a scan's other fields do")
    return doubts


def _named_doubt(sample: FirstRows, column: int, columns: list[int]) -> str:
    """A name that speaks of time or numbering needs little from the values to be believed."""
    name, words = sample.names[column], sample.words[column]
    if _IDENTIFIER.fullmatch(name) or _NUMBER_OF.fullmatch(name):
        return _NAMED
    if _NUMBERING.intersection(words[-1:]) and sample.column(column).is_whole:
        return _NAMED
    if _TIME.isdisjoint(words) or sample.size < 2:
        return ""
    if not (values := sample.column(column)).span:
        return _CONSTANT
    if values.is_sorted:
        return _CLOCK * (values.size < MANY or values.is_even)
    return _CLOCK * (name in _TIME and sample.dominates(column, columns) and values.is_even)


def _counts(sample: FirstRows, column: int, columns: list[int], worded: bool) -> bool:
    """The fewer the rows, the more must speak for it; short names are those of coordinates."""
    values, stands_out = sample.column(column), sample.stands_out(column, columns)
    if values.numbers_rows and (values.size >= FEW or stands_out):
        return True
    if not values.counts_up:
        return False
    if stands_out:
        leads = column == columns[0] and values.low <= 1
        return values.size >= 4 - worded - leads
    alone = not any((other.steps == 1).all() for other in sample.others(column, columns))
    return worded and alone and values.low <= 1 and values.size >= 3


def _is_constant(sample: FirstRows, column: int, columns: list[int], worded: bool) -> bool:
    enough = 3 if worded and sample.stands_out(column, columns) else FEW
    return sample.column(column).size >= enough and sample.column(column).low != 0


def _ticks(sample: FirstRows, column: int, columns: list[int]) -> bool:
    """Whether it runs like a clock, and not like a measurement that the rows were sorted by."""
    values, others = sample.column(column), sample.others(column, columns)
    dominates = sample.dominates(column, columns)
    is_ordered = values.trends or (values.is_sorted and values.size >= 4 and dominates)
    if not is_ordered or not values.is_even:
        return False
    if values.is_regular or (dominates and (values.starts_at_zero or values.size >= FEW)):
        return not all(other.is_sorted and values.resembles(other) for other in others)
    alike = [other for other in others if values.resembles(other) and not other.trends]
    if any(other.is_whole == values.is_whole and other.is_even for other in alike):
        return False
    if values.starts_at_zero:
        return True
    if len(values.levels) < 0.8 * values.size < 400:  # rounded, unless it numbers groups
        return values.is_whole and len(values.levels) == values.span + 1
    return values.size >= 2 * MANY or (values.is_whole and values.is_distinct and not alike)


def _is_axis(sample: FirstRows, column: int, columns: list[int]) -> bool:
    """Whether a rising column without a name may be a curve's x, or that which a scanner sweeps."""
    values = sample.column(column)
    is_odd = sample.stands_out(column, columns) or (values.starts_at_zero and len(columns) > 2)
    return not (sample.dominates(column, columns) or (is_odd and values.is_distinct))


def _is_scan(sample: FirstRows, columns: list[int]) -> bool:
    """Three fractional columns, and then whole numbers such as colours, or a unit normal."""
    if not 3 < len(columns) <= 16 or sample.size < 2:
        return False
    position, rest = ([sample.column(c) for c in part] for part in (columns[:3], columns[3:]))
    if any(values.is_whole for values in position[:2]):
        return False
    for normal in (rest[:3], rest[-3:]):
        is_complete = [values.size for values in normal] == [sample.size] * 3
        if is_complete and np.allclose(sum(each.values**2 for each in normal), 1, atol=0.01):
            return True
    whole = [values for values in rest if values.is_whole]
    is_enough = len(whole) >= (len(rest) if sample.size < FEW else min(3, len(rest) / 2))
    return is_enough and any(values.span for values in whole)


def _channels(
    table: Table, sample: FirstRows, columns: list[int]
) -> tuple[list[int], dict[int, str]]:
    """A cytometer's measured channels: not its clocks, counters and pulse shapes."""
    names, doubts = sample.names, {}
    clocks = {c for c in columns if _TIME.intersection(sample.words[c])}
    for column in clocks:  # a time of flight or of decay is measured
        values = sample.column(column)
        if names[column] not in _TIME and values.span and not (values.trends or values.is_even):
            doubts[column] = "is named like a clock but does not run as one"
    clocks -= set(doubts)
    clocks |= {
        c for c in columns if sample.words[c][:1] == ["event"] and not sample.column(c).falls
    }
    unknown = [
        column
        for column in columns
        if column not in clocks
        and not _INSTRUMENT.fullmatch(names[column])
        and not _DETECTOR.fullmatch(names[column])
    ]
    doubts |= {c: _NAMED for c in unknown if _named_doubt(sample, c, columns) == _NAMED}
    for column in sample.patterned.intersection(unknown):
        if not (values := sample.column(column)).span:
            if values.size >= FEW and values.is_whole and values.low > 1:  # 1 is a log scale's zero
                doubts[column] = _CONSTANT
        elif (is_clock := _keeps_time(sample, column, columns)) is None:
            doubts[column] = _CLOCK
        elif is_clock:
            clocks.add(column)
    clocks |= {c for c in unknown for k in clocks & {c - 1, c + 1} if _is_word_of(sample, c, k)}
    measured = [c for c in columns if c not in clocks and not _INSTRUMENT.fullmatch(names[c])]
    return measured, {column: doubts[column] for column in measured if column in doubts}


def _keeps_time(sample: FirstRows, column: int, columns: list[int]) -> bool | None:
    """Whether a channel is a clock or a counter; None if that is in doubt."""
    values = sample.column(column)
    if values.is_sorted and values.size >= 3 and sample.dominates(column, columns):
        return True if values.is_even else None
    if all(other.is_sorted for other in sample.others(column, columns)):
        return False
    if _counts(sample, column, columns, True) or (values.trends and values.is_even):
        return True
    is_ordered = (values.trends or values.is_sorted) and len(values.levels) >= 5
    return None if is_ordered or sample.is_remote(column, columns) else False


def _is_word_of(sample: FirstRows, column: int, clock: int) -> bool:
    """Whether it holds the other half of the clock beside it: one may stand, one wrap fast."""
    values, other = sample.column(column), sample.column(clock)
    if values.wraps_with(other) or other.wraps_with(values):
        return True
    name, its = (re.sub(r"\d", "", sample.names[each]) for each in (column, clock))
    return name != its and SequenceMatcher(None, name, its).ratio() >= 0.6
