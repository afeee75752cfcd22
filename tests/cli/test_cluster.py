"""The cluster of --workers and demo is closed to the other users of its machine."""

import urllib.error
import urllib.request

import psutil
import pytest
from distributed import Client, Security, get_client

from dasksim.cli.cluster import computing_on

PAGES = ["status", "health", "metrics", "info/main/logs.html", "json/identity.json"]


def listening():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    alive = (process for process in processes if process.status() != psutil.STATUS_ZOMBIE)
    sockets = (each for process in alive for each in process.net_connections())
    return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}


def test_every_port_asks_for_the_key_or_serves_nothing():
    before = listening()
    with computing_on(1, None):
        client = get_client()
        client.cluster.scale(2)
        client.wait_for_workers(2)
        workers = client.scheduler_info()["workers"]
        addresses = [client.scheduler.address, *workers, *(w["nanny"] for w in workers.values())]
        assert all(address.startswith("tls://") for address in addresses)
        stranger = Security.temporary()
        stranger.tls_ca_file = client.security.tls_ca_file  # so that it is the server that refuses
        with pytest.raises(OSError, match=r"connect|closed|TLS"):
            Client(addresses[0], security=stranger, timeout=1, set_as_default=False)

        ours = listening() - before
        assert {host for host, _ in ours} == {"127.0.0.1"}
        others = {port for _, port in ours} - {int(at.rpartition(":")[2]) for at in addresses}
        assert len(others) == 3  # Dask opens one for HTTP in the scheduler and each worker
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for port in others:
            listed = direct.open(f"http://127.0.0.1:{port}/sitemap.json").read()
            assert listed == b'{"paths": ["/sitemap.json"]}'
            for page in PAGES:
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    direct.open(f"http://127.0.0.1:{port}/{page}")
