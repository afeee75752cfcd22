"""Options that several commands share."""

import csv
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from dasksim.collection import Collection
    from dasksim.metrics import MetricLike

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """One decorator for several options, which ``--help`` lists in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    """Read an option's value as a row of CSV, so that a name in quotes may hold a comma."""
    return None if text is None else next(csv.reader([text], skipinitialspace=True))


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
    "'minkowski(p=3)'. seuclidean and mahalanobis are fitted on the input.",
)
measure = click.option(
    "--measure",
    default="similarity-distance",
    show_default=True,
    help="How two sets are compared, such as emd, 'wasserstein(p=2)', 'energy-movers(R=0.4)', "
    "'partial(mass=0.9)' or hausdorff.",
)
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Seed of all random choices.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
progress = click.option("--progress/--no-progress", default=True, help="Show progress on stderr.")
settings = together(
    metric,
    measure,
    click.option(
        "--tolerance",
        default="auto",
        metavar="auto|NUMBER",
        callback=_tolerance,
        help="Largest error allowed in a distance; 0 is exact. "
        "[default: exact up to 20,000 points a side, then 0.01]",
    ),
    click.option(
        "--solver", type=click.Choice(["native", "pot"]), default="native", help="The exact solver."
    ),
    seed,
)


def take_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `settings` from a command's keywords, and return them."""
    return {name: given.pop(name) for name in ("metric", "measure", "tolerance", "solver", "seed")}


def ground_metric(text: str, sets: "Collection", store: str | None = None) -> "MetricLike":
    """What ``--metric`` names. One that needs a fit keeps that of ``store``, or fits ``sets``."""
    from dasksim import metrics

    frozen = None
    if store is not None:
        from dasksim.io.stores.location import locate
        from dasksim.io.stores.results import find_job

        job = find_job(locate(store))
        frozen = job.settings.get("metric") if job else None
    return metrics.resolve_fitting(text, sets, frozen=frozen)
