"""Nearest documents by word mover's distance (Kusner, Sun, Kolkin and Weinberger, 2015).

    python examples/word_movers.py messages.jsonl.gz [--vectors glove.txt]

Each line of the file is a JSON object with a `text`, its `group` and its `split`, "train" or
"test". A document is the set of its words' vectors, each weighted by its count, and the distance
is the earth mover's. The vectors come from a text file with a word and its numbers on each line;
without one, they are learnt from the training texts.
"""

import argparse
import csv

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

import dasksim


def main(path: str, vectors_path: str | None, words: int) -> None:
    texts = pd.read_json(path, lines=True)
    is_known = (texts["split"] == "train").to_numpy()
    counter = CountVectorizer(stop_words="english", min_df=3)
    counts = counter.fit(texts["text"][is_known]).transform(texts["text"])
    if vectors_path is None:
        usage = TfidfTransformer().fit_transform(counts[is_known]).T
        vectors = normalize(
            TruncatedSVD(min(50, *usage.shape), random_state=0).fit_transform(usage)
        )
    else:
        options = {"sep": " ", "header": None, "index_col": 0, "quoting": csv.QUOTE_NONE}
        table = pd.read_csv(vectors_path, keep_default_na=False, **options)
        places = table.index.get_indexer(counter.get_feature_names_out())
        counts, vectors = counts[:, places >= 0], table.to_numpy()[places[places >= 0]]

    kept = np.flatnonzero(counts.getnnz(axis=1))
    frequent = [(row, np.argsort(-row.data, kind="stable")[:words]) for row in counts[kept]]
    documents = dasksim.from_arrays(
        [vectors[row.indices[best]] for row, best in frequent],
        weights=[row.data[best] for row, best in frequent],
        names=kept,
        labels={"group": texts["group"].to_numpy()[kept]},
    )
    known, unknown = documents[is_known[kept]], documents[~is_known[kept]]
    near = dasksim.nearest(unknown, known, k=1, measure="emd").compute().isel(neighbor=0)
    print(near[["name", "distance"]].to_dataframe()[["group", "name", "distance"]].head())
    print(f"1-NN accuracy  {100 * float((near.group == near.other_group).mean()):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the documents")
    parser.add_argument("--vectors", help="word vectors, in GloVe's text format")
    parser.add_argument("--words", type=int, default=100, help="the most to keep of a document")
    given = parser.parse_args()
    main(given.path, given.vectors, given.words)
