"""The one pivot of the network simplex, and the loop that prices a list of arcs for it.

``pieces`` is None for a small tree, whose order is moved outright. The compiler then drops the
other branch of each test on it.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dasksim.jit.policy import step
from dasksim.jit.simd import Pointer, advance, load, select, store
from dasksim.solvers.kernels.pieces import Pieces, move_pieces
from dasksim.solvers.kernels.tree import NEVER, SpanningTree, node_at, ticks

_LONGEST_RUN = 4096
#: The node reached, the arcs passed, the least flow on one that drains, and that arc's place.
Climb: TypeAlias = tuple[Any, int, Any, int]


class ArcList(NamedTuple):
    """Arcs by their cost and their two nodes."""

    cost: Pointer
    tail: Pointer
    head: Pointer


@step
def _position(tree: SpanningTree, pieces: Pieces | None, k: int) -> int:
    if pieces is None:
        return int(tree.position[k])
    return int(node_at(tree.nodes, k).slot + pieces.shift[pieces.of[k]])


@step
def _potential(tree: SpanningTree, pieces: Pieces | None, k: int) -> int:
    if pieces is None:
        return int(tree.potential[k])
    return int(tree.potential[k] + pieces.offset[pieces.of[k]])


@step
def reduced_cost(
    tree: SpanningTree, pieces: Pieces | None, tail: int, head: int, cost: float, ceiling: float
) -> int:
    return ticks(cost, ceiling) + _potential(tree, pieces, tail) - _potential(tree, pieces, head)


@step
def _holds(tree: SpanningTree, pieces: Pieces | None, k: int, position: int) -> bool:
    """Whether the subtree of node k holds a position."""
    node = node_at(tree.nodes, k)
    return bool(np.uint32(position - _position(tree, pieces, k) + node.lead) < np.uint32(node.size))


@step
def _climb(tree: SpanningTree, path: Pointer, so_far: Climb, upward: int) -> Climb:
    """One step towards the apex, on a path that flow will take ``upward`` (1) or downward (0).

    That drains the arcs which point against it. Of those with least flow, the last in the flow's
    direction is to leave, which keeps the tree strongly feasible.
    """
    k, length, tightest, place = so_far
    path[length], node = k, node_at(tree.nodes, k)
    flow = np.uint64(node.flow ^ -upward)  # huge for the other sign; upward, the flow less one
    place = length if flow < np.uint64(tightest + upward) else place
    return np.int64(node.parent), length + 1, np.int64(min(np.uint64(tightest), flow)), place


@step
def _cycle(tree: SpanningTree, pieces: Pieces | None, tail: int, head: int) -> tuple[Climb, Climb]:
    """Record the paths from both ends of an arc to the apex, their first common ancestor."""
    at_tail, at_head = _position(tree, pieces, tail), _position(tree, pieces, head)
    down, up = (tail, 0, NEVER, 0), (head, 0, NEVER, 0)
    if pieces is not None:  # each step waits for memory, so take two at a time
        while not _holds(tree, pieces, down[0], at_head) | _holds(tree, pieces, up[0], at_tail):
            down, up = _climb(tree, tree.tail_path, down, 0), _climb(tree, tree.head_path, up, 1)
    while not _holds(tree, pieces, down[0], at_head):
        down = _climb(tree, tree.tail_path, down, 0)
    while up[0] != down[0]:
        up = _climb(tree, tree.head_path, up, 1)
    tree.tail_path[down[1]] = tree.head_path[up[1]] = down[0]
    return down, up


@step
def _push(
    tree: SpanningTree,
    pieces: Pieces | None,
    path: Pointer,
    length: int,
    amount: int,
    growth: int,
    place: int,
) -> None:
    """Send flow up a path, whose subtrees gain ``growth`` nodes at the position ``place``."""
    for k in range(length):
        node = node_at(tree.nodes, path[k])
        node.flow += amount
        node.size += growth
        node.lead += growth * (_position(tree, pieces, path[k]) >= place)


@step
def _turn_over(
    tree: SpanningTree,
    pieces: Pieces | None,
    stem: Pointer,
    top: int,
    anchor: int,
    amount: int,
    cost: float,
) -> None:
    """Hang the subtree of ``stem[top]`` from ``anchor`` by ``stem[0]``, reversing the stem.

    Once the slice is rotated to begin at ``stem[0]``, the subtree of each later node of the stem
    begins where that of the node before it used to end.
    """
    whole = node_at(tree.nodes, stem[top]).size
    flow, inner, begin = -amount, 0, _position(tree, pieces, stem[0])
    for k in range(top + 1):
        node, position = node_at(tree.nodes, stem[k]), _position(tree, pieces, stem[k])
        lead, begin = position - begin, position - node.lead + node.size
        node.lead = lead + whole * (lead < 0)
        node.size, inner = whole - inner, node.size
        node.parent, anchor = anchor, stem[k]
        node.flow, flow = flow, -(node.flow + amount)
        node.cost, cost = cost, node.cost


@step
def _copy(source: Pointer, count: int, target: Pointer) -> None:
    """Copy in whole lanes, overshooting: most runs are short, and then there is no branch."""
    store(target, 0, load(source, 0))
    for k in range(16, count, 16):
        store(target, k, load(source, k))


@step
def _slide(tree: SpanningTree, start: int, stop: int, distance: int) -> None:
    """Move a slice of the order. The ``abs(distance)`` entries that it leaves are undefined."""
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
def _move_outright(tree: SpanningTree, span: tuple[int, int, int, int], rise: int) -> None:
    """What `move_pieces` does, node by node."""
    start, turn, stop, slot = span
    _copy(advance(tree.order, turn), stop - turn, tree.moved)
    _copy(advance(tree.order, start), turn - start, advance(tree.moved, stop - turn))
    if slot <= start:
        _slide(tree, slot, start, stop - start)
    else:
        _slide(tree, stop, slot, start - stop)
        slot -= stop - start
    for k in range(stop - start):
        node = tree.moved[k]
        tree.order[slot + k], tree.position[node] = node, slot + k
        tree.potential[node] += rise


@step
def pivot(
    tree: SpanningTree, pieces: Pieces | None, tail: int, head: int, cost: float, ceiling: float
) -> int:
    """Bring in an arc whose reduced cost is negative; return the length of its cycle."""
    reduced = reduced_cost(tree, pieces, tail, head, cost, ceiling)
    near, far = tree.tail_path, tree.head_path
    (_, near_length, amount, top), (_, far_length, rival, far_top) = _cycle(
        tree, pieces, tail, head
    )
    rise = -reduced
    if rival < amount:  # the leaving arc is on the head's side: make that the near one
        near, far, near_length, far_length = far, near, far_length, near_length
        amount, top, rise = -rival - 1, far_top, reduced
    leaving, anchor = node_at(tree.nodes, near[top]), far[0]
    start, count = _position(tree, pieces, near[top]) - leaving.lead, leaving.size
    slot = _position(tree, pieces, anchor) + 1
    span = start, _position(tree, pieces, near[0]), start + count, slot

    _push(tree, pieces, far, far_length, amount, count, slot)
    _push(tree, pieces, advance(near, top + 1), near_length - top - 1, -amount, -count, start)
    apex = _position(tree, pieces, far[far_length])
    node_at(tree.nodes, far[far_length]).lead += count * (int(apex >= slot) - int(apex >= start))
    _turn_over(tree, pieces, near, top, anchor, -amount, cost)
    if pieces is None:
        _move_outright(tree, span, rise)
    else:
        move_pieces(tree, pieces, span, near[0], anchor, rise)
    return near_length + far_length


@step
def pivot_list(
    tree: SpanningTree,
    pieces: Pieces | None,
    arcs: ArcList,
    count: int,
    run: int,
    ceiling: float,
    slack: int,
    budget: int,
) -> tuple[int, bool]:
    """Pivot until no listed arc is below ``-slack``; return the pivots, and whether that is so.

    The list is priced a ``run`` at a time, and the best arc of a run enters. It stops early once
    it has visited ``budget`` arcs and nodes.
    """
    run = min(run, _LONGEST_RUN)
    start = clean = pivots = 0
    while clean < count and budget > 0:
        stop, best = min(start + run, count), 0
        for k in range(start, stop):
            reduced = reduced_cost(tree, pieces, arcs.tail[k], arcs.head[k], arcs.cost[k], ceiling)
            # Rounding down keeps the sign, and frees the low bits to carry the arc.
            best = min(best, ((reduced + slack) & -_LONGEST_RUN) | (k - start))
        clean += stop - start
        if best < 0:
            k = start + (best & (_LONGEST_RUN - 1))
            cycle = pivot(tree, pieces, arcs.tail[k], arcs.head[k], arcs.cost[k], ceiling)
            budget -= clean + cycle + 200
            clean, pivots = 0, pivots + 1
        start = stop if stop < count else 0
    return pivots, clean >= count
