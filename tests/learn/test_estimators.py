import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dasksim
from dasksim import learn, metrics
from dasksim.errors import InputError
from dasksim.learn import DistanceTransformer, KernelTransformer, NeighborsClassifier, memory
from tests.learn.helpers import blobs, matrix


@pytest.fixture(autouse=True)
def empty_memory():
    learn.forget()


@pytest.fixture
def task(rng):
    classes = np.arange(30) % 2
    return [rng.normal(size=(rng.integers(5, 15), 2)) * (1 + c) for c in classes], classes


@pytest.fixture
def solved(monkeypatch):
    """The pairs of different sets that are solved, as pairs of digests."""
    pairs, solve = [], memory.pairwise_now

    def recording(sets, others, *args, **options):
        rows = sets.source.digests()
        for i, row in enumerate(rows):
            columns = rows[i + 1 :] if others is None else others.source.digests()
            pairs.extend(frozenset((row, column)) for column in columns)
        return solve(sets, others, *args, **options)

    monkeypatch.setattr(memory, "pairwise_now", recording)
    return pairs


MODELS = {
    "kernel": (make_pipeline(KernelTransformer(), SVC(kernel="precomputed")), {"svc__C": [1, 9]}),
    "distance": (
        make_pipeline(DistanceTransformer(), KNeighborsClassifier(metric="precomputed")),
        {"kneighborsclassifier__n_neighbors": [1, 3]},
    ),
    "neighbors": (NeighborsClassifier(), {"n_neighbors": [1, 3], "weights": ["distance"]}),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("container", [list, dasksim.from_arrays])
def test_a_nested_search_solves_each_pair_once(task, solved, name, container):
    sets, classes = container(task[0]), task[1]
    search = GridSearchCV(*MODELS[name], cv=2, error_score="raise")
    splits = ShuffleSplit(3, test_size=0.3, random_state=0)
    assert cross_val_score(search, sets, classes, cv=splits, error_score="raise").mean() > 0.6
    assert len(solved) == len(set(solved)) > 200


def test_cross_validation_equals_that_of_the_precomputed_kernel(task):
    found = cross_val_score(MODELS["kernel"][0], *task, scoring="roc_auc")
    kernel = 1 - matrix(task[0])
    expected = cross_val_score(SVC(kernel="precomputed"), kernel, task[1], scoring="roc_auc")
    np.testing.assert_allclose(found, expected)


def slanted(x, y):
    return np.abs(2 * x[:, None] - y).sum(axis=2)


@pytest.mark.parametrize(
    "metric",
    ["euclidean", metrics.Custom(slanted, vectorized=True)],
    ids=lambda metric: str(metric)[:30],
)
def test_any_history_gives_the_right_matrix(rng, metric):
    sets = [each.points for each in blobs(rng, 14)]
    whole = matrix(sets, metric=metric)
    for _ in range(12):
        rows, columns = (rng.integers(0, 14, rng.integers(1, 9)) for _ in range(2))
        model = DistanceTransformer(metric=metric).fit([sets[i] for i in columns])
        found = model.transform([sets[i] for i in rows])
        np.testing.assert_allclose(found, whole[np.ix_(rows, columns)], atol=1e-12)
        found[:] = 7  # a caller's changes must not reach the memory


def test_memory_tells_settings_and_changed_points_apart(task):
    sets = task[0][:4]
    for options in {}, {"metric": "cityblock"}, {"measure": "hausdorff"}, {}:
        found = DistanceTransformer(**options).fit_transform(sets)
        np.testing.assert_allclose(found, matrix(sets, **options), atol=1e-12)
        np.testing.assert_array_equal(found, found.T)
        sets[0] += 1


def test_memory_is_bounded(task, monkeypatch):
    monkeypatch.setattr(memory, "_MOST_BYTES", 3000)
    for sets in task[0][:6], task[0][6:12], task[0][12:18], task[0]:
        np.testing.assert_allclose(DistanceTransformer().fit_transform(sets), matrix(sets))
        assert 0 < sum(record.nbytes for record in memory._records) <= 3000


@pytest.mark.parametrize(("share", "copies"), [(1e9, 2), (0, 1)])
def test_a_matrix_is_held_once_and_remembered_if_there_is_room(rng, monkeypatch, share, copies):
    sets, ready = rng.normal(size=(1000, 1, 1)), []
    monkeypatch.setattr(memory, "_FEW_BYTES", 2**18)
    monkeypatch.setattr(memory, "_share_of_memory", lambda: share)
    solved = dasksim.pairwise(sets, measure="hausdorff").compute()

    def solve(*_, **__):
        ready.append(True)
        return solved

    monkeypatch.setattr(memory, "pairwise_now", solve)
    found = DistanceTransformer(measure="hausdorff").fit_transform(sets)
    np.testing.assert_array_equal(found, cdist(sets[:, 0], sets[:, 0]))
    assert np.shares_memory(found, solved.distance) == (copies == 1)
    assert (len(ready), len(memory._records)) == (1, copies - 1)


def test_a_function_that_is_defined_again_is_not_taken_for_the_old_one(task, solved):
    for power in 1, 2:
        metric = metrics.Custom(lambda x, y, p=power: cdist(x, y) ** p, key="same", vectorized=True)
        model, expected = DistanceTransformer(metric=metric), matrix(task[0][:4], metric=metric)
        for _ in range(2):
            np.testing.assert_allclose(clone(model).fit_transform(task[0][:4]), expected)
    assert len(solved) == 2 * 6


def test_columns_are_matched_by_name(task):
    frames = [pd.DataFrame(points, columns=["x", "y"]) for points in task[0][:5]]
    model = DistanceTransformer().fit(frames)
    np.testing.assert_allclose(model.transform([f[["y", "x"]] for f in frames]), matrix(frames))
    with pytest.raises(InputError, match="X has 3 coordinates but the training data has 2"):
        model.transform([np.ones((2, 3))])


def test_a_metric_is_fitted_on_the_training_sets_only(task):
    train, test = task[0][:5], [100 * task[0][5]]
    fitted = metrics.Standardized.fit(np.concatenate(train))
    found = DistanceTransformer(metric="seuclidean").fit(train).transform(test)
    np.testing.assert_allclose(found, matrix(test, train, metric=fitted))


@pytest.mark.parametrize(("repair", "mend"), [("clip", lambda v: v.clip(0)), ("flip", np.abs)])
def test_repair_is_one_map_for_training_and_test_rows(rng, repair, mend):
    sets = list(rng.normal(size=(80, 2, 2)))
    train, test = sets[:70], sets[70:]
    values, vectors = np.linalg.eigh(1 - matrix(train))
    assert values[0] < -0.01
    model = KernelTransformer(repair=repair)
    repaired = model.fit_transform(train)
    np.testing.assert_allclose(repaired, vectors * mend(values) @ vectors.T, atol=1e-9)
    np.testing.assert_allclose(model.negative_eigenvalues_, values[values < -1e-10])
    np.testing.assert_allclose(model.transform(train[3:4]), repaired[3:4], atol=1e-12)
    expected = (1 - matrix(test, train)) @ (vectors * (mend(values) / values)) @ vectors.T
    np.testing.assert_allclose(model.transform(test), expected, atol=1e-8)


def test_repair_leaves_a_definite_kernel_alone(task):
    found = KernelTransformer(repair="clip").fit_transform(task[0][:6])
    np.testing.assert_array_equal(found, 1 - matrix(task[0][:6]))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("seconds", [0, np.inf], ids=["search", "matrix"])
def test_classifier_votes_as_scikit_learn_does(task, monkeypatch, weights, seconds):
    monkeypatch.setattr("dasksim.learn.neighbors._MATRIX_SECONDS", seconds)
    train, test, classes = task[0][:20], task[0][18:], np.array(list("abc") * 7)[:20]
    for k in 4, 2, 20:
        ours = NeighborsClassifier(k, weights=weights).fit(train, classes)
        theirs = KNeighborsClassifier(k, weights=weights, metric="precomputed")
        theirs.fit(matrix(train), classes)
        distances = matrix(test, train)
        np.testing.assert_allclose(ours.predict_proba(test), theirs.predict_proba(distances))
        np.testing.assert_array_equal(ours.predict(test), theirs.predict(distances))
    assert len(memory._records) == (2 if seconds == 0 else 3)


@pytest.mark.parametrize("name", MODELS)
def test_clone_and_pickle(task, name):
    model = clone(MODELS[name][0])
    with pytest.raises(NotFittedError):
        model.predict(task[0])
    expected = model.fit(*task).predict(task[0][:5])
    learn.forget()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(task[0][:5]), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KernelTransformer(repair="shift"), "choose from None"),
        (KernelTransformer(measure="hausdorff"), "no upper limit"),
        (KernelTransformer(repair="clip", metric=lambda x, y: 1.0), "only a symmetric"),
        (NeighborsClassifier(31), "n_neighbors is 31, but each set has only 30"),
        (NeighborsClassifier(weights="rank"), "'uniform' or 'distance'"),
    ],
)
def test_refusals(task, model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*task)


