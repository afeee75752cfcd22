"""The similarity distance d_S, with the two costs that it is the ratio of."""

from dataclasses import dataclass, replace

import numpy as np
from dask.task_spec import TaskRef

from dasksim import solvers
from dasksim.core.block import Array, Block
from dasksim.core.graph import TaskGraph
from dasksim.core.source import Source
from dasksim.hyperclusters import summaries
from dasksim.intervals.policy import (
    FAILURE_PROBABILITY,
    Policy,
    Tolerance,
    interval_bytes,
    interval_seconds,
)
from dasksim.intervals.proof import VALUES
from dasksim.intervals.stages import exact_values
from dasksim.intervals.tasks import DeferredPairs, warn_of_shortfall
from dasksim.measures.base import Measure
from dasksim.metrics import Metric

__all__ = ["OFFERED", "VARIABLES", "Similarity", "Tolerance"]

#: The variables that a result can have, and those that it has by default.
OFFERED, VARIABLES = VALUES, VALUES[:5]


@dataclass(eq=False)
class Similarity(Measure):
    """d_S = d_KW / d_NT under a ground metric; between hyperclusters if ``reduced``."""

    name = "similarity-distance"

    metric: Metric
    tolerance: Tolerance = "auto"
    solver: str = "native"
    seed: int = 0
    variables: tuple[str, ...] = VARIABLES
    reduced: bool = False

    def __post_init__(self) -> None:
        self.policy = Policy(self.metric, self.tolerance, self.solver, self.seed, self.reduced)
        self.symmetric = self.metric.symmetric
        self.zero_diagonal = self.metric.zero_diagonal

    @property
    def attrs(self) -> dict[str, str | int | float]:
        return {
            "measure": self.name,
            "metric": self.metric.spec,
            "tolerance": self.tolerance,
            "solver": self.solver,
            "seed": self.seed,
            "failure_probability": FAILURE_PROBABILITY if self.tolerance else 0.0,
        }

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        exact = solvers.pair_seconds(n, m, dims, self.metric, self.solver) * (1 + self.reduced)
        if not (deferred := self.deferred(n, m, dims)).any():
            return exact
        bounded = interval_seconds(n, m, dims, self.policy)
        solvable = np.multiply(n, m, dtype=float) <= self.policy.limit(dims)
        return np.where(deferred & ~(solvable & (exact < bounded)), bounded, exact)

    def deferred(self, n: Array, m: Array, dims: int) -> Array:
        return np.multiply(n, m, dtype=float) > self.policy.threshold(dims)

    def deferred_tasks(
        self,
        graph: TaskGraph,
        rows: Source,
        columns: Source | None,
        i: Array,
        j: Array,
        task_seconds: float,
    ) -> list[TaskRef]:
        job = graph, self.policy, self.variables, rows, columns, task_seconds
        pairs: DeferredPairs = graph.once("deferred", lambda: DeferredPairs(*job))
        return pairs.patches(i, j)

    def misses_tolerance(
        self, values: Array, earlier: Tolerance, n: Array, m: Array, dims: int
    ) -> Array:
        allowed = self.policy.greatest_error(n, m, dims)
        error = replace(self.policy, tolerance=earlier).greatest_error(n, m, dims)
        found = dict(zip(self.variables, values, strict=True))
        if {"lower", "upper"} <= found.keys():  # often much closer than they had to be
            lower, upper = found["lower"], found["upper"]
            value = found.get("distance", (lower + upper) / 2)
            error = np.where(allowed > 0, np.maximum(value - lower, upper - value), error)
        misses: Array = (error > allowed) | np.isnan(values).any(axis=0)
        return misses

    def workspace(self, n: int, m: int, dims: int) -> int:
        if n * m > self.policy.threshold(dims):
            return interval_bytes(n, m, dims)
        return solvers.pair_bytes(n, m, dims, self.metric, self.solver)

    def check(self, rows: Source, columns: Source | None) -> None:
        others = rows if columns is None else columns
        i, j = int(rows.counts.argmax()), int(others.counts.argmax())
        if columns is None and self.zero_diagonal:
            if len(rows.counts) == 1:
                return
            j = int(np.where(np.arange(len(rows.counts)) == i, 0, rows.counts).argmax())
        n, m = int(rows.counts[i]), int(others.counts[j])
        pair = f"sets '{rows.names[i]}' and '{others.names[j]}'"
        self.policy.check_size(n, m, rows.dims, pair)

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        if self.reduced:
            values = summaries.compare(self.policy, a, b, rows, columns)
            for message in summaries.withhold(self.policy, values, a, b, rows, columns):
                warn_of_shortfall(message)
        else:
            values = exact_values(
                solvers.solve_pairs(a, b, rows, columns, self.metric, self.solver)
            )
        return values[[OFFERED.index(name) for name in self.variables]]

    def diagonal(self, a: Block, indices: Array) -> Array:
        values = np.zeros((len(self.variables), len(indices)))
        if "naive" in self.variables:
            naive = solvers.naive_pairs(a, a, indices, indices, self.metric)
            values[self.variables.index("naive")] = naive
        return values
