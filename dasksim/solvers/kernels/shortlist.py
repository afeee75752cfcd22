"""A shortlist of promising arcs: a first basis from it, and the simplex restricted to it."""

from typing import NamedTuple

import numpy as np

from dasksim.jit.policy import step
from dasksim.jit.simd import Pointer, advance, reinterpret
from dasksim.solvers.kernels.basis import Tree, pivot, reduced_cost
from dasksim.solvers.kernels.start import OPEN, ship

GRADES = 256


class Shortlist(NamedTuple):
    """Arcs by their two nodes and their cost; the rest is scratch for sorting them."""

    cost: Pointer
    source: Pointer
    sink: Pointer
    grade: Pointer
    ranked: Pointer
    tally: Pointer


@step
def shortlist_in(buffer: Pointer, capacity: int) -> Shortlist:
    """Lay a shortlist out in ``3 * capacity + GRADES`` float64 values."""
    links = reinterpret(advance(buffer, capacity), np.int32)
    return Shortlist(
        buffer,
        links,
        advance(links, capacity),
        advance(links, 2 * capacity),
        advance(links, 3 * capacity),
        advance(links, 4 * capacity),
    )


@step
def rank(tree: Tree, arcs: Shortlist, count: int, ceiling: float, blur: float) -> None:
    """Order the arcs by reduced cost, to a quarter of ``blur`` ticks: a counting sort.

    Sinkhorn's scaling leaves the best arcs some blurs below zero, so the grades start there.
    """
    for grade in range(GRADES):
        arcs.tally[grade] = 0
    for k in range(count):
        reduced = reduced_cost(tree, arcs.source[k], arcs.sink[k], arcs.cost[k], ceiling)
        grade = int(min(max(reduced * (4 / blur) + 96, 0.0), GRADES - 1.0))
        arcs.grade[k] = grade
        arcs.tally[grade] += 1
    start = 0
    for grade in range(GRADES):
        arcs.tally[grade], start = start, start + arcs.tally[grade]
    for k in range(count):
        arcs.ranked[arcs.tally[arcs.grade[k]]] = k
        arcs.tally[arcs.grade[k]] += 1


@step
def ship_shortlist(tree: Tree, arcs: Shortlist, count: int, ceiling: float, blur: float) -> None:
    """Start a basis on the arcs that the guess in ``tree.potential`` likes best."""
    rank(tree, arcs, count, ceiling, blur)
    for place in range(count):
        k = arcs.ranked[place]
        if (tree.position[arcs.source[k]] & tree.position[arcs.sink[k]]) == OPEN:
            ship(tree, arcs.source[k], arcs.sink[k], arcs.cost[k])


@step
def pivot_shortlist(
    tree: Tree, arcs: Shortlist, count: int, ceiling: float, slack: int, budget: int
) -> int:
    """Pivot until no listed arc is below ``-slack``, or ``budget`` times; return the pivots made.

    The list is priced a run at a time, and the best arc of a run enters.
    """
    run = min(8 + int(0.4 * np.sqrt(count)), 4096)
    start = clean = pivots = 0
    while clean < count and pivots < budget:
        stop, best = min(start + run, count), 0
        for k in range(start, stop):
            reduced = reduced_cost(tree, arcs.source[k], arcs.sink[k], arcs.cost[k], ceiling)
            # Rounding down keeps the sign, and frees the low bits to carry the arc.
            best = min(best, ((reduced + slack) & -4096) | (k - start))
        clean += stop - start
        if best < 0:
            k = start + (best & 4095)
            pivot(tree, arcs.source[k], arcs.sink[k], arcs.cost[k], ceiling)
            clean, pivots = 0, pivots + 1
        start = stop if stop < count else 0
    return pivots
