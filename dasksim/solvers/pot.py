"""POT's network simplex as a second exact solver, held to the same standard of proof."""

import math
import sys
from functools import cached_property

import numpy as np

from dasksim.core.block import Array
from dasksim.core.cancel import checkpoint
from dasksim.errors import SolverError
from dasksim.metrics.formula import FormulaMetric
from dasksim.solvers.base import Pairs, Plan
from dasksim.solvers.kernels.proof import proven

_EPSILON = 2.0**-52
_ROUGHNESS = 1e-8  # well above the error of POT's potentials, for costs up to 1


class PotPairs(Pairs):
    def _solve(self, rows: Array, columns: Array, values: Array) -> Array:
        only_naive = values[0] < 0
        values[:] = np.inf
        for k, (i, j) in enumerate(zip(rows, columns, strict=True)):
            checkpoint()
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

    @cached_property
    def _shares(self) -> tuple[Array, Array]:
        return self.a.shares(), self.b.shares()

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
        p, q = self._shares
        return costs, p[self.a.span(i)], q[self.b.span(j)], shift + exponent


def _certified_plan(costs: Array, p: Array, q: Array) -> Plan:
    """POT's plan, once its marginals and a lower bound of our own confirm it."""
    flow, guess = _emd(costs, p, q)
    rows, columns = np.divmod(np.flatnonzero(flow != 0), len(q))
    mass = flow[rows, columns]
    cost, naive = float(mass @ costs[rows, columns]), float(p @ costs @ q)
    sent, received = np.bincount(rows, mass, len(p)), np.bincount(columns, mass, len(q))
    unmet = abs(sent - p).sum() + abs(received - q).sum()
    feasible = unmet <= 4 * _EPSILON * (len(p) + len(q)) and (mass > 0).all()
    lower, u, v = _lower_bound(costs, p, q, guess)
    if feasible and not proven(cost, naive, abs(cost - lower)):
        # POT's potentials are good to about 1e-13. Solving for their error sharpens them.
        magnified = np.clip((costs - u[:, None] - v) / _ROUGHNESS, 0, 1)
        error = _emd(magnified, p, q)[1]
        lower, u, v = _lower_bound(costs, p, q, u + error * _ROUGHNESS)
    if not (feasible and proven(cost, naive, abs(cost - lower))):
        raise SolverError(
            "POT's answer fails the duality check, as it does for far outliers and for nearly "
            "identical sets; use solver='native'"
        )
    return Plan(min(cost, naive), naive, rows, columns, mass, (u, v))


def _emd(costs: Array, p: Array, q: Array) -> tuple[Array, Array]:
    """POT's plan and the potentials of its rows."""
    import ot

    flow, log = ot.emd(p, q, costs, numItermax=sys.maxsize, log=True, check_marginals=False)
    return flow, log["u"]


def _lower_bound(costs: Array, p: Array, q: Array, guess: Array) -> tuple[float, Array, Array]:
    """A true lower bound and its potentials: c-transforms are feasible, whatever the guess."""
    reduced = costs - np.where(p > 0, guess, -np.inf)[:, None]
    v = reduced.min(axis=0)
    u = np.subtract(costs, v, out=reduced).min(axis=1)
    rounding = 4 * _EPSILON * (p @ abs(u) + q @ abs(v))
    dual = math.fsum((p * u).tolist()) + math.fsum((q * v).tolist()) - rounding
    return max(dual, p @ costs.min(axis=1)), u, v
