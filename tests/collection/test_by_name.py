"""Whatever carries names is matched by them, or refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dasksim
from dasksim import PointSet, from_arrays, metrics
from dasksim.errors import InputError

A, B = np.array([[0.0, 1], [2, 4]]), np.array([[5.0, 7], [6, 9], [1, 1]])
FRAME = pd.DataFrame({"x": [1.0, 2, 3], "id": list("pqr"), "y": [10.0, 20, 40]}, index=[7, 8, 9])
SHEET = pd.DataFrame({"dose": [2, 1, 3]}, index=["b", "a", "c"])
MAKERS = {
    "dict": lambda labels: from_arrays({"a": A, "b": B}, labels=labels),
    "series": lambda labels: from_arrays(pd.Series({"a": A, "b": B}), labels=labels),
    "stack": lambda labels: from_arrays(np.ones((2, 3, 1)), names=["a", "b"], labels=labels),
    "ragged": lambda labels: dasksim.from_ragged(B, {"a": 1, "b": 2}, labels=labels),
    "images": lambda labels: dasksim.from_images({"a": A, "b": B}, labels=labels),
    "later": lambda labels: from_arrays({"a": A, "b": B}).with_labels(labels),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_labels_follow_names(make):
    files = SHEET.rename(index=lambda name: f"tubes/{name.upper()}.fcs")
    each = SHEET["dose"], SHEET["dose"][:2], SHEET["dose"].to_dict(), SHEET["dose"].to_xarray()
    for labels in (SHEET, SHEET[:2], files, SHEET["dose"], *({"dose": dose} for dose in each)):
        sets = make(labels)
        assert (sets.names.tolist(), sets.labels["dose"].tolist()) == (["a", "b"], [1, 2])
    for labels in (SHEET[1:], {"dose": SHEET["dose"][1:]}, {"dose": {"a": 1, "z": 2}}):
        with pytest.raises(InputError, match="has no set 'b'"):
            make(labels)


def test_row_numbers_are_not_names():
    table = pd.DataFrame({"name": [1, 0], "dose": [5, 6]})
    for names, index in ((None, [0, 1]), (None, [9, 4]), ("ab", [1, 0]), ([1, 2], [0, 1])):
        labels = table[["dose"]].set_axis(index)
        sets = from_arrays([A, B], names=names and list(names), labels=labels)
        assert sets.labels["dose"].tolist() == [5, 6]
    together = from_arrays([A, B], names=table["name"], labels={"dose": table["dose"]})
    assert together.labels["dose"].tolist() == [5, 6]
    with pytest.raises(InputError, match="names or mere row numbers"):
        from_arrays({1: A, 0: B}, labels=table[["dose"]])
    named = from_arrays({1: A, 0: B}, labels=table[["dose"]].rename_axis("set"))
    assert named.labels["dose"].tolist() == [6, 5]
    with pytest.raises(InputError, match=r"set_index\('sample'\)"):
        from_arrays({"a": A, "b": B}, labels=SHEET[:2].reset_index(names="sample"))


def test_weights_follow_the_names_of_sets():
    weights = {"b": [1, 2, 3], "a": [4, 5]}
    for given in (weights, pd.Series(weights)):
        for sets in (from_arrays({"a": A, "b": B}, given), from_arrays([A, B], given, ["a", "b"])):
            assert sets.weights.compute().tolist() == [4, 5, 1, 2, 3]
    for wrong in ({"A": [4, 5], "b": None}, {"b": None}):
        with pytest.raises(InputError, match="weights has no set 'a'"):
            from_arrays({"a": A, "b": B}, wrong)
    rows = pd.DataFrame([[1, 2], [3, 4]], ["b", "a"])
    assert from_arrays(np.ones((2, 2, 1)), rows, ["a", "b"])[0].raw_weights.tolist() == [3, 4]


def test_given_names_order_sets_that_have_them():
    assert from_arrays({"a": A, "b": B}, names=["b", "a"]).counts.tolist() == [3, 2]
    assert from_arrays({"a": A, "b": B}, names=["p", "q"]).counts.tolist() == [2, 3]
    counts = pd.Series(list("abb")).value_counts()
    assert dasksim.from_ragged(B, counts, names=["a", "b"]).counts.tolist() == [1, 2]


def test_values_for_points_follow_the_index():
    points, weights = FRAME[["x", "y"]], FRAME["y"][::-1]
    assert PointSet(points, weights).raw_weights.tolist() == [10, 20, 40]
    assert PointSet(points, weights.to_dict()).raw_weights.tolist() == [10, 20, 40]
    assert dasksim.from_ragged(points, [3], weights)[0].raw_weights.tolist() == [10, 20, 40]
    assert PointSet(points, pd.Series([1, 2, 3])).raw_weights.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="has no row 7"):
        PointSet(points, weights.set_axis([8, 9, 10]))
    clusters = pd.Series([0, 0, 1], FRAME.index)
    assert dasksim.cdistance(points, clusters, clusters[::-1]) == 0


def test_columns_select():
    plain = FRAME[["x", "y"]]
    array = xr.DataArray(plain.to_numpy(), {"channel": ["x", "y"]}, ["cell", "channel"])
    forms = FRAME, FRAME.to_records(), array, dd.from_pandas(FRAME, 2)
    made = [PointSet(form, columns=["Y", "x"]) for form in (*forms, PointSet(plain))]
    made += [from_arrays([form], columns=["Y", "x"])[0] for form in (*forms, PointSet(plain))]
    made += [dasksim.from_ragged(form, [3], columns=["Y", "x"])[0] for form in forms]
    made.append(from_arrays(array.expand_dims("set"), columns=["Y", "x"])[0])
    for each in made:
        assert each.columns == ("y", "x")
        assert np.array_equal(np.asarray(each.points), FRAME[["y", "x"]])
    with pytest.raises(InputError, match=r"has no column 'z'.*to rename"):
        PointSet(FRAME, columns=["x", "z"])
    assert PointSet(pd.DataFrame(A), columns=["p", "q"]).columns == ("p", "q")


@pytest.mark.parametrize(
    ("function", "columns"),
    [
        (lambda x: np.arcsinh(x / [5, 150, 5]), "abc"),
        (lambda x: x - x.mean(axis=0), "abc"),
        (lambda x: x / x.sum(axis=1, keepdims=True), "abc"),
        (lambda x: x * [1, 0, 1], "abc"),
        (lambda x: x[:, ::-1], "cba"),
        (lambda x: np.log1p(x[:, [2, 0]]), "ca"),
        (lambda x: x[:, [0, 0, 1]], None),
        (lambda x: x[:, ::-1] / x.sum(axis=1, keepdims=True), None),
        (lambda x: x @ np.tri(3), None),
        (lambda x: np.sort(x, axis=1), None),
        (lambda x: x[:, ::-1] + np.ones((2, 3)), None),
    ],
)
def test_map_keeps_only_the_names_that_are_right(function, columns):
    sets = from_arrays([[[1, 2, 3], [4, 6, 9]]], columns=list("abc"))
    assert sets.map(function)[:1].columns == (columns and tuple(columns))


def test_two_swapped_and_mixed_columns_lose_their_names():
    sets = from_arrays([B], columns=["a", "b"])
    assert sets.map(lambda x: x[:, ::-1] / x.sum(axis=1, keepdims=True)).columns is None


def test_parameters_of_metrics_follow_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)), columns=list("abc"))
    fitted = metrics.Mahalanobis(frame.cov().iloc[[2, 0, 1]], mean=frame.mean()[::-1])
    assert np.array_equal(fitted.covariance, frame.cov())
    assert np.array_equal(fitted.mean, frame.mean())
    assert metrics.WeightedEuclidean({"a": 1, "b": 2}, columns=["b", "a"]).w.tolist() == [2, 1]
    table = pd.DataFrame([[1, 0], [0, 2]], index=["q", "p"], columns=["p", "q"])
    assert metrics.Precomputed(table).table.tolist() == [[0, 2], [1, 0]]


def test_haversine_takes_the_latitude_by_name_or_asks():
    def cost(columns, metric="haversine"):
        rows = [[10, 60], [20, 61]], [[15, 60], [30, 62]]
        a, b = (pd.DataFrame(each, columns=columns) for each in rows)
        return round(dasksim.compare(a, b, metric=metric).kantorovich, 1)

    for columns in ("decimallongitude decimallatitude", "GPSLong GPSLat", "LON_DD b", "a lat2"):
        assert cost(columns.split()) == 409.7
    assert cost(["X", "Y"], "haversine(latitude='Y')") == 409.7
    assert cost(["y", "x"]) == 836.2
    for columns in (["Laenge", "Breite"], ["lat1", "lat2"], ["X", "Y"]):
        with pytest.raises(InputError, match=r"haversine\(latitude='[^X]"):
            cost(columns)
