"""POT's network simplex as a second exact solver, held to the same standard of proof."""

import math
import sys

import numpy as np

from dasksim.block import Array, Block
from dasksim.errors import SolverError
from dasksim.kernels.proof import proven
from dasksim.metrics.formula import FormulaMetric
from dasksim.solvers.base import Pairs, Plan

_EPSILON = 2.0**-52


class PotPairs(Pairs):
    def _solve(self, rows: Array, columns: Array, values: Array) -> Array:
        only_naive = values[0] < 0
        values[:] = np.inf
        for k, (i, j) in enumerate(zip(rows, columns, strict=True)):
            costs, p, q, shift = self._problem(i, j)
            values[2, k] = p @ costs @ q
            if not only_naive[k]:
                with self.naming(i, j):
                    cost = _certified_plan(costs, p, q).cost
                values[:2, k] = cost and cost / values[2, k], cost
            with np.errstate(over="ignore"):
                values[1:, k] = np.ldexp(values[1:, k], shift)
        return values

    def _plan(self) -> Plan:
        costs, p, q, shift = self._problem(0, 0)
        with self.naming(0, 0):
            plan = _certified_plan(costs, p, q)
        cost, naive, u, v = (np.ldexp(x, shift) for x in (plan.cost, plan.naive, *plan.potentials))
        return plan._replace(cost=float(cost), naive=float(naive), potentials=(u, v))

    def _problem(self, i: int, j: int) -> tuple[Array, Array, Array, int]:
        """Costs near 1, as POT's tolerances are absolute; the weights; the power of two to undo."""
        x, y, shift = self.x[self.a.span(i)], self.y[self.b.span(j)], 0
        if isinstance(self.metric, FormulaMetric) and self.metric.degree:
            exponent = math.frexp(max(abs(x).max(), abs(y).max()))[1]
            x, y = np.ldexp(x, -exponent), np.ldexp(y, -exponent)
            shift = exponent * self.metric.degree
        costs = self.metric.costs(x, y)
        exponent = math.frexp(costs.max())[1]
        costs = np.ldexp(costs, -exponent, order="C")
        return costs, _shares(self.a, i), _shares(self.b, j), shift + exponent


def _shares(block: Block, k: int) -> Array:
    span = block.span(k)
    weights = np.ones(span.stop - span.start) if block.weights is None else block.weights[span]
    weights = weights / weights.max()
    shares: Array = weights / weights.sum()
    return shares


def _certified_plan(costs: Array, p: Array, q: Array) -> Plan:
    """POT's plan, once its marginals and a lower bound of our own confirm it."""
    import ot

    flow, log = ot.emd(p, q, costs, numItermax=sys.maxsize, log=True)
    rows, columns = np.nonzero(flow)
    mass = flow[rows, columns]
    cost, naive = float(mass @ costs[rows, columns]), float(p @ costs @ q)
    unmet = abs(flow.sum(axis=1) - p).sum() + abs(flow.sum(axis=0) - q).sum()
    # Best replies are feasible whatever POT returned, so their value is a true lower bound.
    v = (costs[p > 0] - log["u"][p > 0, None]).min(axis=0)
    u = (costs - v).min(axis=1)
    rounding = 4 * _EPSILON * (p @ abs(u) + q @ abs(v))
    lower = max(math.fsum(p * u) + math.fsum(q * v) - rounding, p @ costs.min(axis=1))
    feasible = unmet <= 4 * _EPSILON * (len(p) + len(q)) and (mass > 0).all()
    if not (feasible and proven(cost, naive, abs(cost - lower))):
        raise SolverError(
            "POT's answer fails the duality check, as it does for far outliers and for nearly "
            "identical sets; use solver='native'"
        )
    return Plan(min(cost, naive), naive, rows, columns, mass, (u, v))
