"""All pairs on SLURM, with workers that come and go as the queue allows.

Run it on a login node, or as a small long job. If it stops, run it again: it resumes.

    pip install ".[jobqueue]"
    python slurm_adaptive.py sets.zarr out.zarr --queue normal --cores 32 --memory 64GB --jobs 20

Status: run on a single-node SLURM 22.05 by `make test-deploy`; not run across machines.
"""

import click
import dask
from dask_jobqueue import SLURMCluster
from distributed import Client

import dasksim


@click.command(help=__doc__.partition("\n")[0], context_settings={"show_default": True})
@click.argument("sets")
@click.argument("output")
@click.option("--metric", default="euclidean")
@click.option("--queue", help="SLURM partition.")
@click.option("--account", help="SLURM account.")
@click.option("--cores", default=8, help="Cores in a job, each with a worker.")
@click.option("--memory", default="16GB", help="Memory of a job.")
@click.option("--jobs", default=10, help="Most jobs at once.")
@click.option("--minutes", default=60, help="Time limit of a job.")
@click.option("--lifetime", default=0.85, help="Share of that limit after which workers retire.")
@click.option("--interface", help="Network interface that all nodes share, such as ib0.")
@click.option("--secrets", default="~", help="Folder on a shared disk for this run's TLS key.")
def main(sets, output, metric, minutes, lifetime, jobs, secrets, **job):
    collection = dasksim.open_zarr(sets)
    seconds = 60 * minutes * lifetime
    dask.config.set({"distributed.scheduler.http.routes": []})
    cluster = SLURMCluster(
        **job,
        processes=job["cores"],
        walltime=str(minutes),
        job_name="dasksim",
        # A Dask port runs any code that it is sent. With a key made for this run, only its own
        # processes can connect; and no web page is served, since those ask for no key.
        security=True,
        shared_temp_directory=secrets,
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        job_script_prologue=["export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'"],
        worker_extra_args=[
            "--no-dashboard --dashboard-address 127.0.0.1:0",
            # Workers leave before SLURM kills them, and not all at once; new jobs replace them.
            f"--lifetime {seconds:.0f}s --lifetime-stagger {seconds / 20:.0f}s",
        ],
    )
    with cluster, Client(cluster) as client:
        dasksim.prepare_cluster(client)
        cluster.adapt(minimum_jobs=1, maximum_jobs=jobs)
        dasksim.pairwise_to_zarr(collection, store=output, metric=metric)


if __name__ == "__main__":
    main()
