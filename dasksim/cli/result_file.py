"""A result as a file, for ``pairwise`` and ``export``: a table of pairs, or one matrix."""

import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from dasksim.cli import outputs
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
        beside = ("lower", "upper") if self.variable == "distance" and not self.is_table else ()
        self.bounds = {name: self.path.with_suffix(f".{name}{suffix}") for name in beside}
        for path in self.bounds.values():
            outputs.check_output(path, [suffix], overwrite)

    def variables(self, offered: Sequence[str]) -> tuple[str, ...]:
        """Those of the ``offered`` variables that `write` needs."""
        from dasksim.measures import check_variables

        if self.is_table:
            return check_variables(self.asked, offered)
        bounds = [name for name in self.bounds if name in offered]
        return check_variables([self.variable, *bounds], offered)

    def write(self, result: "xr.Dataset") -> None:
        if self.is_table:
            outputs.write_table(result, self.path, self.overwrite)
            return
        matrix = result[self.variable]
        bounds = {path: result[name] for name, path in self.bounds.items() if name in result}
        approximate = len(bounds) == 2 and int(
            operator.lt(*(b.data for b in bounds.values())).sum()
        )
        for path in self.bounds.values():
            if approximate:
                outputs.write_matrix(bounds[path], path, self.overwrite)
            elif self.overwrite and os.path.lexists(path):
                path.unlink()  # the bounds of an earlier result must not stay beside this one
        outputs.write_matrix(matrix, self.path, self.overwrite)
        if approximate:
            files = " and ".join(map(str, bounds))
            click.echo(f"{approximate:,} distances are approximate; see {files}", err=True)
