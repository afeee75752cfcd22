"""Classify messages as shapes in a space of word associations: the paper's Table 1.

    python examples/text_pmi.py 20news_atheism_med.jsonl.gz

Each line of the file is a JSON object with the ``text`` and ``group`` of one message. The data is
the groups alt.atheism and sci.med of 20 Newsgroups (Lang 1995), which
``sklearn.datasets.fetch_20newsgroups(subset="all", categories=..., remove=["headers"])`` fetches.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from dasksim.learn import KernelTransformer, NeighborsClassifier

REFERENCE_WORDS = ["christian", "doctor", "god", "medical", "say", "atheists"]
WORDS = {"token_pattern": "[a-z]{2,}", "stop_words": "english"}


def as_sets(occurs, vocabulary, chosen):
    """Each chosen message's words, placed by their PMI with the reference words elsewhere."""
    background = occurs[np.setdiff1d(np.arange(occurs.shape[0]), chosen)]
    frequency = np.asarray(background.sum(axis=0)).ravel()
    references = [vocabulary[word] for word in REFERENCE_WORDS]
    together = (background.T @ background[:, references]).toarray()
    by_chance = np.outer(frequency, frequency[references]) / background.shape[0]
    pmi = np.log((together + 1) / (by_chance + 1))
    return [pmi[words[frequency[words] >= 3]] for words in (occurs[i].indices for i in chosen)]


def contenders(texts, sets):
    """Each row of the table: its model, and the form in which that takes the messages."""
    on_words = {
        "decision tree": DecisionTreeClassifier(criterion="entropy", random_state=0),
        "naive Bayes": BernoulliNB(),
        "random forest": RandomForestClassifier(random_state=0),
        "SVM, RBF": SVC(),
        "SVM, polynomial": SVC(kernel="poly", degree=2, coef0=1),
    }
    for name, model in on_words.items():
        yield f"words: {name}", make_pipeline(CountVectorizer(binary=True, **WORDS), model), texts
    yield "tf-idf: SVM", make_pipeline(TfidfVectorizer(**WORDS), SVC(kernel="linear")), texts
    yield "centroids: SVM", SVC(), [points.mean(axis=0) for points in sets]
    svm = make_pipeline(KernelTransformer(), SVC(kernel="precomputed"))
    cells = {"kerneltransformer__measure": [f"pyramid-match(cell={c})" for c in (0.25, 0.5, 1)]}
    yield "pyramid match: SVM", GridSearchCV(svm, cells, cv=3), sets
    for k in range(1, 6):
        yield f"d_S: {k}-NN", NeighborsClassifier(k), sets
    yield "1 - d_S: SVM", svm, sets


def main(path: str, draws: int, size: int, folds: int) -> None:
    messages = pd.read_json(path, lines=True)
    vectorizer = CountVectorizer(binary=True, **WORDS)
    occurs = vectorizer.fit_transform(messages.text)
    long_enough = messages[occurs.getnnz(axis=1) >= 10]
    rows = []
    for seed in range(draws):
        chosen = long_enough.groupby("group").sample(size, random_state=seed)
        sets, groups = as_sets(occurs, vectorizer.vocabulary_, chosen.index), list(chosen.group)
        splits = StratifiedKFold(folds, shuffle=True, random_state=seed)
        for name, model, inputs in contenders(list(chosen.text), sets):
            guesses = cross_val_predict(model, inputs, groups, cv=splits)
            rates = precision_recall_fscore_support(
                groups, guesses, average="macro", zero_division=0
            )
            rows.append((name, 100 * accuracy_score(groups, guesses), *rates[:3]))
    scores = pd.DataFrame(rows, columns=["model", "accuracy", "precision", "recall", "F"])
    by_model = scores.groupby("model", sort=False)
    print(by_model.mean().assign(accuracy_error=by_model.accuracy.sem()).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the .jsonl or .jsonl.gz file")
    parser.add_argument("--draws", type=int, default=10, help="samples of messages (10)")
    parser.add_argument("--size", type=int, default=30, help="messages from each group (30)")
    parser.add_argument("--folds", type=int, default=10, help="of cross-validation (10)")
    main(**vars(parser.parse_args()))
