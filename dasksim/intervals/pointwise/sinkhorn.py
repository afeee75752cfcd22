"""Potentials and a feasible plan on the arcs between points and their best partners.

Each shard of the rows holds its own arcs. It runs Sinkhorn's iteration as if the other shards sent
each column what they last did, and then all add up what they send.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.kernels.cells import group_by
from dasksim.cells.survey import Call, item, skippable
from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.intervals.kernels import plans
from dasksim.intervals.pointwise.costs import Partners, joined
from dasksim.intervals.pointwise.duality import Priced
from dasksim.intervals.pointwise.levels import Directory, Level, Shard
from dasksim.intervals.pointwise.search import Aim, Found, Probing, end_to_end

# The first regularisation, as a share of the gap between a point's first and fifth partners.
_FIRST_EPSILON = 0.3
_FEWEST_STEPS, _MOST_STEPS = 2, 6  # each halves the regularisation
# A potential may rise by this share of the gap between the point's first and last partners. Much
# further, and arcs that are not listed would be cheaper.
_HEADROOM = 0.8


class Unplaced(NamedTuple):
    """Stored rows, and the mass that a plan has left on them."""

    rows: Array
    mass: Array


class Balanced(NamedTuple):
    """What a `Call` returns for the schedule, each shard's arcs and state, and the columns."""

    schedule: Any
    arcs: list[Any]
    states: list[Any]
    columns: Any


class Placed(NamedTuple):
    """What a `Call` returns for each shard: a plan's cost, and what it leaves `Unplaced`."""

    costs: list[Any]
    rows: list[Any]
    columns: list[Any]


class _Schedule(NamedTuple):
    """The regularisations, the sweeps at each, and what masses are multiplied by to be near 1."""

    epsilons: list[np.float32]
    sweeps: int
    rows: int


class _Masses(NamedTuple):
    """Masses in float32, potentials to start from, and the most that those may become."""

    mass: Array
    start: Array
    ceilings: Array


class _Inbound(NamedTuple):
    """The arcs that columns found to the rows of a shard."""

    rows: Array
    columns: Array
    costs: Array


class _ShardArcs(NamedTuple):
    """A shard's arcs as `plans` takes them, its columns' numbers in their level, and both ends."""

    arcs: tuple[Array, Array, Array]
    names: Array
    rows: _Masses
    columns: _Masses


class _Sent(NamedTuple):
    """A shard's potentials, and the share of each of its columns that they would fill."""

    f: Array
    names: Array
    fills: Array


class _Received(NamedTuple):
    """The columns' new potentials, and the sum of the shards' fills under the old."""

    g: Array
    fills: Array


def balance(
    call: Call,
    aim: Any,
    levels: tuple[Level, Level],
    across: Found,
    back: Found,
    effort: tuple[float, int],
) -> Balanced:
    """Sinkhorn's iteration on the arcs of two searches, one each way.

    ``effort`` is the last regularisation as a share of the aim, and the sweeps at each.
    """
    x, y = levels
    schedule = call(_schedule, aim, across.probing, back.probing, *effort)
    pairs = list(zip(y.shards, back.partners, strict=True))
    ends = call(_all_columns, schedule, [call(_columns, schedule, *pair) for pair in pairs])
    dealt = [
        call(_deal, back.probing, back.potentials, y.directory, k, found)
        for k, found in enumerate(back.partners)
    ]
    arcs = []
    for k, pair in enumerate(zip(x.shards, across.partners, strict=True)):
        inbound = [call(item, each, k) for each in dealt]
        arcs.append(call(_arcs, schedule, ends, across.potentials, *pair, inbound))
    states, columns = [()] * len(arcs), call(_start, ends)
    # Shards first learn their shares of the columns, and meet again before the last regularisation.
    for steps in (slice(1), slice(-1), slice(-1, None))[len(arcs) == 1 :]:
        states = [
            call(_sweep, schedule, steps, *pair, columns) for pair in zip(arcs, states, strict=True)
        ]
        columns = call(_receive, schedule, steps, ends, columns, states)
    return Balanced(schedule, arcs, states, columns)


