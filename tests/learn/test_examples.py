"""The paper's experiments, run as a user runs them but on small generated data."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("close_figures")


def figure_after(name, output):
    return float(re.search(rf"^{re.escape(name)} +([-\d.]+)", output, re.M)[1])


def test_text(run, rng, tmp_path):
    topics = {"a": ["god", "christian", "atheists"], "m": ["doctor", "medical", "say"]}
    messages = [
        {"group": group, "text": " ".join([*words, *rng.choice(own, 14, replace=False)])}
        for group, words in topics.items()
        for own in [[f"{group}x{letter}" for letter in "abcdefghijklmnopqrst"]] * 25
    ]
    pd.DataFrame(messages).to_json(tmp_path / "news.jsonl", orient="records", lines=True)
    output = run("text_pmi.py", tmp_path / "news.jsonl", "--draws", 1, "--size", 6, "--folds", 2)
    assert figure_after("1 - d_S: SVM", output) == figure_after("d_S: 1-NN", output) == 100


def test_eth80(run, rng, tmp_path):
    labels = np.arange(6) % 2
    points = rng.integers(1, 200, (2, 4, 16))[labels] + rng.integers(5, size=(6, 4, 16))
    grid = np.indices((2, 2)).reshape(2, -1).T
    np.savez(tmp_path / "eth.npz", points=points, labels=labels, groups=np.arange(6), grid_xy=grid)
    output = run("eth80.py", tmp_path / "eth.npz", "--variants")
    assert figure_after("1 - d_S: SVM, variant chosen in each fold", output) == 100


def test_synthetic_bags(run, tmp_path):
    picture = tmp_path / "bags.png"
    output = run("synthetic_bags.py", "--seeds", 1, "--folds", 2, "--picture", picture)
    assert (
        figure_after("1 - d_S: SVM", output) > 65 > figure_after("means and variances: SVM", output)
    )
    assert plt.imread(picture).std() > 0


def test_vowels(run, rng, tmp_path):
    vowels = np.arange(150) % 3
    formants = np.array([[300, 2300], [400, 2000], [700, 1100]])[vowels]
    table = pd.DataFrame(formants * rng.lognormal(0, 0.02, (150, 2)), columns=["f1", "f2"])
    table.assign(vowel=vowels, type=np.repeat(list("mwc"), 50)).to_csv(tmp_path / "vowels.csv")
    output = run("vowels.py", tmp_path / "vowels.csv", "--picture", tmp_path / "vowels.png")
    near, far = (figure_after(f"20% to the {end} vowel", output) for end in ("nearest", "farthest"))
    assert 0 == figure_after("k-means", output) < near < far


def test_overlap_figures(run, tmp_path):
    assert len(run("overlap_figures.py", tmp_path).splitlines()) == 7
    assert len(list(tmp_path.glob("*.png"))) == 3
