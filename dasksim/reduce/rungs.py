"""The rungs of the tolerance ladder. Each narrows a pair's interval, or prepares one that will."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from dasksim import solvers
from dasksim.block import Array, Block
from dasksim.errors import ToleranceError
from dasksim.kernels.cells import group_by
from dasksim.metrics import Minkowski
from dasksim.reduce import lower, sampling, upper
from dasksim.reduce.bounds import centroid_gap, naive_bounds
from dasksim.reduce.cloud import Cloud, cloud_of, coarsen, tally
from dasksim.reduce.policy import Effort
from dasksim.reduce.proof import Frame, Proof, Work
from dasksim.reduce.space import Space
from dasksim.reduce.survey import Part, Survey, as_one_set, join_surveys, pool, survey_part
from dasksim.reduce.tree import Sapling

# A plan guides one with at most this many times as many rows.
_REFINEMENT = 48
# A pass is made for a gain of this share of the allowed width, or for closing the interval.
_WORTHWHILE = 0.15
# Sampled costs are capped at this many times d_NT.
_CAP = 8
# About this share of the doubt about d_NT is what sampling can remove.
_CURABLE = 0.6


@dataclass(frozen=True)
class Rung(ABC):
    """Work that can be spread over many tasks, and a conclusion from it."""

    effort: Effort

    def due(self, proof: Proof) -> bool:
        """Whether the rung has anything to do."""
        return proof.work is not None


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


def _roles(proof: Proof, a: Any, b: Any) -> tuple[Any, Any]:
    return (b, a) if proof.frame.swapped else (a, b)


def _work(proof: Proof) -> Work:
    assert proof.work is not None
    return proof.work


class Partition(Scan):
    """Cut space into cells that both sets share, from a sample of each."""

    def due(self, proof: Proof) -> bool:
        return proof.frame is None or 1 < proof.excess <= self.effort.within

    def scan(self, proof: Proof, side: int, part: Part) -> Survey:
        policy, cells = proof.pair.policy, self.effort.cells
        size = max(2 * cells, min(4 * cells, 2**17))
        return survey_part(part, policy.metric, size / proof.pair.counts[side], policy.seed)

    def conclude(self, proof: Proof, a: list[Survey], b: list[Survey]) -> Proof:
        surveys = list(map(join_surveys, (a, b), proof.pair.titles))
        proof = replace(proof, frame=proof.frame or _frame(proof, surveys))
        _, rows, mass = pool([each.sample for each in _roles(proof, *surveys)], (0.5, 0.5))
        seed = proof.pair.policy.seed
        sapling = Sapling(proof.space.scaled(rows), mass, self.effort.cells, seed).grow()
        nodes, leaves = sapling.nodes, sapling.leaves()
        if proof.space.metric.affine:
            origins = nodes.centre[leaves]
        else:
            origins = nodes.rows[sapling.central_rows(leaves)]
        return replace(proof, work=Work(sapling.tree(), origins))


def _frame(proof: Proof, surveys: list[Survey]) -> Frame:
    (policy, counts, dims, *_), (a, b) = proof.pair, surveys
    metric, largest = policy.metric, max(a.census.largest, b.census.largest)
    space = Space.around(metric, largest, policy.solver)
    ranks = [
        (count, hashlib.sha256(sample.rows.tobytes() + sample.mass.tobytes()).digest())
        for count, (_, sample) in zip(counts, surveys, strict=True)
    ]
    transformed = metric.euclidean and not isinstance(metric, Minkowski)
    noise = 1e-15 * dims * largest * space.scale if transformed else 0.0
    return Frame(space, (a.census, b.census), ranks[0] < ranks[1], noise)


class Tally(Scan):
    """Sum each set over the cells, and prove all that follows from the cells alone."""

    summed = True

    def scan(self, proof: Proof, side: int, part: Part) -> Array:
        (rows, mass), work = proof.load(side, part), _work(proof)
        return tally(proof.space, rows, mass, work.tree.locate(rows), work.origins)

    def conclude(self, proof: Proof, a: list[Array], b: list[Array]) -> Proof:
        space, work = proof.space, _work(proof)
        x, y = (cloud_of(space, sums, work.origins) for (sums,) in _roles(proof, a, b))

        def level(size: int) -> tuple[Cloud, Cloud]:
            if size >= work.tree.size:
                return x, y
            starts = work.tree.starts(size)
            return coarsen(space, x, starts), coarsen(space, y, starts)

        coarse = level(self.effort.coarse)
        proof = replace(proof, naive=proof.naive.narrowed(*naive_bounds(space, *coarse)))
        if proof.pair.same:
            return proof
        plan = upper.coarse_plan(space, *coarse)
        gap = centroid_gap(space, *coarse)[1] if space.metric.norm else 0.0
        proof = proof.proving(gap, plan.cost)
        if proof.excess <= 1 and proof.cost.low > 0:
            return replace(proof, estimate=proof.cost.middle)

        middle = level(self.effort.coarse * _REFINEMENT)
        if len(middle[0].mass) > len(coarse[0].mass) or len(middle[1].mass) > len(coarse[1].mass):
            plan = upper.finer_plan(space, plan, *middle, 2 * self.effort.block)
        size = self.effort.coarse
        forecast = lower.forecast(space, level(2 * size), level(8 * size), self.effort.tips)
        proof = replace(proof.proving(high=plan.cost), estimate=forecast.estimate)
        if proof.excess > 1 and proof.naive_doubt > _WORTHWHILE / 3:
            finer = naive_bounds(space, *level(4 * size))
            proof = replace(proof, naive=proof.naive.narrowed(*finer))
        cells = None if self.effort.resident else (x, y)
        return proof.keeping(plan=plan, forecast=forecast, cells=cells)


class Potential(Scan):
    """Average the forecast's Lipschitz function over the points themselves."""

    def due(self, proof: Proof) -> bool:
        if proof.work is None:
            return False
        hoped = proof.proving(low=proof.work.forecast.bound).excess
        return hoped < proof.excess - _WORTHWHILE or hoped <= 1 < proof.excess

    def scan(self, proof: Proof, side: int, part: Part) -> lower.Mean:
        return _work(proof).forecast.candidates[0].mean(proof.space, *proof.load(side, part))

    def conclude(self, proof: Proof, a: list[lower.Mean], b: list[lower.Mean]) -> Proof:
        return proof.proving(low=lower.difference(*_roles(proof, a, b)))


