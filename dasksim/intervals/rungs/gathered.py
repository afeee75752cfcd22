"""The rungs that hold the finest rows of both sets at once."""

from dataclasses import replace

import numpy as np

from dasksim import solvers
from dasksim.cells.cloud import Cloud, joined
from dasksim.cells.kernels.cells import group_by
from dasksim.cells.survey import Part, as_one_set
from dasksim.core.block import Block
from dasksim.intervals import lower, transforms, upper
from dasksim.intervals.proof import Proof
from dasksim.intervals.rungs.base import WORTHWHILE, Scan, Spread, Step

_STEEPEST = 0.95


class Gather(Scan):
    """Bring the points of both sets together, each part in the order of its cells."""

    def helps(self, proof: Proof) -> bool:
        return not proof.settled

    def scan(self, proof: Proof, side: int, part: Part) -> Cloud:
        (rows, mass), tree = proof.load(side, part), proof.kept.tree
        cells = tree.locate(rows)
        return Cloud(rows, mass, cells).take(group_by(cells, tree.size)[0])

    def conclude(self, proof: Proof, a: list[Cloud], b: list[Cloud]) -> Proof:
        return proof.keeping(finest=proof.in_roles(a, b))


class Refine(Spread):
    """Cut the finest rows into blocks and solve each exactly: together they are a feasible plan."""

    def helps(self, proof: Proof) -> bool:
        return not proof.settled

    def share(self, proof: Proof, share: int, shares: int) -> float:
        work = proof.kept
        region = np.array_split(np.arange(len(work.plan.a.mass)), shares)[share]
        if not len(region):
            return 0.0
        return upper.finer_cost(proof.space, work.plan, *work.finest, self.effort.block, region)

    def conclude(self, proof: Proof, results: list[float]) -> Proof:
        return proof.proving(high=self.total(proof, results))

    def total(self, proof: Proof, results: list[float]) -> float:
        """The cost of the whole plan."""
        return sum(results) + sum(part.slack for side in proof.kept.finest for part in side)


class PlanSearch(Step):
    """Try cones on the second set at a few points, to see whether all would close the interval."""

    def helps(self, proof: Proof) -> bool:
        return proof.excess > 1 and (proof.space.metric.euclidean or proof.pair.is_solvable)

    def conclude(self, proof: Proof) -> Proof:
        space, work = proof.space, proof.kept
        a, b = work.finest[0], joined(work.finest[1])
        cones, hope = transforms.best_cones(space, a, b, work.forecast.guides)
        proof = replace(proof, hope=max(proof.hope, hope))
        if proof.excess_given(hope) > 1 + WORTHWHILE / 3:
            return proof
        is_tiled = space.metric.euclidean
        search = transforms.Tiles.of(b, cones.heights, work.tree) if is_tiled else cones
        return proof.keeping(search=(search, lower.Mean.of(cones.heights, b.mass, cones.heights)))


class Search(Spread):
    """Find each point's lowest cone, among those on all the other set's points."""

    def helps(self, proof: Proof) -> bool:
        return proof.kept.search is not None

    def share(self, proof: Proof, share: int, shares: int) -> lower.Mean:
        work, (search, _) = proof.kept, proof.kept.search
        a = transforms.share_of(work.finest[0], share, shares)
        if isinstance(search, lower.Cones):
            return search.mean(proof.space, a.rows, a.mass)
        return search.mean(a, work.tree, max(proof.pair.counts))

    def conclude(self, proof: Proof, results: list[lower.Mean]) -> Proof:
        bound = lower.difference(results, [proof.kept.search[1]])
        return replace(proof.proving(low=bound).keeping(search=None), hope=bound)


class PlanSweep(Step):
    """Put the second set's cones on the guide, at the slope that the share of drift suggests."""

    def helps(self, proof: Proof) -> bool:
        return proof.excess > 1 and proof.outlook <= self.effort.sweeps

    def conclude(self, proof: Proof) -> Proof:
        work = proof.kept
        slope = min(_STEEPEST, work.forecast.estimate / proof.cost.high) if proof.cost.high else 0
        cones = work.forecast.guides[0]
        return proof.keeping(heights=slope * cones.at(proof.space, joined(work.finest[1]).rows))


class Sweep(Spread):
    """Compute every cost once, for d_NT itself and the best lower bound that the cones lead to."""

    def helps(self, proof: Proof) -> bool:
        return proof.kept.heights is not None

    def share(self, proof: Proof, share: int, shares: int) -> transforms.Swept:
        work = proof.kept
        a, b = transforms.share_of(work.finest[0], share, shares), joined(work.finest[1])
        return transforms.sweep(proof.space, a, b, work.heights)

    def conclude(self, proof: Proof, results: list[transforms.Swept]) -> Proof:
        bound, naive = transforms.swept_bounds(results, joined(proof.kept.finest[1]))
        return proof.proving(low=bound).proving_naive((naive * (1 - 1e-12), naive * (1 + 1e-12)))


class Exact(Scan):
    """Solve a pair that no bound has settled."""

    def due(self, proof: Proof) -> bool:
        return proof.excess > 1

    def scan(self, proof: Proof, side: int, part: Part) -> Block:
        return part.read()

    def conclude(self, proof: Proof, a: list[Block], b: list[Block]) -> Proof:
        x, y = as_one_set(a), as_one_set(b)
        policy = proof.pair.policy
        exact = np.array(solvers.solve_pair(x, y, policy.metric, policy.solver))
        return replace(proof, exact=exact, work=None)
