"""Analysis of variance of a matrix of distances, with a p-value by permutation (PERMANOVA)."""

from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.stats.design import Design

# Permutations are taken in batches of about this many values.
_BATCH_VALUES = 2**19
# Shares of the variation that differ by less than this are equal but for rounding.
_TIE = 1e-10


class Analysis(NamedTuple):
    """The pseudo-F and R² of the groups, after the covariates.

    ``shares`` is the groups' share of what the covariates leave, which rises with the pseudo-F:
    as observed, and then under each permutation.
    """

    statistic: float
    r2: float
    shares: Array

    def pvalue(self, rivals: Array | None = None) -> float:
        """The share of arrangements, the observed among them, whose ``rivals`` are as extreme."""
        permuted = (self.shares if rivals is None else rivals)[1:]
        return float(1 + np.count_nonzero(permuted >= self.shares[0] - _TIE)) / len(self.shares)

    @property
    def least_pvalue(self) -> float:
        """About the smallest p-value that the design allows: how often its extreme came up."""
        return float(np.mean(self.shares >= self.shares.max() - _TIE))


def analyse(distances: Array, design: Design, permutations: int, seed: int) -> Analysis:
    """Partition the squares of a symmetric matrix, as McArdle and Anderson do."""
    inner = -0.5 * (distances / (distances.max() or 1)) ** 2
    total = -inner.sum() / len(inner)
    for _ in range(2):  # take the mean and the covariates out of the rows, then of the columns
        inner = (inner - design.nuisance @ (design.nuisance.T @ inner)).T
    left, (df, residual_df) = np.trace(inner), design.df
    if left <= _TIE * total:  # the covariates account for everything, or all sets are alike
        return Analysis(0.0, 0.0, np.zeros(permutations + 1))

    batch = max(_BATCH_VALUES // design.effect.size, 1)
    sums = [_explained(inner, design.effect[None])]
    sums += [_explained(inner, each) for each in design.permuted(permutations, batch, seed)]
    explained = float(sums[0][0])
    residual = left - explained
    statistic = explained / df / (residual / residual_df) if residual > _TIE * left else np.inf
    return Analysis(float(statistic), float(explained / total), np.concatenate(sums) / left)


def _explained(inner: Array, bases: Array) -> Array:
    """The sum of squares along each of some (sets, df) bases."""
    checkpoint()
    axes = bases.swapaxes(1, 2).reshape(-1, len(inner))
    sums: Array = np.einsum("ij,ij->i", axes @ inner, axes).reshape(len(bases), -1).sum(axis=1)
    return sums
