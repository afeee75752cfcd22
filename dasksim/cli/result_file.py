"""A result as a file, for ``pairwise`` and ``export``: a table of pairs, or one matrix."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from dasksim.cli import outputs
from dasksim.cli.bounds_files import BOUNDS, find_bounds, paths_beside
from dasksim.cli.options import together

if TYPE_CHECKING:
    import xarray as xr


def _variables(_context: click.Context, _: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip().lower() for name in text.split(",")]


options = together(
    click.option("--long", is_flag=True, help="Write CSV with a row a pair, as Parquet is."),
    click.option(
        "--variables",
        metavar="A,B",
        callback=_variables,
        help="Keep only some of distance,kantorovich,naive,lower,upper.",
    ),
)


class ResultFile:
    """An output that has been checked before any work. ``also`` names the command's other kinds."""

    def __init__(
        self,
        output: str,
        long: bool,
        overwrite: bool,
        variables: list[str] | None = None,
        also: Sequence[str] = (),
    ) -> None:
        self.path = outputs.check_output(output, (".csv", ".npy", ".parquet", *also), overwrite)
        self.overwrite, self.asked, suffix = overwrite, variables, self.path.suffix.lower()
        self.is_table = long or suffix == ".parquet"
        self.variable, *more = variables or ["distance"]
        if long and suffix == ".npy":
            raise click.UsageError("--long is for .csv")
        if more and not self.is_table:
            raise click.UsageError("a matrix holds one variable; use --long or .parquet")
        self.bounds = BOUNDS if self.variable == "distance" and not self.is_table else ()

    def variables(self, offered: Sequence[str]) -> tuple[str, ...]:
        """Those of the ``offered`` variables that `write` needs."""
        from dasksim.measures import check_variables

        if self.is_table:
            return check_variables(self.asked, offered)
        bounds = [name for name in self.bounds if name in offered]
        return check_variables([self.variable, *bounds], offered)

    def write(self, result: "xr.Dataset") -> None:
        beside = find_bounds(self.path)
        bounds = [result[name] for name in self.bounds if name in result]
        approximate = len(bounds) == 2 and int((bounds[0].data < bounds[1].data).sum())
        if approximate:
            for values, path in zip(bounds, beside, strict=True):
                outputs.write_matrix(values, path, self.overwrite)
        stale = [] if approximate else list(filter(os.path.lexists, beside))
        if self.is_table:
            outputs.write_table(result, self.path, self.overwrite)
        else:
            outputs.write_matrix(result[self.variable], self.path, self.overwrite)
        for path in stale:
            path.unlink()
        if beside != (usual := paths_beside(self.path)):
            files = " and ".join(str(path) for path in usual if os.path.lexists(path))
            click.echo(f"Left alone, and no part of this result: {files}", err=True)
        if approximate:
            files = " and ".join(map(str, beside))
            click.echo(f"{approximate:,} distances are approximate; see {files}", err=True)
