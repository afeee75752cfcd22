"""A command that is told to stop leaves none of the user's data behind."""

import os
import signal
import sys

import pytest

from tests.engine.processes import Run, wait_until

# The solve holds a copy of the input, as for a table too large for memory, until the signal comes.
PROGRAM = """
import time, dasksim.api.matrix, dasksim.cli, dasksim.collection.spool as spool

def solve(*_, **__):
    copy = spool.Spool()
    print("solving", flush=True)
    time.sleep(60)

dasksim.api.matrix.pairwise_now = solve
dasksim.cli.main(["pairwise", "sets.zarr", "-o", "out.csv"])
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_copy_of_the_input_is_removed(tmp_path, number):
    (temporary := tmp_path / "temporary").mkdir()
    default = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    with Run(tmp_path, count=2) as run:
        command = run.start(sys.executable, "-c", default + PROGRAM, TMPDIR=str(temporary))
        wait_until(lambda: "solving" in command.log.read_text() or command.poll() is not None)
        assert list(temporary.iterdir()), command.log.read_text()
        os.kill(command.pid, number)
        assert command.wait(60) == -number
    assert not list(temporary.iterdir())
    assert "Traceback" not in command.log.read_text()
