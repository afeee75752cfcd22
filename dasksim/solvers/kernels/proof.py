"""When a computed cost is close enough to the optimum to be called exact."""

from dasksim.jit.policy import shared

_OF_COST, _OF_NAIVE = 5e-10, 5e-11  # half of what is promised for d_KW and for d_S


@shared
def error_bound(ceiling: float, slack: float, misplaced: float, degree: int) -> float:
    """How far the cost of an optimal basis can be from that of the problem as given.

    Costs were rounded to ticks, and arcs may undercut the basis by ``slack`` of them; a share of
    the mass was ``misplaced``, at a cost below ``ceiling``; and a square may have underflowed.
    """
    underflow = 2.0**-1000 if degree == 2 else 2.0**-500 * degree
    return ceiling * (slack * 2.0**-52 + misplaced) + underflow


@shared
def proven(cost: float, naive: float, error: float) -> bool:
    return error <= _OF_COST * cost and error <= _OF_NAIVE * naive
