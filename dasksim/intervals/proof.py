"""A pair of large sets, and what is proven of it so far."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from dasksim.cells.space import Space
from dasksim.cells.survey import SetPart, SetTotals
from dasksim.core.block import Array
from dasksim.intervals.bounds import Interval, ratio
from dasksim.intervals.policy import Policy, metric_exponent

Value = TypeVar("Value")

#: What `Proof.values` gives. All but the last two are in a result by default.
VALUES = (
    *("distance", "kantorovich", "naive", "lower", "upper"),
    *("kantorovich_lower", "kantorovich_upper"),
)
# Sets seem equal if their cells are closer than this, in d_S.
_TWINS = 1e-9
# Of d_NT: far more than rounding can move a bound, in sums of the masses of millions of points.
_ROUNDING = 1e-9
# The share of the allowed width that bounds on d_KW may take, if d_NT is still in doubt.
_COST_SHARE = 0.85


class SetPair(NamedTuple):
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

    @property
    def exponent(self) -> float:
        """The costs are this power of a true metric."""
        return metric_exponent(self.policy.metric) or 1.0

    def random(self, *use: object) -> np.random.Generator:
        """Seeded numbers that are independent of those for any other ``use``."""
        return np.random.default_rng([self.policy.seed, *repr(use).encode()])


class Frame(NamedTuple):
    """How the points of a pair are read.

    Attributes
    ----------
    space
    totals : of the two sets, in the caller's order
    swapped : whether the second set takes the first role. Roles go by content, so that the value
        is the same either way round.
    noise : how far rounding in a transform to features may have moved a point
    pivot : (1, d), a row in the midst of the sets
    """

    space: Space
    totals: tuple[SetTotals, SetTotals]
    swapped: bool
    noise: float
    pivot: Array

    def in_roles(self, a: Value, b: Value) -> tuple[Value, Value]:
        """Something of each of the caller's sets, in the order in which the bounds take them."""
        return (b, a) if self.swapped else (a, b)

    def load(self, side: int, part: SetPart) -> tuple[Array, Array]:
        """The rows of a part of the caller's set ``side``, and their shares of the set."""
        _, rows, mass = self.totals[side].load(part, self.space.metric)
        return self.space.scaled(rows), mass


