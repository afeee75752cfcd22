"""The example scripts, run as a user runs them."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def digits(tmp_path):
    images, labels = load_digits().images[:600] * 15.9, load_digits().target[:600]
    parts = {"train": np.s_[:500], "test": np.s_[500:]}
    arrays = {f"{part}_images": images[rows] for part, rows in parts.items()}
    arrays |= {f"{part}_labels": labels[rows] for part, rows in parts.items()}
    np.savez(tmp_path / "digits.npz", **arrays)
    return tmp_path / "digits.npz"


def percentages(text):
    return [float(re.search(r"([\d.]+)%", line)[1]) for line in text.splitlines()]


def test_the_digit_examples_run_on_any_images(run, digits):
    assert max(percentages(run("usps_tangent.py", digits))) < 20
    assert percentages(run("binary_mnist.py", digits, "--draws", 1))[0] > 85


def test_tangent_distance_halves_the_error_on_usps(run, data):
    euclidean, one_sided, two_sided = percentages(run("usps_tangent.py", data / "digits/usps.npz"))
    assert euclidean == 5.63
    assert one_sided <= 4.0
    assert two_sided <= 2.8


def test_only_cosine_keeps_a_short_document_with_its_topic(run, tmp_path):
    euclidean, cosine = (
        line[-11:] for line in run("documents.py").splitlines() if line[:3] == "D4 "
    )
    assert (euclidean, cosine) == ("D3 D8 D1 D6", "D3 D1 D5 D2")
    (tmp_path / "counts.csv").write_text("name,a,b\nshort,3,0\nlong,0,4\n")
    assert "5.0" in run("documents.py", tmp_path / "counts.csv")
