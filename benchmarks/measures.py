"""The Wasserstein, energy mover's and partial distances beside their peers.

python -m benchmarks.measures events|energyflow|pot|nearest

``events`` and ``energyflow`` need DASKSIM_DATA, and WASSERSTEIN_PYTHON: an interpreter that has
`wasserstein`, EnergyFlow and NumPy 1. ``nearest`` needs DASKSIM_DATA and uses every core; the
others use one. Every value is checked against the peer's.
"""

import itertools
import math
import os
import sys
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import dasksim
from benchmarks.nearest import collection, digits, race
from benchmarks.solver import run_peer
from benchmarks.timing import header, row, timed
from benchmarks.workloads import ragged

EVENTS = "physics/ee_higgs_events_simulated.npz"
AZIMUTH = dasksim.metrics.Periodic([None, 2 * math.pi])


def ours(sets, **options):
    result = dasksim.pairwise(collection(sets), variables="distance", **options)
    return result.compute(scheduler="synchronous").distance.values


def in_detector_terms(events):
    """Each particle's pseudorapidity and azimuth, weighted by its transverse energy."""
    return [
        (
            np.c_[np.arctanh(x[:, 2]), np.arctan2(x[:, 1], x[:, 0]) % math.tau],
            w * np.hypot(*x.T[:2]),
        )
        for x, w in events
    ]


def worst_error(found, expected):
    upper = np.triu_indices(len(found), 1)
    return float(np.max(abs(found - expected)[upper] / expected[upper]))


def events():
    header("4,950 pairs of events", "dasksim, s", "`wasserstein`, s", "Ratio", "Largest difference")
    directions = ragged(EVENTS)
    for name, sets, radius, beta in [
        ("directions and energies", directions, 1, 1),
        ("the same, beta=2", directions, 2, 2),
        ("pseudorapidity, azimuth and transverse energy", in_detector_terms(directions), 1, 1),
    ]:
        measure = f"energy-movers(R={radius}, beta={beta})"
        seconds, found = timed(partial(ours, sets, measure=measure), repeats=4)
        options = {"norm": False, "R": radius, "beta": beta}
        python = os.environ["WASSERSTEIN_PYTHON"]
        peer, expected = run_peer(python, "wasserstein_peer.py", sets, options)
        row(name, seconds, peer, peer / seconds, f"{worst_error(found, expected):.0e}")


def energyflow():
    header("Beside EnergyFlow, with a periodic azimuth", "Largest relative difference")
    real = in_detector_terms(ragged(EVENTS)[:16])
    for name, sets in {
        "events": real,
        "with one-particle events": [*real[:6], *((x[:1], w[:1]) for x, w in real[6:12])],
        "equal totals": [(x, w / w.sum()) for x, w in real],
        "totals from 1e-9 to 1e6": [(x, w * 10.0 ** (k - 11)) for k, (x, w) in enumerate(real)],
    }.items():
        errors = []
        for radius, beta in (1, 1), (0.4, 2), (12, 0.5):
            found = ours(sets, measure=f"energy-movers(R={radius}, beta={beta})", metric=AZIMUTH)
            options = {"R": radius, "beta": beta, "periodic_phi": True}
            python = os.environ["WASSERSTEIN_PYTHON"]
            _, expected = run_peer(python, "energyflow_peer.py", sets, options)
            errors.append(worst_error(found, expected))
        row(name, f"{max(errors):.0e}")


def pot_loop(sets, measure):
    import ot

    found = np.zeros((len(sets), len(sets)))
    for (i, (x, p)), (j, (y, q)) in itertools.combinations(enumerate(sets), 2):
        kind, number = measure
        if kind == "partial":
            cost = ot.partial.partial_wasserstein2(p, q, cdist(x, y), number, numItermax=10**9)
            found[i, j] = cost / number
        else:
            costs = cdist(x, y, "sqeuclidean") if number == 2 else cdist(x, y) ** number
            found[i, j] = ot.emd2(p, q, costs, numItermax=10**9) ** (1 / number)
    return found


def pot():
    header("Gaussian sets in 3-D, random weights", "Points", "dasksim, ms", "POT, ms", "Ratio")
    rng = np.random.default_rng(0)
    kinds = ("wasserstein", 2), ("wasserstein", 3), ("partial", 0.9), ("partial", 0.5)
    for (kind, number), (size, count) in itertools.product(kinds, [(100, 40), (1000, 6)]):
        sets = [
            (rng.normal(size=(n, 3)) + 0.3 * rng.normal(size=3), rng.dirichlet(np.full(n, 3)))
            for n in rng.integers(0.9 * size, 1.1 * size, count)
        ]
        measure = f"{kind}({'mass' if kind == 'partial' else 'p'}={number})"
        seconds, found = timed(partial(ours, sets, measure=measure), repeats=3)
        pot_loop(sets[:2], (kind, number))
        peer, expected = timed(partial(pot_loop, sets, (kind, number)))
        assert worst_error(found, expected) < 1e-9
        pairs = math.comb(count, 2) / 1000
        row(f"`{measure}`", f"{size:,}", seconds / pairs, peer / pairs, peer / seconds)


def nearest():
    header("Five nearest", "Measure", "`nearest`, s", "`pairwise`, s", "Ratio")
    queries, known = digits("test_images", 100), digits("train_images", 10_000)
    some = "MNIST, 40 among 2,000", queries[:40], known[:2000]
    for name, sets, others, measure in [
        ("MNIST, 40 among 10,000", queries[:40], known, "wasserstein(p=2)"),
        (*some, "emd"),
        (*some, "energy-movers(R=10)"),
        (*some, "partial(mass=0.9)"),
    ]:
        seconds, whole = race(sets, others, measure=measure)
        row(name, f"`{measure}`", seconds, whole, whole / seconds)


if __name__ == "__main__":
    with threadpool_limits(1):
        {table.__name__: table for table in (events, energyflow, pot, nearest)}[sys.argv[1]]()
