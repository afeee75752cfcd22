"""The loop over a tile's pairs. It allocates nothing, and leaves large pairs to its caller."""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.memory import round_up
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, advance, pointer, reinterpret
from dasksim.metrics.kernels.costs import (
    PANEL,
    RAISED,
    SPARE,
    TABLE,
    Ground,
    fill,
    pack_panels,
    pack_rows,
)
from dasksim.solvers.kernels.dense import SLACK, dense_in, dense_room, solve_dense
from dasksim.solvers.kernels.line import cost_in_order, line_ceiling, naive_on_line, ship_in_order
from dasksim.solvers.kernels.naive import NAIVE_ROOM, nearest_cost, weighted_rows, weighted_sum
from dasksim.solvers.kernels.proof import error_bound, proven
from dasksim.solvers.kernels.sets import (
    REACH,
    TOTAL,
    PointMasses,
    Rule,
    Sets,
    balance,
    shift_of,
    side_of,
)
from dasksim.solvers.kernels.start import begin_basis
from dasksim.solvers.kernels.tree import plan_cost, tree_in

LARGE, DOUBTFUL = -1.0, -2.0  # in place of d_S: for the matrix-free path; for exact arithmetic
DENSE_ARCS = 1 << 20  # the most that are solved on a matrix, once coincident mass has cancelled
_FEW_SINKS = 256  # with no more, a matrix pays for as long as it fits
SMALL_POINTS = 1 << 16  # the most in a set, except on a line
SOURCES, SINKS, SWAPPED, CEILING, EXPONENT = range(5)
_WORK_A_CALL = 5e7  # arcs: about half a second


class Workspace(NamedTuple):
    """Room for one pair at a time. ``tree`` and ``last`` describe the basis of the last one."""

    picks: Array
    masses: Array
    tree: Array
    arena: Array
    last: Array


class _Pair(NamedTuple):
    """Two sides, the factors that their features are packed with, and their part of a table."""

    a: PointMasses
    b: PointMasses
    a_scale: float
    b_scale: float
    dims: int
    table: Pointer


class _Outcome(NamedTuple):
    """d_NT; the ceiling of the costs of the mass that moves, or 0; and a cost, or infinity.

    Under a ceiling, that is the mean cost of this mass, unless its basis is in the workspace.
    Without one it is d_KW, if that is known.
    """

    naive: float
    ceiling: float
    cost: float


@step
def _pack(rule: Rule, pair: _Pair, x: Pointer, n: int, y: Pointer, m: int, out: Pointer) -> Ground:
    rows = advance(out, round_up(m, PANEL) * pair.dims)
    pack_panels(pair.b.features, y, m, pair.dims, pair.b_scale, out)
    pack_rows(pair.a.features, x, n, pair.dims, pair.a_scale, rows)
    return Ground(rule.formula, rule.parameter, pair.table, rows, out, pair.dims, rule.exponent)


@step
def _solve_line(rule: Rule, pair: _Pair, n: int, m: int, space: Workspace) -> _Outcome:
    a, b, x = pair.a, pair.b, pointer(space.arena)
    y = advance(x, a.length + PANEL)
    pack_rows(a.features, a.index, a.length, 1, pair.a_scale, x)
    pack_rows(b.features, b.index, b.length, 1, pair.b_scale, y)
    x[a.length] = y[b.length] = np.inf
    if rule.formula & RAISED:  # its d_NT takes every arc and is never reported: a bound will do
        naive = line_ceiling(x, a.length, y, b.length, rule)
    else:
        naive = naive_on_line(a, x, b, y, rule.degree)
    if not n:
        return _Outcome(naive, 0.0, np.inf)
    if not rule.plans:
        cost = cost_in_order(x, a.masses, n, y, b.masses, rule)
        return _Outcome(naive, line_ceiling(x, n, y, m, rule), cost)
    tree = tree_in(pointer(space.tree), n, m)
    begin_basis(tree, a.masses, b.masses)
    return _Outcome(naive, ship_in_order(tree, x, y, rule), np.inf)


@step
def _solve_matrix(
    rule: Rule, pair: _Pair, n: int, m: int, cutoff: float, space: Workspace
) -> _Outcome:
    a, b, q = pair.a, pair.b, pointer(space.arena)
    for j in range(round_up(b.length, PANEL)):
        q[j] = b.weight[j] / (a.facts[TOTAL] * b.facts[TOTAL]) if j < b.length else 0.0
    packed = advance(q, round_up(b.length, PANEL))
    costs = advance(packed, (round_up(a.length, PANEL) + round_up(b.length, PANEL)) * pair.dims)
    cancelled, naive = n < a.length or m < b.length, 0.0
    if cancelled:
        ground = _pack(rule, pair, a.index, a.length, b.index, b.length, packed)
        naive = weighted_rows(ground, a.weight, 0, a.length, q, b.length, costs)
    if not n:
        return _Outcome(naive, 0.0, np.inf)
    width, tree = round_up(m, PANEL), tree_in(pointer(space.tree), n, m)
    fill(_pack(rule, pair, a.picks, n, b.picks, m, packed), 0, n, 0, m, costs, width)
    if not cancelled:
        naive = weighted_sum(costs, width, a.weight, n, q, m)
        if not rule.plans:
            direct = nearest_cost(costs, width, a, b, reinterpret(tree.potential, np.float64))
            if direct < np.inf:
                return _Outcome(naive, 0.0, direct)
    begin_basis(tree, a.masses, b.masses)
    limit = cutoff * naive if cutoff < np.inf and not rule.cost_only else cutoff
    return _Outcome(naive, solve_dense(tree, dense_in(costs, n, m), limit), np.inf)


