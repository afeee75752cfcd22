"""Documents as counts of terms, under Euclidean and cosine distance.

    python examples/documents.py [counts.csv]

The file has a header of terms, then a line for each document: its name and its counts. Without
one, the data is the ten-document table of the lecture slides "Notion of Distance": five documents
on databases, and five on regression. Euclidean distance puts the short documents of both topics
together, near the origin. Cosine distance ignores length.
"""

import argparse

import pandas as pd

from dasksim import vectors

SLIDES = pd.DataFrame(
    {
        "database": [24, 32, 12, 6, 43, 2, 0, 3, 1, 6],
        "SQL": [21, 10, 16, 7, 31, 0, 0, 0, 0, 0],
        "index": [9, 5, 5, 2, 20, 0, 1, 0, 0, 0],
        "regression": [0, 0, 0, 0, 0, 18, 32, 22, 34, 17],
        "likelihood": [0, 3, 0, 0, 3, 7, 12, 4, 27, 4],
        "linear": [3, 0, 0, 0, 0, 16, 0, 2, 25, 23],
    },
    index=[f"D{number}" for number in range(1, 11)],
)


def main(path: str | None) -> None:
    counts = SLIDES if path is None else pd.read_csv(path, index_col=0)
    names = counts.index.to_numpy()
    for metric in ("euclidean", "cosine"):
        matrix = pd.DataFrame(vectors.cdist(counts, metric=metric).compute(), names, names)
        near = vectors.nearest(counts, k=min(4, len(counts) - 1), metric=metric)
        matrix["nearest"] = [" ".join(map(str, row)) for row in names[near["index"].values]]
        print(f"{metric}\n{matrix.round(2).to_string()}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", nargs="?", help="the .csv file")
    main(parser.parse_args().path)
