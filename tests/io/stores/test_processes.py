"""Stored runs against real failures of real processes."""

import resource
import signal

import pytest

from tests.engine.processes import Run


@pytest.fixture
def run(tmp_path):
    with Run(tmp_path) as run:
        yield run


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_client_is_killed_or_interrupted(run, how):
    client = run.client()
    run.wait_for(5, client)
    client.send_signal(how)
    assert client.wait(60) == -how
    assert "Traceback" not in client.log.read_text()
    run.assert_resumes()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_writes_start_to_fail(run):
    client = run.client()
    run.wait_for(5, client)
    resource.prlimit(client.pid, resource.RLIMIT_FSIZE, (250, 250))
    assert client.wait(60) == 1
    assert "Error: cannot write" in client.log.read_text()
    run.assert_resumes()


def test_a_worker_and_then_the_scheduler_are_killed(run):
    scheduler, workers = run.cluster(workers=2)
    client = run.client("--scheduler", "cluster.json")
    run.wait_for(5, client)
    workers[0].kill()
    run.wait_for(len(run.receipts()) + 10, client)
    scheduler.kill()
    assert client.wait(120) == 1
    assert "Error: the cluster dropped the job" in client.log.read_text()
    assert "Traceback" not in client.log.read_text()
    run.stop_all()
    run.assert_resumes()


def test_two_clients_share_one_store(run):
    clients = [run.client(), run.client()]
    assert [client.wait(120) for client in clients] == [0, 0], clients[0].log.read_text()
    run.assert_right()
