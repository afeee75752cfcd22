from pathlib import Path

import flowio
import numpy as np
import pytest

import dasksim
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds
from tests.io.fcs_files import fcs_bytes, spillover, write_fcs

EVENTS = np.array([[100, 200], [300, 400], [500, 600], [700, 800]])
PLAIN = EVENTS.astype("<f4").tobytes()
BITS_24 = {"$P1B": 24, "$P2B": 24}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def three_bytes(order):
    return b"".join(int(value).to_bytes(3, order) for value in EVENTS.flat)


VARIANTS = {
    "doubles, high byte first": {"dtype": ">f8"},
    "version 2.0 with no count": {"version": "2.0", "dtype": ">u2", "keywords": {"$TOT": None}},
    "24 bits": {"dtype": "<u4", "data": three_bytes("little"), "keywords": BITS_24},
    "24 bits, high byte first": {"dtype": ">u4", "data": three_bytes("big"), "keywords": BITS_24},
    "flags above the range": {
        "dtype": "<u2",
        "data": (EVENTS + 2**15).astype("<u2").tobytes(),
        "keywords": {"$P1R": 1024, "$P2R": 1000},
    },
    "mixed types": {
        "version": "3.2",
        "data": np.rec.fromarrays(EVENTS.T, dtype="<f4,<u2").tobytes(),
        "keywords": {"$P2DATATYPE": "I", "$P2B": 16},
    },
    "ASCII": {
        "data": b"".join(b"%04d" % value for value in EVENTS.flat),
        "keywords": {"$DATATYPE": "A", "$P1B": 4, "$P2B": 4},
    },
    "end one too far": {"header_shift": (0, 1), "text_shift": (0, 1), "tail": b""},
    "end one too near": {"header_shift": (0, -1), "text_shift": (0, -1)},
    "offsets in the text are wrong": {"text_shift": (4, 4)},
    "offsets in the header are wrong": {"header_shift": (4, 4)},
    "start in the header is wrong": {"header_shift": (-4, 0)},
    "offsets only in the text": {"header_shift": None},
    "offsets only in the header": {"keywords": {"$BEGINDATA": None, "$ENDDATA": None}},
    "no range": {"keywords": {"$P2R": "NA"}},
    "log on floats": {"keywords": {"$P2E": "4,1"}},
    "padding": {"data": PLAIN + bytes(32)},
    "empty value": {"first": "$COM//"},
    "value that ends in the delimiter": {"first": "$FIL/runs//"},
    "keywords in lower case": {"first": "$p1n/FL1-A/", "keywords": {"$P1N": None}},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_what_instruments_write(variant):
    sets = dasksim.read(write_fcs("a.fcs", EVENTS, **VARIANTS[variant]))
    assert sets.columns == ("FL1-A", "FL2-A")
    assert_holds(sets, [EVENTS])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header_shift": (0, -16), "text_shift": (0, -16)}, "declares 4 events .* holds 2"),
        ({"keywords": {"$TOT": 2}}, "declares 2 events .* holds 4"),
        ({"keywords": {"$TOT": 10**15}}, "holds 4"),
        ({"keywords": {"$PAR": 10**15}}, r"\$P3B is missing"),
        ({"header_shift": (4, 4), "text_shift": (2, 2)}, "either could be right"),
        ({"keywords": {"$MODE": "U"}}, "histograms"),
        ({"keywords": {"$BYTEORD": "3,4,1,2"}}, "byte order"),
        ({"dtype": "<u2", "keywords": {"$P1B": 10}}, "width 10"),
        ({"dtype": "<u2", "keywords": {"$P1E": "4,1", "$P1R": "NA"}}, "cannot be undone"),
        ({"first": "$TOT/3/"}, "two values"),
        ({"version": "1.0"}, "FCS 2.0 to 3.2"),
    ],
)
def test_what_cannot_be_trusted(options, message):
    with pytest.raises(InputError, match=f"a.fcs.*{message}"):
        dasksim.read(write_fcs("a.fcs", EVENTS, **options))


def test_a_file_cut_anywhere_is_refused():
    whole = fcs_bytes(EVENTS, tail=b"")
    for size in range(0, len(whole), 3):
        Path("a.fcs").write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"a\.fcs"):
            dasksim.read("a.fcs")


def test_scales_agree_with_flowio(rng, monkeypatch):
    monkeypatch.setattr("dasksim.io.fcs.events.batch_rows", lambda _: 7)
    scales = {"$P1G": 2.5, "$P2E": "4,0", "$P3E": "4.5,0.1", "$P2R": 1024, "$P3R": 1024}
    channels = ["FSC-H", "FL1-H", "FL2-H", "Time"]
    keywords = scales | {"$TIMESTEP": 0.01, "$P4G": 9}
    write_fcs("a.fcs", rng.integers(1024, size=(50, 4)), channels, dtype=">u2", keywords=keywords)
    found = dasksim.read("a.fcs", columns=channels)[0].points
    np.testing.assert_allclose(found, flowio.FlowData("a.fcs").as_array(), rtol=1e-14)


