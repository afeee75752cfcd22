"""The three shapes of a rung."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dasksim.cells.survey import Part
from dasksim.intervals.policy import Effort
from dasksim.intervals.proof import Proof

#: A pass is made for a gain of this share of the allowed width, or for closing the interval.
WORTHWHILE = 0.15


@dataclass(frozen=True)
class Rung(ABC):
    """Work that can be spread over many tasks, and a conclusion from it."""

    effort: Effort

    def due(self, proof: Proof) -> bool:
        """Whether the rung's round is under way, and the rung could help."""
        return proof.work is not None and proof.work.effort == self.effort and self.helps(proof)

    def helps(self, proof: Proof) -> bool:
        return proof.excess > 1

    def random(self, proof: Proof, *use: object) -> np.random.Generator:
        """Seeded numbers that are independent of those for any other rung, or other ``use``."""
        name = repr((self.effort.coarse, *use)).encode()
        return np.random.default_rng([proof.pair.policy.seed, *name])


class Step(Rung):
    """A rung that is one task."""

    @abstractmethod
    def conclude(self, proof: Proof) -> Proof: ...


class Scan(Rung):
    """A rung that reads every part of both sets."""

    #: Whether results are arrays that can be summed as they come.
    summed: ClassVar[bool] = False

    @abstractmethod
    def scan(self, proof: Proof, side: int, part: Part) -> Any:
        """The result for one part of the caller's set ``side``."""

    @abstractmethod
    def conclude(self, proof: Proof, a: list[Any], b: list[Any]) -> Proof:
        """The proof after the results for the two sets, in the caller's order."""


class Spread(Rung):
    """A rung that shares out what an earlier one prepared."""

    @abstractmethod
    def share(self, proof: Proof, share: int, shares: int) -> Any: ...

    @abstractmethod
    def conclude(self, proof: Proof, results: list[Any]) -> Proof: ...
