"""The examples of the measures, run as a user runs them but on small generated data."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.metrics.test_examples import run  # noqa: F401


def figures(name, output):
    return [float(found) for found in re.findall(rf"^{name} +([\d.]+)", output, re.M)]


@pytest.mark.parametrize("pretrained", [False, True])
def test_word_movers(run, rng, tmp_path, pretrained):  # noqa: F811
    topics = {group: [f"{group}{letter}" for letter in "abcdefghijkl"] for group in ("sun", "ice")}
    messages = [
        {"group": group, "split": split, "text": " ".join(rng.choice(words, 6))}
        for group, words in topics.items()
        for split in ["train"] * 20 + ["test"] * 5
    ]
    messages.append({"group": "sun", "split": "test", "text": ""})
    pd.DataFrame(messages).to_json(tmp_path / "news.jsonl", orient="records", lines=True)
    lines = [f"{w} {k * 9} {rng.random()}" for k, ws in enumerate(topics.values()) for w in ws[1:]]
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    options = ["--vectors", tmp_path / "vectors.txt"] * pretrained
    output = run("word_movers.py", tmp_path / "news.jsonl", *options)
    assert figures("1-NN accuracy", output) == [100]


def test_collider_events(run, tmp_path):  # noqa: F811
    """Single particles on both sides of the seam; the last has 10 more of momentum."""
    azimuths, momenta = np.pi + np.array([-0.4, 0, 0.4, 0]), np.array([10, 10, 10, 20])
    p4 = momenta[:, None] * np.c_[np.cos(azimuths), np.sin(azimuths), np.zeros(4), np.ones(4)]
    np.savez(tmp_path / "events.npz", p4=p4, offsets=np.arange(5))
    output = run("collider_events.py", tmp_path / "events.npz")
    assert "most typical  1  4.00" in output
    assert "most unusual  3  10.67" in output


def test_generated_clouds(run, rng, tmp_path):  # noqa: F811
    reference = rng.normal(size=(5, 3)) + 100 * np.arange(4)[:, None, None]
    np.save(tmp_path / "reference.npy", reference)
    np.save(tmp_path / "generated.npy", reference + np.array([0, 3, 4]))
    output = run("generated_clouds.py", tmp_path / "generated.npy", tmp_path / "reference.npy")
    names = "minimum matching distance", "coverage", "1-NN accuracy"
    assert [figures(name, output) for name in names] == [[5], [100], [0]]
    fair, collapsed = figures("coverage", run("generated_clouds.py"))
    assert fair > 2 * collapsed
