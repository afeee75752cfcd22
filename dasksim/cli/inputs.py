"""Stores and users' files as the inputs of commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dasksim.cli.options import names, together
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection import Collection


def _one_or_two(_context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> Any:
    if len(given) > 2:
        raise click.UsageError(
            f"got {len(given):,} inputs, but takes SETS and at most one OTHERS. For one set a "
            "file, give their folder, or a glob in quotes such as 'samples/*.csv'"
        )
    return given


sides = click.argument(
    "sides", nargs=-1, required=True, metavar="SETS [OTHERS]", callback=_one_or_two
)
options = together(
    click.option("--by", metavar="COLUMN", help="Make one set for each value of this column."),
    click.option(
        "--columns",
        metavar="A,B,...",
        callback=names,
        help="The coordinates; required with --by. [default: the columns of numbers]",
    ),
    click.option("--weight", metavar="COLUMN", help="The points' weights. [default: equal]"),
    click.option(
        "--labels",
        metavar="A,B,...",
        callback=names,
        help="Columns that are constant within a set, to keep as its labels.",
    ),
    click.option(
        "--sheet", metavar="FILE", help="A table of labels: first the sets' or files' names."
    ),
    click.option(
        "--drop-invalid",
        is_flag=True,
        default=None,
        help="Leave out, and count, rows with an unusable cell.",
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
    click.option("--encoding", metavar="NAME", help="Of text. [default: utf-8]"),
)


def load(*inputs: str | tuple[str, ...], **reading: Any) -> list["Collection"]:
    """A collection for each input, which is a store, or any files, folders and globs.

    ``reading`` holds the values of `options`. What was read goes to stderr.
    """
    groups = [(given,) if isinstance(given, str) else given for given in inputs]
    asked = {name: value for name, value in reading.items() if value is not None}
    if asked and all(_is_store(group[0]) for group in groups):
        raise InputError(
            f"--{next(iter(asked)).replace('_', '-')} says how to read files, "
            "but the input is a store: leave it out"
        )
    return [
        _open(group, asked.get("columns")) if any(map(_is_store, group)) else _read(group, asked)
        for group in groups
    ]


def _is_store(argument: str) -> bool:
    path = Path(argument)
    return "://" in argument or path.suffix.lower() == ".zarr" or (path / "zarr.json").exists()


def _open(arguments: tuple[str, ...], columns: list[str] | None) -> "Collection":
    """``columns`` may be meant for another input, but must not ask this store for other values."""
    from dasksim.collection import open_zarr
    from dasksim.core.names import folded

    if len(arguments) > 1:
        raise InputError("a store must be the only input, not one among several")
    sets = open_zarr(arguments[0])
    if sets.columns and columns and list(map(folded, sets.columns)) != list(map(folded, columns)):
        raise InputError(
            f"--columns chooses among the columns of files, but {sets.location} is a store, "
            f"whose coordinates are {','.join(sets.columns)}"
        )
    return sets


def _read(arguments: tuple[str, ...], reading: dict[str, Any]) -> "Collection":
    from dasksim.collection.files import read_files
    from dasksim.core.block import counted
    from dasksim.io.tables.table import Options

    sets, report = read_files(arguments, Options(**reading))
    source = arguments[0] if len(arguments) == 1 else f"{len(arguments):,} inputs"
    count = f"{len(sets):,} sets, " * (len(sets) > 1)
    heading = f"{source}: {count}{counted(sets.counts.sum(), 'point')}"
    click.echo("\n  ".join([heading, *report.lines()]), err=True)
    return sets
