"""Making sure that a cluster can run dasksim, and warming its workers.

What is sent from here is defined inside functions. It is then pickled by value, and so can run, and
explain itself, in a process where dasksim cannot be imported.
"""

from collections.abc import Callable
from typing import Any

from dasksim import __version__
from dasksim.errors import InputError


def prepare_cluster(client: Any) -> None:
    """Check a cluster's installations of dasksim, and load the solver on every worker.

    It returns when the present workers are ready. A worker that joins later loads the solver in the
    background, since compiling can outlast its time to start; one that lacks this version of
    dasksim says so in its log and does not start. Results are the same without this call.

    Parameters
    ----------
    client : distributed.Client

    Examples
    --------
    >>> import dasksim
    >>> with dasksim.local_client(1) as client:
    ...     dasksim.prepare_cluster(client)
    """
    from distributed import WorkerPlugin

    check_cluster(client)
    complaint = _inspector(__version__)

    class Warm(WorkerPlugin):
        name = f"dasksim-{__version__}"
        idempotent = True

        async def setup(self, worker: Any) -> None:
            import asyncio
            import threading
            from importlib import import_module

            if problem := complaint():
                raise RuntimeError(f"worker {worker.address} {problem}")
            solvers = await asyncio.to_thread(import_module, "dasksim.solvers")
            threading.Thread(target=solvers.warm, name="dasksim-warm", daemon=True).start()

    async def wait_until_warm() -> None:
        import asyncio
        from importlib import import_module

        # In a thread, so that the worker answers the scheduler while kernels compile.
        await asyncio.to_thread(lambda: import_module("dasksim.solvers").warm())

    client.register_plugin(Warm())
    client.run(wait_until_warm, on_error="ignore")


def check_cluster(client: Any) -> None:
    """Refuse a cluster on which the scheduler or a worker lacks this version of dasksim."""
    complaint = _inspector(__version__)
    answers = {"the scheduler": client.run_on_scheduler(complaint)}
    # A worker that dies just now is the scheduler's business.
    answers |= {
        f"worker {at}": said for at, said in client.run(complaint, on_error="ignore").items()
    }
    if problems := [f"{who} {said}" for who, said in answers.items() if said]:
        more = f" (and {len(problems) - 1} more like it)" if len(problems) > 1 else ""
        raise InputError(
            f"{problems[0]}{more}. Install the same version for the scheduler and every worker"
        )


def _inspector(version: str) -> Callable[[], str | None]:
    def complaint() -> str | None:
        import sys

        try:
            import dasksim
        except ImportError:
            return f"cannot import dasksim with {sys.executable}; the client has {version}"
        if dasksim.__version__ != version:
            return f"has dasksim {dasksim.__version__}, but the client has {version}"
        return None

    return complaint
