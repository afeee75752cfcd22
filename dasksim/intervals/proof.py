"""The state of one pair on the ladder."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dasksim.cells.cloud import Cloud
from dasksim.cells.space import Space
from dasksim.cells.survey import Census, Part
from dasksim.cells.tree import Tree
from dasksim.core.block import Array
from dasksim.errors import ToleranceError
from dasksim.intervals.bounds import Interval, ratio
from dasksim.intervals.lower import Cones, Forecast, Mean
from dasksim.intervals.policy import Effort, Policy
from dasksim.intervals.regions import Regions
from dasksim.intervals.transforms import Tiles
from dasksim.intervals.upper import Plan

Value = TypeVar("Value")

# Sets seem equal if their cells are closer than this, in d_S.
_TWINS = 1e-9
# Of d_NT: far more than rounding can move a bound, in sums of the masses of millions of points.
_ROUNDING = 1e-9
# The tolerance that a refusal advises is this many times what seems within reach.
_HEADROOM = 1.15


class Pair(NamedTuple):
    """Two sets, as far as they are known before any point is read."""

    policy: Policy
    counts: tuple[int, int]
    dims: int
    titles: tuple[str, str]
    #: Whether it is one set against itself, so that only d_NT is in question.
    same: bool = False

    @property
    def is_solvable(self) -> bool:
        """Whether it is within the limit for an exact solve."""
        return self.counts[0] * self.counts[1] <= self.policy.limit(self.dims)


class Frame(NamedTuple):
    """How the points of a pair are read.

    Attributes
    ----------
    space
    censuses : of the two sets, in the caller's order
    swapped : whether the second set takes the first role. Roles go by content, so that the value
        is the same either way round.
    noise : how far rounding in a transform to features may have moved a point
    """

    space: Space
    censuses: tuple[Census, Census]
    swapped: bool
    noise: float


_LATER: Any = None  # the ladder's order sees to it that a rung finds what it needs


@dataclass(frozen=True)
class Work:
    """What rungs leave for later ones in their round. It is dropped once the pair is settled.

    Attributes
    ----------
    effort : which round it is
    pivot : a row where the sets are dense
    tree, origins : the cells that the two sets share, and a row in each
    plan, forecast : the best plan and Lipschitz functions that the cells gave
    finest : the parts of each set: its points, or its cells if it is too large to gather
    search : cones on the points of the second set, and their mean height
    heights : of such cones, for a sweep
    regions : if the sets are being refined a region at a time; the rest is then about one region
    """

    effort: Effort
    pivot: Array
    tree: Tree = _LATER
    origins: Array = _LATER
    plan: Plan = _LATER
    forecast: Forecast = _LATER
    finest: tuple[list[Cloud], list[Cloud]] = _LATER
    search: tuple[Tiles | Cones, Mean] = _LATER
    heights: Array = _LATER
    regions: Regions = _LATER


@dataclass(frozen=True)
class Proof:
    """What is proven so far, in the costs of ``frame.space``.

    Attributes
    ----------
    cost, naive : intervals for d_KW and d_NT
    estimate : the best guess at d_KW
    hope : the lower bound on d_KW that a search should give
    exact : d_S, d_KW and d_NT, if the pair has been solved exactly
    """

    pair: Pair
    frame: Frame = _LATER
    cost: Interval = field(default_factory=Interval)
    naive: Interval = field(default_factory=Interval)
    estimate: float = 0.0
    hope: float = 0.0
    exact: Array | None = None
    work: Work | None = None

    @property
    def space(self) -> Space:
        return self.frame.space

    @property
    def kept(self) -> Work:
        """The work of the round that is under way."""
        assert self.work is not None
        return self.work

    @property
    def allowed_width(self) -> float:
        return 2 * self.pair.policy.allowed

    @property
    def ends(self) -> tuple[float, float]:
        """The interval for d_S."""
        if self.frame is None:
            return 0.0, 1.0
        if self.pair.same:
            return 0.0, 0.0
        noise = 2 * self.frame.noise + _ROUNDING * max(self.naive.low, 0)
        cost, naive = ((low - noise, high + noise) for low, high in (self.cost, self.naive))
        lower, upper = ratio(cost, naive)  # type: ignore[arg-type]
        return float(lower), float(upper)

    @property
    def excess(self) -> float:
        """How many times too wide the interval is. The pair is proven at 1 or less."""
        lower, upper = self.ends
        return np.inf if self.naive.high == np.inf else (upper - lower) / self.allowed_width

    @property
    def naive_doubt(self) -> float:
        """The share of the allowed width that doubt about d_NT takes up."""
        low, high = self.naive
        weight = 1.0 if self.pair.same else self.ends[1]
        return weight * (1 - low / high) / self.allowed_width if high > 0 else 0.0

    def excess_given(self, low: float) -> float:
        """The `excess` that would be left if d_NT were known, and d_KW at least ``low``."""
        return self.proving(low=low).excess - self.naive_doubt

    @property
    def outlook(self) -> float:
        """The `excess` that would be left if every hope came true, but for a better plan."""
        return self.excess_given(max(self.hope, self.estimate))

    @property
    def settled(self) -> bool:
        """Whether nothing is left to gain. Sets that seem equal go on until 0 is a fair answer."""
        twins = self.estimate <= _TWINS * self.naive.low
        return self.excess <= 1 and not (twins and self.ends[1] > self.pair.policy.allowed)

    def proving(self, low: float = 0.0, high: float = np.inf) -> "Proof":
        """The proof with further bounds on d_KW."""
        return replace(self, cost=self.cost.narrowed(low, high))

    def proving_naive(self, ends: tuple[float, float]) -> "Proof":
        """The proof with further bounds on d_NT."""
        return replace(self, naive=self.naive.narrowed(*ends))

    def keeping(self, **kept: Any) -> "Proof":
        """The proof with some of its `Work` replaced."""
        return replace(self, work=replace(self.kept, **kept))

    def in_roles(self, a: Value, b: Value) -> tuple[Value, Value]:
        """Something of each of the caller's sets, in the order in which the bounds take them."""
        return (b, a) if self.frame.swapped else (a, b)

    def load(self, side: int, part: Part) -> tuple[Array, Array]:
        """The rows of a part of the caller's set ``side``, and their shares of the set."""
        _, rows, mass = self.frame.censuses[side].load(part, self.space.metric)
        return self.space.scaled(rows), mass

    def describe(self) -> str:
        """The interval, with its ends rounded outward."""
        lower, upper = np.floor(self.ends[0] * 1e4) / 1e4, np.ceil(self.ends[1] * 1e4) / 1e4
        return f"d_S is proven to lie in [{lower:.4f}, {upper:.4f}]"

    def values(self) -> Array:
        """distance, kantorovich, naive, lower and upper; or `ToleranceError`, if unproven."""
        if self.exact is not None:
            return self.exact[[0, 1, 2, 0, 0]]
        if not self.excess <= 1:
            raise ToleranceError(self._refusal())
        (lower, upper), allowed = self.ends, self.pair.policy.allowed
        naive = self.naive.middle
        refuted = self.estimate < self.cost.low
        guess = (lower + upper) / 2 if refuted or not naive else self.estimate / naive
        reach = allowed * (1 - 1e-12)  # so that rounding cannot put an end too far away
        distance = np.clip(np.clip(guess, upper - reach, lower + reach), lower, upper)
        naive /= self.space.scale
        return np.array([distance, distance * naive, naive, lower, upper])

    def _refusal(self) -> str:
        policy, (n, m), dims, titles, _ = self.pair
        low, high = self.proving(low=self.hope).ends
        enough = np.ceil(1000 * _HEADROOM * max((high - low) / 2, policy.allowed)) / 1000
        return (
            f"{titles[0]} against {titles[1]}: {self.describe()}, "
            f"which is too wide for a tolerance of {policy.allowed:g}, "
            f"and {n:,} x {m:,} points is past the limit of {policy.limit(dims):.0e} for an exact "
            f"solve. Allow a tolerance of about {enough:g}, use fewer coordinates, or compare sets "
            "reduced by hypercluster or subsample"
        )
