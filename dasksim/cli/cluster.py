"""The scheduler that a command runs on: threads, a local cluster, or one that it joins."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from dasksim.cli.options import together
from dasksim.errors import InputError

options = together(
    click.option(
        "--workers",
        type=click.IntRange(1),
        metavar="N",
        help="Start a local cluster of N processes. [default: a thread for each core]",
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS|FILE",
        help="Use a running cluster, by its scheduler's address or scheduler file.",
    ),
)


@contextmanager
def computing_on(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Make the scheduler that the options ask for the current one."""
    if workers and scheduler:
        raise click.UsageError("--workers starts a cluster and --scheduler joins one: give one")
    if not workers and not scheduler:
        yield
        return
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError
    from distributed.comm.core import CommClosedError
    from distributed.utils import silence_logging_cmgr

    try:
        with (
            silence_logging_cmgr(logging.CRITICAL),  # an error is reported once, by the command
            _join(scheduler) if scheduler else _local_cluster(workers),
        ):
            yield
    except KilledWorker as error:
        raise click.ClickException(
            f"workers keep dying on one task, most often for lack of memory: {error}"
        ) from error
    except (FutureCancelledError, CommClosedError) as error:
        reason = getattr(error, "reason", None) or "the connection closed"
        raise click.ClickException(
            f"the cluster dropped the job ({reason}). Repeating the command resumes a .zarr output"
        ) from error


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[None]:
    from dasksim.engine.local import local_client

    with local_client(workers, silence_logs=logging.CRITICAL) as client:
        client.run(_ignore_interrupts)
        yield


def _ignore_interrupts() -> None:
    """A terminal sends Ctrl-C to the workers too, but it is the command that closes them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _join(scheduler: str) -> Iterator[None]:
    from distributed import Client

    from dasksim.engine.plugin import check_cluster

    is_file = Path(scheduler).is_file()
    if not is_file and not scheduler.rpartition(":")[2].isdigit():
        raise InputError(
            f"--scheduler {scheduler!r} is neither a scheduler file nor an address such as "
            "tcp://host:8786"
        )
    try:
        client = Client(scheduler_file=scheduler) if is_file else Client(scheduler)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot join the scheduler {scheduler!r}: {error}") from error
    with client:
        check_cluster(client)
        yield
