"""d_NT as the mean cost of random pairs of points, with an empirical Bernstein bound.

The bound (Maurer and Pontil, 2009, theorem 4) needs values in a known range, so costs are capped.
What the cap cuts off is at most how far the two points lie beyond half of it from a pivot, and
that is averaged exactly, over all the points.
"""

import math
from typing import NamedTuple

import numpy as np

from dasksim.cells.space import Space
from dasksim.core.block import Array
from dasksim.intervals.bounds import Interval
from dasksim.intervals.policy import FAILURE_PROBABILITY

# The chance of failure is shared by the two ends of each of at most four samples.
_LOG_ODDS = math.log(2 / (FAILURE_PROBABILITY / 8))
_FEWEST_DRAWS = 2**14


class Draws(NamedTuple):
    """Points drawn from a part, and the mean excess of all its points over half the cap."""

    rows: Array
    excess: float


def draws_needed(precision: float) -> int:
    """About how many pairs bound d_NT to a relative ``precision`` either way."""
    return int(max(_FEWEST_DRAWS, _LOG_ODDS / 2 / max(precision, 1e-9) ** 2))


def draw(
    space: Space,
    rows: Array,
    mass: Array,
    count: int,
    ball: tuple[Array, float],
    random: np.random.Generator,
) -> Draws:
    """Draw ``count`` of a part's points independently; ``ball`` is the pivot and half the cap."""
    if not len(rows):
        return Draws(rows, 0.0)
    pivot, radius = ball
    excess = float(mass @ np.maximum(space.paired(rows, pivot) - radius, 0))
    return Draws(np.repeat(rows, random.multinomial(count, mass / mass.sum()), axis=0), excess)


def sampled_bounds(
    space: Space, a: list[Draws], b: list[Draws], cap: float, random: np.random.Generator
) -> Interval:
    """The interval for d_NT from equally many draws of each set."""
    x, y = (np.concatenate([draws.rows for draws in side]) for side in (a, b))
    costs = space.paired(x, y.take(random.permutation(len(y)), axis=0))
    capped, count = np.minimum(costs / cap, 1.0), len(costs)
    margin = math.sqrt(2 * capped.var(ddof=1) * _LOG_ODDS / count) + 7 * _LOG_ODDS / (3 * count - 3)
    mean, excess = float(capped.mean()), sum(draws.excess for draws in a + b)
    return Interval().narrowed((mean - margin) * cap, (mean + margin) * cap + excess)
