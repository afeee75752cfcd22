"""The Bhattacharyya distance between Gaussians fitted to the sets."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.errors import InputError
from dasksim.measures.comparator import Comparator, batches, each_once, support

# A correlation matrix with an eigenvalue below this has a determinant that is mostly rounding.
_SINGULAR = 1e-11


class _Gaussians(NamedTuple):
    anchors: Array  # a point of each set, so that an offset costs the means no digits
    means: Array  # from the anchors
    halves: Array  # half of each covariance, with a spare row and column
    log_roots: Array  # of the determinants


@dataclass(eq=False)
class Bhattacharyya(Comparator):
    """``g' inv(S) g / 8 + log(det S / sqrt(det S1 * det S2)) / 2``.

    S1 and S2 are the sets' weighted covariances plus ``ridge`` on the diagonal, S is their
    average, and g is the gap between the means.
    """

    name = "bhattacharyya"
    parameters = ("ridge",)

    ridge: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.ridge < math.inf:
            raise InputError(f"the ridge is {self.ridge}; give a variance, or 0 for none")

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        # A set is fitted once a tile, where it meets some dozens of others.
        seconds: Array = 1.5e-7 + dims**2 * (6e-9 + 2e-11 * dims) + 5e-11 * dims * np.add(n, m)
        return seconds

    def workspace(self, n: int, m: int, dims: int) -> int:
        return super().workspace(n, m, dims) + 48 * dims**2

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        a, b = each_once(support, a, b)
        # The units of an axis change no distance, so take those in which squares are safe.
        largest = np.max([np.abs(each.points, dtype=float).max(axis=0) for each in (a, b)], axis=0)
        units = np.ldexp(0.5, np.frexp(np.maximum(largest, math.sqrt(self.ridge)))[1])
        x, y = each_once(lambda block: self._fit(block, units), a, b)
        distances = np.empty(len(rows))
        for batch in batches(len(rows), len(units) ** 2):
            distances[batch] = _between(x, y, rows[batch], columns[batch])
        return np.maximum(distances, 0)[None]

    def _fit(self, block: Block, units: Array) -> _Gaussians:
        points, shares, starts = block.floats() / units, block.shares(), block.offsets[:-1]
        anchors = points[starts]
        points -= np.repeat(anchors, block.counts, axis=0)
        means = np.add.reduceat(points * shares[:, None], starts)
        points -= np.repeat(means, block.counts, axis=0)
        points *= np.sqrt(shares)[:, None]
        if np.ptp(block.counts):
            covariances = np.array([each.T @ each for each in np.split(points, starts[1:])])
        else:
            stack = points.reshape(len(block), -1, len(units))
            covariances = stack.mT @ stack
        covariances += np.diag((math.sqrt(self.ridge) / units) ** 2)
        deviations = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 1e-300))
        correlations = covariances / deviations[:, None] / deviations[..., None]
        if (singular := np.linalg.eigvalsh(correlations)[:, 0] < _SINGULAR).any():
            index = int(singular.argmax())
            raise InputError(
                f"{block.title(index)} has no Gaussian: its {block.counts[index]} points do not "
                f"span all {len(units)} dimensions. Add a variance that is small in your units, "
                f"as in measure='bhattacharyya(ridge={max(100 * self.ridge, 0.001):g})'"
            )
        halves = np.pad(covariances / 2, ((0, 0), (0, 1), (0, 1)))
        return _Gaussians(anchors, means, halves, _log_roots(np.linalg.cholesky(covariances)))


def _between(x: _Gaussians, y: _Gaussians, i: Array, j: Array) -> Array:
    """One Cholesky factor gives both terms: bordered with g, its last row is g whitened by S."""
    bordered = x.halves[i] + y.halves[j]
    bordered[:, -1, :-1] = (x.anchors[i] - y.anchors[j]) + (x.means[i] - y.means[j])
    bordered[:, -1, -1] = np.finfo(float).max  # keeps the matrix definite
    factors = np.linalg.cholesky(bordered)
    gaps, own = factors[:, -1, :-1], (x.log_roots[i] + y.log_roots[j]) / 2
    distances: Array = np.vecdot(gaps, gaps) / 8 + (_log_roots(factors[:, :-1, :-1]) - own)
    return distances


def _log_roots(factors: Array) -> Array:
    """Half the log determinant of each matrix, from its Cholesky factor."""
    sums: Array = np.einsum("ij->i", np.log(np.diagonal(factors, axis1=1, axis2=2)))
    return sums
