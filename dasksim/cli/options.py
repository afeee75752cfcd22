"""Options that several commands share, and the scheduler that they choose."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection import Collection
    from dasksim.metrics import MetricLike

Command = TypeVar("Command", bound=Callable[..., Any])


def _tolerance(_context: click.Context, _option: click.Parameter, text: str) -> str | float:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither 'auto' nor a number") from None


metric = click.option(
    "--metric",
    default="euclidean",
    show_default=True,
    help="Ground distance between points, such as cosine, haversine, jaccard or "
    "'minkowski(p=3)'. seuclidean and mahalanobis are fitted on the first input.",
)
measure = click.option(
    "--measure", default="similarity-distance", show_default=True, help="How two sets are compared."
)
tolerance = click.option(
    "--tolerance",
    default="auto",
    metavar="auto|NUMBER",
    callback=_tolerance,
    help="Largest error allowed in a distance; 0 is exact. "
    "[default: exact up to 20,000 points a side, then 0.01]",
)
solver = click.option(
    "--solver", type=click.Choice(["native", "pot"]), default="native", help="The exact solver."
)
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Seed of all random choices.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
progress = click.option("--progress/--no-progress", default=True, help="Show progress on stderr.")


def take_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of the measure from a command's keywords, and return them."""
    names = ("metric", "measure", "tolerance", "solver", "seed")
    return {name: given.pop(name) for name in names if name in given}


def ground_metric(text: str, sets: "Collection", store: str | None = None) -> "MetricLike":
    """What ``--metric`` names. One that needs a fit keeps that of ``store``, or fits ``sets``."""
    from dasksim import metrics

    frozen = None
    if store is not None:
        from dasksim.store.location import locate
        from dasksim.store.results import find_record

        record = find_record(locate(store))
        frozen = record.settings.get("metric") if record else None
    return metrics.resolve_fitting(text, sets, frozen=frozen)


def cluster(command: Command) -> Command:
    """Add ``--workers`` and ``--scheduler``, whose values go to `computing_on`."""
    workers = click.option(
        "--workers",
        type=click.IntRange(1),
        metavar="N",
        help="Start a local cluster of N processes. [default: a thread for each core]",
    )
    scheduler = click.option(
        "--scheduler",
        metavar="ADDRESS|FILE",
        help="Use a running cluster, by its scheduler's address or scheduler file.",
    )
    return workers(scheduler(command))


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
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster),
    ):
        yield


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
