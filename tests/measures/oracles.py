"""The transport measures as a user of POT computes them, and exactly for tiny sets."""

import numpy as np
import ot
from scipy.spatial.distance import cdist


def wasserstein(costs, p, q, power):
    unit = costs.max() or 1.0
    mean = ot.emd2(p / p.sum(), q / q.sum(), (costs / unit) ** power * 1e6, numItermax=10**8)
    return unit * (mean / 1e6) ** (1 / power)


def energy_movers(costs, p, q, radius, beta):
    gap = p.sum() - q.sum()
    padded = np.pad((costs / radius) ** beta, (0, 1), constant_values=1.0)
    total = max(p.sum(), q.sum())
    p, q = np.r_[p, max(-gap, 0)] / total, np.r_[q, max(gap, 0)] / total
    return total * ot.emd2(p, q, padded, numItermax=10**8)


def partial(costs, p, q, mass):
    p, q = p / p.sum(), q / q.sum()
    moved = min(mass, p.sum(), q.sum())
    return ot.partial.partial_wasserstein2(p, q, costs, m=moved, numItermax=10**8) / mass


ORACLES = {
    "kantorovich": lambda *problem: wasserstein(*problem, 1),
    "emd": lambda *problem: wasserstein(*problem, 1),
    "wasserstein(p=2)": lambda *problem: wasserstein(*problem, 2),
    "wasserstein(3.5)": lambda *problem: wasserstein(*problem, 3.5),
    "energy-movers": lambda *problem: energy_movers(*problem, 1, 1),
    "energy-movers(R=0.4, beta=2)": lambda *problem: energy_movers(*problem, 0.4, 2),
    "energy-movers(R=3, beta=0.5)": lambda *problem: energy_movers(*problem, 3, 0.5),
    "partial(mass=0.9)": lambda *problem: partial(*problem, 0.9),
    "partial(mass=0.15)": lambda *problem: partial(*problem, 0.15),
    "partial(mass=1)": lambda *problem: wasserstein(*problem, 1),
}


def matrix(measure, sets, others, costs=cdist):
    """The oracle's distances between two lists of PointSets."""
    return np.array(
        [
            [ORACLES[measure](costs(a.points, b.points), weights(a), weights(b)) for b in others]
            for a in sets
        ]
    )


def weights(points):
    return np.ones(len(points)) if points.raw_weights is None else np.array(points.raw_weights)


def around(periods):
    """Euclidean costs with a period, or None, for each coordinate."""

    def costs(x, y):
        gaps = abs(x[:, None] - y)
        for k, period in enumerate(periods):
            if period:
                gaps[..., k] = np.minimum(gaps[..., k] % period, -gaps[..., k] % period)
        return np.linalg.norm(gaps, axis=2)

    return costs
