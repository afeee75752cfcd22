"""`prepare_cluster` loads the solver on every worker, and keeps none from starting."""

import sys
import threading

from distributed import Client

import dasksim
from dasksim import solvers
from tests.engine.processes import wait_until


def test_the_plugin_warms_present_workers_and_those_that_join():
    def is_warm():
        modules = [m for name, m in list(sys.modules.items()) if name.startswith("dasksim.solvers")]
        members = (member for module in modules for member in list(vars(module).values()))
        return any(getattr(member, "signatures", None) for member in members)

    with dasksim.local_client(1) as client:
        assert list(client.run(is_warm).values()) == [False]
        dasksim.prepare_cluster(client)
        assert list(client.run(is_warm).values()) == [True]
        dasksim.prepare_cluster(client)
        client.cluster.scale(2)
        wait_until(lambda: list(client.run(is_warm).values()) == [True, True], 120)


def test_a_worker_starts_while_the_solver_is_still_compiling(monkeypatch):
    began, compiled = threading.Event(), threading.Event()
    monkeypatch.setattr(solvers, "warm", lambda: began.set() or compiled.wait(60))
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=0, processes=False, **local) as client:
        dasksim.prepare_cluster(client)
        try:
            client.cluster.scale(1)
            assert began.wait(60)
            assert client.submit(abs, -1).result(timeout=20) == 1
        finally:
            compiled.set()
