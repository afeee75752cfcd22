"""``dasksim pairwise``."""

import operator
import os
from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import inputs, options, outputs

if TYPE_CHECKING:
    import xarray as xr

_BOUNDS = ("lower", "upper")


@click.command()
@click.argument("sets")
@click.argument("others", required=False)
@click.option("-o", "--output", metavar="PATH", help="A .zarr store, .csv, .npy or .parquet.")
@click.option("--long", is_flag=True, help="Write CSV with a row a pair, as Parquet is written.")
@click.option(
    "--variables", metavar="A,B", help="Keep only some of distance,kantorovich,naive,lower,upper."
)
@click.option("--dry-run", is_flag=True, help="Print pairs, tiles, memory, disk and time; stop.")
@options.overwrite
@options.metric
@options.measure
@options.tolerance
@options.solver
@options.seed
@inputs.options
@options.cluster
@options.progress
def pairwise(
    sets: str,
    others: str | None,
    output: str | None,
    long: bool,
    variables: str | None,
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
    if output is None and not dry_run:
        raise click.UsageError("give an output with -o, or --dry-run")
    settings = options.take_settings(given)
    if variables is not None:
        settings["variables"] = [name.strip().lower() for name in variables.split(",")]
    store = output if output and output.rstrip("/").lower().endswith(".zarr") else None
    file = (
        None if store or not output else _File(output, long, overwrite, settings.get("variables"))
    )

    import dasksim

    with options.computing_on(workers, scheduler):
        sides = [inputs.load(side, **given) for side in (sets, others) if side is not None]
        settings["metric"] = options.ground_metric(settings["metric"], sides[0], store)
        if dry_run:
            click.echo(repr(dasksim.estimate(*sides, **settings)))
        elif file:
            file.write(file.compute(sides, settings, progress))
        else:
            dasksim.pairwise_to_zarr(
                *sides, store=store, overwrite=overwrite, progress=progress, **settings
            )


class _File:
    """An output that is put together in this process: a table of pairs, or one matrix."""

    def __init__(
        self, output: str, long: bool, overwrite: bool, variables: list[str] | None = None
    ) -> None:
        self.path = outputs.check_output(output, (".zarr", ".csv", ".npy", ".parquet"), overwrite)
        self.overwrite, suffix = overwrite, self.path.suffix.lower()
        self.is_table = long or suffix == ".parquet"
        self.variable, *more = variables or ["distance"]
        if long and suffix == ".npy":
            raise click.UsageError("--long is for .csv")
        if more and not self.is_table:
            raise click.UsageError("a matrix holds one variable; use --long, .parquet or .zarr")
        beside = _BOUNDS if self.variable == "distance" and not self.is_table else ()
        self.bounds = {name: self.path.with_suffix(f".{name}{suffix}") for name in beside}
        for path in self.bounds.values():
            outputs.check_output(path, [suffix], overwrite)

    def compute(self, sides: list[Any], settings: dict[str, Any], progress: bool) -> "xr.Dataset":
        from dasksim import measures
        from dasksim.api.matrix import pairwise_now

        if not self.is_table:
            unfiltered: dict[str, Any] = settings | {"variables": None}
            offered = measures.resolve(**unfiltered).variables
            bounds = [name for name in self.bounds if name in offered]
            settings = settings | {"variables": [self.variable, *bounds]}
        others = sides[1] if len(sides) > 1 else None
        return pairwise_now(sides[0], others, measures.resolve(**settings), progress=progress)

    def write(self, result: "xr.Dataset") -> None:
        if self.is_table:
            outputs.write_table(result, self.path, self.overwrite)
            return
        matrix = result[self.variable]
        bounds = {path: result.get(name, matrix) for name, path in self.bounds.items()}
        approximate = int(operator.lt(*bounds.values()).sum()) if bounds else 0
        for path, bound in bounds.items():
            # The bounds of an earlier result must not be left beside this one.
            if approximate or os.path.lexists(path):
                outputs.write_matrix(bound, path, self.overwrite)
        outputs.write_matrix(matrix, self.path, self.overwrite)
        if approximate:
            files = " and ".join(map(str, bounds))
            click.echo(f"{approximate:,} distances are approximate; see {files}", err=True)
