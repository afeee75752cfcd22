"""The collections that the solver is timed on. Each is a list of (points, weights)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.timing import data_folder


class Workload(NamedTuple):
    name: str
    make: Callable
    metric: str = "euclidean"
    needs_data: bool = False

    def sets(self):
        """Float64 points, with their weights as given or equal."""
        return [
            (np.asarray(x, float), np.ones(len(x)) if w is None else np.asarray(w, float))
            for x, w in self.make(np.random.default_rng(0))
        ]


def ragged(path):
    """The sets of one of the data folder's ragged files."""
    with np.load(data_folder() / path) as file:
        cuts = file["offsets"][1:-1]
        points = np.split(file["points"], cuts)
        weights = np.split(file["weights"], cuts) if "weights" in file else [None] * len(points)
    return list(zip(points, weights, strict=True))


def pixels(path, key, count=None):
    """Images as their non-zero pixels, weighted by intensity."""
    with np.load(data_folder() / path) as file:
        return [(np.argwhere(image), image[image > 0]) for image in file[key][:count]]


def _some(sets, count, rng):
    return [sets[k] for k in rng.choice(len(sets), count, replace=False)]


def _random(count, points, dims):
    return lambda rng: [(rng.random((points, dims)), rng.random(points)) for _ in range(count)]


def _real(name, load, count):
    return Workload(name, lambda rng: _some(load(rng), count, rng), needs_data=True)


def _small_voxels(rng):
    return [pair for pair in ragged("clouds/modelnet10_voxels.npz") if len(pair[0]) < 2500]


def _hipc_draws(rng):
    samples = ragged("cytometry/hipc_tcell.npz")
    return [(rng.choice(cells, 1800, replace=False), None) for cells, _ in samples]


TUNED = [
    Workload("random weighted, 10 points", _random(250, 10, 2)),
    Workload("random weighted, 30 points", _random(180, 30, 3)),
    _real("collider events", lambda _: ragged("physics/ee_higgs_events_simulated.npz"), 100),
    _real("MNIST pixels", lambda _: pixels("digits/mnist.npz", "test_images", 1000), 70),
    _real("ETH-80 SIFT", lambda _: ragged("eth80/eth80_dense_sift.npz"), 36),
    _real("AML cytometry", lambda _: ragged("cytometry/aml_cytodx.npz"), 20),
    _real("DOTmark 32 x 32", lambda _: pixels("dotmark/dotmark32.npz", "images"), 10),
    _real("ModelNet voxels", _small_voxels, 7),
    _real("HIPC subsamples", _hipc_draws, 5),
]


def _gaussians(count, points, dims, apart=0.3):
    return lambda rng: [
        (rng.normal(size=(points, dims)) + apart * rng.normal(size=dims), rng.random(points))
        for _ in range(count)
    ]


def _unequal(rng):
    sizes = [20] * 12 + [4000]
    return [(rng.normal(size=(size, 3)), rng.random(size)) for size in sizes]


def _near_twins(noise):
    def make(rng):
        points, weights = rng.normal(size=(400, 3)), rng.random(400)
        return [(points + noise * rng.normal(size=points.shape), weights) for _ in range(16)]

    return make


def _clustered(rng):
    centres = 10 * rng.normal(size=(12, 4))
    draws = (rng.choice(12, 1200, p=rng.dirichlet(np.ones(12))) for _ in range(5))
    return [(centres[draw] + 0.2 * rng.normal(size=(1200, 4)), None) for draw in draws]


def _ties(rng):
    return [(rng.integers(4, size=(400, 6)), None) for _ in range(16)]


def _documents(rng):
    """Words of a vocabulary of 2,000, drawn by Zipf's law and weighted by their counts."""
    vectors, odds = rng.normal(size=(2000, 300)), 1 / np.arange(1, 2001)
    draws = (rng.choice(2000, rng.integers(30, 121), p=odds / odds.sum()) for _ in range(100))
    counted = (np.unique(draw, return_counts=True) for draw in draws)
    return [(vectors[words], counts) for words, counts in counted]


UNTUNED = [
    Workload("very unequal sizes, 20 and 4,000", _unequal),
    Workload("near-identical, noise 0.001", _near_twins(0.001)),
    Workload("near-identical, noise 0.03", _near_twins(0.03)),
    Workload("far apart", _gaussians(12, 400, 3, apart=1000)),
    Workload("clustered", _clustered),
    Workload("heavy ties, cityblock", _ties, "cityblock"),
    Workload("768 dimensions", _gaussians(14, 200, 768)),
    Workload("cityblock", _gaussians(20, 250, 5), "cityblock"),
    Workload("chebyshev", _gaussians(20, 250, 5), "chebyshev"),
    Workload("sqeuclidean", _gaussians(5, 1200, 2), "sqeuclidean"),
    Workload("documents", _documents),
]

_SHAPES = {
    "Gaussian": lambda rng, n, d: rng.normal(size=(n, d)) + 0.3 * rng.normal(size=d),
    "uniform": lambda rng, n, d: rng.random((n, d)) * rng.uniform(0.7, 1.3, d),
    "log-normal": lambda rng, n, d: rng.lognormal(size=(n, d)),
    "random walks": lambda rng, n, d: rng.normal(size=(n, d)).cumsum(axis=0),
    "counts": lambda rng, n, d: rng.poisson(rng.uniform(5, 30, d), (n, d)),
    "three clusters": lambda rng, n, d: 4 * rng.integers(3, size=(n, 1)) + rng.normal(size=(n, d)),
}


def drawn(seed):
    """A workload that nobody chose: its shape, size, dimension, weights and metric are random."""
    rng = np.random.default_rng([1, seed])
    shape, dims = str(rng.choice(list(_SHAPES))), int(rng.choice([2, 3, 5, 10, 30, 100]))
    size, weighted = int(np.exp(rng.uniform(np.log(15), np.log(1000)))), rng.random() < 0.5
    metric = str(rng.choice(["euclidean", "euclidean", "sqeuclidean", "cityblock"]))

    def make(rng):
        sizes = rng.integers(size // 2, 3 * size // 2, max(5, min(4000 // size, 120)))
        return [(_SHAPES[shape](rng, n, dims), rng.random(n) if weighted else None) for n in sizes]

    return Workload(f"{shape}, {metric}{', weighted' * weighted}", make, metric)


DRAWN = [drawn(seed) for seed in range(10)]
