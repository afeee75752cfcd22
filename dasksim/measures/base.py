"""What the tile engine needs to know about a way of comparing two sets."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from dasksim.core.block import Array, Block
from dasksim.core.graph import TaskGraph
from dasksim.core.source import Source
from dasksim.metrics import Metric


class Measure(ABC):
    """A function of two sets. It travels with every task, so it must pickle.

    Attributes
    ----------
    variables : the names of the values that it gives for a pair
    symmetric : swapping the sets changes no value, so one triangle is enough
    zero_diagonal : a set against itself needs no solve; `diagonal` gives its values
    """

    variables: tuple[str, ...] = ("distance",)
    symmetric = False
    zero_diagonal = False

    @property
    def ground(self) -> Metric | None:
        """The distance between points, for a measure that has the field ``metric``."""
        return getattr(self, "metric", None)

    @property
    @abstractmethod
    def attrs(self) -> dict[str, str | int | float]:
        """Every setting that bears on the values. It labels results and tells jobs apart."""

    @abstractmethod
    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        """Rough time on one core for sets of ``n`` and ``m`` points, which broadcast."""

    def workspace(self, n: int, m: int, dims: int) -> int:
        """Rough peak bytes for one pair, beyond the two blocks."""
        return 16 * dims * (n + m)

    def check(self, rows: Source, columns: Source | None) -> None:  # noqa: B027
        """Refuse a hopeless job from its counts. ``columns`` is None in a self-comparison."""

    def deferred(self, n: Array, m: Array, dims: int) -> Array:
        """Which pairs the tiles leave to `deferred_tasks`. It never turns off as sets grow."""
        return np.zeros(np.broadcast_shapes(np.shape(n), np.shape(m)), bool)

    def deferred_tasks(
        self,
        graph: TaskGraph,
        rows: Source,
        columns: Source | None,
        i: Array,
        j: Array,
        task_seconds: float,
    ) -> list[TaskRef]:
        """Add tasks for one tile's deferred pairs, and return `Patch`es that together cover them.

        The pairs are set ``i[k]`` of ``rows`` against set ``j[k]`` of ``columns``, which is None
        in a self-comparison. ``task_seconds`` is the work to aim for in a task.
        """
        raise NotImplementedError

    def misses_tolerance(self, values: Array, earlier: Any, n: Array, m: Array, dims: int) -> Array:
        """Which pairs' (variables, ...) values, from an ``earlier`` tolerance, will not do."""
        return np.zeros(values.shape[1:], bool)

    @abstractmethod
    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        """Set ``rows[k]`` of ``a`` against set ``columns[k]`` of ``b``: (variables, pairs)."""

    def diagonal(self, a: Block, indices: Array) -> Array:
        """Each set at ``indices`` against itself, given `zero_diagonal`: (variables, sets)."""
        return np.zeros((len(self.variables), len(indices)))

    def grid(self, a: Block, b: Block, wanted: Array | None) -> Array:
        """Every set of ``a`` against every set of ``b``: (variables, len(a), len(b)).

        Only the cells of the boolean matrix ``wanted`` are used; None stands for all of them.
        Override this where a whole rectangle comes cheaper than a list of its pairs.
        """
        shape = (len(self.variables), len(a), len(b))
        if wanted is None:
            rows, columns = np.indices(shape[1:]).reshape(2, -1)
            return self.pairs(a, b, rows, columns).reshape(shape)
        values = np.full(shape, np.nan)
        rows, columns = np.divmod(np.flatnonzero(wanted), len(b))
        if len(rows):
            values[:, rows, columns] = self.pairs(a, b, rows, columns)
        return values
