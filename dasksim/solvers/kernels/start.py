"""A first basis for a small pair: ship all that can go on one promising arc after another.

While a basis is being built, a node's ``flow`` is the mass that it has left and its ``position``
says whether it is still open. Each arc closes one end, which then hangs from the other.
"""

import numpy as np

from dasksim.jit.memory import round_up
from dasksim.jit.policy import step
from dasksim.jit.simd import (
    Pointer,
    advance,
    lane_numbers,
    least,
    load,
    minimum,
    reinterpret,
    splat,
)
from dasksim.metrics.kernels.costs import ROWS
from dasksim.solvers.kernels.simplex import ArcList, reduced_cost
from dasksim.solvers.kernels.tree import NEVER, SpanningTree, node_at, ticks

OPEN = -1
GRADES = 256
_CLOSED, _OPEN_SINKS = 0, 1  # two counters, kept in the tree's spare path


@step
def _open(tree: SpanningTree, first: int, count: int, masses: Pointer) -> None:
    for k in range(count):
        node = node_at(tree.nodes, first + k)
        node.flow, node.size, node.lead, tree.position[first + k] = masses[k], 1, 0, OPEN


@step
def begin_basis(tree: SpanningTree, supply: Pointer, demand: Pointer) -> None:
    """Open every node, with its mass. Masses are positive and their totals are equal."""
    _open(tree, 0, tree.sinks, demand)
    _open(tree, tree.first_source, tree.sources, supply)
    tree.head_path[_CLOSED], tree.head_path[_OPEN_SINKS] = 0, tree.sinks


@step
def ship(tree: SpanningTree, source: int, sink: int, cost: float) -> bool:
    """Use the arc between two open nodes; say whether it is the sink that closes.

    A tie closes the sink, so only sources hang by an empty arc. The last sink is the root.
    """
    counters, filled = tree.head_path, node_at(tree.nodes, sink).flow
    sink_closes: bool = (filled <= node_at(tree.nodes, source).flow) & (counters[_OPEN_SINKS] > 1)
    below, above = (sink, source) if sink_closes else (source, sink)
    child, parent = node_at(tree.nodes, below), node_at(tree.nodes, above)
    parent.flow -= child.flow
    parent.size += child.size
    child.parent, child.cost, tree.position[below] = above, cost, 0
    tree.moved[counters[_CLOSED]] = below
    counters[_CLOSED] += 1
    counters[_OPEN_SINKS] -= sink_closes
    return sink_closes


@step
def ship_list(
    tree: SpanningTree, arcs: ArcList, count: int, ceiling: float, blur: float, scratch: Pointer
) -> None:
    """Ship on listed arcs in order of reduced cost, by a counting sort to a quarter of ``blur``.

    Sinkhorn's scaling leaves the best arcs some blurs below zero, so the grades start there.
    ``scratch`` has ``2 * count + GRADES`` int32 values.
    """
    tally, grades, ranked = scratch, advance(scratch, GRADES), advance(scratch, GRADES + count)
    for grade in range(GRADES):
        tally[grade] = 0
    for k in range(count):
        reduced = reduced_cost(tree, None, arcs.tail[k], arcs.head[k], arcs.cost[k], ceiling)
        grades[k] = grade = int(min(max(reduced * (4 / blur) + 96, 0.0), GRADES - 1.0))
        tally[grade] += 1
    start = 0
    for grade in range(GRADES):
        tally[grade], start = start, start + tally[grade]
    for k in range(count):
        ranked[tally[grades[k]]] = k
        tally[grades[k]] += 1
    for place in range(count):
        k = ranked[place]
        if (tree.position[arcs.tail[k]] & tree.position[arcs.head[k]]) == OPEN:
            ship(tree, arcs.tail[k], arcs.head[k], arcs.cost[k])


@step
def ship_row(tree: SpanningTree, source: int, costs: Pointer, ceiling: float) -> None:
    """Empty a source into the sinks of least reduced cost. A closed one's potential is -NEVER."""
    while tree.position[source] == OPEN:
        best, column = splat(NEVER + (NEVER >> 1)), lane_numbers(np.int64)
        for j in range(0, tree.first_source, 8):
            price = reinterpret(load(costs, j) + ceiling, np.int64) - reinterpret(ceiling, np.int64)
            best = minimum(best, ((price - load(tree.potential, j)) & -(1 << 20)) | column)
            column += 8
        j = least(best) & ((1 << 20) - 1)
        if ship(tree, source, j, costs[j]):
            tree.potential[j] = -NEVER


@step
def finish_basis(tree: SpanningTree, ceiling: float) -> None:
    """Once all sources are closed, derive the order, the potentials and the signs of the flows."""
    position, potential = tree.position, tree.potential
    closing, next_slot = tree.moved, tree.tail_path
    arcs = tree.sources + tree.sinks - 1
    for k in range(tree.sinks, tree.first_source):
        potential[k] = -(NEVER >> 1)  # padding never looks worth entering
    for row in range(tree.sources, round_up(tree.sources, ROWS)):
        potential[tree.first_source + row] = NEVER >> 1
    root = node_at(tree.nodes, closing[arcs - 1]).parent
    node = node_at(tree.nodes, root)
    node.parent, node.flow, node.cost = root, 0, 0.0
    position[root], potential[root], tree.order[0], next_slot[root] = 0, 0, root, 1
    for place in range(arcs - 1, -1, -1):
        k = closing[place]
        node, sign = node_at(tree.nodes, k), 1 if k < tree.first_source else -1
        slot = next_slot[node.parent]
        next_slot[node.parent], next_slot[k] = slot + node.size, slot + 1
        position[k], tree.order[slot] = slot, k
        potential[k] = potential[node.parent] + sign * ticks(node.cost, ceiling)
        node.flow *= -sign
