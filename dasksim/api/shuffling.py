"""Two sets as they might have been, were they samples of one population."""

import numpy as np

from dasksim.core.block import Block


def dealt_again(pair: Block, rng: np.random.Generator) -> Block:
    """A block of two sets with their points shuffled between them. Counts and totals stay."""
    order, counts = rng.permutation(len(pair.points)), pair.counts
    if pair.weights is None:
        return Block.of(pair.points[order], None, pair.offsets, pair.names)
    # The two sets' weights may be on any scales, so each travels as a multiple of its set's mean.
    relative = pair.shares() * np.repeat(counts, counts)
    dealt = Block.of(pair.points[order], relative[order], pair.offsets, pair.names)
    totals = np.repeat(np.add.reduceat(pair.weights, pair.offsets[:-1]), counts)
    return Block.of(dealt.points, dealt.shares() * totals, pair.offsets, pair.names)
