import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dasksim
from dasksim import solvers
from dasksim.api import audit
from dasksim.cli import COMMANDS, main, outputs
from dasksim.errors import InputError
from dasksim.intervals.policy import Policy
from tests.engine.helpers import expected, ragged, tiles
from tests.engine.processes import Run
from tests.io.stores.helpers import receipt

NAMES = ["=1+1", "<script>", "a/b", "007", "Zoë", "-5"]


def cli(command, status=0):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(autouse=True)
def arrays(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arrays = ragged(rng, 6)
    dasksim.from_arrays(arrays, names=NAMES, labels={"kind": list("aabb@c")}).to_zarr("sets.zarr")
    return arrays


def test_help_imports_nothing_heavy():
    code = (
        "import sys, dasksim.cli as c; c.main(['-h'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(COMMANDS) <= set(words)
    assert not {"numpy", "dask", "numba"} & set(words)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    assert "Usage:" in cli([command, "--help"])


def test_it_is_mounted_in_dasks_command():
    words = subprocess.check_output([sys.executable, "-m", "dask", "sim", "info", "sets.zarr"])
    assert b"6 sets" in words


def test_csv_holds_every_digit_and_names_stay_text(arrays, tmp_path):
    cli("pairwise sets.zarr -o out.csv --metric cityblock")
    table = pd.read_csv("out.csv", index_col=0, dtype={"set": str}, float_precision="round_trip")
    assert list(table.index) == list(table.columns) == ["'=1+1", *NAMES[1:]]
    np.testing.assert_array_equal(table, dasksim.pairwise(arrays, metric="cityblock").distance)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "sets.zarr"]


def test_npy_of_two_collections(arrays):
    dasksim.from_arrays(arrays[:2]).to_zarr("two.zarr")
    with tiles(4):
        cli("pairwise sets.zarr two.zarr -o OUT.NPY")
    np.testing.assert_allclose(np.load("OUT.NPY"), expected(arrays, arrays[:2])[0], atol=1e-12)
    cli("pairwise sets.zarr -o naive.npy --variables naive")
    np.testing.assert_allclose(np.load("naive.npy"), expected(arrays)[2])
    cli("pairwise sets.zarr -o costs.npy --measure kantorovich")
    np.testing.assert_allclose(np.load("costs.npy"), expected(arrays)[1], atol=1e-12)


@pytest.mark.parametrize("output", ["out.parquet", "out.csv --long"])
def test_tables_have_a_row_a_pair(arrays, output, monkeypatch):
    monkeypatch.setattr(outputs, "_ROWS_AT_ONCE", 13)
    with tiles(4):
        cli(f"pairwise sets.zarr -o {output} --variables Distance,naive")
    table = pd.read_csv("out.csv") if "csv" in output else pd.read_parquet(output)
    assert set(table) == {"set", "other", "distance", "naive", "kind", "other_kind"}
    assert list(table.other[1:6]) == NAMES[1:]
    assert table.other_kind[4] == ("'@" if "csv" in output else "@")
    np.testing.assert_allclose(table.naive, expected(arrays)[2].ravel())


@pytest.mark.parametrize(
    "output", ["m.csv", "m.npy", "m.npy --variables naive", "m.parquet", "m.csv --long"]
)
def test_export_writes_what_pairwise_does(output):
    with tiles(4):
        cli("pairwise sets.zarr -o out.zarr")
    cli(f"pairwise sets.zarr -o direct-{output}")
    cli(f"export out.zarr -o {output}")
    exported, direct = Path(output.split()[0]), Path(f"direct-{output}".split()[0])
    if exported.suffix == ".parquet":
        tables = map(pd.read_parquet, (exported, direct))
        pd.testing.assert_frame_equal(*tables, check_like=True)
    else:
        assert exported.read_bytes() == direct.read_bytes()


def test_export_refuses_what_the_store_lacks():
    with tiles(3):
        cli("pairwise sets.zarr -o out.zarr --variables distance")
    assert "choose one or more of distance" in cli("export out.zarr -o m.csv --variables naive", 1)
    receipt(Path("out.zarr"), "0.1").unlink()
    assert "unfinished" in cli("export out.zarr -o m.csv", 1)


def test_dendrogram_names_every_set():
    cli("pairwise sets.zarr -o out.zarr")
    cli("dendrogram out.zarr -o tree.svg --label kind")
    assert all(name in Path("tree.svg").read_text("utf-8") for name in ("Zoë", "007", "kind"))
    assert "--overwrite" in cli("dendrogram out.zarr -o tree.svg", 1)
    assert "colour" in cli("dendrogram out.zarr -o tree.png --label colour", 1)


def test_pack_subsamples_and_transforms():
    np.save("a.npy", 5 * np.sinh(np.arange(10.0)))
    cli("pack a.npy --arcsinh 5 --subsample 4 -o a.zarr")
    kept = set(dasksim.open_zarr("a.zarr")[0].points.round(9).ravel())
    assert len(kept) == 4
    assert kept < set(range(10))


def test_ctrl_c_in_a_terminal_reaches_the_workers_too(tmp_path):
    (tmp_path / "run").mkdir()
    with Run(tmp_path / "run") as run:
        client = run.client("--workers", 1)
        run.wait_for(3, client)
        os.killpg(client.pid, signal.SIGINT)
        assert client.wait(60) == -signal.SIGINT
        assert "Traceback" not in client.log.read_text()
        assert "Interrupted. Repeat the command to resume." in client.log.read_text()
        run.assert_resumes()


def test_nothing_is_replaced_without_leave_or_by_half_a_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("mine")
    assert "--overwrite" in cli("pairwise sets.zarr -o out.csv", 1)

    def write(overwrite, error=None):
        with outputs.atomically(path, overwrite) as draft:
            draft.write_text("new")
            if error:
                raise error

    with pytest.raises(OSError, match="full"):
        write(True, OSError("full"))
    with pytest.raises(InputError, match="the result is in"):
        write(False)
    assert sorted(file.read_text() for file in tmp_path.glob("*.csv")) == ["mine", "new"]
    cli("pairwise sets.zarr -o out.csv --overwrite")
    assert path.read_text().startswith('"set"')


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("parwise", 2, "Did you mean 'pairwise'"),
        ("pairwise sets.zarr", 2, "give an output"),
        ("pairwise typo.zarr -o out.csv", 1, "typo.zarr"),
        ("pairwise sets.zarr -o out.xlsx", 1, "must end in"),
        ("pairwise sets.zarr -o nowhere/out.csv", 1, "nowhere is not a folder"),
        ("pairwise sets.zarr -o sets.zarr --overwrite", 1, "holds a collection"),
        ("pairwise sets.zarr -o out.csv --metric euclidian", 1, "Did you mean 'euclidean'"),
        ("pairwise sets.zarr -o out.csv --tolerance tight", 2, "neither 'auto' nor a number"),
        ("pairwise sets.zarr -o out.csv --scheduler typo.json", 1, "neither a scheduler file"),
        ("pairwise sets.zarr -o out.csv --variables lower,upper", 2, "holds one variable"),
        ("pairwise a.csv b.csv c.csv -o out.csv", 2, "a glob in quotes"),
        ("pairwise sets.zarr -o out.csv --weight mass", 1, "the input is a store"),
        ("compare sets.zarr sets.zarr", 1, "holds 6 sets"),
        ("info typo.zarr", 1, "no store"),
        ("verify .", 1, "not a dasksim store"),
    ],
)
def test_mistakes_get_a_message(command, status, message):
    assert message in cli(command, status)


