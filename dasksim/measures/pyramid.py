"""The pyramid match of Grauman and Darrell (2007), as a dissimilarity."""

import math
from dataclasses import dataclass

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.errors import InputError
from dasksim.measures.comparator import Comparator
from dasksim.measures.kernels.histograms import Histograms, fill_overlaps

# All further levels together weigh less than float64 can add to 1.
_LEVELS = 54


@dataclass(eq=False)
class PyramidMatch(Comparator):
    """``1 - sum(2 ** -(i + 1) * I_i)`` over the levels i = 0, 1, 2, ...

    I_i is the mass that the two sets share, cell by cell, on the grid through the origin whose
    side is ``cell * 2 ** i``. So mass that is first matched at level i counts ``2 ** -i``.
    """

    name = "pyramid-match"
    parameters = ("cell",)
    bounded = True

    cell: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.cell < math.inf:
            raise InputError(f"the cell is {self.cell}; give the side of the finest grid")

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        # A set is binned once a tile, where it meets some dozens of others.
        seconds: Array = 5e-8 + np.add(n, m) * (5e-9 + 3e-10 * dims)
        return seconds

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        histograms = self._histograms([a] if b is a else [a, b])
        dense, overlaps = np.zeros(histograms.bins.max() + 1), np.empty(len(rows))
        first_column = 0 if b is a else len(a)
        fill_overlaps(histograms, np.array(rows), columns + first_column, dense, overlaps)
        return np.maximum(1 - overlaps, 0)[None]

    def _histograms(self, blocks: list[Block]) -> Histograms:
        """Each set's cells at every level, with their masses times the level's weight."""
        from scipy import sparse

        shares = np.concatenate([block.shares() for block in blocks])
        counts = np.concatenate([block.counts for block in blocks])
        owners = np.repeat(np.arange(len(counts)), counts)
        masses = sparse.csr_array((shares, (owners, np.arange(len(shares)))))
        cells, levels = np.concatenate([self._finest_cells(block) for block in blocks]), []
        for level in range(_LEVELS):
            checkpoint()
            cells, places = _distinct_rows(cells)
            entries = masses.tocoo()
            masses = sparse.csr_array((entries.data, (entries.row, places[entries.col])))
            # Cells 0 and -1 stay as they are from here on, so this level stands for all the rest.
            is_last = cells.min() >= -1 and cells.max() <= 0
            levels.append(masses * 2.0 ** (is_last - level - 1))
            if is_last:
                break
            cells = cells >> 1 if cells.dtype.kind == "i" else np.floor(cells / 2)
        joined = sparse.hstack(levels, format="csr")
        return Histograms(
            joined.data, joined.indices.astype(np.int64), joined.indptr.astype(np.int64)
        )

    def _finest_cells(self, block: Block) -> Array:
        with np.errstate(over="ignore"):
            cells: Array = np.floor(block.floats() / self.cell)
        largest = max(cells.max(), -cells.min())
        if largest == math.inf:
            row = int(np.isinf(cells).any(axis=1).argmax())
            raise InputError(f"{block.locate(row)} is too far out for cells of side {self.cell}")
        # Narrow rows sort faster. Adding zero gives -0.0 the bytes of 0.0.
        return cells.astype(np.min_scalar_type(-int(largest) - 1)) if largest < 2**53 else cells + 0


def _distinct_rows(cells: Array) -> tuple[Array, Array]:
    """The distinct rows, and each row's place among them."""
    width = cells.shape[1] * cells.itemsize
    raw = np.ascontiguousarray(cells).view(np.uint8)
    if width <= 8:  # a number sorts several times faster than a string of bytes
        keys = np.pad(raw, ((0, 0), (0, 8 - width))).view(np.int64)
    else:
        keys = raw.view(f"V{width}")
    _, firsts, places = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    return cells[firsts], places
