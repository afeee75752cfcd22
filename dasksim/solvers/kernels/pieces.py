"""The order of a large tree, in pieces, so that moving a subtree costs the root of its size.

The array ``tree.order`` stands still. It is cut into pieces, each with one ``shift`` for the
positions of its nodes and one ``offset`` for their potentials. A move cuts four more pieces and
changes only those two numbers. When the pieces run out, `flatten` writes everything out again.
"""

from typing import NamedTuple

import numpy as np

from dasksim.jit.policy import shared, step
from dasksim.jit.simd import (
    Pointer,
    advance,
    bits,
    lane_numbers,
    load,
    lowest_bit,
    reinterpret,
    select,
    store,
)
from dasksim.solvers.kernels.tree import SpanningTree, node_at


class Pieces(NamedTuple):
    """Piece p is ``length[p]`` entries of the order from ``first[p]`` on; ``of`` is by node."""

    nodes: int
    capacity: int
    count: Pointer
    first: Pointer
    length: Pointer
    shift: Pointer
    offset: Pointer
    of: Pointer


@shared
def piece_capacity(nodes: int) -> int:
    """The number of pieces at which a pass over them costs a pivot as much as flattening does."""
    return min(int(9 * nodes**0.5) + 64, 32_000) & -16


@shared
def pieces_room(nodes: int) -> int:
    return 3 * piece_capacity(nodes) + 8 + nodes // 4 + 1


@step
def pieces_in(wide: Pointer, nodes: int) -> Pieces:
    """Lay pieces out in `pieces_room` int64 values. All zeros are one piece, ready to `flatten`."""
    room = piece_capacity(nodes)
    narrow, count = reinterpret(advance(wide, room), np.int32), advance(wide, 3 * room)
    spans = narrow, advance(narrow, room), advance(narrow, 2 * room)
    return Pieces(nodes, room, count, *spans, wide, reinterpret(advance(count, 8), np.int16))


@step
def flatten(tree: SpanningTree, pieces: Pieces) -> None:
    """Bring the order, the slots and the potentials up to date, and begin with equal pieces."""
    scale = 4
    while pieces.nodes >> scale > pieces.capacity >> 2:
        scale += 1
    for k in range(pieces.nodes):
        node, piece = node_at(tree.nodes, k), pieces.of[k]
        slot = node.slot + pieces.shift[piece]
        tree.potential[k] += pieces.offset[piece]
        node.slot, tree.order[slot], pieces.of[k] = slot, k, slot >> scale
    for piece in range(pieces.capacity):
        pieces.first[piece] = piece << scale
        pieces.length[piece] = max(0, min(1 << scale, pieces.nodes - (piece << scale)))
        pieces.shift[piece] = pieces.offset[piece] = 0
    pieces.count[0] = ((pieces.nodes - 1) >> scale) + 1


@step
def _piece_at(pieces: Pieces, position: int, likely: int) -> int:
    if 0 <= position - pieces.first[likely] - pieces.shift[likely] < pieces.length[likely]:
        return likely
    piece = 0
    while True:
        within = position - load(pieces.first, piece) - load(pieces.shift, piece)
        found = bits((within >= 0) & (within < load(pieces.length, piece)))
        if found:
            return int(piece + lowest_bit(found))
        piece += 16


@step
def _cut(tree: SpanningTree, pieces: Pieces, piece: int, position: int) -> None:
    """Cut a piece before ``position``, if that is inside it. The shorter part is the new piece."""
    first, length = pieces.first[piece], pieces.length[piece]
    before = position - first - pieces.shift[piece]
    if before <= 0 or before >= length:
        return
    new = pieces.count[0]
    pieces.count[0] += 1
    if 2 * before < length:
        start, count, pieces.first[piece] = first, before, first + before
    else:
        start, count = first + before, length - before
    pieces.first[new], pieces.length[new], pieces.length[piece] = start, count, length - count
    pieces.shift[new], pieces.offset[new] = pieces.shift[piece], pieces.offset[piece]
    for slot in range(start, start + count):
        pieces.of[tree.order[slot]] = new


@step
def move_pieces(
    tree: SpanningTree,
    pieces: Pieces,
    span: tuple[int, int, int, int],
    top: int,
    anchor: int,
    rise: int,
) -> None:
    """Rotate the slice ``start:stop`` to begin at ``turn``, and move it to before ``slot``.

    Its new ``top`` stands at ``turn``, and ``anchor`` just before ``slot``.
    """
    start, turn, stop, slot = span
    _cut(tree, pieces, _piece_at(pieces, start, pieces.of[top]), start)
    _cut(tree, pieces, _piece_at(pieces, stop - 1, pieces.of[top]), stop)
    _cut(tree, pieces, pieces.of[top], turn)
    _cut(tree, pieces, pieces.of[anchor], slot)
    count = stop - start
    low, high, aside = (slot, start, count) if slot <= start else (stop, slot, -count)
    ahead = (slot if slot <= start else slot - count) - turn
    lane_bits = 1 << lane_numbers(np.int64)
    for piece in range(0, pieces.count[0], 16):
        shift = load(pieces.shift, piece)
        at = load(pieces.first, piece) + shift
        inside = (at >= start) & (at < stop)
        moved = select(at >= turn, shift + ahead, shift + (ahead + count))
        shift = select((at >= low) & (at < high), shift + aside, shift)
        store(pieces.shift, piece, select(inside, moved, shift))
        for half in range(0, 16 if bits(inside) else 0, 8):
            offset, chosen = load(pieces.offset, piece + half), lane_bits & (bits(inside) >> half)
            store(pieces.offset, piece + half, select(chosen == 0, offset, offset + rise))
    if pieces.count[0] + 4 > pieces.capacity:
        flatten(tree, pieces)
