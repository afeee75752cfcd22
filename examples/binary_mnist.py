"""Three-nearest-neighbour accuracy on thresholded MNIST digits, under each binary measure.

    python examples/binary_mnist.py mnist.npz

The file holds ``train_images`` and ``test_images`` of shape (n, 28, 28), from 0 to 255, and
``train_labels`` and ``test_labels``. The data (LeCun, Cortes and Burges) is what
``sklearn.datasets.fetch_openml("mnist_784")`` returns; its first 60,000 rows are for training.
"""

import argparse

import numpy as np
from scipy.stats import mode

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


def draw(file, part: str, count: int, rng) -> tuple[np.ndarray, np.ndarray]:
    """Some images at random, as rows of bits, and their labels."""
    images, labels = file[f"{part}_images"], file[f"{part}_labels"]
    chosen = rng.choice(len(images), min(count, len(images)), replace=False)
    return images[chosen].reshape(len(chosen), -1) >= 128, labels[chosen]


def main(path: str, seed: int) -> None:
    rng = np.random.default_rng(seed)
    with np.load(path) as file:
        train, train_labels = draw(file, "train", 10_000, rng)
        test, test_labels = draw(file, "test", 2_000, rng)
    for name in MEASURES:
        votes = train_labels[vectors.nearest(test, train, k=3, metric=name)["index"].values]
        print(f"{name:<28} {np.mean(mode(votes, axis=1).mode == test_labels):6.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the .npz file")
    parser.add_argument("--seed", type=int, default=0, help="of the draw of images")
    main(**vars(parser.parse_args()))
