import csv
import shlex

import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim.errors import InputError
from dasksim.io.tables.coordinates import choose
from dasksim.io.tables.table import Options
from dasksim.io.tables.typed import matrix_table

N = 200
ROWS = np.arange(N)


def measured(rng):
    return {"CD3": rng.normal(500, 100, N), "CD4": rng.lognormal(5, 0.6, N)}


def ticks(rng, mean):
    return rng.exponential(mean, N).cumsum()


def as_csv(columns, **options):
    return pd.DataFrame(columns).to_csv(index=False, **options)


def advised(read, text, name="points.csv", **options):
    """The columns of the refusal's option, as a shell and the command line would take it."""
    with pytest.raises(InputError, match="--columns") as refusal:
        read(text, name, **options)
    (value,) = shlex.split(str(refusal.value).rpartition("--columns")[2][1:])
    return next(csv.reader([value]))


DOUBTFUL = {
    "a count": lambda rng: ROWS + 1,
    "a count from anywhere": lambda rng: ROWS + 5000,
    "a count down": lambda rng: ROWS[::-1],
    "a count with gaps": lambda rng: rng.integers(1, 5, N).cumsum(),
    "a count that restarts": lambda rng: ROWS % 37,
    "a shuffled count": lambda rng: rng.permutation(N),
    "a count of images": lambda rng: ROWS // 50,
    "a clock": lambda rng: ticks(rng, 0.3),
    "a steady clock": lambda rng: 1.7e9 + ROWS / 4,
    "a clock that pauses": lambda rng: ticks(rng, 1) + 9000 * (ROWS > 185),
    "a clock that wraps": lambda rng: ticks(rng, 3000).round() % 65536,
    "shuffled numbers with gaps": lambda rng: rng.permutation(3 * N)[:N],
    "the file's number": lambda rng: np.full(N, 7),
}


@pytest.mark.parametrize("kind", DOUBTFUL)
def test_a_doubtful_column_is_refused_whatever_its_name(read, rng, kind):
    text = as_csv(measured(rng) | {"Q7": DOUBTFUL[kind](rng)})
    assert advised(read, text) == ["CD3", "CD4"]
    assert read(text, columns=["CD3", "Q7"]).dims == 2


@pytest.mark.parametrize("kind", list(DOUBTFUL)[:-1])
def test_a_cytometer_s_clocks_and_counters_are_left_out(read, rng, kind):
    columns = {"Q7": DOUBTFUL[kind](rng), "FSC-A": np.sort(rng.random(N))} | measured(rng)
    assert read(as_csv(columns)).columns == ("FSC-A", "CD3", "CD4")


@pytest.mark.parametrize(
    ("names", "step", "word"),
    [(["TLSW", "TMSW"], 10, 2**16), (["TLSW", "TMSW"], 5000, 1024), (["Lo", "Hi"], 450, 1024)],
    ids=["the high word stands", "the low word is noise", "unlike names"],
)
def test_a_clock_in_two_words(rng, names, step, word):
    high, low = np.divmod(ticks(rng, step).round() + 3 * word, word)
    events = np.column_stack([low, high, *measured(rng).values()])
    table = matrix_table("tube", events, [*names, "Ki67", "FoxP3"], cytometry=True)
    assert choose(table, Options()).names == ["Ki67", "FoxP3"]


@pytest.mark.parametrize("size", [8, 15, 25])
@pytest.mark.parametrize("kind", ["a count with gaps", "a clock", "a steady clock"])
def test_few_rows_are_enough(read, rng, kind, size):
    frame = pd.DataFrame(measured(rng) | {"Q7": DOUBTFUL[kind](rng)})
    assert advised(read, as_csv(frame[:size])) == ["CD3", "CD4"]


@pytest.mark.parametrize("cytometry", [{}, {"FSC-A": np.sin(ROWS)}], ids=["table", "events"])
@pytest.mark.parametrize(
    ("name", "values"),
    [("Q7", 1.7e9 + np.cos(ROWS)), ("TrackID", ROWS * 7 % 11), ("label", ROWS * 7 % 11)],
)
def test_times_and_identifiers_in_no_order(read, rng, name, values, cytometry):
    text = as_csv(measured(rng) | cytometry | {name: values})
    assert advised(read, text) == ["CD3", "CD4", *cytometry]


