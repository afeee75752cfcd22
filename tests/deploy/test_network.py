"""The TLS recipe across network namespaces, each standing for a machine: `make test-deploy`."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.engine.processes import Run, wait_until

RECIPE = Path(__file__).parents[2] / "deploy/kubernetes/job.yaml"

pytestmark = [
    pytest.mark.skipif("DASKSIM_SANDBOX" not in os.environ, reason="run by `make test-deploy`"),
    pytest.mark.timeout(1800),
]


class Machine:
    """A new network namespace. It ends with the run's processes, and reaches only its links."""

    def __init__(self, run):
        self.run, self.pid = run, run.start("unshare", "--net", "sleep", "infinity").pid
        wait_until(
            lambda: os.readlink(f"/proc/{self.pid}/ns/net") != os.readlink("/proc/self/ns/net")
        )
        self.enter = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.ip("link set lo up")

    def ip(self, command):
        subprocess.run([*self.enter, "ip", *command.split()], check=True)

    def start(self, *command, **environment):
        return self.run.start(*self.enter, *command, **environment)


def network(run, count):
    """A switch, and machines 10.0.0.1, 10.0.0.2, ... on its ports port1, port2, ..."""
    switch, machines = Machine(run), [Machine(run) for _ in range(count)]
    switch.ip("link add switch up type bridge")
    for number, machine in enumerate(machines, 1):
        switch.ip(f"link add port{number} type veth peer name eth0 netns {machine.pid}")
        switch.ip(f"link set port{number} master switch up")
        machine.ip(f"address add 10.0.0.{number}/24 dev eth0")
        machine.ip("link set eth0 up")
        machine.ip("route add default dev eth0")  # by which Dask finds its own address
    return switch, machines


def test_a_run_outlasts_the_loss_of_a_workers_link(tmp_path):
    settings, job = yaml.safe_load_all(RECIPE.read_text())
    cluster = job["spec"]["cluster"]["spec"]

    def start(machine, pod):
        def local(text):
            text = text.replace("/tls/", f"{tmp_path}/").replace("s3://BUCKET", str(tmp_path))
            text = text.replace("dasksim-scheduler", "10.0.0.1")
            return text.replace("$(DASK_WORKER_NAME)", f"worker-{machine.pid}")

        environment = {name: local(value) for name, value in settings["data"].items()}
        return machine.start(*map(local, pod["spec"]["containers"][0]["args"]), **environment)

    with Run(tmp_path, count=120, side=5) as run:
        assert run.start(*re.search(r"openssl .*", RECIPE.read_text())[0].split()).wait() == 0
        switch, (head, kept, cut, login) = network(run, 4)
        scheduler = start(head, cluster["scheduler"])
        start(kept, cluster["worker"]), start(cut, cluster["worker"])
        wait_until(lambda: scheduler.log.read_text().count("Register worker") == 2, 300)
        client = start(login, job["spec"]["job"])
        run.wait_for(40, client)
        switch.ip("link set port3 down")  # nobody is told, and the worker can still write tiles
        assert not run.is_finished()
        assert client.wait(900) == 0, client.log.read_text()
        said = scheduler.log.read_text()
        assert re.search(r"Remove worker.*tls://10\.0\.0\.3:", said)
        assert not re.search(r"Remove worker.*tls://10\.0\.0\.2:", said)
        assert "tcp://" not in said
        run.assert_right()
