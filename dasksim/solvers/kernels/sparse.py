"""The steps of a large solve that work on its shortlist, each short enough to return to Python."""

import math
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, advance, load, maximum, pointer, reinterpret, store
from dasksim.solvers.kernels.basis import NEVER, Tree, reduced_cost, tree_in
from dasksim.solvers.kernels.shortlist import (
    Shortlist,
    pivot_shortlist,
    rank,
    ship_shortlist,
    shortlist_in,
)
from dasksim.solvers.kernels.sinkhorn import exp2, overshoot
from dasksim.solvers.kernels.start import begin_basis, finish_basis

_PUSH = 14


class Listed(NamedTuple):
    """A tree and a shortlist, as arrays."""

    tree: Array
    sources: int
    sinks: int
    ceiling: float
    arcs: Array
    capacity: int
    length: int


@step
def _open(listed: Listed) -> tuple[Tree, Shortlist]:
    tree = tree_in(pointer(listed.tree), listed.sources, listed.sinks)
    return tree, shortlist_in(pointer(listed.arcs), listed.capacity)


@step
def _touch(
    tree: Tree, arcs: Shortlist, count: int, ceiling: float, ends: Pointer, sign: int
) -> None:
    """Move the potentials of one side until each node's best listed arc costs exactly nothing."""
    lowest = tree.flow
    for node in range(tree.first_source + tree.sources):
        lowest[node] = NEVER
    for k in range(count):
        reduced = reduced_cost(tree, arcs.source[k], arcs.sink[k], arcs.cost[k], ceiling)
        lowest[ends[k]] = min(lowest[ends[k]], reduced)
    for node in range(tree.first_source + tree.sources):
        tree.potential[node] += sign * lowest[node] if lowest[node] < NEVER else 0


@step
def _scale_side(
    plan: Pointer,
    near: Pointer,
    far: Pointer,
    count: int,
    work: Array,
    start: int,
    stop: int,
    push: int,
) -> None:
    """One half of a Sinkhorn sweep: scale the nodes ``start:stop``, the arcs' ``near`` ends."""
    mass, nodes = pointer(work), work.shape[1]
    scaling, sums = advance(mass, nodes), advance(mass, 2 * nodes)
    for node in range(start, stop, 16):
        store(sums, node, load(mass, node) * 1e-3)  # a leak, as the list may admit no full plan
    for k in range(count):
        sums[near[k]] += plan[k] * scaling[far[k]]
    for node in range(start, stop, 16):
        target = maximum(load(mass, node) / load(sums, node), 1e-9)
        store(scaling, node, overshoot(target, load(scaling, node), push))


@kernel
def sharpen_listed(listed: Listed, blur: float, sweeps: int, work: Array) -> None:
    """Improve the guess in the tree's potentials by Sinkhorn's scaling on the shortlist alone.

    ``blur`` is in ticks. ``work`` has three padded float32 rows by node, the first of masses.
    """
    tree, arcs = _open(listed)
    count, first, nodes = listed.length, tree.first_source, tree.first_source + tree.sources
    _touch(tree, arcs, count, listed.ceiling, arcs.source, -1)
    _touch(tree, arcs, count, listed.ceiling, arcs.sink, 1)
    mass, plan = pointer(work), reinterpret(arcs.grade, np.float32)
    scaling = advance(mass, work.shape[1])
    for k in range(count):
        reduced = reduced_cost(tree, arcs.source[k], arcs.sink[k], arcs.cost[k], listed.ceiling)
        plan[k] = reduced * (-1 / blur)
    for k in range(0, count, 16):
        store(plan, k, exp2(load(plan, k)))
    for k in range(count):
        plan[k] *= mass[arcs.source[k]] * mass[arcs.sink[k]]
    for node in range(0, nodes, 16):
        store(scaling, node, 1.0)
    for sweep in range(sweeps):
        push = _PUSH if 0 < sweep < sweeps - 1 else 0
        _scale_side(plan, arcs.source, arcs.sink, count, work, first, nodes, push)
        _scale_side(plan, arcs.sink, arcs.source, count, work, 0, tree.sinks, push)
    for node in range(tree.sinks):
        tree.potential[node] += int(blur * math.log2(scaling[node]))
    for node in range(first, nodes):
        tree.potential[node] -= int(blur * math.log2(scaling[node]))


@kernel
def begin_listed(listed: Listed, supply: Array, demand: Array, blur: float) -> None:
    """Begin a basis, and ship what the shortlist can carry."""
    tree, arcs = _open(listed)
    begin_basis(tree, pointer(supply), pointer(demand))
    ship_shortlist(tree, arcs, listed.length, listed.ceiling, blur)


@kernel
def finish_listed(listed: Listed) -> None:
    finish_basis(_open(listed)[0], listed.ceiling)


@kernel
def pivot_listed(listed: Listed, slack: int, budget: int) -> int:
    tree, arcs = _open(listed)
    return pivot_shortlist(tree, arcs, listed.length, listed.ceiling, slack, budget)


@kernel
def prune_listed(listed: Listed, keep: int, blur: float) -> None:
    """Keep the ``keep`` arcs of least reduced cost, in their order."""
    tree, arcs = _open(listed)
    rank(tree, arcs, listed.length, listed.ceiling, blur)
    for place in range(listed.length):
        arcs.grade[arcs.ranked[place]] = place < keep
    kept = 0
    for k in range(listed.length):
        arcs.source[kept], arcs.sink[kept] = arcs.source[k], arcs.sink[k]
        arcs.cost[kept] = arcs.cost[k]
        kept += arcs.grade[k]