def row_potentials(call: Call, balanced: Balanced) -> Any:
    return call(end_to_end, balanced.schedule, [call(item, each, 0) for each in balanced.states])


def rounded(call: Call, balanced: Balanced, x: Level, y: Level) -> tuple[Placed, list[list[Any]]]:
    """A feasible plan for most of the mass, and both sets as `Priced` shards."""
    schedule, columns = balanced.schedule, balanced.columns
    inputs = zip(balanced.arcs, balanced.states, x.shards, strict=True)
    placed = [call(_place, schedule, columns, *each) for each in inputs]
    costs, rows, unfilled, xs = ([call(item, each, k) for each in placed] for k in range(4))
    g, shards = call(item, columns, 0), list(enumerate(y.shards))
    left = [call(_unfilled, schedule, y.directory, *shard, unfilled) for shard in shards]
    ys = [call(_priced, g, y.directory, *shard) for shard in shards]
    return Placed(costs, rows, left), [xs, ys]


@skippable
def _schedule(aim: Aim, across: Probing, back: Probing, finest: float, sweeps: int) -> _Schedule:
    finest = max(finest * aim.width, 1e-30)
    epsilon = _FIRST_EPSILON * max(across.gap, back.gap, 1e-2 * finest)
    steps = min(max(1 + math.ceil(math.log2(epsilon / finest)), _FEWEST_STEPS), _MOST_STEPS)
    epsilons = [np.float32(epsilon / 2**step) for step in range(steps)]
    return _Schedule(epsilons, sweeps, int(back.directory.starts[-1]))


def _masses(schedule: _Schedule, mass: Array, found: Partners, start: Array) -> _Masses:
    room = np.float32(_HEADROOM) * (found.values[:, -1] - found.values[:, 0])
    ceilings = start + np.maximum(room, schedule.epsilons[0])
    return _Masses((mass * schedule.rows).astype(np.float32), start, ceilings)


@skippable
def _columns(schedule: _Schedule, shard: Shard, found: Partners) -> _Masses:
    return _masses(schedule, shard.mass, found, found.values[:, 0].copy())


@skippable
def _all_columns(schedule: _Schedule, parts: list[_Masses]) -> _Masses:
    return joined(parts)


@skippable
def _start(columns: _Masses) -> _Received:
    return _Received(columns.start, np.zeros(0, np.float32))


@skippable
def _deal(
    back: Probing, f: Array, columns: Directory, shard: int, found: Partners
) -> list[_Inbound]:
    """The arcs that a shard of the columns found, for each shard of the rows."""
    firsts, count = back.directory.firsts.astype(np.int32), found.columns.shape[1]
    rows, costs = found.columns.ravel(), plans.arc_costs(*found, f).ravel()
    names = np.repeat(np.arange(*columns.firsts[shard : shard + 2], dtype=np.int32), count)
    if len(firsts) == 2:
        return [_Inbound(rows, names, costs)]
    order, cuts = group_by(
        np.searchsorted(firsts[1:], rows, "right").astype(np.int32), len(firsts) - 1
    )
    runs = zip(np.split(order, cuts[1:-1]), firsts, strict=False)
    return [_Inbound(rows[run] - first, names[run], costs[run]) for run, first in runs]


@skippable
def _arcs(
    schedule: _Schedule,
    ends: _Masses,
    g: Array,
    shard: Shard,
    found: Partners,
    inbound: list[_Inbound],
) -> _ShardArcs:
    listed = found.columns, plans.arc_costs(*found, g)
    starts, targets, costs, names = plans.join_arcs(*listed, *joined(inbound), len(g))
    columns = _Masses(*(each[names] for each in ends))
    f = plans.row_minima(starts, targets, costs, columns.start)
    return _ShardArcs(
        (starts, targets, costs), names, _masses(schedule, shard.mass, found, f), columns
    )


