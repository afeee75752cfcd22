"""``dasksim dendrogram``."""

import click

from dasksim.cli import figures


@click.command()
@click.argument("store")
@figures.options
def dendrogram(
    store: str, output: str, label: str | None, shape: str | None, overwrite: bool
) -> None:
    """Draw the sets of the result in STORE as a tree, by average linkage.

    \b
    Examples:
      dasksim pairwise samples/ -o out.zarr
      dasksim dendrogram out.zarr -o tree.png
    """
    import dasksim

    with figures.drawing_to(output, overwrite) as plot:
        plot.dendrogram(dasksim.open_result(store), by=label, shape=shape)
