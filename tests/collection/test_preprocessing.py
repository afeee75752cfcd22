import pickle

import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds
from tests.io.fcs_files import write_fcs

COLUMNS = ["FSC-A", "CD3", "HLA DR"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tubes(rng):
    """Three tubes; and the first again, with its markers on each other's channels."""
    events = {name: np.float32(rng.random((60, 3)) * 1000) for name in "abc"}
    for name, values in events.items():
        write_fcs(f"tubes/{name}.fcs", values, ["FSC-A", "B1", "R1"], ["", "CD3", "CD4"])
    write_fcs("again.fcs", events["a"][:, [2, 1, 0]], ["B1", "R1", "FSC-A"], ["cd4", "CD3", ""])
    return events


def test_markers_are_matched_everywhere(tubes):
    sets, again = dasksim.read("tubes"), dasksim.read("again.fcs")
    assert (sets.columns, sets.markers) == (("FSC-A", "B1", "R1"), ("", "CD3", "CD4"))
    assert_holds(dasksim.read(["tubes/a.fcs", "again.fcs"]), [tubes["a"]] * 2)
    stored = sets.to_zarr("sets.zarr")
    assert "'B1 (CD3)'" in repr(stored)
    for known in (stored, stored[:2], stored.map(lambda x: x[:, ::-1])):
        assert dasksim.distance(again, known[0]) == dasksim.distance(next(iter(known)), again) == 0
        assert dasksim.pairwise(again, known).distance.values[0, 0] == 0
    assert_holds(again.to_zarr("sets.zarr", append=True)[3:], [tubes["a"]])


def test_another_marker_on_a_channel_is_refused_unless_the_channel_is_named(tubes):
    write_fcs("other.fcs", tubes["a"], ["FSC-A", "B1", "R1"], ["", "CD3", "CD8"])
    write_fcs("bare.fcs", tubes["a"], ["FSC-A", "B1", "R1"])
    for call in (
        lambda: dasksim.read(["bare.fcs", "tubes/a.fcs", "other.fcs"]),
        lambda: dasksim.pairwise(dasksim.read("tubes"), dasksim.read("other.fcs")),
    ):
        with pytest.raises(InputError, match=r"'R1' is 'CD8' in .* but 'CD4' in"):
            call()
    both = dasksim.read(["tubes/a.fcs", "other.fcs"], columns=["B1", "R1"])
    assert both.markers == ("CD3", "")
    assert_holds(both, [tubes["a"][:, 1:]] * 2)


RECIPES = {
    "arcsinh": lambda sets: sets.arcsinh(150),
    "each channel": lambda sets: sets.arcsinh({"B1": 5, "FSC-A": None}, default=150),
    "gate": lambda sets: sets.where("B1 > 300").select_columns(["CD4", "FSC-A"]),
    "linear": lambda sets: sets.normalize("linear"),
    "rank": lambda sets: sets.subsample(20, seed=3).normalize("rank"),
    "moments": lambda sets: sets.select_columns(["CD4"]).arcsinh(5).normalize("mean-variance"),
    "by set": lambda sets: sets.normalize("rank", scope="set"),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_store_repeats_its_treatment_and_refuses_sets_without_it(tubes, recipe):
    stored = RECIPES[recipe](dasksim.read("tubes")).to_zarr("sets.zarr")
    raw = dasksim.read("again.fcs")
    for call in (
        lambda: dasksim.nearest(raw, stored, k=1),
        lambda: dasksim.pairwise(stored, raw),
        lambda: dasksim.distance(raw, stored[0]),
        lambda: raw.to_zarr("sets.zarr", append=True),
    ):
        with pytest.raises(InputError, match=r"prepared_like|one side only"):
            call()
    treated = pickle.loads(pickle.dumps(raw.prepared_like(stored)))
    assert dasksim.distance(treated, stored[0]) == 0
    grown = treated.to_zarr("sets.zarr", append=True)
    np.testing.assert_array_equal(grown.sel("again").points, stored.sel("a").points)
    assert str(grown.preprocessing) == str(stored.preprocessing)


def test_what_may_be_compared(tubes):
    sets, again = dasksim.read("tubes"), dasksim.read("again.fcs")
    stored = sets.arcsinh(150).to_zarr("sets.zarr")
    for a, b in [
        (stored, again.arcsinh({"CD3": 150.0}, default=150)),
        (stored, again.map(lambda x: np.arcsinh(x / 150))),
        (stored, [np.arcsinh(np.float64(tubes["a"]) / 150)]),
        (sets, sets.map(lambda x: x + 0)),
        (sets.where("CD3 > 0"), sets.where("CD4 > 0").subsample(99)),
        (normal := sets.normalize("rank"), normal[:1]),
    ]:
        assert dasksim.pairwise(a, b).distance.values[0, 0] == 0
    for a, b in [
        (stored, again.arcsinh(5)),
        (sets.normalize("linear"), again.normalize("linear")),
        (sets.map(np.sqrt).to_zarr("roots.zarr"), again),
        (dasksim.hypercluster(stored, clusters=5), again),
    ]:
        with pytest.raises(InputError, match="not treated alike"):
            dasksim.pairwise(a, b)
    with pytest.raises(InputError, match="went through map"):
        again.prepared_like(dasksim.open_zarr("roots.zarr"))


def test_files_that_were_treated_elsewhere(tubes):
    stored = dasksim.read("tubes").arcsinh(150).to_zarr("sets.zarr")
    pd.DataFrame(stored[0].points, columns=["FSC-A", "CD3", "CD4"]).to_csv("done.csv", index=False)
    declared = dasksim.read("done.csv").prepared_like(stored, apply=False)
    assert dasksim.distance(declared.to_zarr("sets.zarr", append=True)[-1], stored[0]) == 0


def test_a_store_without_a_record_takes_anything(tubes):
    stored = dasksim.from_arrays([np.arcsinh(np.float64(tubes["a"]) / 5)]).to_zarr("sets.zarr")
    assert not stored.preprocessing.is_known
    assert dasksim.distance(dasksim.read("tubes/a.fcs").arcsinh(5), stored) == 0


def test_arcsinh_and_select_columns():
    x = np.array([[900, 150, -500], [0, 3, 4]])
    sets = dasksim.from_arrays([x], columns=COLUMNS)
    found = sets.arcsinh({"fsc-a": None, "CD3": 5}, default=150).select_columns(COLUMNS[::-1])
    assert_holds(found, [np.c_[np.arcsinh(x[:, :0:-1] / [150, 5]), x[:, 0]]])
    assert_holds(dasksim.from_arrays([x]).select_columns([2, 0]), [x[:, [2, 0]]])
    for call, message in [
        (lambda: sets.arcsinh({"CD3": 5}), "no cofactor is given for 'FSC-A', 'HLA DR'"),
        (lambda: sets.arcsinh({"CD33": 5}, default=1), "is it 'CD3'"),
        (lambda: sets.arcsinh(0), "positive number"),
        (lambda: sets.arcsinh(np.nan), "positive number"),
        (lambda: sets.select_columns(["CD3", "CD3"]), "duplicate"),
        (lambda: sets.select_columns([]), "at least one"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("condition", "truth"),
    [
        ("CD3>4", lambda f, c, h: c > 4),
        ("2 < fsc-a <= 7e0 AND HLA DR != 3", lambda f, c, h: (f > 2) & (f <= 7) & (h != 3)),
        ("CD3 > 7 or not CD3 > 2 and FSC-A > -1.5", lambda f, c, h: (c > 7) | (c <= 2)),
        (
            "~(`HLA DR` == 1 | 'CD3' < FSC-A) & CD3 >= 1",
            lambda f, c, h: (h != 1) & (c >= f) & (c > 0),
        ),
    ],
)
def test_conditions(rng, condition, truth):
    x = rng.integers(10, size=(200, 3), dtype=np.uint8)
    assert_holds(dasksim.from_arrays([x], columns=COLUMNS).where(condition), [x[truth(*x.T)]])


@pytest.mark.parametrize(
    "condition",
    ["", "CD3", "CD3 >", "1 < 2", "(CD3 > 1", "CD3 > 1)", "CD9 > 1", "CD3 + 1 > 2", "CD3 > 1,5",
     "CD3 > nan", "CD3 > 1 and", "(" * 999 + "CD3 > 1", "len('a') > 0", 5],
    ids=lambda text: str(text)[:20],
)  # fmt: skip
def test_bad_conditions(condition):
    with pytest.raises(InputError, match=r"condition|no column"):
        dasksim.from_arrays([[[1, 2, 3]]], columns=COLUMNS).where(condition)


def test_sets_that_keep_nothing():
    sets = dasksim.from_arrays({"a": [1, 5], "b": [2], "c": [1, 9]}, [[1, 1], [1], [1, 0]])
    with pytest.raises(InputError, match="in 2 sets: 'b', 'c'"):
        sets.where("'0' > 2")
    assert_holds(sets.where("'0' > 2", drop_empty=True), [[[5]]])


@pytest.mark.parametrize(("seed", "stored"), [(0, True), (1, False), (2, False)])
def test_gates_and_pools_agree_with_numpy_however_sets_are_cut(seed, stored, monkeypatch):
    monkeypatch.setattr("dasksim.core.digests.SPAN_BYTES", 48)  # 32 rows a piece
    rng = np.random.default_rng(seed)
    arrays = [rng.random((n, 3)) for n in rng.choice([2, 9, 32, 33, 150], 12)]
    for x in arrays:
        x[-1, 1], x[40:100, 1] = 1, 0
    donors = rng.choice(list("zyx"), 12)
    labels = {"donor": donors, "age": [ord(donor) for donor in donors], "tube": range(12)}
    sets = dasksim.from_arrays(arrays, [x[:, 0] for x in arrays], labels=labels, columns=COLUMNS)
    sets = sets.to_zarr("sets.zarr") if stored else sets
    kept = [x[x[:, 1] > 0.3] for x in arrays]
    names = list(dict.fromkeys(donors))
    pools = [np.concatenate([kept[i] for i in np.flatnonzero(donors == name)]) for name in names]
    gated = sets.where("CD3 > 0.3")
    assert_holds(gated, kept, [x[:, 0] for x in kept])
    for pooled in (
        gated.pool("donor"),
        sets.pool("Donor").where("CD3 > 0.3"),
    ):
        assert (pooled.names.tolist(), set(pooled.labels)) == (names, {"donor", "age"})
        assert_holds(pooled, pools, [x[:, 0] for x in pools])
        np.testing.assert_array_equal(pooled.source.block([1, 0]).points, np.vstack(pools[1::-1]))


def test_a_pool_needs_a_label_for_every_set():
    with pytest.raises(InputError, match="missing for 'b'"):
        dasksim.from_arrays({"a": [1], "b": [2]}, labels={"dose": [1, np.nan]}).pool("dose")


def test_every_step_runs_on_a_cluster(client, tubes):
    sets = dasksim.read("tubes").with_labels({"donor": list("ppq")}).to_zarr("sets.zarr")
    found = sets.where("CD3 > 200").select_columns(["CD4"]).arcsinh(5).pool("donor")
    a, b, c = (np.arcsinh(np.float64(x[x[:, 1] > 200, 2]) / 5) for x in tubes.values())
    expected = dasksim.distance(np.r_[a, b], c)
    assert dasksim.pairwise(found).distance.values[0, 1] == pytest.approx(expected, abs=1e-12)


def test_a_fitted_metric_follows_the_markers(tubes):
    sets = dasksim.read("tubes").arcsinh({"CD3": 5}, default=None)
    again = dasksim.read("again.fcs").arcsinh({"CD3": 5}, default=None)
    metric = dasksim.metrics.Standardized.fit(sets)
    expected = dasksim.distance(sets[0], sets[1], metric=metric)
    assert dasksim.distance(again, sets[1], metric=metric) == pytest.approx(expected, abs=1e-12)
