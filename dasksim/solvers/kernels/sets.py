"""What is done once for each set, and the masses of one pair of sets."""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import (
    Pointer,
    absolute,
    advance,
    greatest,
    load,
    maximum,
    pointer,
    reinterpret,
    splat,
    total,
)

START, COUNT, TOTAL, WHOLE, MAGNITUDE, REACH = range(6)
FACTS = 6
_UNITS = 2.0**61  # of mass in a set whose weights are not whole numbers


class Rule(NamedTuple):
    """A metric as kernels see it: its formula, and the shortcuts that its properties allow."""

    formula: int
    parameter: float
    degree: int  # features times s give costs times s ** degree; 0 forbids scaling
    line: bool  # the cost is a convex power of abs(x - y) in one feature, so sorting is optimal
    cancel: bool  # by the triangle inequality, mass that both sets have at a point stays there
    reflexive: bool  # equal features cost nothing, so identical sets do
    plans: bool  # the basis is wanted, so every point must be in it
    exponent: float = 1.0  # of a formula that is RAISED
    cost_only: bool = False  # d_S is not wanted, so a cutoff is one on d_KW


class Sets(NamedTuple):
    """A block's sets, without their points of zero weight.

    Set k is the ``facts[k, COUNT]`` entries of ``rows`` (of ``features``) and ``weight``
    from ``facts[k, START]`` on. Its weights sum to TOTAL; WHOLE says that they are small integers;
    MAGNITUDE is its largest feature in size, and REACH its largest cityblock gap from one point.
    """

    features: Array
    rows: Array
    weight: Array
    facts: Array


class PointMasses(NamedTuple):
    """One of `Sets`, and room for the picks and masses that enter a transport problem."""

    features: Pointer
    index: Pointer
    weight: Pointer
    facts: Pointer
    length: int
    picks: Pointer
    masses: Pointer


@step
def _compare(x: Pointer, y: Pointer, dims: int) -> int:
    """-1, 0 or 1 as point x comes before, at or after point y, coordinate by coordinate."""
    k = 0
    while k < dims - 1 and x[k] == y[k]:
        k += 1
    return int(x[k] > y[k]) - int(x[k] < y[k])


@step
def _sort(index: Pointer, count: int, features: Pointer, dims: int, spare: Pointer) -> None:
    """Merge-sort row numbers by their points, unless they are in order already."""
    ordered = 1
    while ordered < count:
        x, y = index[ordered - 1] * dims, index[ordered] * dims
        if _compare(advance(features, x), advance(features, y), dims) > 0:
            break
        ordered += 1
    source, target, run = index, spare, count if ordered == count else 1
    while run < count:
        for start in range(0, count, 2 * run):
            left, middle, stop = start, min(start + run, count), min(start + 2 * run, count)
            right = middle
            for slot in range(start, stop):
                take_left = right == stop
                if left < middle and right < stop:
                    x, y = source[left] * dims, source[right] * dims
                    take_left = _compare(advance(features, x), advance(features, y), dims) <= 0
                target[slot] = source[left if take_left else right]
                left, right = left + take_left, right + 1 - take_left
        source, target, run = target, source, 2 * run
    for slot in range(count):
        index[slot] = source[slot]


@step
def _scale_weights(given: Pointer, count: int) -> tuple[float, bool]:
    """A divisor that keeps the weights' sum finite, and whether it leaves them whole and small."""
    heaviest, lightest, whole = 0.0, np.inf, True
    for k in range(count):
        heaviest = max(heaviest, given[k])
        lightest = min(lightest, given[k] if given[k] else np.inf)
        whole &= given[k] == np.floor(given[k])
    if heaviest == lightest:
        return heaviest, True
    if whole and heaviest < 2.0**30:
        return 1.0, True
    return math.ldexp(0.5, math.frexp(heaviest)[1]), False


