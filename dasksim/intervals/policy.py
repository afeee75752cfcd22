"""Which pairs are approximated, and with how much effort. All of it follows from the counts."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from dasksim import solvers
from dasksim.core.block import Array
from dasksim.errors import InputError, ToleranceError
from dasksim.metrics import Metric

Tolerance: TypeAlias = float | Literal["auto"]

AUTO_TOLERANCE = 0.01
#: The largest n x m that ``tolerance="auto"`` solves exactly.
AUTO_EXACT = 4 * 10**8
#: Up to this n x m an exact solve is about as quick as a proof, whatever the tolerance.
ALWAYS_EXACT = 10**7
#: The chance that sampling d_NT gives any one pair a wrong interval.
FAILURE_PROBABILITY = 1e-15

_RESIDENT_POINTS, _RESIDENT_VALUES = 2**21, 2**24
# Up to this n x m, an exact solve may be as quick as a second round.
_SECOND_ROUND = 4 * 10**8


class Effort(NamedTuple):
    """The sizes of one round of the ladder.

    Attributes
    ----------
    cells : how many cells the two sets share
    coarse : how many there are in the first plan, which is solved whole
    tips : the most cones in a Lipschitz function
    block : the rows on each side of a block
    resident : whether the last plan is between points, or else between cells
    draws : the most pairs of points that are drawn for d_NT
    sweeps : a solvable pair is swept if its outlook is at most this many times too wide
    within : the round is tried if the outlook is at most this many times too wide
    """

    cells: int
    coarse: int
    tips: int
    block: int
    resident: bool
    draws: int
    sweeps: float = 0.0
    within: float = np.inf

    @property
    def sampled(self) -> float:
        """How many points of each set the cells are fitted to."""
        return max(1.5 * self.cells, min(4 * self.cells, 2**17))


@dataclass(frozen=True)
class Policy:
    """The options that bear on a pair's value, and whether either side is hyperclustered."""

    metric: Metric
    tolerance: Tolerance = "auto"
    solver: str = "native"
    seed: int = 0
    reduced: bool = False

    @property
    def allowed(self) -> float:
        """How far from the true d_S an approximate value may be."""
        return AUTO_TOLERANCE if self.tolerance == "auto" else self.tolerance

    def limit(self, dims: int) -> float:
        """The largest n x m that is solved exactly."""
        return solvers.size_limit(dims, self.metric, self.solver)

    def threshold(self, dims: int) -> float:
        """The n x m beyond which a pair goes up the ladder."""
        limit = self.limit(dims)
        if self.tolerance == 0 or self.reduced or not self.metric.true_metric or limit == np.inf:
            return np.inf
        return min(limit, AUTO_EXACT if self.tolerance == "auto" else ALWAYS_EXACT)

    def check_size(self, n: int, m: int, dims: int, pair: str) -> None:
        """Refuse a pair that can be neither solved nor approximated; ``pair`` names its sets."""
        if n * m <= self.limit(dims) or n * m > self.threshold(dims):
            return
        if self.tolerance == 0 or self.reduced:
            solvers.check_size(n, m, dims, self.metric, self.solver, pair)
        raise ToleranceError(
            f"{pair}: {n:,} x {m:,} points is past the limit of {self.limit(dims):.0e} for an "
            f"exact solve, and no bound can be proven under {self.metric!r}, which lacks the "
            "triangle inequality. Choose a true metric, or hypercluster or subsample the sets"
        )


def check_tolerance(tolerance: object) -> Tolerance:
    """Refuse anything but ``"auto"`` or a number from 0 to 1."""
    if isinstance(tolerance, str) and tolerance == "auto":
        return "auto"
    is_number = isinstance(tolerance, Real) and not isinstance(tolerance, bool)
    if is_number and 0 <= (value := float(tolerance)) <= 1:  # type: ignore[arg-type]
        return value
    raise InputError(f"tolerance is {tolerance!r}; give 'auto' or a number from 0 (exact) to 1")


def check_seed(seed: object) -> int:
    """Refuse anything but a whole number that is not negative."""
    if isinstance(seed, Integral) and int(seed) >= 0:
        return int(seed)
    raise InputError(f"seed is {seed!r}; give a whole number that is not negative")


def is_resident(count: int, dims: int) -> bool:
    """Whether one task may hold all the points of a set."""
    return count <= _RESIDENT_POINTS and count * dims <= _RESIDENT_VALUES


def efforts(n: int, m: int, dims: int) -> list[Effort]:
    """The rounds for a pair: one that settles most, and for a large pair a second, finer one."""
    count = max(n, m)
    resident = is_resident(count, dims)
    draws = min(2**20, 2**22 // dims)
    if resident:
        cells = min(count // 32, 2**15), min(count // 6, 2**17)
    else:
        cells = (min(3 * 2**16, 2**21 // dims),) * 2  # `Regions` give more, in the same memory
    first = Effort(max(cells[0], 64), 768, 192, 200, resident, draws)
    if n * m <= _SECOND_ROUND:
        return [first._replace(sweeps=1.0 if resident else 0.0)]
    second = Effort(max(cells[1], 256), 4096, 1024, 1000, resident, 4 * draws, 1.3, within=3.0)
    return [first, second if resident else second._replace(draws=draws, sweeps=0.0, within=1.5)]


def ladder_seconds(n: Array, m: Array, dims: int) -> Array:
    """Rough time on one core for a pair that the first round settles."""
    points = np.add(n, m, dtype=float)
    return 0.05 + (1 + dims / 8) * (2e-7 * points + 6e-7 * np.minimum(points, _RESIDENT_POINTS))


def ladder_bytes(n: int, m: int, dims: int) -> int:
    """Rough peak memory of a task on the ladder."""
    first = efforts(n, m, dims)[0]
    return (n + m if first.resident else 4 * first.cells) * (64 + 24 * dims)
