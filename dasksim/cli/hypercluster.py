"""``dasksim hypercluster``."""

from typing import Any

import click

from dasksim.cli import cluster, inputs, options


@click.command()
@click.argument("sets")
@click.option("-o", "--output", required=True, metavar="STORE", help="The .zarr store to write.")
@click.option("--clusters", type=click.IntRange(1), metavar="N", help="The most for each set.")
@click.option(
    "--diameter",
    type=click.FloatRange(0),
    metavar="D",
    help="Instead of --clusters: no two points of a cluster are further apart.",
)
@click.option("--shared", is_flag=True, help="Fit one codebook to all the sets.")
@options.overwrite
@options.metric
@options.seed
@inputs.options
@cluster.options
@options.progress
def hypercluster(
    sets: str,
    output: str,
    clusters: int | None,
    diameter: float | None,
    shared: bool,
    overwrite: bool,
    metric: str,
    seed: int,
    workers: int | None,
    scheduler: str | None,
    progress: bool,
    **reading: Any,
) -> None:
    """Reduce each of SETS to a few weighted points, and store them.

    SETS is a store, a file, a folder or a quoted glob. Comparing the reduced sets gives a quick
    estimate, with wide bounds for the original sets. For a value that is proven to be close,
    compare the originals with --tolerance instead.

    \b
    Examples:
      dasksim hypercluster sets.zarr -o small.zarr --clusters 1000
      dasksim hypercluster scans/ -o small.zarr --diameter 0.25 --workers 8
    """
    if (clusters is None) == (diameter is None):
        raise click.UsageError("give either --clusters or --diameter")

    import dasksim
    from dasksim.collection.storing import holds_sets
    from dasksim.core.block import counted
    from dasksim.io.stores.location import locate

    holds_sets(locate(output), replacing=overwrite)  # refuse before the work, not after it
    with cluster.computing_on(workers, scheduler):
        [given] = inputs.load(sets, seed=seed, **reading)
        rule: dict[str, Any] = {"clusters": clusters, "diameter": diameter, "shared": shared}
        ground = options.ground_metric(metric, given)
        small = dasksim.hypercluster(given, **rule, metric=ground, seed=seed, progress=progress)
        small.to_zarr(output, overwrite=overwrite)
    click.echo(
        f"{output}: {counted(len(small), 'set')}, {counted(given.counts.sum(), 'point')} as "
        f"{counted(small.counts.sum(), 'hypercluster')}"
    )
