"""Nearest-neighbour error on the USPS digits, under Euclidean and tangent distance.

    python examples/usps_tangent.py usps.npz

The file holds ``train_images`` and ``test_images`` of shape (n, 16, 16), with a background of 0,
and ``train_labels`` and ``test_labels``. The data (LeCun et al.) is ``zip.train`` and ``zip.test``
of "The Elements of Statistical Learning", in CRAN's archived package ElemStatLearn: each line
is a label and 256 pixels from -1 to 1, to which you add 1.
"""

import argparse

import numpy as np

from dasksim import metrics, vectors


def main(path: str) -> None:
    with np.load(path) as file:
        train, test = file["train_images"], file["test_images"]
        train_labels, test_labels = file["train_labels"], file["test_labels"]
    shape = train.shape[1:]
    train, test = train.reshape(len(train), -1), test.reshape(len(test), -1)
    for name, metric in {
        "Euclidean": "euclidean",
        "one-sided tangent": metrics.Tangent(shape, sides=1),
        "two-sided tangent": metrics.Tangent(shape, sides=2),
    }.items():
        nearest = vectors.nearest(test, train, k=1, metric=metric)["index"].values[:, 0]
        print(f"{name:<18} {np.mean(train_labels[nearest] != test_labels):6.2%} error")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the .npz file")
    main(parser.parse_args().path)