def test_compare():
    np.save("a.npy", [(0, 0), (10, 0), (0, 20)])
    np.save("b.npy", [(3, 4), (10, 5), (0, 32)])
    printed = CliRunner().invoke(main, "compare a.npy b.npy --json").stdout
    values = json.loads(printed)
    assert values["distance"] == values["lower"] == pytest.approx(0.467835316042538, abs=1e-12)
    assert values["kantorovich"] == pytest.approx(22 / 3)
    assert "distance    0.46783531604" in cli("compare a.npy b.npy")
    assert "distance    12.0\n" in cli("compare a.npy b.npy --measure hausdorff")


def test_any_name_can_be_printed(arrays):
    dasksim.from_arrays(arrays[:2], names=["Zoë", "\x1b[2J"]).to_zarr("odd.zarr")
    result = CliRunner(charset="cp1251").invoke(main, "nearest odd.zarr -k 1", color=True)
    assert result.stdout.split()[4:7] == [r"Zo\xeb", "0", r"'\x1b[2J'"]


def test_dry_run_writes_nothing(tmp_path):
    assert "pairs   15\n" in cli("pairwise sets.zarr -o out.zarr --dry-run")
    assert not (tmp_path / "out.zarr").exists()


def test_a_running_cluster_is_joined(arrays, client_pool):
    cli(f"pairwise sets.zarr -o out.npy --scheduler {client_pool.scheduler.address}")
    np.testing.assert_allclose(np.load("out.npy"), expected(arrays)[0], atol=1e-12)


