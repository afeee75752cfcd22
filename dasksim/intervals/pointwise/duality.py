"""A lower bound on d_KW from any potentials g on the second set.

With the c-transform f(x) = min over y of c(x, y) - g(y), d_KW is at least the mean of f plus that
of g. No triangle inequality is needed. The transform is known roughly for every row, from the
partners that it found, and exactly for a sample of rows, which bounds what the others missed.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.survey import Call, skippable
from dasksim.core.block import Array
from dasksim.intervals.bounds import LOG_ODDS
from dasksim.intervals.pointwise.costs import PointCosts, joined
from dasksim.intervals.pointwise.levels import evenly

_PILOT_ROWS = 512
# How many of the highest potentials every row may be tried against.
_PEAKS = np.array([64, 256, 1024, 4096, 16384])
_BETS = 0.3, 0.6, 0.9


class Priced(NamedTuple):
    """Stored rows of one set, their masses, and their potentials."""

    rows: Array
    mass: Array
    potentials: Array

    @property
    def total(self) -> float:
        return float(self.mass @ self.potentials.astype(np.float64))

    def take(self, picks: Array | slice) -> "Priced":
        return Priced(self.rows[picks], self.mass[picks], self.potentials[picks])


class Transforming(NamedTuple):
    """A c-transform to be made: the most that sampling should take off the bound, and its seed."""

    allowance: float
    seed: tuple[int, ...]


class _Peaks(NamedTuple):
    """The columns with the highest potentials. No other has one above ``rest``."""

    columns: Priced
    rest: float
    density: float


class _Sampled(NamedTuple):
    """Some rows' part of the rough bound, and those drawn: their mass is over their chance."""

    total: float
    drawn: Priced
    is_certain: Array


def expected_bound(call: Call, costs: Any, xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    """About what `dual_bound` would give but for its allowance, from a few rows."""
    pilots = [call(_pilot, costs, x, len(xs)) for x in xs]
    rows = call(_drawn_rows, costs, pilots)
    totals = [call(_extent, costs, y) for y in ys]
    return call(_expected, costs, pilots, totals, [call(_transform, costs, rows, y) for y in ys])


@skippable
def _pilot(costs: PointCosts, x: Priced, shares: int) -> _Sampled:
    if not len(x.mass):
        return _Sampled(0.0, x, x.mass)
    picks, mass = evenly(x.mass, -(-_PILOT_ROWS // shares), np.random.default_rng(1))
    return _Sampled(x.total, x.take(picks)._replace(mass=mass * x.mass.sum()), x.mass[:0])


@skippable
def _expected(
    costs: PointCosts, pilots: list[_Sampled], ys: list[tuple[int, float]], found: list[Array]
) -> float:
    _, mass, rough = joined([each.drawn for each in pilots])
    loss = float(mass @ np.maximum(rough - np.min(found, axis=0), 0))
    return sum(each.total for each in pilots) + sum(total for _, total in ys) - loss


def dual_bound(call: Call, costs: Any, task: Any, xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    """The bound from the `Priced` shares of the two sets; None if the `Transforming` is."""
    tops = [call(_highest, task, y) for y in ys]
    peaks = call(_choose_peaks, task, [call(_extent, task, x) for x in xs], tops)
    sampled = [call(_sample, costs, task, peaks, x, number) for number, x in enumerate(xs)]
    drawn = call(_drawn_rows, task, sampled)
    return call(_bound, peaks, sampled, tops, [call(_transform, costs, drawn, y) for y in ys])


@skippable
def _extent(wanted: object, x: Priced) -> tuple[int, float]:
    return len(x.mass), x.total


@skippable
def _highest(task: Transforming, y: Priced) -> tuple[int, float, Priced]:
    count = min(len(y.mass), _PEAKS[-1] + 1)
    picks = np.argpartition(y.potentials, -count)[-count:] if count else slice(0)
    return len(y.mass), y.total, y.take(picks)


@skippable
def _choose_peaks(
    task: Transforming, xs: list[tuple[int, float]], ys: list[tuple[int, float, Priced]]
) -> _Peaks:
    """More peaks leave less that a row can have missed, so fewer rows need be drawn."""
    (n, mean), m = np.sum(xs, axis=0), sum(count for count, _, _ in ys)
    top = joined([each for _, _, each in ys])
    top = top.take(np.argsort(-top.potentials, kind="stable"))
    density = 1.25 * LOG_ODDS / task.allowance
    rests = np.append(top.potentials, -np.inf)[np.minimum(_PEAKS, len(top.mass))]
    work = n * np.minimum(_PEAKS, m) + m * np.clip(density * (mean + rests), 0, n)
    best = int(np.argmin(work))
    return _Peaks(top.take(slice(_PEAKS[best])), float(rests[best]), density)


@skippable
def _sample(
    costs: PointCosts, task: Transforming, peaks: _Peaks, x: Priced, number: int
) -> _Sampled:
    """Draw each row by itself, with a chance in proportion to the most that it can take off."""
    columns = peaks.columns
    known = costs.best_of_all(x.rows, columns.rows, columns.potentials, 1).values[:, 0]
    floors = np.minimum(known, np.float32(-peaks.rest)).astype(np.float64)  # no cost is negative
    rough = np.clip(x.potentials, floors, known)
    chances = np.minimum(peaks.density * x.mass * (rough - floors), 1)
    picks = np.flatnonzero(np.random.default_rng([*task.seed, number]).random(len(rough)) < chances)
    rounding = 2.0**-22 * np.maximum(np.abs(rough), np.abs(floors))
    drawn = Priced(x.rows[picks], x.mass[picks] / chances[picks], rough[picks])
    return _Sampled(float(x.mass @ (rough - rounding)), drawn, chances[picks] == 1)


@skippable
def _drawn_rows(wanted: object, sampled: list[_Sampled]) -> Array:
    return np.concatenate([each.drawn.rows for each in sampled])


@skippable
def _transform(costs: PointCosts, rows: Array, y: Priced) -> Array:
    if not len(y.mass):
        return np.full(len(rows), np.inf, np.float32)
    return costs.best_of_all(rows, y.rows, y.potentials, 1).values[:, 0]


@skippable
def _bound(
    peaks: _Peaks, sampled: list[_Sampled], ys: list[tuple[int, float, Priced]], found: list[Array]
) -> float:
    _, mass, rough = joined([each.drawn for each in sampled])
    is_certain = np.concatenate([each.is_certain for each in sampled])
    losses = mass * np.maximum(rough - np.min(found, axis=0), 0)
    unseen = largest_mean(losses[~is_certain] * peaks.density) / peaks.density
    total = sum(each.total for each in sampled) + sum(total for _, total, _ in ys)
    return total - float(losses[is_certain].sum()) - unseen


def largest_mean(values: Array) -> float:
    """A bound on the expected sum of independent values in [0, 1], from those that came.

    For 0 < t < 1 and z <= 1, exp(-t z - psi z²) <= 1 - t z with psi = -log(1 - t) - t (Fan, Grama
    and Liu, 2015, lemma 4.1). Markov's inequality on the product of these gives the bound.
    """
    squares = float(np.square(values).sum())
    return float(values.sum()) + min((LOG_ODDS - (math.log1p(-t) + t) * squares) / t for t in _BETS)
