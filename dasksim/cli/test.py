"""``dasksim test``."""

import json
from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import cluster, inputs, options, sampling
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection import Collection


@click.command()
@inputs.sides
@click.option("--group", metavar="LABEL", help="The label whose groups are compared.")
@click.option("--adjust", metavar="A,B,...", callback=options.names, help="Covariates.")
@click.option(
    "--strata", metavar="A,B,...", callback=options.names, help="Permute only within these labels."
)
@click.option("--per-coordinate", is_flag=True, help="Test each coordinate alone too.")
@click.option(
    "--permutations",
    type=click.IntRange(1),
    metavar="N",
    help="[default: 9999 for groups, 999 for two sets]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@sampling.options
@inputs.options
@cluster.options
@options.progress
def test(
    sides: tuple[str, ...],
    group: str | None,
    per_coordinate: bool,
    permutations: int | None,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    progress: bool,
    **given: Any,
) -> None:
    """Test whether groups of SETS differ, or whether two single sets do.

    Unequal numbers of points cannot pass for a difference. Groups are tested by PERMANOVA on
    draws of one size, and two sets by dealing their points out again.

    \b
    Examples:
      dasksim test tubes/ --sheet tubes.csv --group arm --adjust site --per-coordinate
      dasksim test before.csv after.csv
    """
    model = {name: given.pop(name) for name in ("adjust", "strata")}
    if (group is None) == (len(sides) == 1):
        raise click.UsageError("give SETS with --group LABEL, or two single sets without it")
    if group is None and (per_coordinate or any(model.values())):
        raise click.UsageError("--adjust, --strata and --per-coordinate go with --group")
    settings = sampling.take_settings(given) | {"progress": progress}
    settings |= {"permutations": permutations} if permutations else {}
    with cluster.computing_on(workers, scheduler):
        sets = inputs.load(*sides, seed=settings["seed"], **given)
        settings = sampling.fitted(settings, sets[0])
        if group is None:
            facts, text = _two_sets(sides, sets, settings)
        else:
            facts, text = _groups(sets[0], settings | model | {"by": group}, per_coordinate)
    click.echo(json.dumps(facts) if as_json else text)


def _two_sets(
    sides: tuple[str, ...], sets: list["Collection"], settings: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    from dasksim.stats import two_sample_test

    for argument, side in zip(sides, sets, strict=True):
        if len(side) != 1:
            raise InputError(f"{argument} holds {len(side):,} sets, not one: use --group")
    facts = two_sample_test(sets[0][0], sets[1][0], **settings)._asdict()
    return facts, "\n".join(f"{name:<14}{value!r}" for name, value in facts.items())


def _groups(
    sets: "Collection", settings: dict[str, Any], per_coordinate: bool
) -> tuple[dict[str, Any], str]:
    from dasksim import stats

    result = stats.group_test(sets, **settings)
    facts = {name: value for name, value in vars(result).items() if name != "distance"}
    if not per_coordinate:
        return facts, repr(result)
    shared = {k: v for k, v in settings.items() if k not in ("metric", "measure", "progress")}
    table = stats.coordinate_test(sets, **shared).reset_index()
    text = table.to_string(index=False, float_format="{:.4g}".format)
    return facts | {"coordinates": table.to_dict("records")}, f"{result!r}\n\n{text}"
