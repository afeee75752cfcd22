"""The transport distances that are no ratios. They differ in a power and in what mass moves."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dasksim import solvers
from dasksim.core.block import Array, Block
from dasksim.core.source import Source
from dasksim.errors import InputError
from dasksim.measures.comparator import Comparator, each_once
from dasksim.measures.masses import Amounts, MassRule
from dasksim.measures.problems import TransportPairs
from dasksim.measures.similarity import Similarity
from dasksim.metrics import Metric
from dasksim.metrics.parameters import as_number
from dasksim.metrics.precise import PreciseMetric
from dasksim.metrics.raised import raised

#: The highest power of a distance. Beyond it, float64 holds too narrow a range of them.
HIGHEST_POWER = 64


@dataclass(eq=False)
class TransportMeasure(Comparator):
    """A rising function of the least mean of ``cost ** power`` over the mass that `rule` moves.

    The ``power``-th root of that mean is called the *root* here. By default it is the distance.
    """

    metric: Metric
    solver: str

    def __post_init__(self) -> None:
        self.symmetric = self.metric.symmetric
        self.zero_diagonal = self.metric.zero_diagonal

    @property
    def power(self) -> float:
        return 1.0

    @property
    def rule(self) -> MassRule:
        return MassRule()

    def distance_of(self, roots: Array, amounts: Amounts) -> Array:
        return roots

    def root_of(self, distances: Array, amounts: Amounts) -> Array:
        """The inverse of `distance_of`, or a little more."""
        return distances

    @cached_property
    def costs(self) -> Metric:
        """What the solver sees between two points."""
        is_plain = self.power == 1 and self.rule.is_whole
        return (
            self.metric
            if is_plain
            else raised(self.metric, self.power, None, not self.rule.is_whole)
        )

    @cached_property
    def similarity(self) -> Similarity:
        """d_S under `costs`, which takes the same time and memory and has the same limits."""
        return Similarity(self.costs, 0.0, self.solver)

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        return self.similarity.seconds(n, m, dims)

    def workspace(self, n: int, m: int, dims: int) -> int:
        return self.similarity.workspace(n, m, dims)

    def check(self, rows: Source, columns: Source | None) -> None:
        self.similarity.check(rows, columns)

    def pairs(
        self,
        a: Block,
        b: Block,
        rows: Array,
        columns: Array,
        report: solvers.Report = solvers.ignore,
    ) -> Array:
        distances = Distances(self, a, b, report).solve(rows, columns)
        return np.tile(distances, (len(self.variables), 1))


class Distances:
    """Two blocks, prepared once for any number of exact distances under a `TransportMeasure`."""

    def __init__(
        self, measure: TransportMeasure, a: Block, b: Block, report: solvers.Report = solvers.ignore
    ) -> None:
        self.measure, metric = measure, measure.metric
        if measure.costs is not metric:  # mass that both sets have at a point may then have to move
            metric = copy.copy(metric)
            metric.true_metric = False
        kind = partial(TransportPairs, solvers.SOLVERS[measure.solver], measure.power, measure.rule)
        self._pairs = solvers.prepare_with(partial(kind, report=report), a, b, metric)
        self._totals = each_once(measure.rule.totals, a, b)
        # Such a pair may be solved in other units than its cutoff's.
        self._ignores_cutoffs = isinstance(metric, PreciseMetric) and bool(metric.slope())

    def amounts(self, rows: Array, columns: Array) -> Amounts:
        return self.measure.rule.amounts(*self._totals, rows, columns)

    def solve(self, rows: Array, columns: Array, cutoffs: Array | None = None) -> Array:
        """The distances of some pairs. One that is proven to exceed its cutoff may be infinite."""
        amounts, limits = self.amounts(rows, columns), None
        if cutoffs is not None and not self._ignores_cutoffs:
            limits = self.measure.root_of(cutoffs, amounts)
        return self.measure.distance_of(self._pairs.solve(rows, columns, limits)[1], amounts)


@dataclass(eq=False)
class Kantorovich(TransportMeasure):
    """d_KW, the least cost of moving one set onto the other. It is always exact."""

    name = "kantorovich"


@dataclass(eq=False)
class Partial(TransportMeasure):
    """The least mean cost of moving the share ``mass`` of one set onto as much of the other."""

    name = "partial"
    parameters = ("mass",)

    mass: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mass is None or not 0 < self.mass <= 1:
            raise InputError(
                f"partial's mass is {'missing' if self.mass is None else self.mass}; give the "
                "share of each set that moves, above 0 and at most 1, as in 'partial(mass=0.9)'"
            )

    @property
    def rule(self) -> MassRule:
        return MassRule(self.mass or 1.0)


@dataclass(eq=False)
class EnergyMovers(TransportMeasure):
    """The least sum of ``flow * (cost / R) ** beta``, plus the difference of the two totals.

    Weights count as given, and all of the lighter set moves (Komiske, Metodiev and Thaler, 2019).
    """

    name = "energy-movers"
    parameters = ("R", "beta")

    R: float = 1.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.R < math.inf:
            raise InputError(f"the energy mover's R must be positive and finite, not {self.R}")
        as_number(self.beta, "the energy mover's beta", 0.1, HIGHEST_POWER)

    @property
    def power(self) -> float:
        return self.beta

    @property
    def rule(self) -> MassRule:
        return MassRule(as_given=True)

    def distance_of(self, roots: Array, amounts: Amounts) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            ratios = roots / self.R
            powers = ratios**self.beta
            moving = amounts.moved * powers
            # A step on the way may leave the range of float64, though the product lies within it.
            steps = np.minimum(ratios, powers), np.maximum(ratios, powers)
            if (extreme := (steps[0] < 1e-290) | (steps[1] == np.inf)).any():
                logs = np.log2(amounts.moved) + self.beta * (np.log2(roots) - math.log2(self.R))
                moving = np.where(extreme, np.exp2(logs), moving)
            distances: Array = moving + (amounts.ours + amounts.theirs)
        return distances

    def root_of(self, distances: Array, amounts: Amounts) -> Array:
        moving = np.maximum(distances * (1 + 1e-9) - (amounts.ours + amounts.theirs), 0)
        with np.errstate(over="ignore", divide="ignore"):
            logs = (np.log2(moving) - np.log2(amounts.moved)) / self.beta + math.log2(self.R)
            roots: Array = np.exp2(logs)
        return roots