def test_graph_is_that_of_scikit_learn(task):
    train, test = task[0][:20], task[0][20:]
    theirs = KNeighborsTransformer(n_neighbors=3, metric="precomputed").fit(matrix(train))
    for near, distances in (
        (dasksim.nearest(train, k=3), matrix(train)),
        (dasksim.nearest(test, train, k=4), matrix(test, train)),
    ):
        found, expected = learn.neighbors_graph(near), theirs.transform(distances)
        assert found.shape == expected.shape
        for part in "data", "indices", "indptr":
            np.testing.assert_array_equal(getattr(found, part), getattr(expected, part))


@pytest.mark.parametrize("k", [3, 70])
def test_each_row_of_a_graph_is_in_order_and_starts_with_itself(rng, k):
    sets = np.tile(rng.normal(size=(40, 3, 2)), (2, 1, 1))
    graph = learn.neighbors_graph(dasksim.nearest(sets, k=k), symmetric=True)
    assert graph.indices[graph.indptr[:-1]].tolist() == list(range(80))
    assert all((np.diff(row) >= 0).all() for row in np.split(graph.data, graph.indptr[1:-1]))
    links = graph.tocoo()
    np.testing.assert_allclose(links.data, matrix(sets)[links.row, links.col], atol=1e-12)


def test_symmetric_graph_keeps_duplicates_linked(task):
    near = dasksim.nearest(task[0] + task[0][:1], k=2).compute()
    graph = learn.neighbors_graph(near, symmetric=True)
    one_way = learn.neighbors_graph(near).toarray()
    clusters = DBSCAN(1e-9, min_samples=2, metric="precomputed").fit_predict(graph)
    assert np.flatnonzero(clusters == 0).tolist() == [0, 30]
    np.testing.assert_array_equal(graph.toarray(), np.maximum(one_way, one_way.T))
    with pytest.raises(InputError, match="only 3 of the 31 rows"):
        learn.neighbors_graph(near.isel(set=slice(3)))
    with pytest.raises(InputError, match="original order"):
        learn.neighbors_graph(near.isel(set=slice(None, None, -1)))
    with pytest.raises(InputError, match="masked"):
        learn.neighbors_graph(near.where(near.distance > 0))
    with pytest.raises(InputError, match="takes the Dataset"):
        learn.neighbors_graph(dasksim.pairwise(task[0]))
