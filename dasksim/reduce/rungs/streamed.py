"""The rungs that see a set one part at a time, and so serve sets of any size."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from dasksim.block import Array
from dasksim.metrics import Minkowski
from dasksim.reduce import lower, sampling, upper
from dasksim.reduce.bounds import centroid_gap, naive_bounds
from dasksim.reduce.cloud import Cloud, cloud_of, coarsen, tally
from dasksim.reduce.proof import Frame, Proof, Work
from dasksim.reduce.rungs.base import CURABLE, WORTHWHILE, Scan
from dasksim.reduce.space import Space
from dasksim.reduce.survey import Part, Survey, join_censuses, pool, survey_part
from dasksim.reduce.tree import Sapling

# A plan guides one with at most this many times as many rows.
_REFINEMENT = 48
# Sampled costs are capped at this many times d_NT.
_CAP = 8


class Partition(Scan):
    """Cut space into cells that both sets share, from a sample of each."""

    def due(self, proof: Proof) -> bool:
        return proof.frame is None or 1 < proof.excess <= self.effort.within

    def scan(self, proof: Proof, side: int, part: Part) -> Survey:
        policy, cells = proof.pair.policy, self.effort.cells
        size = max(1.5 * cells, min(4 * cells, 2**17))
        census, sample = survey_part(
            part, policy.metric, size / proof.pair.counts[side], policy.seed
        )
        return Survey(census, sample._replace(points=np.empty((len(sample.rows), 0))))

    def conclude(self, proof: Proof, a: list[Survey], b: list[Survey]) -> Proof:
        proof = replace(proof, frame=proof.frame or _frame(proof, a, b), work=None)
        censuses = proof.in_roles(*proof.frame.censuses)
        shares = np.concatenate([each.totals / each.totals.sum() for each in censuses])
        _, rows, mass = pool(
            [each.sample for side in proof.in_roles(a, b) for each in side], shares
        )
        rows *= proof.space.scale
        sapling = Sapling(rows, mass, self.effort.cells, proof.pair.policy.seed, copy=None).grow()
        nodes, leaves = sapling.nodes, sapling.leaves()
        if proof.space.metric.affine:
            origins = nodes.centre[leaves]
        else:
            origins = nodes.rows[sapling.central_rows(leaves)]
        pivot = origins[[nodes.mass[leaves].argmax()]]
        return replace(proof, work=Work(self.effort, pivot, sapling.tree(), origins))


def _frame(proof: Proof, *surveys: list[Survey]) -> Frame:
    policy, counts, dims, titles, _ = proof.pair
    a, b = (
        join_censuses([each.census for each in side], title)
        for side, title in zip(surveys, titles, strict=True)
    )
    metric, largest = policy.metric, max(a.largest, b.largest)
    space = Space.around(metric, largest, policy.solver)
    transformed = metric.euclidean and not isinstance(metric, Minkowski)
    noise = 1e-15 * dims * largest * space.scale if transformed else 0.0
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
        x, y = (cloud_of(space, sums, work.origins) for (sums,) in proof.in_roles(a, b))

        @cache
        def level(cells: int) -> tuple[Cloud, Cloud]:
            """Both sets as they were when the tree had so many cells."""
            if cells >= work.tree.size:
                return x, y
            starts = work.tree.starts(cells)
            return coarsen(space, x, starts), coarsen(space, y, starts)

        proof = proof.proving_naive(naive_bounds(space, *level(size)))
        if proof.pair.same:
            return proof
        plan = upper.coarse_plan(space, *level(size))
        gap = centroid_gap(space, *level(size))[1] if space.metric.norm else 0.0
        proof = proof.proving(gap, plan.cost)
        if proof.excess <= 1 and proof.cost.low > 0:
            return replace(proof, estimate=proof.cost.middle)

        if work.tree.size > size:
            plan = upper.finer_plan(space, plan, *level(_REFINEMENT * size), 2 * self.effort.block)
        forecast = lower.forecast(space, level(2 * size), level(4 * size), self.effort.tips)
        proof = replace(proof.proving(high=plan.cost), estimate=forecast.estimate)
        if proof.excess > 1 and proof.naive_doubt > WORTHWHILE / 3 and work.tree.size > size:
            proof = proof.proving_naive(naive_bounds(space, *level(4 * size)))
        proof = proof.keeping(plan=plan, forecast=forecast)
        if self.effort.resident:
            return proof
        return proof.keeping(finest=([x], [y]), tree=None, origins=None)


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
        if proof.excess - CURABLE * doubt <= 1 < proof.excess:
            return True
        return self.last and doubt > 2 * WORTHWHILE and (pair.same or not pair.is_solvable)

    def scan(self, proof: Proof, side: int, part: Part) -> sampling.Draws:
        low, high = proof.naive
        precision = (1 - low / high) * min(WORTHWHILE / proof.naive_doubt, 0.3) / 2
        count = sampling.draws_needed(precision, self.effort.draws)
        key = self._key(proof, side ^ proof.frame.swapped)
        totals = proof.frame.censuses[side].totals
        counts = np.random.default_rng(key).multinomial(count, totals / totals.sum())
        work, random = proof.kept, np.random.default_rng([*key, 1 + part.number])
        ball = work.pivot, self._cap(proof) / 2
        return sampling.draw(
            proof.space, *proof.load(side, part), counts[part.number], ball, random
        )

    def conclude(self, proof: Proof, a: list[sampling.Draws], b: list[sampling.Draws]) -> Proof:
        random = np.random.default_rng(self._key(proof, 2))
        found = sampling.sampled_bounds(
            proof.space, *proof.in_roles(a, b), self._cap(proof), random
        )
        return proof.proving_naive(found)

    def _cap(self, proof: Proof) -> float:
        return _CAP * proof.naive.middle

    def _key(self, proof: Proof, stream: int) -> list[int]:
        """Seeds that no other use of the pair's seed shares, so that draws are independent."""
        return [proof.pair.policy.seed, 2**31 + self.effort.coarse, 1 + self.last, 1 + stream]