def test_a_time_that_a_cytometer_measures_is_not_dropped(read, rng):
    text = as_csv({"FSC-A": rng.random(N), "Decay time": rng.lognormal(0, 0.5, N)})
    assert advised(read, text) == ["FSC-A"]


def test_a_clock_without_a_header(read, rng):
    assert advised(read, as_csv({"t": ticks(rng, 1)} | measured(rng), header=False)) == ["1", "2"]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("name", ["iris", "wine"])
def test_real_measurements_sorted_by_any_column(read, name, header):
    frame = getattr(pytest.importorskip("sklearn.datasets"), f"load_{name}")(as_frame=True).data
    for column in frame:
        assert read(as_csv(frame.sort_values(column), header=header)).dims == frame.shape[1]


def grid(*shape, names=("across", "down", "deep")):
    return dict(zip(names, np.indices(shape).reshape(len(shape), -1), strict=False))


PLAIN = {
    "measurements": measured,
    "counts": lambda rng: {name: rng.poisson(4, N) for name in ("ants", "bees")},
    "an unused channel": lambda rng: measured(rng) | {"CD8": np.zeros(N)},
    "sorted": lambda rng: pd.DataFrame(measured(rng)).sort_values("CD3"),
    "sorted downwards": lambda rng: pd.DataFrame(measured(rng)).sort_values("CD4")[::-1],
    "sorted integers": lambda rng: pd.DataFrame(measured(rng)).round().sort_values("CD3"),
    "sorted shares": lambda rng: {"fat": np.sort(rng.random(N)), "salt": rng.random(N)},
    "a time that is measured": lambda rng: measured(rng) | {"time": rng.lognormal(size=N)},
    "a grid of x and y": lambda rng: grid(20, 10, names="xy"),
    "a grid": lambda rng: grid(5, 6, 7),
    "a grid with heights": lambda rng: grid(20, 10) | {"height": rng.random(N)},
    "a mask": lambda rng: pd.DataFrame(grid(30, 30))[rng.random(900) < 0.5],
    "a survey": lambda rng: {"E": 5e5 + rng.random(N), "N": 4e6 + rng.random(N)},
    "a track": lambda rng: {"lat": ROWS / 99, "lon": rng.random(N)},
    "two vectors": lambda rng: {f"{v}_{a}": rng.random(N) for v in ("acc", "gyro") for a in "xy"},
    "one column": lambda rng: {"value": ROWS},
    "tiny": lambda rng: {"height": [1, 2, 3], "width": [4, 5, 6]},
    "tiny and sorted": lambda rng: {"height": [150, 160, 170, 180], "weight": [51.5, 60, 72, 80]},
    "one row": lambda rng: {"CD3": [1], "CD4": [0.5]},
}


@pytest.mark.parametrize("kind", PLAIN)
def test_plain_tables_need_no_option(read, rng, kind):
    frame = pd.DataFrame(PLAIN[kind](rng))
    assert read(as_csv(frame))[0].points.tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Object,CD3,CD4\n1,0.1,0.2\n2,0.5,0.9\n", ["CD3", "CD4"]),
        ("CD3,CD4,OffsetTime\n10,20,1\n30,40,3\n", ["CD3", "CD4"]),
        ("ImageNumber,Area,Perimeter\n2,40,31\n2,55,28\n", ["Area", "Perimeter"]),
        ("Id,Vg,gain\n0.5,1,3\n0.25,2.5,9\n", ["Vg", "gain"]),
        ("x,y,a,b,r\n1,2,3,4,5\n", ["x", "y"]),
        ("X,Y,Z,Intensity\n1,2,3,4\n", ["X", "Y", "Z"]),
        ("area,centroid_x,centroid_y\n1,2,3\n", ["centroid_x", "centroid_y"]),
        ("0.5 1.5 2.5 200\n1.5 0.5 3.5 90\n", ["0", "1", "2"]),
        ("0.5 1.5 2.5 0.6 0.8 0\n1.5 0.5 3.5 0 0.6 0.8\n", ["0", "1", "2"]),
        ("Area,Area,Perimeter\n1,2,3\n", ["Area (1)", "Area (2)", "Perimeter"]),
        ("//X Y Z Intensity\n2\n1 2 3 4\n5 6 7 8\n", ["X", "Y", "Z"]),
        ("# Time CD3 CD4\n0 5 2\n1 4 7\n", ["CD3", "CD4"]),
        ('"X","len","wid"\n1,1.5,2\n2,3.5,4\n3,5,1.5\n', ["len", "wid"]),
        ('Time;-a, b;it\'s $(x) "q"\n1;5;2\n2;4;7\n', ["-a, b", 'it\'s $(x) "q"']),
    ],
)
def test_the_advised_option_works(read, text, expected):
    assert advised(read, text) == expected
    assert read(text, columns=expected).dims == len(expected)


