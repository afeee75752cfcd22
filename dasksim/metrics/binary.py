"""Dissimilarities of points whose coordinates are all 0 or 1, on packed bits.

Of a pair's N coordinates, S11 are set in both, S00 in neither, and D differ.
"""

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.metrics.base import CompiledMetric, refuse_points
from dasksim.metrics.kernels import binary
from dasksim.metrics.kernels.matrices import write_matrix
from dasksim.metrics.parameters import as_number
from dasksim.metrics.specs import write_spec


class BinaryMetric(CompiledMetric):
    """One of the formulas of `dasksim.metrics.kernels.binary`."""

    symmetric = True

    def __init__(
        self,
        spec: str,
        formula: int,
        beta: float = 1.0,
        *,
        zero_diagonal: bool = True,
        true_metric: bool = False,
    ) -> None:
        self._spec, self._formula, self.beta = spec, formula, beta
        self.zero_diagonal, self.true_metric = zero_diagonal, true_metric

    @property
    def spec(self) -> str:
        return self._spec

    def feature_dims(self, dims: int) -> int:
        return -(-dims // 64) + 1

    def features(self, block: Block) -> Array:
        """Packed bits and their tally. They are int64, and only pass for float64."""
        points = block.points
        bits = points if points.dtype == bool else points == 1
        if bits is not points and np.count_nonzero(bits) != np.count_nonzero(points != 0):
            rule = f"{self.spec} takes only 0 and 1: threshold the data first"
            refuse_points(block, bits | (points == 0), rule)
        count, dims = bits.shape
        words = np.zeros((count, self.feature_dims(dims)), np.uint64)
        words.view(np.uint8)[:, : -(-dims // 8)] = np.packbits(bits, axis=1)
        words[:, -1] = np.bitwise_count(words).sum(axis=1) + (dims << 32)
        return words.view(np.float64)

    def write_costs(self, x: Array, y: Array, out: Array) -> None:
        x, y = x.view(np.int64), y.view(np.int64)
        write_matrix(binary.binary_matrix, self._formula, self.beta, x, y, out, 1)


class _WeightedMatches(BinaryMetric):
    """A measure in which a shared 0 counts ``beta`` as much as a shared 1."""

    _name: str

    def __init__(self, beta: float = 1.0) -> None:
        beta = as_number(beta, "beta", 0, 1)
        spec, even = write_spec(self._name, beta=beta), beta == 1
        super().__init__(spec, self._formula, beta, zero_diagonal=even, true_metric=even)


class SokalMichener(_WeightedMatches):
    """``1 - (S11 + beta * S00) / N``.

    Parameters
    ----------
    beta : float
        From 0 (Russell-Rao) to 1 (Hamming). Below 1, a point is not at 0 from itself.

    Examples
    --------
    >>> SokalMichener(0.35).zero_diagonal
    False
    """

    _name, _formula = "sokalmichener", binary.SOKAL_MICHENER


class RogersTanimotoA(_WeightedMatches):
    """``2 * (N - M) / (2 * N - M)``, where ``M = S11 + beta * S00``.

    Parameters
    ----------
    beta : float
        From 0 to 1 (Rogers-Tanimoto). Below 1, a point is not at 0 from itself.

    Examples
    --------
    >>> RogersTanimotoA(0.5)
    <metric rogerstanimoto_a(beta=0.5)>
    """

    _name, _formula = "rogerstanimoto_a", binary.ROGERS_TANIMOTO


#: The measures that have no parameter.
FIXED = (
    BinaryMetric("hamming", binary.SOKAL_MICHENER, true_metric=True),
    BinaryMetric("jaccard", binary.JACCARD, true_metric=True),
    BinaryMetric("dice", binary.DICE),
    BinaryMetric("binary_correlation", binary.CORRELATION),
    BinaryMetric("yule", binary.YULE),
    BinaryMetric("russellrao", binary.SOKAL_MICHENER, 0.0, zero_diagonal=False),
    BinaryMetric("rogerstanimoto", binary.ROGERS_TANIMOTO, true_metric=True),
    BinaryMetric("kulzinsky", binary.KULZINSKY, zero_diagonal=False),
)
