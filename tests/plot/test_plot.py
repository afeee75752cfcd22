import io
from itertools import combinations

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import dasksim
from dasksim import plot
from dasksim.errors import InputError


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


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
    assert texts(ax.get_yticklabels())[1:4] == ["\\$high_\\$: d", "_low: \\$\\x\\$", "_low: c"]


def test_a_grouped_matrix_names_its_sets_while_they_are_few(rng):
    distances = squareform(pdist(rng.normal(size=(80, 2))))
    few = plot.matrix(distances[:6, :6], by=list("yxyxyy"), order="given")
    assert texts(few.get_yticklabels()) == list("130245")
    assert texts(few.child_axes[-1].get_xticklabels()) == ["x", "y"]
    many = plot.matrix(distances, by=list("xy") * 40)
    assert many.get_yticks().tolist() == [19.5, 59.5]


def test_names_on_a_map_cover_neither_each_other_nor_a_point(rng):
    places = np.repeat(rng.normal(size=(4, 2)), 9, axis=0) + 0.03 * rng.normal(size=(36, 2))
    names = [f"tube {n}" for n in range(36)]
    ax = plot.embedding(pd.DataFrame(squareform(pdist(places)), names, names))
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert sorted(texts(ax.texts)) == sorted(names)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    points = ax.transData.transform(ax.collections[0].get_offsets())
    assert not any(box.count_contains(points) for box in boxes)


def test_a_map_shows_two_labels_and_the_counts(rng):
    labels = {"arm": list("aabb"), "site": list("pqpq")}
    arrays = [rng.normal(size=(n, 2)) for n in (10, 20, 40, 80)]
    result = dasksim.stats.corrected(dasksim.from_arrays(arrays, labels=labels))
    ax = plot.embedding(result, by="arm", shape="site")
    assert texts(ax.get_legend().texts) == ["a", "b", "\nsite", "p", "q", "\npoints", "10", "80"]
    assert sorted(dots.get_sizes().item() for dots in ax.collections) == pytest.approx(
        [16, 40, 64, 88]
    )
    corners = [len(dots.get_paths()[0].vertices) for dots in ax.collections]
    assert corners[0] == corners[2] != corners[1] == corners[3]
    assert not plot.embedding(result, names=False, counts=False).get_legend()


def test_a_test_is_drawn_with_its_outcome(sets):
    test = dasksim.stats.group_test(sets, "kind")
    assert f"p = {test.pvalue:.2g}" in plot.overview(test, by="kind").axes[1].get_title()


def test_distances_below_zero_join_at_zero():
    ax = plot.dendrogram([[0, -0.01, 1], [-0.01, 0, 1], [1, 1, 0]])
    assert [join[1, 0] for join in ax.collections[0].get_segments()] == [0, 1]


def test_a_large_plan_is_drawn_as_mean_moves_without_its_strays(rng):
    a = np.vstack([rng.normal(size=(1100, 2)), [500, 0]])
    ax = plot.transport(a, np.add(a, [3, 1]))
    arrows = ax.collections[0]
    assert 20 < arrows.N < 300
    np.testing.assert_allclose([arrows.U, arrows.V], np.tile([[3], [1]], arrows.N), atol=1e-6)
    assert ax.get_xlim()[1] < 10
    assert texts(ax.texts) == ["4 points out of view"]


@pytest.mark.parametrize("dims", [1, 4])
def test_an_explanation_leads_with_what_differs(rng, dims):
    a, b = (pd.DataFrame(rng.normal(size=(80, dims)), columns=[*"zyxw"][-dims:]) for _ in "ab")
    result = dasksim.explain(a, b.assign(w=b.w + 3))
    bars, left, *_ = plot.explanation(result, names=["before", "after"]).axes
    assert texts(bars.get_yticklabels())[0] == left.get_xlabel() == "w"
    assert sum(bar.get_width() for bar in bars.patches) == pytest.approx(result.cost)


def test_a_notebook_shows_each_figure_once():
    from nbclient import NotebookClient
    from nbformat import v4

    start = "%matplotlib inline\nfrom dasksim import plot\nd = [[0, 1], [1, 0]]\n"
    cells = [f"{start}plot.overview(d)", "figure = plot.overview(d)", "plot.embedding(d)"]
    notebook = NotebookClient(v4.new_notebook(cells=[*map(v4.new_code_cell, cells)])).execute()
    shown = [sum("image/png" in o.get("data", ()) for o in c.outputs) for c in notebook.cells]
    assert shown == [1, 1, 1]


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
    assert sorted(moves) == [[[0, 1], [1, 4]], [[10, 2], [9, 3]]]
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
        (lambda s: plot.dendrogram(dasksim.pairwise(s), by={"b": 1}), "by has no set '.*x"),
        (lambda s: plot.dendrogram([[0]]), "two sets or more"),
        (lambda s: plot.transport([[0, 0]], [[1, 1]], columns=[0, 2]), r"two of \[0, 1\]"),
        (lambda s: plot.embedding(1 - np.eye(11), shape=range(11)), "only 10 shapes"),
        (lambda s: plot.matrix(dasksim.per_coordinate(s)), r"sel\(coordinate=0\)"),
        (lambda s: plot.explanation(s), "expected what dasksim.explain"),
        (lambda s: plot.hyperclusters(s), "holds 5 sets"),
    ],
)
def test_refusals(sets, draw, message):
    with pytest.raises(InputError, match=message):
        draw(sets)
