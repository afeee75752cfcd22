"""Potentials and a plan for two sets, from their coarsest levels to their finest.

The potentials of one level carry the long moves, so the next needs only each point's best partners
under them. Everything is written against a `Call`, and is skipped if the `Aim` is None.
"""

from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.survey import Call, item, now, skippable
from dasksim.core.block import Array
from dasksim.intervals.pointwise import sinkhorn
from dasksim.intervals.pointwise.costs import PointCosts, joined
from dasksim.intervals.pointwise.levels import SHARD_POINTS, Level, Shard, cell_orders, level_count
from dasksim.intervals.pointwise.search import Aim, Sharing, search, transform
from dasksim.intervals.pointwise.sinkhorn import Balanced, Placed, Unplaced

# Of the width that is aimed for: the mean loss to missed partners, the last regularisation, and
# what may be wasted on the mass that a sparse plan leaves over.
_LOSS, _EPSILON, _LEFTOVER = 0.45, 0.4, 0.06
_LIFT = 2.0  # times that loss, in carrying potentials to the next level
_PARTNERS = 12, 16  # of each point, in the first round and later
_SHARDS_A_LEFTOVER = 8
_DEEPEST = 4  # leftovers of leftovers


class Problem(NamedTuple):
    """Two sets as equally many levels, the finest first, and how each level's work is shared."""

    x: list[Level]
    y: list[Level]
    sharing: list[Sharing]

    @classmethod
    def of(cls, x: list[Level], y: list[Level], sharing: list[Sharing]) -> "Problem":
        """The smaller set stays whole while the other is refined."""
        x, y = (each[:1] * (len(sharing) - len(each)) + each for each in (x, y))
        return cls(x, y, sharing)


def descend(call: Call, aim: Any, problem: Problem) -> Any:
    """Potentials for the finest columns. There are at least two levels."""
    x, y, sharing = problem
    f, g = call(_coarsest_potentials, aim, *x[-1].shards, *y[-1].shards), None
    for level in reversed(range(len(sharing) - 1)):
        lifted = search(call, aim, y[level], x[level + 1], f, (4, _LIFT * _LOSS), sharing[level])
        g = transform(call, lifted)
        if level:
            if level >= min(2, len(sharing) - 2):  # cheap, and it mends the long moves
                g = call(item, refine(call, aim, problem, level, g).columns, 0)
            f = sinkhorn.row_potentials(call, refine(call, aim, problem, level, g))
    return g


def refine(call: Call, aim: Any, problem: Problem, level: int, g: Any, round_: int = 0) -> Balanced:
    """A search each way at one level, and Sinkhorn's iteration on what they find."""
    x, y, sharing = problem.x[level], problem.y[level], problem.sharing[level]
    laxity = 1.5 if level else 1.0
    wanted = _PARTNERS[min(round_, 1)], _LOSS * laxity
    across = search(call, aim, x, y, g, wanted, sharing)
    back = search(call, aim, y, x, transform(call, across), wanted, sharing)
    return sinkhorn.balance(call, aim, (x, y), across, back, (_EPSILON * laxity, 4 * 2**round_))


def plan_cost(call: Call, aim: Any, placed: Placed, depth: int = 0) -> Any:
    """The cost of a whole plan, from those of its shards and of what they leave over."""
    costs, x, y = placed
    groups = -(-max(len(x), len(y)) // _SHARDS_A_LEFTOVER)
    rest = [call(_leftover_cost, aim, x, y, group, groups, depth) for group in range(groups)]
    return call(_total, aim, costs + rest)


@skippable
def _total(aim: Aim, costs: list[float]) -> float:
    return sum(costs)


def _exact(costs: PointCosts, x: Shard, y: Shard) -> tuple[float, Array]:
    plan = costs.space.plan(x.rows.astype(float), x.mass, y.rows.astype(float), y.mass)
    return plan.cost * costs.factor * (1 + 1e-8), plan.potentials[0] * costs.factor


@skippable
def _coarsest_potentials(aim: Aim, x: Shard, y: Shard) -> Array:
    f = _exact(aim.costs, x, y)[1]
    centred: Array = (f - x.mass @ f / x.mass.sum()).astype(np.float32)
    return centred


@skippable
def _leftover_cost(
    aim: Aim, xs: list[Unplaced], ys: list[Unplaced], group: int, groups: int, depth: int
) -> float:
    """The cost of a plan for one of some groups of what was left over.

    It is solved as the sets were. What is too little to matter goes by way of the pivot.
    """
    costs, budget = aim.costs, _LEFTOVER * aim.width / groups
    x, y = (_group(side, group, groups) for side in (xs, ys))
    kept = [_weighty(costs, side, budget / 8) for side in (x, y)]
    moved = min(float(mass.sum()) for mass in kept)
    if depth == _DEEPEST or not moved:
        return costs.by_way_of_pivot(*x) + costs.by_way_of_pivot(*y)
    aim, strays, sides = Aim(costs, budget / moved), 0.0, []
    for (rows, mass), shares in zip((x, y), (each / each.sum() for each in kept), strict=True):
        strays += costs.by_way_of_pivot(rows, np.maximum(mass - moved * shares, 0))
        rows, shares = rows[shares > 0], shares[shares > 0]
        orders = cell_orders(rows, shares, level_count(len(rows)), 0)
        sides.append([Level.of(now, costs, Shard.cut(rows, order, 1)) for order in orders])
    problem = Problem.of(sides[0], sides[1], [Sharing()] * max(map(len, sides)))
    if len(problem.sharing) == 1:
        return strays + moved * _exact(costs, *problem.x[0].shards, *problem.y[0].shards)[0]
    balanced = refine(now, aim, problem, 0, descend(now, aim, problem))
    placed, _ = sinkhorn.rounded(now, balanced, problem.x[0], problem.y[0])
    return strays + moved * float(plan_cost(now, Aim(costs, 4 * aim.width), placed, depth + 1))


def _group(side: list[Unplaced], group: int, groups: int) -> Unplaced:
    """Every so-manyth point or, if they are few, a share of each."""
    if sum(len(each.mass) for each in side) < SHARD_POINTS // 4:
        rows, mass = joined(side)
        return Unplaced(rows, mass / groups)
    return joined([Unplaced(rows[group::groups], mass[group::groups]) for rows, mass in side])


def _weighty(costs: PointCosts, side: Unplaced, budget: float) -> Array:
    """The masses, but 0 for the slightest: together those cost at most ``budget`` to the pivot."""
    if not len(side.mass):
        return side.mass
    stakes = side.mass * costs.between(side.rows, costs.pivot) * 2 ** (costs.exponent - 1)
    stakes += side.mass * (stakes.sum() / side.mass.sum())  # the other side has as much to move
    order = np.argsort(stakes)
    kept = side.mass.copy()
    kept[order[: np.searchsorted(np.cumsum(stakes[order]), budget)]] = 0
    return kept
