"""Sets that draw their points from one vocabulary, as documents draw words.

Their costs repeat from pair to pair, so a table of them is computed once.
"""

from functools import cached_property

import numpy as np

from dasksim.core.block import Array
from dasksim.metrics import Metric

LEAST_DIMS = 24  # with fewer, a cost is as quickly computed as looked up
_MOST_WORDS = 3500  # a table of 100 MB


class Vocabulary:
    """The distinct ``words`` among two blocks' features, and the word of each point."""

    def __init__(self, x: Array, y: Array, metric: Metric) -> None:
        self.points, self.metric = x if y is x else np.concatenate([x, y]), metric
        mixture = np.random.default_rng(0).random(x.shape[1])
        with np.errstate(all="ignore"):
            keys = np.einsum("ij,j->i", self.points, mixture)
        _, self.firsts, self.words = np.unique(keys, return_index=True, return_inverse=True)
        self.x, self.y = self.words[: len(x), None], self.words[-len(y) :, None]
        self.rows, self.columns = np.unique(self.x), np.unique(self.y)

    def pays_for(self, arcs: float) -> bool:
        """Whether the table can be used, and saves time on pairs with so many arcs in all.

        It takes fewer costs than the pairs have, and a pair that shares words computes them twice.
        """
        few = len(self.firsts) <= _MOST_WORDS and len(self.rows) * len(self.columns) < 0.9 * arcs
        return few and self.table.size > 0

    @cached_property
    def table(self) -> Array:
        """The costs from the first block's words to the second's, and 0 elsewhere.

        It is empty if two points share a key, or if the costs need scaling.
        """
        words = self.points[self.firsts]
        if not 1e-50 < abs(words).max() < 1e50 or (words[self.words] != self.points).any():
            return np.empty((0, 0))
        costs = self.metric.costs(words[self.rows], words[self.columns])
        if np.count_nonzero(costs < 1e-100) > len(self.rows) + len(self.columns) - len(words):
            return np.empty((0, 0))
        table = np.zeros((len(words), len(words)))
        table[np.ix_(self.rows, self.columns)] = costs
        return table
