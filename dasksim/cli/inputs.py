"""Stores and users' files as the inputs of commands."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import transforms
from dasksim.cli.options import names, together
from dasksim.cli.transforms import Transforms
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection import Collection
    from dasksim.collection.reading import Report

#: The arcsinh of a cytometer's values is below this.
_LARGEST_ARCSINH = 20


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
        help="The coordinates, by name or marker; required with --by. [default: found]",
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
        "--layer",
        metavar="KEY",
        help="The matrix of an h5ad or NPZ file, such as X_pca; a worksheet; a TIFF channel.",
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
    click.option(
        "--dataset", type=click.IntRange(1), metavar="N", help="Of an FCS file that has several."
    ),
    click.option(
        "--compensate",
        is_flag=True,
        default=None,
        help="Undo spillover, by each FCS file's own matrix.",
    ),
    transforms.options,
)


def load(
    *inputs: str | tuple[str, ...], seed: int = 0, onto: "Collection | None" = None, **given: Any
) -> list["Collection"]:
    """A collection for each input, which is a store, or any files, folders and globs.

    ``given`` holds the values of `options`. Files get the treatment of a store among the inputs,
    or of the one that they go ``onto``. What was read goes to stderr.
    """
    groups = [(each,) if isinstance(each, str) else each for each in inputs]
    as_is = given.pop("as_is", False)
    asked = Transforms._make(given.pop(name, None) for name in Transforms._fields)
    asked = asked._replace(seed=seed)
    reading = {name: value for name, value in given.items() if value is not None}
    stores = {n: _open(group) for n, group in enumerate(groups) if any(map(is_store, group))}
    _check_stores(list(stores.values()), reading, has_files=len(stores) < len(groups))
    store = onto if onto is not None else stores[max(stores)] if stores else None
    sides: dict[int, Collection] = {}
    # The one that is done first lends its normalisation to the other.
    direction = -1 if asked.normalize else 1
    for n in sorted(range(len(groups)), key=lambda n: (n not in stores, direction * n)):
        fitted = next(iter(sides.values()), None)
        if n not in stores:
            sides[n] = _from_files(groups[n], reading, asked, store, fitted, as_is)
        elif len(stores) < len(groups):
            sides[n] = _beside_files(stores[n], asked, as_is)
        else:
            sides[n] = asked.applied(stores[n], fitted)
            if as_is and fitted is not None:
                sides[n] = sides[n].prepared_like(fitted, apply=False)
    found = [sides[n] for n in range(len(groups))]
    return _of_one_size(found, seed) if asked.subsample == "smallest" and found[1:] else found


def _of_one_size(sides: list["Collection"], seed: int) -> list["Collection"]:
    size = min(int(side.counts.min()) for side in sides)
    return [side.subsample(size, seed=seed) if side.counts.max() > size else side for side in sides]


def is_store(argument: str) -> bool:
    """Whether an input names a store, and not files."""
    path = Path(argument)
    is_named_so = "://" in argument or path.suffix.lower() in (".zarr", ".zip")
    return is_named_so or (path / "zarr.json").exists()


def _open(arguments: tuple[str, ...]) -> "Collection":
    from dasksim.collection import open_zarr

    if len(arguments) > 1:
        raise InputError("a store must be the only input, not one among several")
    return open_zarr(arguments[0])


def _check_stores(stores: list["Collection"], reading: dict[str, Any], has_files: bool) -> None:
    """Options for reading are a mistake with no files to read."""
    if all(store.preprocessing.named("compensate") for store in stores):
        reading = {name: value for name, value in reading.items() if name != "compensate"}
    if reading and not has_files:
        raise InputError(
            f"--{next(iter(reading)).replace('_', '-')} says how to read files, "
            "but the input is a store: leave it out"
        )


def _beside_files(store: "Collection", asked: Transforms, as_is: bool) -> "Collection":
    """A store after those options that are not only meant for the files."""
    if as_is:
        return store
    if not store.preprocessing.is_known:  # it may well have had that arcsinh
        asked = asked._replace(arcsinh=None)
    return asked._replace(columns=asked.columns if store.columns else None).applied(store)


def _from_files(
    arguments: tuple[str, ...],
    reading: dict[str, Any],
    asked: Transforms,
    store: "Collection | None",
    fitted: "Collection | None",
    as_is: bool,
) -> "Collection":
    """Read files, repeat the store's transforms, and then do what else was asked."""
    if store is not None and store.preprocessing.steps and not as_is:
        if asked.columns and not _is_narrower(asked.columns, store):
            reading, asked = reading | {"columns": asked.columns}, asked._replace(columns=None)
        read, sets = _read_like(store, arguments, reading, asked.drop_empty)
    else:
        reading = reading | {"columns": asked.columns}
        read, report = _read(arguments, reading, asked.gated, None if as_is else store)
        dims = read.dims - len(report.extra)
        if store is not None and report.cytometry and not (as_is or asked.arcsinh):
            _check_scale(read, store)
        sets, names = read, read.columns or [str(column) for column in range(read.dims)]
        asked = asked._replace(columns=list(names[:dims]) if dims < sets.dims else None)
    sets = asked.applied(sets, None if as_is else fitted)
    _report_left_out(read, sets)
    if store is not None and as_is:
        return sets.prepared_like(store, apply=False)
    if store is not None and not store.preprocessing.is_known:
        advice = "if it was packed with --arcsinh, give that again"
        click.echo(f"  {store.location} has no record of its transforms: {advice}", err=True)
    if steps := sets.preprocessing.steps:
        click.echo(f"  transforms: {', '.join(map(str, steps))}", err=True)
    return sets


