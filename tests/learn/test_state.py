"""An estimator serves no distance of an old metric, and its pickle stands alone."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import dasksim
from dasksim.learn import DistanceTransformer, NeighborsClassifier, forget
from dasksim.metrics import Custom

SCALES = np.ones(2)


def by_global(x, y):
    return cdist(x * SCALES, y * SCALES)


class Scaled:
    def __init__(self, scales):
        self.scales = scales

    def __call__(self, x, y):
        return cdist(x * self.scales, y * self.scales)


@pytest.mark.parametrize("key", [None, "scaled"])
@pytest.mark.parametrize("kind", ["closure", "global", "object", "method"])
def test_a_change_in_what_the_metric_refers_to_is_seen(rng, monkeypatch, kind, key):
    monkeypatch.setattr("dasksim.learn.neighbors._MATRIX_SECONDS", -1)
    sets, scales = rng.normal(size=(5, 4, 2)), np.ones(2)
    monkeypatch.setitem(globals(), "SCALES", scales)
    function = {
        "closure": lambda x, y: cdist(x * scales, y * scales),
        "global": by_global,
        "object": Scaled(scales),
        "method": Scaled(scales).__call__,
    }[kind]
    metric = Custom(function, key=key, vectorized=True)
    model = DistanceTransformer(metric=metric).fit(sets)
    search = NeighborsClassifier(5, metric=metric).fit(sets, list("aabbc"))
    for scales[0] in 1, 9:
        expected = dasksim.pairwise(sets * scales).distance.values
        np.testing.assert_allclose(model.transform(sets), expected, atol=1e-12)
        np.testing.assert_allclose(search.kneighbors(sets)[0], np.sort(expected), atol=1e-12)


def test_a_pickle_holds_the_training_sets_and_nothing_of_their_origin(rng, tmp_path):
    frames = [pd.DataFrame(rng.normal(size=(6, 2)), columns=["x", "y"]) for _ in range(5)]
    dasksim.from_arrays(frames).to_zarr(tmp_path / "sets.zarr")
    options = {"secret": "not-for-the-pickle"}
    stored = dasksim.open_zarr(f"local://{tmp_path}/sets.zarr", storage_options=options)
    held_out = dasksim.from_arrays(frames)[:4]
    queries = [frame[["y", "x"]] for frame in frames]
    expected = dasksim.pairwise(frames).distance.values
    pickles = [pickle.dumps(DistanceTransformer().fit(sets)) for sets in (stored, held_out)]
    shutil.rmtree(tmp_path / "sets.zarr")
    assert b"not-for-the-pickle" not in pickles[0]
    assert b"sets.zarr" not in pickles[0]
    assert frames[4].values[0, :1].tobytes() not in pickles[1]
    for saved, count in zip(pickles, (5, 4), strict=True):
        forget()
        found = pickle.loads(saved).transform(queries)
        np.testing.assert_allclose(found, expected[:, :count], atol=1e-12)


def test_a_pickle_of_hyperclustered_sets_keeps_their_summaries(rng):
    small = dasksim.hypercluster(rng.normal(size=(3, 200, 2)), clusters=8)
    model = DistanceTransformer().fit(small)
    expected = model.transform(small)
    forget()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).transform(small), expected)
