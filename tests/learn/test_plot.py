import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import dasksim
from dasksim import plot
from dasksim.errors import InputError

pytestmark = pytest.mark.usefixtures("close_figures")


@pytest.fixture
def sets():
    arrays = [[0, 1], [7, 9], [0, 2], [8, 9], [0, 3]]
    names, kinds = ["$\\x$", "b", "c", "d", "e"], ["_low", "$high_$", "_low", "$high_$", "_low"]
    return dasksim.from_arrays(arrays, names=names, labels={"kind": kinds})


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_matrix_in_the_order_of_its_dendrogram(sets):
    result = dasksim.pairwise(sets).compute()
    ax = plot.matrix(result)
    names = [name.replace("\\$", "$") for name in texts(ax.get_xticklabels())]
    assert abs(names.index("b") - names.index("d")) == 1
    shown = result.distance.sel(set=names, other=names)
    np.testing.assert_array_equal(ax.images[0].get_array(), shown)
    given = plot.matrix(result.kantorovich, order="given")
    np.testing.assert_array_equal(given.images[0].get_array(), result.kantorovich)


@pytest.mark.parametrize("method", ["average", "complete", "single"])
def test_dendrogram_is_that_of_scipy(rng, method):
    distances = pdist(rng.normal(size=(30, 2)))
    expected = hierarchy.dendrogram(hierarchy.linkage(distances, method), no_plot=True)
    ax = plot.dendrogram(squareform(distances), method=method)
    assert texts(ax.get_yticklabels()) == expected["ivl"]
    joins = np.dstack([expected["dcoord"], (np.array(expected["icoord"]) - 5) / 10])
    drawn = [join.tolist() for join in ax.collections[0].get_segments()]
    np.testing.assert_allclose(sorted(drawn), sorted(joins.tolist()))


def test_a_deep_dendrogram_is_drawn_without_names():
    chain = squareform(pdist(np.arange(1500.0)[:, None] ** 2))
    ax = plot.dendrogram(chain, method="single")
    assert len(ax.collections[0].get_segments()) == 1499
    assert not ax.get_yticklabels()


@pytest.mark.parametrize("names", [["007", "2", "30"], ["p", "q", "r"], [7, 5, 6]])
@pytest.mark.parametrize("container", [dict, pd.Series])
def test_dendrogram_of_a_csv_with_labels_matched_by_name(names, container):
    text = pd.DataFrame([[0, 9, 1], [9, 0, 8], [1, 8, 0]], names, names).to_csv()
    kinds = container({names[1]: "odd", names[2]: "twin", names[0]: "twin", 99: "odd"})
    ax = plot.dendrogram(pd.read_csv(io.StringIO(text), index_col=0), by=kinds)
    assert texts(ax.get_yticklabels()) == [str(names[place]) for place in (1, 0, 2)]
    assert texts(ax.get_legend().texts) == ["odd", "twin"]
    assert [dots.get_offsets()[:, 1].tolist() for dots in ax.collections[1:]] == [[0], [1, 2]]


def test_matrix_of_two_collections_by_label(sets):
    result = dasksim.pairwise(sets, sets[:3])
    ax = plot.matrix(result, by="kind")
    expected = result.distance.values[np.ix_([1, 3, 0, 2, 4], [1, 0, 2])]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert ax.get_yticks().tolist() == [0.5, 3]


def test_any_names_can_be_drawn(sets):
    figure = plot.overview(dasksim.pairwise(sets), by="kind")
    figure.savefig(io.BytesIO(), dpi=20)
    assert texts(figure.axes[1].get_legend().texts) == ["\\$high_\\$", "_low"]


@pytest.mark.parametrize("count", [2, 12, 250])
def test_embedding_recovers_flat_distances(rng, count):
    distances = pdist(rng.normal(size=(count, 2)))
    ax = plot.embedding(squareform(distances), by=np.arange(count) if count > 20 else None)
    np.testing.assert_allclose(pdist(ax.collections[0].get_offsets()), distances, atol=1e-7)


@pytest.mark.parametrize("count", [1, 3])
def test_identical_sets(count):
    left, right = plot.overview(np.zeros((count, count))).axes
    assert not left.images[0].get_array().any()
    assert not np.any(right.collections[0].get_offsets().data)


def test_transport_draws_the_plan():
    a = pd.DataFrame({"x": [0, 10], "y": [0, 0], "z": [1, 2]})
    b = pd.DataFrame({"z": [3, 4], "y": [1, 1], "x": [9, 1]})
    ax = plot.transport(a, b, columns=["x", "z"])
    moves = [segment.tolist() for segment in ax.collections[0].get_segments()]
    assert moves == [[[0, 1], [1, 4]], [[10, 2], [9, 3]]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "z")
    assert plot.transport(a, b).get_xlabel() == "component 1"
    line = plot.transport([0, 1], dasksim.PointSet([2, 3], [1, 0]))
    assert [move[1].tolist() for move in line.collections[0].get_segments()] == [[2, -1]] * 2


def test_hyperclusters_over_a_sample_of_lazy_points(rng, monkeypatch):
    monkeypatch.setattr("dasksim.plot.sets._MOST_POINTS", 100)
    points = rng.normal(size=(400, 2))
    small = dasksim.hypercluster(points, clusters=8)
    behind, clusters = plot.hyperclusters(small, da.from_array(points, chunks=90)).collections
    assert len(behind.get_offsets()) == 100
    np.testing.assert_allclose(clusters.get_offsets(), small[0].points)
    np.testing.assert_allclose(clusters.get_sizes() / clusters.get_sizes().sum(), small[0].weights)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda s: plot.matrix(dasksim.pairwise(s), by="donor"), "no label 'donor'.*kind"),
        (lambda s: plot.matrix(dasksim.pairwise(s), by=[1, 2]), "5 sets but by has shape"),
        (lambda s: plot.matrix(dasksim.pairwise(s), order="tree"), "choose from 'auto'"),
        (lambda s: plot.matrix(dasksim.nearest(s, k=2)), "expected a matrix"),
        (lambda s: plot.matrix(s), "expected a matrix"),
        (lambda s: plot.matrix(da.zeros((10**5, 10**5))), "the limit is"),
        (lambda s: plot.embedding(dasksim.pairwise(s, s[:2])), "compared with itself"),
        (lambda s: plot.embedding([[0, np.nan], [np.nan, 0]]), "some are missing"),
        (lambda s: plot.dendrogram(dasksim.pairwise(s), method="ward"), "choose from average"),
        (lambda s: plot.dendrogram(dasksim.pairwise(s), by={"b": 1}), "no value for set '.*x"),
        (lambda s: plot.dendrogram([[0]]), "two sets or more"),
        (lambda s: plot.transport([[0, 0]], [[1, 1]], columns=[0, 2]), r"two of \[0, 1\]"),
        (lambda s: plot.hyperclusters(s), "holds 5 sets"),
    ],
)
def test_refusals(sets, draw, message):
    with pytest.raises(InputError, match=message):
        draw(sets)
