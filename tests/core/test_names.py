"""The one rule for matching by name."""

import datetime
from pathlib import Path

import numpy as np
import pytest

from dasksim.core.extensions import KNOWN
from dasksim.core.names import match
from dasksim.errors import InputError


@pytest.mark.parametrize(
    ("wanted", "names", "places"),
    [
        (["a", "A"], ["A", "a"], [1, 0]),
        (["cd4", "CD8 "], ["cd8", " CD4"], [1, 0]),
        (["i", "I"], ["I ", "i"], [1, 0]),
        ([1, 2], ["2", "1"], [1, 0]),
        (["7", "007"], ["007", 7], [1, 0]),
        (["007", "1.50"], [1.5, 7], [1, 0]),
        (np.array([2**62 + 1, 3]), [3.0, str(2**62), f"0{2**62 + 1}"], [2, 0]),
        (["2020-01-02"], [datetime.datetime(2020, 1, day) for day in (1, 2)], [1]),
        (["a", "b"], ["B.CSV.gz", Path("tubes/a.fcs")], [1, 0]),
        (["one/a", "two/a"], ["C:\\data\\two\\a.fcs", "data/one/a.fcs"], [1, 0]),
        (["a"], ["a.csv", "a"], [1]),
        (["x", "x"], ["X"], [0, 0]),
    ],
)
def test_names_find_their_entries(wanted, names, places):
    assert match(wanted, names, "it") == places


@pytest.mark.parametrize(
    ("wanted", "names", "message"),
    [
        (["7"], ["007"], "no column '7'"),
        (["7", "007"], [7], "no column '007'"),
        (["07", "007"], [7], "no column '07'"),
        (["a", "A"], ["a"], "no column 'A'"),
        (["a"], ["a.old"], "no column 'a'"),
        (["a"], ["a", "a"], "2 columns called 'a'"),
        (["a"], ["one/a.fcs", "two/a.fcs"], "2 columns called 'a'"),
        (["cd45"], ["CD45RA", "FSC"], r"\(is it 'CD45RA'\?\); its columns are 'CD45RA', 'FSC'"),
    ],
)
def test_doubtful_names_are_refused(wanted, names, message):
    with pytest.raises(InputError, match=message):
        match(wanted, names, "it")


def test_aliases_come_after_names():
    channels, markers = ["FL1", "FL2", "CD8"], ["CD4", "CD8", ""]
    assert match(["cd4", "CD8", "FL2"], channels, "it", aliases=markers) == [0, 2, 1]


def test_every_kind_of_file_stands_for_its_set():
    for extension in KNOWN:
        assert match(["a"], [f"a{extension}"], "it") == [0]
