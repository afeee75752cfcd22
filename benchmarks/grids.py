"""Images on one core: exact pairs, and under cityblock LEMON on the four-neighbour graph.

python -m benchmarks.grids lemon|metrics [SIDE ...]

LEMON comes with ``pylmcf``. Its time is that of the solve alone, without d_NT or the graph.
"""

import sys

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_images

from benchmarks.large import exact, gaussians
from benchmarks.timing import header, row, timed


def _noise(side, rng):
    return rng.integers(1, 256, (2, side, side))


def _smooth(side, rng):
    fields = gaussian_filter(rng.normal(size=(2, side, side)), (0, side / 16, side / 16))
    return [1 + np.rint(254 * (field - field.min()) / np.ptp(field)) for field in fields]


def _photographs(side, rng):
    squares = (Image.fromarray(photo[:, 100:527]) for photo in load_sample_images().images)
    return [1.0 + np.asarray(square.convert("L").resize((side, side))) for square in squares]


IMAGES = {"noise": _noise, "smooth fields": _smooth, "photographs": _photographs}


def pair(kind, side):
    """Two sets of (pixels, whole intensities)."""
    pixels = np.argwhere(np.ones((side, side))).astype(float)
    return [(pixels, image.ravel()) for image in IMAGES[kind](side, np.random.default_rng(0))]


def lemon_solve(a, b, side):
    from pylmcf import pylmcf_cpp

    p, q = (weights.astype(np.int64) for _, weights in (a, b))
    cells, mass = np.arange(side * side).reshape(side, side), p.sum() * q.sum()
    low, high = np.r_[cells[:-1].flat, cells[:, :-1].flat], np.r_[cells[1:].flat, cells[:, 1:].flat]
    tails, heads = np.r_[low, high], np.r_[high, low]
    order, ones = np.lexsort((heads, tails)), np.ones_like(tails)
    problem = p * q.sum() - q * p.sum(), tails[order], heads[order], mass * ones, ones
    seconds, flows = timed(lambda: pylmcf_cpp.lmcf(*problem))
    return seconds, np.sum(flows / mass)


def lemon(*sides):
    header("Images, cityblock", "dasksim s", "LEMON s", "x LEMON")
    for side in sides or (128, 256):
        for kind in IMAGES:
            sets = pair(kind, side)
            runs = range(3 if side <= 128 else 1)
            ours, cost = min(exact(*sets, "cityblock", 1) for _ in runs)
            theirs, check = min(lemon_solve(*sets, side) for _ in runs)
            np.testing.assert_allclose(cost, check, rtol=1e-10)
            row(f"{side} x {side}, {kind}", ours, theirs, theirs / ours)


def metrics(*sides):
    names = "cityblock", "euclidean", "sqeuclidean"
    header("Photographs", *(f"{name} s" for name in names))
    for side in sides or (256, 512):
        row(f"{side} x {side}", *(exact(*pair("photographs", side), name, 1)[0] for name in names))


if __name__ == "__main__":
    exact(*gaussians(1100, 2, 0.3), cores=1)  # loads the kernels
    {"lemon": lemon, "metrics": metrics}[sys.argv[1]](*map(int, sys.argv[2:]))
