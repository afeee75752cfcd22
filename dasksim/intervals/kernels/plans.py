"""Transport on a sparse list of arcs: Sinkhorn's iteration, and rounding to a feasible plan.

The arcs of row ``i`` are ``starts[i]:starts[i + 1]``, each with a column and a float32 cost.
"""

from typing import Any

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step

_ONE, _TINY = np.float32(1), np.float32(1e-30)
_SMALLEST = np.float32(1e-9)
_LARGEST_STEP = np.float32(4)  # of a scaling, up to which it is over-relaxed


@kernel
def arc_costs(values: Array, partners: Array, potentials: Array) -> Array:
    """No less than the costs from which potentials were taken, in float32, to leave ``values``."""
    costs = np.empty_like(values)
    for i in range(len(values)):
        for k in range(values.shape[1]):
            value, potential = values[i, k], potentials[partners[i, k]]
            costs[i, k] = value + potential + np.float32(2.0**-21) * (abs(value) + abs(potential))
    return costs


@kernel
def join_arcs(
    listed: Array, listed_costs: Array, rows: Array, columns: Array, costs: Array, width: int
) -> tuple[Array, Array, Array, Array]:
    """Arcs from each row's ``listed`` columns and from a list of others, with no repeats.

    The columns, of which there are ``width``, are numbered anew. Their old numbers come last.
    """
    n, each = listed.shape
    ends = np.zeros(n + 1, np.int64)
    for i in rows:
        ends[i + 1] += 1
    for i in range(n):
        ends[i + 1] += ends[i] + each
    targets, prices = np.empty(ends[n], np.int32), np.empty(ends[n], np.float32)
    for at, i in enumerate(rows):
        targets[ends[i] + each], prices[ends[i] + each] = columns[at], costs[at]
        ends[i] += 1

    starts, numbers = np.zeros(n + 1, np.int64), np.full(width, -1, np.int32)
    names, seen_by = np.empty((2, min(width, len(targets))), np.int32)
    count = first = named = 0
    for i in range(n):
        for k in range(each):
            targets[first + k], prices[first + k] = listed[i, k], listed_costs[i, k]
        for at in range(first, ends[i] + each):
            if numbers[targets[at]] < 0:
                numbers[targets[at]], names[named], seen_by[named] = named, targets[at], -1
                named += 1
            j = numbers[targets[at]]
            targets[count], prices[count] = j, prices[at]
            count += seen_by[j] != i
            seen_by[j] = i
        starts[i + 1], first = count, ends[i] + each
    return starts, targets[:count].copy(), prices[:count].copy(), names[:named].copy()


@kernel
def row_minima(starts: Array, columns: Array, costs: Array, g: Array) -> Array:
    """The least c - g over each row's arcs."""
    f = np.empty(len(starts) - 1, np.float32)
    for i in range(len(f)):
        lowest = np.float32(np.inf)
        for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            lowest = min(lowest, costs[at] - g[np.uint32(columns[at])])
        f[i] = lowest
    return f


@kernel
def exponents(
    starts: Array, columns: Array, costs: Array, f: Array, g: Array, rate: float
) -> Array:
    """(f + g - c) * rate for each arc, kept within what float32 can raise e to."""
    found = np.empty(len(costs), np.float32)
    for i in range(len(f)):
        for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            exponent = (f[i] + g[np.uint32(columns[at])] - costs[at]) * np.float32(rate)
            found[at] = min(max(exponent, np.float32(-30)), np.float32(10))
    return found


@step
def _rescaled(scaling: float, total: Any, limit: float, relaxed: bool) -> float:
    """The scaling that makes ``total`` 1, or a step 1.75 times as long towards it."""
    ratio = _ONE / (scaling * total + _TINY)
    if relaxed:
        root = np.sqrt(min(max(ratio, _ONE / _LARGEST_STEP), _LARGEST_STEP))
        ratio *= root * np.sqrt(root)
    return min(max(scaling * ratio, _SMALLEST), limit)  # type: ignore[return-value]


@kernel
def sinkhorn(
    starts: Array,
    columns: Array,
    gibbs: Array,
    masses: tuple[Array, ...],
    scalings: tuple[Array, Array],
    limits: tuple[Array, ...],
    outside: Array,
    sweeps: int,
    relaxed: bool,
) -> Array:
    """Update the scalings u and v, so that a u gibbs b v has the masses a and b as its marginals.

    They stay below their ``limits``, since some points have too few arcs for their mass. Rows that
    are not here add ``outside`` to each column's sum of a u gibbs. Returns the sums of these rows.
    """
    (a, b), (u, v) = masses, scalings
    sent = np.empty((len(b), 2), np.float32)  # b v beside the column's sum, in one cache line
    for _ in range(sweeps):
        for j in range(len(b)):
            sent[j, 0], sent[j, 1] = b[j] * v[j], 0
        for i in range(len(a)):
            first, last, total = np.uint64(starts[i]), np.uint64(starts[i + 1]), np.float32(0)
            for at in range(first, last):
                total += gibbs[at] * sent[np.uint32(columns[at]), 0]
            u[i] = _rescaled(u[i], total, limits[0][i], relaxed)
            supply = a[i] * u[i]
            for at in range(first, last):
                sent[np.uint32(columns[at]), 1] += gibbs[at] * supply
        for j in range(len(b)):
            v[j] = _rescaled(v[j], sent[j, 1] + outside[j], limits[1][j], relaxed)
    return sent[:, 1].copy()


@kernel
def round_plan(
    starts: Array, columns: Array, costs: Array, gibbs: Array, u: Array, a: Array, b: Array
) -> float:
    """Place mass along the arcs, nearly in the proportions u gibbs, and return its cost.

    What cannot be placed is left in ``a`` and ``b``. Rows take turns, and each makes up for the
    errors of those before it, so what is left lies on few points.
    """
    awaited, last = np.zeros(len(b)), np.zeros(len(b), np.int32)
    for i in range(len(a)):
        for at in range(starts[i], starts[i + 1]):
            share = np.float64(gibbs[at]) * u[i]
            awaited[columns[at]] += share
    for i in range(len(a)):  # a column's last row, of those that matter to it
        for at in range(starts[i], starts[i + 1]):
            if np.float64(gibbs[at]) * u[i] > 0.02 * awaited[columns[at]]:
                last[columns[at]] = i
    cost = 0.0
    for i in range(len(a)):
        first, stop, left = starts[i], starts[i + 1], a[i]
        asked = 0.0
        for at in range(first, stop):
            j, share = columns[at], np.float64(gibbs[at]) * u[i]
            if last[j] == i:
                flow = min(left, b[j])
                left, b[j], cost = left - flow, b[j] - flow, cost + flow * costs[at]
            asked += b[j] * share / max(awaited[j], share)
        scale = left / asked if asked > 0 else 0.0
        for at in range(first, stop):
            j, share = columns[at], np.float64(gibbs[at]) * u[i]
            flow = min(left, b[j] * min(1.0, scale * share / max(awaited[j], share)))
            left, b[j], cost = left - flow, b[j] - flow, cost + flow * costs[at]
            awaited[j] -= share
        for at in range(first, stop if left > 0 else first):
            flow = min(left, b[columns[at]])
            b[columns[at]] -= flow
            left, cost = left - flow, cost + flow * costs[at]
        a[i] = left
    return cost
