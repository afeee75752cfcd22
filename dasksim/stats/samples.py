"""Sets as samples: how many observations each holds, and seeded draws of them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from dasksim.collection import Collection, as_collection
from dasksim.collection.transforms import Subsample, seed_for
from dasksim.collection.views import View
from dasksim.core.block import Array, Block, Fields, counted, join_blocks, title
from dasksim.core.lazy import Lazy, token_of
from dasksim.core.source import Source
from dasksim.errors import InputError

#: What a weight is: a property of one observed point, or how often that point was observed.
Weights: TypeAlias = Literal["auto", "masses", "counts"]


@dataclass(frozen=True)
class Samples:
    """A collection with each set's number of observations, which ``tallied`` weights count."""

    sets: Collection
    counts: Array
    tallied: bool

    @classmethod
    def of(cls, sets: Any, weights: Weights) -> "Samples":
        """Settle what the weights mean. Only weighted sets are read."""
        sets = as_collection(sets)
        if not isinstance(weights, str) or weights not in ("auto", "masses", "counts"):
            raise InputError(f"weights is {weights!r:.60}; choose 'auto', 'masses' or 'counts'")
        if sets.reduction is not None:
            raise InputError(
                "hyperclusters are not a sample of points, so none can be drawn from them: "
                "pass the original sets, which may be of any size"
            )
        if not sets.source.weighted:
            return cls(sets, sets.counts, False)
        positive, totals, fractional = _survey(sets.source)
        if weights == "counts":
            if (unfit := (fractional > 0) | (totals > 2**53)).any():
                raise InputError(
                    f"the weights of {title(sets.names[unfit.argmax()])} are not counts, which are "
                    "whole numbers that sum to at most 2^53; give the counts, or weights='masses'"
                )
            return cls(sets, totals.astype(np.int64), True)
        if weights == "auto" and not fractional.any() and (totals > positive).any():
            raise InputError(
                "the weights are whole numbers, and the answer depends on what they mean. Pass "
                "weights='counts' if each says how often its point was observed, as in a "
                "histogram, or weights='masses' if each point is one observation with a weight"
            )
        return cls(sets, positive.astype(np.int64), False)

    def require(self, needed: int, purpose: str, advice: str = "") -> None:
        """Refuse, by name, the sets that have too few observations."""
        if not len(short := np.flatnonzero(self.counts < needed)):
            return
        short = short[np.argsort(self.counts[short], kind="stable")]
        listed = ", ".join(f"{title(self.sets.names[i])} has {self.counts[i]:,}" for i in short[:5])
        more = f", and {len(short) - 5:,} more have too few" * (len(short) > 5)
        raise InputError(
            f"{purpose} needs {counted(needed, 'point')} from each set, but {listed}{more}; "
            f"leave such sets out{advice}"
        )

    def draws(self, size: int, rounds: int, seed: int) -> Collection:
        """Each set as ``rounds`` draws of ``size`` observations, end to end."""
        return Collection(Draws(self, size, rounds, seed), {}, self.sets.columns)


class Draws(View):
    """Draws without replacement, which are disjoint for as long as a set's points last.

    Each set has a random stream of its own, which goes by its name and not by its position.
    """

    def __init__(self, samples: Samples, size: int, rounds: int, seed: int) -> None:
        source = samples.sets.source
        if not samples.tallied:  # a large set is thinned piece by piece, and never held
            source = Subsample(source, size * rounds, seed, by_name=True)
        self._options = size, rounds, seed, samples.tallied
        super().__init__(source, token_of(source.names.tolist(), *self._options))
        self.counts = np.full(len(source), size * rounds)
        self._tallied, self._reads = samples.tallied, dict[int, Lazy]()

    @property
    def meta(self) -> Fields:
        return {"points": self.parent.meta["points"]} if self._tallied else self.parent.meta

    def load_sets(self, indices: Array) -> Lazy:
        return Lazy.all([self._drawn(index) for index in indices.tolist()]).then(join_blocks)

    def _drawn(self, index: int) -> Lazy:
        if index not in self._reads:
            read = self.parent.load(index, index + 1).then(_draw, *self._options)
            self._reads[index] = read.shared(self.key("draw", index))
        return self._reads[index]


def whole_number(value: Any, option: str, least: int) -> int:
    """Refuse anything but a whole number from ``least`` up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{option} is {value!r:.60}; give a whole number from {least} up")
    return int(value)


def cut(block: Block, size: int) -> Block:
    """A block of sets of one count, with every run of ``size`` points as a set of its own.

    Their weights average 1. A total follows the count, and so may a mean weight: a measure that
    takes weights as given must see neither.
    """
    offsets = np.arange(0, len(block.points) + 1, size)
    names = np.repeat(np.array(block.names, object), block.counts // size)
    runs = Block.of(block.points, block.weights, offsets, names)
    return (
        runs
        if runs.weights is None
        else Block.of(runs.points, runs.shares() * size, offsets, names)
    )


def _survey(source: Source) -> Array:
    """For each set: its points of positive weight, its total, and its fractional weights."""
    found, pieces = np.zeros((3, len(source))), source.pieces()
    parts = source.compute_all("survey-weights", [piece.read.then(_sums) for piece in pieces])
    for piece, part in zip(pieces, parts, strict=True):
        found[:, piece.sets.start : piece.sets.stop] += part
    return found


def _sums(block: Block) -> Array:
    weights = block.weights_or_ones()
    terms = np.array([weights > 0, np.minimum(weights, 2.0**54), weights % 1 > 0])
    return np.add.reduceat(terms, block.offsets[:-1], axis=1)


def _draw(block: Block, size: int, rounds: int, seed: int, tallied: bool) -> Block:
    rng = np.random.default_rng([seed_for(seed, block.names[0]), 1])
    weights = block.weights_or_ones()
    ends = np.cumsum(weights.astype(np.int64) if tallied else weights > 0)
    total = int(ends[-1])
    observations = rng.choice(total, min(total, size * rounds), replace=False)
    rows = ends.searchsorted(observations, side="right")
    if len(rows) < size * rounds:
        rows = rows[_evenly(len(rows), size, rounds, rng)]
    kept = None if tallied or block.weights is None else block.weights[rows]
    return Block.of(block.points[rows], kept, np.array([0, len(rows)]), block.names)


def _evenly(count: int, size: int, rounds: int, rng: np.random.Generator) -> Array:
    """Draws that each take the least used items, so that all count alike."""
    used, draws = np.zeros(count), []
    for _ in range(rounds):
        draws.append(rng.permutation(np.argsort(used + rng.random(count))[:size]))
        used[draws[-1]] += 1
    return np.concatenate(draws)