@step
def _collect(
    features: Pointer, dims: int, weights: Pointer, divisor: float, merge: bool, side: PointMasses
) -> tuple[int, float]:
    """Drop the weightless from ``side.index`` and merge equal points; return count and total."""
    kept, summed, lost = 0, 0.0, 0.0
    for slot in range(side.length):
        row = side.index[slot]
        if weights[row] == 0:
            continue
        weight, point = weights[row] / divisor, advance(features, row * dims)
        if (
            merge
            and kept
            and not _compare(advance(features, side.index[kept - 1] * dims), point, dims)
        ):
            side.weight[kept - 1] += weight
        else:
            side.index[kept], side.weight[kept] = row, weight
            kept += 1
    for slot in range(kept):  # a compensated sum, good to the last bit at any count
        weight = side.weight[slot]
        grown = summed + weight
        lost += (max(summed, weight) - grown) + min(summed, weight)
        summed = grown
    return kept, summed + lost


@step
def _extent(features: Pointer, dims: int, index: Pointer, count: int) -> tuple[float, float]:
    origin, magnitude, reach = advance(features, index[0] * dims), 0.0, 0.0
    in_lanes = dims & -8
    for slot in range(count):
        point, size, gap = advance(features, index[slot] * dims), 0.0, 0.0
        if in_lanes:
            sizes = gaps = splat(0.0)
            for k in range(0, in_lanes, 8):
                sizes = maximum(sizes, absolute(load(point, k)))
                gaps += absolute(load(point, k) - load(origin, k))
            size, gap = greatest(sizes), total(gaps)
        for k in range(in_lanes, dims):
            size, gap = max(size, abs(point[k])), gap + abs(point[k] - origin[k])
        magnitude, reach = max(magnitude, size), max(reach, gap)
    return magnitude, reach


@kernel
def prepare_sets(
    points: Array,
    index: Array,
    weight: Array,
    all_facts: Array,
    weights: Array,
    offsets: Array,
    sort: bool,
    merge: bool,
) -> None:
    """Fill in the arrays of a `Sets`. ``index`` and ``weight`` have as much again for scratch.

    ``index`` arrives with each set's rows in any order. ``weights`` is empty if all are equal.
    Sorted sets give answers that do not depend on the order of their points, and show their
    coincident points to `balance` in one pass.
    """
    sets, (rows, dims) = Sets(points, index, weight, all_facts), points.shape
    features, spare, given = pointer(points), advance(pointer(index), rows), pointer(weights)
    if not len(weights):
        given = advance(pointer(weight), rows)
        for row in range(rows):
            given[row] = 1.0
    for k in range(len(offsets) - 1):
        start, count = offsets[k], offsets[k + 1] - offsets[k]
        facts = advance(pointer(all_facts), k * FACTS)
        facts[START], facts[COUNT] = start, count
        side = side_of(sets, k, spare, reinterpret(spare, np.int64))
        if sort:
            _sort(side.index, count, features, dims, spare)
        divisor, whole = _scale_weights(advance(given, start), count)
        facts[COUNT], facts[TOTAL] = _collect(features, dims, given, divisor, merge, side)
        facts[WHOLE] = whole and facts[TOTAL] < 2.0**53
        facts[MAGNITUDE], facts[REACH] = _extent(features, dims, side.index, int(facts[COUNT]))


@step
def side_of(sets: Sets, k: int, picks: Pointer, masses: Pointer) -> PointMasses:
    facts = advance(pointer(sets.facts), k * FACTS)
    start, count = int(facts[START]), int(facts[COUNT])
    index, weight = advance(pointer(sets.rows), start), advance(pointer(sets.weight), start)
    return PointMasses(pointer(sets.features), index, weight, facts, count, picks, masses)


@step
def _count_out(side: PointMasses, factor: float, exact: bool) -> int:
    """Turn weights into integer masses: times an integer, or rounded to sum to `_UNITS`.

    Each rounding is carried to the next point. Returns what the heaviest had to make up.
    """
    summed, heaviest, carried = 0, 0, 0.0
    for k in range(side.length):
        weight = side.weight[k]
        due = weight * factor + carried
        mass = int(weight) * int(factor) if exact else max(1, int(due + 0.5))
        side.picks[k], side.masses[k], carried = side.index[k], mass, max(due - mass, -0.5)
        summed += mass
        heaviest = k if weight > side.weight[heaviest] else heaviest
    missing = 0 if exact else int(_UNITS) - summed
    side.masses[heaviest] += missing
    return abs(missing)


