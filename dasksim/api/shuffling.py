"""Two sets as they might have been, were they samples of one population."""

import numpy as np

from dasksim.core.block import Block

_LEAST_LOG = -700.0  # of a weight that float64 tells from zero


def dealt_again(pair: Block, rng: np.random.Generator) -> Block:
    """Two sets, of positive weights, with their points shuffled. Counts and totals stay."""
    order, counts = rng.permutation(len(pair.points)), pair.counts
    if pair.weights is None:
        return Block.of(pair.points[order], None, pair.offsets, pair.names)
    # The two sets' weights may be on any scales, so each travels as a multiple of its set's
    # geometric mean. The arithmetic one would shrink a small set's heavy point, and the deals
    # would look tamer than the truth.
    logs, starts = np.log(pair.weights), pair.offsets[:-1]
    logs -= np.repeat(np.add.reduceat(logs, starts) / counts, counts)
    relative = np.exp(np.maximum(logs - logs.max(), _LEAST_LOG))
    dealt = Block.of(pair.points[order], relative[order], pair.offsets, pair.names)
    totals = np.repeat(np.add.reduceat(pair.weights, starts), counts)
    return Block.of(dealt.points, dealt.shares() * totals, pair.offsets, pair.names)
