"""The similarity distance d_S, with the two costs that it is the ratio of."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from dasksim import solvers
from dasksim.block import Array, Block
from dasksim.measures.base import Measure
from dasksim.metrics import Metric
from dasksim.source import Source

Tolerance: TypeAlias = float | Literal["auto"]

# For each variable, the row of `solvers.solve_pairs` that holds it when the pair is exact.
_EXACT_ROW = {"distance": 0, "kantorovich": 1, "naive": 2, "lower": 0, "upper": 0}
VARIABLES = tuple(_EXACT_ROW)


@dataclass(eq=False)
class Similarity(Measure):
    """d_S = d_KW / d_NT under a ground metric."""

    name = "similarity-distance"

    metric: Metric
    tolerance: Tolerance = "auto"
    solver: str = "native"
    seed: int = 0
    variables: tuple[str, ...] = VARIABLES

    def __post_init__(self) -> None:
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
        }

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        return solvers.pair_seconds(n, m, dims, self.metric, self.solver)

    def workspace(self, n: int, m: int, dims: int) -> int:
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
        solvers.check_size(n, m, rows.dims, self.metric, self.solver, pair)

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        solved = solvers.solve_pairs(a, b, rows, columns, self.metric, self.solver)
        return solved[[_EXACT_ROW[name] for name in self.variables]]

    def diagonal(self, a: Block, indices: Array) -> Array:
        values = np.zeros((len(self.variables), len(indices)))
        if "naive" in self.variables:
            naive = solvers.solve_pairs(a, a, indices, indices, self.metric, self.solver)[2]
            values[self.variables.index("naive")] = naive
        return values
