import gzip

import numpy as np
import pandas as pd
import pytest

import dasksim
from dasksim.errors import InputError

POINTS = [[1.5, -2.25], [1200.125, 0.5], [3.0, 4.0]]
CLEAN = "x,y\n1.5,-2.25\n1200.125,0.5\n3,4\n"
BODY = CLEAN.removeprefix("x,y\n")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


WITH_HEADER = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  " + CLEAN.replace(",", "    ").replace("\n", " \n "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "title": "Cells, as measured in March 2020\n\n" + CLEAN,
    "padded title": "Cells;\n;\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# made by a script\n" + CLEAN.replace("\n3", "\n# a remark\n3"),
    "savetxt": "# " + CLEAN,
    "savetxt with spaces": "# " + CLEAN.replace(",", " "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "x,y\n" + BODY.replace("\n", ",\n"),
    "plus signs": CLEAN.replace("\n1", "\n+1").replace("0.5", ".5"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "thousands": CLEAN.replace("1200.125", '"1,200.125"'),
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\N{NO-BREAK SPACE}200"),
    "write.csv": '"","x","y"\n"1",1.5,-2.25\n"2",1200.125,0.5\n"3",3,4\n',
    "write.table": '"x" "y"\n"4" 1.5 -2.25\n"2" 1200.125 0.5\n"9" 3 4\n',
    "write.table with names": '"x" "y"\n"c 1" 1.5 -2.25\n"c 2" 1200.125 0.5\n"c3" 3 4\n',
    "write.table unquoted": "x\ty\n1\t1.5\t-2.25\n2\t1200.125\t0.5\n3\t3\t4\n",
    "saved index": pd.DataFrame(POINTS, columns=["x", "y"]).to_csv(),
    "index saved twice": ",Unnamed: 0,x,y\n0,0,1.5,-2.25\n1,1,1200.125,0.5\n2,2,3,4\n",
    "text and ids": 'cell_id,x,note,y\n7,1.5,"a, b",-2.25\n8,1200.125,"c\nd",0.5\n9,3,,4\n',
}
WITHOUT_HEADER = {
    "commas": BODY,
    "spaces": BODY.replace(",", " ").replace("\n", " \n"),
    "title": "Scan of a bunny\n" + BODY.replace(",", " "),
    "comment": "# my scan\n" + BODY.replace(",", " "),
    "decimal commas": EUROPEAN.removeprefix("x;y\n"),
    "numbered by pandas": pd.DataFrame(POINTS).to_csv(),
}


@pytest.mark.parametrize("form", WITH_HEADER)
@pytest.mark.parametrize("columns", [None, ["X", "y"]], ids=str)
def test_files_as_people_save_them(read, form, columns):
    sets = read(WITH_HEADER[form], columns=columns)
    assert sets[0].points.tolist() == POINTS
    assert list(sets.columns) == (columns or ["x", "y"])


@pytest.mark.parametrize("form", WITHOUT_HEADER)
def test_files_without_names(read, form):
    sets = read(WITHOUT_HEADER[form])
    assert sets[0].points.tolist() == POINTS
    assert sets.columns is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1.5\n2\n", [[1.5], [2]]),
        ("1.5\n2\n", [[1.5], [2]]),
        ("0,1\n2,3\n", [[0, 1], [2, 3]]),
        ("0,1\n2,3\n4,5\n6,7\n8,9\n10,11\n", np.arange(12).reshape(6, 2).tolist()),
        ("x;y\n1,234;5,678\n", [[1.234, 5.678]]),
        ("x,y,z,nx,ny,nz,red,green,blue\n1,2,3,0,0,1,9,9,9\n", [[1, 2, 3]]),
        ("x  ,y\n1  ,25\n30 ,4\n", [[1, 25], [30, 4]]),
        ("Run 7\n\np ,q\n5 ,5\n7 ,6\n", [[5, 5], [7, 6]]),
        ("Made by: me\nOn day: one\n\nsite\tlen\na b c\t4.5\n", [[4.5]]),
        ("x y\n1,5 2,5\n", [[1.5, 2.5]]),
        ("note,x\na;b,1\nc;d,2\n", [[1], [2]]),
        ('x,y\n"1,200","1,000,000"\n', [[1200, 1e6]]),
        ("red,green,blue\n1,2,3\n", [[1, 2, 3]]),
        ("alpha,NO,time\n1,2,3\n", [[1, 2, 3]]),
        ("FSC-A,CD3,Time\n1,2,3\n", [[1, 2]]),
    ],
)
def test_default_columns(read, text, expected):
    assert read(text)[0].points.tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "Bunny range scan\n1 2 3\n4 5 6\n",
        "2\n1 2 3\n4 5 6\n",
        "1 2 3 0 0 1\n4 5 6 0 1 0\n",
        "2\nwater\nO 1.0 2.0 3.0\nH 4.0 5.0 6.0\n",
    ],
)
def test_xyz_has_three_coordinates(read, text):
    assert read(text, "scan.XYZ")[0].points.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_scan_is_held_to_its_count(read):
    with pytest.raises(InputError, match="line 4 has 1 cell"):
        read("2\n1 2 3\n4 5 6\n1\n7 8 9\n", "two.pts")
    for count in (1, 5):
        with pytest.raises(InputError, match=f"count says {count}, has 2 points"):
            read(f"{count}\n1 2 3\n4 5 6\n", "cut.pts")


