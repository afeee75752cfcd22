"""``dasksim compare``."""

import json
from typing import Any

import click

from dasksim.cli import cluster, inputs, options
from dasksim.errors import InputError


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.settings
@inputs.options
@cluster.options
def compare(
    a: str, b: str, as_json: bool, workers: int | None, scheduler: str | None, **given: Any
) -> None:
    """Compare two sets, each a file of points or a store of one set.

    Prints the distance, the two costs that it is the ratio of, and bounds on it, which are equal
    when it is exact.

    \b
    Examples:
      dasksim compare before.csv after.csv
      dasksim compare scan1.ply scan2.ply --tolerance 0.005 --json
    """
    from dasksim import measures
    from dasksim.api.matrix import pairwise_now

    settings = options.take_settings(given)
    with cluster.computing_on(workers, scheduler):
        sides = inputs.load(a, b, **given)
        for argument, side in zip((a, b), sides, strict=True):
            if len(side) != 1:
                raise InputError(f"{argument} holds {len(side):,} sets, not one: use pairwise")
        settings["metric"] = options.ground_metric(settings["metric"], sides[0])
        result = pairwise_now(sides[0], sides[1], measures.resolve(**settings), progress=False)
    values = {str(name): variable.item() for name, variable in result.data_vars.items()}
    if as_json:
        click.echo(json.dumps(values | result.attrs))
    else:
        click.echo("\n".join(f"{name:<12}{value!r}" for name, value in values.items()))
