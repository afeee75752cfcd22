"""Potentials and a plan for two sets, from their coarsest levels to their finest.

The potentials of one level carry the long moves, so the next needs only each point's best partners
under them. Everything is written against a `Call`, and is skipped if the problem is None.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.survey import Call, now, skippable
from dasksim.core.block import Array
from dasksim.intervals.kernels.plans import row_minima
from dasksim.intervals.pointwise import sinkhorn
from dasksim.intervals.pointwise.costs import Partners, PointCosts
from dasksim.intervals.pointwise.duality import Priced
from dasksim.intervals.pointwise.levels import Level, cell_orders, level_count, levels_of
from dasksim.intervals.pointwise.search import Probing, choose_probing, find_partners, soft_minimum

# Of the allowed width: the mean loss to missed partners, the regularisation at the end of the
# first round, and what may be wasted on the mass that a sparse plan leaves over.
_LOSS, _EPSILON, _LEFTOVER = 0.4, 0.4, 0.06
_DEEPEST = 4  # leftovers of leftovers


class Problem(NamedTuple):
    """Two sets, as equally many levels.

    Attributes
    ----------
    costs
    sides : the levels of the rows and of the columns, the finest first
    width : the duality gap to aim for
    """

    costs: PointCosts
    sides: tuple[list[Level], list[Level]]
    width: float

    @classmethod
    def of(cls, costs: PointCosts, x: list[Level], y: list[Level], width: float) -> "Problem":
        """The smaller set stays whole while the other is refined."""
        x, y = (each[:1] * (max(len(x), len(y)) - len(each)) + each for each in (x, y))
        return cls(costs, (x, y), width)


class Pass(NamedTuple):
    """One search: which level of which side looks for partners in which level of the other."""

    side: int
    level: int
    among: int
    partners: int
    loss: float

    def levels(self, problem: Problem) -> tuple[Level, Level]:
        return problem.sides[self.side][self.level], problem.sides[1 - self.side][self.among]


class Unplaced(NamedTuple):
    """Stored rows, and the mass that a plan has left on them."""

    rows: Array
    mass: Array


class Solution(NamedTuple):
    """A plan for all but some mass, and potentials: each row's is its best partner's value.

    Attributes
    ----------
    cost, leftover : of the plan
    slack : how much of the cost is above the potentials
    x, y
    """

    cost: float
    slack: float
    leftover: tuple[Unplaced, Unplaced]
    x: Priced
    y: Priced


def descend(call: Call, problem: Any, f: Any, shares: Sequence[int]) -> Any:
    """Potentials for the finest columns, from ``f`` on the coarsest rows.

    ``shares`` has, for each level, the number of tasks that share a search.
    """
    g = None
    for level in reversed(range(len(shares) - 1)):
        lift = Pass(1, level, level + 1, 4, 2 * _LOSS)
        g = call(_smoothed, problem, lift, _search(call, problem, lift, f, shares[level])[1])
        if level:
            f = call(_row_potentials, problem, *searches(call, problem, level, g, shares[level]))
    return g


def searches(call: Call, problem: Any, level: int, g: Any, shares: int, round_: int = 0) -> Any:
    """The arguments of `sparse_plan` after the problem, from a search each way."""
    loss, count = _LOSS * (1.5 if level else 0.5**round_), 12 if round_ else 8
    across, back = Pass(0, level, level, count, loss), Pass(1, level, level, count, loss)
    by_rows = _search(call, problem, across, g, shares)
    f = call(_smoothed, problem, across, by_rows[1])
    return level, round_, *by_rows, *_search(call, problem, back, f, shares)


@skippable
def coarsest_potentials(problem: Problem) -> Array:
    """For the coarsest rows, from an exact solve."""
    costs, (x, y) = problem.costs, (side[-1] for side in problem.sides)
    plan = costs.space.plan(x.rows.astype(float), x.mass, y.rows.astype(float), y.mass)
    f = plan.potentials[0] * costs.factor
    centred: Array = (f - x.mass @ f / x.mass.sum()).astype(np.float32)
    return centred


def sparse_plan(
    problem: Problem,
    level: int,
    round_: int,
    across: Probing,
    by_rows: list[Partners],
    back: Probing,
    by_columns: list[Partners],
) -> sinkhorn.SparsePlan:
    x, y = (side[level] for side in problem.sides)
    rows = sinkhorn.Candidates(Partners.joined(by_rows), across.potentials, x.mass)
    columns = sinkhorn.Candidates(Partners.joined(by_columns), back.potentials, y.mass)
    finest = _EPSILON * problem.width * (2 if level else 0.5**round_)
    return sinkhorn.balance(rows, columns, finest, 4 * 2**round_)


@skippable
def solution(problem: Problem, *found: Any) -> Solution:
    """The plan and the potentials from the `searches` of the finest level."""
    plan, (x, y) = sparse_plan(problem, *found), (side[0] for side in problem.sides)
    cost, a, b = plan.rounded(x.mass, y.mass)
    leftover = Unplaced(x.rows[a > 0], a[a > 0]), Unplaced(y.rows[b > 0], b[b > 0])
    f = row_minima(*plan.arcs, plan.g)
    slack = cost - float((x.mass - a) @ f + (y.mass - b) @ plan.g)
    return Solution(
        cost, slack, leftover, Priced(x.rows, x.mass, f), Priced(y.rows, y.mass, plan.g)
    )


def leftover_cost(
    costs: PointCosts, x: Unplaced, y: Unplaced, width: float, depth: int = 0
) -> float:
    """The cost of a plan for what was left over, within a small share of ``width`` of the least.

    It is solved as the sets were. What is too little to matter goes by way of the pivot.
    """
    budget = _LEFTOVER * width
    kept = [_weighty(costs, side, budget / 8) for side in (x, y)]
    moved = min(float(mass.sum()) for mass in kept)
    if depth == _DEEPEST or not moved:
        return costs.by_way_of_pivot(*x) + costs.by_way_of_pivot(*y)
    strays, sides = 0.0, []
    for (rows, mass), shares in zip((x, y), (each / each.sum() for each in kept), strict=True):
        strays += costs.by_way_of_pivot(rows, np.maximum(mass - moved * shares, 0))
        rows, shares = rows[shares > 0], shares[shares > 0]
        sides.append(levels_of(costs, rows, cell_orders(rows, shares, level_count(len(rows)), 0)))
    problem = Problem.of(costs, sides[0], sides[1], budget / moved)
    shares_of_levels = [1] * len(problem.sides[0])
    if len(shares_of_levels) == 1:
        (a,), (b,) = problem.sides
        exact = costs.space.plan(a.rows.astype(float), a.mass, b.rows.astype(float), b.mass)
        return strays + moved * costs.factor * exact.cost * (1 + 1e-8)
    g = descend(now, problem, coarsest_potentials(problem), shares_of_levels)
    found = solution(problem, *searches(now, problem, 0, g, 1))
    assert found is not None
    rest = leftover_cost(costs, *found.leftover, 4 * problem.width, depth + 1)
    return strays + moved * (found.cost + rest)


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


def _search(
    call: Call, problem: Any, search: Pass, potentials: Any, shares: int
) -> tuple[Any, Any]:
    probing = call(_pilot, problem, search, potentials)
    return probing, [call(_partners, problem, search, probing, k, shares) for k in range(shares)]


@skippable
def _pilot(problem: Problem, search: Pass, potentials: Array) -> Probing:
    loss = search.loss * problem.width
    return choose_probing(problem.costs, *search.levels(problem), potentials, loss)


@skippable
def _partners(
    problem: Problem, search: Pass, probing: Probing, share: int, shares: int
) -> Partners:
    seekers, among = search.levels(problem)
    rows = np.array_split(seekers.rows, shares)[share]
    return find_partners(problem.costs, rows, among, probing, search.partners)


def _smoothed(problem: Problem | None, search: Pass, found: list[Any]) -> Array | None:
    if problem is None or found[0] is None:
        return None
    return soft_minimum(Partners.joined(found), search.levels(problem)[0].mass)


@skippable
def _row_potentials(problem: Problem, *found: Any) -> Array:
    return sparse_plan(problem, *found).f