@dataclass(frozen=True)
class Draw(Scan):
    """Narrow d_NT by sampling, where the cells leave it too uncertain.

    It is tried twice in a round: before the points are gathered, and ``last``.
    """

    last: bool = False

    def due(self, proof: Proof) -> bool:
        if proof.work is None or not proof.naive.high < np.inf:
            return False
        doubt, pair = proof.naive_doubt, proof.pair
        if proof.excess - _CURABLE * doubt <= 1 < proof.excess:
            return True
        return self.last and doubt > 2 * _WORTHWHILE and (pair.same or not pair.is_solvable)

    def scan(self, proof: Proof, side: int, part: Part) -> sampling.Draws:
        low, high = proof.naive
        precision = (1 - low / high) * min(_WORTHWHILE / proof.naive_doubt, 0.3) / 2
        count = sampling.draws_needed(precision, self.effort.draws)
        key = self._key(proof, side ^ proof.frame.swapped)
        totals = proof.frame.censuses[side].totals
        counts = np.random.default_rng(key).multinomial(count, totals / totals.sum())
        work, random = _work(proof), np.random.default_rng([*key, 1 + part.number])
        ball = work.origins[[len(work.origins) // 2]], self._cap(proof) / 2
        return sampling.draw(
            proof.space, *proof.load(side, part), counts[part.number], ball, random
        )

    def conclude(self, proof: Proof, a: list[sampling.Draws], b: list[sampling.Draws]) -> Proof:
        random = np.random.default_rng(self._key(proof, 2))
        found = sampling.sampled_bounds(proof.space, *_roles(proof, a, b), self._cap(proof), random)
        return replace(proof, naive=proof.naive.narrowed(*found))

    def _cap(self, proof: Proof) -> float:
        return _CAP * proof.naive.middle

    def _key(self, proof: Proof, stream: int) -> list[int]:
        """Seeds that no other use of the pair's seed shares, so that draws are independent."""
        return [proof.pair.policy.seed, 2**31 + self.effort.coarse, 1 + self.last, 1 + stream]


class _Gather(Scan):
    """A rung that brings all the points of both sets together."""

    def due(self, proof: Proof) -> bool:
        return proof.work is not None and not proof.settled

    def scan(self, proof: Proof, side: int, part: Part) -> Cloud:
        rows, mass = proof.load(side, part)
        return Cloud(rows, mass, _work(proof).tree.locate(rows))

    def clouds(self, proof: Proof, a: list[Cloud], b: list[Cloud]) -> list[Cloud]:
        clouds = []
        for parts in _roles(proof, a, b):
            rows, mass, cell = map(np.concatenate, zip(*(part[:3] for part in parts), strict=True))
            order, _ = group_by(cell, _work(proof).tree.size)
            clouds.append(Cloud(rows.take(order, axis=0), mass[order], cell[order]))
        return clouds


class CutPoints(_Gather):
    """Cut the points into blocks, as the plan between cells guides."""

    def conclude(self, proof: Proof, a: list[Cloud], b: list[Cloud]) -> Proof:
        x, y = self.clouds(proof, a, b)
        blocks = upper.cut_blocks(proof.space, _work(proof).plan, x, y, self.effort.block)
        return proof.keeping(blocks=blocks)


class CutCells(Spread):
    """For sets too large to gather, cut their finest cells into blocks instead."""

    def due(self, proof: Proof) -> bool:
        return proof.work is not None and not proof.settled

    def share(self, proof: Proof, share: int, shares: int) -> None:
        return None

    def conclude(self, proof: Proof, results: list[None]) -> Proof:
        work = _work(proof)
        assert work.cells is not None
        blocks = upper.cut_blocks(proof.space, work.plan, *work.cells, self.effort.block)
        return replace(proof, work=Work(origins=work.origins, blocks=blocks))


class SolveBlocks(Spread):
    """Solve each block exactly: together they are a feasible plan."""

    def due(self, proof: Proof) -> bool:
        return proof.work is not None and proof.work.blocks is not None

    def share(self, proof: Proof, share: int, shares: int) -> float:
        blocks = _work(proof).blocks
        assert blocks is not None
        return blocks.cost(proof.space, np.arange(share, len(blocks.mass), shares))

    def conclude(self, proof: Proof, results: list[float]) -> Proof:
        blocks = _work(proof).blocks
        assert blocks is not None
        return proof.proving(high=sum(results) + blocks.overhead).keeping(blocks=None)


class PlanSearch(_Gather):
    """Try the nearest-point bound on a few points, to see whether it would close the interval."""

    def due(self, proof: Proof) -> bool:
        return proof.work is not None and proof.excess > 1

    def conclude(self, proof: Proof, a: list[Cloud], b: list[Cloud]) -> Proof:
        x, y = self.clouds(proof, a, b)
        cones, seed = _work(proof).forecast.candidates, proof.pair.policy.seed
        search, hoped = lower.best_search(proof.space, x, y, cones, seed)
        hope = proof.proving(low=hoped)
        promising = hope.excess - _CURABLE * hope.naive_doubt <= 1 + _WORTHWHILE
        return proof.keeping(search=search) if promising else proof


class SearchPoints(Spread):
    """Find each point's lowest cone among those on the other set's points."""

    def due(self, proof: Proof) -> bool:
        return proof.work is not None and proof.work.search is not None

    def share(self, proof: Proof, share: int, shares: int) -> lower.Mean:
        search = _work(proof).search
        assert search is not None
        return search.mean(share, shares)

    def conclude(self, proof: Proof, results: list[lower.Mean]) -> Proof:
        search = _work(proof).search
        assert search is not None
        bound = lower.difference(results, [search.mean_height])
        return proof.proving(low=bound).keeping(search=None)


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


def refuse_unproven(proof: Proof) -> Proof:
    """The last rung of a pair that is too large for `Exact`."""
    if proof.excess <= 1:
        return proof
    (policy, (n, m), dims, titles, _), (low, high) = proof.pair, proof.ends
    enough = np.ceil((high - low) / 2 * 1100) / 1000
    raise ToleranceError(
        f"{titles[0]} against {titles[1]}: {proof.describe()}, "
        f"which is too wide for a tolerance of {policy.allowed:g}, "
        f"and {n:,} x {m:,} points is past the limit of {policy.limit(dims):.0e} for an exact "
        f"solve. Allow a tolerance of about {enough:g}, use fewer coordinates, or compare sets "
        "reduced by hypercluster or subsample"
    )
