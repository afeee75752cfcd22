"""``dasksim verify``."""

from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import cluster, inputs, options
from dasksim.errors import InputError, StoreError

if TYPE_CHECKING:
    from dasksim.io.stores.results import StoredResult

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
@cluster.options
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
    from dasksim.collection import stored as collections
    from dasksim.io.stores.location import locate
    from dasksim.io.stores.ownership import kind_of
    from dasksim.io.stores.results import StoredResult

    location = locate(store)
    with cluster.computing_on(workers, scheduler):
        if kind_of(location) == "collection":
            collections.verify(location)
            click.echo(f"{location}: every chunk is intact")
            return
        stored = StoredResult.open(location)
        if faults := audit.find_damage(stored):
            raise click.ClickException(_listing(faults))
        click.echo(f"{location}: {stored.status}\nEvery chunk of every finished tile is intact.")
        if pairs:
            _check_sample(stored, [*filter(None, (sets, others))], reading, pairs, seed)
    if stored.short:
        raise click.ClickException("the run is unfinished: repeat its command to resume it")


def _check_sample(
    stored: "StoredResult", given: list[str], reading: dict[str, Any], pairs: int, seed: int
) -> None:
    from dasksim.api import audit

    recorded = [side.location for side in (stored.job.sets, stored.job.others) if side]
    if reason := _why_unchecked(stored, has_inputs=bool(given) or all(recorded)):
        click.echo(f"All values are unchecked: {reason}.")
        return
    try:
        sets, *others = inputs.load(*(given or map(str, recorded)), seed=seed, **reading)
    except (InputError, StoreError) as error:
        raise InputError(f"{error}. Give the inputs as SETS [OTHERS], or --pairs 0") from error
    sample = audit.solve_again(stored, sets, others[0] if others else None, pairs, seed)
    click.echo(
        f"Solved again with POT: {sample.agreed} pairs agree, {len(sample.wrong)} disagree, "
        f"{len(sample.unchecked)} unchecked."
    )
    if sample.unchecked:
        click.echo(_listing([f"unchecked: {line}" for line in sample.unchecked]))
    if sample.wrong:
        raise click.ClickException(_listing(sample.wrong))


def _why_unchecked(stored: "StoredResult", has_inputs: bool) -> str | None:
    from dasksim.api import audit

    if not audit.has_oracle(stored):
        return "POT does not compute this measure"
    if not has_inputs:
        return "the inputs were not stores; give them as SETS"
    try:
        audit.oracle_of(stored)
    except InputError:
        return "the metric cannot be rebuilt from its record"
    return None


def _listing(lines: list[str]) -> str:
    hidden = len(lines) - _LINES_SHOWN
    return "\n".join(lines[:_LINES_SHOWN] + [f"... and {hidden:,} more"] * (hidden > 0))
