"""``dasksim info``."""

import click


@click.command()
@click.argument("store")
def info(store: str) -> None:
    """Describe a stored collection, or tell how far the run in a result store is.

    \b
    Examples:
      dasksim info sets.zarr
      dasksim info s3://bucket/out.zarr
    """
    from dasksim.collection import open_zarr
    from dasksim.io.stores.location import locate
    from dasksim.io.stores.ownership import kind_of
    from dasksim.io.stores.results import StoredResult

    location = locate(store)
    if kind_of(location) != "result":
        click.echo(repr(open_zarr(location)))
        return
    stored = StoredResult.open(location)
    job = stored.job
    sides = {
        name: f"{side.count:,}" + (f", from {side.location}" if side.location else "")
        for name, side in (("sets", job.sets), ("others", job.others))
        if side
    }
    facts = {
        "result": location,
        "state": stored.status,
        **sides,
        "variables": ", ".join(job.variables),
        "tile": "{:,} x {:,} sets".format(*job.side),
        **job.settings,
    }
    width = max(map(len, facts))
    for name, fact in facts.items():
        click.echo(f"{name:<{width}}  {fact!s:.200}")  # a fitted metric can be long
