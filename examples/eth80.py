"""Recognise objects from sets of SIFT descriptors: the paper's section 4.2.

    python examples/eth80.py eth80_dense_sift.npz [--variants] [--keep FOLDER]

The file holds ``points``, (images x 256, 128) descriptors from a 16 x 16 grid; that grid as
``grid_xy``; and each image's class and object as ``labels`` and ``groups``. The images are ETH-80
(Leibe and Schiele 2003; a copy is at github.com/chenchkx/ETH-80), five views of each of its 80
objects. OpenCV's ``SIFT.compute`` makes descriptors at given points.

Each object is held out in turn, and every choice is made by cross-validation on the others.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVC

import dasksim

PENALTIES = 1, 10, 100


def variants(sift, grid):
    """Other sets and ground distances, none of them fitted to any image."""
    root = np.sqrt(sift / sift.sum(axis=2, keepdims=True), dtype=np.float32)
    place = (grid - grid.mean(axis=0)) / np.ptp(grid, axis=0)
    central = np.tile(np.exp(-(place**2).sum(axis=1) / (2 * 0.3**2)), (len(sift), 1))
    yield "cityblock", sift, {"metric": "cityblock"}
    yield "RootSIFT", root, {}
    yield "RootSIFT centre-weighted", dasksim.from_arrays(root, central), {}


def trials(kernel, labels, groups):
    """For each penalty, each image's prediction and the inner accuracy that went with it."""

    def predict(penalty, train, test):
        model = SVC(C=penalty, kernel="precomputed").fit(
            kernel[np.ix_(train, train)], labels[train]
        )
        return model.predict(kernel[np.ix_(test, train)])

    inner, guesses = np.zeros((2, len(PENALTIES), len(labels)), int)
    for group in np.unique(groups):
        rest, held = np.flatnonzero(groups != group), np.flatnonzero(groups == group)
        for row, penalty in enumerate(PENALTIES):
            for i, j in GroupKFold(5).split(rest, groups=groups[rest]):
                inner[row, held] += np.sum(predict(penalty, rest[i], rest[j]) == labels[rest[j]])
            guesses[row, held] = predict(penalty, rest, held)
    return inner, guesses


def report(name, tried, labels):
    """Print the accuracy when each fold takes whichever trial did best within it."""
    inner, guesses = map(np.concatenate, zip(*tried, strict=True))
    chosen = guesses[inner.argmax(axis=0), np.arange(len(labels))]
    print(f"{name:<44}{np.mean(chosen == labels):7.2%}", flush=True)


def main(path: str, with_variants: bool, keep: str | None) -> None:
    with np.load(path) as file:
        labels, groups, grid = file["labels"], file["groups"], file["grid_xy"]
        sift = file["points"].reshape(len(labels), len(grid), -1)

    def distances(name, sets, **options):
        if keep is None:
            return dasksim.pairwise(sets, **options).distance.values
        store = Path(keep, f"{name}.zarr")
        return dasksim.pairwise_to_zarr(sets, store=store, **options).distance.values

    squares = cdist(sift.mean(axis=1), sift.mean(axis=1), "sqeuclidean")
    means = [trials(np.exp(-squares / width**2), labels, groups) for width in (50, 100, 200)]
    report("mean descriptor: SVM", means, labels)
    orientations = sift.reshape(*sift.shape[:2], -1, 8).mean(axis=2)  # as grids fail in 128-D
    pyramids = [
        1 - distances(f"pyramid {cell}", sets, measure=f"pyramid-match(cell={cell})")
        for sets, cell in ((sift, 64), (orientations, 8), (orientations, 16))
    ]
    report("pyramid match: SVM", [trials(kernel, labels, groups) for kernel in pyramids], labels)

    plain = distances("plain", sift)
    closest = np.where(groups[:, None] == groups, np.inf, plain).argmin(axis=1)
    print(f"{'d_S: 1-NN':<44}{np.mean(labels[closest] == labels):7.2%}")
    tried = [trials(1 - plain, labels, groups)]
    report("1 - d_S: SVM", tried, labels)
    if with_variants:
        for name, sets, options in variants(sift, grid):
            tried.append(trials(1 - distances(name, sets, **options), labels, groups))
            report(f"1 - d_S: SVM, {name}", tried[-1:], labels)
        report("1 - d_S: SVM, variant chosen in each fold", tried, labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the .npz file")
    parser.add_argument(
        "--variants", dest="with_variants", action="store_true", help="try three more"
    )
    parser.add_argument("--keep", metavar="FOLDER", help="store the matrices there, and reuse them")
    main(**vars(parser.parse_args()))
