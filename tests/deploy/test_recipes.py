"""The recipes in deploy/ on real SLURM and MPI, and longer fault tests: `make test-deploy`."""

import os
import random
import re
import subprocess
import sys
import time
from importlib.metadata import distribution
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.engine.processes import Run, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"

pytestmark = [
    pytest.mark.skipif("DASKSIM_SANDBOX" not in os.environ, reason="run by `make test-deploy`"),
    pytest.mark.timeout(1800),
]


@pytest.fixture
def run(tmp_path):
    with Run(tmp_path, count=80, side=5) as run:
        yield run


def shell(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def assert_succeeds(process):
    assert process.wait(600) == 0, process.log.read_text()


def test_adaptive_slurm_outlives_its_workers(tmp_path):
    with Run(tmp_path, count=520, side=10, points=400) as run:
        sizes = ["--cores=1", "--memory=1GB", "--jobs=2", "--minutes=5", "--lifetime=0.07"]
        script = [sys.executable, DEPLOY / "slurm_adaptive.py", "sets.zarr", "out.zarr"]
        assert_succeeds(run.start(*script, *sizes, "--interface=lo", f"--secrets={tmp_path}"))
        assert_succeeds(run.start("dasksim", "verify", "out.zarr", "--pairs=100"))
    logs = [path.read_text() for path in tmp_path.glob("slurm-*.out")]
    assert any("worker-lifetime-reached" in log for log in logs)
    assert len(logs) > 2
    assert "tls://" in "".join(logs)
    assert "tcp://" not in "".join(logs)


def test_a_batch_job_requeues_itself_and_resumes(run):
    script = [DEPLOY / "slurm_requeue.sbatch", "sets.zarr", "-o", "out.zarr"]
    sbatch = run.start("sbatch", "--parsable", "--cpus-per-task=1", *script)
    assert_succeeds(sbatch)
    job = sbatch.log.read_text().strip()
    run.wait_for(20)
    shell("scancel", "--batch", "--signal=USR1", job)  # as SLURM does before the time limit
    wait_until(lambda: "JobState=PENDING" in shell("scontrol", "show", "job", job))
    before = run.receipts()
    assert not run.is_finished()
    wait_until(lambda: "JobState=COMPLETED" in shell("scontrol", "show", "job", job))
    assert "Restarts=1" in shell("scontrol", "show", "job", job)
    assert before.items() <= run.receipts().items()
    run.assert_right()


def test_mpi(run):
    run.environment |= {f"OMPI_MCA_{part}_tcp_if_include": "lo" for part in ("oob", "btl")}
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "4", sys.executable]
    process = run.start(*launch, DEPLOY / "mpi.py", "sets.zarr", "out.zarr", "--interface=lo")
    assert_succeeds(process)
    assert "tls://" in process.log.read_text()
    assert "tcp://" not in process.log.read_text()
    run.assert_right()


@pytest.fixture
def manifest():
    return list(yaml.safe_load_all((DEPLOY / "kubernetes/job.yaml").read_text()))


def closed(schema):
    """Kubernetes drops the fields that a schema does not know; here they are errors."""
    if isinstance(schema, dict):
        strict = {"additionalProperties": False} if "properties" in schema else {}
        known = {key: closed(value) for key, value in schema.items()}
        if schema.get("x-kubernetes-int-or-string") is True:
            known = {"type": ["integer", "string"]}
        return strict | known
    return schema


def test_the_manifest_fits_the_operators_schema(manifest):
    (crd,) = (f for f in distribution("dask-kubernetes").files if f.match("crds/daskjob.yaml"))
    (version,) = yaml.safe_load(crd.read_text())["spec"]["versions"]
    schema = closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    jsonschema.Draft4Validator(schema).validate(spec := manifest[1]["spec"])
    spec["cluster"]["spec"]["worker"]["replica"] = 1
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.Draft4Validator(schema).validate(spec)


def test_the_manifests_commands_work_together_and_admit_no_stranger(manifest, run):
    def local(text):
        text = text.replace("/tls/", f"{run.folder}/").replace("s3://BUCKET", str(run.folder))
        return text.replace("dasksim-scheduler", "127.0.0.1").replace("$(DASK_WORKER_NAME)", "w")

    header = (DEPLOY / "kubernetes/job.yaml").read_text()
    assert_succeeds(run.start(*re.search(r"openssl .*", header)[0].split()))
    settings = {name: local(value) for name, value in manifest[0]["data"].items()}
    cluster, job = manifest[1]["spec"]["cluster"]["spec"], manifest[1]["spec"]["job"]
    for pod in (cluster["scheduler"], cluster["worker"], job):
        process = run.start(*map(local, pod["spec"]["containers"][0]["args"]), **settings)
    assert_succeeds(process)
    run.assert_right()
    keyless = run.client("--scheduler=tcp://127.0.0.1:8786")
    assert keyless.wait(120) == 1


def test_a_disk_fills_up(run):
    run.out.mkdir()
    shell("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", run.out)
    try:
        client = run.client()
        assert client.wait(600) == 1
        assert "No space left on device" in client.log.read_text()
        shell("mount", "-o", "remount,size=100m", run.out)
        run.assert_resumes()
    finally:
        shell("umount", run.out)


def test_thirty_kills_at_random_moments_lose_nothing(tmp_path):
    draw, kept = random.Random(0), {}
    with Run(tmp_path, count=420, side=5) as run:
        for victim in ["alone", "client", "worker", "scheduler", "alone"] * 6:
            scheduler, workers = (None, [None]) if victim == "alone" else run.cluster(workers=1)
            client = run.client(*[] if victim == "alone" else ["--scheduler", "cluster.json"])
            if kept and draw.random() < 0.8:
                run.wait_for(len(kept) + 1, client)
            else:  # while it starts up, checks old tiles, or makes the store
                wait_until(run.out.exists)
            time.sleep(draw.uniform(0, 0.4))
            {"worker": workers[0], "scheduler": scheduler}.get(victim, client).kill()
            time.sleep(0.2)
            run.stop_all()
            assert kept.items() <= run.receipts().items()
            kept = run.receipts()
        run.assert_resumes()


@pytest.mark.parametrize("mode", ["rw", "ro"])
def test_workers_start_together_on_one_cold_kernel_cache(run, mode):
    (cache := run.folder / "cache").mkdir()
    shell("mount", "-t", "tmpfs", "-o", mode, "tmpfs", cache)
    run.environment["NUMBA_CACHE_DIR"] = str(cache)
    try:
        assert_succeeds(run.client("--workers=3"))
        assert bool(list(cache.rglob("*.bin"))) == (mode == "rw")
    finally:
        shell("umount", cache)
    run.assert_right()
