"""What the measures need of a block's weights."""

import numpy as np

from dasksim.block import Array, Block, offsets_of


def shares_of(block: Block) -> Array:
    """Each point's share of its set."""
    counts, starts = block.counts, block.offsets[:-1]
    if block.weights is None:
        return np.repeat(1 / counts, counts)
    # Dividing by the heaviest first lets no sum overflow.
    scaled = block.weights / np.repeat(np.maximum.reduceat(block.weights, starts), counts)
    shares: Array = scaled / np.repeat(np.add.reduceat(scaled, starts), counts)
    return shares


def support(block: Block) -> Block:
    """The block without its points of zero weight."""
    if block.weights is None or (kept := block.weights > 0).all():
        return block
    counts = np.add.reduceat(kept, block.offsets[:-1], dtype=np.int64)
    return Block(block.points[kept], block.weights[kept], offsets_of(counts), block.names)