def _check_scale(events: "Collection", store: "Collection") -> None:
    """Refuse raw events against a store with no record that looks as if it had an arcsinh."""
    if store.preprocessing.is_known:
        return
    raw, stored = (float(abs(side[0].points).max()) for side in (events, store))
    if stored < _LARGEST_ARCSINH < raw / 10:
        raise InputError(
            f"{store.location} has no record of its transforms, and its first set stays below "
            f"{_LARGEST_ARCSINH} where the files reach {raw:,.0f}; give the --arcsinh that it was "
            "packed with, or --as-is if it had none"
        )


def _read_like(
    store: "Collection", arguments: tuple[str, ...], reading: dict[str, Any], drop_empty: bool
) -> tuple["Collection", "Collection"]:
    """Files as they were read, and after the store's transforms."""
    known = store.preprocessing
    reading = reading | ({"compensate": True} if known.named("compensate") else {})
    gates = {"drop_empty": True} if drop_empty else {}
    steps = [
        s._replace(settings={**s.settings, **gates}) if s.name == "where" else s
        for s in known.steps
    ]
    reference = replace(store, preprocessing=replace(known, steps=tuple(steps)))
    try:
        read, _ = _read(arguments, reading, (known.reading or {}).get("extra", []), store)
        return read, read.prepared_like(reference)
    except InputError as error:
        advice = "if the files have had that already, pass --as-is"
        raise InputError(f"{error}\n{store.location} has had {known}; {advice}") from None


def _report_left_out(before: "Collection", after: "Collection") -> None:
    """Name the sets that a gate has emptied. Pools have other names."""
    from dasksim.core.names import listed

    if len(after) < len(before) and not after.preprocessing.named("pool"):
        kept = set(after.names.tolist())
        lost = [name for name in before.names.tolist() if name not in kept]
        click.echo(f"  sets left out: {listed(lost, 12)}", err=True)


def _is_narrower(columns: list[str], store: "Collection") -> bool:
    """Whether these choose among a store's columns, so that files first need all of those."""
    from dasksim.core.names import candidates

    found = candidates(columns, store.columns or (), aliases=store.markers or ())
    gated = bool(store.preprocessing.named("select_columns"))
    return all(found) and (gated or len(columns) < store.dims)


def _read(
    arguments: tuple[str, ...],
    reading: dict[str, Any],
    extra: list[str],
    like: "Collection | None",
) -> tuple["Collection", "Report"]:
    from dasksim.collection.files import read_files
    from dasksim.core.block import counted
    from dasksim.io.tables.table import Options

    sets, report = read_files(arguments, Options(**reading), extra, like)
    source = arguments[0] if len(arguments) == 1 else f"{len(arguments):,} inputs"
    count = f"{len(sets):,} sets, " * (len(sets) > 1)
    heading = f"{source}: {count}{counted(sets.counts.sum(), 'point')}"
    click.echo("\n  ".join([heading, *report.lines()]), err=True)
    return sets, report
