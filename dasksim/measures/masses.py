"""How much of two sets moves, and the spare points that take up the rest.

Give each set a spare point that weighs what the other set leaves behind. The totals are then
equal, and an optimal plan between them moves just the mass that has to move. Arcs between the two
spare points may be free too: using them moves more real mass, which never costs less.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dasksim.core.block import Array, Block, take_rows
from dasksim.errors import InputError

_PIECES = 6  # floats that add up to the weight of a spare point in an exact problem


class Totals(NamedTuple):
    """Each set's total weight, and the little that rounding has left out of it."""

    rounded: Array
    rest: Array


class Amounts(NamedTuple):
    """For some pairs: the mass that moves, and how much of each set stays."""

    moved: Array
    ours: Array
    theirs: Array


class MassRule(NamedTuple):
    """A ``share`` of the lighter set moves. Unless weights count ``as_given``, each set has 1."""

    share: float = 1.0
    as_given: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether all of both sets moves, whatever they weigh."""
        return self.share == 1 and not self.as_given

    def weights(self, block: Block) -> Array:
        return block.weights_or_ones() if self.as_given else block.shares()

    def totals(self, block: Block) -> Totals:
        if not self.as_given:
            return Totals(np.ones(len(block)), np.zeros(len(block)))
        totals = _sums(block.weights_or_ones(), block.offsets)
        if (heavy := np.isinf(totals.rounded)).any():
            title = block.title(int(heavy.argmax()))
            raise InputError(f"the total weight of {title} overflows float64: rescale the weights")
        return totals

    def amounts(self, a: Totals, b: Totals, rows: Array, columns: Array) -> Amounts:
        """``rows`` and ``columns`` broadcast."""
        excess = (a.rounded[rows] - b.rounded[columns]) + (a.rest[rows] - b.rest[columns])
        lighter = np.minimum(a.rounded[rows], b.rounded[columns])
        spared = (1 - self.share) * lighter
        ours, theirs = np.maximum(excess, 0) + spared, np.maximum(-excess, 0) + spared
        return Amounts(self.share * lighter, ours, theirs)


class SpareProblems(NamedTuple):
    """Set k of ``a`` against set k of ``b``, each with its spare point.

    Attributes
    ----------
    a, b
    factor : from the mean cost of all their mass to that of the mass that moves
    doubt : the share of the mass that moves by which rounding may have changed a problem
    is_harder : whether that can only have raised its cost
    """

    a: Block
    b: Block
    factor: Array
    doubt: Array
    is_harder: Array


def with_spare_points(block: Block, weights: Array) -> Block:
    """The sets with a last feature of 0, and one weightless point more at the end of each.

    They are sorted by their first feature here, which mostly spares the solver doing so each time.
    """
    first = block.points[:, 0] / 4
    within = (first - first.min()) / (2 * np.ptp(first) or 1)
    order = np.argsort(np.repeat(np.arange(len(block)), block.counts) + within, kind="stable")
    rows = np.insert(order, block.offsets[1:], order[block.offsets[1:] - 1])
    points = np.zeros((len(rows), block.points.shape[1] + 1))
    points[:, :-1] = take_rows(block.points, rows)
    weights = np.insert(weights[order], block.offsets[1:], 0.0)
    return Block.sized({"points": points, "weights": weights}, block.counts + 1, block.names)


def pose(
    a: Block, b: Block, rows: Array, columns: Array, amounts: Amounts, marks: Array
) -> SpareProblems:
    """Some pairs of sets `with_spare_points`, whose last features become ``marks``.

    Weights are in units of the mass that moves, and capped at 1, as no point can send more. So
    the ratio of two totals costs no precision.
    """
    sides, sums = (a.take(rows), b.take(columns)), []
    for side in sides:
        weights = side.weights_or_ones()
        with np.errstate(over="ignore"):
            np.minimum(weights / np.repeat(amounts.moved, side.counts), 1, out=weights)
        sums.append(np.add.reduceat(weights, side.offsets[:-1]))
        side.points[side.offsets[1:] - 1, -1] = marks
    points = sides[0].counts + sides[1].counts
    doubt = (sums[0] + sums[1]) * (2.0**-49 + points * 2.0**-61)
    # A little more moves than has to, so that a cost of 0 is 0 in spite of all rounding.
    moved, is_harder, left = 1 + doubt, np.ones(len(rows), bool), []
    for side, held, staying in zip(sides, sums, amounts[1:], strict=True):
        if (short := held < moved).any():
            side.weights_or_ones()[:] *= np.repeat(np.maximum(moved / held, 1), side.counts)
        is_harder &= ~short | (staying == 0)
        left.append(np.maximum(held - moved, 0))
    for side, weights in zip(sides, left[::-1], strict=True):
        side.weights_or_ones()[side.offsets[1:] - 1] = weights
    return SpareProblems(*sides, 1 + (left[0] + left[1]) / moved, 2 * doubt, is_harder)


def pose_exactly(rule: MassRule, a: Block, b: Block, mark: float) -> tuple[Block, Block, float]:
    """Two blocks of one set each with spare points that no rounding has touched, and the factor.

    The share is read as the decimal that it prints as: 0.9 of ten points is nine of them.
    """
    weights = [a.weights_or_ones(), b.weights_or_ones()]
    totals = [_exact_sum(each) for each in weights]
    moved = [Fraction(repr(rule.share)) * (min(totals) if rule.as_given else t) for t in totals]
    for k in range(2):
        scale = 1 - math.frexp(moved[k])[1]
        with np.errstate(over="ignore"):
            weights[k] = np.minimum(np.ldexp(weights[k], scale), 4.0)
        moved[k] *= Fraction(2) ** scale
    left = [max(_exact_sum(w) / m - 1, Fraction(0)) for w, m in zip(weights, moved, strict=True)]
    posed = []
    for k, block in enumerate((a, b)):
        spare = _pieces(left[1 - k] * moved[k])
        points = np.pad(np.pad(block.points, [(0, len(spare)), (0, 0)], "edge"), [(0, 0), (0, 1)])
        points[len(block.points) :, -1] = mark
        fields = {"points": points, "weights": np.r_[weights[k], spare]}
        posed.append(Block.sized(fields, [len(points)], block.names))
    return posed[0], posed[1], float(1 + left[0] + left[1])


def _sums(weights: Array, offsets: Array) -> Totals:
    """Sums to twice the precision of float64, so that two nearly equal ones can be subtracted.

    Adding a power of two and taking it away again leaves a weight's leading bits, and those sum
    without rounding (Rump, Ogita and Oishi, 2008).
    """
    starts, counts = offsets[:-1], np.diff(offsets)
    scale = np.frexp(np.maximum.reduceat(weights, starts))[1]
    rest, room = np.ldexp(weights, np.repeat(-scale, counts)), 2.0 ** np.frexp(counts + 2)[1]
    parts = []
    for power in room, room**2 * 2.0**-52:
        anchor = np.repeat(power, counts)
        leading = (rest + anchor) - anchor
        parts.append(np.add.reduceat(leading, starts))
        rest -= leading
    rounded = parts[0] + parts[1]
    left_out = (parts[0] - rounded) + parts[1] + np.add.reduceat(rest, starts)
    with np.errstate(over="ignore"):
        return Totals(np.ldexp(rounded, scale), np.ldexp(left_out, scale))


def _exact_sum(weights: Array) -> Fraction:
    total, scale = Fraction(0), 2**64 if weights.max() > 1e280 else 1
    rest = (weights / float(scale)).tolist()
    while part := math.fsum(rest):
        total += Fraction(part)
        rest.append(-part)
    return total * scale


def _pieces(weight: Fraction) -> list[float]:
    """Positive floats that sum to a weight, or to very little more."""
    pieces: list[float] = []
    while weight > 0:
        piece = float(weight)
        if len(pieces) == _PIECES - 1 or not piece:
            piece = math.nextafter(piece, math.inf)
        elif piece > weight:
            piece = math.nextafter(piece, 0) or piece
        pieces.append(piece)
        weight -= Fraction(piece)
    return pieces