def test_channels_keep_their_places_when_names_are_missing_or_repeated():
    markers, lacking = ["CD3", "CD4/CD8", "γδ", "", ""], {"$P1N": None, "$P4S": ""}
    write_fcs("a.fcs", [[1, 2, 3, 4, 5]], ["a", "b", "c", "d", "d"], markers, keywords=lacking)
    assert dasksim.read("a.fcs").columns == ("CD3", "b", "c", "d (1)", "d (2)")
    assert_holds(dasksim.read("a.fcs", columns=["γδ", "cd4/cd8", "CD3"]), [[[3, 2, 1]]])
    with pytest.raises(InputError, match="no column 'd'"):
        dasksim.read("a.fcs", columns=["d"])


@pytest.mark.parametrize("clock", ["Time", "TIME_LSW", "TLSW", "Event Count", "Computed Time"])
def test_clocks_are_no_coordinates(rng, clock):
    events = np.column_stack([np.sort(rng.integers(10**6, size=200)), rng.random((200, 2))])
    sets = dasksim.read(write_fcs("a.fcs", events, [clock, "FL1-A", "FL2-A"]))
    assert sets.columns == ("FL1-A", "FL2-A")


def test_the_types_of_version_3_2_say_what_is_measured():
    write_fcs("a.fcs", [[7, 2], [3, 4]], ["Gate", "CD3"], keywords={"$P1TYPE": "Classification"})
    assert dasksim.read("a.fcs").columns == ("CD3",)


@pytest.mark.parametrize("linked", [True, False])
def test_each_data_set_is_a_set(linked):
    size = len(fcs_bytes(EVENTS, keywords={"$NEXTDATA": "0000"}))
    first = fcs_bytes(EVENTS, keywords={"$NEXTDATA": f"{size * linked:04}"})
    Path("plate.fcs").write_bytes(first + fcs_bytes(EVENTS + 1))
    assert dasksim.read("plate.fcs").names.tolist() == ["plate#1", "plate#2"]
    assert_holds(dasksim.read("plate.fcs"), [EVENTS, EVENTS + 1])
    assert_holds(dasksim.read("plate.fcs", dataset=2), [EVENTS + 1])
    with pytest.raises(InputError, match="2 data sets, so none is number 3"):
        dasksim.read("plate.fcs", dataset=3)


def test_coulter_saves_one_sample_twice():
    Path("a.LMD").write_bytes(fcs_bytes(EVENTS, version="2.0") + fcs_bytes(EVENTS * 1024))
    assert_holds(dasksim.read("a.LMD"), [EVENTS])
    assert_holds(dasksim.read("a.LMD", dataset=2), [EVENTS * 1024])


def test_each_file_is_compensated_by_its_own_matrix(rng):
    true, channels = rng.random((30, 4)) * 1000, ["FSC-A", "B1", "R1", "V1"]
    for name, keyword, named in [("a", "$SPILLOVER", ["V1", "B1", "R1"]), ("b", "SPILL", "423")]:
        matrix = np.eye(3) + (1 - np.eye(3)) * rng.random((3, 3)) / 3
        observed = true.copy()
        for column, channel in enumerate([3, 1, 2]):  # what each detector sees of the three dyes
            observed[:, channel] = (true[:, [3, 1, 2]] * matrix[:, column]).sum(axis=1)
        keywords = {keyword: spillover(named, matrix)}
        write_fcs(f"{name}.fcs", observed, channels, dtype="<f8", keywords=keywords)
    for each in dasksim.read(".", columns=["R1", "FSC-A"], compensate=True):
        np.testing.assert_allclose(each.points, true[:, [2, 0]], atol=1e-9)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (None, "has no spillover matrix"),
        ("2,FL1-A,FL2-A,1,1,1,1", "no inverse"),
        ("2,FL1-A,FL2-A,1,0,0", "is no spillover matrix"),
        ("2,FL1-A,FL9-A,1,0,0,1", "no channel 'FL9-A'"),
        ("2,FL1-A,FL1-A,1,0,0,1", "a channel twice"),
    ],
)
def test_matrices_that_cannot_compensate(matrix, message):
    with pytest.raises(InputError, match=message):
        dasksim.read(write_fcs("a.fcs", EVENTS, keywords={"SPILL": matrix}), compensate=True)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("cytek_xp5.fcs", (23126, 7)), ("miltenyi_dup.fcs", (8129, 6)), ("coulter.lmd", (18110, 8))],
)
def test_real_files(data, name, shape):
    assert dasksim.read(data / "files" / name)[0].points.shape == shape
