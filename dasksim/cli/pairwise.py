"""``dasksim pairwise``."""

from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import cluster, inputs, options, result_file
from dasksim.cli.result_file import ResultFile

if TYPE_CHECKING:
    from dasksim.collection import Collection


@click.command()
@inputs.sides
@click.option("-o", "--output", metavar="PATH", help="A .zarr store, .csv, .npy or .parquet.")
@result_file.options
@click.option("--dry-run", is_flag=True, help="Print pairs, tiles, memory, disk and time; stop.")
@options.overwrite
@options.settings
@inputs.options
@cluster.options
@options.progress
def pairwise(
    sides: tuple[str, ...],
    output: str | None,
    long: bool,
    variables: list[str] | None,
    dry_run: bool,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    progress: bool,
    **given: Any,
) -> None:
    """Compare every one of SETS with every other, or with every one of OTHERS.

    Each is a store, a file, a folder or a quoted glob. A .zarr output is written by the workers,
    and repeating the command resumes it. A .csv or .npy is the matrix of distances; if any is
    approximate, its bounds go beside it, as in out.lower.csv and out.upper.csv.

    \b
    Examples:
      dasksim pairwise samples/ -o distances.csv
      dasksim pairwise cells.csv --by sample --columns cd4,cd8 -o pairs.parquet
      dasksim pairwise sets.zarr -o out.zarr --workers 16
    """
    import dasksim

    if output is None and not dry_run:
        raise click.UsageError("give an output with -o, or --dry-run")
    settings = options.take_settings(given)
    store = output if output and output.rstrip("/").lower().endswith(".zarr") else None
    file = None
    if output and not store:
        file = ResultFile(output, long, overwrite, variables, also=[".zarr"])
    with cluster.computing_on(workers, scheduler):
        sets = inputs.load(*sides, seed=settings["seed"], **given)
        settings["metric"] = options.ground_metric(settings["metric"], sets[0], store)
        if dry_run:
            click.echo(repr(dasksim.estimate(*sets, variables=variables, **settings)))
        elif file:
            _to_file(file, sets, settings, progress)
        else:
            _to_store(
                store, sets, variables=variables, overwrite=overwrite, progress=progress, **settings
            )


def _to_file(
    file: ResultFile, sets: list["Collection"], settings: dict[str, Any], progress: bool
) -> None:
    from dasksim import measures
    from dasksim.api.matrix import pairwise_now

    usual, asked = (measures.resolve(**settings, variables=v).variables for v in (None, file.asked))
    variables = file.variables(list(dict.fromkeys(usual + asked)))
    measure = measures.resolve(**settings, variables=variables)
    file.write(pairwise_now(sets[0], sets[1] if sets[1:] else None, measure, progress=progress))


def _to_store(store: str | None, sets: list["Collection"], **keywords: Any) -> None:
    import dasksim

    try:
        result = dasksim.pairwise_to_zarr(*sets, store=store, **keywords)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("Repeat the command to resume.")
        raise
    click.echo("Finished: {set:,} x {other:,} sets.".format_map(result.sizes), err=True)
