import numpy as np
import openpyxl
import pytest

import dasksim
from dasksim.errors import InputError


@pytest.fixture
def labels(read, tmp_path):
    def labels_of_wells(sheet, names=("1", "2")):
        (tmp_path / "sheet.csv").write_text(sheet)
        rows = "".join(f"{name},0.5\n" for name in names)
        sets = read("well,x\n" + rows, by="well", columns=["x"], sheet=tmp_path / "sheet.csv")
        return {key: values.tolist() for key, values in sets.labels.items()}

    return labels_of_wells


SHEETS = {
    "plain": "well,group\n2,treated\n1,control\n",
    "write.csv": '"","well","group"\n"1",2,"treated"\n"2",1,"control"\n',
    "write.csv with another heading": '"","id","group"\n"1",2,"treated"\n"2",1,"control"\n',
    "write.table": '"well" "group"\n"1" 2 "treated"\n"2" 1 "control"\n',
    "row names": '"group"\n"2" "treated"\n"1" "control"\n',
    "pandas": ",well,group\n0,2,treated\n1,1,control\n",
    "an index of names": ",group\n2,treated\n1,control\n",
    "names last": "group,name\ntreated,2\ncontrol,1\n",
    "files": "file\tgroup\nrun/2.fcs\ttreated\n1.CSV.gz\tcontrol\n",
    "titles and other rows": "Run;4\n\nwell;group\n9;control\n\n3;x\n2;treated\n;\n1;control\n",
}


@pytest.mark.parametrize("form", SHEETS)
def test_sheets_as_people_save_them(labels, form):
    assert labels(SHEETS[form]) == {"group": ["control", "treated"]}


def test_labels_are_numbers_only_beyond_doubt(labels):
    found = labels("well;donor;dose;day;lot;ids\n1;12;0,5;NA;1E5;1-2\n2;007;1.200,5;4;3;4\n")
    expected = {"donor": ["12", "007"], "dose": [0.5, 1200.5], "day": [np.nan, 4]}
    np.testing.assert_equal(found, expected | {"lot": ["1E5", "3"], "ids": ["1-2", "4"]})


def test_names_that_look_alike_keep_their_own_rows(labels):
    assert labels("well,n\n7,1\na,2\n007,3\nA,4\n", ["007", "7", "A", "a"]) == {"n": [3, 1, 4, 2]}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("well,kind\nb,p\n", "no row below a header with a set's name, such as '1'"),
        ("well,replicate\n1,1\n3,2\n", "no row '2'"),
        ('"","well","kind"\n"1",2,"p"\n"2",3,"q"\n', "looks like saved row numbers"),
        ("kind,a,b\np,1,2\nq,2,1\n", "'a', 'b' could name the sets"),
        ("well,kind\n1,p\n1,q\n2,r\n", "2 rows called '1'"),
        ("well,kind,kind\n1,p,q\n2,p,q\n", "a name of its own"),
        ("well,kind\nd,p\nb,q\n2,q\n1,q,r\n", "line 5 has 3 cells"),
        ("well,distance\n1,1\n2,1\n", "would clash"),
        ("well,dose\n1,1.5\n2,(2.5)\n", "minus sign"),
        ("", "no row"),
    ],
)
def test_sheets_that_do_not_fit(labels, sheet, message):
    with pytest.raises(InputError, match=f"sheet.csv.*{message}"):
        labels(sheet)


def test_a_workbook_among_the_files_gives_labels(read, tmp_path):
    read("x\n1\n", "7.csv")
    read("x\n2\n", "b.1.csv")
    book = openpyxl.Workbook()
    book.active.append(["Notes on the run", 2020])
    rows = book.create_sheet()
    for row in [["file", "donor", "dose"], ["b.1.csv", "007", 0.5], [7, "ann", 2]]:
        rows.append(row)
    book.save(tmp_path / "meta.xlsx")
    with pytest.raises(InputError, match=r"meta\.xlsx"):
        dasksim.read(tmp_path)
    sets = dasksim.read(tmp_path, sheet=tmp_path / "meta.xlsx")
    assert sets.names.tolist() == ["7", "b.1"]
    found = {key: values.tolist() for key, values in sets.labels.items()}
    assert found == {"donor": ["ann", "007"], "dose": [2, 0.5]}


@pytest.mark.parametrize("first", ["X", "No.", "order"])
def test_named_row_numbers_do_not_pass_for_numbered_sets(read, tmp_path, first):
    def groups(header):
        (tmp_path / "sheet.csv").write_text(f"{header}\n1,3,c\n2,1,a\n3,2,b\n")
        sets = read("well,x\n1,5\n2,6\n3,7\n", by="well", columns="x", sheet=tmp_path / "sheet.csv")
        return sets.labels["group"].tolist()

    with pytest.raises(InputError, match="call the one that does 'set'"):
        groups(f"{first},sample,group")
    assert groups(f"{first},set,group") == ["a", "b", "c"]
    assert groups("set,dose,group") == ["c", "a", "b"]
