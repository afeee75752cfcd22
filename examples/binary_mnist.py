"""Three-nearest-neighbour accuracy on thresholded MNIST digits, under each binary measure.

    python examples/binary_mnist.py mnist.npz

The file holds ``train_images`` of shape (n, 28, 28), from 0 to 255, and ``train_labels``. The data
(LeCun, Cortes and Burges) is what ``sklearn.datasets.fetch_openml("mnist_784")`` returns. Each draw
takes 10,000 of the images at random to learn from, and 2,000 others to test on.
"""

import argparse

import numpy as np

from dasksim import vectors

MEASURES = (
    "binary_correlation",
    "jaccard",
    "dice",
    "sokalmichener(beta=0.35)",
    "rogerstanimoto_a(beta=0.35)",
    "hamming",
    "rogerstanimoto",
    "yule",
    "kulzinsky",
    "russellrao",
)


def accuracy(bits: np.ndarray, labels: np.ndarray, metric: str, seed: int) -> float:
    """Of a majority vote in one draw. When all three neighbours differ, the nearest decides."""
    drawn = np.random.default_rng(seed).permutation(len(bits))[:12_000]
    train, test = np.split(drawn, [len(drawn) * 5 // 6])
    near = vectors.nearest(bits[test], bits[train], k=3, metric=metric)
    first, second, third = labels[train][near["index"].values].T
    return float(np.mean(np.where(second == third, second, first) == labels[test]))


def main(path: str, draws: int) -> None:
    with np.load(path) as file:
        images, labels = file["train_images"], file["train_labels"]
    bits = images.reshape(len(images), -1) >= 128
    for metric in MEASURES:
        scores = [accuracy(bits, labels, metric, seed) for seed in range(draws)]
        print(f"{metric:<28} {np.mean(scores):6.2%}  ({min(scores):.2%} to {max(scores):.2%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the .npz file")
    parser.add_argument("--draws", type=int, default=30, help="how many to average")
    main(**vars(parser.parse_args()))
