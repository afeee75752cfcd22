"""Stores and users' files as the inputs of commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dasksim.cli.options import Command
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection import Collection


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    import csv

    return None if text is None else next(csv.reader([text], skipinitialspace=True))


_OPTIONS: list[Callable[[Any], Any]] = [
    click.option("--by", metavar="COLUMN", help="Make one set for each value of this column."),
    click.option(
        "--columns",
        metavar="A,B,...",
        callback=_names,
        help="The coordinates; required with --by. [default: the columns of numbers]",
    ),
    click.option("--weight", metavar="COLUMN", help="The points' weights. [default: equal]"),
    click.option(
        "--labels",
        metavar="A,B,...",
        callback=_names,
        help="Columns that are constant within a set, to keep as its labels.",
    ),
    click.option(
        "--drop-invalid", is_flag=True, help="Leave out, and count, rows with an unusable cell."
    ),
    click.option(
        "--layer", metavar="KEY", help="The matrix of an h5ad or NPZ file, such as X_pca."
    ),
    click.option(
        "--header-line",
        type=click.IntRange(0),
        metavar="N",
        help="The line of a text file's header, or 0 for none. [default: found]",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark. [default: found]"
    ),
    click.option("--encoding", metavar="NAME", default="utf-8", help="Of text. [default: utf-8]"),
]


def options(command: Command) -> Command:
    """Add the options for reading files, whose values go to `load` as keywords."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def load(*arguments: str, **reading: Any) -> "Collection":
    """One store, or files, folders and globs, as a collection. What was read goes to stderr."""
    from dasksim.collection import open_zarr
    from dasksim.readers import Options, read_files

    stores = [argument for argument in arguments if _is_store(argument)]
    if not stores:
        sets, report = read_files(arguments, Options(**reading))
        _tell(arguments, sets, report.lines())
        return sets
    if len(arguments) > 1:
        raise InputError("a store must be the only input, not one among several")
    sets = open_zarr(stores[0])
    _check_unchanged(sets, reading)
    return sets


def _is_store(argument: str) -> bool:
    path = Path(argument)
    return "://" in argument or path.suffix.lower() == ".zarr" or (path / "zarr.json").exists()


def _check_unchanged(sets: "Collection", reading: dict[str, Any]) -> None:
    """The options may be meant for another input, but must not ask this store for other values."""
    from dasksim.pointset import folded

    stored, wanted = sets.columns, reading.get("columns")
    if stored and wanted and list(map(folded, stored)) != list(map(folded, wanted)):
        raise InputError(
            f"--columns chooses among the columns of files, but {sets.location} is a store, "
            f"whose coordinates are {','.join(stored)}"
        )


def _tell(arguments: tuple[str, ...], sets: "Collection", lines: list[str]) -> None:
    source = arguments[0] if len(arguments) == 1 else f"{len(arguments):,} inputs"
    count = f"{len(sets):,} sets, " * (len(sets) > 1)
    click.echo(f"{source}: {count}{sets.counts.sum():,} points", err=True)
    for line in lines:
        click.echo(f"  {line}", err=True)
