"""The rungs that see a set one part at a time, and so serve sets of any size."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dasksim.cells.cloud import tally
from dasksim.cells.space import Space
from dasksim.cells.survey import Part, Survey, join_censuses, pool, survey_part
from dasksim.cells.tree import Sapling, Tree
from dasksim.core.block import Array
from dasksim.intervals import lower, sampling, upper
from dasksim.intervals.bounds import centroid_gap, naive_bounds
from dasksim.intervals.levels import Levels
from dasksim.intervals.proof import Frame, Proof, Work
from dasksim.intervals.rungs.base import WORTHWHILE, Scan

# Sampled costs are capped at this many times d_NT.
_CAP = 8
# Sampling is sure to remove about this share of the doubt about d_NT.
_CURABLE = 0.6
# Drawing a pair takes about as long as sweeping this many costs.
_COSTS_A_DRAW = 200


class Partition(Scan):
    """Cut space into cells that both sets share, from a sample of each."""

    def due(self, proof: Proof) -> bool:
        return proof.frame is None or (proof.excess > 1 and proof.outlook <= self.effort.within)

    def scan(self, proof: Proof, side: int, part: Part) -> Survey:
        policy, fraction = proof.pair.policy, self.effort.sampled / proof.pair.counts[side]
        census, sample = survey_part(part, policy.metric, fraction, policy.seed)
        return Survey(census, sample._replace(points=np.empty((len(sample.rows), 0))))

    def conclude(self, proof: Proof, a: list[Survey], b: list[Survey]) -> Proof:
        proof = replace(proof, frame=proof.frame or _frame(proof, a, b), work=None)
        censuses = proof.in_roles(*proof.frame.censuses)
        shares = np.concatenate([each.totals / each.totals.sum() for each in censuses])
        _, rows, mass = pool(
            [each.sample for side in proof.in_roles(a, b) for each in side], shares
        )
        rows *= proof.space.scale
        tree, origins, pivot = grow_cells(proof, rows, mass, self.effort.cells)
        return replace(proof, work=Work(self.effort, pivot, tree, origins))


def grow_cells(proof: Proof, rows: Array, mass: Array, cells: int) -> tuple[Tree, Array, Array]:
    """Cells for a sample, which is reordered; a row in each, and that of the heaviest."""
    sapling = Sapling(rows, mass, cells, proof.pair.policy.seed, copy=None).grow()
    nodes, leaves = sapling.nodes, sapling.leaves()
    affine = proof.space.metric.affine
    origins = nodes.centre[leaves] if affine else nodes.rows[sapling.central_rows(leaves)]
    return sapling.tree(), origins, origins[[nodes.mass[leaves].argmax()]]


def _frame(proof: Proof, *surveys: list[Survey]) -> Frame:
    policy, counts, _, titles, _ = proof.pair
    a, b = (
        join_censuses([each.census for each in side], title)
        for side, title in zip(surveys, titles, strict=True)
    )
    metric, largest = policy.metric, max(a.largest, b.largest)
    space = Space.around(metric, largest, policy.solver)
    noise = metric.rounding(largest) * space.scale
    return Frame(space, (a, b), (counts[0], a.checksums) < (counts[1], b.checksums), noise)


class Tally(Scan):
    """Sum each set over the cells, and prove all that follows from the cells alone."""

    summed = True

    def helps(self, proof: Proof) -> bool:
        return True

    def scan(self, proof: Proof, side: int, part: Part) -> Array:
        (rows, mass), work = proof.load(side, part), proof.kept
        return tally(proof.space, rows, mass, work.tree.locate(rows), work.origins)

    def conclude(self, proof: Proof, a: list[Array], b: list[Array]) -> Proof:
        space, work, size = proof.space, proof.kept, self.effort.coarse
        (x,), (y,) = proof.in_roles(a, b)
        levels = Levels(space, work.tree, work.origins, x, y)
        proof = proof.proving_naive(naive_bounds(space, *levels[size]))
        if proof.pair.same:
            return proof
        plan = upper.coarse_plan(space, *levels[size])
        gap = centroid_gap(space, *levels[size])[1] if space.metric.norm else 0.0
        proof = proof.proving(gap, plan.cost)
        if proof.excess <= 1 and proof.cost.low > 0:
            return replace(proof, estimate=proof.cost.middle)

        plan = levels.refined(plan, self.effort)
        forecast = lower.forecast(space, levels[2 * size], levels[4 * size], self.effort.tips)
        proof = replace(proof.proving(high=plan.cost), estimate=forecast.estimate)
        if proof.excess > 1 and proof.naive_doubt > WORTHWHILE / 3 and work.tree.size > size:
            proof = proof.proving_naive(naive_bounds(space, *levels[4 * size]))
        finest = None if self.effort.resident else tuple([cloud] for cloud in levels.finest)
        return proof.keeping(plan=plan, forecast=forecast, finest=finest)


class Potential(Scan):
    """Average the forecast's Lipschitz function over the points themselves."""

    def helps(self, proof: Proof) -> bool:
        hoped = proof.proving(low=proof.kept.forecast.bound).excess
        return hoped < proof.excess - WORTHWHILE or hoped <= 1 < proof.excess

    def scan(self, proof: Proof, side: int, part: Part) -> lower.Mean:
        return proof.kept.forecast.cones.mean(proof.space, *proof.load(side, part))

    def conclude(self, proof: Proof, a: list[lower.Mean], b: list[lower.Mean]) -> Proof:
        return proof.proving(low=lower.difference(*proof.in_roles(a, b)))


@dataclass(frozen=True)
class Draw(Scan):
    """Narrow d_NT by sampling, where the cells leave it too uncertain.

    It is tried twice in a round: before the points are gathered, and ``last``.
    """

    last: bool = False

    def helps(self, proof: Proof) -> bool:
        if not proof.naive.high < np.inf:
            return False
        doubt, pair = proof.naive_doubt, proof.pair
        if proof.excess - (1 if self.last else _CURABLE) * doubt <= 1 < proof.excess:
            # A sweep gives d_NT itself, and so does an exact solve.
            is_quicker = _COSTS_A_DRAW * self._needed(proof) < math.prod(pair.counts)
            return is_quicker or not pair.is_solvable
        return self.last and doubt > 2 * WORTHWHILE and (pair.same or not pair.is_solvable)

    def scan(self, proof: Proof, side: int, part: Part) -> sampling.Draws:
        count, role = min(self._needed(proof), self.effort.draws), side ^ proof.frame.swapped
        totals = proof.frame.censuses[side].totals
        counts = self.random(proof, self.last, role).multinomial(count, totals / totals.sum())
        random = self.random(proof, self.last, role, part.number)
        ball = proof.kept.pivot, self._cap(proof) / 2
        return sampling.draw(
            proof.space, *proof.load(side, part), counts[part.number], ball, random
        )

    def conclude(self, proof: Proof, a: list[sampling.Draws], b: list[sampling.Draws]) -> Proof:
        cap, random = self._cap(proof), self.random(proof, self.last)
        return proof.proving_naive(
            sampling.sampled_bounds(proof.space, *proof.in_roles(a, b), cap, random)
        )

    def _needed(self, proof: Proof) -> int:
        """How many pairs would remove most of the doubt, and leave none that matters."""
        low, high = proof.naive
        return sampling.draws_needed(
            (1 - low / high) * min(WORTHWHILE / proof.naive_doubt, 0.3) / 2
        )

    def _cap(self, proof: Proof) -> float:
        return _CAP * proof.naive.middle
