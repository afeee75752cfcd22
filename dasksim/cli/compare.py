"""``dasksim compare``."""

import json
from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import cluster, inputs, options
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection import Collection


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.settings
@inputs.options
@cluster.options
@options.progress
def compare(
    a: str,
    b: str,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    progress: bool,
    **given: Any,
) -> None:
    """Compare two sets, each a file of points or a store of one set.

    Prints the distance, the two costs that it is the ratio of, and bounds on it, which are equal
    when it is exact. When it is not, bounds on the transport cost follow.

    \b
    Examples:
      dasksim compare before.csv after.csv
      dasksim compare scan1.ply scan2.ply --tolerance 0.005 --json
    """
    settings = options.take_settings(given)
    with cluster.computing_on(workers, scheduler):
        sides = inputs.load(a, b, seed=settings["seed"], **given)
        for argument, side in zip((a, b), sides, strict=True):
            if len(side) != 1:
                raise InputError(f"{argument} holds {len(side):,} sets, not one: use pairwise")
        settings["metric"] = options.ground_metric(settings["metric"], sides[0])
        values, attrs = _solve(sides[0], sides[1], settings, progress)
    if as_json:
        click.echo(json.dumps(values | attrs))
    else:
        if "naive" not in values:
            click.echo(f"{'measure':<11} {attrs['measure']}")
        click.echo("\n".join(f"{name:<11} {value!r}" for name, value in values.items()))


def _solve(
    a: "Collection", b: "Collection", settings: dict[str, Any], progress: bool
) -> tuple[dict[str, float], dict[str, Any]]:
    """The values, and the settings to record."""
    import dasksim
    from dasksim import measures
    from dasksim.measures.similarity import OFFERED

    measure = measures.resolve(**settings)
    found = dasksim.compare(a[0], b[0], **settings, progress=progress)
    is_bounded = isinstance(measure, measures.Similarity) and found.lower != found.upper
    names = OFFERED if is_bounded else measure.variables
    return {name: getattr(found, name) for name in names}, measure.attrs
