"""The basis of the transport simplex, and the one pivot that every path uses.

A basis is a spanning tree over sinks (nodes ``0 .. m``) and sources (nodes ``first_source ..``).
Each node holds the arc to its parent. The tree is also kept in preorder, so a subtree is one
slice of ``order`` and an ancestor test is one comparison.

Masses are integers, and so are potentials, which count *ticks*: costs rounded to the last bit
of the largest cost. Nothing drifts, and the reduced cost of the arc from source s to sink t,
``ticks + potential[s] - potential[t]``, has an exact sign. Arcs without flow always point to
the root (the tree is strongly feasible), so ties cannot cycle.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.jit.memory import round_up
from dasksim.jit.policy import shared, step
from dasksim.jit.simd import Pointer, advance, load, reinterpret, select, store
from dasksim.metrics.kernels.costs import PANEL

TREE_ROWS = 7  # of `tree_room` int64 values each, in the buffer that holds a tree
NEVER = 1 << 62  # a flow or a reduced cost that loses every comparison


class Tree(NamedTuple):
    """Arrays by node, except ``order`` (by position) and the last three, which are scratch."""

    sources: int
    sinks: int
    first_source: int
    flow: Pointer
    cost: Pointer
    potential: Pointer
    parent: Pointer
    size: Pointer
    position: Pointer
    order: Pointer
    moved: Pointer
    source_path: Pointer
    sink_path: Pointer


@shared
def tree_room(sources: int, sinks: int) -> int:
    """The length of a tree's arrays: the nodes, their padding, and a spare set of lanes."""
    return ((sinks + 15) & -16) + ((sources + 15) & -16) + 16


@step
def tree_in(wide: Pointer, sources: int, sinks: int) -> Tree:
    """Lay a tree out in an int64 buffer; the same call later finds the same tree."""
    first_source, room = round_up(sinks, PANEL), tree_room(sources, sinks)
    links = reinterpret(advance(wide, 3 * room), np.int32)
    return Tree(
        sources,
        sinks,
        first_source,
        wide,
        reinterpret(advance(wide, room), np.float64),
        advance(wide, 2 * room),
        links,
        advance(links, room),
        advance(links, 2 * room),
        advance(links, 3 * room),
        advance(links, 4 * room),
        advance(links, 5 * room),
        advance(links, 6 * room),
    )


@step
def reduced_cost(tree: Tree, source: int, sink: int, cost: float, ceiling: float) -> int:
    reduced: int = ticks(cost, ceiling) + tree.potential[source] - tree.potential[sink]
    return reduced


@shared
def ceiling_of(largest_cost: float) -> float:
    """The power of two above every cost. Adding it to a cost leaves the ticks in the low bits."""
    return math.ldexp(1.0, math.frexp(max(largest_cost, 1e-280))[1])


@step
def ticks(cost: float, ceiling: float) -> int:
    count: int = reinterpret(cost + ceiling, np.int64) - reinterpret(ceiling, np.int64)
    return count


@step
def plan_cost(tree: Tree) -> float:
    """The mean cost of a unit of flow."""
    cost, mass = 0.0, 0
    for slot in range(tree.sources + tree.sinks):
        node = tree.order[slot]
        cost += tree.flow[node] * 2.0**-62 * tree.cost[node]
        mass += tree.flow[node]
    return cost / (mass * 2.0**-62)


@step
def _climb(tree: Tree, node: int, target: int, path: Pointer, ties: int) -> tuple[int, int, int]:
    """Record the nodes from ``node`` up to, but without, the first ancestor of ``target``.

    Every second arc of that path loses flow. Returns the path's length, the least flow on
    those arcs, and where it is: the lowest such arc if ``ties`` is 0, the highest if 1.
    """
    parent, size, position = tree.parent, tree.size, tree.position
    goal = position[target]
    length, tightest, place = 0, NEVER, 0
    while np.uint32(goal - position[node]) >= np.uint32(size[node]):
        path[length] = node
        flow = tree.flow[node]
        place = length if flow < tightest + ties else place
        tightest = min(tightest, flow)
        node = parent[node]
        length += 1
        if np.uint32(goal - position[node]) < np.uint32(size[node]):
            break
        path[length] = node
        node = parent[node]
        length += 1
    return length, tightest, place


