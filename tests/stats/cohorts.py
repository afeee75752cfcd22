"""Seeded inputs."""

import numpy as np

import dasksim


def cohort():
    """Eighteen sets of 25 points. The oracles' figures in the tests are for these."""
    rng = np.random.default_rng(7)
    labels = {
        "arm": np.array(list("aaabbbcccaabbcabcc")),
        "site": np.array(list("ppppqqpqqqqprrrrrp")),
        "age": np.round(rng.uniform(20, 70, 18), 1),
    }
    shifts = 0.25 * (labels["arm"] == "a") + 0.5 * (labels["site"] == "p") + labels["age"] / 100
    return dasksim.from_arrays([rng.normal(s, size=(25, 3)) for s in shifts], labels=labels)


def one_population(rng, counts, dims=7, **labels):
    return dasksim.from_arrays([rng.normal(size=(n, dims)) for n in counts], labels=labels)