@step
def _fits(pair: _Pair, n: int, m: int, arena: int) -> bool:
    packed = (pair.a.length + pair.b.length + 2 * PANEL) * (pair.dims + 1)
    room = packed + max(dense_room(n, m), NAIVE_ROOM)
    brief = pair.a.length * pair.b.length <= _WORK_A_CALL
    return brief and (n * m <= DENSE_ARCS or m <= _FEW_SINKS) and room <= arena


@step
def _solve_pair(
    rule: Rule, pair: _Pair, cutoff: float, space: Workspace
) -> tuple[float, float, float]:
    """d_S, or what stands in its place, and the two costs at the scale of the packed features."""
    if max(pair.a.length, pair.b.length) > SMALL_POINTS and not rule.line:
        return LARGE, 0.0, 0.0
    n, m, moving, misplaced = balance(rule, pair.a, pair.b, pair.dims)
    # One plan is all there is, and its cost is d_NT.
    lone = min(pair.a.length, pair.b.length) == 1 and not (rule.plans or rule.formula & RAISED)
    if cutoff < 0 or lone:
        n = m = 0
    swapped = n < m
    if swapped:  # many short rows price and shortlist better than a few long ones
        n, m, pair = m, n, _Pair(pair.b, pair.a, pair.b_scale, pair.a_scale, pair.dims, pair.table)
    if rule.line:
        naive, ceiling, cost = _solve_line(rule, pair, n, m, space)
    elif _fits(pair, n, m, len(space.arena)):
        limit = cutoff / moving if misplaced < moving * 1e-9 else np.inf
        naive, ceiling, cost = _solve_matrix(rule, pair, n, m, limit, space)
    else:
        return LARGE, 0.0, 0.0
    if cutoff < 0:
        return np.inf, np.inf, naive
    if not moving:
        return DOUBTFUL if misplaced else 0.0, 0.0, naive
    error = error_bound(0.0, 0.0, 0.0, rule.degree)
    if ceiling:
        last = pointer(space.last)
        last[SOURCES], last[SINKS], last[SWAPPED], last[CEILING] = n, m, swapped, ceiling
        cost = moving * (cost if cost < np.inf else plan_cost(tree_in(pointer(space.tree), n, m)))
        slack = 0.0 if rule.line or not cost else (SLACK + 1) * moving
        error = error_bound(ceiling, slack, misplaced, rule.degree)
        if misplaced and n + m < pair.a.length + pair.b.length:  # cancelled points may lie far off
            reach = (pair.a.facts[REACH] + pair.b.facts[REACH]) * pair.a_scale
            error += misplaced * (2 * reach if rule.degree else np.pi * rule.parameter)
    elif lone:
        cost = naive
    elif cost == np.inf:
        return np.inf, np.inf, naive
    if rule.formula & SPARE and not (cost or rule.plans):
        error = 0.0  # spare points are given less than their due, by more than is misplaced
    cost = min(cost, naive)
    ratio = cost / naive if cost else 0.0
    return ratio if proven(cost, naive, error) else DOUBTFUL, cost, naive


@kernel
def solve_small(
    rule: Rule,
    sets: Sets,
    others: Sets,
    pairs: Array,
    table: Array,
    values: Array,
    start: int,
    space: Workspace,
) -> int:
    """Solve pairs from ``start`` on for about half a second; return where it stopped.

    A column of ``pairs`` is a set, another, and under TABLE the other's first column in ``table``.
    A column of ``values`` comes in holding a cutoff, and leaves as d_S, d_KW and d_NT. Where d_S
    is proven to exceed the cutoff, it may be left infinite. It also stops after a pair that is
    `LARGE` or `DOUBTFUL`, whose cutoff then stands in place of d_KW.
    """
    picks, masses, room = pointer(space.picks), pointer(space.masses), space.picks.shape[1]
    dims, work = sets.features.shape[1], 0.0
    for k in range(start, pairs.shape[1]):
        if work > _WORK_A_CALL:
            return k
        a = side_of(sets, pairs[0, k], picks, masses)
        b = side_of(others, pairs[1, k], advance(picks, room), advance(masses, room))
        shift = shift_of(a, b, rule.degree)
        scale = math.ldexp(1.0, shift)
        row_scale = float(table.shape[1]) if rule.formula == TABLE else scale
        pair = _Pair(a, b, row_scale, scale, dims, advance(pointer(table), pairs[2, k]))
        cutoff = values[0, k]
        limit = math.ldexp(cutoff, shift * rule.degree) if rule.cost_only else cutoff
        values[0, k], cost, naive = _solve_pair(rule, pair, limit, space)
        space.last[EXPONENT] = -shift * rule.degree
        values[1, k] = math.ldexp(cost, -shift * rule.degree)
        values[2, k] = math.ldexp(naive, -shift * rule.degree)
        if values[0, k] < 0:
            values[1, k] = cutoff
            return k + 1
        work += 100 + a.length * b.length * (1 + dims * (0.3 if rule.parameter else 0.003))
    return int(pairs.shape[1])