def test_scans(read, rng):
    assert read("//X Y Z Intensity\n1 2 3 9\n", "a.xyz").columns == ("X", "Y", "Z")
    assert read("E,N,H,Intensity\n1,2,3,9\n", "a.xyz").columns == ("E", "N", "H")
    numbered = as_csv(np.column_stack([ROWS, rng.random((N, 3))]), header=False, sep=" ")
    assert advised(read, numbered, "a.xyz") == ["1", "2", "3"]
    assert advised(read, "101 1.5 2.5 3.5\n105 4.5 2.5 1.5\n", "a.xyz") == ["1", "2", "3"]
    timed = "Time Easting Northing Height\n0.5 1.5 2.5 3.5\n0.7 4.5 2.5 1.5\n"
    assert advised(read, timed, "a.xyz") == ["Easting", "Northing", "Height"]
    assert advised(read, "X Y Elevation\n1.5 2.5 3.5\n", "a.xyz") == ["X", "Y"]
    heights = as_csv(grid(20, 10) | {"z": np.ones(N)}, header=False, sep=" ")
    assert read(heights, "a.txt").dims == 3


def test_a_later_file_is_judged_too(read, rng, tmp_path):
    read(as_csv(measured(rng) | {"well": 0}), "a.csv")
    (tmp_path / "b.csv").write_text(as_csv(measured(rng) | {"well": 1}))
    with pytest.raises(InputError, match=r"b\.csv: column 'well' is the same in every row"):
        dasksim.read(tmp_path)


@pytest.mark.parametrize("size", [3, N], ids=["after tiny files", "after measurements"])
def test_a_clock_in_the_last_of_many_files(rng, tmp_path, size):
    for number in range(12):
        frame = pd.DataFrame(measured(rng) | {"Q7": rng.random(N)})
        (tmp_path / f"{number}.csv").write_text(as_csv(frame[:size]))
    assert dasksim.read(tmp_path).dims == 3
    (tmp_path / "last.csv").write_text(as_csv(measured(rng) | {"Q7": ticks(rng, 1)}))
    with pytest.raises(InputError, match=r"last\.csv: column 'Q7' runs like a clock"):
        dasksim.read(tmp_path)


def test_one_column_beside_x_and_y_may_be_the_weight(read):
    with pytest.raises(InputError, match="--weight=mass"):
        read("x,y,mass\n0,0,1\n0,1,3\n")
    assert read("x,y,mass\n0,0,1\n0,1,3\n", weight="mass")[0].weights.tolist() == [0.25, 0.75]


def test_every_reader_follows_the_rule(rng, tmp_path):
    frame = pd.DataFrame(measured(rng) | {"Q7": ticks(rng, 50)})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx")
    np.savez(tmp_path / "a.npz", **frame)
    pytest.importorskip("anndata").AnnData(frame.rename(index=str)).write_h5ad(tmp_path / "a.h5ad")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"'Q7' runs like a clock.*--columns CD3,CD4$"):
            dasksim.read(path)
    with pytest.raises(InputError, match=r"--columns CD3,CD4$"):
        dasksim.from_dataframe(frame.assign(s="a"), "s")
    np.save(tmp_path / "b.npy", frame.to_numpy())
    assert dasksim.read(tmp_path / "b.npy").dims == 3
