"""Reading a large set a part at a time, and the first pass over it: its weight and a sample."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dasksim.cells.kernels.cells import cityblock_from
from dasksim.cells.space import rows_of_block
from dasksim.core.block import Array, Block, join_blocks
from dasksim.core.cancel import checkpoint
from dasksim.errors import InputError
from dasksim.metrics import Metric

#: ``call(function, *args)`` runs a function now, or adds it to a graph and returns a reference.
#: Passes are written once against it. References may be arguments, alone or in a list.
Call: TypeAlias = Callable[..., Any]
Output = TypeVar("Output")

_FEWEST_ROWS = 2**17
_MOST_VALUES = 3 * 2**20
_USUAL_PARTS = 8
_FAN_IN = 3


def now(function: Callable[..., Any], *args: Any) -> Any:
    """The `Call` that needs no scheduler."""
    checkpoint()
    return function(*args)


def skippable(function: Callable[..., Output]) -> Callable[..., Output | None]:
    """A task that gives None at once if any argument is None.

    A graph is built before any point is read, so it has tasks for work that turns out needless.
    """

    @wraps(function)
    def task(*args: Any) -> Output | None:
        return None if any(each is None for each in args) else function(*args)

    return task


@skippable
def item(values: Sequence[Any], index: int) -> Any:
    """One of the things that a task gave, as a result that can be held and sent alone."""
    return values[index]


def fold(call: Call, combine: Callable[[list[Any]], Any], values: Sequence[Any]) -> Any:
    """Combine values a few at a time, so that no task holds them all."""
    while len(values) > 1:
        starts = range(0, len(values), _FAN_IN)
        values = [call(combine, list(values[start : start + _FAN_IN])) for start in starts]
    return values[0]


def smallest_part(dims: int) -> int:
    """A set with no more points than this has one part."""
    return min(_FEWEST_ROWS, max(1, _MOST_VALUES // dims))


def part_rows(count: int, dims: int) -> list[range]:
    """A set's parts. They follow from its shape alone, so that no result depends on its chunks."""
    most = min(max(_FEWEST_ROWS, -(-count // _USUAL_PARTS)), max(1, _MOST_VALUES // dims))
    parts = -(-count // most)
    return [range(count * k // parts, count * (k + 1) // parts) for k in range(parts)]


@dataclass(frozen=True)
class SetPart:
    """Some rows of one set, read only if they turn out to be needed."""

    number: int
    read: Callable[[], Block]

    @classmethod
    def holding(cls, number: int, block: Block) -> "SetPart":
        return cls(number, lambda: block)

    def load(self, metric: Metric) -> tuple[Array, Array, Array]:
        """The coordinates, rows and weights of the points that have any weight."""
        block = self.read()
        weights = block.weights_or_ones()
        return _with_weight(block.points, rows_of_block(metric, block), weights)


def parts_of(block: Block, index: int) -> list[SetPart]:
    """The parts of one set of a block."""
    span, name = block.span(index), block.names[index : index + 1]
    points, weights = block.points[span], None if block.weights is None else block.weights[span]
    parts = []
    for number, rows in enumerate(part_rows(*points.shape)):
        run = slice(rows.start, rows.stop)
        share = None if weights is None else weights[run]
        parts.append(
            SetPart.holding(number, Block.of(points[run], share, np.array([0, len(rows)]), name))
        )
    return parts


def as_one_set(parts: Sequence[Block]) -> Block:
    """Parts of a set, end to end."""
    whole = join_blocks(parts)
    return replace(whole, offsets=whole.offsets[[0, -1]], names=whole.names[:1])


class WeightedSample(NamedTuple):
    """Points that stand for a part or a set: coordinates, rows, and shares that sum to 1."""

    points: Array
    rows: Array
    mass: Array


class SetTotals(NamedTuple):
    """What a pass over a set must know of the whole.

    Attributes
    ----------
    heaviest : the largest weight
    by_part : for each part, the sum of its weights over ``heaviest``
    largest : a bound on the size of any value in the set's rows
    checksums : of each part, to tell that every pass sees the same points
    """

    heaviest: float
    by_part: Array
    largest: float
    checksums: tuple[int, ...]

    def load(self, part: SetPart, metric: Metric) -> tuple[Array, Array, Array]:
        """The coordinates and rows of a part's points, and their positive shares of the set."""
        points, rows, weights = part.load(metric)
        if _checksum(points, weights) != self.checksums[part.number]:
            raise InputError(
                "a large set gave other points when it was read again. Its store is being "
                "rewritten, or its Dask graph is random with no seed: persist or store it first"
            )
        return _with_weight(points, rows, weights / self.heaviest / self.by_part.sum())


def _with_weight(points: Array, rows: Array, weights: Array) -> tuple[Array, Array, Array]:
    if weights.all():
        return points, rows, weights
    held = weights > 0
    return points[held], rows[held], weights[held]


def _checksum(points: Array, weights: Array) -> int:
    """A cheap hash of the values, whatever their dtype; every 64th row also counts by its place."""
    words = (np.ascontiguousarray(each, np.float64).view(np.uint64) for each in (points, weights))
    return sum(int(each.sum()) + zlib.crc32(each[::64].tobytes()) for each in words)


class Survey(NamedTuple):
    totals: SetTotals
    sample: WeightedSample


def survey_part(part: SetPart, metric: Metric, fraction: float, seed: int) -> Survey:
    """Weigh a part, and sample about a ``fraction`` of its points."""
    points, rows, weights = part.load(metric)
    checksums = (_checksum(points, weights),)
    if not len(rows):
        return Survey(
            SetTotals(0.0, np.zeros(1), 0.0, checksums), WeightedSample(points, rows, weights)
        )
    heaviest = float(weights.max())
    mass = weights / heaviest
    total = mass.sum()
    mass = np.maximum(mass / total, np.finfo(float).tiny)
    if fraction >= 1:
        largest, sample = np.abs(rows).max(), WeightedSample(points, rows, mass)
    else:
        random = np.random.default_rng([seed, part.number])
        picks, mass, largest = draw_sample(rows, mass, int(np.ceil(fraction * len(rows))), random)
        sample = WeightedSample(points.take(picks, axis=0), rows.take(picks, axis=0), mass)
    return Survey(SetTotals(heaviest, np.array([total]), float(largest), checksums), sample)


def draw_sample(
    rows: Array, mass: Array, size: int, random: np.random.Generator
) -> tuple[Array, Array, float]:
    """A stratified sample that also favours light and outlying points, of masses that sum to 1.

    Returns the picks, their fair shares, and a bound on the size of any value in the rows.
    """
    pivot = np.median(rows[:: len(rows) // 64 + 1], axis=0)
    reach = cityblock_from(rows, pivot)
    odds = mass * reach
    odds *= 0.5 / max(odds.sum(), np.finfo(float).tiny)
    odds += mass
    odds += 0.5 / len(mass)
    ends = np.cumsum(odds)
    marks = (np.arange(size) + random.random(size)) * (ends[-1] / size)
    hits = np.searchsorted(ends[:-1], marks)
    firsts = np.flatnonzero(np.diff(hits, prepend=-1))
    shares = np.add.reduceat(mass[hits] / odds[hits], firsts)
    return hits[firsts], shares / shares.sum(), np.abs(pivot).max() + reach.max()


def join_totals(parts: Sequence[SetTotals], title: str) -> SetTotals:
    """The totals of a set from those of its parts."""
    if not (heaviest := max(part.heaviest for part in parts)):
        raise InputError(f"{title} has zero total weight: at least one weight must be positive")
    by_part = np.concatenate([part.by_part * (part.heaviest / heaviest) for part in parts])
    largest = max(part.largest for part in parts)
    return SetTotals(heaviest, by_part, largest, tuple(part.checksums[0] for part in parts))


def join_surveys(parts: Sequence[Survey], title: str) -> Survey:
    """The survey of a set from those of its parts."""
    totals = join_totals([part.totals for part in parts], title)
    if len(parts) == 1:
        return parts[0]
    shares = totals.by_part / totals.by_part.sum()
    return Survey(totals, pool([part.sample for part in parts], shares))


def pool(samples: Sequence[WeightedSample], shares: Sequence[float] | Array) -> WeightedSample:
    """Several samples as one, in which each has a given share."""
    points, rows, masses = zip(*samples, strict=True)
    mass = np.concatenate([each * share for each, share in zip(masses, shares, strict=True)])
    return WeightedSample(
        np.concatenate(points), np.concatenate(rows), np.maximum(mass, np.finfo(float).tiny)
    )
