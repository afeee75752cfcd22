"""The events of an FCS file as a table, on a linear scale and compensated if that is asked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array, counted
from dasksim.core.names import match
from dasksim.errors import InputError
from dasksim.io.fcs.segments import DataSet, data_sets
from dasksim.io.headers import told_apart
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import batch_rows, typed_table

_SPILLOVER = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER")
#: The values of FCS 3.2's $PnTYPE that do not measure the cell.
_BOOKKEEPING = ("time", "index", "classification")
_WIDTHS = {"I": range(8, 65, 8), "F": (32,), "D": (64,), "A": range(1, 65)}


class _Channel(NamedTuple):
    """How one parameter is stored: ``size`` bytes of ``kind`` at ``offset`` in each event."""

    kind: str
    offset: int
    size: int
    order: str
    range: float
    decades: float
    at_zero: float
    gain: float

    def linear(self, events: Array) -> Array:
        """Its values in (n, width) bytes, with log amplification and gain undone."""
        values = self._stored(events[:, self.offset : self.offset + self.size]).astype(np.float64)
        if self.decades:
            values = 10 ** (self.decades * values / self.range) * self.at_zero
        return values if self.gain == 1 else values / self.gain

    def _stored(self, raw: Array) -> Array:
        if self.kind != "I":
            code = "S" if self.kind == "A" else f"{self.order}f"
            return raw.view(f"{code}{self.size}")[:, 0]
        if self.size not in (1, 2, 4, 8):
            spare = 8 - self.size
            raw = np.pad(raw, ((0, 0), (0, spare) if self.order == "<" else (spare, 0)))
        values: Array = raw.view(f"{self.order}u{raw.shape[1]}")[:, 0]
        if 1 < self.range < 256**self.size:  # the bits above the range are flags
            values = values & (2 ** math.ceil(math.log2(self.range)) - 1)
        return values


def open_fcs(path: Path, options: Options) -> tuple[list[Table], str]:
    """A table for each sample in the file, and what the user should know of that choice."""
    found, note = data_sets(str(path), path.read_bytes()), ""
    if options.dataset is not None:
        if options.dataset > len(found):
            raise InputError(
                f"{path} has {counted(len(found), 'data set')}, so none is number {options.dataset}"
            )
        found = [found[options.dataset - 1]]
    elif len(found) == 2 and _are_one_sample(*found):
        note = "the first of 2 data sets of the same events is read; --dataset 2 reads the other"
        found = found[:1]
    elif len(found) > 1:
        note = f"each of {len(found):,} data sets is a set; --dataset N reads only one"
        found = [replace(each, title=f"{path}, data set {n}") for n, each in enumerate(found, 1)]
    elif found[0].keywords.get("$NEXTDATA", "0").strip("0"):
        note = "it points to a further data set, which is missing"
    return [_table(each, options.compensate) for each in found], note


def _are_one_sample(first: DataSet, second: DataSet) -> bool:
    """Coulter's software saves the events twice: as they were displayed, and as they were taken."""
    same_count = first.keywords.get("$TOT", "").lstrip("0") == str(second.number("$TOT"))
    return first.version == "2.0" != second.version and same_count


def _table(data: DataSet, compensate: bool) -> Table:
    keywords = data.keywords
    if keywords.get("$MODE", "L").upper() != "L":
        raise InputError(f"{data.title} holds histograms ($MODE), not a list of events")
    channels = _channels(data)
    numbers, width = range(1, len(channels) + 1), sum(channel.size for channel in channels)
    events = np.frombuffer(data.events(width), np.uint8).reshape(-1, width)
    markers = [keywords.get(f"$P{n}S", "") for n in numbers]
    names = told_apart([keywords.get(f"$P{n}N") or markers[n - 1] or f"P{n}" for n in numbers])
    mixed, unmixing = _unmixing(data, names, markers) if compensate else ([], np.empty((0, 0)))

    def chunks(columns: list[int]) -> Iterator[Array]:
        step = batch_rows(16 * len(channels))  # few enough events to stay in the cache
        places = [place for place, column in enumerate(columns) if column in mixed]
        weights = unmixing[:, [mixed.index(columns[place]) for place in places]]
        for start in range(0, len(events), step):
            part = events[start : start + step]
            values = _linear(part, channels, columns)
            if places:
                values[:, places] = _linear(part, channels, mixed) @ weights
            yield values.T

    kinds = [keywords.get(f"$P{n}TYPE", "").lower() for n in numbers]
    measured = [column for column, kind in enumerate(kinds) if kind not in _BOOKKEEPING]
    return typed_table(data.title, names, chunks, measured, cytometry=True, aliases=markers)


