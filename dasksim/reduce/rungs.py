"""The rungs of the tolerance ladder. Each narrows a pair's interval, or prepares one that will."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from dasksim import solvers
from dasksim.block import Array, Block
from dasksim.errors import ToleranceError
from dasksim.kernels.cells import group_by
from dasksim.metrics import Minkowski
from dasksim.reduce import lower, sampling, transforms, upper
from dasksim.reduce.bounds import centroid_gap, naive_bounds
from dasksim.reduce.cloud import Cloud, cloud_of, coarsen, joined, tally
from dasksim.reduce.policy import Effort
from dasksim.reduce.proof import Frame, Proof, Work
from dasksim.reduce.space import Space
from dasksim.reduce.survey import Part, Survey, as_one_set, join_censuses, pool, survey_part
from dasksim.reduce.tree import Sapling

# A plan guides one with at most this many times as many rows.
_REFINEMENT = 48
# A pass is made for a gain of this share of the allowed width, or for closing the interval.
_WORTHWHILE = 0.15
# Sampled costs are capped at this many times d_NT.
_CAP = 8
# About this share of the doubt about d_NT is what sampling can remove.
_CURABLE = 0.6
_STEEPEST = 0.95


@dataclass(frozen=True)
class Rung(ABC):
    """Work that can be spread over many tasks, and a conclusion from it."""

    effort: Effort

    def due(self, proof: Proof) -> bool:
        """Whether the rung's round is under way, and the rung could help."""
        return proof.work is not None and proof.work.effort == self.effort and self.helps(proof)

    def helps(self, proof: Proof) -> bool:
        return proof.excess > 1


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
        size = max(1.5 * cells, min(4 * cells, 2**17))
        census, sample = survey_part(
            part, policy.metric, size / proof.pair.counts[side], policy.seed
        )
        return Survey(census, sample._replace(points=np.empty((len(sample.rows), 0))))

    def conclude(self, proof: Proof, a: list[Survey], b: list[Survey]) -> Proof:
        proof = replace(proof, frame=proof.frame or _frame(proof, a, b), work=None)
        censuses = _roles(proof, *proof.frame.censuses)
        shares = np.concatenate([each.totals / each.totals.sum() for each in censuses])
        _, rows, mass = pool([each.sample for side in _roles(proof, a, b) for each in side], shares)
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
        forecast = lower.forecast(space, level(2 * size), level(4 * size), self.effort.tips)
        proof = replace(proof.proving(high=plan.cost), estimate=forecast.estimate)
        if proof.excess > 1 and proof.naive_doubt > _WORTHWHILE / 3:
            finer = naive_bounds(space, *level(4 * size))
            proof = replace(proof, naive=proof.naive.narrowed(*finer))
        if self.effort.resident:
            return proof.keeping(plan=plan, forecast=forecast)
        return replace(
            proof,
            work=Work(self.effort, work.pivot, plan=plan, forecast=forecast, finest=([x], [y])),
        )


class Potential(Scan):
    """Average the forecast's Lipschitz function over the points themselves."""

    def helps(self, proof: Proof) -> bool:
        hoped = proof.proving(low=_work(proof).forecast.bound).excess
        return hoped < proof.excess - _WORTHWHILE or hoped <= 1 < proof.excess

    def scan(self, proof: Proof, side: int, part: Part) -> lower.Mean:
        return _work(proof).forecast.cones.mean(proof.space, *proof.load(side, part))

    def conclude(self, proof: Proof, a: list[lower.Mean], b: list[lower.Mean]) -> Proof:
        return proof.proving(low=lower.difference(*_roles(proof, a, b)))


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
        ball = work.pivot, self._cap(proof) / 2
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


class Gather(Scan):
    """Bring the points of both sets together, each part in the order of its cells."""

    def helps(self, proof: Proof) -> bool:
        return not proof.settled

    def scan(self, proof: Proof, side: int, part: Part) -> Cloud:
        (rows, mass), tree = proof.load(side, part), _work(proof).tree
        cells = tree.locate(rows)
        return Cloud(rows, mass, cells).take(group_by(cells, tree.size)[0])

    def conclude(self, proof: Proof, a: list[Cloud], b: list[Cloud]) -> Proof:
        return proof.keeping(finest=_roles(proof, a, b))


class Refine(Spread):
    """Cut the finest rows into blocks and solve each exactly: together they are a feasible plan."""

    def helps(self, proof: Proof) -> bool:
        return not proof.settled

    def share(self, proof: Proof, share: int, shares: int) -> float:
        work = _work(proof)
        region = np.array_split(np.arange(len(work.plan.a.mass)), shares)[share]
        if not len(region):
            return 0.0
        return upper.finer_cost(proof.space, work.plan, *work.finest, self.effort.block, region)

    def conclude(self, proof: Proof, results: list[float]) -> Proof:
        slack = sum(part.slack for side in _work(proof).finest for part in side)
        return proof.proving(high=sum(results) + slack)


class PlanSearch(Step):
    """Try the search on a few points, to see whether it would close the interval."""

    def conclude(self, proof: Proof) -> Proof:
        work, seed = _work(proof), proof.pair.policy.seed
        (a, b), guides = work.finest, work.forecast.guides
        search, hoped = transforms.best_search(proof.space, a, joined(b), guides, seed)
        hope = proof.proving(low=hoped)
        promising = hope.excess - _CURABLE * hope.naive_doubt <= 1 + _WORTHWHILE
        return proof.keeping(search=search if promising else None)


class Search(Spread):
    """Find each point's lowest cone among those on the other set's points, by a tree."""

    def helps(self, proof: Proof) -> bool:
        return _work(proof).search is not None

    def share(self, proof: Proof, share: int, shares: int) -> lower.Mean:
        return self._search(proof).mean(transforms.share_of(_work(proof).finest[0], share, shares))

    def conclude(self, proof: Proof, results: list[lower.Mean]) -> Proof:
        bound = lower.difference(results, [self._search(proof).mean_height])
        return proof.proving(low=bound).keeping(search=None)

    def _search(self, proof: Proof) -> transforms.Search:
        search = _work(proof).search
        assert search is not None
        return search


class PlanSweep(Step):
    """Put the second set's cones on the guide, at the slope that the share of drift suggests."""

    def conclude(self, proof: Proof) -> Proof:
        work = _work(proof)
        slope = min(_STEEPEST, work.forecast.estimate / proof.cost.high) if proof.cost.high else 0
        cones, _ = work.forecast.guides[0]
        return proof.keeping(heights=slope * cones.at(proof.space, joined(work.finest[1]).rows))


class Sweep(Spread):
    """Compute every cost once, for d_NT itself and the best lower bound that the cones lead to."""

    def share(self, proof: Proof, share: int, shares: int) -> transforms.Swept:
        work = _work(proof)
        a, b = transforms.share_of(work.finest[0], share, shares), joined(work.finest[1])
        return transforms.sweep(proof.space, a, b, work.heights)

    def conclude(self, proof: Proof, results: list[transforms.Swept]) -> Proof:
        bound, naive = transforms.swept_bounds(results, joined(_work(proof).finest[1]))
        exact = proof.naive.narrowed(naive * (1 - 1e-12), naive * (1 + 1e-12))
        return replace(proof.proving(low=bound), naive=exact)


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
