"""The optimal transport plan between two sets."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dasksim import solvers
from dasksim.api.gate import admit, run_exactly
from dasksim.core.block import Array
from dasksim.metrics import MetricLike


class Transport(NamedTuple):
    """The cheapest way to move one set onto another.

    Attributes
    ----------
    cost : d_KW
    plan : (n, m) sparse array; entry (i, j) is the share of all mass that goes from point i to j
    potentials : arrays u (n,) and v (m,) with ``u[i] + v[j] <= c(i, j)``, whose weighted sums add
        up to ``cost``: the proof that no plan is cheaper
    """

    cost: float
    plan: csr_array
    potentials: tuple[Array, Array]


def transport(
    a: Any,
    b: Any,
    *,
    metric: MetricLike = "euclidean",
    solver: str = "native",
    progress: bool = False,
) -> Transport:
    """Solve the transport problem between two sets, always exactly.

    The parameters are those of `compare`. The plan keeps the caller's numbering of the points,
    including duplicates and points of zero weight.

    Examples
    --------
    >>> result = transport([0, 10], [9, 1])
    >>> result.cost, result.plan.toarray().tolist()
    (1.0, [[0.0, 0.5], [0.5, 0.0]])
    """
    a, b, metric = admit(a, b, metric)
    solved = run_exactly(solvers.solve_plan, a, b, metric, solver, progress)
    order = solved.rows.argsort(kind="stable")  # SciPy's own conversion outlasts a small solve
    starts = solved.rows[order].searchsorted(np.arange(len(a) + 1)).astype(solved.columns.dtype)
    plan = csr_array((solved.mass[order], solved.columns[order], starts), shape=(len(a), len(b)))
    plan.sum_duplicates()
    return Transport(solved.cost, plan, solved.potentials)