@step
def _push(tree: Tree, path: Pointer, start: int, stop: int, amount: int, growth: int) -> None:
    """Send flow round part of a path, and grow the subtrees that hang from it."""
    change = amount if start & 1 else -amount
    for k in range(start, stop):
        tree.flow[path[k]] += change
        tree.size[path[k]] += growth
        change = -change


@step
def _copy(source: Pointer, count: int, target: Pointer) -> None:
    """Copy in whole lanes, overshooting: most runs are short, and then there is no branch."""
    store(target, 0, load(source, 0))
    for k in range(16, count, 16):
        store(target, k, load(source, k))


@step
def _turn_over(tree: Tree, stem: Pointer, top: int, anchor: int, amount: int, cost: float) -> None:
    """Hang the subtree of ``stem[top]`` from ``anchor`` by ``stem[0]``, reversing the stem.

    Leaves the subtree's new preorder in ``moved``.
    """
    whole = tree.size[stem[top]]
    inner_start = inner_stop = tree.position[stem[0]]
    written, flow, change = 0, amount, -amount
    for k in range(top + 1):
        node = stem[k]
        start = tree.position[node]
        stop = start + tree.size[node]
        tree.size[node] = whole - written
        _copy(advance(tree.order, start), inner_start - start, advance(tree.moved, written))
        written += inner_start - start
        _copy(advance(tree.order, inner_stop), stop - inner_stop, advance(tree.moved, written))
        written += stop - inner_stop
        inner_start, inner_stop = start, stop
        tree.parent[node], anchor = anchor, node
        tree.flow[node], flow = flow, tree.flow[node] + change
        tree.cost[node], cost = cost, tree.cost[node]
        change = -change


@step
def _slide(tree: Tree, start: int, stop: int, distance: int) -> None:
    """Move a slice of the preorder. The ``abs(distance)`` entries that it leaves are undefined."""
    order, position = tree.order, tree.position
    nodes = tree.first_source + tree.sources
    if 8 * (stop - start) + 128 > nodes:  # one pass over all nodes beats scattered writes
        for node in range(0, nodes, 16):
            at = load(position, node)
            store(position, node, select((at >= start) & (at < stop), at + distance, at))
    else:
        for slot in range(start, stop):
            position[order[slot]] = slot + distance
    if distance > 0:
        kept = load(order, start - 16)
        for slot in range(stop - 16, start - 16, -16):
            store(order, slot + distance, load(order, slot))
        store(order, start - 16, kept)
    else:
        kept = load(order, stop)
        for slot in range(start, stop, 16):
            store(order, slot + distance, load(order, slot))
        store(order, stop, kept)


@step
def pivot(tree: Tree, source: int, sink: int, cost: float, ceiling: float) -> None:
    """Bring in the arc from ``source`` to ``sink``, whose reduced cost is negative."""
    reduced = reduced_cost(tree, source, sink, cost, ceiling)
    near, far = tree.source_path, tree.sink_path
    near_length, amount, top = _climb(tree, source, sink, near, 0)
    far_length, far_amount, far_top = _climb(tree, sink, source, far, 1)
    anchor, rise = sink, -reduced
    if far_amount <= amount:  # the leaving arc is on the sink's side: make that the near one
        near, far, near_length, far_length = far, near, far_length, near_length
        amount, top, anchor, rise = far_amount, far_top, source, reduced
    start, count = tree.position[near[top]], tree.size[near[top]]

    # The subtree becomes the anchor's first child or its last, whichever is the shorter move.
    slot = tree.position[anchor] + 1
    after = slot - 1 + tree.size[anchor]
    if abs(after - start) < abs(slot - start):
        slot = after
    _push(tree, far, 0, far_length, amount, count)
    _push(tree, near, top + 1, near_length, amount, -count)
    _turn_over(tree, near, top, anchor, amount, cost)
    if slot <= start:
        _slide(tree, slot, start, count)
    else:
        _slide(tree, start + count, slot, -count)
        slot -= count
    for k in range(count):
        node = tree.moved[k]
        tree.order[slot + k], tree.position[node] = node, slot + k
        tree.potential[node] += rise
