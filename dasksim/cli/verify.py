"""``dasksim verify``."""

from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import inputs, options

if TYPE_CHECKING:
    from dasksim.store.results import StoredResult

_LINES_SHOWN = 10


@click.command()
@click.argument("store")
@click.argument("sets", required=False)
@click.argument("others", required=False)
@click.option(
    "--pairs", type=click.IntRange(0), default=20, show_default=True, help="Pairs to solve again."
)
@options.seed
@inputs.options
@options.cluster
def verify(
    store: str,
    sets: str | None,
    others: str | None,
    pairs: int,
    seed: int,
    workers: int | None,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Check every chunk of a store, and solve a random sample of a result's pairs with POT.

    A result remembers the stores of its inputs. Give SETS and OTHERS if they have moved, or were
    not stores. The exit status is 1 if STORE is damaged, unfinished or wrong.

    \b
    Examples:
      dasksim verify sets.zarr
      dasksim verify out.zarr --pairs 200
    """
    from dasksim.api import audit
    from dasksim.store import sets as collections
    from dasksim.store.location import locate
    from dasksim.store.results import StoredResult

    location = locate(store)
    with options.computing_on(workers, scheduler):
        if location.kind() == "collection":
            collections.verify(location)
            click.echo(f"{location}: every chunk is intact")
            return
        stored = StoredResult.open(location)
        if faults := audit.find_damage(stored):
            raise click.ClickException(_listing(faults))
        click.echo(f"{location}: {stored.status}\nEvery chunk of every finished tile is intact.")
        if pairs:
            _check_sample(stored, [sets, others] if sets else None, reading, pairs, seed)
    if stored.short:
        raise click.ClickException("the run is unfinished: repeat its command to resume it")


def _check_sample(
    stored: "StoredResult",
    given: list[str | None] | None,
    reading: dict[str, Any],
    pairs: int,
    seed: int,
) -> None:
    from dasksim.api import audit
    from dasksim.errors import InputError, StoreError

    sides = stored.record.sets, stored.record.others
    if not audit.has_oracle(stored):
        return click.echo("All values are unchecked: POT does not compute this measure.")
    if not given and any(side and not side.location for side in sides):
        return click.echo(
            "All values are unchecked: the inputs were not stores; give them as SETS."
        )
    try:
        audit.stored_metric(stored)
    except InputError:
        return click.echo("All values are unchecked: the metric cannot be rebuilt from its record.")
    first, second = given or [side.location if side else None for side in sides]
    try:
        sets = inputs.load(str(first), **reading)
        others = inputs.load(second, **reading) if second else None
    except (InputError, StoreError) as error:
        raise InputError(f"{error}. Give the inputs as SETS [OTHERS], or --pairs 0") from error
    sample = audit.solve_again(stored, sets, others, pairs, seed)
    click.echo(
        f"Solved again with POT: {sample.agreed} pairs agree, {len(sample.wrong)} disagree, "
        f"{len(sample.unchecked)} unchecked."
    )
    if sample.unchecked:
        click.echo(_listing([f"unchecked: {line}" for line in sample.unchecked]))
    if sample.wrong:
        raise click.ClickException(_listing(sample.wrong))


def _listing(lines: list[str]) -> str:
    hidden = len(lines) - _LINES_SHOWN
    return "\n".join(lines[:_LINES_SHOWN] + [f"... and {hidden:,} more"] * (hidden > 0))
