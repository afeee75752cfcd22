"""The transport cost by itself."""

from dataclasses import dataclass

from dasksim import solvers
from dasksim.core.block import Array, Block
from dasksim.core.source import Source
from dasksim.measures.comparator import Comparator
from dasksim.measures.similarity import Similarity
from dasksim.metrics import Metric


@dataclass(eq=False)
class Kantorovich(Comparator):
    """d_KW, the least cost of moving one set onto the other. It is always exact."""

    name = "kantorovich"

    metric: Metric
    solver: str

    def __post_init__(self) -> None:
        self.symmetric = self.metric.symmetric
        self.zero_diagonal = self.metric.zero_diagonal

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        return solvers.pair_seconds(n, m, dims, self.metric, self.solver)

    def workspace(self, n: int, m: int, dims: int) -> int:
        return solvers.pair_bytes(n, m, dims, self.metric, self.solver)

    def check(self, rows: Source, columns: Source | None) -> None:
        Similarity(self.metric, 0.0, self.solver).check(rows, columns)

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        return solvers.solve_pairs(a, b, rows, columns, self.metric, self.solver)[1:2]
