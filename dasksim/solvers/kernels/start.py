"""A first basis: ship all that can go on one promising arc after another.

While a basis is being built, a node's ``flow`` is the mass that it has left and its ``position``
says whether it is still open. Each arc closes one end, which then hangs from the other.
"""

import numpy as np

from dasksim.jit.memory import round_up
from dasksim.jit.policy import step
from dasksim.jit.simd import (
    Pointer,
    lane_numbers,
    least,
    load,
    minimum,
    reinterpret,
    splat,
    store,
)
from dasksim.metrics.kernels.costs import ROWS
from dasksim.solvers.kernels.basis import NEVER, Tree, ticks

OPEN = -1
_CLOSED, _OPEN_SINKS = 0, 1  # two counters, kept in the tree's spare path


@step
def begin_basis(tree: Tree, supply: Pointer, demand: Pointer) -> None:
    """Open every node, with its mass. Masses are positive and their totals are equal."""
    for node in range(0, tree.first_source + tree.sources, 16):
        store(tree.size, node, 1)
        store(tree.position, node, OPEN)
    for j in range(tree.sinks):
        tree.flow[j] = demand[j]
    for i in range(tree.sources):
        tree.flow[tree.first_source + i] = supply[i]
    tree.sink_path[_CLOSED], tree.sink_path[_OPEN_SINKS] = 0, tree.sinks


@step
def ship(tree: Tree, source: int, sink: int, cost: float) -> bool:
    """Use the arc between two open nodes; say whether it is the sink that closes.

    A tie closes the sink, so only sources hang by an empty arc. The last sink is the root.
    """
    flow, counters = tree.flow, tree.sink_path
    sink_closes: bool = (flow[sink] <= flow[source]) & (counters[_OPEN_SINKS] > 1)
    child, parent = (sink, source) if sink_closes else (source, sink)
    flow[parent] -= flow[child]
    tree.size[parent] += tree.size[child]
    tree.parent[child], tree.cost[child], tree.position[child] = parent, cost, 0
    tree.moved[counters[_CLOSED]] = child
    counters[_CLOSED] += 1
    counters[_OPEN_SINKS] -= sink_closes
    return sink_closes


@step
def ship_row(
    tree: Tree,
    source: int,
    costs: Pointer,
    sinks: Pointer,
    bids: Pointer,
    width: int,
    ceiling: float,
) -> None:
    """Empty a source into the sinks of least cost less bid. A closed sink bids ``-NEVER``."""
    while tree.position[source] == OPEN:
        best, column = splat(NEVER + (NEVER >> 1)), lane_numbers(np.int64)
        for j in range(0, width, 8):
            price = reinterpret(load(costs, j) + ceiling, np.int64) - reinterpret(ceiling, np.int64)
            best = minimum(best, ((price - load(bids, j)) & -(1 << 20)) | column)
            column += 8
        j = least(best) & ((1 << 20) - 1)
        if ship(tree, source, sinks[j], costs[j]):
            bids[j] = -NEVER


@step
def finish_basis(tree: Tree, ceiling: float) -> None:
    """Once all sources are closed, derive the preorder and the potentials."""
    parent, position, potential = tree.parent, tree.position, tree.potential
    closing, next_slot = tree.moved, tree.source_path
    arcs = tree.sources + tree.sinks - 1
    for node in range(tree.sinks, tree.first_source):
        potential[node] = -(NEVER >> 1)  # padding never looks worth entering
    for row in range(tree.sources, round_up(tree.sources, ROWS)):
        potential[tree.first_source + row] = NEVER >> 1
    root = parent[closing[arcs - 1]]
    parent[root], position[root], tree.order[0], next_slot[root] = root, 0, root, 1
    potential[root], tree.flow[root], tree.cost[root] = 0, 0, 0.0
    for k in range(arcs - 1, -1, -1):
        node = closing[k]
        above = parent[node]
        slot = next_slot[above]
        next_slot[above], next_slot[node] = slot + tree.size[node], slot + 1
        position[node], tree.order[slot] = slot, node
        rise = ticks(tree.cost[node], ceiling)
        potential[node] = potential[above] + (rise if node < tree.first_source else -rise)
