"""``dasksim nearest``."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import cluster, inputs, options, outputs

if TYPE_CHECKING:
    import xarray as xr


@click.command()
@inputs.sides
@click.option("-k", type=click.IntRange(1), default=5, show_default=True, help="Neighbours a set.")
@click.option("-o", "--output", metavar="PATH", help="A .csv or .parquet. [default: print]")
@options.overwrite
@options.settings
@inputs.options
@cluster.options
@options.progress
def nearest(
    sides: tuple[str, ...],
    k: int,
    output: str | None,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    progress: bool,
    **given: Any,
) -> None:
    """Find the nearest sets of each of SETS, among the rest of them or among OTHERS.

    Each is a store, a file, a folder or a quoted glob. The answer is that of comparing all pairs,
    in a fraction of the time. It has a row for each neighbour, nearest first.

    \b
    Examples:
      dasksim nearest samples/ -k 3
      dasksim nearest new.csv library.zarr -o neighbours.csv --workers 16
    """
    from dasksim import measures
    from dasksim.api.search import nearest_now

    path = outputs.check_output(output, (".csv", ".parquet"), overwrite) if output else None
    settings = options.take_settings(given)
    with cluster.computing_on(workers, scheduler):
        sets = inputs.load(*sides, seed=settings["seed"], **given)
        queries, candidates = sets[0], sets[1] if sets[1:] else None
        # A metric is fitted to the candidates, so that no query's answer depends on the others.
        settings["metric"] = options.ground_metric(settings["metric"], sets[-1])
        near = nearest_now(queries, candidates, k, measures.resolve(**settings), progress=progress)
    if path:
        outputs.write_table(near, path, overwrite)
    else:
        click.echo(_as_text(near))


def _as_text(near: "xr.Dataset") -> str:
    """An aligned table, with the bounds only if some distance is approximate."""
    is_approximate = "lower" in near and bool((near.lower.values < near.upper.values).any())
    count, k = near.distance.shape
    columns: dict[str, Iterator[str]] = {
        "set": map(_printable, near.set.values.repeat(k)),
        "neighbor": map(str, [*range(k)] * count),
        "name": map(_printable, near.name.values.flat),
    }
    for name in ["distance", *["lower", "upper"] * is_approximate]:
        columns[name] = map("{:.6g}".format, near[name].values.flat)
    if near.attrs["measure"] != "similarity-distance":
        columns["measure"] = iter([near.attrs["measure"]] * (count * k))
    cells = [[title, *column] for title, column in columns.items()]
    line = "  ".join(f"{{:>{max(map(len, column))}}}" for column in cells)
    return "\n".join(map(line.format, *cells))


def _printable(name: object) -> str:
    """A name that can neither break a line nor steer the terminal."""
    return str(name) if str(name).isprintable() else repr(name)
