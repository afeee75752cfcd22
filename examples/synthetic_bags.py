"""Tell apart bags of points whose means and variances agree: the paper's section 4.3.

    python examples/synthetic_bags.py [--picture bags.png]

The data is generated. One class is standard normal. The other has two humps along each axis, at
plus and minus 0.85, and the same mean and variance.
"""

import argparse

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dasksim
from dasksim.learn import KernelTransformer, NeighborsClassifier

HUMP = 0.85


def draw_bags(seed, count):
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(rng.integers(10, 31), 2)) for _ in range(2 * count)]
    for bag in bags[count:]:
        bag[:] = HUMP * rng.choice([-1, 1], bag.shape) + np.sqrt(1 - HUMP**2) * bag
    return dasksim.from_arrays(bags, labels={"kind": np.repeat(["one hump", "four humps"], count)})


def contenders(bags):
    moments = [np.r_[bag.points.mean(axis=0), bag.points.var(axis=0)] for bag in bags]
    yield "means and variances: SVM", make_pipeline(StandardScaler(), SVC()), moments
    svm = make_pipeline(KernelTransformer(), SVC(kernel="precomputed"))
    cells = {"kerneltransformer__measure": [f"pyramid-match(cell={c})" for c in (0.25, 0.5, 1)]}
    yield "pyramid match: SVM", GridSearchCV(svm, cells, cv=3), bags
    yield "d_S: 1-NN", NeighborsClassifier(1), bags
    yield "1 - d_S: SVM", svm, bags


def main(seeds: int, count: int, folds: int, picture: str | None) -> None:
    scores = {}
    for seed in range(seeds):
        bags = draw_bags(seed, count)
        splits = StratifiedKFold(folds, shuffle=True, random_state=seed)
        for name, model, inputs in contenders(bags):
            accuracy = cross_val_score(model, inputs, bags.labels["kind"], cv=splits).mean()
            scores.setdefault(name, []).append(100 * accuracy)
    for name, values in scores.items():
        print(f"{name:<26}{np.mean(values):6.2f}%   from {min(values):.0f} to {max(values):.0f}")
    if picture:
        dasksim.plot.embedding(dasksim.pairwise(draw_bags(0, count)), by="kind").figure.savefig(
            picture
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=10, help="data sets to draw (10)")
    parser.add_argument("--count", type=int, default=50, help="bags in each class (50)")
    parser.add_argument("--folds", type=int, default=10, help="of cross-validation (10)")
    parser.add_argument("--picture", help="where to save a map of the bags, as in Figure 6D")
    main(**vars(parser.parse_args()))
