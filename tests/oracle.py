"""Reference values from SciPy and POT, sharing no code with dasksim."""

import numpy as np
import ot
from scipy.spatial.distance import cdist


def shares(weights, count):
    weights = np.ones(count) if weights is None else np.asarray(weights, float)
    return weights / weights.sum()


def from_costs(costs, p=None, q=None):
    """(d_S, d_KW, d_NT) for a cost matrix."""
    p, q = shares(p, costs.shape[0]), shares(q, costs.shape[1])
    cost = ot.emd2(p, q, np.ascontiguousarray(costs), numItermax=10**9)
    naive = p @ costs @ q
    return cost / naive if naive else 0.0, cost, naive


def reference(x, y, p=None, q=None, metric="euclidean", **options):
    """(d_S, d_KW, d_NT) for two arrays of points under a SciPy metric."""
    x, y = (np.asarray(points, float).reshape(len(points), -1) for points in (x, y))
    return from_costs(cdist(x, y, metric, **options), p, q)
