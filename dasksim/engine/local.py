"""A cluster on this machine that the machine's other users cannot use or look into."""

import copy
from typing import TYPE_CHECKING, Any

import dask.config

if TYPE_CHECKING:
    from distributed import Client


def local_client(workers: int | None = None, **options: Any) -> "Client":
    """Start worker processes on this machine, and make them Dask's current scheduler.

    A Dask port runs any code that it is sent, and every user of a machine can reach its loopback
    ports. So this cluster uses TLS, with a key that is made for it, and serves no dashboard or
    other page, since those ask for no key. Closing the client closes the cluster.

    Parameters
    ----------
    workers : int, optional
        How many processes, of one thread each. By default, one for each core.
    **options
        For `distributed.LocalCluster`, such as ``memory_limit="2GB"``.

    Returns
    -------
    distributed.Client

    Examples
    --------
    >>> import dasksim
    >>> with dasksim.local_client(1) as client:
    ...     client.scheduler.address.startswith("tls://127.0.0.1:")
    True
    """
    from distributed import Client

    roles = "scheduler", "worker"
    no_pages: dict[str, list[str]] = {f"distributed.{role}.http.routes": [] for role in roles}
    settings = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "security": True,
        "dashboard_address": "127.0.0.1:0",  # Dask always opens this port, and None means 8787
        "scheduler_kwargs": {"dashboard": False},
    }
    with dask.config.set(no_pages) as config:  # a copy goes to workers, also if they start later
        return Client(**settings | options, config=copy.deepcopy(config))