def _linear(events: Array, channels: list[_Channel], columns: list[int]) -> Array:
    """Some channels of (n, width) bytes, as (n, len(columns)) numbers."""
    kind, _, size, order, *_ = channels[0]
    if kind not in "FD" or any(channel.kind != kind for channel in channels):
        return np.array([channels[column].linear(events) for column in columns]).T
    # The usual case, all floats, is quicker a row at a time.
    values: Array = events.view(f"{order}f{size}").take(columns, axis=1).astype(np.float64)
    if (gains := [channels[column].gain for column in columns]) != [1] * len(gains):
        values /= gains
    return values


def _channels(data: DataSet) -> list[_Channel]:
    order, channels, offset = _byte_order(data), [], 0
    for number in range(1, max(1, data.number("$PAR")) + 1):
        channels.append(_channel(data, f"$P{number}", offset, order))
        offset += channels[-1].size
    return channels


def _channel(data: DataSet, prefix: str, offset: int, order: str) -> _Channel:
    get = data.keywords.get
    kind, bits = get(f"{prefix}DATATYPE", get("$DATATYPE", "")).upper(), get(f"{prefix}B")
    if bits == "*" or data.number(f"{prefix}B") not in _WIDTHS.get(kind, ()):
        raise InputError(
            f"{data.title} has values of type {kind!r} and width {bits} ({prefix}B), which "
            "cannot be read; export it as FCS 3.1"
        )
    size = data.number(f"{prefix}B") // (1 if kind == "A" else 8)
    limit = _positive(get(f"{prefix}R"))
    decades, _, at_zero = get(f"{prefix}E", "").partition(",")
    if kind in "FD":  # always linear, whatever $PnE was copied from the original file
        decades = ""
    if _positive(decades) and not limit:
        raise InputError(
            f"{data.title}: {prefix}E says that a channel is logarithmic, which cannot be undone "
            f"as its range {prefix}R is {get(f'{prefix}R')!r}; export the file again"
        )
    gain = _positive(get(f"{prefix}G")) or 1
    if get(f"{prefix}N", "").lower() == "time":  # in seconds
        gain = 1 / (_positive(get("$TIMESTEP")) or 1)
    logarithmic = _positive(decades), _positive(at_zero) or 1
    return _Channel(kind, offset, size, order, limit, *logarithmic, gain)


def _positive(text: str | None) -> float:
    """A positive number, or 0 for anything else."""
    try:
        return value if 0 < (value := float(text or 0)) < math.inf else 0
    except ValueError:
        return 0


def _byte_order(data: DataSet) -> str:
    places = data.keywords.get("$BYTEORD", "").replace(" ", "").split(",")
    rising = [str(place) for place in range(1, len(places) + 1)]
    if places not in (rising, rising[::-1]):
        raise InputError(
            f"{data.title} has the byte order {','.join(places)!r:.40} ($BYTEORD), which cannot "
            "be read; export it as FCS 3.1"
        )
    return "<" if places == rising else ">"


def _unmixing(data: DataSet, names: list[str], markers: list[str]) -> tuple[list[int], Array]:
    """The channels that spill into each other, and the matrix that parts a row of them."""
    keyword = next((key for key in _SPILLOVER if data.keywords.get(key, "0") != "0"), None)
    advice = "; if it is compensated already or needs no compensation, read it without"
    if keyword is None:
        raise InputError(f"{data.title} has no spillover matrix ($SPILLOVER or SPILL){advice}")
    first, *cells = (cell.strip() for cell in data.keywords[keyword].rstrip(",").split(","))
    try:
        if len(cells) != (size := int(first)) * (size + 1):
            raise ValueError(f"{size} channels need as many names and {size**2:,} numbers")
        spillover = np.array(cells[size:], np.float64).reshape(size, size)
        if not np.linalg.cond(spillover) < 1e12:
            raise ValueError("it has no inverse")
    except ValueError as error:
        raise InputError(f"{data.title}: its {keyword} is no spillover matrix: {error}") from None
    rows = cells[:size]
    if all(row.isdecimal() and row not in names for row in rows):  # the channels' numbers
        names, markers = [str(number) for number in range(1, len(names) + 1)], []
    advice = f". {keyword} names it{advice}"
    mixed = match(rows, names, data.title, "channel", aliases=markers, advice=advice)
    if len(set(mixed)) < size:
        raise InputError(f"{data.title}: its {keyword} names a channel twice")
    # Row i of the matrix is how dye i shows in each channel: observed = true @ spillover.
    return mixed, np.linalg.inv(spillover)
