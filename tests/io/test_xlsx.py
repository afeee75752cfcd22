import openpyxl
import pytest

import dasksim
from dasksim.errors import InputError


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_a_table_as_people_lay_it_out(tmp_path):
    rows = [[], [None, "Run 7"], [], [None, "well", "x"], [None, 7, 0.1], [None, None, "2.5"]]
    book = workbook(notes=[["Measured in", 2020]], cells=[*rows, [], [None, "007", -3]])
    book["cells"].merge_cells("B5:B6")
    book.save(path := tmp_path / "a.xlsx")
    (tmp_path / "~$a.xlsx").write_bytes(b"open in Excel")
    sets = dasksim.read(tmp_path, "well", ["x"])
    assert sets.names.tolist() == ["007", "7"]
    assert sets.points.compute().tolist() == [[-3], [0.1], [2.5]]
    book["cells"]["C6"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(InputError, match="line 6, column 'x'"):
        dasksim.read(path, "well", ["x"])


def test_one_of_several_worksheets_must_be_chosen(tmp_path):
    workbook(**{"day 1": [["x"], [1]], "day 2": [["x"], [2]]}).save(path := tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="--layer 'day 1'"):
        dasksim.read(path)
    assert dasksim.read(path, layer="Day 2")[0].points.tolist() == [[2]]
    with pytest.raises(InputError, match="no worksheet 'day 3'"):
        dasksim.read(path, layer="day 3")
