"""The steps of a large solve that work on its list of arcs, each short enough to return to Python.

The root of a large tree is an extra node. Its children hang by artificial arcs, which carry the
excess or the deficit of their subtrees, at whatever cost their potentials imply.
"""

import math
from typing import NamedTuple

from dasksim.core.block import Array
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import Pointer, advance, load, maximum, pointer, store
from dasksim.solvers.kernels.pieces import Pieces, flatten, pieces_in
from dasksim.solvers.kernels.simplex import ArcList, pivot_list, reduced_cost
from dasksim.solvers.kernels.sinkhorn import exp2, overshoot
from dasksim.solvers.kernels.tree import NEVER, SpanningTree, node_at, tree_in

_PUSH = 14


class TreeArrays(NamedTuple):
    """A large tree, as arrays. Its nodes are ``0 .. root``."""

    tree: Array
    pieces: Array
    root: int
    ceiling: float


class ArcArrays(NamedTuple):
    """An `ArcList`, as arrays, and how much of them is in use."""

    cost: Array
    tail: Array
    head: Array
    length: int


@step
def _open(given: TreeArrays) -> tuple[SpanningTree, Pieces]:
    tree = tree_in(pointer(given.tree), given.root, 0)
    return tree, pieces_in(pointer(given.pieces), given.root + 1)


@step
def arc_list(arcs: ArcArrays) -> ArcList:
    return ArcList(pointer(arcs.cost), pointer(arcs.tail), pointer(arcs.head))


@step
def _reduced(tree: SpanningTree, arcs: ArcList, k: int, ceiling: float) -> int:
    return reduced_cost(tree, None, arcs.tail[k], arcs.head[k], arcs.cost[k], ceiling)


@kernel
def raise_penalty(given: TreeArrays, rise: int) -> bool:
    """If an artificial arc has flow, make them all dearer by ``rise`` ticks, and say so."""
    tree, needed = _open(given)[0], False
    for k in range(given.root):
        node = node_at(tree.nodes, k)
        needed |= (node.parent == given.root) & (node.flow != 0)
    for k in range(given.root if needed else 0):
        node = node_at(tree.nodes, k)
        if node.parent == given.root:
            for slot in range(node.slot - node.lead, node.slot - node.lead + node.size):
                tree.potential[tree.order[slot]] += rise if node.flow < 0 else -rise
    return needed


@kernel
def select_arcs(given: TreeArrays, arcs: ArcArrays, limit: int, out: ArcArrays) -> tuple[int, int]:
    """Copy the arcs of reduced cost below ``limit``; return their number, and the least of all."""
    tree, source, target = _open(given)[0], arc_list(arcs), arc_list(out)
    count, lowest = 0, NEVER
    for k in range(arcs.length):
        reduced = _reduced(tree, source, k, given.ceiling)
        target.tail[count], target.head[count] = source.tail[k], source.head[k]
        target.cost[count] = source.cost[k]
        count, lowest = count + (reduced < limit), min(lowest, reduced)
    return count, lowest


@kernel
def pivot_arcs(
    given: TreeArrays, arcs: ArcArrays, run: int, slack: int, budget: int
) -> tuple[int, bool]:
    """`pivot_list` on a large tree, which is flat again afterwards."""
    (tree, pieces), listed = _open(given), arc_list(arcs)
    if not pieces.count[0]:
        flatten(tree, pieces)
    outcome = pivot_list(tree, pieces, listed, arcs.length, run, given.ceiling, slack, budget)
    flatten(tree, pieces)
    return outcome


@kernel
def transform_listed(given: TreeArrays, arcs: ArcArrays, heads: bool, scratch: Array) -> None:
    """The c-transform on listed arcs: give each tail, or each head, an arc of reduced cost 0."""
    tree, listed = _open(given)[0], arc_list(arcs)
    ends, sign = (listed.head, 1) if heads else (listed.tail, -1)
    lowest = pointer(scratch)
    for k in range(given.root):
        lowest[k] = NEVER
    for k in range(arcs.length):
        lowest[ends[k]] = min(lowest[ends[k]], _reduced(tree, listed, k, given.ceiling))
    for k in range(given.root):
        tree.potential[k] += sign * lowest[k] if lowest[k] < NEVER else 0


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
def sinkhorn_listed(
    given: TreeArrays,
    arcs: ArcArrays,
    first: int,
    blur: float,
    sweeps: int,
    work: Array,
    scratch: Array,
) -> None:
    """Improve the potentials by Sinkhorn's scaling on listed arcs. Sources begin at ``first``.

    ``blur`` is in ticks. ``work`` has three padded float32 rows by node, the first of masses, and
    ``scratch`` has one by arc.
    """
    tree, listed, count, nodes = _open(given)[0], arc_list(arcs), arcs.length, given.root
    mass, plan, scaling = pointer(work), pointer(scratch), advance(pointer(work), work.shape[1])
    for k in range(count):
        plan[k] = _reduced(tree, listed, k, given.ceiling) * (-1 / blur)
    for k in range(0, count, 16):
        store(plan, k, exp2(load(plan, k)))
    for k in range(count):
        plan[k] *= mass[listed.tail[k]] * mass[listed.head[k]]
    for k in range(0, nodes, 16):
        store(scaling, k, 1.0)
    for sweep in range(sweeps):
        push = _PUSH if 0 < sweep < sweeps - 1 else 0
        _scale_side(plan, listed.tail, listed.head, count, work, first, nodes, push)
        _scale_side(plan, listed.head, listed.tail, count, work, 0, first, push)
    for k in range(nodes):
        tree.potential[k] += int(blur * math.log2(scaling[k])) * (1 if k < first else -1)
