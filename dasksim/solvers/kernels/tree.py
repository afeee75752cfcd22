"""The basis of the network simplex: a spanning tree, its flows and its potentials.

Each node holds the arc to its parent. Its ``flow`` counts towards the parent, so it is negative
if the arc points away from the root. Arcs without flow always point to the root (the tree is
strongly feasible), so ties cannot cycle. In a transport problem the sinks are the nodes
``0 .. m`` and the sources are ``first_source ..``.

The nodes are also kept in an ``order`` in which every subtree is one slice, so that an ancestor
test is one comparison. A node may stand anywhere in its own slice, ``lead`` places from the start.
That freedom makes a change of a subtree's root a mere rotation of its slice.

Masses are integers, and so are potentials, which count *ticks*: costs rounded to the last bit
of the largest cost. Nothing drifts, and the reduced cost of the arc from s to t,
``ticks + potential[s] - potential[t]``, has an exact sign.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.jit.memory import round_up
from dasksim.jit.policy import shared, step
from dasksim.jit.records import record_reader
from dasksim.jit.simd import Pointer, advance, reinterpret
from dasksim.metrics.kernels.costs import PANEL

TREE_ROWS = 8  # of `tree_room` int64 values each, in the buffer that holds a tree
NEVER = 1 << 62  # a flow or a reduced cost that loses every comparison
_COUNTS = [(name, np.int32) for name in ("parent", "size", "lead", "slot")]
NODE = np.dtype([("flow", np.int64), ("cost", np.float64), *_COUNTS], align=True)
node_at = record_reader(NODE)


class SpanningTree(NamedTuple):
    """Arrays by node, except ``order`` and the last three, which are scratch.

    ``position`` is the inverse of ``order``. A tree whose order is in pieces uses the ``slot`` of
    its nodes instead.
    """

    sources: int
    sinks: int
    first_source: int
    nodes: Pointer
    potential: Pointer
    position: Pointer
    order: Pointer
    moved: Pointer
    tail_path: Pointer
    head_path: Pointer


@shared
def tree_room(sources: int, sinks: int) -> int:
    """The length of a tree's arrays: the nodes, their padding, and a spare set of lanes."""
    return ((sinks + 15) & -16) + ((sources + 15) & -16) + 16


@step
def tree_in(wide: Pointer, sources: int, sinks: int) -> SpanningTree:
    """Lay a tree out in an int64 buffer; the same call later finds the same tree."""
    room = tree_room(sources, sinks)
    links = reinterpret(advance(wide, 5 * room), np.int32)
    return SpanningTree(
        sources,
        sinks,
        round_up(sinks, PANEL),
        wide,
        advance(wide, 4 * room),
        links,
        advance(links, room),
        advance(links, 2 * room),
        advance(links, 3 * room),
        advance(links, 4 * room),
    )


@shared
def ceiling_of(largest_cost: float) -> float:
    """The power of two above every cost. Adding it to a cost leaves the ticks in the low bits."""
    return math.ldexp(1.0, math.frexp(max(largest_cost, 1e-280))[1])


@step
def ticks(cost: float, ceiling: float) -> int:
    count: int = reinterpret(cost + ceiling, np.int64) - reinterpret(ceiling, np.int64)
    return count


@step
def plan_cost(tree: SpanningTree) -> float:
    """The mean cost of a unit of flow."""
    cost, mass = 0.0, 0
    for slot in range(tree.sources + tree.sinks):
        node = node_at(tree.nodes, tree.order[slot])
        cost += abs(node.flow) * 2.0**-62 * node.cost
        mass += abs(node.flow)
    return cost / (mass * 2.0**-62)
