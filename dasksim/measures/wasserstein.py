"""The Wasserstein distances, with proven bounds for pairs that are too large to solve."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from dask.task_spec import TaskRef

from dasksim import solvers
from dasksim.core.block import Array, Block
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Patch
from dasksim.core.source import Source
from dasksim.errors import InputError
from dasksim.intervals.policy import Tolerance
from dasksim.measures.problems import TRUSTED
from dasksim.measures.similarity import Similarity
from dasksim.measures.transport import HIGHEST_POWER, TransportMeasure
from dasksim.metrics.parameters import as_number
from dasksim.metrics.raised import Raised

VARIABLES = "distance", "lower", "upper"
#: The variables of d_S that they are the roots of, and one that says whether they can be 0.
SOURCES = "kantorovich", "kantorovich_lower", "kantorovich_upper", "upper"


@dataclass(eq=False)
class Wasserstein(TransportMeasure):
    """The p-th root of the least mean of ``cost ** p``; between hyperclusters if ``reduced``.

    A large pair is bounded until d_S under the costs ``cost ** p`` is within the tolerance.
    """

    name = "wasserstein"
    parameters = ("p",)

    p: float = 1.0
    tolerance: Tolerance = "auto"
    seed: int = 0
    variables: tuple[str, ...] = VARIABLES
    reduced: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.p, "Wasserstein's p", 1, HIGHEST_POWER)
        if self.reduced and self.p > 1 and self.tolerance not in ("auto", 0):
            raise InputError(
                "hyperclusters prove no upper bound on a Wasserstein distance with p above 1: "
                "pass the original sets with the tolerance, or leave it out to get the estimate"
            )

    @property
    def power(self) -> float:
        return self.p

    @property
    def attrs(self) -> dict[str, str | int | float]:
        return self.similarity.attrs | {"measure": f"{self.name}(p={self.p!r})"}

    @cached_property
    def similarity(self) -> Similarity:
        return Similarity(self.costs, self.tolerance, self.solver, self.seed, SOURCES, self.reduced)

    def deferred(self, n: Array, m: Array, dims: int) -> Array:
        return self.similarity.deferred(n, m, dims)

    def deferred_tasks(
        self,
        graph: TaskGraph,
        rows: Source,
        columns: Source | None,
        i: Array,
        j: Array,
        task_seconds: float,
    ) -> list[TaskRef]:
        patches = self.similarity.deferred_tasks(graph, rows, columns, i, j, task_seconds)
        measure = graph.share("wasserstein", self)
        return [graph.add("root", (int(i[0]), int(j[0])), _rooted, measure, *patches)]

    def misses_tolerance(
        self, values: Array, earlier: Tolerance, n: Array, m: Array, dims: int
    ) -> Array:
        # These bounds say nothing of d_NT, so only the tolerances themselves can be compared.
        by_cost = replace(self.similarity, variables=SOURCES[:1])
        misses = by_cost.misses_tolerance(values[:1], earlier, n, m, dims)
        found = dict(zip(self.variables, values, strict=True))
        return np.asarray(misses & (found.get("lower", 0) != found.get("upper", 1)))

    def from_costs(self, values: Array) -> Array:
        """This measure's variables, from the `SOURCES` along the first axis."""
        is_lost = (values[2] == np.inf) | ((values[2] < TRUSTED) & (values[3] > 0))
        if isinstance(self.costs, Raised) and is_lost.any():
            raise self.costs.out_of_range()
        return values[[VARIABLES.index(name) for name in self.variables]] ** (1 / self.p)

    def pairs(
        self,
        a: Block,
        b: Block,
        rows: Array,
        columns: Array,
        report: solvers.Report = solvers.ignore,
    ) -> Array:
        if not self.reduced:
            return super().pairs(a, b, rows, columns, report)
        first = Similarity(self.metric, self.tolerance, self.solver, self.seed, SOURCES, True)
        values = first.pairs(a, b, rows, columns)
        if self.p > 1:  # it is at least the distance for p = 1, and nothing limits it
            values[0] = super().pairs(a, b, rows, columns, report)[0]
            values[2] = np.inf
        return values[[VARIABLES.index(name) for name in self.variables]]


def _rooted(measure: Wasserstein, *patches: Patch) -> Patch:
    rows, columns, values = (np.concatenate(each, axis=-1) for each in zip(*patches, strict=True))
    return Patch(rows, columns, measure.from_costs(values))
