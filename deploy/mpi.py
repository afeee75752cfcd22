"""All pairs under MPI. Rank 0 is the scheduler, rank 1 the client, and the others are workers.

If it stops, run it again: it resumes, with any number of ranks.

    pip install ".[mpi]"
    mpirun -np 130 python mpi.py sets.zarr out.zarr --interface ib0

Status: run under Open MPI 4.1 on one machine by `make test-deploy`; not run across machines.
"""

import click
import dask
import dask_mpi
from distributed import Client, Security
from mpi4py import MPI
from threadpoolctl import threadpool_limits

import dasksim


def use_tls():
    """A Dask port runs any code that it is sent, so admit only holders of a key made just now."""
    world = MPI.COMM_WORLD
    made = Security.temporary().get_tls_config_for_role("client") if world.rank == 0 else None
    secret = world.bcast(made, root=0)
    pair = {"cert": secret["cert"], "key": secret["key"]}
    tls = {"ca-file": secret["ca_file"], "scheduler": pair, "worker": pair, "client": pair}
    dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()})
    dask.config.set({"distributed.comm.require-encryption": True})
    # Dask's web pages ask for no key, and show the logs to every user of a node.
    dask.config.set({f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")})


@click.command(help=__doc__.partition("\n")[0])
@click.argument("sets")
@click.argument("output")
@click.option("--metric", default="euclidean", show_default=True)
@click.option("--interface", help="Network interface that all nodes share, such as ib0.")
def main(sets, output, metric, interface):
    threadpool_limits(1)  # each rank has one core
    use_tls()
    hidden = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    dask_mpi.initialize(interface=interface, protocol="tls", worker_options=hidden, **hidden)
    with Client() as client:
        dasksim.prepare_cluster(client)
        dasksim.pairwise_to_zarr(dasksim.open_zarr(sets), store=output, metric=metric)


if __name__ == "__main__":
    main()
