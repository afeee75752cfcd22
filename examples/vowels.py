"""Judge clusterings of spoken vowels by CDistance: the paper's section 4.4.

    python examples/vowels.py peterson_barney_1952.csv [--picture vowels.png]

The file has the columns ``type`` (m, w or c: man, woman or child), ``vowel``, and the formants
``f1`` and ``f2`` in hertz. The data is that of Peterson and Barney (1952): ``pb52`` in the R
package phonTools.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import dasksim


def clusterings(points, vowels):
    """Four algorithms, and two corruptions of the truth that differ only in space."""
    count = vowels.max() + 1
    yield "k-means", KMeans(count, n_init=10, random_state=0).fit_predict(points)
    yield "Gaussian mixture", GaussianMixture(count, random_state=0).fit_predict(points)
    yield "Ward", AgglomerativeClustering(count).fit_predict(points)
    yield "DBSCAN", DBSCAN(0.045, min_samples=12).fit_predict(points)
    centres = points.groupby(vowels).mean().to_numpy()
    by_distance = np.linalg.norm(centres[:, None] - centres, axis=2).argsort(axis=1)
    wrong = np.random.default_rng(0).random(len(vowels)) < 0.2
    yield "20% to the nearest vowel", np.where(wrong, by_distance[vowels, 1], vowels)
    yield "20% to the farthest vowel", np.where(wrong, by_distance[vowels, -1], vowels)


def main(path: str, picture: str | None) -> None:
    table = pd.read_csv(path)
    points, vowels = np.log(table[["f1", "f2"]]), pd.factorize(table.vowel)[0]
    print(f"{'against the spoken vowels':<28}{'CDistance':>10}{'adjusted Rand':>15}")
    for name, labels in clusterings(points, vowels):
        apart = dasksim.cdistance(points, vowels, labels, noise=-1)
        print(f"{name:<28}{apart:10.3f}{adjusted_rand_score(vowels, labels):15.3f}")

    # Clusterings of different points, which no index that counts pairs can compare.
    men = table.type == "m"
    for name, others in ("women", table.type == "w"), ("children", table.type == "c"):
        apart = dasksim.cdistance(points[men], vowels[men], vowels[others], points[others])
        print(f"{f'men against {name}':<28}{apart:10.3f}")
    if picture:
        sets = dict(list(points.groupby(table.vowel)))
        dasksim.plot.matrix(dasksim.pairwise(sets)).figure.savefig(picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the .csv file")
    parser.add_argument("--picture", help="where to save the distances between the vowels")
    main(**vars(parser.parse_args()))
