"""Sets on a line, where shipping in sorted order is optimal and no cost matrix is needed."""

from dasksim.jit.policy import step
from dasksim.jit.simd import Pointer
from dasksim.metrics.kernels.costs import FLOOR, RAISED
from dasksim.solvers.kernels.sets import TOTAL, PointMasses, Rule
from dasksim.solvers.kernels.start import finish_basis, ship
from dasksim.solvers.kernels.tree import SpanningTree, ceiling_of


@step
def _cost(gap: float, rule: Rule) -> float:
    if rule.formula & RAISED and gap:
        return float(max(gap**rule.exponent, FLOOR))
    return gap * gap if rule.degree == 2 else gap


@step
def line_ceiling(x: Pointer, n: int, y: Pointer, m: int, rule: Rule) -> float:
    """The ceiling of the costs between sorted points."""
    span = max(x[n - 1] - y[0], y[m - 1] - x[0])
    return ceiling_of(_cost(span, rule))


@step
def ship_in_order(tree: SpanningTree, x: Pointer, y: Pointer, rule: Rule) -> float:
    """Make a just-begun basis optimal for sorted points; return the ceiling of its ticks."""
    i = j = 0
    while i < tree.sources:
        gap = abs(x[i] - y[j])
        sink_closed = ship(tree, tree.first_source + i, j, _cost(gap, rule))
        i, j = i + 1 - sink_closed, j + sink_closed
    ceiling = line_ceiling(x, tree.sources, y, tree.sinks, rule)
    finish_basis(tree, ceiling)
    return ceiling


@step
def cost_in_order(
    x: Pointer, supply: Pointer, n: int, y: Pointer, demand: Pointer, rule: Rule
) -> float:
    """The mean cost of a unit of flow under `ship_in_order`, without the tree of its plan."""
    i = j = shipped = 0
    cost, sent, received = 0.0, supply[0], demand[0]
    while True:
        flow, gap = min(sent, received) - shipped, abs(x[i] - y[j])
        cost += flow * 2.0**-62 * _cost(gap, rule)
        shipped += flow
        source_closes, sink_closes = sent == shipped, received == shipped
        i, j = i + source_closes, j + sink_closes
        if i == n:
            return float(cost / (shipped * 2.0**-62))
        # Products, because such branches could not be predicted.
        sent, received = sent + source_closes * supply[i], received + sink_closes * demand[j]


@step
def naive_on_line(a: PointMasses, x: Pointer, b: PointMasses, y: Pointer, degree: int) -> float:
    """d_NT of two sorted sides in one pass. Their points ``x`` and ``y`` each end in infinity.

    It carries the moments of each side's passed points about the current one, so nothing cancels.
    """
    i = j = 0
    here, summed = min(x[0], y[0]), 0.0
    a_mass = a_first = a_second = b_mass = b_first = b_second = 0.0
    for _ in range(a.length + b.length):
        gap, here = min(x[i], y[j]) - here, min(x[i], y[j])
        a_second += gap * (2 * a_first + gap * a_mass)
        b_second += gap * (2 * b_first + gap * b_mass)
        a_first, b_first = a_first + gap * a_mass, b_first + gap * b_mass
        from_a = x[i] < y[j]
        p, q = a.weight[i], b.weight[j]  # past the end, this is scratch that is then ignored
        p, q = p if from_a else 0.0, 0.0 if from_a else q
        summed += p * b_second + q * a_second if degree == 2 else p * b_first + q * a_first
        a_mass, b_mass, i, j = a_mass + p, b_mass + q, i + from_a, j + 1 - from_a
    naive: float = summed / (a.facts[TOTAL] * b.facts[TOTAL])
    return naive
