"""What every exact solver provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.errors import SolverError
from dasksim.metrics import Metric
from dasksim.solvers.basis import Report, ignore

ONLY = np.zeros(1, np.int64)  # the index of the one set of a block


class Plan(NamedTuple):
    """An optimal plan: ``mass[k]`` of the whole goes from point ``rows[k]`` to ``columns[k]``.

    The ``potentials`` u and v, with ``u[i] + v[j] <= c(i, j)``, are its proof.
    """

    cost: float
    naive: float
    rows: Array
    columns: Array
    mass: Array
    potentials: tuple[Array, Array]


class Pairs(ABC):
    """Two checked blocks, prepared once for any number of exact solves between their sets.

    With ``shortcuts`` off, no point is merged or cancelled, so that a plan names them all.
    """

    def __init__(
        self, a: Block, b: Block, metric: Metric, report: Report = ignore, shortcuts: bool = True
    ) -> None:
        self.a, self.b, self.metric, self.report, self.shortcuts = a, b, metric, report, shortcuts
        self.x = metric.features(a)
        self.y = self.x if b is a else metric.features(b)

    def solve(self, rows: Array, columns: Array, cutoffs: Array | float | None = None) -> Array:
        """d_S, d_KW and d_NT, as (3, pairs), of each set ``rows[k]`` against ``columns[k]``.

        Where d_S is proven to exceed ``cutoffs[k]``, it and d_KW may be given as infinite.
        """
        values = np.empty((3, len(rows)))
        values[0] = np.inf if cutoffs is None else cutoffs
        return self._solve(rows, columns, values)

    def least_costs(self, rows: Array, columns: Array, cutoffs: Array) -> Array:
        """d_KW alone. Where it is proven to exceed ``cutoffs[k]``, it may be given as infinite."""
        costs: Array = self.solve(rows, columns)[1]
        return costs

    def plan(self) -> Plan:
        """The optimal plan between two blocks of one set each."""
        return self._plan()

    @abstractmethod
    def _solve(self, rows: Array, columns: Array, values: Array) -> Array:
        """Fill in and return ``values``, whose first row arrives holding the cutoffs."""

    @abstractmethod
    def _plan(self) -> Plan: ...

    @contextmanager
    def naming(self, row: int, column: int) -> Iterator[None]:
        """Make a solver's complaint name its pair."""
        try:
            yield
        except SolverError as error:
            pair = f"{self.a.title(row)} against {self.b.title(column)}"
            raise SolverError(f"no optimum could be proven for {pair}: {error}") from None
