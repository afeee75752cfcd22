"""Scoring generated point clouds against reference ones, under the earth mover's distance.

    python examples/generated_clouds.py [generated.npy reference.npy]

Each file is a (clouds, points, 3) array. Without them, the references are ellipsoids, and two
generators are scored: one that draws from the same family, and one that makes only spheres.

Minimum matching distance  the mean distance from a reference to its nearest generated cloud
Coverage                   the share of the references that are nearest to some generated cloud
1-NN accuracy              how often a cloud's nearest neighbour is of its own kind; 50 is ideal
"""

import argparse

import numpy as np

import dasksim


def report(generated: np.ndarray, reference: np.ndarray) -> None:
    def nearest(*sides: object):  # no matrix is needed, so most pairs are never solved
        return dasksim.nearest(*sides, k=1, measure="emd").compute()

    matching = nearest(reference, generated).distance.mean()
    covered = np.unique(nearest(generated, reference)["index"])
    kinds = ["generated"] * len(generated) + ["reference"] * len(reference)
    pooled = nearest(dasksim.from_arrays([*generated, *reference], labels={"kind": kinds}))
    print(f"minimum matching distance  {float(matching):.4f}")
    print(f"coverage                   {100 * len(covered) / len(reference):.1f}")
    print(
        f"1-NN accuracy              {100 * float((pooled.kind == pooled.other_kind).mean()):.1f}"
    )


def ellipsoids(rng: np.random.Generator, variety: float) -> np.ndarray:
    directions = rng.normal(size=(40, 128, 3))
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    return directions * rng.uniform(1 - variety, 1 + variety, (40, 1, 3))


def main(paths: list[str]) -> None:
    if paths:
        report(*map(np.load, paths))
        return
    rng = np.random.default_rng(0)
    reference = ellipsoids(rng, 0.7)
    for name, variety in ("The same family", 0.7), ("Only spheres", 0.0):
        print(name)
        report(ellipsoids(rng, variety), reference)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("paths", nargs="*", metavar="FILE", help="the two .npy files")
    if len(paths := parser.parse_args().paths) not in (0, 2):
        parser.error("give both files, or none")
    main(paths)