@dataclass(frozen=True)
class Proof:
    """What is proven so far, in the costs of ``frame.space``.

    Attributes
    ----------
    cutoff : a pair whose d_S is above this is of no interest
    cost, naive : intervals for d_KW and d_NT
    estimate : the best guess at d_KW, or NaN
    naive_spread : the standard deviation of a draw for d_NT over its mean, or NaN
    """

    pair: SetPair
    frame: Frame
    cutoff: float = np.inf
    cost: Interval = field(default_factory=Interval)
    naive: Interval = field(default_factory=Interval)
    estimate: float = np.nan
    naive_spread: float = np.nan

    @property
    def allowed_width(self) -> float:
        """Of the interval for d_S."""
        return 2 * self.pair.policy.allowed

    @property
    def ends(self) -> tuple[float, float]:
        """The interval for d_S."""
        if self.pair.same:
            return 0.0, 0.0
        lower, upper = ratio(self._widened(self.cost), self._widened(self.naive))  # type: ignore[arg-type]
        return float(lower), float(upper)

    @property
    def excess(self) -> float:
        """How many times too wide the interval is. The pair is proven at 1 or less."""
        lower, upper = self.ends
        return np.inf if self.naive.high == np.inf else (upper - lower) / self.allowed_width

    @property
    def cost_excess(self) -> float:
        """The `excess` that would be left if d_NT were known."""
        naive = self.naive.middle
        return replace(self, naive=Interval(naive, naive)).excess

    @property
    def naive_doubt(self) -> float:
        """The share of the allowed width that doubt about d_NT takes up."""
        low, high = self.naive
        weight = 1.0 if self.pair.same else self.ends[1]
        return weight * (1 - low / high) / self.allowed_width if high > 0 else 0.0

    @property
    def cost_width(self) -> float:
        """How wide the interval for d_KW may be, with room left for doubt about d_NT."""
        share = max(_COST_SHARE, 1 - 1.05 * self.naive_doubt)
        return share * self.allowed_width * self.naive.middle

    @property
    def is_beyond(self) -> bool:
        """Whether d_S is proven to be above the cutoff."""
        return self.ends[0] > self.cutoff

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left to gain. Sets that seem equal go on until 0 is a fair answer."""
        return self.is_beyond or (self.excess <= 1 and not self._is_short_of_zero)

    @property
    def needs_cost(self) -> bool:
        """Whether the bounds on d_KW have to be narrowed."""
        is_wide = self.cost_excess > _COST_SHARE or self._is_short_of_zero
        return is_wide and not self.is_settled and not self.pair.same

    @property
    def seems_zero(self) -> bool:
        """Whether the sets seem to be equal."""
        return self.estimate <= _TWINS * self.naive.low

    @property
    def _is_short_of_zero(self) -> bool:
        return self.seems_zero and self.ends[0] == 0 and self.ends[1] > self.pair.policy.allowed

    def proving(self, low: float = 0.0, high: float = np.inf) -> "Proof":
        """The proof with further bounds on d_KW."""
        return replace(self, cost=self.cost.narrowed(low, high))

    def proving_naive(self, ends: tuple[float, float]) -> "Proof":
        """The proof with further bounds on d_NT."""
        return replace(self, naive=self.naive.narrowed(*ends))

    def describe(self) -> str:
        return describe(*self.ends)

    def values(self) -> Array:
        """The `VALUES`. If the interval is too wide, d_S and d_KW themselves are NaN."""
        (lower, upper), (low, high) = self.ends, self._widened(self.cost)
        low, high = (
            (0, 0) if self.pair.same else (max(low, 0), min(high, self._widened(self.naive)[1]))
        )
        distance, naive = np.nan, self.naive.middle
        if self.excess <= 1:
            is_tenable = self.cost.low <= self.estimate <= self.cost.high and naive
            guess = self.estimate / naive if is_tenable else (lower + upper) / 2
            # A little less than allowed, so that rounding cannot put an end too far away.
            reach = self.pair.policy.allowed * (1 - 1e-12)
            distance = np.clip(np.clip(guess, upper - reach, lower + reach), lower, upper)
        costs = np.array([np.clip(distance * naive, low, high), naive, low, high])
        cost, naive, low, high = self.frame.space.unscaled(costs)
        return np.array([distance, cost, naive, lower, upper, low, high])

    def _widened(self, cost: Interval) -> tuple[float, float]:
        """Moving the points moves the q-th root of either cost by no more than they move."""
        q, moved = self.pair.exponent, 2 * self.frame.noise
        low, high = np.maximum(np.maximum(cost, 0) ** (1 / q) + [-moved, moved], 0) ** q
        slack = _ROUNDING * max(self.naive.low, 0)
        return float(low) - slack, float(high) + slack


def describe(lower: float, upper: float) -> str:
    """An interval for d_S, with its ends rounded outward."""
    lower, upper = np.floor(lower * 1e4) / 1e4, np.ceil(upper * 1e4) / 1e4
    return f"d_S is proven to lie in [{lower:.4f}, {upper:.4f}]"


def shortfall(pair: SetPair, values: Array) -> str:
    """Why a pair with these `VALUES` has no distance, and what to do about it."""
    (n, m), (lower, upper), policy = pair.counts, values[3:5], pair.policy
    enough = np.ceil(1000 * 1.3 * max((upper - lower) / 2, policy.allowed)) / 1000
    return (
        f"{pair.titles[0]} against {pair.titles[1]}: {describe(lower, upper)}, "
        f"which is too wide for a tolerance of {policy.allowed:g}, and {n:,} x {m:,} points is "
        f"past the limit of {policy.limit(pair.dims):.2g} for an exact solve. Allow a tolerance "
        f"of about {min(enough, 1):g}, or compare sets reduced by hypercluster or subsample"
    )
