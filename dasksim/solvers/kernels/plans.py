"""Reading a small pair's plan out of its tree."""

from dasksim.core.block import Array
from dasksim.jit.policy import kernel
from dasksim.jit.simd import pointer
from dasksim.solvers.kernels.tree import node_at, tree_in


@kernel
def read_plan(
    buffer: Array, n: int, m: int, swapped: bool, tick: float, picks: Array, ends: Array, out: Array
) -> int:
    """Write the arcs with flow of a tree of n sources and m sinks; return their number.

    The rows of ``picks`` give the points of the two sets, the second being the sources if they are
    ``swapped``. The rows of ``ends`` receive each arc's point in each set, and those of ``out``
    the potentials of each set's points and then each arc's share of the mass.
    """
    tree, count, whole = tree_in(pointer(buffer), n, m), 0, 0
    near, far, first = int(swapped), 1 - int(swapped), tree.first_source
    for slot in range(n + m):
        k = tree.order[slot]
        node = node_at(tree.nodes, k)
        if k < first:
            out[far, picks[far, k]] = tree.potential[k] * tick
        else:
            out[near, picks[near, k - first]] = -tree.potential[k] * tick
        if node.flow:
            ends[near, count] = picks[near, max(k, node.parent) - first]
            ends[far, count] = picks[far, min(k, node.parent)]
            out[2, count], whole, count = abs(node.flow), whole + abs(node.flow), count + 1
    for k in range(count):
        out[2, k] /= whole
    return count
