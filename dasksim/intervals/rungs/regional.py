"""The rungs that refine a pair a region at a time, where its points are too many to gather."""

import math
from dataclasses import dataclass

import numpy as np

from dasksim.cells.cloud import coarsen, tally
from dasksim.cells.survey import Part, draw_sample
from dasksim.core.block import Array
from dasksim.intervals import upper
from dasksim.intervals.levels import Levels
from dasksim.intervals.policy import Effort
from dasksim.intervals.proof import Proof
from dasksim.intervals.regions import REGIONS, Regions
from dasksim.intervals.rungs.base import WORTHWHILE, Rung, Scan, Step
from dasksim.intervals.rungs.gathered import Refine
from dasksim.intervals.rungs.streamed import grow_cells


def by_region(effort: Effort) -> list[Rung]:
    """The rungs that follow `Refine` for a pair that is not resident."""
    kinds = RegionPartition, RegionTally, RegionRefine
    return [Divide(effort), *(kind(effort, k) for k in range(REGIONS) for kind in kinds)]


class Divide(Step):
    """Cut the pair into regions, if cells that much smaller might close its interval."""

    def conclude(self, proof: Proof) -> Proof:
        work = proof.kept
        starts = work.tree.starts(max(work.tree.size // REGIONS, 1))
        fine = sum(cloud.blur for (cloud,) in work.finest)
        coarse = sum(coarsen(proof.space, cloud, starts).blur for (cloud,) in work.finest)
        # The step up to these cells shrank the blur, and the next should shrink it as much.
        if not proof.outlook * fine < (1 + 2 * WORTHWHILE) * coarse:
            return proof
        return proof.keeping(regions=Regions.along(work.plan, work.tree), plan=None, finest=None)


@dataclass(frozen=True)
class _InRegion(Rung):
    region: int

    def helps(self, proof: Proof) -> bool:
        return proof.kept.regions is not None

    def load(self, proof: Proof, side: int, part: Part) -> tuple[Array, Array]:
        role = side ^ proof.frame.swapped
        return proof.kept.regions.within(self.region, role, *proof.load(side, part))


class RegionPartition(_InRegion, Scan):
    """Cut a region into cells, from a sample of each set's mass in it."""

    def scan(self, proof: Proof, side: int, part: Part) -> tuple[Array, Array]:
        rows, mass = self.load(proof, side, part)
        if not len(rows):
            return rows, mass
        total = mass.sum()
        size = math.ceil(self.effort.sampled * REGIONS * total)
        random = self.random(proof, "region", self.region, part.number)
        picks, shares, _ = draw_sample(rows, mass / total, min(size, 2 * len(rows)), random)
        return rows.take(picks, axis=0), np.maximum(shares * total, np.finfo(float).tiny)

    def conclude(
        self, proof: Proof, a: list[tuple[Array, Array]], b: list[tuple[Array, Array]]
    ) -> Proof:
        first, second = proof.in_roles(a, b)
        rows, mass = map(np.concatenate, zip(*first, *second, strict=True))
        tree, origins, _ = grow_cells(proof, rows, mass, self.effort.cells)
        return proof.keeping(tree=tree, origins=origins)


class RegionTally(_InRegion, Scan):
    """Sum each set's mass in a region over its cells, and plan between them."""

    summed = True

    def scan(self, proof: Proof, side: int, part: Part) -> Array:
        (rows, mass), work = self.load(proof, side, part), proof.kept
        return tally(proof.space, rows, mass, work.tree.locate(rows), work.origins)

    def conclude(self, proof: Proof, a: list[Array], b: list[Array]) -> Proof:
        space, work = proof.space, proof.kept
        (x,), (y,) = proof.in_roles(a, b)
        totals = float(x[:, -1].sum()), float(y[:, -1].sum())
        levels = Levels(space, work.tree, work.origins, x / totals[0], y / totals[1])
        # The two masses differ by the plan's rounding. What is over goes by way of the pivot.
        over = sum(
            (total - min(totals)) * (cloud.mass @ cloud.reach(space, work.pivot) + cloud.slack)
            for total, cloud in zip(totals, levels.finest, strict=True)
        )
        regions = work.regions._replace(moved=min(totals), cost=work.regions.cost + over)
        plan = levels.refined(upper.coarse_plan(space, *levels[self.effort.coarse]), self.effort)
        finest = tuple([cloud] for cloud in levels.finest)
        return proof.keeping(regions=regions, plan=plan, finest=finest, tree=None, origins=None)


class RegionRefine(_InRegion, Refine):
    """Refine a region's plan. The last region completes a plan for the whole pair."""

    def conclude(self, proof: Proof, results: list[float]) -> Proof:
        regions = proof.kept.regions
        cost = regions.cost + regions.moved * self.total(proof, results)
        proof = proof.keeping(regions=regions._replace(cost=cost), plan=None, finest=None)
        return proof.proving(high=cost) if self.region == REGIONS - 1 else proof