def test_info_and_verify_follow_a_store(tmp_path):
    with tiles(3):
        cli("pairwise sets.zarr -o out.zarr")
    assert "intact" in cli("verify sets.zarr")
    assert "finished: 15 pairs in 3 tiles" in cli("info out.zarr")
    assert "20 pairs agree, 0 disagree, 0 unchecked" in cli("verify out.zarr")
    receipt(tmp_path / "out.zarr", "0.1").unlink()
    assert "unfinished: 6 of 15 pairs (40%), 2 of 3 tiles" in cli("info out.zarr")
    assert "18 pairs agree" in cli("verify out.zarr", 1)
    (tmp_path / "out.zarr/upper/c/1/1").write_bytes(b"")
    assert "upper/c/1/1 fails its checksum" in cli("verify out.zarr", 1)
    cli("pairwise sets.zarr -o out.zarr")
    cli("verify out.zarr")


def test_verify_finds_wrong_values(monkeypatch):
    solve = solvers.solve_pairs
    with monkeypatch.context() as patch:
        patch.setattr(solvers, "solve_pairs", lambda *args: solve(*args) * [[1], [1 + 1e-7], [1]])
        cli("pairwise sets.zarr -o out.zarr")
    assert "kantorovich is" in cli("verify out.zarr", 1)


def test_verify_says_what_it_could_not_check(arrays, monkeypatch):
    dasksim.pairwise_to_zarr(dasksim.from_arrays(arrays, names=NAMES), store="out.zarr")
    assert "All values are unchecked" in cli("verify out.zarr")
    assert "20 pairs agree" in cli("verify out.zarr sets.zarr")
    dasksim.from_arrays(arrays[::-1], names=NAMES).to_zarr("other.zarr")
    assert "not the sets" in cli("verify out.zarr other.zarr", 1)
    monkeypatch.setattr(audit, "POT_LIMIT", 1)
    assert "0 pairs agree, 0 disagree, 20 unchecked" in cli("verify out.zarr sets.zarr")


def test_a_store_freezes_the_fit_that_it_began_with(arrays, rng):
    cli("pairwise sets.zarr -o out.zarr --metric mahalanobis")
    before = dasksim.open_result("out.zarr").distance.values
    more = dasksim.from_arrays(
        [rng.normal(size=(9, 2)) * [50, 1]], names=["z"], labels={"kind": ["c"]}
    )
    more.to_zarr("sets.zarr", append=True)
    cli("pairwise sets.zarr -o out.zarr --metric mahalanobis")
    np.testing.assert_array_equal(dasksim.open_result("out.zarr").distance[:6, :6], before)
    assert "49 pairs agree" in cli("verify out.zarr --pairs 99")


def test_approximate_pairs_reach_each_output_and_are_held_to_their_bounds(rng, monkeypatch):
    monkeypatch.setattr(Policy, "threshold", lambda self, dims: 10**5 if self.tolerance else np.inf)
    arrays = [rng.normal(size=(count, 2)) + count % 7 for count in (700, 5, 701)]
    dasksim.from_arrays(arrays).to_zarr("large.zarr")
    assert "out.lower.npy" in cli("pairwise large.zarr -o out.npy --tolerance 0.3")
    cli("pairwise large.zarr -o out.zarr --tolerance 0.3")
    result = dasksim.open_result("out.zarr")
    assert result.lower[0, 2] < result.upper[0, 2]
    np.testing.assert_array_equal(np.load("out.upper.npy"), result.upper)
    assert "9 pairs agree" in cli("verify out.zarr")
    monkeypatch.setattr(audit, "_by_pot", lambda *_: {"distance": 2.0, "error": 0.3})
    assert "outside the stored bounds" in cli("verify out.zarr", 1)


def test_demo(tmp_path):
    (tmp_path / "dasksim-demo.png").write_text("mine")
    command = [sys.executable, "-m", "dasksim", "demo", "--sets", "100", "--workers", "1"]
    printed = subprocess.check_output(command, text=True)
    assert "4,950 exact transport problems" in printed
    assert float(printed.partition("accuracy: ")[2].partition("%")[0]) > 85
    assert (tmp_path / "dasksim-demo.png").read_text() == "mine"
    assert (tmp_path / "dasksim-demo-2.png").read_bytes().startswith(b"\x89PNG")
