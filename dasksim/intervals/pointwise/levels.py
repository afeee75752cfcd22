"""A set at several sizes, each sorted into cells so that a search can skip most of it."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.kernels.cells import group_by, most_central
from dasksim.cells.survey import Call, skippable
from dasksim.cells.tree import TreeBuilder
from dasksim.core.block import Array, offsets_of
from dasksim.intervals.kernels.partners import cell_means, first_equals
from dasksim.intervals.pointwise.costs import SQUARES, PointCosts

#: Each level has this many times fewer points than the last, down to one that is solved exactly.
THINNING, COARSEST = 4, 1200
_CELLS_A_ROOT = (
    1.5  # times the square root of the points: a search scans all centres, and few cells
)
_LLOYD_ROUNDS, _FITTED_A_CELL = 3, 24
_SPREAD_FROM = 16  # members of a cell
SHARD_POINTS, _MOST_SHARDS = 320_000, 64
_LARGEST_CELL, _MANY_CELLS = 400, 800
_PILOT_ROWS = 256
_CACHE_BYTES = 2**27


class CellOrder(NamedTuple):
    """Some of a set's rows, their masses, and where each cell's rows start."""

    picks: Array
    mass: Array
    starts: Array


class Shard(NamedTuple):
    """Some whole cells of a level: stored rows, their masses, and where each cell's rows start."""

    rows: Array
    mass: Array
    starts: Array

    @classmethod
    def cut(cls, rows: Array, order: CellOrder, count: int) -> "list[Shard]":
        """A level as ``count`` shards of about equal size."""
        cuts = np.searchsorted(order.starts, np.arange(count + 1) * len(order.picks) // count)
        shards = []
        for first, last in pairwise(cuts):
            starts = order.starts[first : last + 1]
            run = slice(starts[0], starts[-1])
            shards.append(
                cls(rows.take(order.picks[run], axis=0), order.mass[run], starts - starts[0])
            )
        return shards


class Directory(NamedTuple):
    """What a search must know of a whole level.

    Attributes
    ----------
    centres, spreads : of each cell; a spread is the mean cost from a member to the centre
    starts : of each cell, among all the rows
    groups : of many cells: their order, where each group starts, and its centre
    shards : the first cell of each shard, and then the number of cells
    pilot, shares : a few rows, and the share of the level that each stands for
    """

    centres: Array
    spreads: Array
    starts: Array
    groups: tuple[Array, Array, Array] | None
    shards: Array
    pilot: Array
    shares: Array

    @property
    def firsts(self) -> Array:
        """The first row of each shard, and then the number of rows."""
        firsts: Array = self.starts[self.shards]
        return firsts


class Level(NamedTuple):
    """A set at one size, as what a `Call` returns for each `Shard` and for their `Directory`."""

    shards: list[Any]
    directory: Any

    @classmethod
    def of(cls, call: Call, costs: Any, shards: list[Any]) -> "Level":
        outlines = [call(_outline, costs, shard, len(shards)) for shard in shards]
        return cls(shards, call(_directory, costs, outlines))

    def unless_skipped(self, call: Call, wanted: Any) -> "Level":
        """The same, but empty if ``wanted`` is None: even a skipped task loads its inputs."""
        return Level([call(if_wanted, wanted, shard) for shard in self.shards], self.directory)


@skippable
def if_wanted(wanted: object, value: Any) -> Any:
    return value


@skippable
def _outline(costs: PointCosts, shard: Shard, shards: int) -> tuple[Array, ...]:
    rows, mass, starts = shard
    centres, sizes = cell_means(rows, np.arange(len(rows)), starts), np.diff(starts)
    if not len(rows):
        return centres, mass, sizes, rows, mass
    if not costs.space.metric.affine and costs.formula is None:
        centres = rows[most_central(rows, starts[:-1], starts[1:], centres)]
    members = starts[:-1, None] + np.arange(_SPREAD_FROM) * sizes[:, None] // _SPREAD_FROM
    gaps = costs.between(rows[members.ravel()], np.repeat(centres, _SPREAD_FROM, axis=0))
    picks, shares = evenly(mass, -(-_PILOT_ROWS // shards), np.random.default_rng(0))
    return (
        centres,
        gaps.reshape(members.shape).mean(axis=1),
        sizes,
        rows[picks],
        shares * mass.sum(),
    )


@skippable
def _directory(costs: PointCosts, outlines: list[tuple[Array, ...]]) -> Directory:
    centres, spreads, sizes, pilot, mass = map(np.concatenate, zip(*outlines, strict=True))
    shards = offsets_of(np.array([len(outline[0]) for outline in outlines]))
    groups = None
    if len(centres) > _MANY_CELLS and costs.formula is not None:
        order, starts = _sort_into_cells(centres, np.random.default_rng(0))
        groups = order, starts, cell_means(centres, order, starts)
    return Directory(centres, spreads, offsets_of(sizes), groups, shards, pilot, mass / mass.sum())


def shard_counts(points: int) -> list[int]:
    """For each level of a set, the finest first, how many shards it has."""
    sizes = (points // THINNING**level for level in range(level_count(points)))
    return [
        min(2 ** math.ceil(math.log2(size / SHARD_POINTS)), _MOST_SHARDS)
        if size > SHARD_POINTS
        else 1
        for size in sizes
    ]


def level_count(points: int) -> int:
    return 1 if points <= COARSEST else 1 + level_count(points // THINNING)


def cell_orders(rows: Array, mass: Array, count: int, seed: int) -> list[CellOrder]:
    """``count`` levels of a set, the finest first. No other set has a say in them."""
    random = np.random.default_rng(seed)
    picks, mass = merged(rows, mass)
    guide = _centred(rows, picks, mass)
    orders, places = list[CellOrder](), np.arange(len(picks))
    while True:
        order, starts = _sort_into_cells(guide, random)
        guide, places, mass = guide.take(order, axis=0), places[order], mass[order]
        orders.append(CellOrder(picks[places], mass, starts))
        size = len(rows) // THINNING ** len(orders)
        while len(orders) < count and len(mass) <= size:
            orders.append(orders[-1])
            size //= THINNING
        if len(orders) == count:
            return orders
        kept, mass = _thinned(guide, mass, max(size, 1), random)
        guide, places = guide.take(kept, axis=0), places[kept]


def shard_of(rows: Array, mass: Array, size: int, shards: int, seed: int) -> Shard:
    """One of a level's ``shards``, from some rows: or from a sample of ``size`` of them."""
    if not len(rows):
        return Shard(rows, mass, np.zeros(1, np.int64))
    random, (picks, mass) = np.random.default_rng(seed), merged(rows, mass)
    guide = _centred(rows, picks, mass)
    if size < len(picks):
        kept, mass = _thinned(guide, mass, size, random)
        guide, picks = guide.take(kept, axis=0), picks[kept]
    order, starts = _sort_into_cells(guide, random, shards)
    return Shard(rows.take(picks[order], axis=0), mass[order], starts)


def merged(rows: Array, mass: Array) -> tuple[Array, Array]:
    """One of each group of equal rows, and the group's mass."""
    firsts = first_equals(rows.view(np.uint32))
    picks = np.flatnonzero(firsts == np.arange(len(rows))).astype(np.int32)
    return picks, mass if len(picks) == len(rows) else np.bincount(firsts, mass)[picks]


def evenly(mass: Array, size: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Places at ``size`` equal steps of mass, and the share of the steps that each took."""
    ends = np.cumsum(mass)
    hits = np.searchsorted(ends[:-1], (np.arange(size) + random.random()) * (ends[-1] / size))
    firsts = np.flatnonzero(np.diff(hits, prepend=-1))
    return hits[firsts], np.diff(firsts, append=size) / size


def _centred(rows: Array, picks: Array, mass: Array) -> Array:
    """The picked rows in float32, about their median and of a size whose squares fit."""
    some = picks[evenly(mass, 255, np.random.default_rng(0))[0]]
    median = np.median(rows[some], axis=0)
    largest = max(float(rows.max()), -float(rows.min()), 1e-300)
    guide, step = np.empty((len(picks), rows.shape[1]), np.float32), 2**18 // rows.shape[1] + 1
    for start in range(0, len(picks), step):
        gaps = rows.take(picks[start : start + step], axis=0) - median
        guide[start : start + step] = np.ldexp(gaps, 50 - np.frexp(largest)[1])
    return guide


def _thinned(
    guide: Array, mass: Array, size: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """A sample in which each cell keeps its mass. Costly outlying points are favoured."""
    reach = np.sqrt(np.einsum("ij,ij->i", guide, guide))
    favour = np.maximum(reach / (2 * (mass @ reach) / mass.sum() or 1), 1)
    kept, shares = evenly(mass * favour, size, random)
    shares /= favour[kept]
    return kept, shares * (mass.sum() / shares.sum())


def _sort_into_cells(
    guide: Array, random: np.random.Generator, shards: int = 1
) -> tuple[Array, Array]:
    """k-means, with neighbouring cells kept close in memory."""
    count = min(math.ceil(_CELLS_A_ROOT * (len(guide) / shards) ** 0.5), len(guide))
    count = max(count, len(guide) // _LARGEST_CELL)
    fitted = guide[
        random.choice(len(guide), min(len(guide), _FITTED_A_CELL * count), replace=False)
    ]
    centres = fitted[:count]
    for _ in range(_LLOYD_ROUNDS):
        centres = cell_means(fitted, *_by_nearest(fitted, centres))
    builder = TreeBuilder(centres, np.ones(len(centres)), len(centres), 0).grow()
    return _by_nearest(guide, centres[builder.nodes.order])


def _by_nearest(guide: Array, centres: Array) -> tuple[Array, Array]:
    nearest = SQUARES.best_of_all(guide, centres, np.zeros(len(centres)), 1).columns
    order, starts = group_by(nearest.ravel(), len(centres))
    return order, np.unique(starts)


class OrderCache:
    """The `cell_orders` of the sets that a job used last, so that its pairs can share them.

    It pickles empty, so each process has its own.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries = OrderedDict[Hashable, tuple[Any, list[CellOrder]]]()

    def __reduce__(self) -> tuple[Any, ...]:
        return OrderCache, ()

    def get(self, key: Hashable, make: Callable[[], list[CellOrder]]) -> list[CellOrder]:
        with self._lock:
            lock, orders = self._entries.setdefault(key, (threading.Lock(), []))
            self._entries.move_to_end(key)
            held = [len(each[0].picks) * 16 if each else 0 for _, each in self._entries.values()]
            while sum(held) > _CACHE_BYTES and len(held) > 1:
                self._entries.popitem(last=False)
                del held[0]
        with lock:
            orders[:] = orders or make()
        return orders
