"""Progress, and the checks of a cluster's installations."""

import io
import re
import sys
from types import SimpleNamespace

import cloudpickle
import dask
import dask.array as da
import pytest

import dasksim
from dasksim.engine import plugin, progress
from dasksim.engine.progress import Progress, Work
from dasksim.errors import InputError
from tests.engine.helpers import ragged, tiles
from tests.engine.processes import wait_until


def test_a_log_gets_few_whole_lines_and_time_left_goes_by_work(monkeypatch, capsys):
    now = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now[0], strftime=lambda _: "noon")
    monkeypatch.setattr(progress, "time", clock)
    with Progress(Work(4000, 10.0), earlier=1000) as shown:
        for work in [Work(3000, 1.0), Work(500, 4.0), Work(500, 5.0)]:
            now[0] += 10
            shown.advance(work)
    assert capsys.readouterr().err.splitlines() == [
        "noon dasksim: 4,000 of 5,000 pairs, 300 pairs/s, 01:30 left",
        "noon dasksim: 5,000 of 5,000 pairs, 133 pairs/s, took 00:30",
    ]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_terminal_gets_a_bar_of_pairs(rng, tmp_path, monkeypatch, request, on_cluster):
    if on_cluster:
        request.getfixturevalue("client")
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with tiles(4):
        dasksim.pairwise_to_zarr(ragged(rng, 10), store=tmp_path / "quiet.zarr", progress=False)
        assert not terminal.getvalue()
        dasksim.pairwise_to_zarr(ragged(rng, 10), store=tmp_path / "out.zarr")
    assert "\r100%" in terminal.getvalue()
    assert "45 of 45 pairs" in terminal.getvalue()


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize("call", [dasksim.pairwise, dasksim.nearest])
def test_a_lazy_result_shows_the_progress_of_what_is_computed(
    call, on_cluster, rng, monkeypatch, request, capsys
):
    if on_cluster:
        request.getfixturevalue("client")

    def totals(lazy):
        lazy.compute()
        said = []
        wait_until(lambda: said.append(capsys.readouterr().err) or "took" in "".join(said), 20)
        return [int(count) for count in re.findall(r"(\d+) of (\d+) tasks", "".join(said))[-1]]

    with tiles(3):
        lazy = call(ragged(rng, 12))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 600)
    lazy.compute()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with dask.config.set({"dasksim.progress": False}):
        lazy.compute()
    da.ones(5, chunks=1).sum().compute()
    assert "tasks" not in capsys.readouterr().err
    whole, row = totals(lazy), totals(lazy.distance[0])
    assert whole[0] == whole[1] > row[0] == row[1] > 0


def test_another_version_on_the_cluster_is_refused(rng, client, tmp_path, monkeypatch):
    monkeypatch.setattr(plugin, "__version__", "9.9")
    with pytest.raises(InputError, match=r"has dasksim .*, but the client has 9\.9 \(and 2 more"):
        dasksim.pairwise_to_zarr(ragged(rng, 2), store=tmp_path / "out.zarr")


def test_the_check_runs_where_dasksim_is_missing(monkeypatch):
    sent = cloudpickle.dumps(plugin._inspector("1.0"))
    for name in [name for name in sys.modules if name.partition(".")[0] == "dasksim"]:
        monkeypatch.setitem(sys.modules, name, None)
    assert "cannot import dasksim" in cloudpickle.loads(sent)()
