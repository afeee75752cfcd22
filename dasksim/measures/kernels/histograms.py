"""The overlap of sparse histograms."""

from typing import NamedTuple

from dasksim.core.block import Array
from dasksim.jit.policy import kernel


class Histograms(NamedTuple):
    """Histogram i holds ``masses`` in the distinct ``bins`` at ``offsets[i]:offsets[i + 1]``."""

    masses: Array
    bins: Array
    offsets: Array


@kernel
def fill_overlaps(
    histograms: Histograms, rows: Array, columns: Array, dense: Array, out: Array
) -> None:
    """Sum the smaller of two masses over the bins. ``dense`` holds a zero for each bin.

    A row is spread out into ``dense`` once for each run of pairs that share it.
    """
    masses, bins, offsets = histograms
    for pair in range(len(rows)):
        if not pair or rows[pair] != rows[pair - 1]:
            if pair:
                for entry in range(offsets[rows[pair - 1]], offsets[rows[pair - 1] + 1]):
                    dense[bins[entry]] = 0
            for entry in range(offsets[rows[pair]], offsets[rows[pair] + 1]):
                dense[bins[entry]] = masses[entry]
        overlap = 0.0
        for entry in range(offsets[columns[pair]], offsets[columns[pair] + 1]):
            overlap += min(masses[entry], dense[bins[entry]])
        out[pair] = overlap
