"""What d_S sees and the transport cost does not: the ideas of the paper's Figures 1, 2 and 4.

    python examples/overlap_figures.py FOLDER

The data is generated, and the three pictures are saved in the folder. It needs matplotlib.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import dasksim

RNG = np.random.default_rng(0)


def cloud(x=0.0, spread=(1, 1), count=150):
    return RNG.normal((x, 0), spread, (count, 2))


def ring(radius, count=150):
    angles = RNG.uniform(0, 2 * np.pi, count)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + cloud(spread=0.04, count=count)


def show(ax, a, b, name):
    found = dasksim.compare(a, b)
    for points in a, b:
        ax.scatter(*points.T, s=9, linewidths=0, alpha=0.8)
    ax.set_title(f"{name}\n$d_S$ = {found.distance:.2f},  $d_{{KW}}$ = {found.kantorovich:.3g}")
    ax.set_aspect("equal", adjustable="datalim")


def overlap():
    """Large sets that overlap are more alike than small ones that are close."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    show(left, cloud(0, 100), cloud(10, 100), "Large and overlapping")
    show(right, cloud(0, 0.1), cloud(0.6, 0.1), "Small and apart")
    return figure


def separation():
    """d_S rises quickly as two sets part, and levels off at 1."""
    points, shifts = cloud(), np.linspace(0, 10, 41)
    result = dasksim.pairwise([points], [points + np.array([shift, 0]) for shift in shifts])
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    show(left, points, points + np.array([3, 0]), "A set and its copy, 3 apart")
    right.plot(shifts, result.distance.values[0])
    right.set(xlabel="separation, in standard deviations", ylabel="$d_S$", ylim=(0, 1.02))
    return figure


def equal_cost():
    """Six pairs scaled to one transport cost, and how far normalising them first recovers d_S."""
    pairs = {
        "Same cloud": (cloud(), cloud()),
        "Shifted": (cloud(), cloud(1)),
        "Rings": (ring(1), ring(1.6)),
        "Crossed": (cloud(spread=(1, 0.1)), cloud(spread=(0.1, 1))),
        "Nested": (cloud(), cloud(spread=0.15)),
        "Apart": (cloud(), cloud(8)),
    }
    figure, axes = plt.subplots(2, 3, figsize=(10, 6.4), layout="constrained")
    for ax, (name, (a, b)) in zip(axes.flat, pairs.items(), strict=True):
        scale = 0.337 / dasksim.compare(a, b).kantorovich
        show(ax, scale * a, scale * b, name)

    similarity = [dasksim.distance(a, b) for a, b in pairs.values()]
    print("Correlation with d_S of d_KW after normalising")
    for scope, meaning in ("set", "each set by itself"), ("collection", "both sets together"):
        for method in "linear", "mean-variance", "rank":
            normalized = (
                dasksim.from_arrays(p).normalize(method, scope=scope) for p in pairs.values()
            )
            costs = [dasksim.compare(*sets).kantorovich for sets in normalized]
            print(f"{meaning:<20}{method:<15}{np.corrcoef(similarity, costs)[0, 1]:6.2f}")
    return figure


def main(folder: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for draw in overlap, separation, equal_cost:
        draw().savefig(Path(folder, f"{draw.__name__.replace('_', '-')}.png"), dpi=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", help="where to save the pictures")
    main(parser.parse_args().folder)