@pytest.mark.parametrize("row", ["(3),4", "3 mm,4", '"1,5",4', "1,200.5,4"])
def test_dropping_a_value_that_can_be_saved_is_never_advised(read, row):
    with pytest.raises(InputError, match="line 4") as refusal:
        read(f"x,y\n1.5,2\n2.5,3\n{row}\n")
    assert "drop" not in str(refusal.value).partition("points.csv")[2]


def test_numbers_are_read_to_the_last_bit(read, rng):
    points = rng.normal(size=(300, 2)) * 10.0 ** rng.integers(-200, 200, (300, 2))
    text = pd.DataFrame(points, columns=["x", "y"]).to_csv(index=False)
    np.testing.assert_array_equal(read(gzip.compress(text.encode()), "a.csv.gz")[0].points, points)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n3,\n", "line 4, column 'y' is blank"),
        ('x,y,note\n1,2,"a\nb"\nn/a,4,c\n', "line 4, column 'x': 'n/a' is not a finite number"),
        ("Title\n\nx y\n1 2\n# c\n  \n3 oops\n", "line 7, column 'y': 'oops'"),
        ("x,y\n1,2\n,\n3,inf\n", "line 4, column 'y': 'inf'"),
        ("1.5,oops\n3,4\n", "line 1, column '1': 'oops'"),
        ("x,y\nmm,kg\n1,2\n", "line 2, column 'x': 'mm'"),
        ("x;y\n1,5;2,5\n1.200;3\n", "line 3, column 'x': '1.200'"),
        ("x\ty\n1\t2\n1,200\t3\n", "line 3, column 'x'.*decimals or thousands"),
        ("x,y\n1,2\n3,4\n5\n", "line 4 has 1 cell but the table has 2"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
        ("1.5 2.5\n1 2 3\n4 5 6\n", "line 1 has 2 cells but the table has 3"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1 has 2 names but line 2 has 4 cells"),
        ("x\n1,5\n2,5\n", "line 1 has 1 name"),
        ("0,1\n0.5,1.5\n2.5,3.5\n", "line 1 could be a header or a point"),
        ("site,2020,2021\na,1,2\nb,3,4\n", "line 1 could be a header or a point"),
        ("".join(f"{row},0.5,1.5\n" for row in range(12)), "may be an index"),
        ('x,y,note\n1,2,"open\n3,4,b\n', "line 2 has a quote that is never closed"),
        ('x;y;note\n1,5;2;"open\n3;4;b\n', "line 2 has a quote that is never closed"),
        ("site,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "line 4 .* totals"),
        (" ,Label,x\n1,a,2\n2,Mean,2\n3,SD,0\n4,Min,2\n5,Max,2\n", "line 3 .* totals"),
        ("Model,ABC\nRate,100\n\nx,y\n1,2\n", "further down, give its line"),
        ("//X,Y,Z\n3\n1,2,3\n4,5,6\n", "count says 3, has 2"),
        ("450,520\n" + "0.5,1.5\n" * 3, "line 1 could be a header or a point"),
        (",450,520\n0,0.5,1.5\n1,0.5,1.5\n2,0.5,1.5\n", "line 1 could be a header or a point"),
        ("0,1,2\n" + "40,17,9\n" * 5, "line 1 could be a header or a point"),
        ("x;y\n950;1\n1.200;2\n", "line 3, column 'x'.*decimals or thousands"),
        ("#DIV/0!,2\n3,4\n", "line 1, column '0': '#DIV/0!'"),
        ("s,x\na,1,5\nb,2,5\n", "line 1 has 2 names but line 2 has 3 cells"),
        ("u v\n4 1.5 2\n9 3 4\n", "line 1 has 2 names.*--header-line 1"),
        ("x,,y\n1,2,3\n", "no name in the header"),
        ("nm,400,450,1000\na,1,2,3\n", "line 1 could be a header or a point"),
        ("x,x\n1,2\n", "repeats the name 'x'"),
        ("x,y\n", "a header but no rows"),
        ("", "no rows"),
        ("a,b\nc,d\n", "no column of numbers"),
        ("µ,y\n1,2\n".encode("cp1252"), "encoding"),
        (CLEAN.encode("utf-16"), "encoding"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(InputError, match=f"points.csv.*({message})"):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("0,1\n0.5,1.5\n", {"header_line": 0}, [[0, 1], [0.5, 1.5]]),
        ("0,1\n0.5,1.5\n", {"header_line": 1}, [[0.5, 1.5]]),
        ("9,9\n8,8,8\nx,y\n1,2\n", {"header_line": 3}, [[1, 2]]),
        ("site,2020\na,1\n", {"by": "site", "columns": [2020]}, [[1]]),
        ("x\ty\n1,200\t3\n", {"decimal": ","}, [[1.2, 3]]),
        ("µ,y\n1,2\n".encode("cp1252"), {"encoding": "cp1252"}, [[1, 2]]),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, POINTS),
        ("x\ty\n1,200\t3\n", {"decimal": "."}, [[1200, 3]]),
        ("u v\n4 1.5 2\n9 3 4\n", {"header_line": 1}, [[1.5, 2], [3, 4]]),
        (BODY, {"columns": [1]}, [[-2.25], [0.5], [4]]),
    ],
)
def test_options_settle_what_is_ambiguous(read, text, options, expected):
    assert read(text, **options)[0].points.tolist() == expected


def test_dropped_rows_are_counted(read):
    text = "s,x,y\na,1,2\na,,2\n,3,4\nb,?,1\nb,1\n,,\nb,5,6\n"
    with pytest.warns(UserWarning, match="left out 4 rows"):
        sets = read(text, by="s", columns=["x", "y"], drop_invalid=True)
    assert sets.points.compute().tolist() == [[1, 2], [5, 6]]


def test_names_stay_as_typed(read):
    names = ["007", "7", "7.0", "10", "<script>", "=1+1", "I", "NA", "Zoë", "a/b", "i"]
    rows = [f"{name},1\n" for name in [*names[::-1], " i ", "Zoe\u0308"]]
    sets = read("s,x\n" + "".join(rows), by="s", columns=["x"])
    assert sorted(sets.names) == sorted(names)
    assert sets.names[3] == "10"
    assert len(sets.sel("i")) == len(sets.sel("Zoë")) == 2


def test_numbers_are_not_dropped_where_an_earlier_file_had_words(read, tmp_path):
    read("fat,salt\n1,trace\n", "a.csv")
    read("fat,salt\n1,2\n", "b.csv")
    with pytest.raises(InputError, match=r"one side only: \['salt'\]"):
        dasksim.read(tmp_path)


def test_mistaken_options(read):
    text = "sample,x,y,w\na,1,2,-1\n"
    with pytest.raises(InputError, match="candidates are 'x', 'y', 'w'"):
        read(text, by="sample")
    with pytest.raises(InputError, match=r"no column 'smaple' \(is it 'sample'\?\)"):
        read(text, by="smaple", columns=["x"])
    with pytest.raises(InputError, match="line 2, column 'w': the weight '-1' is negative"):
        read(text, weight="w")
    with pytest.raises(InputError, match="no layers"):
        read(text, layer="X")


def test_faults_far_into_a_file(read, monkeypatch):
    monkeypatch.setattr("dasksim.io.tables.delimited._BLOCK_BYTES", 1)
    whole = "x;y\n" + "1;2\n\n" * 9000
    assert read(whole + "1,5;2\n")[0].points[-1].tolist() == [1.5, 2]
    with pytest.raises(InputError, match="line 18002, column 'y' is blank"):
        read(whole + "1;\n" + whole[4:])
    with pytest.raises(InputError, match="line 18003, column 'x': '1,5'"):
        read(whole.replace("\n", "\n1.25;2\n", 1) + "1,5;2\n")


def random_file(rng):
    """Random points, and one of the ways in which people write them down."""
    pick = lambda *options: options[rng.integers(len(options))]  # noqa: E731
    separator = pick(",", ", ", ";", "\t", " ", "   ", "|")
    mark = pick(".", ",") if separator in ";\t" else "."
    shape = pick(1, 2, 3, 30), pick(2, 3, 5)
    digits = pick(0, 1, 3)
    points = (rng.normal(pick(0, 5), size=shape) * pick(1, 100)).round(digits)
    rows = [[f"{value:.{digits}f}".replace(".", mark) for value in point] for point in points]
    header = pick([], [list("pqrst")[: shape[1]]], [list("abcde")[: shape[1]]])
    lines = [separator.join(row) + pick("", "", "", "\n") for row in header + rows]
    title = pick([], [], ["# a remark"], ["Results of the second run", ""], ["Run 7", ""])
    return points, "\n".join([*title, *lines, ""]).replace("\n", pick("\n", "\r\n"))


def test_random_files_are_read_rightly_or_refused(read, rng):
    refused = 0
    for _ in range(300):
        points, text = random_file(rng)
        try:
            assert read(text)[0].points.tolist() == points.tolist(), text
        except InputError:
            refused += 1
    assert refused < 30


def test_padding_does_not_make_a_set_of_its_own(read):
    sets = read("well,x\nB2,1\nB2\0\0,2\nA1 \0,3\n", by="well", columns=["x"])
    assert (sets.names.tolist(), sets.counts.tolist()) == (["A1", "B2"], [1, 2])


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_small_files_of_bare_numbers_read_as_large_ones_do(read, rng, separator, monkeypatch):
    cells = ["1", "-2.5", "+.5e-3", "7.", "1E5", "007", "0.1234567890123456789", "4e-324"] * 30
    cells += ["", "-", "1e", "1.2.3", "1e999", f"1{separator}2", "\n"]

    def outcome(text, limit):
        monkeypatch.setattr("dasksim.io.tables.delimited._BARE_BYTES", limit)
        try:
            found = read(text, columns=["y", "x"], weight="w")[0]
        except InputError as error:
            return str(error)
        return found.points.tolist(), found.raw_weights.tolist()

    kinds = set()
    for _ in range(60):
        rows = [["x", "y", "w"], *rng.choice(cells, (4, 3))]
        text = rng.choice(["\n", "\r\n"]).join(map(separator.join, rows))
        kinds.add(type(small := outcome(text, 999)))
        assert small == outcome(text, 0)
    assert kinds == {str, tuple}