@step
def _cancel(a: PointMasses, b: PointMasses, dims: int) -> tuple[int, int]:
    """Leave in place the mass that two sorted sides have at the same point."""
    i = j = n = m = 0
    while i < a.length and j < b.length:
        x, y = a.index[i], b.index[j]
        order = _compare(advance(a.features, x * dims), advance(b.features, y * dims), dims)
        supply, demand = a.masses[i], b.masses[j]
        shared = min(supply, demand) if order == 0 else 0
        # Written whether or not they are kept: such branches could not be predicted.
        a.picks[n], a.masses[n], b.picks[m], b.masses[m] = x, supply - shared, y, demand - shared
        n, m = n + ((order <= 0) & (supply > shared)), m + ((order >= 0) & (demand > shared))
        i, j = i + (order <= 0), j + (order >= 0)
    for k in range(i, a.length):
        a.picks[n + k - i], a.masses[n + k - i] = a.index[k], a.masses[k]
    for k in range(j, b.length):
        b.picks[m + k - j], b.masses[m + k - j] = b.index[k], b.masses[k]
    return n + a.length - i, m + b.length - j


@step
def _identical(a: PointMasses, b: PointMasses, dims: int) -> bool:
    """Whether two sides list the same points with the same shares of their weight."""
    if a.length != b.length:
        return False
    for k in range(a.length):
        x, y = advance(a.features, a.index[k] * dims), advance(b.features, b.index[k] * dims)
        if _compare(x, y, dims) or a.weight[k] / a.facts[TOTAL] != b.weight[k] / b.facts[TOTAL]:
            return False
    return True


@step
def balance(rule: Rule, a: PointMasses, b: PointMasses, dims: int) -> tuple[int, int, float, float]:
    """Give both sides positive integer masses of one total.

    Returns how many points each side keeps, the share of the mass that still has to move, and a
    bound on the share that rounding has misplaced: 0 for whole weights.
    """
    if rule.reflexive and _identical(a, b, dims):
        return 0, 0, 0.0, 0.0
    mass = a.facts[TOTAL] * b.facts[TOTAL]
    exact = a.facts[WHOLE] * b.facts[WHOLE] > 0 and mass < _UNITS
    made_up = _count_out(a, b.facts[TOTAL] if exact else _UNITS / a.facts[TOTAL], exact)
    made_up += _count_out(b, a.facts[TOTAL] if exact else _UNITS / b.facts[TOTAL], exact)
    n, m = _cancel(a, b, dims) if rule.cancel else (a.length, b.length)
    moving = 0
    for j in range(m):
        moving += b.masses[j]
    # On a line, the carried roundings cancel along the way; elsewhere each may travel far.
    strays = 1 if rule.line else (a.length + b.length) / 2
    misplaced = 0.0 if exact else 2.0**-51 + (made_up + strays) / _UNITS
    return n, m, moving / (mass if exact else _UNITS), misplaced


@step
def shift_of(a: PointMasses, b: PointMasses, degree: int) -> int:
    """The power of two that lifts a pair's features to 2 ** 400, where no square is lost."""
    exponent = math.frexp(max(a.facts[MAGNITUDE], b.facts[MAGNITUDE]))[1]
    return min(1000, 400 - exponent) if degree else 0


@kernel
def balance_pair(
    rule: Rule, sets: Sets, k: int, others: Sets, other: int, picks: Array, masses: Array
) -> tuple[int, int, float, float, int]:
    """`balance` into the two rows of ``picks`` and ``masses``, and `shift_of`."""
    a = side_of(sets, k, pointer(picks[0]), pointer(masses[0]))
    b = side_of(others, other, pointer(picks[1]), pointer(masses[1]))
    n, m, moving, misplaced = balance(rule, a, b, sets.features.shape[1])
    return n, m, moving, misplaced, shift_of(a, b, rule.degree)