def _gibbs(shard: _ShardArcs, f: Array, g: Array, epsilon: np.float32) -> Array:
    exponents = plans.exponents(*shard.arcs, f, g, 1 / float(epsilon))
    return np.exp(exponents, out=exponents)


@skippable
def _sweep(
    schedule: _Schedule,
    steps: slice,
    shard: _ShardArcs,
    before: _Sent | tuple[()],
    columns: _Received,
) -> _Sent:
    sides, agreed = (shard.rows, shard.columns), columns.g[shard.names]
    masses = tuple(np.maximum(side.mass, np.float32(1e-12)) for side in sides)
    f, g, outside = shard.rows.start, agreed, np.zeros_like(agreed)
    sweeps = [(2, False), *[(4, True)] * (schedule.sweeps // 4), (2, False)]
    if before:
        f, outside = before.f, 1 - before.fills / columns.fills[shard.names]
    elif steps == slice(1):
        sweeps = [(1, False)]
    for epsilon in schedule.epsilons[steps]:
        gibbs, scalings = _gibbs(shard, f, g, epsilon), (np.ones_like(f), np.ones_like(g))
        with np.errstate(over="ignore"):
            room = (
                (side.ceilings - now) / epsilon for side, now in zip(sides, (f, g), strict=True)
            )
            limits = tuple(np.exp(np.clip(each, -15, 15)) for each in room)
        for count, relaxed in sweeps:
            checkpoint()
            sums = plans.sinkhorn(
                *shard.arcs[:2], gibbs, masses, scalings, limits, outside, count, relaxed
            )
        del gibbs
        with np.errstate(over="ignore"):
            fills = np.exp(
                np.clip(np.log(sums + np.float32(1e-30)) + (agreed - g) / epsilon, -60, 60)
            )
        f, g = f + epsilon * np.log(scalings[0]), g + epsilon * np.log(scalings[1])
    return _Sent(f, shard.names, fills)


@skippable
def _receive(
    schedule: _Schedule, steps: slice, ends: _Masses, before: _Received, sent: list[_Sent]
) -> _Received:
    fills = np.zeros_like(before.g)
    for each in sent:
        fills[each.names] += each.fills
    g = np.log(fills)
    g *= -schedule.epsilons[steps][-1]
    g += before.g
    return _Received(np.minimum(g, ends.ceilings, out=g), fills)


@skippable
def _place(
    schedule: _Schedule, columns: _Received, arcs: _ShardArcs, sent: _Sent, shard: Shard
) -> tuple[float, Unplaced, tuple[Array, Array], Priced]:
    """Round a shard's plan. It may use the share of each column that it was last to fill."""
    g, shares = columns.g[arcs.names], sent.fills.astype(np.float64) / columns.fills[arcs.names]
    a, b = shard.mass.copy(), shares * arcs.columns.mass / schedule.rows
    gibbs = _gibbs(arcs, sent.f, g, schedule.epsilons[-1])
    cost = plans.round_plan(*arcs.arcs, gibbs, arcs.rows.mass, a, b)
    priced = Priced(shard.rows, shard.mass, plans.row_minima(*arcs.arcs, g))
    return cost, Unplaced(shard.rows[a > 0], a[a > 0]), (arcs.names[b > 0], b[b > 0]), priced


@skippable
def _unfilled(
    schedule: _Schedule,
    directory: Directory,
    number: int,
    shard: Shard,
    left: list[tuple[Array, Array]],
) -> Unplaced:
    first, mass = directory.firsts[number], np.zeros(len(shard.mass))
    for names, some in left:
        ours = (names >= first) & (names < first + len(mass))
        mass[names[ours] - first] += some[ours]
    return Unplaced(shard.rows[mass > 0], mass[mass > 0])


@skippable
def _priced(g: Array, directory: Directory, number: int, shard: Shard) -> Priced:
    return Priced(shard.rows, shard.mass, g[slice(*directory.firsts[number : number + 2])].copy())
